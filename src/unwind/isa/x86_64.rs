//! x86-64, which is unwound by `.eh_frame` alone.

use super::{Backend, TableQuirks, UserChain};
use crate::unwind::chain;
use crate::unwind::landmarks::{self, Landmark};
use crate::unwind::rule::{PcKind, Rule, Value};
use crate::unwind::search::Site;
use crate::unwind::text::Text;

const SP: u8 = 7;

pub const BACKEND: Backend = Backend {
    landmarks: &[
        Landmark::signal(b"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 7, 40),
        Landmark::signal(b"\xb8\x0f\x00\x00\x00\x0f\x05", 5, 40),
        Landmark::thread_exit(b"\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"),
    ],
    // `mov %rbx,%rsp`
    coroutine_exits: &[b"\x48\x89\xdc"],
    is_in_entry: |text, site, entry| {
        landmarks::is_in_musl_entry(text, site, entry, b"\x48\x31\xed\x48\x89\xe7")
    },
    entry_has_null_link: false,
    is_first_frame: None,
    strip_signature: None,
    follows_call,
    passes_result_on: |text, pc| text.matches(pc, b"\x89\xc7\xe8") || text.matches(pc, b"\x48\x89\xc7\xe8"),
    known_rule: |text, _, site| at_return_or_plt_jump(text, site),
    decoder: None,
    tables: TableQuirks {
        load_own: |_| None,
        are_asynchronous: true,
        trust_link_register: true,
        name_popped_slots: true,
        have_signing_state: false,
        cfa_offset: 0,
        expression: if cfg!(feature = "dwarf") { Some(plt_cfa) } else { None },
    },
    user_chain: UserChain::FramePointers(|_| true),
    clean_kernel_chain: chain::copy_addresses,
};

/// `call` with a distance, or with an operand of up to six bytes.
fn follows_call(text: &mut Text, pc: u64) -> bool {
    let mut byte = |back: u64| text.byte(pc.wrapping_sub(back)).unwrap_or(0);
    byte(5) == 0xe8 || (2..=7).any(|back| byte(back) == 0xff && byte(back - 1) & 0x38 == 0x10)
}

fn at_return_or_plt_jump(text: &mut Text, site: &Site) -> Option<Rule> {
    let is_there = site.pc_kind == PcKind::Interrupted
        && (text.matches(site.pc, b"\xc3") || text.matches(site.pc, b"\xff\x25"));
    // Lazy binding has pushed a word before its jump.
    (is_there && !text.matches(site.pc.wrapping_sub(6), b"\xff\x35"))
        .then(|| site.frameless(Value::Reg(SP, 8), Value::Load(SP, 0)))
}

/// The CFA in a PLT: `rsp + 8`, and 8 more from some byte of each entry on.
fn plt_cfa(expression: &[u8], address: u64) -> Option<Value> {
    let &[threshold @ 0x30..=0x3f, 0x2a, 0x33, 0x24, 0x22] =
        expression.strip_prefix(&[0x77, 8, 0x80, 0, 0x3f, 0x1a])?
    else {
        return None;
    };
    let has_pushed = address as u8 & 15 >= threshold - 0x30;
    Some(Value::Reg(SP, if has_pushed { 16 } else { 8 }))
}
