//! z/Architecture: `.eh_frame`, and the code where that is absent or wrong.

use super::{signed, Backend, Decoder, Lookahead, Prologue, TableQuirks, UserChain};
use crate::unwind::chain::{self, FunctionBounds};
use crate::unwind::emulator::{Emulator, Flow};
use crate::unwind::landmarks::{self, Landmark};
use crate::unwind::rule::{PcKind, Rule, Value};
use crate::unwind::search::Site;
use crate::unwind::text::Text;
use std::ops::Range;

const LINK: u32 = 14;
/// The number of the first floating-point register, where leaves save general ones.
const F0: u32 = 16;

pub const BACKEND: Backend = Backend {
    landmarks: &[
        Landmark::signal_by_pointer(b"\x0a\x77", 0, 168),
        Landmark::signal(b"\x0a\xad", 0, 336),
        Landmark::thread_exit(b"\x0a\x01"),
    ],
    // Its `makecontext` makes a call.
    coroutine_exits: &[],
    is_in_entry: landmarks::is_in_decoded_entry,
    entry_has_null_link: true,
    is_first_frame: None,
    strip_signature: None,
    follows_call: |text, pc| {
        pc & 1 == 0 && ends_in_call(text.word_before(pc, 6) >> 16, text.word_before(pc, 4))
    },
    passes_result_on: |_, _| false,
    known_rule: |text, _, site| after_restore(text, site),
    decoder: Some(&Decoder {
        execute,
        prologue: |text, pc| Some(prologue(text.word(pc)?, text.half(pc.wrapping_add(4))?)),
        is_compressed: |_, _| false,
        is_data: |_, _| false,
        has_second_stack_pointer: |_, _| false,
        is_saving_link: |_| false,
        saves_after_opening: false,
        link_slots: 112..=112,
        link_slot_in_epilogue: None,
        lookahead: Lookahead::ToReturn,
        rule: |_, _, step| Rule::Step(step),
    }),
    tables: TableQuirks {
        load_own: |_| None,
        are_asynchronous: true,
        trust_link_register: true,
        name_popped_slots: false,
        have_signing_state: false,
        // Past the register save area.
        cfa_offset: 160,
        expression: None,
    },
    user_chain: UserChain::FramePointers(|_| true),
    clean_kernel_chain,
};

/// Clang's tables miss that `lmg` has restored the stack pointer.
fn after_restore(text: &mut Text, site: &Site) -> Option<Rule> {
    let is_restored = site.pc_kind == PcKind::Interrupted
        && matches!(text.word_before(site.pc, 6) & 0xff0f_f000, 0xeb0f_f000 | 0xeb0f_b000)
        && text.word_before(site.pc, 4) & 255 == 4;
    is_restored.then(|| site.frameless(Value::Reg(site.regs.sp, 0), Value::Reg(site.regs.link, 0)))
}

/// After each interrupted address the kernel lists a saved link register, which leads back into the
/// same function unless that is a leaf.
fn clean_kernel_chain(chain: &[u64], function: FunctionBounds, frames: &mut Vec<u64>) {
    let mut callee: Option<Range<u64>> = None;
    for entry in chain::addresses(chain) {
        if !callee.take().is_some_and(|bounds| bounds.contains(&(entry - 1))) {
            callee = function(entry - u64::from(!frames.is_empty()));
            frames.push(entry);
        }
    }
}

fn prologue(word: u32, last: u32) -> Prologue {
    match (word >> 16, last & 255) {
        (first @ 0xeb00..=0xebff, 0x24) if word >> 12 & 15 == 15 => {
            match first & 15 >= LINK && first >> 4 & 15 <= LINK {
                true => Prologue::SavesLink,
                false => Prologue::MovesStack,
            }
        }
        (0xa7fb, _) | (0xe3f0, 0x71) if word & 0x8000 != 0 => Prologue::MovesStack,
        (0xb3c1, _) => Prologue::MovesStack,
        _ => Prologue::No,
    }
}

/// Whether six bytes end in `brasl`, `bras`, `bas` or `basr`.
fn ends_in_call(first: u32, word: u32) -> bool {
    first & 0xff0f == 0xc005 || word >> 16 & 0xff0f == 0xa705 || word >> 24 == 0x4d || word >> 8 & 255 == 0x0d
}

