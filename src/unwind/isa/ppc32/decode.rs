//! 32-bit PowerPC instructions.

use crate::unwind::emulator::{Emulator, Flow};
use crate::unwind::isa::{signed, Prologue};
use crate::unwind::rule::{Rule, Step, Value, BACK_CHAIN, CALLER_SP};
use crate::unwind::text::Text;

const SP: u32 = 1;
pub const LINK: u8 = 36;
/// Where a function saves its return address, in its caller's frame.
pub const LINK_SLOT: Value = Value::Load(CALLER_SP, 4);

const MFLR_R0: u32 = 0x7c08_02a6;
const MTCTR_R11: u32 = 0x7d69_03a6;
const BLR: u32 = 0x4e80_0020;
const READ_PC: u32 = 0x429f_0005;
const BLRL: u32 = 0x4e80_0021;
const OPEN_16_BYTES: u32 = 0x9421_fff0;
const REGISTER_FIELD: u32 = 31 << 21;

/// `bcl 20,31,.+4`, or Clang's `bl .+4`. The latter is also how musl's entry calls the function after
/// it, once it has ended the back chain with `stw r0,0(r1)`.
fn reads_pc(word: u32, previous: u32) -> bool {
    word == READ_PC || word == 0x4800_0005 && previous != 0x9001_0000
}

pub fn is_call(word: u32) -> bool {
    word & 1 == 1
        && word != READ_PC
        && matches!((word >> 26, word >> 1 & 1023), (16 | 18, _) | (19, 16 | 528))
}

pub fn prologue(word: u32) -> Prologue {
    match word {
        MFLR_R0 => Prologue::SavesLink,
        _ if word >> 16 == 0x9421 || word & 0xffff_07ff == 0x7c21_016e => Prologue::MovesStack,
        _ => Prologue::No,
    }
}

pub fn execute(text: &mut Text, cpu: &mut Emulator) -> Option<Flow> {
    let (at, word) = (cpu.pc, text.word(cpu.pc)?);
    cpu.pc = at.wrapping_add(4);
    let (t, a, b, immediate) = (word >> 21 & 31, word >> 16 & 31, word >> 11 & 31, signed(word, 16));
    let base = if a == 0 { Value::Const(0) } else { cpu.get(a) };
    let (always, old_sp) = (t & 0x14 == 0x14, cpu.get(SP));
    match (word >> 26, word >> 1 & 1023) {
        (16 | 18, _) if reads_pc(word, text.word_before(at, 4)) => cpu.forget(LINK.into()),
        // musl's entry steps over a word, whose address it wants.
        _ if word == 0x4800_0009 => {
            cpu.forget(LINK.into());
            return Some(Flow::Jump(at.wrapping_add(8)));
        }
        // Older code finds its GOT by calling a `blrl` there.
        (18, _) if is_call(word) && text.word(Emulator::target(at, signed(word, 26) & !3)) == Some(BLRL) => {
            cpu.forget(LINK.into())
        }
        _ if is_call(word) => return Some(Flow::Call),
        (16 | 18, _) if word & 2 != 0 => return Some(Flow::Stop),
        (16, _) if !always => return Some(Flow::Branch(Emulator::target(at, immediate & !3))),
        (16, _) => return Some(Flow::Jump(Emulator::target(at, immediate & !3))),
        (18, _) => return Some(Flow::Jump(Emulator::target(at, signed(word, 26) & !3))),
        (19, 16) => return Some(if always { Flow::Return(cpu.link()) } else { Flow::MayReturn }),
        (19, 528) if always => {
            let is_stub =
                text.word_before(at, 4) == MTCTR_R11 && text.word_before(at, 8) >> 21 == 32 << 5 | 11;
            return Some(if is_stub { Flow::Return(cpu.link()) } else { Flow::Indirect });
        }
        (0, _) => return Some(Flow::Stop),
        (31, 4) if t == 31 => return Some(Flow::Stop),
        (14, _) => cpu.set(t, base.plus(immediate)),
        (15, _) => cpu.set(t, base.plus(immediate << 16)),
        (24, _) => match cpu.get(t) {
            Value::Const(value) => cpu.set(a, Value::Const(value | immediate & 0xffff)),
            value => cpu.set(a, if immediate == 0 { value } else { Value::Unknown }),
        },
        (32, _) if a == SP && immediate == 0 => cpu.set(t, cpu.get(BACK_CHAIN)),
        (32, _) => cpu.load(t, base.plus(immediate)),
        (36, _) => {
            cpu.store(t, base.plus(immediate));
            // The epilogue may reach the same slot by the back chain.
            if cpu.get(t) == Value::Reg(LINK, 0) && immediate & 15 == 4 {
                cpu.store(t, cpu.get(BACK_CHAIN).plus(4));
            }
        }
        // stwu and stwux on the stack pointer keep the back chain whole.
        (opcode @ 37, _) | (opcode @ 31, 183) => {
            if a == SP && t == SP {
                cpu.set(BACK_CHAIN, old_sp);
            }
            cpu.set(a, base.sum(if opcode == 37 { Value::Const(immediate) } else { cpu.get(b) }));
            return Some(Flow::Next);
        }
        (31, 444) if t == b => cpu.add(a, t, 0),
        (31, 266) => cpu.set(t, cpu.get(a).sum(cpu.get(b))),
        (31, 339) if (a, b) == (8, 0) => cpu.set(t, cpu.link()),
        (31, 467) if (a, b) == (8, 0) => cpu.set(LINK, cpu.get(t)),
        (46, _) => (t..32).for_each(|register| cpu.forget(register)),
        (33 | 35 | 41 | 43, _) | (31, 55 | 119 | 311 | 375) => [t, a].into_iter().for_each(|r| cpu.forget(r)),
        (7 | 8 | 12 | 13 | 34 | 40 | 42, _) | (31, 19 | 20 | 23 | 87 | 279 | 339 | 343 | 371 | 534 | 790) => {
            cpu.forget(t)
        }
        // The arithmetic instructions.
        (31, extended) if matches!(extended & 31, 8 | 10 | 11) => cpu.forget(t),
        // The logical ones, shifts, and stores with update.
        (31, extended) if matches!(extended & 31, 24 | 26 | 28) => cpu.forget(a),
        (20..=29 | 39 | 45 | 49 | 51 | 53 | 55, _) | (31, 247 | 439) => cpu.forget(a),
        _ => {}
    }
    if cpu.get(SP) != old_sp {
        cpu.forget(BACK_CHAIN.into());
    }
    Some(Flow::Next)
}

