//! System calls: their numbers on each architecture, their arguments, and the names of constants.
//!
//! The tables are text, which is a fraction of the size of arrays of strings, and are read at start.
//! `scripts/syscall-numbers` writes the `.numbers` files.

pub mod constants;
mod signatures;
#[cfg(all(test, feature = "tracing"))]
mod tests;

use super::{Abi, Endian};
use crate::text::parse_number;

pub type Names = Vec<(u32, &'static str)>;

/// Reads names that count up from zero, where `=N` gives the next one the number N.
#[inline(never)]
fn numbered(text: &'static str) -> Names {
    let (mut names, mut next) = (Vec::new(), 0);
    for word in text.split_ascii_whitespace() {
        match word.as_bytes() {
            [b'=', b'0', b'x', digits @ ..] => next = parse_number(digits, 16).unwrap_or(0),
            [b'=', digits @ ..] => next = parse_number(digits, 10).unwrap_or(0),
            _ => {
                names.push((next as u32, word));
                next += 1;
            }
        }
    }
    names
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Returns {
    Number,
    Address,
    Mode,
    Never,
    /// To where a signal interrupted the thread, so that the exit has no number or result of its own.
    Elsewhere,
}

#[derive(Clone, Copy, Debug)]
pub struct Syscall {
    pub number: u32,
    /// Empty for a number that the table lacks.
    pub name: &'static str,
    /// A letter for each argument; see `signatures.rs`.
    letters: &'static [u8],
    pub returns: Returns,
}

/// What an argument points to. A length is in the register with that index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pointee {
    /// A string that the kernel looks up as a file's name.
    Path,
    String,
    StringArray,
    Buffer {
        length: usize,
    },
    SocketAddress {
        length: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Argument {
    pub letter: u8,
    /// Which of the call's six registers holds it, or its first half.
    pub register: usize,
    pub value: u64,
}

impl Argument {
    pub fn pointee(&self) -> Option<Pointee> {
        let length = self.register + 1;
        Some(match self.letter {
            b'P' => Pointee::Path,
            b's' => Pointee::String,
            b'v' => Pointee::StringArray,
            b'b' => Pointee::Buffer { length },
            b'n' => Pointee::SocketAddress { length },
            _ => return None,
        })
    }
}

impl Syscall {
    pub fn unknown(number: u32) -> Syscall {
        Syscall { number, name: "", letters: b"xxxxxx", returns: Returns::Number }
    }
}

pub struct Table {
    pub arch: Abi,
    /// In the order of their numbers. Empty for an architecture that has no table.
    pub calls: Vec<Syscall>,
}

impl Table {
    /// Inlined, so that a constant `arch` leaves the other architectures' tables out of the binary.
    #[inline(always)]
    pub fn of(arch: Abi) -> Table {
        Table::read(arch, arch.isa().native().syscall_numbers)
    }

    fn read(arch: Abi, numbers: &'static str) -> Table {
        let own_signatures = arch.facts().tracing.map_or("", |facts| facts.syscall_signatures);
        let (mut known, mut signature) = (Vec::new(), &b""[..]);
        for (_, word) in [own_signatures, signatures::COMMON].into_iter().flat_map(numbered) {
            match word.as_bytes() {
                [b':', letters @ ..] => signature = letters,
                name => known.push((name, signature)),
            }
        }
        let mut calls = Vec::new();
        for (number, name) in numbered(numbers) {
            let signature = ["", "_time64", "64", "32"].iter().find_map(|suffix| {
                let stem = name.as_bytes().strip_suffix(suffix.as_bytes())?;
                known.iter().find(|known| known.0 == stem).map(|known| known.1)
            });
            let (letters, returns) = match signature.unwrap_or(Syscall::unknown(number).letters) {
                [letters @ .., b'#'] => (letters, Returns::Address),
                [letters @ .., b'%'] => (letters, Returns::Mode),
                [letters @ .., b'!'] => (letters, Returns::Never),
                [letters @ .., b'^'] => (letters, Returns::Elsewhere),
                letters => (letters, Returns::Number),
            };
            calls.push(Syscall { number, name, letters, returns });
        }
        Table { arch, calls }
    }

    pub fn get(&self, number: u32) -> Syscall {
        let found = self.calls.binary_search_by_key(&number, |call| call.number);
        found.map_or(Syscall::unknown(number), |index| self.calls[index])
    }

    /// The arguments in `registers`, with pairs joined.
    #[inline(never)]
    pub fn arguments(&self, call: &Syscall, registers: &[u64; 6]) -> heapless::Vec<Argument, 6> {
        let is_narrow = self.arch.word_size() == 4;
        let (mut arguments, mut register) = (heapless::Vec::new(), 0);
        for &letter in call.letters {
            let is_aligned_pair = letter == b'q' && is_narrow;
            register += usize::from(is_aligned_pair) & register;
            let [first, second] = [0, 1].map(|half| registers.get(register + half).copied().unwrap_or(0));
            let (value, taken) = match letter {
                b'h' => (first << 32 | second, 2),
                b'w' if !is_narrow => (first, 2),
                b'q' if is_narrow && self.arch.endian() == Endian::Big => (first << 32 | second, 2),
                b'q' | b'w' if is_narrow => (second << 32 | first, 2),
                _ => (first, 1),
            };
            let _ = arguments.push(Argument { letter, register, value });
            register += taken;
        }
        arguments
    }

    /// The registers of call `number` that point to something worth showing, by their index.
    pub fn pointees(&self, number: u32) -> impl Iterator<Item = (usize, Pointee)> {
        let arguments = self.arguments(&self.get(number), &[0; 6]);
        arguments.into_iter().filter_map(|argument| Some((argument.register, argument.pointee()?)))
    }
}
