//! One system call, in strace's spelling.

use super::contents::push_pointee;
use crate::analysis::syscalls::{Call, Outcome};
use crate::arch::syscalls::constants::{self, Set};
use crate::arch::syscalls::{Argument, Names, Returns, Syscall, SOCKETCALL};
use crate::arch::Abi;
use crate::message::Cause;
use std::fmt::Write;

/// Right-aligned in `width`, with `decimals` of its digits behind a point. The standard formatter
/// would take most of the time that a line costs.
#[inline(never)]
pub fn push_fixed(out: &mut String, mut value: u64, decimals: usize, width: usize) {
    let (mut digits, mut count) = ([b'.'; 24], 0);
    while value != 0 || count <= decimals {
        count += usize::from(count == decimals && decimals != 0);
        // Dividing 64 bits is a library call on 32-bit boards.
        let rest = u32::try_from(value).map_or_else(|_| value / 10, |narrow| (narrow / 10).into());
        digits[count] = b'0' + (value - rest * 10) as u8;
        (value, count) = (rest, count + 1);
    }
    (count..width).for_each(|_| out.push(' '));
    digits[..count].iter().rev().for_each(|&digit| out.push(digit.into()));
}

pub fn push_signed(out: &mut String, value: i64) {
    if value < 0 {
        out.push('-');
    }
    push_fixed(out, value.unsigned_abs(), 0, 0);
}

#[inline(never)]
pub fn push_hex(out: &mut String, value: u64) {
    let _ = if value == 0 { out.write_str("0") } else { write!(out, "{value:#x}") };
}

fn push_octal(out: &mut String, value: u64) {
    let _ = write!(out, "0{:02o}", value as u16);
}

pub fn push_name(out: &mut String, syscall: &Syscall) {
    out.push_str(syscall.name);
    if syscall.name.is_empty() {
        let _ = write!(out, "syscall_{:#x}", syscall.number);
    }
}

fn name_of(names: &Names, number: u32) -> Option<&'static str> {
    names.iter().find(|name| name.0 == number).map(|name| name.1)
}

fn push_constant(out: &mut String, set: &Set, value: u32) {
    let start = out.len();
    let push = |out: &mut String, name: &str| {
        out.push_str(if out.len() > start { "|" } else { "" });
        let bare = name.strip_prefix('.');
        out.push_str(if bare.is_some() { "" } else { set.prefix });
        out.push_str(bare.unwrap_or(name));
    };
    let mut rest = value;
    if let Some(name) = name_of(&set.values, value & set.mask).filter(|_| set.mask != 0 || value == 0) {
        push(out, name);
        rest &= !set.mask;
    }
    let mut last = "";
    for &(bit, name) in &set.flags {
        if rest & 1 << bit != 0 {
            // The first of each pair includes the second.
            if !matches!((last, name), ("SYNC", "DSYNC") | ("TMPFILE", "DIRECTORY")) {
                push(out, name);
            }
            (rest, last) = (rest & !(1 << bit), name);
        }
    }
    if out.len() > start && rest != 0 {
        out.push('|');
        push_hex(out, rest.into());
    } else if out.len() == start && set.flags.is_empty() && set.letter != b'I' {
        push_signed(out, (value as i32).into());
    } else if out.len() == start {
        push_hex(out, value.into());
    }
}

pub struct Speller {
    sets: Vec<Set>,
    errors: Names,
    /// The flags of `open` with which it takes a mode.
    creating: u64,
}

impl Speller {
    /// The processes of both word sizes on one kernel share their constants.
    pub fn new(abi: Abi) -> Speller {
        let sets = constants::sets(abi);
        let open_flags = sets.iter().find(|set| set.letter == b'O').map_or(&[][..], |set| &set.flags);
        let creating = open_flags
            .iter()
            .filter(|flag| matches!(flag.1, "CREAT" | "TMPFILE"))
            .map(|flag| 1 << flag.0)
            .sum();
        Speller { sets, errors: constants::errors(abi), creating }
    }

    pub fn push_call(&self, out: &mut String, call: &Call, outcome: Outcome) {
        if let Some(registers) = &call.registers {
            match call.syscall.is_socketcall() {
                true => out.push_str(SOCKETCALL),
                false => push_name(out, &call.syscall),
            }
            out.push('(');
            let mut previous = None;
            for argument in &call.syscall.arguments(registers) {
                if argument.letter == b'c' && previous.is_some_and(|flags| flags & self.creating == 0) {
                    break;
                }
                out.push_str(if previous.replace(argument.value).is_some() { ", " } else { "" });
                if push_pointee(out, call, argument, outcome, call.syscall.abi).is_none() {
                    self.push_argument(out, argument, call.syscall.abi);
                }
            }
        } else {
            out.push_str("<... ");
            push_name(out, &call.syscall);
            out.push_str(" resumed>");
        }
        self.push_outcome(out, &call.syscall, outcome);
    }

    fn push_argument(&self, out: &mut String, &Argument { letter, value, .. }: &Argument, abi: Abi) {
        match letter {
            b'l' if abi.word_size() == 8 => push_signed(out, value as i64),
            b'd' | b'l' => push_signed(out, (value as i32).into()),
            b'q' | b'h' | b'w' => push_signed(out, value as i64),
            b'u' => push_fixed(out, (value as u32).into(), 0, 0),
            b'z' => push_fixed(out, value, 0, 0),
            b'o' | b'c' => push_octal(out, value),
            b'x' => push_hex(out, value),
            b'g' => push_hex(out, value << 12),
            _ => match self.sets.iter().find(|set| set.letter == letter) {
                Some(set) => push_constant(out, set, value as u32),
                None if value == 0 => out.push_str("NULL"),
                None => push_hex(out, value),
            },
        }
    }

    fn push_outcome(&self, out: &mut String, &Syscall { abi, returns, .. }: &Syscall, outcome: Outcome) {
        let Outcome::Returned(result) = outcome else {
            return out.push_str(if outcome == Outcome::NoResult { ") = ?" } else { " <unfinished ...>" });
        };
        out.push_str(") = ");
        let Some(errno) = outcome.errno() else {
            let word = result as u64 & u64::MAX >> (64 - 8 * abi.word_size());
            return match returns {
                Returns::Address => push_hex(out, word),
                Returns::Mode => push_octal(out, word),
                _ => push_fixed(out, word, 0, 0),
            };
        };
        let restart = match errno {
            512 => "To be restarted if SA_RESTART is set",
            513 => "To be restarted",
            514 => "To be restarted if no handler",
            516 => "Interrupted by signal",
            _ => "",
        };
        let cause = std::io::Error::from_raw_os_error(errno as i32);
        let _ = match name_of(&self.errors, errno) {
            Some(name) if !restart.is_empty() => write!(out, "? E{name} ({restart})"),
            Some(name) => write!(out, "-1 E{name} ({})", Cause(&cause)),
            None => write!(out, "-1 (errno {errno})"),
        };
    }
}
