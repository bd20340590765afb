//! What each instruction does to a [`Machine`], and what else can be told by looking at code.

mod arm;
mod arm_mode;
pub mod ppc;
mod s390x;
mod thumb;

pub use arm_mode::is_thumb;

use super::machine::{Flow, Machine};
use super::text::Text;
use crate::arch::Arch;

/// Whether an instruction may open a frame.
#[derive(Clone, Copy, PartialEq)]
pub enum Opening {
    No,
    MovesStack,
    SavesLink,
}

pub fn knows(arch: Arch) -> bool {
    matches!(arch, Arch::Ppc32 | Arch::Arm | Arch::S390x)
}

/// Runs the instruction at the machine's `pc`. `None` if it cannot be read.
pub fn execute(text: &mut Text, machine: &mut Machine) -> Option<Flow> {
    match text.arch {
        Arch::Ppc32 => ppc::execute(text, machine),
        Arch::Arm if machine.pc & 1 == 1 => thumb::execute(text, machine),
        Arch::Arm => arm::execute(text, machine),
        Arch::S390x => s390x::execute(text, machine),
        _ => None,
    }
}

pub fn alignment(arch: Arch, pc: u64) -> u64 {
    if arch == Arch::S390x || pc & 1 == 1 {
        2
    } else {
        4
    }
}

pub fn opening(text: &mut Text, pc: u64) -> Option<Opening> {
    let (arch, word) = (text.arch, text.word(pc)?);
    Some(match arch {
        Arch::Ppc32 => ppc::opening(word),
        Arch::Arm if pc & 1 == 1 => thumb::opening(word & 0xffff, word >> 16),
        // An APCS prologue.
        Arch::Arm if word == arm::MOV_IP_SP && text.word(pc.wrapping_add(4))? >> 16 == 0xe92d => {
            Opening::SavesLink
        }
        Arch::Arm => arm::opening(word),
        _ => s390x::opening(word, text.half(pc.wrapping_add(4))?),
    })
}

/// False only if the instruction that ends at `pc` is certainly no call.
pub fn follows_call(text: &mut Text, pc: u64) -> bool {
    let word = text.word_before(pc, 4);
    match text.arch {
        Arch::Ppc32 => pc & 3 == 0 && ppc::is_call(word),
        Arch::Arm if pc & 1 == 1 => word & 0xc000_f800 == 0xc000_f000 || word >> 16 & 0xff87 == 0x4780,
        Arch::Arm => pc & 3 == 0 && (arm::is_call(word) || text.word_before(pc, 8) == arm::MOV_LR_PC),
        Arch::S390x => pc & 1 == 0 && s390x::ends_in_call(text.word_before(pc, 6) >> 16, word),
        _ => true,
    }
}

/// Whether `pc` is in an APCS prologue, where `ip` stands for the stack pointer.
pub fn has_second_stack_pointer(text: &mut Text, pc: u64) -> bool {
    text.arch == Arch::Arm
        && pc & 1 == 0
        && (4..=16).step_by(4).any(|back| text.word_before(pc, back) == arm::MOV_IP_SP)
}

/// Whether constants, not instructions, lie at `pc`, just after a call.
pub fn is_data(text: &mut Text, pc: u64) -> bool {
    text.arch == Arch::Arm && arm_mode::is_literal_pool(text, pc)
}

/// Extends the sign of the low `bits` bits.
fn signed(value: u32, bits: u32) -> i32 {
    ((value << (32 - bits)) as i32) >> (32 - bits)
}
