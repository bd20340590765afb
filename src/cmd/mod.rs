//! The command line: one file per command, with its flags and its wiring.

#[cfg(feature = "pc")]
mod annotate;
mod args;
mod capture_flags;
#[cfg(feature = "flight")]
mod convert;
#[cfg(feature = "pc")]
mod diff;
#[cfg(feature = "checks")]
mod doctor;
mod help;
#[cfg(feature = "waits")]
mod latency;
mod list;
#[cfg(feature = "memory")]
mod memory;
mod output;
#[cfg(feature = "tracing")]
mod probe;
mod record;
mod recording;
#[cfg(feature = "flight")]
mod relay;
#[cfg(feature = "pc")]
mod remote;
mod report;
mod script;
#[cfg(feature = "explore")]
mod select_flags;
mod stat;
#[cfg(feature = "checks")]
mod test;
mod top;
#[cfg(feature = "tracing")]
mod trace;
mod view_flags;

use crate::event::End;
use crate::message::{Error, Result};
use crate::text::Escaped;
use args::{Args, Flags};
use std::ffi::OsString;

use std::os::unix::ffi::OsStrExt;

/// Everything about a command. `--help` and the man page are made from this and its flags' comments.
pub struct Command {
    pub name: &'static str,
    pub summary: &'static str,
    pub operands: Operands,
    /// Each entry is `args::flags::<SomeGroup>`.
    pub flags: &'static [fn() -> Flags],
    /// Pairs of what it does and what to type.
    pub examples: &'static [(&'static str, &'static str)],
    /// Returns the exit status.
    pub run: fn(&Args) -> Result<u8>,
}

#[derive(PartialEq)]
pub enum Operands {
    None,
    /// A command to run. Its first word ends eprof's own flags.
    Workload,
    /// Words that may stand between flags, and what the usage line calls them.
    Words(&'static str),
}

const COMMANDS: &[&Command] = &[
    &top::COMMAND,
    &record::COMMAND,
    &report::COMMAND,
    &script::COMMAND,
    #[cfg(feature = "pc")]
    &annotate::COMMAND,
    #[cfg(feature = "pc")]
    &diff::COMMAND,
    #[cfg(feature = "waits")]
    &latency::COMMAND,
    #[cfg(feature = "memory")]
    &memory::COMMAND,
    #[cfg(feature = "flight")]
    &convert::COMMAND,
    &stat::COMMAND,
    &list::COMMAND,
    #[cfg(feature = "tracing")]
    &probe::COMMAND,
    #[cfg(feature = "tracing")]
    &trace::COMMAND,
    #[cfg(feature = "checks")]
    &doctor::COMMAND,
    #[cfg(feature = "checks")]
    &test::COMMAND,
];

/// Commands that this build was made without.
const ABSENT: &[&str] = match (cfg!(feature = "tracing"), cfg!(feature = "checks")) {
    (_, true) => &[],
    (true, false) => &["doctor", "test"],
    (false, false) => &["probe", "trace", "doctor", "test"],
};

pub fn run(words: Vec<OsString>) -> Result<u8> {
    #[cfg(feature = "flight")]
    if words.first().is_some_and(|first| first.as_bytes() == b"--relay") {
        // Alone, it shows that this build can do that.
        return if words.len() < 3 {
            Ok(0)
        } else {
            relay::run(&words[2..], words[1].as_bytes() == b"lines")
        };
    }
    let words: Vec<&[u8]> = words.iter().map(|word| word.as_bytes()).collect();
    match words[..] {
        [] => Err(usage!("name a command\n\n{}", help::overview(COMMANDS).trim_end())),
        [b"-h" | b"--help" | b"help"] => print(&help::overview(COMMANDS)),
        [b"-V" | b"--version" | b"version"] => print(concat!("eprof ", env!("CARGO_PKG_VERSION"), "\n")),
        #[cfg(feature = "tracing")]
        [first, signal] if first == crate::sys::crash::CLEAN_UP.to_bytes() => probe::clean_up(signal),
        [b"help", name] => print(&help::command(find(name)?)),
        [name, ref rest @ ..] => {
            let command = find(name)?;
            match Args::split(command, rest)? {
                #[cfg(feature = "pc")]
                Some(args) if remote::is_wanted(&args) => remote::run(command, &args),
                Some(args) => (command.run)(&args),
                None => print(&help::command(command)),
            }
        }
    }
}

fn not_in_min(what: &[u8]) -> Error {
    failure!("eprof-min was built without `{}`; the full eprof has it", Escaped(what))
}

fn find(name: &[u8]) -> Result<&'static Command> {
    if ABSENT.iter().any(|absent| absent.as_bytes() == name)
        || !cfg!(feature = "flight") && matches!(name, b"latency" | b"convert" | b"memory")
    {
        return Err(not_in_min(name));
    }
    if !cfg!(feature = "pc") && matches!(name, b"annotate" | b"diff") {
        return Err(failure!("only the PC's build of eprof has `{}`", Escaped(name)));
    }
    let command = COMMANDS.iter().find(|command| command.name.as_bytes() == name);
    command.copied().ok_or_else(|| usage!("`{}` is not a command; see `eprof --help`", Escaped(name)))
}

/// The exit status. It says how a recording ended, so it belongs after all that came before has been shown.
fn conclude(end: End) -> Result<u8> {
    match end {
        End::Workload(status) => return Ok(status),
        End::Cut(warning) => note!("warning: {warning}"),
        End::Damaged(fault) => {
            return Err(failure!("{fault}\nWhat came before is shown. Copy the file again if you can."))
        }
        End::Stopped | End::Signal | End::Duration | End::TargetsExited | End::Whole => {}
    }
    Ok(0)
}

/// Writes a command's whole output, and gives the status for success.
fn print(text: &str) -> Result<u8> {
    crate::sys::write_all(libc::STDOUT_FILENO, text.as_bytes()).map_err(Error::writing)?;
    Ok(0)
}
