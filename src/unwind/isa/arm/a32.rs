//! A32 instructions, and the encodings that Thumb shares with them.

use crate::unwind::emulator::{Emulator, Flow};
use crate::unwind::isa::{signed, Prologue};
use crate::unwind::rule::Value;
use crate::unwind::text::Text;

pub const IP: u32 = 12;
pub const SP: u32 = 13;
pub const LR: u32 = 14;
pub const PC: u32 = 15;
pub const MOV_LR_PC: u32 = 0xe1a0_e00f;
pub const MOV_IP_SP: u32 = 0xe1a0_c00d;
pub const ALWAYS: u8 = 14;

// The bits that say how a load or store finds its address.
pub const BEFORE: u32 = 1 << 24;
pub const UP: u32 = 1 << 23;
pub const WRITE_BACK: u32 = 1 << 21;
pub const LOAD: u32 = 1 << 20;

pub fn is_call(word: u32) -> bool {
    word >> 24 & 15 == 11 || word >> 25 == 0x7d || word & 0x0fff_fff0 == 0x012f_ff30
}

pub fn prologue(word: u32) -> Prologue {
    match (word >> 16, word >> 12 & 15) {
        (0xe92d, high) if high & 4 != 0 => Prologue::SavesLink,
        (0xe52d, LR) => Prologue::SavesLink,
        (0xe92d | 0xe52d | 0xed2d, _) | (0xe24d, SP) => Prologue::MovesStack,
        _ => Prologue::No,
    }
}

/// What to do in place of an instruction with this condition, unless it runs.
#[cfg_attr(roomy, inline(always))]
pub fn unless_it_runs(cpu: &mut Emulator, condition: u8) -> Option<Flow> {
    match cpu.assumed {
        _ if condition >= ALWAYS => cpu.assumed.take().and(None),
        Some(assumed) if assumed == condition => None,
        Some(assumed) if assumed == condition ^ 1 => Some(Flow::Next),
        _ => Some(Flow::Fork(condition)),
    }
}

/// `bx`, or a move to the program counter. Only linkers' stubs jump by `ip`.
pub fn jump_by(cpu: &Emulator, register: u32) -> Flow {
    match register {
        LR | IP => Flow::Return(cpu.link()),
        _ => Flow::Indirect,
    }
}

/// Loads or stores one register or a pair.
#[cfg_attr(roomy, optimize(speed))]
pub fn transfer(cpu: &mut Emulator, mode: u32, registers: &[u32], base: u32, offset: Value) -> Flow {
    let start = if base == PC { Value::Unknown } else { cpu.get(base) };
    let moved = start.sum(if mode & UP != 0 { offset } else { offset.negated() });
    let mut address = if mode & BEFORE != 0 { moved } else { start };
    for &register in registers {
        match mode & LOAD {
            0 => cpu.store(register, address),
            _ => cpu.load(register, address),
        }
        address = address.plus(4);
    }
    if mode & BEFORE == 0 || mode & WRITE_BACK != 0 {
        cpu.set(base, moved);
    }
    match (base, offset) {
        _ if mode & LOAD == 0 || registers != [PC] => Flow::Next,
        (SP, _) => Flow::Return(cpu.get(PC)),
        // A PLT entry or a linker's veneer.
        (IP | PC, Value::Const(_)) => Flow::Return(cpu.link()),
        _ => Flow::Indirect,
    }
}

/// `ldm` and `stm`, which include `push` and `pop`.
#[cfg_attr(roomy, optimize(speed))]
pub fn transfer_many(cpu: &mut Emulator, mode: u32, base: u32, list: u32) -> Flow {
    let (start, size) = (cpu.get(base), 4 * list.count_ones() as i32);
    let (end, lowest) = if mode & UP != 0 { (size, 0) } else { (-size, -size) };
    let mut address = start.plus(lowest + if (mode & BEFORE != 0) == (mode & UP != 0) { 4 } else { 0 });
    if mode & WRITE_BACK != 0 {
        cpu.set(base, start.plus(end));
    }
    for register in (0..16).filter(|register| list >> register & 1 == 1) {
        match mode & LOAD {
            0 => cpu.store(register, address),
            _ => cpu.load(register, address),
        }
        address = address.plus(4);
    }
    match mode & LOAD != 0 && list >> PC == 1 {
        true => Flow::Return(cpu.get(PC)),
        false => Flow::Next,
    }
}

/// Coprocessor and floating-point instructions, which include `vpush` and `vpop`.
pub fn coprocessor(cpu: &mut Emulator, word: u32) {
    let (base, register, size) = (word >> 16 & 15, word >> 12 & 15, 4 * (word & 255) as i32);
    match word >> 20 & 0xff {
        0xc5 => [base, register].into_iter().for_each(|register| cpu.forget(register)),
        0xc0..=0xdf if word & WRITE_BACK != 0 => {
            cpu.add(base, base, if word & UP != 0 { size } else { -size })
        }
        0xe0..=0xef if word & LOAD != 0 && word & 16 != 0 => cpu.forget(register),
        _ => {}
    }
}

