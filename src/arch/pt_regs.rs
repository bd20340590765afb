//! The general registers as a probe sees them, by their DWARF numbers, and how a call uses them.

use super::Abi;
use crate::text::parse_number;

/// Registers and calling convention of one architecture.
pub struct PtRegs {
    pub abi: Abi,
    pub(super) count: u16,
    /// A register is this and its number, unless `names` has it.
    pub(super) prefix: &'static str,
    /// Lower ones go only by their names.
    pub(super) first_numbered: u16,
    pub(super) first_named: u16,
    pub(super) names: &'static [&'static str],
    /// Where the general registers start in `struct pt_regs`.
    pub(super) first_offset: u16,
    /// Each register's word among them, unless they lie in DWARF's order.
    pub(super) order: Option<&'static [u8]>,
    pub stack_pointer: u16,
    pub arguments: &'static [u16],
    /// From the stack pointer at a function's entry to the first argument that got no register.
    pub stack_arguments: u16,
    /// A result of two words also takes the next register, in memory order.
    pub result: u16,
}

impl PtRegs {
    pub fn of(abi: Abi) -> Option<&'static PtRegs> {
        abi.facts().tracing?.pt_regs.iter().min_by_key(|regs| regs.abi.endian() != abi.endian())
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
        if let Some(index) = self.names.iter().position(|known| *known == short || *known == name) {
            return Some(self.first_named + index as u16);
        }
        let number = parse_number(short.as_bytes(), 10).filter(|_| short != name)?;
        (self.first_numbered.into()..self.count.into()).contains(&number).then_some(number as u16)
    }

    /// The register's offset in the kernel's `struct pt_regs`, where it fills a word.
    pub fn offset(&self, register: u16) -> Option<u16> {
        let word = match self.order {
            Some(words) => (*words.get(usize::from(register))?).into(),
            None => Some(register).filter(|&register| self.is_general(register))?,
        };
        Some(self.first_offset + word * self.abi.word_size() as u16)
    }
}

#[cfg(all(test, feature = "tracing"))]
mod tests {
    use super::*;
    use crate::arch::Isa;

    #[test]
    fn names_and_offsets_are_the_kernels() {
        for (isa, given, name, offset) in [
            (Isa::Ppc32, "r3", "gpr3", 12),
            (Isa::Arm, "r11", "fp", 44),
            (Isa::S390x, "r2", "r2", 40),
            (Isa::X86_64, "rdi", "di", 112),
            (Isa::X86_64, "r8", "r8", 72),
            (Isa::Aarch64, "sp", "sp", 248),
            (Isa::Riscv64, "ra", "ra", 8),
            (Isa::Riscv64, "x10", "a0", 80),
            (Isa::Mips, "r4", "r4", 48),
        ] {
            let regs = PtRegs::of(isa.abi()).unwrap();
            let register = regs.number(given).unwrap();
            assert_eq!((&*regs.name(register), regs.offset(register)), (name, Some(offset)));
        }
        assert_eq!(PtRegs::of(Isa::X86_64.abi()).unwrap().number("r3"), None);
        assert_eq!(PtRegs::of(Isa::S390x.abi()).unwrap().number("r16"), None);
    }
}
