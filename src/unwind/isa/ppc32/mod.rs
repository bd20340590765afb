//! 32-bit PowerPC: the back chain, and the code for a function that was interrupted.

mod back_chain;
mod decode;

use super::{Backend, Decoder, Lookahead, TableQuirks, UserChain};
use crate::unwind::emulator::Emulator;
use crate::unwind::landmarks::{self, Landmark};
use crate::unwind::rule::{PcKind, Rule, Value};
use crate::unwind::search::{Search, Site};
use crate::unwind::text::Text;

pub const BACKEND: Backend = Backend {
    landmarks: &[
        Landmark::signal_by_pointer(b"\x38\x00\x00\x77\x44\x00\x00\x02", 4, 92),
        Landmark::signal_by_pointer(b"\x38\x00\x00\xac\x44\x00\x00\x02", 4, 256),
        Landmark::thread_exit(b"\x38\x00\x00\x01\x44\x00\x00\x02"),
    ],
    // `mr. r3,r31; beq`
    coroutine_exits: &[b"\x7f\xe3\xfb\x79\x41\x82"],
    is_in_entry: landmarks::is_in_decoded_entry,
    entry_has_null_link: true,
    is_first_frame: None,
    strip_signature: None,
    follows_call: |text, pc| pc & 3 == 0 && decode::is_call(text.word_before(pc, 4)),
    passes_result_on: |_, _| false,
    known_rule: at_call,
    decoder: Some(&Decoder {
        execute: decode::execute,
        prologue: |text, pc| text.word(pc).map(decode::prologue),
        is_compressed: |_, _| false,
        is_data: |_, _| false,
        has_second_stack_pointer: |_, _| false,
        is_saving_link,
        saves_after_opening: false,
        link_slots: i32::MIN..=i32::MAX,
        link_slot_in_epilogue: Some(4),
        lookahead: Lookahead::ToReturnOrCall,
        rule: decode::interrupted,
    }),
    tables: TableQuirks {
        load_own: |_| None,
        are_asynchronous: false,
        trust_link_register: true,
        name_popped_slots: false,
        have_signing_state: false,
        cfa_offset: 0,
        expression: None,
    },
    user_chain: UserChain::Own(back_chain::follow),
    clean_kernel_chain: back_chain::clean_kernel_chain,
};

fn at_call(text: &mut Text, search: &mut Search, site: &Site) -> Option<Rule> {
    (site.pc_kind == PcKind::ReturnAddress).then(|| {
        let nearby = search.forward(text, site, false);
        decode::calling(text, site.pc, nearby)
    })
}

/// The link register goes to its slot by way of r0.
fn is_saving_link(cpu: &Emulator) -> bool {
    let link = Value::Reg(decode::LINK, 0);
    cpu.get(0u32) == link || cpu.stored().any(|value| value == link || value == Value::Reg(0, 0))
}
