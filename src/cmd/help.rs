//! `--help`, made from the table of commands.

use super::args::all_flags;
use super::{Command, Operands};
use crate::text::words;
use argh::{FlagInfo, FlagInfoKind};
use std::fmt::Write;

const WIDTH: usize = 79;
const FLAG_COLUMN: usize = 28;

#[inline(never)]
pub fn overview(commands: &[&Command]) -> String {
    let mut text =
        format!("{}\n\nUsage: eprof COMMAND [FLAGS]\n\nCommands:\n", env!("CARGO_PKG_DESCRIPTION"));
    for command in commands {
        let _ = writeln!(text, "  {:10}{}", command.name, command.summary);
    }
    text + "\n`eprof COMMAND --help` lists a command's flags and shows examples.\n"
}

#[inline(never)]
pub fn command(command: &Command) -> String {
    let mut text = format!("{}\n\nUsage: {}\n\nFlags:\n", command.summary, synopsis(command));
    for flag in all_flags(command) {
        let indent = if flag.short.is_some() { "  " } else { "      " };
        let mut line = format!("{:FLAG_COLUMN$}", format!("{indent}{} ", spelling(flag)));
        for word in words(flag.description.as_bytes()) {
            if line.len() + 1 + word.len() > WIDTH {
                let _ = writeln!(text, "{line}");
                line = format!("{:FLAG_COLUMN$}", "");
            }
            line.push(' ');
            line.extend(word.iter().map(|&byte| char::from(byte)));
        }
        let _ = writeln!(text, "{line}");
    }
    text.push_str("\nExamples:\n");
    for (purpose, line) in command.examples {
        let _ = writeln!(text, "  # {purpose}\n  {line}");
    }
    text
}

pub fn synopsis(command: &Command) -> String {
    let operands = match command.operands {
        Operands::None => "",
        Operands::Workload => "[--] [COMMAND [ARGUMENT...]]",
        Operands::Words(words) => words,
    };
    format!("eprof {} [FLAGS] {operands}", command.name).trim_end().to_owned()
}

/// Such as `-F, --freq HZ`.
pub fn spelling(flag: &FlagInfo) -> String {
    let mut text = flag.short.map_or(String::new(), |short| format!("-{short}, ")) + flag.long;
    if let FlagInfoKind::Option { arg_name } = flag.kind {
        let _ = write!(text, " {arg_name}");
    }
    text
}
