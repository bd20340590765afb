//! 32-bit MIPS, most of whose code has no unwind tables. Bit 0 of an address marks MIPS16 code.
//!
//! A jump and the instruction in its delay slot run as one. No sample lies between them: the processor
//! gives the jump's address for both.

pub mod mips16;
pub mod mips32;

use super::{Backend, Decoder, Lookahead, TableQuirks, UserChain};
use crate::unwind::chain;
use crate::unwind::landmarks::{self, Landmark};
use crate::unwind::rule::{Rule, Value};
use crate::unwind::search::Site;
use crate::unwind::text::Text;
use crate::unwind::Cut;
use object::elf;

const SP: u32 = 29;
const LINK: u32 = 31;
const EF_MIPS_MICROMIPS: u32 = 0x0200_0000;

pub const BACKEND: Backend = Backend {
    // Each in both byte orders. Big-endian, a register's value is the second half of its slot.
    landmarks: &[
        Landmark::signal(b"\x17\x10\x02\x24\x0c\x00\x00\x00", 4, 24),
        Landmark::signal(b"\x24\x02\x10\x17\x00\x00\x00\x0c", 4, 28),
        Landmark::signal(b"\x61\x10\x02\x24\x0c\x00\x00\x00", 4, 176),
        Landmark::signal(b"\x24\x02\x10\x61\x00\x00\x00\x0c", 4, 180),
    ],
    // `move gp, s1`
    coroutine_exits: &[b"\x25\xe0\x20\x02", b"\x02\x20\xe0\x25"],
    is_in_entry: landmarks::is_in_decoded_entry,
    entry_has_null_link: false,
    is_first_frame: None,
    strip_signature: None,
    follows_call: |text, pc| match is_mips16(pc) {
        true => mips16::follows_call(text, pc) || is_of_another_kind(text, pc),
        false => mips32::follows_call(text, pc) || is_of_another_kind(text, pc),
    },
    passes_result_on: |_, _| false,
    known_rule: |text, _, site| known_rule(text, site),
    decoder: Some(&Decoder {
        execute: |text, cpu| match is_mips16(cpu.pc) {
            true => mips16::execute(text, cpu),
            false => mips32::execute(text, cpu),
        },
        prologue: |text, pc| match is_mips16(pc) {
            true => mips16::prologue(text, pc),
            false => mips32::prologue(text, pc),
        },
        // The sampled address has the bit already.
        is_compressed: |_, _| false,
        is_data: |text, pc| is_mips16(pc) && mips16::is_literal_pool(text, pc),
        has_second_stack_pointer: |_, _| false,
        is_saving_link: |cpu| {
            cpu.has_saved_a_register() || cpu.stored().any(|value| value == Value::Reg(cpu.regs.scratch, 0))
        },
        saves_after_opening: true,
        link_slots: i32::MIN..=-1,
        link_slot_in_epilogue: Some(-4),
        lookahead: Lookahead::ToReturnOrCall,
        rule: |_, _, step| Rule::Step(step),
    }),
    tables: TableQuirks {
        load_own: |_| None,
        // They cannot tell of what a delay slot does on one way only.
        are_asynchronous: false,
        trust_link_register: true,
        name_popped_slots: false,
        have_signing_state: false,
        cfa_offset: 0,
        expression: None,
    },
    user_chain: UserChain::FramePointers(|_| false),
    clean_kernel_chain: chain::copy_addresses,
};

fn is_mips16(pc: u64) -> bool {
    pc & 1 == 1
}

/// microMIPS has the same mode bit as MIPS16, and release 6 has given old opcodes new meanings.
fn is_of_another_kind(text: &mut Text, pc: u64) -> bool {
    let flags = text.space.code(pc).map_or(0, |code| code.tables.elf().flags);
    flags & elf::EF_MIPS_ARCH >= elf::EF_MIPS_ARCH_32R6 || is_mips16(pc) && flags & EF_MIPS_MICROMIPS != 0
}

fn known_rule(text: &mut Text, site: &Site) -> Option<Rule> {
    if is_of_another_kind(text, site.pc) {
        return Some(Rule::Cut(Cut::Undecodable));
    }
    mips32::ends_thread(text, site).then_some(Rule::Outermost)
}