/// The vDSO's wrappers open two frames, and leave the outer one's slot for the link register stale.
fn has_two_frames(text: &mut Text, pc: u64) -> bool {
    let is_opening = |text: &mut Text, back| {
        [OPEN_16_BYTES, MFLR_R0, OPEN_16_BYTES] == [0, 4, 8].map(|more| text.word_before(pc, back + more))
    };
    for back in (1..24u32).map(|words| u64::from(4 * words)) {
        match text.word_before(pc, back) {
            BLR => break,
            OPEN_16_BYTES => return is_opening(text, back),
            _ => {}
        }
    }
    false
}

/// Whether the return address is not in the ABI's slot, as in glibc's lazy binding.
fn is_irregular(step: &Step) -> bool {
    matches!((step.sp, step.pc), (Value::Reg(1, size @ 1..), Value::Load(1, slot)) if slot < size)
}

/// The rule of a function that is making a call. The ABI fixes it, unless an epilogue `nearby` differs.
pub fn calling(text: &mut Text, pc: u64, nearby: Option<Step>) -> Rule {
    let (sp, pc, own_frames) = match nearby {
        _ if has_two_frames(text, pc) => (Value::Reg(1, 32), Value::Load(1, 20), 2),
        Some(step) if is_irregular(&step) => return Rule::Step(step),
        _ => (Value::Reg(BACK_CHAIN, 0), LINK_SLOT, 1),
    };
    Rule::BackChain { sp, pc, fallback_pc: Value::Unknown, own_frames }
}

pub fn interrupted(text: &mut Text, at: u64, step: Step) -> Rule {
    let own_frames = match step.sp {
        Value::Reg(1, 0) => 0,
        Value::Reg(1, 32) if has_two_frames(text, at) => 2,
        _ if is_irregular(&step) => return Rule::Step(step),
        _ => 1,
    };
    // Where did the register that carries the return address get it from?
    let carrier = if let Value::Reg(register, _) = step.pc { u32::from(register) } else { 0 };
    let (mut fallback_pc, mut is_link_intact, mut is_stored, mut is_unsaved) =
        (Value::Unknown, true, false, false);
    for back in (1..32u32).map(|words| u64::from(4 * words)) {
        let word = text.word_before(at, back);
        let names_carrier = word >> 21 & 31 == carrier;
        match word >> 26 {
            16 | 18 if reads_pc(word, text.word_before(at, back + 4)) => is_link_intact = false,
            32 if names_carrier => fallback_pc = LINK_SLOT,
            36 if names_carrier => is_stored = true,
            31 if names_carrier && word & !REGISTER_FIELD == MFLR_R0 => {
                fallback_pc = if is_link_intact { Value::Reg(LINK, 0) } else { Value::Unknown };
                is_unsaved = !is_stored;
                break;
            }
            0 | 18 => break,
            19 if word == BLR || is_call(word) => break,
            _ => {}
        }
        if fallback_pc != Value::Unknown {
            break;
        }
    }
    // The back chain needs no register, whichever the function itself would use.
    let (sp, pc) = match (own_frames, step.pc) {
        (1, Value::Load(..)) if is_unsaved => (Value::Reg(BACK_CHAIN, 0), Value::Reg(0, 0)),
        (1, Value::Load(..)) => (Value::Reg(BACK_CHAIN, 0), LINK_SLOT),
        (1, pc) => (Value::Reg(BACK_CHAIN, 0), pc),
        _ => (step.sp, step.pc),
    };
    Rule::BackChain { sp, pc, fallback_pc, own_frames }
}
