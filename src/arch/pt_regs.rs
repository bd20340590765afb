//! The general registers as a probe sees them, by their DWARF numbers, and how a call uses them.

use super::Arch;
use crate::text::parse_number;

/// Registers and calling convention of one architecture.
pub struct PtRegs {
    pub arch: Arch,
    count: u16,
    /// A register is this and its number, unless `names` has it.
    prefix: &'static str,
    first_named: u16,
    names: &'static [&'static str],
    /// Where register 0 lies in `struct pt_regs`.
    first_offset: u16,
    pub stack_pointer: u16,
    pub arguments: &'static [u16],
    /// From the stack pointer at a function's entry to the first argument that got no register.
    pub stack_arguments: u16,
    /// A result of two words also takes the next register, in memory order.
    pub result: u16,
}

/// Each DWARF register's word in x86-64's `struct pt_regs`.
const X86_64_WORDS: [u8; 16] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0];

#[rustfmt::skip]
const ALL: &[PtRegs] = &[
    PtRegs {
        arch: Arch::Ppc32, count: 32, prefix: "gpr", first_named: 0, names: &[], first_offset: 0,
        stack_pointer: 1, arguments: &[3, 4, 5, 6, 7, 8, 9, 10], stack_arguments: 8, result: 3,
    },
    PtRegs {
        arch: Arch::Arm, count: 16, prefix: "r", first_named: 11, names: &["fp", "ip", "sp", "lr", "pc"],
        first_offset: 0, stack_pointer: 13, arguments: &[0, 1, 2, 3], stack_arguments: 0, result: 0,
    },
    PtRegs {
        arch: Arch::S390x, count: 16, prefix: "r", first_named: 0, names: &[], first_offset: 24,
        stack_pointer: 15, arguments: &[2, 3, 4, 5, 6], stack_arguments: 160, result: 2,
    },
    PtRegs {
        arch: Arch::X86_64, count: 16, prefix: "r", first_named: 0,
        names: &["ax", "dx", "cx", "bx", "si", "di", "bp", "sp"], first_offset: 0,
        stack_pointer: 7, arguments: &[5, 4, 1, 2, 8, 9], stack_arguments: 8, result: 0,
    },
    PtRegs {
        arch: Arch::Aarch64, count: 32, prefix: "x", first_named: 31, names: &["sp"], first_offset: 0,
        stack_pointer: 31, arguments: &[0, 1, 2, 3, 4, 5, 6, 7], stack_arguments: 0, result: 0,
    },
];

impl PtRegs {
    pub fn of(arch: Arch) -> Option<&'static PtRegs> {
        ALL.iter().find(|regs| regs.arch == arch)
    }

    pub fn is_general(&self, register: u16) -> bool {
        register < self.count
    }

    /// The kernel's name for it, without the `%`.
    pub fn name(&self, register: u16) -> String {
        match self.names.get(usize::from(register.wrapping_sub(self.first_named))) {
            Some(name) => (*name).into(),
            None => format!("{}{register}", self.prefix),
        }
    }

    /// Also takes the assembler's names, such as `r3` on PowerPC and `rdi` on x86-64.
    pub fn number(&self, name: &str) -> Option<u16> {
        let short = name.strip_prefix(self.prefix).or(name.strip_prefix("r")).unwrap_or(name);
        if let Some(index) = self.names.iter().position(|known| *known == short) {
            return Some(self.first_named + index as u16);
        }
        let lowest = if self.arch == Arch::X86_64 { 8 } else { 0 };
        let number = parse_number(short.as_bytes(), 10).filter(|_| short != name)?;
        (lowest..self.count.into()).contains(&number).then_some(number as u16)
    }

    /// The register's offset in the kernel's `struct pt_regs`, where it fills a word.
    pub fn offset(&self, register: u16) -> Option<u16> {
        let word = match self.arch {
            Arch::X86_64 => (*X86_64_WORDS.get(usize::from(register))?).into(),
            _ => Some(register).filter(|&register| self.is_general(register))?,
        };
        Some(self.first_offset + word * self.arch.word_size() as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_offsets_are_the_kernels() {
        for (arch, given, name, offset) in [
            (Arch::Ppc32, "r3", "gpr3", 12),
            (Arch::Arm, "r11", "fp", 44),
            (Arch::S390x, "r2", "r2", 40),
            (Arch::X86_64, "rdi", "di", 112),
            (Arch::X86_64, "r8", "r8", 72),
            (Arch::Aarch64, "sp", "sp", 248),
        ] {
            let regs = PtRegs::of(arch).unwrap();
            let register = regs.number(given).unwrap();
            assert_eq!((&*regs.name(register), regs.offset(register)), (name, Some(offset)));
        }
        assert_eq!(PtRegs::of(Arch::X86_64).unwrap().number("r3"), None);
        assert_eq!(PtRegs::of(Arch::S390x).unwrap().number("r16"), None);
    }
}
