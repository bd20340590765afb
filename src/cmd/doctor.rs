//! `eprof doctor`.

use super::args::{flags, Args};
use super::{print, Command, Operands};
use crate::checks::abilities;
use crate::message::Result;
use crate::sys::{machine, signals};
use crate::text::{lines, Escaped};
use argh::{ArgsInfo, FromArgs};
use std::fmt::Write;

pub const COMMAND: Command = Command {
    name: "doctor",
    summary: "Say what works on this machine, and how to get the rest",
    operands: Operands::None,
    flags: &[flags::<Flags>],
    examples: &[("What works here", "eprof doctor"), ("What the kernel lacks", "eprof doctor --config")],
    run,
};

/// What to print.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// print only the kernel options that are missing
    #[argh(switch)]
    config: bool,
}

fn run(args: &Args) -> Result<u8> {
    let flags = args.group::<Flags>()?;
    // A signal must not end eprof between adding a probe and removing it.
    signals::catch()?;
    let names = machine::names();
    let mut table = format!("Linux {} on {}\n", Escaped(&names.release), Escaped(&names.arch));
    let (mut fragment, mut status) = (String::new(), 0);
    for ability in abilities::ALL {
        let _ = write!(table, "{:16}", ability.name);
        let Err(error) = (ability.attempt)() else {
            table.push_str("yes\n");
            continue;
        };
        for (index, line) in lines(error.to_string().as_bytes()).enumerate() {
            let _ = writeln!(table, "{}{}", if index == 0 { "no   " } else { INDENT }, Escaped(line));
        }
        ability.add_options(&error, machine::version(), &mut fragment);
        status |= u8::from(ability.name == abilities::SAMPLING.name);
    }
    if flags.config {
        return print(if fragment.is_empty() {
            "# This kernel has every option that eprof uses.\n"
        } else {
            &fragment
        });
    }
    #[cfg(feature = "poll")]
    if status != 0 && (abilities::POLLING.attempt)().is_ok() {
        table.push_str(POLLING);
    }
    print(&table).map(|_| status)
}

#[cfg(feature = "poll")]
const POLLING: &str =
    "\n`top` and `record` poll instead. -a then shows threads, and no functions. A command, or\n\
`-e poll -p PID`, shows functions and stacks, but not the kernel's: each sample stops\n\
the thread for a moment, and the report says for how long.\n";
const INDENT: &str = "                     ";
