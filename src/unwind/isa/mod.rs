//! What the unwinder does differently on each architecture: one [`Backend`] each, without defaults.

mod aarch64;
mod arm;
#[cfg(feature = "tracing")]
pub mod calls;
mod mips;
mod ppc32;
mod riscv64;
mod s390x;
#[cfg(feature = "bounds")]
pub mod skim;
mod x86_64;

use super::chain::FunctionBounds;
use super::emulator::{Emulator, Flow};
use super::landmarks::Landmark;
use super::rule::{Rule, Step, Value};
use super::search::{Search, Site};
use super::stack::Frame;
use super::tables::IsaTable;
use super::text::Text;
use super::{AddressSpace, Cut, Snapshot, Unwinder};
use crate::arch::{Abi, Isa};
use crate::symbols::elf::Elf;
use std::ops::RangeInclusive;

/// `None` where only the kernel's chain can be had.
pub fn backend(abi: Abi) -> Option<&'static Backend> {
    match abi.isa() {
        Isa::Ppc32 => const { Isa::Ppc32.if_unwound(&ppc32::BACKEND) },
        Isa::Arm => const { Isa::Arm.if_unwound(&arm::BACKEND) },
        Isa::S390x => const { Isa::S390x.if_unwound(&s390x::BACKEND) },
        Isa::X86_64 => const { Isa::X86_64.if_unwound(&x86_64::BACKEND) },
        Isa::Aarch64 => const { Isa::Aarch64.if_unwound(&aarch64::BACKEND) },
        Isa::Riscv64 => const { Isa::Riscv64.if_unwound(&riscv64::BACKEND) },
        Isa::Mips => const { Isa::Mips.if_unwound(&mips::BACKEND) },
        Isa::I386 | Isa::Other => None,
    }
}

#[cfg(feature = "pc")]
pub fn mixed_code(abi: Abi) -> Option<&'static crate::unwind::regions::MixedCode> {
    match abi.isa() {
        Isa::Arm => Some(&arm::constants::MIXED_CODE),
        Isa::Mips => Some(&mips::mips16::MIXED_CODE),
        Isa::Ppc32 | Isa::S390x | Isa::X86_64 | Isa::Aarch64 | Isa::Riscv64 | Isa::I386 | Isa::Other => None,
    }
}

pub struct Backend {
    /// Signal trampolines and the starts of threads.
    pub landmarks: &'static [Landmark],
    /// The first bytes of the code that `makecontext` and its like set as a return address.
    pub coroutine_exits: &'static [&'static [u8]],
    /// Whether the site is in the first run of code at the program's entry point, which is given.
    pub is_in_entry: fn(&mut Text, &Site, u64) -> bool,
    /// An entry point may jump to its first function with a null link register.
    pub entry_has_null_link: bool,
    /// Where it may jump there with any link register: whether a frame is that of the entry point.
    pub is_first_frame: Option<fn(&Frame) -> bool>,
    /// Where a saved return address may be signed: the address alone.
    pub strip_signature: Option<fn(&mut dyn AddressSpace, u64) -> u64>,
    /// False only if the instruction that ends at this address is certainly no call.
    pub follows_call: fn(&mut Text, u64) -> bool,
    /// Whether the call before this address passes its result straight to another call, as in musl's
    /// `exit(main())`.
    pub passes_result_on: fn(&mut Text, u64) -> bool,
    /// A rule that goes before all others: the ABI fixes it, or the tables are absent or wrong there.
    pub known_rule: fn(&mut Text, &mut Search, &Site) -> Option<Rule>,
    pub decoder: Option<&'static Decoder>,
    pub tables: TableQuirks,
    pub user_chain: UserChain,
    /// Appends the true frames of the kernel part of a call chain.
    pub clean_kernel_chain: fn(&[u64], FunctionBounds, &mut Vec<u64>),
}

