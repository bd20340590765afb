//! A64 instructions. Register 31 is the stack pointer in some of them, and zero in the others.

use crate::unwind::emulator::{Emulator, Flow};
use crate::unwind::isa::{prologue_from, signed, Prologue};
use crate::unwind::rule::Value;
use crate::unwind::text::Text;

const ZERO: u32 = 31;
const SP: u32 = 31;

pub fn prologue(text: &mut Text, pc: u64) -> Option<Prologue> {
    // `sub sp, sp, xN`
    let subtracts_register = |word: u32| word & 0xffe0_ffff == 0xcb20_63ff;
    Some(match text.word(pc)? {
        // `sub sp, sp, #N`, and `stp` and `str` that lower it first.
        word if word & 0xff80_03ff == 0xd100_03ff
            || word & 0x3be0_03e0 == 0x29a0_03e0
            || word & 0x3b70_0fe0 == 0x3810_0fe0
            || subtracts_register(word) =>
        {
            prologue_from(text, pc)
        }
        // `movz` of a large frame's size.
        word if word >> 23 & 0xff == 0xa5
            && [4, 8]
                .into_iter()
                .any(|ahead| text.word(pc.wrapping_add(ahead)).is_some_and(subtracts_register)) =>
        {
            Prologue::MovesStack
        }
        _ => Prologue::No,
    })
}

pub fn execute(text: &mut Text, cpu: &mut Emulator) -> Option<Flow> {
    let (at, word) = (cpu.pc, text.word(cpu.pc)?);
    cpu.pc = at.wrapping_add(4);
    match word >> 25 & 15 {
        0 if word >> 31 == 0 => return Some(Flow::Stop),
        10 | 11 => return Some(branch(text, cpu, at, word)),
        8 | 9 => with_immediate(cpu, word),
        5 | 13 => with_registers(cpu, word),
        4 | 6 | 12 | 14 => transfer(cpu, word),
        // `addvl` and `addpl`, by a vector length that is not known.
        2 if word & 0xffa0_f800 == 0x0420_5000 => cpu.forget(word & 31),
        // Counts of elements, conversions to an integer, and moves from a vector.
        2 if word & 0xff20_e000 == 0x0420_e000 => clobber(cpu, word & 31),
        7 | 15
            if word & 0x5f20_fc00 == 0x1e20_0000 && !matches!(word >> 16 & 7, 2 | 3 | 7)
                || word & 0xbfe0_ec00 == 0x0e00_2c00 =>
        {
            clobber(cpu, word & 31)
        }
        _ => {}
    }
    Some(Flow::Next)
}

/// For a destination that cannot be the stack pointer.
fn write(cpu: &mut Emulator, register: u32, value: Value) {
    if register != ZERO {
        cpu.set(register, value);
    }
}

fn clobber(cpu: &mut Emulator, register: u32) {
    write(cpu, register, Value::Unknown);
}

fn read(cpu: &Emulator, register: u32) -> Value {
    if register == ZERO {
        Value::Const(0)
    } else {
        cpu.get(register)
    }
}

fn branch(text: &mut Text, cpu: &mut Emulator, at: u64, word: u32) -> Flow {
    let target = |shift: u32, bits| Emulator::target(at, signed(word >> shift, bits) << 2);
    let by = word >> 5 & 31;
    match word >> 24 {
        0x14..=0x17 => Flow::Jump(target(0, 26)),
        0x94..=0x97 => Flow::Call,
        0x34 | 0x35 | 0x54 | 0xb4 | 0xb5 => Flow::Branch(target(5, 19)),
        0x36 | 0x37 | 0xb6 | 0xb7 => Flow::Branch(target(5, 14)),
        0xd6 | 0xd7 => match word >> 21 & 7 {
            // A PLT entry or a veneer: `add x16, x16, #N`, perhaps authenticated, then `br x17` or `br x16`.
            0 if by >> 1 == 8
                && [4, 8].into_iter().any(|back| text.word_before(at, back) & 0xffc0_03ff == 0x9100_0210) =>
            {
                // The PLT's header has pushed two words for the loader: `stp x16, x30, [sp, #-16]!`
                if text.word_before(at, 16) == 0xa9bf_7bf0 {
                    cpu.add(SP, SP, 16);
                }
                Flow::Return(cpu.link())
            }
            0 => Flow::Indirect,
            1 => Flow::Call,
            // `retaa` and `retab` name no register.
            2 => Flow::Return(if by == 31 { cpu.link() } else { cpu.get(by) }),
            _ => Flow::Stop,
        },
        // `brk` and `hlt`
        0xd4 if matches!(word >> 21 & 7, 1 | 2) => Flow::Stop,
        // `mrs`. The instructions that sign and authenticate are hints, and keep the address.
        0xd5 if word >> 21 & 1 == 1 => {
            clobber(cpu, word & 31);
            Flow::Next
        }
        _ => Flow::Next,
    }
}

