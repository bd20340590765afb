//! MIPS16e instructions. Its branches have no delay slot, and its jumps and calls may have one.

use super::{LINK, SP};
use crate::unwind::emulator::{Emulator, Flow};
use crate::unwind::isa::{signed, Prologue};
use crate::unwind::rule::Value;
use crate::unwind::text::Text;

/// Values of the top five bits.
pub const JAL: u32 = 3;
pub const EXTEND: u32 = 30;
pub const LOAD_LITERAL: u32 = 22;
/// `move t8, v0`, before the jump of a PLT entry.
const IN_PLT: u32 = 0x651a;

#[cfg(feature = "pc")]
pub const MIXED_CODE: crate::unwind::regions::MixedCode = crate::unwind::regions::MixedCode {
    mapping_symbols: [""; 2],
    compressed_other: 0xf0,
    needs_gnu_objdump: true,
    is_compressed: |text, address| super::is_mips16(address) || is_likely(text, address),
    constants: |text, pc, before| {
        if !super::is_mips16(pc) {
            return Some((4, 0..0));
        }
        let (load, size) = Instruction::read(text, pc)?;
        // In a delay slot, the program counter is the jump's.
        let is_delayed = Instruction::read(text, before).is_some_and(|(jump, _)| jump.has_delay_slot());
        let start = load.literal(if is_delayed { before } else { pc });
        Some((size.into(), start..start.wrapping_add(if load.half >> 11 == LOAD_LITERAL { 4 } else { 0 })))
    },
};

/// An instruction, and the `EXTEND` before it that widens its immediate.
#[derive(Clone, Copy)]
pub struct Instruction {
    pub half: u32,
    pub extension: Option<u32>,
}

impl Instruction {
    /// The one that begins with `first`, and its size in bytes.
    pub fn new(first: u32, second: u32) -> (Instruction, u8) {
        match first >> 11 {
            EXTEND => (Instruction { half: second, extension: Some(first) }, 4),
            operation => (Instruction { half: first, extension: None }, if operation == JAL { 4 } else { 2 }),
        }
    }

    fn read(text: &mut Text, pc: u64) -> Option<(Instruction, u8)> {
        Some(Instruction::new(text.half(pc)?, text.half(pc.wrapping_add(2)).unwrap_or(0)))
    }

    /// `short` is its value without an extension.
    fn immediate(self, short: i32) -> i32 {
        self.extension.map_or(short, |more| signed(more << 11 | more & 0x7e0 | self.half & 31, 16))
    }

    /// The address of what a load from the program counter reads.
    pub fn literal(self, at: u64) -> u64 {
        Emulator::target(at & !3, self.immediate(4 * (self.half & 255) as i32))
    }

    /// `jr` and `jalr`, with or without a delay slot.
    pub fn is_jump_by_register(self) -> bool {
        self.half & 0xf81f == 0xe800
    }

    pub fn is_call(self) -> bool {
        self.half >> 11 == JAL || self.is_jump_by_register() && self.half & 0x40 != 0
    }

    pub fn has_delay_slot(self) -> bool {
        self.half >> 11 == JAL || self.is_jump_by_register() && self.half & 0x80 == 0
    }

    pub fn prologue(self) -> Prologue {
        match self.half {
            0x64c0..=0x64ff => Prologue::SavesLink,
            0x6480..=0x64bf => Prologue::MovesStack,
            0x6300..=0x63ff if self.immediate(signed(self.half, 8)) < 0 => Prologue::MovesStack,
            _ => Prologue::No,
        }
    }
}

/// The three-bit fields name r16, r17 and r2 to r7.
fn register(field: u32) -> u32 {
    if field & 7 < 2 {
        16 + (field & 7)
    } else {
        field & 7
    }
}

pub fn prologue(text: &mut Text, pc: u64) -> Option<Prologue> {
    let is_second_half = text.half(pc.wrapping_sub(2)).is_some_and(|half| half >> 11 == EXTEND);
    Some(if is_second_half { Prologue::No } else { Instruction::read(text, pc)?.0.prologue() })
}

pub fn follows_call(text: &mut Text, pc: u64) -> bool {
    [2, 4, 6].into_iter().any(|back| {
        Instruction::read(text, pc.wrapping_sub(back.into()))
            .is_some_and(|(call, size)| call.is_call() && size + 2 * u8::from(call.has_delay_slot()) == back)
    })
}

/// Whether an earlier instruction loads a constant from `pc`, or from just after padding there.
pub fn is_literal_pool(text: &mut Text, pc: u64) -> bool {
    let pool = pc.wrapping_add(2) & !3;
    (pc & 2 == 0 || matches!(text.half(pc), Some(0 | 0x6500)))
        && (1..512).any(|halves| {
            let at = pool.wrapping_sub(2 * halves);
            text.half(at).is_some_and(|half| half >> 11 == LOAD_LITERAL || half >> 11 == EXTEND)
                && Instruction::read(text, at)
                    .is_some_and(|(load, _)| load.half >> 11 == LOAD_LITERAL && load.literal(at) == pool)
        })
}

/// Whether the code at an address, which has no mode bit, is more likely MIPS16 than MIPS32.
#[cfg(feature = "bounds")]
pub fn is_likely(text: &mut Text, address: u64) -> bool {
    let verdict =
        (0..12).map_while(|words| text.word((address & !3).wrapping_add(4 * words))).find_map(|word| {
            match (word >> 26, word >> 16) {
                // `jr`, and the stack's commonest instructions.
                _ if word & 0xfc1f_ffff == 8 => Some(false),
                (_, 0x27bd | 0x8fbf | 0xafbf | 0x3c1c) => Some(false),
                // MIPS16's moves, constants, stores and extensions would be of 64 bits or of a second coprocessor.
                (18 | 24..=27 | 39 | 50 | 52 | 54 | 55 | 58..=60 | 62 | 63, _) => Some(true),
                _ => None,
            }
        });
    address & 2 != 0 || verdict == Some(true)
}

