//! Reads instructions through a small cache, since each read of a file is a system call.

use super::AddressSpace;
use crate::arch::{Abi, Endian};

const LINE_BYTES: usize = 512;
const LINES: usize = 64;

#[derive(Clone)]
struct Line {
    key: Option<(u32, u64)>,
    bytes: [u8; LINE_BYTES],
}

#[derive(Default)]
pub struct CodeCache(Vec<Line>);

pub struct Text<'a> {
    pub abi: Abi,
    endian: Endian,
    pub space: &'a mut dyn AddressSpace,
    lines: &'a mut [Line],
    /// The address of the line last read, and its place in `lines` if it could be read whole.
    current: (u64, Option<usize>),
}

impl<'a> Text<'a> {
    pub fn new(abi: Abi, space: &'a mut dyn AddressSpace, lines: &'a mut CodeCache) -> Self {
        if lines.0.is_empty() {
            lines.0.resize(LINES, Line { key: None, bytes: [0; LINE_BYTES] });
        }
        Text { abi, endian: abi.instruction_endian(), space, lines: &mut lines.0, current: (1, None) }
    }

    fn load(&mut self, start: u64) -> Option<usize> {
        let key = self.space.key(start);
        let index = (start as usize / LINE_BYTES) % LINES;
        let line = &mut self.lines[index];
        if key.is_none() || line.key != key {
            line.key = None;
            self.space.read_code(start, &mut line.bytes).then_some(())?;
            line.key = key;
        }
        Some(index)
    }

    /// The two bytes of the aligned pair that holds `address`.
    #[inline(never)]
    fn pair(&mut self, address: u64) -> Option<[u8; 2]> {
        let start = address & !(LINE_BYTES as u64 - 1);
        if self.current.0 != start {
            self.current = (start, self.load(start));
        }
        let mut pair = [0; 2];
        match self.current.1 {
            Some(index) => {
                pair = *self.lines[index].bytes[address as usize & (LINE_BYTES - 2)..].first_chunk()?
            }
            // A file may end inside a line.
            None => {
                (self.space.is_code(address) && self.space.read_code(address & !1, &mut pair)).then_some(())?
            }
        }
        Some(pair)
    }

    pub fn byte(&mut self, address: u64) -> Option<u8> {
        Some(self.pair(address)?[address as usize & 1])
    }

    /// Bit 0 of the address, which may be the mode bit, is ignored.
    pub fn half(&mut self, address: u64) -> Option<u32> {
        self.endian.u16(&self.pair(address)?, 0).map(u32::from)
    }

    #[inline(never)]
    pub fn word(&mut self, address: u64) -> Option<u32> {
        let (first, second) = (self.half(address)?, self.half(address.wrapping_add(2))?);
        Some(match self.endian {
            Endian::Big => first << 16 | second,
            Endian::Little => second << 16 | first,
        })
    }

    /// The word `bytes` before `address`, or zero, which no caller looks for.
    pub fn word_before(&mut self, address: u64, bytes: u64) -> u32 {
        self.word(address.wrapping_sub(bytes)).unwrap_or(0)
    }

    pub fn matches(&mut self, address: u64, bytes: &[u8]) -> bool {
        (0..).zip(bytes).all(|(index, &byte)| self.byte(address.wrapping_add(index)) == Some(byte))
    }
}
