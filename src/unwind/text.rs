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

    #[inline(never)]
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

    /// The bytes of the line from the aligned pair that holds `address` on.
    #[inline(always)]
    fn rest_of_line(&mut self, address: u64) -> Option<&[u8]> {
        let start = address & !(LINE_BYTES as u64 - 1);
        if self.current.0 != start {
            self.current = (start, self.load(start));
        }
        Some(&self.lines.get(self.current.1?)?.bytes[address as usize & (LINE_BYTES - 2)..])
    }

    /// Bit 0 of the address, which may be the mode bit, is ignored.
    #[inline(never)]
    #[cfg_attr(roomy, optimize(speed))]
    pub fn half(&mut self, address: u64) -> Option<u32> {
        let endian = self.endian;
        match self.rest_of_line(address) {
            Some(bytes) => endian.u16(bytes, 0).map(u32::from),
            None => self.half_alone(address),
        }
    }

    /// A file may end inside a line.
    #[inline(never)]
    fn half_alone(&mut self, address: u64) -> Option<u32> {
        let mut pair = [0; 2];
        (self.space.is_code(address) && self.space.read_code(address & !1, &mut pair)).then_some(())?;
        self.endian.u16(&pair, 0).map(u32::from)
    }

    pub fn byte(&mut self, address: u64) -> Option<u8> {
        let is_high = (address & 1 == 0) == (self.endian == Endian::Big);
        Some((self.half(address)? >> if is_high { 8 } else { 0 }) as u8)
    }

    #[inline(never)]
    #[cfg_attr(roomy, optimize(speed))]
    pub fn word(&mut self, address: u64) -> Option<u32> {
        let endian = self.endian;
        if let Some(word) = self.rest_of_line(address).and_then(|bytes| endian.u32(bytes, 0)) {
            return Some(word);
        }
        let (first, second) = (self.half(address)?, self.half(address.wrapping_add(2))?);
        Some(match endian {
            Endian::Big => first << 16 | second,
            Endian::Little => second << 16 | first,
        })
    }

    /// The word `bytes` before `address`, or zero, which no caller looks for.
    #[cfg_attr(roomy, inline(always))]
    pub fn word_before(&mut self, address: u64, bytes: u64) -> u32 {
        self.word(address.wrapping_sub(bytes)).unwrap_or(0)
    }

    pub fn matches(&mut self, address: u64, bytes: &[u8]) -> bool {
        (0..).zip(bytes).all(|(index, &byte)| self.byte(address.wrapping_add(index)) == Some(byte))
    }
}
