//! What the search for functions in stripped code needs of each instruction set.

use super::mips::{mips16, mips32};
use super::riscv64::decode::{self as riscv, Instruction};
use super::{signed, Decoder, Prologue};
use crate::arch::{Abi, Endian, Isa};
use crate::unwind::emulator::{Emulator, Flow};
use crate::unwind::text::Text;
use std::ops::Range;

/// Of an instruction, in bytes.
pub const WIDEST: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Seen {
    Other,
    /// With its target, if that is in the instruction.
    Call(Option<u64>),
    /// The next instruction does not follow from it.
    End,
    Padding,
    /// It saves the return address, as only a prologue does.
    SavesLink,
    /// It loads so many bytes that lie among the code.
    Constant(u64, u8),
}

type Skim = fn(&[u8], u64) -> (Range<usize>, Seen);

/// Addresses carry the mode bit.
pub struct Skimmer {
    /// Goes through the code at this address to the first instruction that is not [`Seen::Other`]. Returns
    /// where in the code that lies, and what it is; or else where fewer than [`WIDEST`] bytes are left.
    pub skim: Skim,
    /// As [`Decoder::execute`].
    pub execute: fn(&mut Text, &mut Emulator) -> Option<Flow>,
    /// A guess whether the code at an address without the mode bit is in the compressed mode.
    pub is_compressed: fn(&mut Text, u64) -> bool,
}

/// x86 has none: its instructions cannot be told from their neighbours' halves, and its ABI asks for tables.
pub fn skimmer(abi: Abi) -> Option<&'static Skimmer> {
    fn as_unwinder(text: &mut Text, cpu: &mut Emulator) -> Option<Flow> {
        let decoder: &Decoder = super::backend(text.abi)?.decoder?;
        (decoder.execute)(text, cpu)
    }
    const fn of(skim: Skim) -> Skimmer {
        let is_compressed = |text: &mut Text, at| {
            super::backend(text.abi)
                .and_then(|backend| backend.decoder)
                .is_some_and(|decoder| (decoder.is_compressed)(text, at))
        };
        Skimmer { skim, execute: as_unwinder, is_compressed }
    }
    const ARM: Skimmer =
        of(|code, at| if at & 1 == 1 { skim_thumb(code, at - 1) } else { skim_a32(code, at) });
    const AARCH64: Skimmer = Skimmer { execute: super::aarch64::decode::execute, ..of(skim_aarch64) };
    const MIPS_BIG: Skimmer =
        Skimmer { is_compressed: mips16::is_likely, ..of(|code, at| skim_mips(code, at, Endian::Big)) };
    const MIPS_LITTLE: Skimmer = Skimmer { skim: |code, at| skim_mips(code, at, Endian::Little), ..MIPS_BIG };
    match abi.isa() {
        Isa::Arm => const { Isa::Arm.if_unwound(&ARM) },
        Isa::Ppc32 => const { Isa::Ppc32.if_unwound(&const { of(skim_ppc32) }) },
        Isa::S390x => const { Isa::S390x.if_unwound(&const { of(skim_s390x) }) },
        Isa::Aarch64 => const { Isa::Aarch64.if_unwound(&AARCH64) },
        Isa::Riscv64 => const { Isa::Riscv64.if_unwound(&const { of(skim_riscv64) }) },
        Isa::Mips if abi.endian() == Endian::Big => const { Isa::Mips.if_unwound(&MIPS_BIG) },
        Isa::Mips => const { Isa::Mips.if_unwound(&MIPS_LITTLE) },
        Isa::X86_64 | Isa::I386 | Isa::Other => None,
    }
}

/// A library has some hundred thousand instructions, and samples pile up meanwhile. So each is built for
/// speed where it is `native`. What follows `after` passes over plain instructions more quickly.
macro_rules! skimmers {
    ($($native:meta, $name:ident($($extra:ident: $kind:ty)?) = $one:ident $(after $past_plain:expr)?;)*) => {$(
        #[inline(never)]
        #[cfg_attr(all(board_build, $native), optimize(speed))]
        fn $name(code: &[u8], address: u64, $($extra: $kind)?) -> (Range<usize>, Seen) {
            let mut end = 0;
            loop {
                $(end = $past_plain(code, end);)?
                let Some(bytes) = code.get(end..).and_then(<[u8]>::first_chunk) else {
                    return (end..end, Seen::Other);
                };
                let (length, seen) = $one(bytes, address.wrapping_add(end as u64), $($extra)?);
                if !matches!(seen, Seen::Other) {
                    return (end..end + usize::from(length), seen);
                }
                end += usize::from(length);
            }
        }
    )*};
}

