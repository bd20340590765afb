//! Tells A32 code, Thumb code and constants apart. A sample lacks the status register, and a
//! stripped file has no mapping symbols, so the bits themselves must tell.

use crate::unwind::text::Text;

/// How much more a word looks like an A32 instruction than like Thumb code.
fn a32_score(word: u32) -> i32 {
    let is_common =
        matches!(word >> 16 & 0xfff, 0x1a0 | 0x3a0 | 0xa00 | 0xaff | 0xb00 | 0xbff | 0x8bd | 0x92d | 0x12f)
            || matches!(word >> 20 & 0xff, 0x08 | 0x24 | 0x25 | 0x28 | 0x58 | 0x59 | 0x5b)
            || matches!(word & 0x0df0_f000, 0x0150_0000 | 0x0110_0000);
    match (word >> 28, is_common) {
        _ if word & 0x0fff_fff0 == 0x012f_ff10 => 9,
        (14, true) => 5,
        (14, false) => 2,
        (15, _) if matches!(word >> 24, 0xf2..=0xf5 | 0xfa | 0xfb) => -1,
        (15, _) | (_, false) => -3,
        _ if matches!(word >> 16 & 0xfff, 0xa00 | 0xaff | 0x8bd | 0x1a0 | 0x3a0) => 2,
        _ => 0,
    }
}

fn ends_a32(word: u32) -> bool {
    matches!(word >> 16, 0xe12f | 0xea00 | 0xeaff) && word >> 4 != 0x0e12_fff3
        || matches!(word >> 12, 0xe49df | 0xe5bcf | 0xe5bef | 0xe51ff)
        || word >> 15 == 0xe8bd << 1 | 1
}

fn ends_thumb(word: u32) -> bool {
    word >> 28 != 14 && [word & 0xffff, word >> 16].iter().any(|&half| half == 0x4770 || half >> 8 == 0xbd)
}

/// Weighs the words around `pc`, as far as they must be of the same function.
pub fn is_thumb(text: &mut Text, pc: u64) -> bool {
    // A PLT entry's Thumb stub, `bx pc`, lies amid A32 code.
    if pc & 2 != 0 || text.half(pc) == Some(0x4778) && text.word(pc).is_some_and(|word| word >> 24 != 0xe3) {
        return true;
    }
    let (mut ahead, mut behind) = (0, 0);
    for index in 0..8 {
        let Some(word) = text.word(pc.wrapping_add(4 * index)) else { break };
        ahead += a32_score(word);
        if ends_a32(word) || ends_thumb(word) {
            break;
        }
    }
    for index in 1..7 {
        let word = text.word_before(pc, 4 * index);
        if word == 0 || ends_a32(word) || ends_thumb(word) {
            break;
        }
        behind += a32_score(word);
    }
    // What lies behind may be another function's constants, or its last call.
    ahead + behind.clamp(-6, 9) <= 0
}

/// Whether an earlier instruction loads a constant from `pc`, or from just after padding there.
pub fn is_literal_pool(text: &mut Text, pc: u64) -> bool {
    let (is_thumb, pool) = (pc & 1 == 1, pc.wrapping_add(2) & !3);
    if pc & 2 != 0 && !matches!(text.half(pc), Some(0xbf00 | 0x46c0 | 0)) {
        return false;
    }
    // The search is long, so make it only for what looks like an address or an offset.
    if text.word(pool).is_some_and(|word| (0x0100_0000..0xff00_0000).contains(&word)) {
        return false;
    }
    (2..if is_thumb { 2048 } else { 4096 }).step_by(2).any(|back: u64| {
        let (at, word) = (pool.wrapping_sub(back), text.word_before(pool, back));
        let (base, offset) = match word & 0xffff {
            _ if !is_thumb && word & 0x0fff_0000 == 0x059f_0000 => (at.wrapping_add(8), word & 0xfff),
            0x4800..=0x4fff if is_thumb => (at.wrapping_add(4) & !3, 4 * (word & 255)),
            0xf8df if is_thumb => (at.wrapping_add(4) & !3, word >> 16 & 0xfff),
            _ => return false,
        };
        base.wrapping_add(offset.into()) == pool
    })
}
