//! RV64GC instructions, long and compressed, as far as frames depend on them.

use crate::unwind::isa::signed;
use Instruction::*;

pub const LINK: u32 = 1;
pub const SP: u32 = 2;

/// Registers go by their numbers. Loads and stores are those of 64 bits.
#[derive(Clone, Copy, PartialEq)]
pub enum Instruction {
    Add {
        to: u32,
        from: u32,
        addend: i32,
    },
    AddToPc {
        to: u32,
        addend: i32,
    },
    Sum {
        to: u32,
        first: u32,
        second: u32,
    },
    Difference {
        to: u32,
        first: u32,
        second: u32,
    },
    Load {
        to: u32,
        base: u32,
        offset: i32,
    },
    Store {
        from: u32,
        base: u32,
        offset: i32,
    },
    /// Writes anything else to this register.
    Clobber(u32),
    Branch(i32),
    Jump {
        link: u32,
        distance: i32,
    },
    JumpBy {
        link: u32,
        base: u32,
        offset: i32,
    },
    Trap,
    Other,
}

/// The size in bytes of the instruction that begins `word`, and what it does.
pub fn decode(word: u32) -> (u8, Instruction) {
    match word & 3 {
        3 => (4, long(word)),
        _ => (2, compressed(word & 0xffff)),
    }
}

/// Gathers an immediate. Its bits lie in `word` from bit `top` down, and `places` tells where each belongs.
fn gather(word: u32, top: u32, places: &[u8]) -> u32 {
    (0..).zip(places).fold(0, |value, (index, place)| value | (word >> (top - index) & 1) << place)
}

fn long(word: u32) -> Instruction {
    let (to, first, second, immediate) =
        (word >> 7 & 31, word >> 15 & 31, word >> 20 & 31, word as i32 >> 20);
    match (word & 0x7f, word >> 12 & 7) {
        (0x37, _) => Add { to, from: 0, addend: word as i32 & !0xfff },
        (0x17, _) => AddToPc { to, addend: word as i32 & !0xfff },
        // `addiw` also completes constants, and never takes an address.
        (0x13 | 0x1b, 0) => Add { to, from: first, addend: immediate },
        (0x33, 0) if word >> 25 == 0 => Sum { to, first, second },
        (0x33, 0) if word >> 25 == 0x20 => Difference { to, first, second },
        (0x03, 3) => Load { to, base: first, offset: immediate },
        (0x23, 3) => Store { from: second, base: first, offset: immediate & !31 | to as i32 },
        (0x63, _) => Branch(signed(word >> 19 & 0x1000 | word >> 20 & 0x7e0 | to & 30 | (to & 1) << 11, 13)),
        (0x6f, _) => {
            let distance = word >> 11 & 0x10_0000 | word & 0xf_f000 | word >> 9 & 0x800 | word >> 20 & 0x7fe;
            Jump { link: to, distance: signed(distance, 21) }
        }
        (0x67, _) => JumpBy { link: to, base: first, offset: immediate },
        // `ebreak` and `unimp`
        _ if matches!(word, 0x0010_0073 | 0xc000_1073) => Trap,
        // Of floating point and vectors, only comparisons, conversions and moves write an integer.
        (0x53, _) if !matches!(word >> 27, 0x14 | 0x18 | 0x1c) => Other,
        (0x57, kind) if kind != 7 && (kind, word >> 26) != (2, 0x10) => Other,
        (0x07 | 0x0f | 0x23 | 0x27 | 0x43 | 0x47 | 0x4b | 0x4f, _) => Other,
        _ => Clobber(to),
    }
}

fn compressed(half: u32) -> Instruction {
    let (wide, second) = (half >> 7 & 31, half >> 2 & 31);
    // The three-bit fields name x8 to x15.
    let (high, low) = (8 + (wide & 7), 8 + (second & 7));
    let immediate = signed(half >> 7 & 32 | second, 6);
    let offset = (half >> 7 & 0x38 | half << 1 & 0xc0) as i32;
    match (half & 3, half >> 13) {
        _ if half == 0 || half == 0x9002 => Trap,
        (0, 0) => Add { to: low, from: SP, addend: gather(half, 12, &[5, 4, 9, 8, 7, 6, 2, 3]) as i32 },
        (0, 3) => Load { to: low, base: high, offset },
        (0, 7) => Store { from: low, base: high, offset },
        (0, 2) => Clobber(low),
        (0, 4) if half >> 11 & 1 == 0 => Clobber(low),
        (1, 0 | 1) => Add { to: wide, from: wide, addend: immediate },
        (1, 2) => Add { to: wide, from: 0, addend: immediate },
        (1, 3) if wide == SP => Add {
            to: SP,
            from: SP,
            addend: signed(half >> 3 & 0x200 | gather(half, 6, &[4, 6, 8, 7, 5]), 10),
        },
        (1, 3) => Add { to: wide, from: 0, addend: immediate << 12 },
        (1, 4) if half & 0x1c60 == 0x0c00 => Difference { to: high, first: high, second: low },
        (1, 4) => Clobber(high),
        (1, 5) => {
            Jump { link: 0, distance: signed(gather(half, 12, &[11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5]), 12) }
        }
        (1, _) => Branch(signed(gather(half, 12, &[8, 4, 3]) | gather(half, 6, &[7, 6, 2, 1, 5]), 9)),
        (2, 0 | 2) => Clobber(wide),
        (2, 3) => {
            Load { to: wide, base: SP, offset: (half >> 7 & 32 | gather(half, 6, &[4, 3, 8, 7, 6])) as i32 }
        }
        (2, 7) => Store { from: second, base: SP, offset: gather(half, 12, &[5, 4, 3, 8, 7, 6]) as i32 },
        (2, 4) if second == 0 => JumpBy { link: half >> 12 & 1, base: wide, offset: 0 },
        (2, 4) => Sum { to: wide, first: if half >> 12 & 1 == 1 { wide } else { 0 }, second },
        _ => Other,
    }
}