fn with_immediate(cpu: &mut Emulator, word: u32) {
    let (to, from, operation) = (word & 31, word >> 5 & 31, word >> 29 & 3);
    match word >> 23 & 7 {
        // `add` and `sub` of 64 bits, without flags.
        2 if word >> 31 == 1 && operation & 1 == 0 => {
            let addend = ((word >> 10 & 0xfff) << (12 * (word >> 22 & 1))) as i32;
            cpu.add(to, from, if operation == 0 { addend } else { -addend })
        }
        // Their other forms, and logic, which aligns the stack pointer.
        2 | 3 if operation & 1 == 0 => cpu.forget(to),
        4 if operation != 3 => cpu.forget(to),
        // `movn`, `movz` and `movk`
        5 if word >> 22 & 1 == 0 => {
            let shift = 16 * (word >> 21 & 1);
            let bits = i64::from(word >> 5 & 0xffff) << shift;
            let value = match (operation, cpu.get(to)) {
                (0, _) if word >> 31 == 1 => Some(!bits),
                (2, _) => Some(bits),
                (3, Value::Const(old)) => Some(i64::from(old) & !(0xffff << shift) | bits),
                _ => None,
            };
            write(cpu, to, value.and_then(|value| value.try_into().ok()).map_or(Value::Unknown, Value::Const))
        }
        _ => clobber(cpu, to),
    }
}

fn with_registers(cpu: &mut Emulator, word: u32) {
    let (to, first, second) = (word & 31, word >> 5 & 31, read(cpu, word >> 16 & 31));
    let addend = if word >> 30 & 1 == 0 { second } else { second.negated() };
    match word & 0xffe0_fc00 {
        // `add` and `sub` in the form that takes the stack pointer, and in the usual one.
        0x8b20_6000 | 0xcb20_6000 => cpu.set(to, cpu.get(first).sum(addend)),
        0x8b00_0000 | 0xcb00_0000 => write(cpu, to, read(cpu, first).sum(addend)),
        // `mov`
        0xaa00_0000 if first == ZERO => write(cpu, to, second),
        form if form & 0x3fe0_0000 == 0x0b20_0000 => cpu.forget(to),
        // Conditional comparisons have no destination, and signing keeps the address.
        form if form & 0x1fe0_0000 == 0x1a40_0000 || word >> 16 == 0xdac1 => {}
        _ => clobber(cpu, to),
    }
}

fn transfer(cpu: &mut Emulator, word: u32) {
    let (first, base, is_vector, size) = (word & 31, word >> 5 & 31, word >> 26 & 1 == 1, word >> 30);
    // `index` is 1 to move the base after the access, and 3 before it.
    let (registers, offset, index, is_load, is_whole) = match word >> 27 & 7 {
        5 => {
            let scale = if is_vector { 2 + size } else { 2 + size / 2 };
            (
                &[first, word >> 10 & 31][..],
                signed(word >> 15, 7) << scale,
                word >> 23 & 3,
                word >> 22 & 1 == 1,
                size == 2,
            )
        }
        7 => {
            let (is_load, is_whole) = (word >> 22 & 3 != 0, size == 3 && word >> 23 & 1 == 0);
            match (word >> 24 & 1, word >> 21 & 1) {
                (1, _) => (&[first][..], (word >> 10 & 0xfff) as i32 * 8, 0, is_load, is_whole),
                (_, 0) => (&[first][..], signed(word >> 12, 9), word >> 10 & 3, is_load, is_whole),
                // By a second register, or atomic.
                _ => (&[first][..], 0, 0, is_load || word >> 10 & 3 == 0, false),
            }
        }
        // Structures of vectors may move their base.
        1 if is_vector && word >> 23 & 1 == 1 => return cpu.forget(base),
        // An exclusive store has a result.
        1 if !is_vector && word >> 22 & 1 == 0 => return clobber(cpu, word >> 16 & 31),
        _ => (&[first][..], 0, 0, true, false),
    };
    let (start, moved) = (cpu.get(base), cpu.get(base).plus(offset));
    for (slot, &register) in (0..).zip(registers).filter(|&(_, &register)| register != ZERO && !is_vector) {
        let address = if index == 1 { start } else { moved }.plus(8 * slot);
        match (is_load, is_whole) {
            (true, true) => cpu.load(register, address),
            (true, false) => cpu.forget(register),
            (false, true) => cpu.store(register, address),
            (false, false) => {}
        }
    }
    if index & 1 == 1 {
        cpu.set(base, moved);
    }
}
