//! Uprobes on 32-bit ARM, whose kernel knows nothing of Thumb code. It ends a return probe by jumping
//! back in ARM state, whatever the caller's was, so only ARM code may call the function.
//!
//! In the search for callers, every position is tried as an instruction and as a pointer. That finds
//! too much rather than too little, and needs no map of what is code.

use super::Hazards;
use crate::arch::Endian;
use crate::message::Result;
use crate::probe::image::{Image, Symbol};
use object::elf;

pub const HAZARDS: Hazards = Hazards {
    refuses_entry: |_, function| function.has_mode_bit,
    check_point,
    of_return,
    line_start: |_, _, address| address,
};

/// How far an instruction may lie from the literal that it uses, or a `movt` from its `movw`.
const LITERAL_REACH: u32 = 8192;
const MOST_TAIL_CALLERS: usize = 32;

#[derive(Debug, PartialEq)]
enum Use {
    ThumbCall,
    Address,
    /// A branch without link, from this address: the callee returns to the caller's caller.
    Jump(u32),
}

fn check_point(image: &Image, function: &Symbol, address: u64) -> Result<()> {
    let (name, offset) = (function.text(), address - function.start);
    // The mapping symbols `$a`, `$t` and `$d` tell what follows them.
    let marks = image.symbols(&|s| s.name.starts_with(b"$") && s.start <= address);
    let mark = marks.iter().max_by_key(|mark| mark.start).and_then(|mark| mark.name.get(1));
    if function.has_mode_bit || mark == Some(&b't') {
        return Err(failure!("{name} is Thumb code, which a uprobe would corrupt: build it with -marm"));
    }
    if mark == Some(&b'd') {
        return Err(failure!("{name}+{offset} is data among the code, which a probe would corrupt"));
    }
    if mark.is_none() && offset != 0 {
        return Err(failure!("{name}+{offset} may be data among the code: use the unstripped file"));
    }
    Ok(())
}

fn of_return(image: &Image, function: &Symbol) -> Option<String> {
    let reason = unknown_or_thumb(image, function)?;
    Some(format!("{reason}, and a Thumb caller would go on as ARM code; probe a static function whose callers are all built with -marm"))
}

/// Why `function` may have a Thumb caller; `None` if it cannot.
fn unknown_or_thumb(image: &Image, function: &Symbol) -> Option<String> {
    // Otherwise a pointer needs a relocation, which only a writable segment can take.
    let is_fixed_or_patched = image.elf.kind != elf::ET_DYN || image.elf.dynamic(elf::DT_TEXTREL).is_some();
    let (mut pending, mut done) = (vec![*function], 0);
    while let Some(&callee) = pending.get(done) {
        done += 1;
        let name = if done == 1 { "it".into() } else { format!("{}, which jumps to it,", callee.text()) };
        if callee.name == b"main" || image.is_exported(callee.start) {
            return Some(format!("{name} can be called from another file"));
        }
        for segment in image.elf.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD) {
            let Some(bytes) = image.elf.read(segment.offset, segment.file_size) else {
                return Some("its callers cannot be read".into());
            };
            let has_pointers = segment.flags & elf::PF_W != 0 || is_fixed_or_patched;
            for found in
                uses(&bytes, segment.address as u32, segment.is_code(), has_pointers, callee.start as u32)
            {
                let jumper = match found {
                    Use::Address => return Some(format!("{name} has its address taken")),
                    Use::ThumbCall => return Some(format!("{name} is called from Thumb code")),
                    Use::Jump(from) => image.function_at(from.into()).filter(|jumper| !jumper.has_mode_bit),
                };
                match jumper {
                    Some(jumper) if pending.iter().any(|known| known.start == jumper.start) => {}
                    Some(jumper) if pending.len() < MOST_TAIL_CALLERS => pending.push(jumper),
                    _ => return Some(format!("{name} is jumped to from code that may be Thumb")),
                }
            }
        }
    }
    None
}

