//! System calls: their numbers on each architecture, their arguments, and the names of constants.
//!
//! The tables are text, which is a fraction of the size of arrays of strings, and are read at start.
//! `scripts/syscall-numbers` writes the `.numbers` files.

pub mod constants;
mod pointees;
mod signatures;
#[cfg(all(test, feature = "tracing"))]
mod tests;

#[cfg_attr(not(feature = "tracing"), allow(unused_imports))]
pub use pointees::{beyond, Pointee, Shape, Time, When, ADDRESS_BYTES, BUFFER_BYTES};

use super::{Abi, Endian};
use crate::text::{find, parse_number};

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
    /// That of the process that makes it.
    pub abi: Abi,
    pub number: u32,
    /// Empty for a number that the table lacks.
    pub name: &'static str,
    /// A letter for each argument; see `signatures.rs`.
    letters: &'static [u8],
    /// Those of the arguments in memory, to which the last of `letters` points.
    in_block: &'static [u8],
    /// Of each of the two fields of a time.
    time_bytes: u8,
    pub returns: Returns,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Argument {
    pub letter: u8,
    /// Which of the call's six registers holds it, or its first half.
    pub register: usize,
    pub value: u64,
    time_bytes: u8,
}

pub const SOCKETCALL: &str = "socketcall";
const SOCKETCALL_LETTERS: &[u8] = b"Lp";

impl Syscall {
    pub fn unknown(abi: Abi, number: u32) -> Syscall {
        Syscall {
            abi,
            number,
            name: "",
            letters: b"xxxxxx",
            in_block: b"",
            time_bytes: 8,
            returns: Returns::Number,
        }
    }

    /// The register that points to the call's arguments, and how many words those are. For
    /// `socketcall` itself that is not known yet.
    pub fn block(&self) -> Option<(usize, usize)> {
        (!self.in_block.is_empty() || self.is_socketcall())
            .then(|| (self.letters.len() - 1, self.in_block.len()))
    }

    /// Whether its arguments are still those of `socketcall`.
    pub fn is_socketcall(&self) -> bool {
        self.letters == SOCKETCALL_LETTERS
    }

    /// The call as it would be with its block in registers.
    pub fn opened(self) -> Syscall {
        Syscall {
            letters: if self.in_block.is_empty() { self.letters } else { self.in_block },
            in_block: b"",
            ..self
        }
    }
}

pub struct Table {
    pub arch: Abi,
    /// In the order of their numbers; then likewise those of the other word size, if processes of both run.
    /// Empty for an architecture that has no table.
    pub calls: Vec<Syscall>,
    /// Those that `socketcall` stands for, each with its number. Empty where there is no such call.
    pub socket_calls: Vec<Syscall>,
}

impl Table {
    #[cfg(test)]
    pub fn of(arch: Abi) -> Table {
        Table::read(arch, arch.isa().native().syscall_numbers, true)
    }

    /// With the calls of every process that runs on `kernel`, as far as the build for `own` has them.
    #[inline(always)]
    pub fn on(own: Abi, kernel: Abi) -> Table {
        Table::of_processes(own, kernel, true)
    }

    /// The same without arguments, which take nearly all of the time to read.
    #[inline(always)]
    pub fn of_names(own: Abi, kernel: Abi) -> Table {
        Table::of_processes(own, kernel, false)
    }

    /// Inlined, so that a constant `own` leaves the other architectures' tables out of the binary.
    #[inline(always)]
    fn of_processes(own: Abi, kernel: Abi, has_signatures: bool) -> Table {
        let mut table = Table::read(own, own.isa().native().syscall_numbers, has_signatures);
        if let Some((other, numbers)) = own.isa().native().other_width.filter(|_| kernel.word_size() == 8) {
            table
                .calls
                .extend(Table::read(other.abi().with_endian(own.endian()), numbers, has_signatures).calls);
        }
        table
    }