skimmers! {
    any(target_arch = "arm", target_arch = "aarch64"), skim_a32() = a32;
    any(target_arch = "arm", target_arch = "aarch64"), skim_thumb() = thumb after super::arm::past_plain_thumb;
    target_arch = "aarch64", skim_aarch64() = aarch64;
    target_arch = "mips", skim_mips(endian: Endian) = mips;
    target_arch = "powerpc", skim_ppc32() = ppc32;
    target_arch = "riscv64", skim_riscv64() = riscv64;
    target_arch = "s390x", skim_s390x() = s390x;
}

#[inline(always)]
fn call(from: u64, distance: i32) -> Seen {
    Seen::Call(Some(Emulator::target(from, distance)))
}

#[inline(always)]
fn constant(base: u64, distance: u32, bytes: u8) -> Seen {
    Seen::Constant(base.wrapping_add(distance.into()), bytes)
}

/// `vldr` from a later address, in either mode.
fn is_vector_literal(word: u32) -> bool {
    word & 0x0fbf_0e00 == 0x0d9f_0a00
}

#[inline(always)]
fn a32(&[a, b, c, d, ..]: &[u8; WIDEST], at: u64) -> (u8, Seen) {
    let (word, pc) = (u32::from_le_bytes([a, b, c, d]), at.wrapping_add(8));
    let seen = match word >> 24 {
        _ if matches!(word, 0 | 0xe320_f000 | 0xe1a0_0000 | 0xd4d4_d4d4) => Seen::Padding,
        0xfa | 0xfb => call(pc, signed(word, 24) << 2 | (word >> 23 & 2) as i32),
        0xea => Seen::End,
        0xe9 if word & 0x00ff_4000 == 0x002d_4000 => Seen::SavesLink,
        top if top & 15 == 11 => call(pc, signed(word, 24) << 2),
        _ if word >> 4 == 0x0e12_fff3 => Seen::Call(None),
        _ if word & 0x0fff_0000 == 0x059f_0000 && word >> 12 & 15 != 15 => constant(pc, word & 0xfff, 4),
        _ if word & 0x0fff_00f0 == 0x01cf_00d0 => constant(pc, word >> 4 & 0xf0 | word & 15, 8),
        // `adr`, mostly for `ldrd`.
        _ if word & 0x0fff_0000 == 0x028f_0000 => constant(pc, (word & 255).rotate_right(word >> 7 & 30), 8),
        _ if is_vector_literal(word) => constant(pc, 4 * (word & 255), 4 << (word >> 8 & 1)),
        // `bx`, and whatever else writes the program counter.
        0xe0..=0xe7 if word >> 12 & 15 == 15 && word >> 20 != 0xe32 && word & 0x0600_0010 != 0x0600_0010 => {
            Seen::End
        }
        0xe8 | 0xe9 if word & 0x0010_8000 == 0x0010_8000 => Seen::End,
        0xe7 if word & 0x00f0_00f0 == 0x00f0_00f0 => Seen::End,
        _ => Seen::Other,
    };
    (4, seen)
}

