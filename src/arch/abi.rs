//! The ABI of a kernel, a process or a file.

use super::registers::Registers;
use super::{Endian, Facts, Isa};
use crate::text::lines;

/// An instruction set, a word size and a byte order. A process's can differ from its kernel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abi {
    isa: Isa,
    word_size: u8,
    endian: Endian,
}

impl Abi {
    pub const UNKNOWN: Abi = Isa::Other.abi();

    pub(super) const fn new(isa: Isa, word_size: u8, endian: Endian) -> Abi {
        Abi { isa, word_size, endian }
    }

    pub const fn with_endian(self, endian: Endian) -> Abi {
        Abi { endian, ..self }
    }

    /// A kernel's. The machine name of `uname` does not always tell the byte order.
    pub fn from_uname(machine: &[u8], endian: Endian) -> Abi {
        let isa = Isa::ALL.iter().find(|isa| matches_any(isa.facts().uname, machine));
        isa.map_or(Abi::UNKNOWN, |isa| isa.abi()).with_endian(endian)
    }

    pub fn from_elf(machine: u16, is_64: bool, endian: Endian) -> Abi {
        let word_size = if is_64 { 8 } else { 4 };
        let is_it = |isa: &&Isa| isa.facts().elf.machine == machine && isa.abi().word_size == word_size;
        Abi { isa: *Isa::ALL.iter().find(is_it).unwrap_or(&Isa::Other), word_size, endian }
    }

    /// That of a sampled process, where `self` is the kernel's.
    pub fn of_process(self, is_32_bit: bool) -> Abi {
        match is_32_bit.then(|| self.facts().compat).flatten() {
            Some(isa) => isa.abi().with_endian(self.endian),
            None => self,
        }
    }

    /// Whether a kernel of this ABI may run `program`'s instruction set.
    pub fn runs(self, program: Abi) -> bool {
        self.isa == program.isa || self.isa == Isa::Other || self.facts().compat == Some(program.isa)
    }

    pub fn isa(self) -> Isa {
        self.isa
    }

    pub fn facts(self) -> &'static Facts {
        self.isa.facts()
    }

    pub fn name(self) -> &'static str {
        self.facts().name
    }

    /// Bytes in a `long` and in a pointer.
    pub fn word_size(self) -> usize {
        self.word_size.into()
    }

    pub fn address_mask(self) -> u64 {
        match self.word_size {
            4 => u32::MAX.into(),
            _ => u64::MAX,
        }
    }

    /// Of data.
    pub fn endian(self) -> Endian {
        self.endian
    }

    pub fn instruction_endian(self) -> Endian {
        self.facts().instructions.endian.unwrap_or(self.endian)
    }

    /// `None` where stacks cannot be unwound.
    pub fn registers(self) -> Option<&'static Registers> {
        self.facts().registers
    }

    /// The registers to record beside a raw stack. Zero where stacks cannot be unwound.
    pub fn raw_register_mask(self) -> u64 {
        self.registers().map_or(0, |registers| registers.all)
    }

    /// The processor's name, from the text of `/proc/cpuinfo`. Call it on `sys::ARCH`.
    #[inline(always)]
    pub fn cpu_model(self, cpuinfo: &[u8]) -> Option<Vec<u8>> {
        (self.isa.native().cpu_model)(cpuinfo)
    }

    /// Call it on `sys::ARCH`.
    #[cfg(feature = "poll")]
    #[inline(always)]
    pub fn register_sets(self) -> &'static [&'static super::stopped::RegisterSet] {
        self.isa.native().register_sets
    }
}

pub(super) fn matches_any(patterns: &[&str], name: &[u8]) -> bool {
    patterns.iter().any(|pattern| matches(pattern.as_bytes(), name))
}

fn matches(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([b'*'], _) | ([], []) => true,
        ([wanted, pattern @ ..], [byte, name @ ..]) if wanted == byte || *wanted == b'?' => {
            matches(pattern, name)
        }
        _ => false,
    }
}

#[inline(never)]
pub(super) fn cpuinfo_value<'a>(cpuinfo: &'a [u8], key: &str) -> Option<&'a [u8]> {
    lines(cpuinfo).find_map(|line| {
        let (name, value) = line.split_at(memchr::memchr(b':', line)?);
        (name.trim_ascii() == key.as_bytes()).then(|| value[1..].trim_ascii())
    })
}

/// For the kernels that give the name in full, under one of the two usual keys.
#[inline(never)]
pub(super) fn stated_cpu_model(cpuinfo: &[u8]) -> Option<Vec<u8>> {
    cpuinfo_value(cpuinfo, "model name").or_else(|| cpuinfo_value(cpuinfo, "cpu")).map(<[u8]>::to_vec)
}
