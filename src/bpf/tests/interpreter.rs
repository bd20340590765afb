//! Runs the instructions that a prologue may use, as a board's kernel would. It states their encoding
//! anew, so that a mistake in `code` shows.

use crate::arch::{Abi, Endian};

const CONTEXT: u64 = 0x7000_0000;
const STACK_TOP: u64 = 0x7100_0000;

pub struct Board {
    pub arch: Abi,
    /// `struct pt_regs`.
    pub context: Vec<u8>,
    /// Blocks that `helper` can read, by address.
    pub memory: Vec<(u64, Vec<u8>)>,
    pub helper: i64,
}

pub fn bytes_of(endian: Endian, value: u64, size: usize) -> Vec<u8> {
    match endian {
        Endian::Little => value.to_le_bytes()[..size].to_vec(),
        Endian::Big => value.to_be_bytes()[8 - size..].to_vec(),
    }
}

impl Board {
    /// The registers at the exit. Those that nothing has set are `None`, and reading one panics.
    pub fn run(&self, code: &[u8]) -> [Option<u64>; 11] {
        let endian = self.arch.endian();
        let mut registers = [None; 11];
        (registers[1], registers[10]) = (Some(CONTEXT), Some(STACK_TOP));
        let mut stack = [0xa5; 512];
        let in_stack = |address: u64| (address - (STACK_TOP - 512)) as usize;
        let mut next = 0;
        loop {
            let instruction = &code[8 * next..];
            next += 1;
            let (low, high) = (usize::from(instruction[1] & 15), usize::from(instruction[1] >> 4));
            let (target, source) = if endian == Endian::Big { (high, low) } else { (low, high) };
            let offset = i64::from(endian.u16(instruction, 2).unwrap() as i16);
            let value = i64::from(endian.u32(instruction, 4).unwrap() as i32);
            let get = |register: usize| registers[register].expect("a register that was set");
            registers[target] = Some(match instruction[0] {
                0x07 => get(target).wrapping_add_signed(value),
                0x4f => get(target) | get(source),
                0x67 => get(target) << value,
                0x77 => get(target) >> value,
                0xc7 => (get(target) as i64 >> value) as u64,
                0xb7 => value as u64,
                0xbf => get(source),
                0x18 => {
                    next += 1;
                    u64::from(endian.u32(instruction, 12).unwrap()) << 32 | u64::from(value as u32)
                }
                load @ (0x61 | 0x69 | 0x71 | 0x79) => {
                    let size = [4, 2, 1, 8][usize::from(load >> 3 & 3)];
                    assert_eq!(offset % size as i64, 0, "the verifier wants aligned loads");
                    endian.uint(match get(source) {
                        CONTEXT => &self.context[offset as usize..][..size],
                        base => &stack[in_stack(base.wrapping_add_signed(offset))..][..size],
                    })
                }
                0x7a => {
                    let at = in_stack(get(target).wrapping_add_signed(offset));
                    stack[at..at + 8].copy_from_slice(&bytes_of(endian, value as u64, 8));
                    continue;
                }
                jump @ (0x05 | 0x16 | 0x55) => {
                    let is_taken = match jump {
                        0x16 => get(target) as u32 == value as u32,
                        0x55 => get(target) != value as u64,
                        _ => true,
                    };
                    if is_taken {
                        next += usize::try_from(offset).unwrap();
                    }
                    continue;
                }
                0x85 => {
                    assert_eq!(value, self.helper);
                    let buffer = &mut stack[in_stack(get(1))..][..get(2) as usize];
                    let found = self.read(get(3), buffer.len());
                    buffer.copy_from_slice(found.unwrap_or(&[0; 8][..buffer.len()]));
                    registers[1..6].fill(None);
                    found.map_or(-libc::EFAULT as u64, |_| 0)
                }
                0x95 => return registers,
                other => panic!("unknown operation {other:#x}"),
            });
        }
    }

    fn read(&self, address: u64, size: usize) -> Option<&[u8]> {
        let address = address & u64::MAX >> (64 - 8 * self.arch.word_size());
        self.memory
            .iter()
            .find_map(|(start, bytes)| bytes.get(address.checked_sub(*start)? as usize..)?.get(..size))
    }
}