#[inline(always)]
fn thumb(&[a, b, c, d, ..]: &[u8; WIDEST], at: u64) -> (u8, Seen) {
    let (first, second) = (u32::from(a) | u32::from(b) << 8, u32::from(c) | u32::from(d) << 8);
    let (pc, base) = (at.wrapping_add(4), at.wrapping_add(4) & !3);
    // The end of an A32 function, after which Thumb code may begin.
    if at & 2 == 0 && matches!((second, first), (0xe12f, 0xff1e) | (0xe8bd, 0x8000..=0x8fff) | (0xeaff, _)) {
        return (4, Seen::End);
    }
    let seen = match first {
        0 | 0xbf00 | 0x46c0 | 0xd4d4 => Seen::Padding,
        0x4687..=0x477f if first >> 8 == 0x47 || first & 0x87 == 0x87 => Seen::End,
        0xbd00..=0xbdff | 0xde00..=0xdeff | 0xe000..=0xe7ff => Seen::End,
        0x4780..=0x47ff => Seen::Call(None),
        0x4800..=0x4fff => constant(base, 4 * (first & 255), 4),
        0xa000..=0xa7ff => constant(base, 4 * (first & 255), 8),
        0xb500..=0xb5ff => Seen::SavesLink,
        ..=0xe7ff => Seen::Other,
        0xe92d if second >> 14 == 1 => Seen::SavesLink,
        0xf3af if second == 0x8000 => Seen::Padding,
        0xf000..=0xf7ff if second >> 14 == 3 => {
            let sign = first >> 10 & 1;
            let top = sign << 24 | (!(second >> 13) & 1 ^ sign) << 23 | (!(second >> 11) & 1 ^ sign) << 22;
            let distance = signed(top | (first & 0x3ff) << 12 | (second & 0x7ff) << 1, 25);
            call(if second & 0x1000 == 0 { base } else { pc }, distance)
        }
        0xf000..=0xf7ff if second & 0xd000 == 0x9000 => Seen::End,
        0xe8bd if second >> 15 == 1 => Seen::End,
        0xe8df | 0xf850..=0xf85f | 0xf8d0..=0xf8df if second >> 12 == 15 => Seen::End,
        0xf8df => constant(base, second & 0xfff, 4),
        0xf20f | 0xf60f if second >> 15 == 0 => {
            constant(base, (first & 0x400) << 1 | second >> 4 & 0x700 | second & 255, 8)
        }
        0xe9df => constant(base, 4 * (second & 255), 8),
        0xed9f | 0xeddf if is_vector_literal(first << 16 | second) => {
            constant(base, 4 * (second & 255), 4 << (second >> 8 & 1))
        }
        _ => Seen::Other,
    };
    (if first < 0xe800 { 2 } else { 4 }, seen)
}

#[inline(always)]
fn ppc32(&[a, b, c, d, e, f]: &[u8; WIDEST], at: u64) -> (u8, Seen) {
    let seen = match u32::from_be_bytes([a, b, c, d]) {
        // Position-independent code has the distance to its GOT before each function.
        0..=0x03ff_ffff | 0xfff0_0000.. | 0x6000_0000 => Seen::Padding,
        0x7c08_02a6 => Seen::SavesLink,
        0x4800_0005 if matches!([e, f], [0x7c, 0x08] | [0x94, 0x21]) => call(at, 4),
        // These only read the program counter.
        0x4800_0005 | 0x4800_0009 => Seen::Other,
        0x4e80_0020 | 0x4e80_0420 | 0x7fe0_0008 => Seen::End,
        0x4e80_0021 | 0x4e80_0421 => Seen::Call(None),
        word if word & 0xfc00_0003 == 0x4800_0001 => call(at, signed(word, 26) & !3),
        word if word & 0xfc00_0001 == 0x4800_0000 => Seen::End,
        _ => Seen::Other,
    };
    (4, seen)
}

#[inline(always)]
fn s390x(code: &[u8; WIDEST], at: u64) -> (u8, Seen) {
    let seen = match *code {
        [0x07, 0x00..=0x0f | 0xf0, ..] | [0, 0, ..] | [0x47, 0, ..] | [0xc0, 0x04, ..] => Seen::Padding,
        [0x07 | 0x47, 0xf0..=0xff, ..] | [0xa7 | 0xc0, 0xf4, ..] => Seen::End,
        [0xc0, 0xe5, a, b, c, d] => call(at, i32::from_be_bytes([a, b, c, d]).wrapping_mul(2)),
        // A string instruction without a length is there for `ex`, which supplies one.
        [0xd2 | 0xd5 | 0xd7, 0, ..] => Seen::Padding,
        // `exrl` runs an instruction that lies after the function's end.
        [0xc6, register, a, b, c, d] if register & 15 == 0 => {
            Seen::Constant(Emulator::target(at, i32::from_be_bytes([a, b, c, d]).wrapping_mul(2)), 6)
        }
        [0xeb, registers, 0xf0, _, 0, 0x24] if registers & 15 == 15 => Seen::SavesLink,
        [0x0d, 0xe1..=0xef, ..] => Seen::Call(None),
        _ => Seen::Other,
    };
    ([2, 4, 4, 6][usize::from(code[0] >> 6)], seen)
}

