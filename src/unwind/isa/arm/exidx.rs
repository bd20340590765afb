//! `.ARM.exidx` and `.ARM.extab`, as the Exception Handling ABI for the ARM Architecture has them.

use crate::arch::{Endian, Isa};
use crate::symbols::elf::Elf;
use crate::unwind::emulator::Emulator;
use crate::unwind::rule::{Step, Value};
use crate::unwind::tables::IsaTable;
use object::elf::PT_ARM_EXIDX;
use std::ops::Range;

const CANNOT_UNWIND: u32 = 1;
const INLINE: u32 = 1 << 31;
const SP: u32 = 13;
const PC: u32 = 15;

type Opcodes = heapless::Vec<u8, 64>;

pub struct Exidx {
    address: u32,
    endian: Endian,
    bytes: Vec<u8>,
}

/// Resolves a 31-bit offset that is stored at `place`.
fn relative(place: u32, word: u32) -> u32 {
    place.wrapping_add(((word << 1) as i32 >> 1) as u32)
}

impl Exidx {
    pub fn load(file: &Elf) -> Option<Exidx> {
        let segment = file.segment(PT_ARM_EXIDX)?;
        let bytes = file.read(segment.offset, segment.file_size)?;
        Some(Exidx { address: segment.address as u32, endian: file.endian, bytes })
    }

    fn place(&self, offset: usize) -> u32 {
        self.address.wrapping_add(offset as u32)
    }

    fn start(&self, index: usize) -> Option<u64> {
        Some(u64::from(relative(self.place(8 * index), self.endian.u32(&self.bytes, 8 * index)?) & !1))
    }

    /// The index and second word of the entry that covers `address`.
    fn find(&self, address: u64) -> Option<(usize, u32)> {
        let (mut low, mut high) = (0, self.bytes.len() / 8);
        while low < high {
            let middle = (low + high) / 2;
            match self.start(middle)? <= address {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        let index = low.checked_sub(1)?;
        Some((index, self.endian.u32(&self.bytes, 8 * index + 4)?))
    }
}

impl IsaTable for Exidx {
    /// Linkers merge neighbours that are alike, except those that point into `.ARM.extab`.
    fn function_bounds(&self, address: u64) -> Option<Range<u64>> {
        let (index, _) =
            self.find(address).filter(|&(_, word)| word != CANNOT_UNWIND && word & INLINE == 0)?;
        Some(self.start(index)?..self.start(index + 1)?)
    }

    fn covers(&self, address: u64) -> bool {
        self.find(address).is_some_and(|(_, word)| word != CANNOT_UNWIND)
    }

    fn step(&self, file: &Elf, address: u64) -> Option<Step> {
        let (index, mut word) = self.find(address).filter(|&(_, word)| word != CANNOT_UNWIND)?;
        let mut next = u64::from(relative(self.place(8 * index + 4), word));
        let mut read = || {
            let mut bytes = [0; 4];
            file.read_into(file.offset_of(next)?, &mut bytes).then_some(())?;
            next += 4;
            self.endian.u32(&bytes, 0)
        };
        if word & INLINE == 0 {
            word = read()?;
        }
        let (skipped, more_words) = match word >> 24 {
            0x80 => (1, 0),
            0x81 | 0x82 => (2, word >> 16 & 255),
            0x83.. => return None,
            // A personality routine's address. Those of GCC and LLVM are followed by a count and opcodes.
            _ => {
                word = read()?;
                (1, word >> 24)
            }
        };
        let mut opcodes = Opcodes::from_slice(&word.to_be_bytes()[skipped..]).ok()?;
        for _ in 0..more_words {
            opcodes.extend_from_slice(&read()?.to_be_bytes()).ok()?;
        }
        interpret(&opcodes)
    }
}

fn interpret(opcodes: &[u8]) -> Option<Step> {
    let mut cpu = Emulator::new(Isa::Arm.abi().registers()?, 0);
    cpu.finish_call();
    cpu.forget(PC);
    let mut opcodes = opcodes.iter().map(|&byte| u32::from(byte));
    while let Some(opcode) = opcodes.next() {
        // Registers to pop, and bytes to skip.
        let (list, bytes) = match opcode {
            0x00..=0x3f => (0, 4 * opcode + 4),
            0x40..=0x7f => (0, (4 * (opcode & 63) + 4).wrapping_neg()),
            0x80..=0x8f => (Some((opcode & 15) << 12 | opcodes.next()? << 4).filter(|&list| list != 0)?, 0),
            0x90..=0x9c | 0x9e => {
                cpu.add(SP, opcode & 15, 0);
                continue;
            }
            0xa0..=0xaf => (((2 << (opcode & 7)) - 1) << 4 | (opcode & 8) << 11, 0),
            0xb0 => break,
            0xb1 => (opcodes.next().filter(|list| (1..16).contains(list))?, 0),
            0xb2 => {
                let (mut words, mut shift) = (0, 0);
                loop {
                    let byte = opcodes.next().filter(|_| shift < 28)?;
                    (words, shift) = (words | (byte & 127) << shift, shift + 7);
                    if byte < 128 {
                        break (0, 0x204 + 4 * words);
                    }
                }
            }
            0xb3 => (0, 8 * (opcodes.next()? & 15) + 12),
            0xb8..=0xbf => (0, 8 * (opcode & 7) + 12),
            0xc8 | 0xc9 => (0, 8 * (opcodes.next()? & 15) + 8),
            0xd0..=0xd7 => (0, 8 * (opcode & 7) + 8),
            _ => return None,
        };
        let mut address = cpu.get(SP);
        cpu.add(SP, SP, (bytes + 4 * list.count_ones()) as i32);
        for register in (0..16).filter(|register| list >> register & 1 == 1) {
            cpu.load(register, address);
            address = address.plus(4);
        }
    }
    cpu.step_by_returning(if cpu.get(PC) == Value::Unknown { cpu.link() } else { cpu.get(PC) })
}
