//! MIPS32 instructions, up to release 5.

use super::{LINK, SP};
use crate::unwind::emulator::{Emulator, Flow};
use crate::unwind::isa::{prologue_from, signed, Prologue};
use crate::unwind::rule::{PcKind, Value};
use crate::unwind::search::Site;
use crate::unwind::text::Text;

/// Position-independent code has its callee's address there.
const CALLEE: u32 = 25;
const GOT: u32 = 28;
/// A PLT entry has its slot's address there, and a stub for lazy binding its return address.
const STUB_SCRATCH: u32 = 15;

/// An instruction that has a delay slot.
#[derive(Clone, Copy, PartialEq)]
pub enum Jump {
    Always(u64),
    Maybe(u64),
    /// Its delay slot runs only if it is taken.
    Likely(u64),
    By(u32),
    Call(u64),
    CallBy(u32),
}

pub fn jump(word: u32, at: u64) -> Option<Jump> {
    let (s, t, slot) = (word >> 21 & 31, word >> 16 & 31, at.wrapping_add(4));
    let (near, far) =
        (Emulator::target(slot, signed(word, 16) << 2), slot & !0x0fff_ffff | u64::from(word << 6 >> 4));
    Some(match word >> 26 {
        0 if word & 0x3f == 9 && word >> 11 & 31 != 0 => Jump::CallBy(s),
        0 if word & 0x3e == 8 => Jump::By(s),
        1 if (s, t) == (0, 1) => Jump::Always(near),
        1 if t < 2 => Jump::Maybe(near),
        1 if t < 4 => Jump::Likely(near),
        1 if t & !3 == 16 => Jump::Call(near),
        2 => Jump::Always(far),
        3 | 29 => Jump::Call(far),
        4 if s == t => Jump::Always(near),
        4..=7 => Jump::Maybe(near),
        17 | 18 if s == 8 && t & 2 == 0 => Jump::Maybe(near),
        17 | 18 if s == 8 => Jump::Likely(near),
        20..=23 => Jump::Likely(near),
        _ => return None,
    })
}

/// `addiu sp, sp, -N`
pub fn opens_frame(word: u32) -> bool {
    word >> 15 == 0x27bd << 1 | 1
}

pub fn prologue(text: &mut Text, pc: u64) -> Option<Prologue> {
    Some(if opens_frame(text.word(pc)?) { prologue_from(text, pc) } else { Prologue::No })
}

pub fn follows_call(text: &mut Text, pc: u64) -> bool {
    pc & 3 == 0 && matches!(jump(text.word_before(pc, 8), 0), Some(Jump::Call(_) | Jump::CallBy(_)))
}

/// Only `clone` makes the `exit` system call straight after a call: `li v0, 4001; syscall`.
pub fn ends_thread(text: &mut Text, site: &Site) -> bool {
    site.pc_kind == PcKind::ReturnAddress
        && site.pc & 3 == 0
        && (0..3).any(|words| {
            [0, 4].map(|at| text.word(site.pc.wrapping_add(4 * words + at))) == [Some(0x2402_0fa1), Some(12)]
        })
}

/// Where the code goes on, if this `bal` or `nal` is there only to learn its own address.
fn after_reading_pc(text: &mut Text, word: u32, at: u64, target: u64) -> Option<u64> {
    // `lw N(ra)`, or `addu` of ra and another register.
    let uses_link = |word: u32| {
        let sources = [word >> 21 & 31, word >> 16 & 31];
        word >> 21 == 35 << 5 | LINK
            || word & 0xfc00_07ff == 33 && sources.contains(&LINK) && !sources.contains(&0)
    };
    match word >> 16 {
        0x0410 => Some(at.wrapping_add(8)),
        0x0411 if word & 0xffff < 8 => (0..3)
            .any(|words| text.word(target.wrapping_add(4 * words)).is_some_and(uses_link))
            .then_some(target),
        _ => None,
    }
}