    fn read(arch: Abi, numbers: &'static str, has_signatures: bool) -> Table {
        let own_signatures = arch.facts().tracing.map_or("", |facts| facts.syscall_signatures);
        let (mut known, mut signature) = (Vec::new(), &b""[..]);
        for (_, word) in
            [own_signatures, signatures::COMMON].into_iter().filter(|_| has_signatures).flat_map(numbered)
        {
            match word.as_bytes() {
                [b':', letters @ ..] => signature = letters,
                name => known.push((name, signature)),
            }
        }
        let describe = |number, name: &'static str| {
            let signature = ["", "_time64", "64", "32"].iter().find_map(|suffix| {
                let stem = name.as_bytes().strip_suffix(suffix.as_bytes())?;
                known.iter().find(|known| known.0 == stem).map(|known| known.1)
            });
            let (letters, returns) = match signature.unwrap_or(Syscall::unknown(arch, number).letters) {
                [letters @ .., b'#'] => (letters, Returns::Address),
                [letters @ .., b'%'] => (letters, Returns::Mode),
                [letters @ .., b'!'] => (letters, Returns::Never),
                [letters @ .., b'^'] => (letters, Returns::Elsewhere),
                letters => (letters, Returns::Number),
            };
            let (letters, in_block) =
                letters.strip_prefix(b"*").map_or((letters, &b""[..]), |block| (b"p", block));
            // The calls that came after 2019 have only the wide form.
            let is_wide = find(name.as_bytes(), b"time64").is_some() || name == "epoll_pwait2";
            let time_bytes = if is_wide { 8 } else { arch.word_size() as u8 };
            Syscall { abi: arch, number, name, letters, in_block, time_bytes, returns }
        };
        let (mut calls, mut socket_calls) = (Vec::new(), Vec::new());
        for (number, name) in numbered(numbers) {
            calls.push(describe(number, name));
            for (_, name) in numbered(if name == SOCKETCALL { signatures::SOCKET_CALLS } else { "" }) {
                let call = describe(number, name);
                socket_calls.push(Syscall { letters: SOCKETCALL_LETTERS, in_block: call.letters, ..call });
            }
        }
        Table { arch, calls, socket_calls }
    }

    /// The index in `socket_calls` of what a call stands for.
    pub fn socket_call(&self, call: &Syscall, registers: &[u64; 6]) -> Option<usize> {
        let index = (registers[0] as u32 as usize).wrapping_sub(1);
        (call.is_socketcall() && index < self.socket_calls.len()).then_some(index)
    }

    /// The index in `calls` of what a process of that word size means by `number`.
    pub fn find(&self, number: u32, word_size: usize) -> Option<usize> {
        let key = |number, word_size| (word_size != self.arch.word_size(), number);
        self.calls
            .binary_search_by_key(&key(number, word_size), |call| key(call.number, call.abi.word_size()))
            .ok()
    }

    /// That of the processes of this word size, if their calls have names.
    pub fn abi(&self, word_size: usize) -> Option<Abi> {
        [self.arch, self.calls.last().map_or(self.arch, |call| call.abi)]
            .into_iter()
            .find(|abi| abi.word_size() == word_size)
    }

    #[cfg(test)]
    pub fn get(&self, number: u32) -> Syscall {
        self.find(number, self.arch.word_size())
            .map_or(Syscall::unknown(self.arch, number), |index| self.calls[index])
    }
}

impl Syscall {
    /// The arguments in `registers`, with pairs joined.
    #[inline(never)]
    pub fn arguments(&self, registers: &[u64; 6]) -> heapless::Vec<Argument, 6> {
        let is_narrow = self.abi.word_size() == 4;
        let (mut arguments, mut register) = (heapless::Vec::new(), 0);
        for &letter in self.letters {
            let is_aligned_pair = letter == b'q' && is_narrow;
            register += usize::from(is_aligned_pair) & register;
            let [first, second] = [0, 1].map(|half| registers.get(register + half).copied().unwrap_or(0));
            let (value, taken) = match letter {
                b'h' => (first << 32 | second, 2),
                b'w' if !is_narrow => (first, 2),
                b'q' if is_narrow && self.abi.endian() == Endian::Big => (first << 32 | second, 2),
                b'q' | b'w' if is_narrow => (second << 32 | first, 2),
                _ => (first, 1),
            };
            let _ = arguments.push(Argument { letter, register, value, time_bytes: self.time_bytes });
            register += taken;
        }
        arguments
    }

    /// The registers that point to something worth showing, by their index. The words of a block count
    /// as registers.
    pub fn pointees(&self) -> impl Iterator<Item = (usize, Pointee)> {
        self.opened().arguments(&[0; 6]).into_iter().filter_map(Argument::with_pointee)
    }
}
