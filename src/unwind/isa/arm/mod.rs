//! 32-bit ARM: `.ARM.exidx` at calls, and the code elsewhere. Bit 0 of an address marks Thumb code.

mod a32;
#[cfg(feature = "pc")]
pub mod constants;
mod exidx;
mod mode;
#[cfg(feature = "bounds")]
mod plain;
mod thumb;

#[cfg(feature = "bounds")]
pub use plain::past_plain_thumb;

use super::{Backend, Decoder, Lookahead, Prologue, TableQuirks, UserChain};
use crate::unwind::chain;
use crate::unwind::landmarks::{self, Landmark};
use crate::unwind::rule::{Rule, Step, Value, CALLER_SP};
use crate::unwind::text::Text;

pub const BACKEND: Backend = Backend {
    landmarks: &[
        Landmark::signal(b"\x77\x70\xa0\xe3\x00\x00\x00\xef", 4, 32),
        Landmark::signal(b"\x77\x70\xa0\xe3\x77\x00\x90\xef", 4, 32),
        Landmark::signal(b"\x77\x27\x00\xdf", 2, 32),
        Landmark::signal(b"\x4f\xf0\x77\x07\x00\xdf", 4, 32),
        Landmark::signal(b"\xad\x70\xa0\xe3\x00\x00\x00\xef", 4, 160),
        Landmark::signal(b"\xad\x70\xa0\xe3\xad\x00\x90\xef", 4, 160),
        Landmark::signal(b"\xad\x27\x00\xdf", 2, 160),
        Landmark::signal(b"\x4f\xf0\xad\x07\x00\xdf", 4, 160),
        Landmark::thread_exit(b"\x01\x70\xa0\xe3\x00\x00\x00\xef"),
        Landmark::thread_exit(b"\x4f\xf0\x01\x07\x00\xdf"),
        Landmark::thread_exit(b"\x01\x27\x00\xdf"),
    ],
    // `movs r0, r4`
    coroutine_exits: &[b"\x04\x00\xb0\xe1"],
    is_in_entry: landmarks::is_in_decoded_entry,
    entry_has_null_link: false,
    is_first_frame: None,
    strip_signature: None,
    follows_call,
    passes_result_on,
    // Before ARMv6, atomics and thread-local variables go by these helpers of the kernel, which have no frame.
    known_rule: |_, _, site| {
        (0xffff_0fa0..0xffff_1000)
            .contains(&site.pc)
            .then(|| site.frameless(Value::Reg(a32::SP as u8, 0), Value::Reg(a32::LR as u8, 0)))
    },
    decoder: Some(&Decoder {
        execute: |text, cpu| match is_thumb(cpu.pc) {
            true => thumb::execute(text, cpu),
            false => a32::execute(text, cpu),
        },
        prologue,
        is_compressed: mode::is_thumb,
        is_data: mode::is_literal_pool,
        has_second_stack_pointer: is_in_apcs_prologue,
        is_saving_link: |_| false,
        saves_after_opening: false,
        link_slots: i32::MIN..=-1,
        link_slot_in_epilogue: Some(-4),
        lookahead: Lookahead::ToReturnOrCall,
        rule: |_, _, step| Rule::Step(step),
    }),
    tables: TableQuirks {
        load_own: |file| Some(Box::new(exidx::Exidx::load(file)?)),
        are_asynchronous: false,
        // Clang does not save it in a function that never returns, yet says that it is intact.
        trust_link_register: false,
        name_popped_slots: false,
        have_signing_state: false,
        cfa_offset: 0,
        expression: None,
    },
    user_chain: UserChain::FramePointers(is_apcs_frame),
    clean_kernel_chain: |chain, _, frames| clean_kernel_chain(chain, frames),
};

/// From a tracepoint the kernel's own unwinder can go astray, and give numbers that are no kernel address.
/// A kernel may be Thumb code.
fn clean_kernel_chain(chain: &[u64], frames: &mut Vec<u64>) {
    // Modules lie in the 16 MiB below the kernel's part of memory.
    let lowest =
        chain::addresses(chain).next().map_or(0, |first| (first & 0xc000_0000).saturating_sub(16 << 20));
    frames.extend(chain::addresses(chain).take_while(|&pc| pc >= lowest).map(|pc| pc & !1))
}

fn is_thumb(pc: u64) -> bool {
    pc & 1 == 1
}

fn prologue(text: &mut Text, pc: u64) -> Option<Prologue> {
    Some(match text.word(pc)? {
        word if is_thumb(pc) => thumb::prologue(word & 0xffff, word >> 16),
        // An APCS prologue.
        a32::MOV_IP_SP if text.word(pc.wrapping_add(4))? >> 16 == 0xe92d => Prologue::SavesLink,
        word => a32::prologue(word),
    })
}

fn follows_call(text: &mut Text, pc: u64) -> bool {
    let word = text.word_before(pc, 4);
    match is_thumb(pc) {
        true => word & 0xc000_f800 == 0xc000_f000 || word >> 16 & 0xff87 == 0x4780,
        false => pc & 3 == 0 && (a32::is_call(word) || text.word_before(pc, 8) == a32::MOV_LR_PC),
    }
}

/// There `ip` stands for the stack pointer.
fn is_in_apcs_prologue(text: &mut Text, pc: u64) -> bool {
    !is_thumb(pc) && (1..5u32).any(|back| text.word_before(pc, (4 * back).into()) == a32::MOV_IP_SP)
}

fn passes_result_on(text: &mut Text, pc: u64) -> bool {
    let calls_by_register = match is_thumb(pc) {
        true => text.word_before(pc, 2) & 0xff87 == 0x4780,
        false => text.word_before(pc, 4) >> 4 == 0x0e12_fff3,
    };
    calls_by_register && follows_call(text, pc.wrapping_add(4))
}

/// The kernel follows APCS frames, which alone save the stack pointer. After any other function, what
/// it finds belongs to some outer frame or is no address at all.
fn is_apcs_frame(rule: &Rule) -> bool {
    matches!(
        rule,
        Rule::Step(
            Step { sp: Value::Load(..), .. }
                | Step { pc: Value::Load(CALLER_SP, -8), frame: [_, Value::Load(CALLER_SP, -16)], .. }
        )
    )
}

#[test]
fn a_kernel_chain_ends_before_a_number_that_is_no_kernel_address() {
    for stray in [0x16, 0xbeff_0000] {
        let mut frames = Vec::new();
        clean_kernel_chain(&[0xc001_0a9d, 0xbf00_0010, stray, 0xc000_1000], &mut frames);
        assert_eq!(frames, [0xc001_0a9c, 0xbf00_0010]);
    }
}
