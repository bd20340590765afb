//! What is needed to find a thread's callers without its link register.

use super::signed;
use crate::arch::Isa;
use crate::unwind::text::Text;

/// Where a function that calls keeps its return address.
#[derive(Clone, Copy)]
pub enum LinkSlot {
    /// At most this many words below the top of its own frame, or in a frame record with its caller's frame pointer.
    InOwnFrame(u8),
    /// This far into its caller's frame.
    InCallersFrame(u8),
    /// The same, and the stack pointer points to that frame's address.
    OnBackChain(u8),
}

/// `None` where a call leaves the return address on the stack.
pub fn link_slot(isa: Isa) -> Option<LinkSlot> {
    match isa {
        Isa::Arm | Isa::Riscv64 | Isa::Mips => Some(LinkSlot::InOwnFrame(0)),
        Isa::Aarch64 => Some(LinkSlot::InOwnFrame(31)),
        Isa::S390x => Some(LinkSlot::InCallersFrame(112)),
        Isa::Ppc32 => Some(LinkSlot::OnBackChain(4)),
        Isa::X86_64 | Isa::I386 | Isa::Other => None,
    }
}

/// Where the call before a return address leads, without the mode bit. `None` if that is not in the instruction.
pub fn target(text: &mut Text, pc: u64) -> Option<u64> {
    let (word, earlier, end) = (text.word_before(pc, 4), text.word_before(pc, 8), pc & !1);
    let bits = |word: u32, low: u32, count: u32| word >> low & ((1 << count) - 1);
    let (base, offset) = match text.abi.isa() {
        Isa::Arm if pc & 1 != 0 && word & 0xc000_f800 == 0xc000_f000 => {
            let sign = bits(word, 10, 1);
            let high = sign << 2 | (bits(word, 29, 1) ^ sign ^ 1) << 1 | (bits(word, 27, 1) ^ sign ^ 1);
            let offset = signed(high << 22 | bits(word, 0, 10) << 12 | bits(word, 16, 11) << 1, 25);
            // `blx` goes to ARM code, and counts from a whole word.
            (if bits(word, 28, 1) == 0 { end & !3 } else { end }, offset)
        }
        Isa::Arm if pc & 1 == 0 && word >> 25 == 0x7d => {
            (end, 4 + signed(word << 2 | bits(word, 24, 1) << 1, 26))
        }
        Isa::Arm if pc & 1 == 0 && bits(word, 24, 4) == 11 => (end, 4 + signed(word << 2, 26)),
        Isa::Aarch64 if word >> 26 == 0x25 => (end, signed(word << 2, 28) - 4),
        Isa::Riscv64 if word & 0xfff == 0x0ef => {
            let offset = bits(word, 31, 1) << 20
                | bits(word, 12, 8) << 12
                | bits(word, 20, 1) << 11
                | bits(word, 21, 10) << 1;
            (end, signed(offset, 21) - 4)
        }
        Isa::Riscv64 if word & 0xf_ffff == 0x80e7 && earlier & 0xfff == 0x097 => {
            (end, ((earlier & !0xfff) as i32).wrapping_add((word as i32 >> 20) - 8))
        }
        Isa::Mips if pc & 1 == 0 && earlier >> 26 == 3 => {
            (end & !0x0fff_ffff, (bits(earlier, 0, 26) << 2) as i32)
        }
        Isa::Mips if pc & 1 == 0 && earlier >> 16 == 0x0411 => (end, signed(earlier << 2, 18) - 4),
        Isa::S390x if earlier & 0xffff == 0xc0e5 => (end, (word as i32).wrapping_mul(2).wrapping_sub(6)),
        _ => return None,
    };
    Some(base.wrapping_add_signed(offset.into()))
}
