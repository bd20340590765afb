//! The uprobes that one architecture's kernel gets wrong.

mod arm;
mod mips;
mod ppc32;

use super::image::{Image, Symbol};
use crate::arch::{Abi, Isa};
use crate::message::Result;

pub struct Hazards {
    /// A quick form of `check_point`, for the first instruction of a function.
    pub refuses_entry: fn(&Image, &Symbol) -> bool,
    /// Refuses a probe at this address of the function, if it would do harm.
    pub check_point: fn(&Image, &Symbol, u64) -> Result<()>,
    /// Why a return probe on the function could crash the program, with the remedy.
    pub of_return: fn(&Image, &Symbol) -> Option<String>,
    /// Where every pass through the line that starts at this address comes by.
    pub line_start: fn(&Image, &Symbol, u64) -> u64,
}

pub fn hazards(abi: Abi) -> Option<&'static Hazards> {
    match abi.isa() {
        Isa::Ppc32 => Some(&ppc32::HAZARDS),
        Isa::Arm => Some(&arm::HAZARDS),
        Isa::Mips => Some(&mips::HAZARDS),
        Isa::S390x | Isa::Riscv64 | Isa::X86_64 | Isa::Aarch64 | Isa::I386 | Isa::Other => None,
    }
}
