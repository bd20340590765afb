//! 64-bit ARM, which is unwound by `.eh_frame` alone.

use super::{Backend, TableQuirks, UserChain};
use crate::unwind::chain;
use crate::unwind::landmarks::{self, Landmark};
use crate::unwind::rule::{PcKind, Rule, Value};
use crate::unwind::search::Site;
use crate::unwind::text::Text;

pub const BACKEND: Backend = Backend {
    landmarks: &[
        Landmark::signal(b"\x68\x11\x80\xd2\x01\x00\x00\xd4", 4, 312),
        Landmark::thread_exit(b"\xa8\x0b\x80\xd2\x01\x00\x00\xd4"),
    ],
    is_in_entry: |text, site, entry| {
        landmarks::is_in_musl_entry(text, site, entry, b"\x1d\x00\x80\xd2\x1e\x00\x80\xd2")
    },
    entry_has_null_link: false,
    passes_result_on: |_, _| false,
    known_rule: |text, _, site| at_return_or_in_plt(text, site),
    decoder: None,
    tables: TableQuirks {
        load_own: |_| None,
        are_asynchronous: true,
        trust_link_register: true,
        name_popped_slots: false,
        have_signing_state: true,
        cfa_offset: 0,
        expression: None,
    },
    user_chain: UserChain::FramePointers(|_| true),
    clean_kernel_chain: chain::copy_addresses,
};

/// `ret`, or the rest of a PLT entry, which uses x16 and x17 alone.
fn at_return_or_in_plt(text: &mut Text, site: &Site) -> Option<Rule> {
    if site.pc_kind != PcKind::Interrupted {
        return None;
    }
    let mut words = (0..4).map_while(|index| text.word(site.pc.wrapping_add(4 * index)));
    let end = words.find(|word| word & 0x1e != 16 || word >> 26 & 7 == 5)?;
    matches!(end, 0xd65f_03c0 | 0xd61f_0220)
        .then(|| site.frameless(Value::Reg(site.regs.sp, 0), Value::Reg(site.regs.link, 0)))
}
