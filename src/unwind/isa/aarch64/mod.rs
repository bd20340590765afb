//! 64-bit ARM: `.eh_frame`, and the code where that is absent or may be late.

pub mod decode;

use super::{Backend, Decoder, Lookahead, TableQuirks, UserChain};
use crate::arch::IS_FOR_ARM;
use crate::unwind::emulator::Emulator;
use crate::unwind::landmarks::{self, Landmark};
use crate::unwind::rule::{PcKind, Rule, Value};
use crate::unwind::search::Site;
use crate::unwind::text::Text;
use crate::unwind::AddressSpace;
use crate::unwind::{chain, frame_records};

pub const BACKEND: Backend = Backend {
    landmarks: &[
        Landmark::signal(b"\x68\x11\x80\xd2\x01\x00\x00\xd4", 4, 312),
        Landmark::thread_exit(b"\xa8\x0b\x80\xd2\x01\x00\x00\xd4"),
    ],
    // `mov x0, x19`, alone, after `nop` or after `bti c`
    coroutine_exits: &[
        b"\xe0\x03\x13\xaa",
        b"\x1f\x20\x03\xd5\xe0\x03\x13\xaa",
        b"\x5f\x24\x03\xd5\xe0\x03\x13\xaa",
    ],
    is_in_entry: |text, site, entry| {
        landmarks::is_in_musl_entry(text, site, entry, b"\x1d\x00\x80\xd2\x1e\x00\x80\xd2")
            || landmarks::is_in_decoded_entry(text, site, entry)
    },
    entry_has_null_link: false,
    is_first_frame: if IS_FOR_ARM { Some(|frame| frame.is_at_arguments()) } else { None },
    strip_signature: Some(strip_signature),
    // `bl`, or `blr` with or without authentication.
    follows_call: |text, pc| {
        let word = text.word_before(pc, 4);
        word >> 26 == 0x25 || word & 0xfeff_f000 == 0xd63f_0000
    },
    passes_result_on: |_, _| false,
    known_rule: |text, _, site| at_return_or_in_plt(text, site),
    decoder: if IS_FOR_ARM { Some(&DECODER) } else { None },
    tables: TableQuirks {
        load_own: |_| None,
        // Before version 15, Clang's describe only the body.
        are_asynchronous: !IS_FOR_ARM,
        trust_link_register: true,
        name_popped_slots: false,
        have_signing_state: true,
        cfa_offset: 0,
        expression: None,
    },
    user_chain: UserChain::FrameRecords(frame_records::follow_without_link),
    clean_kernel_chain: chain::copy_addresses,
};

const DECODER: Decoder = Decoder {
    execute: decode::execute,
    prologue: decode::prologue,
    is_compressed: |_, _| false,
    is_data: |_, _| false,
    has_second_stack_pointer: |_, _| false,
    is_saving_link: Emulator::has_saved_a_register,
    saves_after_opening: true,
    link_slots: i32::MIN..=-1,
    link_slot_in_epilogue: None,
    lookahead: Lookahead::ToReturnOrCall,
    rule: |_, _, step| Rule::Step(step),
};

/// A signature takes the bits above the address. How wide that is, is an option of the kernel.
fn strip_signature(space: &mut dyn AddressSpace, signed: u64) -> u64 {
    let stripped = [48, 47, 42, 39, 36].map(|bits| signed & ((1 << bits) - 1));
    let is_unsigned = signed == stripped[4];
    stripped.into_iter().find(|&address| is_unsigned || space.is_code(address)).unwrap_or(stripped[0])
}

/// `ret`, or the rest of a PLT entry, which uses x16 and x17 alone.
fn at_return_or_in_plt(text: &mut Text, site: &Site) -> Option<Rule> {
    if site.pc_kind != PcKind::Interrupted {
        return None;
    }
    let mut words = (0..4).map_while(|index| text.word(site.pc.wrapping_add(4 * index)));
    let end = words.find(|word| word & 0x1e != 16 || word >> 26 & 7 == 5)?;
    // With a decoder, `br x17` is judged by what leads to it, and a push before it is followed.
    (site.decoder.is_none() && matches!(end, 0xd65f_03c0 | 0xd61f_0220))
        .then(|| site.frameless(Value::Reg(site.regs.sp, 0), Value::Reg(site.regs.link, 0)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_signature_is_stripped_whatever_the_width_of_addresses() {
        let loose = (0x55_1234_0000, vec![0; 64]);
        let mut process =
            crate::unwind::tests::trace::Process { files: Vec::new(), loose, has_symbols: false, reads: 0 };
        for signature in [0, 0x007b << 48, 0x007b_5a80 << 32] {
            assert_eq!(super::strip_signature(&mut process, signature | 0x55_1234_0010), 0x55_1234_0010);
        }
    }
}