pub fn execute(text: &mut Text, cpu: &mut Emulator) -> Option<Flow> {
    let (at, (instruction, size)) = (cpu.pc, Instruction::read(text, cpu.pc)?);
    cpu.pc = at.wrapping_add(size.into());
    if !instruction.is_call() && !instruction.is_jump_by_register() {
        return Some(compute(text, cpu, at, instruction));
    }
    let is_by_link = instruction.half & 0x20 != 0 || text.half(at.wrapping_sub(2)) == Some(IN_PLT);
    let target = cpu.get(if is_by_link { LINK } else { register(instruction.half >> 8) });
    if instruction.has_delay_slot() {
        let slot = Instruction { half: text.half(cpu.pc)?, extension: None };
        cpu.pc = cpu.pc.wrapping_add(2);
        compute(text, cpu, at, slot);
    }
    // MIPS16 has no tail calls, so a jump after an epilogue returns.
    let has_closed_frame = matches!(cpu.get(SP), Value::Reg(base, 1..) if base == SP as u8);
    Some(match instruction.is_call() {
        true => Flow::Call,
        false if is_by_link || has_closed_frame => Flow::Return(target),
        false => Flow::Indirect,
    })
}

/// For an instruction that is no jump. In a delay slot, `at` is the jump's address.
fn compute(text: &mut Text, cpu: &mut Emulator, at: u64, instruction: Instruction) -> Flow {
    let Instruction { half, extension } = instruction;
    let (x, y, z) = (register(half >> 8), register(half >> 5), register(half >> 2));
    let (short, words) = (signed(half, 8), instruction.immediate(4 * (half & 255) as i32));
    let (next, in_stack) = (cpu.pc, cpu.get(SP).plus(words));
    let target = |short| Emulator::target(next, 2 * instruction.immediate(short));
    let in_object = cpu.get(x).plus(instruction.immediate(4 * (half & 31) as i32));
    match (half >> 11, half >> 8 & 7) {
        (2, _) => return Flow::Jump(target(signed(half, 11))),
        (4 | 5, _) | (12, 0 | 1) => return Flow::Branch(target(short)),
        (0, _) => cpu.set(x, in_stack),
        (8, _) => cpu.add(
            y,
            x,
            extension.map_or(signed(half, 4), |more| signed(more << 11 | more & 0x7f0 | half & 15, 15)),
        ),
        (9, _) => cpu.add(x, x, instruction.immediate(short)),
        (12, 2) => cpu.store(LINK, in_stack),
        (12, 3) => cpu.add(SP, SP, instruction.immediate(8 * short)),
        (12, 4) => save_or_restore(cpu, instruction),
        // The moves to and from any register. That to r0 is `nop`.
        (12, 5) => cpu.add(half >> 5 & 7 | half & 24, register(half), 0),
        (12, 7) => cpu.set(y, if half & 31 == 0 { Value::Const(0) } else { cpu.get(half & 31) }),
        (13, _) => cpu.set(x, Value::Const(instruction.immediate((half & 255) as i32) & 0xffff)),
        (18, _) => cpu.load(x, in_stack),
        (19, _) => cpu.load(y, in_object),
        (LOAD_LITERAL, _) => cpu.set(
            x,
            text.word(instruction.literal(at)).map_or(Value::Unknown, |word| Value::Const(word as i32)),
        ),
        (26, _) => cpu.store(x, in_stack),
        (27, _) => cpu.store(y, in_object),
        (28, _) => cpu.set(z, cpu.get(x).sum(if half & 2 == 0 { cpu.get(y) } else { cpu.get(y).negated() })),
        (29, _) => match half & 31 {
            // `sdbbp` and `break`
            1 | 5 => return Flow::Stop,
            // Comparisons, multiplication and division.
            2 | 3 | 10 | 24.. => {}
            4 | 6 | 7 => cpu.forget(y),
            11 => cpu.set(x, cpu.get(y).negated()),
            _ => cpu.forget(x),
        },
        (1 | 6, _) => cpu.forget(x),
        (16 | 17 | 20 | 21, _) => cpu.forget(y),
        // These are for 64 bits, so this is data.
        (7 | 15 | 23 | 31 | JAL | EXTEND, _) | (12, 6) => return Flow::Stop,
        _ => {}
    }
    Flow::Next
}

/// The registers lie from the top of the frame down, in this order.
fn save_or_restore(cpu: &mut Emulator, Instruction { half, extension }: Instruction) {
    let more = extension.map_or(0, |more| more >> 8 & 7);
    let size = match (extension, half & 15) {
        (None, 0) => 128,
        (extension, low) => 8 * (extension.unwrap_or(0) & 0xf0 | low) as i32,
    };
    let is_save = half & 0x80 != 0;
    let top = cpu.get(SP).plus(if is_save { 0 } else { size });
    let registers = [(LINK, half & 0x40 != 0), (30, more == 7)]
        .into_iter()
        .chain((18..24).rev().map(|register| (register, register - 18 < more)))
        .chain([(17, half & 0x10 != 0), (16, half & 0x20 != 0)]);
    for (slot, (register, _)) in (1..).zip(registers.filter(|&(_, is_listed)| is_listed)) {
        match is_save {
            true => cpu.store(register, top.plus(-4 * slot)),
            false => cpu.load(register, top.plus(-4 * slot)),
        }
    }
    cpu.set(SP, if is_save { top.plus(-size) } else { top });
}
