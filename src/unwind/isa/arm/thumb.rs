//! Thumb and Thumb-2 instructions.

use super::a32::{self, ALWAYS, BEFORE, LOAD, LR, PC, SP, UP, WRITE_BACK};
use crate::unwind::emulator::{Emulator, Flow};
use crate::unwind::isa::{signed, Prologue};
use crate::unwind::rule::Value;
use crate::unwind::text::Text;

pub fn prologue(first: u32, second: u32) -> Prologue {
    match first {
        0xb500..=0xb5ff => Prologue::SavesLink,
        0xe92d if second & 0xe000 == 0x4000 => Prologue::SavesLink,
        0xf84d if second == 0xed04 => Prologue::SavesLink,
        0xb400..=0xb4ff | 0xb080..=0xb0ff | 0xe92d | 0xed2d | 0xe96d => Prologue::MovesStack,
        0xf84d if second & 0xf00 == 0xd00 => Prologue::MovesStack,
        0xf1ad | 0xf5ad | 0xf2ad | 0xf6ad if second & 0x8f00 == 0xd00 => Prologue::MovesStack,
        _ => Prologue::No,
    }
}

/// The emulator's `decoder_state` is ITSTATE, the progress through an `IT` block.
#[cfg_attr(roomy, optimize(speed))]
pub fn execute(text: &mut Text, cpu: &mut Emulator) -> Option<Flow> {
    let (at, first) = (cpu.pc, text.half(cpu.pc)?);
    let instead =
        a32::unless_it_runs(cpu, if cpu.decoder_state == 0 { ALWAYS } else { cpu.decoder_state >> 4 });
    if matches!(instead, Some(Flow::Fork(_))) {
        return instead;
    }
    cpu.decoder_state =
        if cpu.decoder_state & 7 == 0 { 0 } else { cpu.decoder_state & 0xe0 | cpu.decoder_state << 1 & 0x1f };
    let is_wide = first >= 0xe800;
    cpu.pc = at.wrapping_add(if is_wide { 4 } else { 2 });
    match instead {
        Some(_) => instead,
        None if is_wide => {
            let second = text.half(at.wrapping_add(2))?;
            wide(text, cpu, at, first, second)
        }
        None => Some(narrow(text, cpu, at, first)),
    }
}

/// What the program counter reads as when it is a base for constants.
fn literal_base(at: u64) -> u64 {
    at.wrapping_add(4) & !3
}

/// Without Thumb-2, a function that pushed its arguments returns by `pop {rN}; add sp, #N; bx rN`.
fn has_popped(text: &mut Text, at: u64, register: u32) -> bool {
    let before = text.word_before(at, 4);
    let pop = if before >> 23 == 0x160 { before & 0xffff } else { before >> 16 };
    register < 4 && pop == 0xbc00 | 1 << register
}

#[cfg_attr(roomy, optimize(speed))]
fn narrow(text: &mut Text, cpu: &mut Emulator, at: u64, half: u32) -> Flow {
    let (low, middle, high, byte) = (half & 7, half >> 3 & 7, half >> 8 & 7, (half & 255) as i32);
    let (any_to, any_from) = (half >> 4 & 8 | low, half >> 3 & 15);
    let word_access = BEFORE | UP | if half & 0x800 != 0 { LOAD } else { 0 };
    match half >> 8 {
        // No compiler writes `movs r0, r0`, but constants are full of it.
        0x00 if half == 0 => return Flow::Stop,
        0x1c | 0x1d => cpu.add(low, middle, (half >> 6 & 7) as i32),
        0x1e | 0x1f => cpu.add(low, middle, -((half >> 6 & 7) as i32)),
        0x20..=0x27 => cpu.set(high, Value::Const(byte)),
        0x30..=0x37 => cpu.add(high, high, byte),
        0x38..=0x3f => cpu.add(high, high, -byte),
        // tst, cmp and cmn.
        0x42 if half >> 6 & 3 != 1 => {}
        0x00..=0x1b | 0x40..=0x43 | 0x56..=0x5f | 0x78..=0x7f | 0x88..=0x8f | 0xb2 | 0xba => cpu.forget(low),
        0x44 if any_to == PC => return Flow::Indirect,
        0x44 | 0x46 if any_from == PC => cpu.forget(any_to),
        0x44 => cpu.set(any_to, cpu.get(any_to).sum(cpu.get(any_from))),
        0x46 if any_to == PC && any_from == LR => return Flow::Return(cpu.link()),
        0x46 if any_to == PC => return Flow::Indirect,
        0x46 => cpu.add(any_to, any_from, 0),
        0x47 if half & 0x80 != 0 => return Flow::Call,
        0x47 if any_from == PC => return Flow::Jump(literal_base(at)),
        0x47 if has_popped(text, at, any_from) => return Flow::Return(cpu.get(any_from)),
        0x47 => return a32::jump_by(cpu, any_from),
        0x48..=0x4f => a32::load_literal(text, cpu, high, literal_base(at).wrapping_add(4 * byte as u64)),
        0x60..=0x6f => {
            return a32::transfer(cpu, word_access, &[low], middle, Value::Const((half >> 4 & 0x7c) as i32))
        }
        0x90..=0x9f => return a32::transfer(cpu, word_access, &[high], SP, Value::Const(4 * byte)),
        0xa0..=0xa7 => cpu.forget(high),
        0xa8..=0xaf => cpu.add(high, SP, 4 * byte),
        0xb0 => cpu.add(SP, SP, if byte < 128 { 4 * byte } else { -4 * (byte - 128) }),
        0xb1 | 0xb3 | 0xb9 | 0xbb => {
            return Flow::Branch(Emulator::target(at, 4 + (half >> 3 & 0x40 | half >> 2 & 0x3e) as i32))
        }
        0xb4 | 0xb5 => {
            return a32::transfer_many(cpu, BEFORE | WRITE_BACK, SP, half & 255 | (high & 1) << LR)
        }
        0xbc | 0xbd => {
            return a32::transfer_many(cpu, LOAD | UP | WRITE_BACK, SP, half & 255 | (high & 1) << PC)
        }
        0xbf if half & 15 != 0 => cpu.decoder_state = half as u8,
        0xc0..=0xcf => return a32::transfer_many(cpu, word_access & !BEFORE | WRITE_BACK, high, half & 255),
        0xbe | 0xde => return Flow::Stop,
        0xd0..=0xdd => return Flow::Branch(Emulator::target(at, 4 + 2 * signed(half, 8))),
        0xe0..=0xe7 => return Flow::Jump(Emulator::target(at, 4 + 2 * signed(half, 11))),
        _ => {}
    }
    Flow::Next
}

