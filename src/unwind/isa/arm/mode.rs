//! Tells A32 code, Thumb code and constants apart. A sample lacks the status register, and a
//! stripped file has no mapping symbols, so the bits themselves must tell.

use crate::unwind::text::Text;

/// Nearer words count for more.
const WEIGHTS: [i32; 10] = [4, 3, 3, 2, 2, 1, 1, 1, 1, 1];

/// Thumb's wide `push` and `pop` start as A32's end. Compilers never list the stack pointer, and take
/// preserved registers from r4 up.
fn is_misread_push_or_pop(word: u32) -> bool {
    matches!(word >> 16, 0xe8bd | 0xe92d)
        && (word & 0x2000 != 0 || word & 0x10 == 0 && word & 0xc000 != 0 && word & 0x760 != 0)
}

/// How much more a word looks like an A32 instruction than like Thumb code.
#[cfg_attr(roomy, optimize(speed))]
fn a32_score(word: u32) -> i32 {
    let is_common =
        matches!(word >> 16 & 0xfff, 0x1a0 | 0x3a0 | 0xa00 | 0xaff | 0xb00 | 0xbff | 0x8bd | 0x92d | 0x12f)
            || matches!(word >> 20 & 0xff, 0x08 | 0x24 | 0x25 | 0x28 | 0x58 | 0x59 | 0x5b)
            || matches!(word & 0x0df0_f000, 0x0150_0000 | 0x0110_0000);
    match (word >> 28, is_common) {
        _ if word & 0x0fff_fff0 == 0x012f_ff10 => 9,
        _ if is_misread_push_or_pop(word) => -9,
        // Thumb's commonest wide instructions, and its padding.
        _ if matches!(word & 0xffff, 0xe8bd | 0xe92d | 0xf7f0..=0xf7ff | 0xf8df | 0xf04f)
            && word >> 25 != 0x75 =>
        {
            -6
        }
        _ if word >> 16 == 0xbf00 => -6,
        // Vector loads and stores.
        _ if word & 0xff90_0000 == 0xf400_0000 && word & 15 >= 13 => 2,
        (14, true) => 5,
        // Thumb's wide instructions: as A32 they would be far branches, or privileged.
        (14, false) if word >> 24 == 0xea || word & 0x0e40_0000 == 0x0840_0000 => -3,
        (14, false) if word >> 24 == 0xeb => 0,
        // pld.
        _ if word & 0xff70_f000 == 0xf550_f000 => 5,
        (14, false) => 2,
        (15, _) if matches!(word >> 24, 0xf2..=0xf4) => 0,
        (15, _) if word >> 25 == 0x7d && matches!(word >> 16 & 255, 0 | 255) => 1,
        // Conditional block transfers, as in `memset`.
        (0..=13, false) if word >> 20 & 0xfe == 0x8a => 1,
        (0..=3, false) if word >> 24 & 15 == 4 => -1,
        (0..=13, false) if word >> 24 & 15 == 5 => -1,
        (15, _) | (_, false) => -3,
        _ if matches!(word >> 16 & 0xfff, 0xa00 | 0xaff | 0x8bd | 0x1a0 | 0x3a0) => 2,
        _ => 0,
    }
}

#[cfg_attr(roomy, inline(always))]
fn ends_a32(word: u32) -> bool {
    matches!(word >> 16, 0xe12f | 0xea00 | 0xeaff) && word >> 4 != 0x0e12_fff3
        || matches!(word >> 12, 0xe49df | 0xe5bcf | 0xe5bef | 0xe51ff)
        || word >> 13 == 0xe8bd << 3 | 4
}

#[cfg_attr(roomy, inline(always))]
fn ends_thumb(word: u32) -> bool {
    word >> 16 == 0xbf00
        || word >> 28 != 14
            && [word & 0xffff, word >> 16].iter().any(|&half| half == 0x4770 || half >> 8 == 0xbd)
}

/// Weighs the words around `pc`, as far as they must be of the same function.
#[cfg_attr(roomy, optimize(speed))]
pub fn is_thumb(text: &mut Text, pc: u64) -> bool {
    // A PLT entry's Thumb stub, `bx pc`, lies amid A32 code.
    if pc & 2 != 0 || text.half(pc) == Some(0x4778) && text.word(pc).is_some_and(|word| word >> 24 != 0xe3) {
        return true;
    }
    let (mut ahead, mut behind) = (0, 0);
    for (index, weight) in (0..).zip(WEIGHTS) {
        let Some(word) = text.word(pc.wrapping_add(4 * index)) else { break };
        ahead += weight * a32_score(word);
        // Constants may follow a call.
        if ends_a32(word) || ends_thumb(word) || word >> 16 == 0xebff {
            break;
        }
    }
    for (index, weight) in (1..).zip(WEIGHTS) {
        let word = text.word_before(pc, 4 * index);
        if word == 0 || ends_a32(word) || ends_thumb(word) {
            break;
        }
        behind += weight * a32_score(word);
    }
    // What lies behind may be another function's constants, or its last call.
    ahead + behind.clamp(-14, 30) <= 0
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
    (1..if is_thumb { 1024 } else { 2048 }).any(|halfwords: u32| {
        let back = u64::from(2 * halfwords);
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