fn execute(text: &mut Text, cpu: &mut Emulator) -> Option<Flow> {
    let (at, first) = (cpu.pc, text.half(cpu.pc)?);
    let length = [2, 4, 4, 6][first as usize >> 14];
    cpu.pc = at.wrapping_add(length);
    let second = if length > 2 { text.half(at.wrapping_add(2))? } else { 0 };
    let third = if length > 4 { text.half(at.wrapping_add(4))? } else { 0 };
    let (r1, r2, long) = (first >> 4 & 15, first & 15, (second << 16 | third) as i32);
    let (near, far) =
        (Emulator::target(at, 2 * signed(second, 16)), Emulator::target(at, long.wrapping_mul(2)));
    let part = |register| if register == 0 { Value::Const(0) } else { cpu.get(register) };
    let short_address = part(second >> 12).plus((second & 0xfff) as i32);
    let address = short_address.plus(signed(third >> 8, 8) << 12);
    let (indexed, short_indexed) = (address.sum(part(r2)), short_address.sum(part(r2)));
    let by_mask = |target| match r1 {
        0 => Flow::Next,
        15 => Flow::Jump(target),
        _ => Flow::Branch(target),
    };
    let (to, from) = (second >> 4 & 15, second & 15);
    match (first >> 8, r2, third & 255) {
        (0x00, ..) => return Some(Flow::Stop),
        (0x07, LINK, _) if r1 != 0 => {
            return Some(if r1 == 15 { Flow::Return(cpu.link()) } else { Flow::MayReturn })
        }
        (0x07, 1.., _) if r1 == 15 => {
            // A PLT entry is `larl %r1; lg %r1,0(%r1); br %r1`.
            let is_stub = text.word_before(at, 6) == 0xe310_1000 && text.word_before(at, 12) >> 16 == 0xc010
                // The first entry loads the lazy binder's address, after an `mvc`.
                || text.word_before(at, 6) == 0xe310_1010 && text.word_before(at, 12) == 0xd207_f030;
            return Some(if is_stub { Flow::Return(cpu.link()) } else { Flow::Indirect });
        }
        (0x47, ..) if r1 == 15 => return Some(Flow::Indirect),
        (0x0d, 1.., _) | (0x4d, ..) | (0xa7 | 0xc0, 5, _) if r1 == LINK => return Some(Flow::Call),
        // This one jumps over constants, and leaves their address.
        (0xa7, 5, _) => {
            cpu.forget(r1);
            return Some(Flow::Jump(near));
        }
        (0xa7 | 0xc0, 4, _) if r1 == 15 && second == 1 && length == 4 => return Some(Flow::Stop),
        (0xa7, 4, _) if second != 1 => return Some(by_mask(near)),
        (0xc0, 4, _) if long != 1 => return Some(by_mask(far)),
        (0xa7, 6 | 7, _) | (0x84 | 0x85, ..) | (0xec, _, 0x44 | 0x45) => {
            cpu.forget(r1);
            return Some(Flow::Branch(near));
        }
        (0xec, _, 0x64 | 0x65 | 0x76 | 0x77 | 0x7c..=0x7f) => return Some(Flow::Branch(near)),
        (0xa7, 9, _) => cpu.set(r1, Value::Const(signed(second, 16))),
        (0xc0, 1, _) => cpu.set(r1, Value::Const(long)),
        (0xa7, 11, _) => cpu.add(r1, r1, signed(second, 16)),
        (0xc2, 8, _) => cpu.add(r1, r1, long),
        (0xec, _, 0xd9) => cpu.add(r1, r2, signed(second, 16)),
        (0x41, ..) => cpu.set(r1, short_indexed),
        (0xe3, _, 0x71) => cpu.set(r1, indexed),
        (0xe3, _, 0x04) => cpu.load(r1, indexed),
        (0xe3, _, 0x24) => cpu.store(r1, indexed),
        (0xeb, _, operation @ (0x04 | 0x24)) => {
            for index in 0..=r2.wrapping_sub(r1) & 15 {
                let (register, slot) = ((r1 + index) & 15, address.plus(8 * index as i32));
                match operation {
                    0x04 => cpu.load(register, slot),
                    _ => cpu.store(register, slot),
                }
            }
        }
        _ if first == 0xb904 => cpu.add(to, from, 0),
        _ if first == 0xb3c1 => cpu.add(F0 + to, from, 0),
        _ if first == 0xb3cd => cpu.add(to, F0 + from, 0),
        // Comparisons and stores change no register.
        (0xb9, ..) if matches!(first & 255, 0x20 | 0x21 | 0x30 | 0x31 | 0x60 | 0x61 | 0x72 | 0x73) => {}
        (
            0xe3,
            _,
            0x20 | 0x21 | 0x2f..=0x31 | 0x34 | 0x36 | 0x3e | 0x3f | 0x50 | 0x55 | 0x59 | 0x70 | 0x72,
        ) => {}
        (0xb9, ..) => cpu.forget(to),
        (
            0x0d | 0x10..=0x14 | 0x16..=0x18 | 0x1a..=0x1f | 0x43 | 0x48 | 0x58 | 0x88..=0x8b | 0xa5 | 0xe3,
            ..,
        )
        | (0xa7, 8 | 10 | 12 | 13, _)
        | (0xc0, 0 | 6.., _)
        | (0xc2, 0..=11, _)
        | (0xc4, 2 | 4..=6 | 8 | 12..=14, _)
        | (0xeb, _, 0x0a..=0x0d | 0x1c | 0x1d | 0xdc..=0xdf | 0xe2 | 0xf2)
        | (0xec, _, 0x42 | 0x46 | 0x51..=0x5d | 0xd8..=0xdb) => cpu.forget(r1),
        _ => {}
    }
    Some(Flow::Next)
}

#[test]
fn an_s390x_kernel_function_is_not_its_own_caller() {
    let mut frames = Vec::new();
    clean_kernel_chain(
        &[0x100, 0x140, 0x210, 0, 0x310, 0x320, 0x410],
        &mut |at| Some(at & !0xff..(at | 0xff) + 1),
        &mut frames,
    );
    assert_eq!(frames, [0x100, 0x210, 0x310, 0x410]);
}