fn uses(bytes: &[u8], start: u32, is_code: bool, has_pointers: bool, target: u32) -> Vec<Use> {
    let word_at = |address: u32| Endian::Little.u32(bytes, address.wrapping_sub(start) as usize);
    let mut found = Vec::new();
    for offset in (0..bytes.len() as u32).step_by(2) {
        let here = start.wrapping_add(offset);
        let Some(word) = word_at(here) else { break };
        let (first, second, is_aligned) = (word & 0xffff, word >> 16, here & 3 == 0);
        let nearby = |is_it: &dyn Fn(u32, u32) -> bool| {
            let mut reach =
                (here.saturating_sub(LITERAL_REACH)..here.saturating_add(LITERAL_REACH)).step_by(2);
            reach.any(|at| word_at(at).is_some_and(|word| is_it(word, at)))
        };
        // As a literal, the word may be the distance from an `add rN, pc` nearby.
        let adds_pc = |ahead: u32, mask: u32, opcode: u32| {
            let add = target.wrapping_sub(word).wrapping_sub(ahead);
            add.abs_diff(here) < LITERAL_REACH
                && word_at(add).is_some_and(|add| add & mask == opcode)
                && nearby(&|word, at| loads_literal(word, at, ahead == 4, here))
        };
        let has_high_half = || nearby(&|word, _| moves_half(word, true, target >> 16));
        let arm_pc = here.wrapping_add(8);
        let arm_immediate = (word & 0xff).rotate_right(2 * (word >> 8 & 15));
        let in_code = moves_half(word, false, target & 0xffff) && has_high_half()
            || is_aligned
                && (word & 0x0fff_0000 == 0x028f_0000 && arm_pc.wrapping_add(arm_immediate) == target
                    || word & 0x0fff_0000 == 0x024f_0000 && arm_pc.wrapping_sub(arm_immediate) == target
                    || adds_pc(8, 0x0fff_0ff0, 0x008f_0000)
                    || adds_pc(8, 0x0ff0_0fff, 0x0080_000f)
                    || adds_pc(4, 0xff78, 0x4478));
        if word == target && is_aligned && has_pointers || is_code && in_code {
            found.push(Use::Address);
        } else if is_code && thumb_blx(first, second, here) == Some(target) {
            found.push(Use::ThumbCall);
        } else if is_code && is_aligned && word >> 24 & 15 == 0xa {
            let jumps_there = arm_pc.wrapping_add_signed((word << 8) as i32 >> 6) == target;
            found.extend(jumps_there.then_some(Use::Jump(here)));
        }
    }
    found
}

/// Whether this instruction is an `ldr` from `literal`.
fn loads_literal(word: u32, at: u32, is_thumb: bool, literal: u32) -> bool {
    let thumb_distance = literal.abs_diff(at.wrapping_add(4) & !3);
    match is_thumb {
        true if word & 0xf800 == 0x4800 => 4 * (word & 0xff) == thumb_distance,
        true => word & 0xff7f == 0xf85f && word >> 16 & 0xfff == thumb_distance,
        false => word & 0x0f7f_0000 == 0x051f_0000 && word & 0xfff == literal.abs_diff(at.wrapping_add(8)),
    }
}

/// Whether this is a `movw`, or with `is_top` a `movt`, of `half` in either instruction set.
fn moves_half(word: u32, is_top: bool, half: u32) -> bool {
    let (arm, thumb) = if is_top { (0x0340_0000, 0xf2c0) } else { (0x0300_0000, 0xf240) };
    let thumb_half = (word & 15) << 12 | (word >> 10 & 1) << 11 | (word >> 28 & 7) << 8 | word >> 16 & 0xff;
    word & 0x0ff0_0000 == arm && (word >> 4 & 0xf000 | word & 0xfff) == half
        || word & 0xfbf0 == thumb && thumb_half == half
}

/// Where a Thumb `blx` with these halfwords goes.
fn thumb_blx(first: u32, second: u32, here: u32) -> Option<u32> {
    let sign = first >> 10 & 1;
    let bit = |j: u32| !(second >> j ^ sign) & 1;
    let distance = sign << 24 | bit(13) << 23 | bit(11) << 22 | (first & 0x3ff) << 12 | (second & 0x7fe) << 1;
    (first & 0xf800 == 0xf000 && second & 0xd001 == 0xc000)
        .then(|| (here.wrapping_add(4) & !3).wrapping_add_signed((distance << 7) as i32 >> 7))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_way_to_reach_a_function() {
        const NOP: u32 = 0xe320_f000;
        let cases: [(&str, &[u32], &[Use]); 10] = [
            ("bl", &[NOP, 0xebff_fffd], &[]),
            ("b", &[NOP, 0xeaff_fffd], &[Use::Jump(0x1_2344)]),
            ("Thumb blx", &[NOP, 0xeffc_f7ff], &[Use::ThumbCall]),
            ("pointer", &[NOP, 0x1_2340], &[Use::Address]),
            ("movw, movt", &[0xe302_0340, 0xe340_0001], &[Use::Address]),
            ("movw alone", &[NOP, 0xe302_0340], &[]),
            ("Thumb movw, movt", &[0x3040_f242, 0x0001_f2c0], &[Use::Address]),
            ("adr", &[NOP, 0xe24f_000c], &[Use::Address]),
            ("ldr, add pc", &[0xe59f_0000, 0xe08f_0000, -12i32 as u32], &[Use::Address]),
            ("a word that nothing loads", &[0xe08f_0000, -8i32 as u32], &[]),
        ];
        for (name, words, expected) in cases {
            let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            assert_eq!(uses(&code, 0x1_2340, true, true, 0x1_2340), expected, "{name}");
        }
    }
}