#[inline(always)]
fn aarch64(&[a, b, c, d, ..]: &[u8; WIDEST], at: u64) -> (u8, Seen) {
    let seen = match u32::from_le_bytes([a, b, c, d]) {
        0 | 0xd503_201f | 0xd4d4_d4d4 => Seen::Padding,
        word if word >> 26 == 0x25 => call(at, signed(word, 26) << 2),
        word if word & 0xffc0_7fff == 0xa980_7bfd => Seen::SavesLink,
        word if word >> 21 == 0x6b1 => Seen::Call(None),
        word if word >> 26 == 5 || word >> 25 == 0x6b || word >> 21 == 0x6a1 => Seen::End,
        _ => Seen::Other,
    };
    (4, seen)
}

#[inline(always)]
fn riscv64(&[a, b, c, d, ..]: &[u8; WIDEST], at: u64) -> (u8, Seen) {
    let (size, instruction) = riscv::decode(u32::from_le_bytes([a, b, c, d]));
    let seen = match instruction {
        Instruction::Add { to: 0, .. } => Seen::Padding,
        Instruction::Trap if [a, b] == [0, 0] => Seen::Padding,
        Instruction::Add { to: riscv::SP, from: riscv::SP, addend: ..0 } => Seen::SavesLink,
        Instruction::Jump { link: riscv::LINK, distance } => call(at, distance),
        Instruction::JumpBy { link: riscv::LINK, .. } => Seen::Call(None),
        Instruction::Jump { .. } | Instruction::JumpBy { .. } | Instruction::Trap => Seen::End,
        _ => Seen::Other,
    };
    (size, seen)
}

/// A jump's length includes its delay slot.
#[inline(always)]
fn mips(code: &[u8; WIDEST], at: u64, endian: Endian) -> (u8, Seen) {
    if at & 1 == 0 {
        let word = endian.u32(code, 0).unwrap_or(0);
        return match mips32::jump(word, at) {
            // These only read the program counter.
            Some(mips32::Jump::Call(_)) if word >> 16 == 0x0410 || word == 0x0411_0001 => (8, Seen::Other),
            Some(mips32::Jump::Call(target)) => (8, Seen::Call(Some(target))),
            Some(mips32::Jump::CallBy(_)) => (8, Seen::Call(None)),
            Some(mips32::Jump::Always(_) | mips32::Jump::By(_)) => (8, Seen::End),
            Some(_) => (8, Seen::Other),
            None if matches!(word, 0 | 0xefef_efef | 0x0417_0001) => (4, Seen::Padding),
            // Position-independent code begins with `lui gp`.
            None if mips32::opens_frame(word) || word >> 16 == 0x3c1c => (4, Seen::SavesLink),
            None => (4, if word & 0xfc00_003f == 13 { Seen::End } else { Seen::Other }),
        };
    }
    let [first, second] = [0, 2].map(|at| endian.u16(code, at).map_or(0, u32::from));
    let (instruction, size) = mips16::Instruction::new(first, second);
    let seen = match instruction.half >> 11 {
        _ if matches!(first, 0 | 0x6500) => Seen::Padding,
        mips16::JAL => {
            let index = (first & 31) << 21 | (first >> 5 & 31) << 16 | second;
            Seen::Call(Some(at & !0x0fff_ffff | u64::from(index << 2)))
        }
        mips16::LOAD_LITERAL => Seen::Constant(instruction.literal(at), 4),
        _ if instruction.is_call() => Seen::Call(None),
        operation if operation == 2 || instruction.is_jump_by_register() => Seen::End,
        _ if instruction.prologue() == Prologue::SavesLink => Seen::SavesLink,
        _ => Seen::Other,
    };
    (size + 2 * u8::from(instruction.has_delay_slot()), seen)
}

#[test]
fn the_quick_pass_over_thumb_code_misses_nothing() {
    let (mut random, mut passed) = (crate::testing::Random(1), 0);
    for first in 0..=u16::MAX {
        let mut seconds = [0xe12f, 0xe8bd, 0xeaff, 0x8000, 0x9000, 0x4000, 0x0a00, 0xf000, 0xc000, 0, 0];
        seconds[9..].fill_with(|| random.next() as u16);
        for second in seconds {
            let code = [first.to_le_bytes(), second.to_le_bytes(), [0; 2]].concat();
            if let length @ 1.. = super::arm::past_plain_thumb(&code, 0) {
                let (true_length, seen) = thumb(code.first_chunk().unwrap(), 0);
                assert!(seen == Seen::Other && length == usize::from(true_length), "{first:x} {second:x}");
                passed += 1;
            }
        }
    }
    assert!(passed > 400_000, "{passed}");
}
