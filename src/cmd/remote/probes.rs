//! `probe` on a board. Where the debug information is on the PC, probes are resolved here and loaded there.

use super::{command_line, show_output, Remote};
use crate::cmd::args::{Args, Word};
use crate::cmd::probe::{definitions, read_loaded, COMMAND};
use crate::message::Result;
use crate::transport::remote::EPROF;

fn names_files_here(args: &Args) -> bool {
    let is_module_here = args.value("--module").is_some_and(|name| Word(name).path().is_file());
    is_module_here || ["--vmlinux", "--sysroot", "--target-path"].iter().any(|flag| args.has(flag))
}

pub fn run(remote: &Remote, args: &Args) -> Result<u8> {
    let adds = args.has("--add") || !args.operands.is_empty() && !args.has("--funcs");
    let loaded = match names_files_here(args) {
        _ if args.has("--load") => Some(read_loaded()?),
        true if adds => Some(definitions(args)?.into_bytes()),
        true if !args.has("--list") && !args.has("--del") => return (COMMAND.run)(args),
        _ => None,
    };
    let mut board = remote.connect(false)?;
    let Some(loaded) = loaded else {
        let line = command_line(&mut board, "probe", args, &|_| true)?;
        return show_output(&mut board, &line);
    };
    let file = board.lend(&loaded, "")?;
    let removals = args.flag_words(&|flag| flag == "--del");
    let removals =
        removals.iter().fold(String::new(), |line, word| line + " " + &crate::transport::remote::quote(word));
    match if removals.is_empty() { 0 } else { show_output(&mut board, &format!("{EPROF} probe{removals}"))? }
    {
        0 => show_output(&mut board, &format!(r#"sh -c 'exec "$0" probe --load <"$1"' {EPROF} {file}"#)),
        status => Ok(status),
    }
}