/// Whether the jump by t9 at this address goes to a function, and not to a case of a `switch`.
fn is_tail_call(text: &mut Text, at: u64) -> bool {
    for back in (1..12).map(|words| 4 * words) {
        let word = text.word_before(at, back);
        let (s, t) = (word >> 21 & 31, word >> 16 & 31);
        match word >> 26 {
            35 if t == CALLEE => return s == GOT || s == STUB_SCRATCH,
            // `move`
            0 if word >> 11 & 31 == CALLEE => return t == 0 && word & 0x3b == 33,
            _ if jump(word, 0).is_some() => break,
            _ => {}
        }
    }
    false
}

pub fn execute(text: &mut Text, cpu: &mut Emulator) -> Option<Flow> {
    let (at, word) = (cpu.pc, text.word(cpu.pc)?);
    cpu.pc = at.wrapping_add(4);
    let Some(jump) = jump(word, at) else { return Some(compute(cpu, word)) };
    let slot = text.word(cpu.pc)?;
    cpu.pc = at.wrapping_add(8);
    let flow = match jump {
        Jump::Always(target) => Flow::Jump(target),
        Jump::Maybe(target) => Flow::Branch(target),
        Jump::Likely(target) => {
            // Both ways leave with one state, so the slot must not touch the frame.
            let mut taken = cpu.clone();
            compute(&mut taken, slot);
            let is_same = |register: u32| taken.get(register) == cpu.get(register);
            let keeps_frame = is_same(SP) && is_same(LINK) && taken.stored().eq(cpu.stored());
            return Some(if keeps_frame { Flow::Branch(target) } else { Flow::Next });
        }
        Jump::By(LINK) => Flow::Return(cpu.link()),
        Jump::By(CALLEE) if is_tail_call(text, at) => Flow::Return(cpu.link()),
        Jump::By(_) => Flow::Indirect,
        // `move t7, ra`, in a stub for lazy binding or in the PLT's header.
        Jump::CallBy(CALLEE) if (1..4).any(|words| text.word_before(at, 4 * words) & !4 == 0x03e0_7821) => {
            Flow::Return(cpu.get(STUB_SCRATCH))
        }
        Jump::CallBy(_) => Flow::Call,
        Jump::Call(target) => after_reading_pc(text, word, at, target).map_or(Flow::Call, |next| {
            cpu.forget(LINK);
            cpu.pc = next;
            Flow::Next
        }),
    };
    compute(cpu, slot);
    Some(flow)
}

/// For an instruction that is no jump.
fn compute(cpu: &mut Emulator, word: u32) -> Flow {
    let (s, t, d, immediate) = (word >> 21 & 31, word >> 16 & 31, word >> 11 & 31, signed(word, 16));
    let [first, second] =
        [s, t].map(|register| if register == 0 { Value::Const(0) } else { cpu.get(register) });
    match (word >> 26, word & 0x3f) {
        // `break`, and a trap that is always taken.
        (0, 13) => return Flow::Stop,
        (0, 52) if s == t => return Flow::Stop,
        (0, 12 | 48..) => {}
        (0, 32 | 33) => cpu.set(d, first.sum(second)),
        (0, 34 | 35) => cpu.set(d, first.sum(second.negated())),
        (0, 37) if s == 0 || t == 0 => cpu.set(d, first.sum(second)),
        (8 | 9, _) => cpu.set(t, first.plus(immediate)),
        (13, _) => match first {
            Value::Const(value) => cpu.set(t, Value::Const(value | immediate & 0xffff)),
            _ => cpu.forget(t),
        },
        (15, _) => cpu.set(t, Value::Const(immediate << 16)),
        (35, _) => cpu.load(t, first.plus(immediate)),
        // A huge frame's slots are reached through a register, which may have been set before the start.
        (43, _) if second == Value::Reg(LINK as u8, 0) && !matches!(first, Value::Reg(29 | 30, _)) => {
            return Flow::Stop
        }
        (43, _) if t != 0 => cpu.store(t, first.plus(immediate)),
        // Logic, other loads, `sc`, `ext`, `ins` and `rdhwr`; then moves from a coprocessor.
        (10..=14 | 32..=38 | 48 | 56, _) | (31, 0 | 4 | 59) => cpu.forget(t),
        (16..=18, _) if s < 4 => cpu.forget(t),
        (0 | 28 | 31, _) => cpu.forget(d),
        _ => {}
    }
    Flow::Next
}