/// How the architecture's unwind tables differ from plain DWARF call frame information.
pub struct TableQuirks {
    /// Reads a table of its own format.
    pub load_own: fn(&Elf) -> Option<Box<dyn IsaTable>>,
    /// They hold at every instruction, not only at calls, and so go before a search of the code.
    pub are_asynchronous: bool,
    /// When they say that the link register holds the return address, it does.
    pub trust_link_register: bool,
    /// They still name the slot of a register that an epilogue has popped.
    pub name_popped_slots: bool,
    /// They use `DW_CFA_AARCH64_negate_ra_state`.
    pub have_signing_state: bool,
    /// How far the CFA lies above the caller's stack pointer.
    pub cfa_offset: i32,
    /// The value, at an address, of a DWARF expression that only this architecture's linkers write.
    pub expression: Option<Evaluate>,
}

type Evaluate = fn(&[u8], u64) -> Option<Value>;

/// How the kernel collects the user part of a call chain.
pub enum UserChain {
    /// By frame pointers. This tells whether the entry after a function with that rule is its caller.
    FramePointers(fn(&Rule) -> bool),
    /// By frame records, which a leaf need not make, with this to follow them.
    FrameRecords(Unwind),
    /// In a way that serves `-g`, with this in place of [`Unwinder::unwind`].
    Own(Unwind),
}

type Unwind = fn(&mut Unwinder, &Snapshot, &mut dyn AddressSpace, &mut Vec<u64>) -> Result<(), Cut>;

/// Works out frames from the instructions. An address carries the mode bit, where there is one.
pub struct Decoder {
    /// Runs the instruction at the emulator's `pc`. `None` if it cannot be read.
    pub execute: fn(&mut Text, &mut Emulator) -> Option<Flow>,
    /// `None` if the instruction cannot be read.
    pub prologue: fn(&mut Text, u64) -> Option<Prologue>,
    /// Whether an interrupted address, which lacks the mode bit, is in the compressed mode.
    pub is_compressed: fn(&mut Text, u64) -> bool,
    /// Whether constants, not instructions, lie at an address just after a call.
    pub is_data: fn(&mut Text, u64) -> bool,
    /// Whether an address is in a prologue where another register stands for the stack pointer.
    pub has_second_stack_pointer: fn(&mut Text, u64) -> bool,
    /// Whether the path so far was part of saving the link register, although the stack has not moved.
    pub is_saving_link: fn(&Emulator) -> bool,
    /// A prologue lowers the stack pointer, and then saves registers and sets the frame pointer in any order.
    /// Without a frame pointer, the stack then stays as it is.
    pub saves_after_opening: bool,
    /// Where a prologue may save the link register, from its base register. Other stores are spills.
    pub link_slots: RangeInclusive<i32>,
    /// Where an epilogue that goes by a frame pointer finds it, from the caller's stack pointer.
    pub link_slot_in_epilogue: Option<i32>,
    pub lookahead: Lookahead,
    /// The rule for a step that was found for the instruction at this address.
    pub rule: fn(&mut Text, u64, Step) -> Rule,
}

/// How far the code after an interrupted address is followed before anything else is tried.
#[derive(Clone, Copy)]
pub enum Lookahead {
    /// To a return that is near at hand, since Clang's tables leave out epilogues.
    ToReturn,
    /// Or to a call, whose rule then serves.
    ToReturnOrCall,
}

/// Whether an instruction may open a frame.
#[derive(Clone, Copy, PartialEq)]
pub enum Prologue {
    No,
    MovesStack,
    SavesLink,
}

/// For an instruction that lowers the stack pointer, where registers are saved by later ones. It counts
/// as saving the link register if one of those does, since it is where a search must start.
fn prologue_from(text: &mut Text, pc: u64) -> Prologue {
    let Some((regs, decoder)) =
        text.abi.registers().zip(backend(text.abi).and_then(|backend| backend.decoder))
    else {
        return Prologue::No;
    };
    let mut cpu = Emulator::new(regs, pc);
    for _ in 0..48 {
        let flow = (decoder.execute)(text, &mut cpu);
        if cpu.stored().any(|value| value == Value::Reg(regs.link, 0)) {
            return Prologue::SavesLink;
        }
        if !matches!(flow, Some(Flow::Next | Flow::Branch(_))) {
            break;
        }
    }
    Prologue::MovesStack
}

/// Extends the sign of the low `bits` bits.
fn signed(value: u32, bits: u32) -> i32 {
    ((value << (32 - bits)) as i32) >> (32 - bits)
}
