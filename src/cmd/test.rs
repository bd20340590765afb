//! `eprof test`.

use super::args::Args;
use super::{print, Command, Operands};
use crate::checks::abilities::one_line;
use crate::checks::{run_inside, select, try_subtest, Subtest, Verdict, INSIDE};
use crate::message::{self, Result};
use crate::sys::signals;
use crate::text::{lines, Escaped};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

pub const COMMAND: Command = Command {
    name: "test",
    summary: "Check on this machine that eprof's names, stacks and values are true",
    operands: Operands::Words("[list] [NUMBER|WORD...]"),
    flags: &[],
    examples: &[("Every test", "eprof test"), ("Some, with all that they print", "eprof test -v 7.2 names")],
    run,
};

fn title(subtest: &Subtest) -> String {
    format!("{}: {}", subtest.number, subtest.name)
}

fn run(args: &Args) -> Result<u8> {
    let words: Vec<&[u8]> = args.operands.iter().map(|word| word.as_bytes()).collect();
    match words[..] {
        [b"list", ref words @ ..] => {
            print(&select(words)?.iter().fold(String::new(), |text, subtest| text + &title(subtest) + "\n"))
        }
        [first, number] if first == INSIDE.as_bytes() => run_inside(select(&[number])?[0], super::run),
        _ => run_all(&select(&words)?),
    }
}

fn run_all(subtests: &[&Subtest]) -> Result<u8> {
    signals::catch()?;
    // The detail is the subtests' output, not that of the checks on what they need.
    let is_verbose = message::verbosity() > 0;
    message::set_verbosity(message::verbosity().saturating_sub(1));
    let mut status = 0;
    for subtest in subtests {
        let (verdict, output) = try_subtest(subtest);
        if signals::stop_requests() > 0 {
            return Err(failure!("stopped in {}", title(subtest)));
        }
        let mut text = format!("{:34} : ", title(subtest));
        let _ = match verdict {
            Verdict::Ok => writeln!(text, "Ok"),
            Verdict::Skip(reason) => writeln!(text, "Skip ({})", one_line(&reason)),
            Verdict::Fail(reason) => {
                status = 1;
                writeln!(text, "FAIL ({})", one_line(&reason))
            }
        };
        for line in lines(&output).filter(|line| is_verbose && !line.is_empty()) {
            let _ = writeln!(text, "    {}", Escaped(line));
        }
        print(&text)?;
    }
    Ok(status)
}