pub fn move_top(cpu: &mut Emulator, register: u32, top: u32) {
    match cpu.get(register) {
        Value::Const(low) => cpu.set(register, Value::Const(low & 0xffff | (top << 16) as i32)),
        _ => cpu.forget(register),
    }
}

pub fn load_literal(text: &mut Text, cpu: &mut Emulator, register: u32, address: u64) {
    cpu.set(register, text.word(address).map_or(Value::Unknown, |word| Value::Const(word as i32)));
}

pub fn execute(text: &mut Text, cpu: &mut Emulator) -> Option<Flow> {
    let (at, word) = (cpu.pc, text.word(cpu.pc)?);
    // As an instruction, a small constant would be a rare `andeq`.
    if word >> 16 == 0 {
        return Some(Flow::Stop);
    }
    let condition = (word >> 28) as u8;
    let target = Emulator::target(at, 8 + (signed(word, 24) << 2));
    let is_branch = word >> 24 & 15 == 10 && condition < ALWAYS;
    if is_branch && cpu.assumed.is_none_or(|assumed| assumed | 1 != condition | 1) {
        (cpu.pc, cpu.assumed) = (at.wrapping_add(4), None);
        return Some(Flow::Branch(target));
    }
    let instead = unless_it_runs(cpu, condition);
    if !matches!(instead, Some(Flow::Fork(_))) {
        cpu.pc = at.wrapping_add(if word == MOV_LR_PC { 8 } else { 4 });
    }
    if instead.is_some() {
        return instead;
    }
    let (n, d, low) = (word >> 16 & 15, word >> 12 & 15, word & 15);
    let plain_register = if word & 0xff0 == 0 { cpu.get(low) } else { Value::Unknown };
    match word >> 25 & 7 {
        _ if is_call(word) || word == MOV_LR_PC => return Some(Flow::Call),
        _ if d == PC && text.word_before(at, 4) == MOV_LR_PC => return Some(Flow::Call),
        // Vector loads and stores may move their base.
        _ if word >> 24 == 0xf4 && low != PC => cpu.forget(n),
        _ if condition > ALWAYS => {}
        0 if word & 0x0fff_fff0 == 0x012f_ff10 => return Some(jump_by(cpu, low)),
        // Multiplications and exclusive accesses.
        0 if word & 0xf0 == 0x90 => cpu.forget(if word & BEFORE == 0 { n } else { d }),
        0 if word & 0x90 == 0x90 => {
            let offset = if word & 1 << 22 != 0 {
                Value::Const((word >> 4 & 0xf0 | low) as i32)
            } else {
                cpu.get(low)
            };
            if word & (LOAD | 0x40) == 0x40 {
                return Some(transfer(
                    cpu,
                    word | if word & 0x20 == 0 { LOAD } else { 0 },
                    &[d, d + 1],
                    n,
                    offset,
                ));
            }
            transfer(cpu, word, &[], n, offset);
            if word & LOAD != 0 {
                cpu.forget(d);
            }
        }
        class @ (0 | 1) => {
            let rotated = (word & 255).rotate_right(word >> 7 & 30);
            let operand = if class == 1 { Value::Const(rotated as i32) } else { plain_register };
            let first = if n == PC { Value::Unknown } else { cpu.get(n) };
            let wide = n << 12 | word & 0xfff;
            match (word >> 21 & 15, word & LOAD != 0) {
                (8, false) if class == 1 => cpu.set(d, Value::Const(wide as i32)),
                (10, false) if class == 1 => move_top(cpu, d, wide),
                (8..=11, true) => {}
                (8..=11, false) => cpu.forget(d),
                (13, _) if d == PC && word & 0x0200_0ff0 == 0 => return Some(jump_by(cpu, low)),
                // A table of branches, or unrolled code, follows the instruction for the default case.
                (4, _) if d == PC && n == PC && class == 0 => return Some(Flow::Switch(at.wrapping_add(8))),
                _ if d == PC => return Some(Flow::Indirect),
                (2, _) => cpu.set(d, first.sum(operand.negated())),
                (4, _) => cpu.set(d, first.sum(operand)),
                (13, _) => cpu.set(d, operand),
                _ => cpu.forget(d),
            }
        }
        3 if word & 0x01f0_00f0 == 0x01f0_00f0 => return Some(Flow::Stop),
        // Media instructions. Multiplications and divisions name their result first.
        3 if word & 16 != 0 => cpu.forget(if word >> 23 & 3 == 2 { n } else { d }),
        2 if word & 0x0fff_0000 == 0x059f_0000 && d != PC => {
            load_literal(text, cpu, d, at.wrapping_add(u64::from(8 + (word & 0xfff))))
        }
        class @ (2 | 3) => {
            let offset = if class == 2 { Value::Const((word & 0xfff) as i32) } else { Value::Unknown };
            if word & 1 << 22 == 0 {
                return Some(transfer(cpu, word, &[d], n, offset));
            }
            transfer(cpu, word, &[], n, offset);
            if word & LOAD != 0 {
                cpu.forget(d);
            }
        }
        4 => return Some(transfer_many(cpu, word, n, word & 0xffff)),
        5 => return Some(Flow::Jump(target)),
        _ => coprocessor(cpu, word),
    }
    Some(Flow::Next)
}
