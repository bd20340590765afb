//! The constants that ARM's instructions read from amid the code.

use super::mode;
use crate::unwind::regions::MixedCode;
use crate::unwind::text::Text;
use std::ops::Range;

pub const MIXED_CODE: MixedCode = MixedCode {
    mapping_symbols: ["$a", "$t"],
    compressed_other: 0,
    needs_gnu_objdump: false,
    is_compressed: |text, address| super::is_thumb(address) || mode::is_thumb(text, address),
    constants: |text, pc, _| match super::is_thumb(pc) {
        true => of_thumb(text, pc & !1),
        false => Some((4, of_a32(text.word(pc)?, pc))),
    },
};

fn bytes_at(base: u64, offset: u32, size: u64) -> Range<u64> {
    let start = base.wrapping_add(offset.into());
    start..start.wrapping_add(size)
}

/// `vldr`, of either precision. Its second half is the same in both modes.
fn of_vldr(low: u32, base: u64) -> Range<u64> {
    match low >> 8 & 15 {
        10 => bytes_at(base, 4 * (low & 255), 4),
        11 => bytes_at(base, 4 * (low & 255), 8),
        _ => 0..0,
    }
}

fn of_a32(word: u32, at: u64) -> Range<u64> {
    let base = at.wrapping_add(8);
    match word >> 16 & 0xfff {
        _ if word >> 28 == 15 => 0..0,
        0x59f => bytes_at(base, word & 0xfff, 4),
        0x1cf if word & 0xf0 == 0xd0 => bytes_at(base, word >> 4 & 0xf0 | word & 15, 8),
        0xd9f | 0xddf => of_vldr(word, base),
        _ => 0..0,
    }
}

fn of_thumb(text: &mut Text, at: u64) -> Option<(u64, Range<u64>)> {
    let (first, base) = (text.half(at)?, at.wrapping_add(4) & !3);
    if first < 0xe800 {
        return Some((2, if first >> 11 == 9 { bytes_at(base, 4 * (first & 255), 4) } else { 0..0 }));
    }
    let second = text.half(at.wrapping_add(2))?;
    let constants = match first {
        0xf8df => bytes_at(base, second & 0xfff, 4),
        0xe9df => bytes_at(base, 4 * (second & 255), 8),
        0xed9f | 0xeddf => of_vldr(second, base),
        0xe8df if second & 0xffe0 == 0xf000 => branch_table(text, at.wrapping_add(4), second & 0x10 != 0),
        _ => 0..0,
    };
    Some((4, constants))
}

/// That of `tbb` or `tbh` ends where its nearest target begins.
fn branch_table(text: &mut Text, start: u64, has_halves: bool) -> Range<u64> {
    let (mut size, mut nearest) = (0, u64::MAX);
    while size < nearest {
        let at = start.wrapping_add(size);
        let entry = if has_halves { text.half(at) } else { text.byte(at).map(u32::from) };
        // What leads back into the table is padding.
        let Some(target) = entry.map(|entry| 2 * u64::from(entry)).filter(|&target| target > size) else {
            break;
        };
        (size, nearest) = (size + 1 + u64::from(has_halves), nearest.min(target));
    }
    bytes_at(start, 0, size.next_multiple_of(2))
}
