//! 64-bit RISC-V: `.eh_frame` at calls, and the code elsewhere and where that is absent.

pub mod decode;

use super::{prologue_from, Backend, Decoder, Lookahead, Prologue, TableQuirks, UserChain};
use crate::unwind::emulator::{Emulator, Flow};
use crate::unwind::landmarks::{self, Landmark};
use crate::unwind::rule::{Rule, Value};
use crate::unwind::text::Text;
use crate::unwind::{chain, frame_records};
use decode::{decode, Instruction, LINK, SP};

/// A PLT entry leaves its own address there, for lazy binding.
const PLT_LINK: u32 = 6;
/// `ld t0, 8(t0)`, before the jump that ends the PLT's header.
const LOAD_LINK_MAP: u32 = 0x0082_b283;

pub const BACKEND: Backend = Backend {
    landmarks: &[
        Landmark::signal(b"\x93\x08\xb0\x08\x73\x00\x00\x00", 4, 304),
        Landmark::thread_exit(b"\x93\x08\xd0\x05\x73\x00\x00\x00"),
        // Where `makecontext`'s function returns to: `mv a0, s2; beqz s2`
        Landmark::thread_exit(b"\x4a\x85\x63\x04\x09\x00"),
    ],
    coroutine_exits: &[],
    is_in_entry: landmarks::is_in_decoded_entry,
    entry_has_null_link: false,
    is_first_frame: Some(|frame| frame.is_at_arguments()),
    strip_signature: None,
    follows_call: |text, pc| {
        [2, 4].into_iter().any(|length| {
            let (size, instruction) = decode(text.word_before(pc, length.into()));
            size == length
                && matches!(
                    instruction,
                    Instruction::Jump { link: LINK, .. } | Instruction::JumpBy { link: LINK, .. }
                )
        })
    },
    passes_result_on: |_, _| false,
    known_rule: |_, _, _| None,
    decoder: Some(&Decoder {
        execute,
        prologue: |text, pc| {
            Some(match fetch(text, pc)?.1 {
                Instruction::Add { to: SP, from: SP, addend: ..0 } => prologue_from(text, pc),
                _ => Prologue::No,
            })
        },
        is_compressed: |_, _| false,
        is_data: |_, _| false,
        has_second_stack_pointer: |_, _| false,
        is_saving_link: Emulator::has_saved_a_register,
        saves_after_opening: true,
        link_slots: i32::MIN..=-1,
        link_slot_in_epilogue: Some(-8),
        lookahead: Lookahead::ToReturnOrCall,
        rule: |_, _, step| Rule::Step(step),
    }),
    tables: TableQuirks {
        load_own: |_| None,
        // Before version 20, Clang's leave out epilogues.
        are_asynchronous: false,
        trust_link_register: true,
        name_popped_slots: false,
        have_signing_state: false,
        cfa_offset: 0,
        expression: None,
    },
    user_chain: UserChain::FrameRecords(frame_records::follow_after_link),
    clean_kernel_chain: chain::copy_addresses,
};

/// A short instruction may be the last of its mapping.
fn fetch(text: &mut Text, pc: u64) -> Option<(u8, Instruction)> {
    Some(decode(text.half(pc).filter(|half| half & 3 != 3).or_else(|| text.word(pc))?))
}

fn execute(text: &mut Text, cpu: &mut Emulator) -> Option<Flow> {
    let (at, (size, instruction)) = (cpu.pc, fetch(text, cpu.pc)?);
    cpu.pc = at.wrapping_add(size.into());
    let value = |register| if register == 0 { Value::Const(0) } else { cpu.get(register) };
    match instruction {
        Instruction::Add { to, from, addend } => cpu.set(to, value(from).plus(addend)),
        Instruction::Sum { to, first, second } => cpu.set(to, value(first).sum(value(second))),
        Instruction::Difference { to, first, second } => {
            cpu.set(to, value(first).sum(value(second).negated()))
        }
        Instruction::Load { to, base, offset } => cpu.load(to, value(base).plus(offset)),
        Instruction::Store { from: from @ 1.., base, offset } => cpu.store(from, value(base).plus(offset)),
        Instruction::Clobber(to) | Instruction::AddToPc { to, .. } => cpu.forget(to),
        Instruction::Store { .. } | Instruction::Other => {}
        Instruction::Branch(distance) => return Some(Flow::Branch(Emulator::target(at, distance))),
        Instruction::Jump { link: LINK, .. } | Instruction::JumpBy { link: LINK, .. } => {
            return Some(Flow::Call)
        }
        Instruction::Jump { link: 0, distance } => return Some(Flow::Jump(Emulator::target(at, distance))),
        Instruction::JumpBy { link: PLT_LINK, .. } => return Some(Flow::Return(cpu.link())),
        Instruction::JumpBy { link: 0, base, offset } => {
            let before = text.word_before(at, 4);
            return Some(match decode(before).1 {
                Instruction::AddToPc { to, addend } if to == base => {
                    Flow::Jump(Emulator::target(at.wrapping_sub(4), addend.wrapping_add(offset)))
                }
                _ if base == LINK || before == LOAD_LINK_MAP => Flow::Return(cpu.link()),
                _ => Flow::Indirect,
            });
        }
        // With another link register, these are the shared prologues of `-msave-restore`.
        Instruction::Jump { .. } | Instruction::JumpBy { .. } | Instruction::Trap => return Some(Flow::Stop),
    }
    Some(Flow::Next)
}