fn expand_immediate(bits: u32) -> i32 {
    let byte = bits & 255;
    (match bits >> 8 {
        0 => byte,
        1 => byte * 0x0001_0001,
        2 => byte * 0x0100_0100,
        3 => byte * 0x0101_0101,
        _ => (byte | 0x80).rotate_right(bits >> 7),
    }) as i32
}

fn compute(cpu: &mut Emulator, first: u32, to: u32, operand: Value) {
    let from = first & 15;
    match first >> 5 & 15 {
        2 if from == PC => cpu.set(to, operand),
        8 => cpu.set(to, cpu.get(from).sum(operand)),
        13 => cpu.set(to, cpu.get(from).sum(operand.negated())),
        _ => cpu.forget(to),
    }
}

fn branch(at: u64, first: u32, second: u32) -> Flow {
    let (sign, j1, j2, low) = (first >> 10 & 1, second >> 13 & 1, second >> 11 & 1, (second & 0x7ff) << 1);
    match second >> 12 & 5 {
        0 if first & 0xfff0 == 0xf7f0 => Flow::Stop,
        0 if first >> 7 & 7 == 7 => Flow::Next,
        0 => Flow::Branch(Emulator::target(
            at,
            4 + signed(sign << 20 | j2 << 19 | j1 << 18 | (first & 63) << 12 | low, 21),
        )),
        1 => {
            let top = sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22;
            Flow::Jump(Emulator::target(at, 4 + signed(top | (first & 0x3ff) << 12 | low, 25)))
        }
        _ => Flow::Call,
    }
}

#[cfg_attr(roomy, optimize(speed))]
fn wide(text: &mut Text, cpu: &mut Emulator, at: u64, first: u32, second: u32) -> Option<Flow> {
    let (word, n, t, d) = (first << 16 | second, first & 15, second >> 12, second >> 8 & 15);
    match first >> 8 {
        0xe8 | 0xe9 if first & 0x40 == 0 => return Some(a32::transfer_many(cpu, word, n, second)),
        // tbb and tbh.
        0xe8 if first == 0xe8df && second & 0xffe0 == 0xf000 => {
            let entry = text.half(cpu.pc)? & if second & 16 == 0 { 0xff } else { 0xffff };
            return Some(Flow::Switch(Emulator::target(cpu.pc, 2 * entry as i32)));
        }
        0xe8 if first & 0x20 == 0 => cpu.forget(if word & LOAD != 0 { t } else { d }),
        0xe8 | 0xe9 => {
            return Some(a32::transfer(cpu, word, &[t, d], n, Value::Const(4 * (second & 255) as i32)))
        }
        0xea | 0xeb => {
            compute(cpu, first, d, if second & 0x70f0 == 0 { cpu.get(second & 15) } else { Value::Unknown })
        }
        0xec..=0xee => a32::coprocessor(cpu, word),
        0xf0..=0xf7 if second & 0x8000 != 0 => return Some(branch(at, first, second)),
        0xf0..=0xf7 => {
            let bits = (first & 0x400) << 1 | (t & 7) << 8 | second & 255;
            match first >> 4 & 0x3f {
                0..=0x1f => compute(cpu, first, d, Value::Const(expand_immediate(bits))),
                0x20 if n != PC => cpu.add(d, n, bits as i32),
                0x2a if n != PC => cpu.add(d, n, -(bits as i32)),
                0x24 => cpu.set(d, Value::Const((n << 12 | bits) as i32)),
                0x2c => a32::move_top(cpu, d, n << 12 | bits),
                _ => cpu.forget(d),
            }
        }
        // Vector loads and stores may move their base.
        0xf9 if word & LOAD == 0 && second & 15 != PC => cpu.forget(n),
        0xf9 if word & LOAD == 0 => {}
        0xf8 if first == 0xf8df && t != PC => {
            a32::load_literal(text, cpu, t, literal_base(at).wrapping_add((second & 0xfff).into()))
        }
        0xf8 | 0xf9 => {
            let (mode, offset) = match (first & 0x80 != 0 || n == PC, second & 0x800 != 0) {
                (true, _) => (BEFORE | UP, Value::Const((second & 0xfff) as i32)),
                (_, true) => {
                    ((second & 0x600) << 14 | (second & 0x100) << 13, Value::Const((second & 255) as i32))
                }
                _ => (BEFORE | UP, Value::Unknown),
            };
            if first & 0x60 == 0x40 {
                return Some(a32::transfer(cpu, mode | word & LOAD, &[t], n, offset));
            }
            a32::transfer(cpu, mode, &[], n, offset);
            if word & LOAD != 0 {
                cpu.forget(t);
            }
        }
        0xfb if first & 0x80 != 0 => [t, d].into_iter().for_each(|register| cpu.forget(register)),
        0xfa | 0xfb => cpu.forget(d),
        _ => {}
    }
    Some(Flow::Next)
}
