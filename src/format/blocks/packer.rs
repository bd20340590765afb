//! Turns a plain recording into chunks.

use super::chunk::{Header, HEADER_BYTES};
use super::samples::SampleWriter;
use super::TIME_UNIT;
use crate::arch::Endian;
use crate::format::record::MAGIC;
use crate::hash::crc32;

#[derive(Clone, Copy)]
pub struct BlockLimits {
    /// A block should end when it has either.
    pub bytes: u64,
    pub time: u64,
    /// Each write is padded to a multiple of it.
    pub alignment: u64,
}

pub struct Packer {
    pub limits: BlockLimits,
    /// Everything before the first block, which each block repeats.
    head: Vec<u8>,
    has_begun: bool,
    is_head_due: bool,
    samples: SampleWriter,
    /// Of the next chunk.
    next: Header,
    started: u64,
    /// The position and the time at which the block began.
    block_start: (u64, u64),
}

impl Packer {
    #[inline(never)]
    pub fn new(run: u32, limits: BlockLimits, now: u64) -> Packer {
        Packer {
            limits,
            head: Vec::new(),
            has_begun: false,
            is_head_due: false,
            samples: SampleWriter::default(),
            next: Header { run, ..Header::default() },
            started: now,
            block_start: (0, now),
        }
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn block_bytes(&self) -> u64 {
        self.next.position - self.block_start.0
    }

    pub fn is_block_full(&self, now: u64) -> bool {
        self.block_bytes() >= self.limits.bytes || now - self.block_start.1 >= self.limits.time
    }

    /// The most that the next write adds to its records.
    pub fn overhead(&self) -> u64 {
        (self.head.len() + 4 * HEADER_BYTES) as u64
    }

    /// The records that follow must not depend on any but the head's.
    pub fn begin_block(&mut self, now: u64) {
        (self.has_begun, self.is_head_due) = (true, true);
        (self.samples, self.block_start) = (SampleWriter::default(), (self.next.position, now));
    }

    /// Whole chunks for whole records.
    #[inline(never)]
    pub fn pack(&mut self, records: &[u8], now: u64) -> Vec<u8> {
        let mut out = Vec::new();
        if !self.has_begun || records.is_empty() {
            self.head.extend_from_slice(records);
            return out;
        }
        self.next.time = ((now - self.started) / TIME_UNIT) as u32;
        if std::mem::take(&mut self.is_head_due) {
            add_chunk(&mut self.next, true, &self.head, 1, &mut out);
        }
        let endian = if self.head.starts_with(&MAGIC.to_le_bytes()) { Endian::Little } else { Endian::Big };
        let mut coded = Vec::new();
        let samples = self.samples.write(records, endian, &mut coded);
        add_chunk(&mut self.next, false, &coded, self.limits.alignment as usize, &mut out);
        self.next.samples = self.next.samples.wrapping_add(samples);
        out
    }
}

fn add_chunk(next: &mut Header, is_head: bool, plain: &[u8], alignment: usize, out: &mut Vec<u8>) {
    let stored = lz4_flex::block::compress(plain);
    let end = out.len() + HEADER_BYTES + stored.len();
    let header = Header {
        is_head,
        padding: (end.next_multiple_of(alignment) - end) as u16,
        stored_bytes: stored.len() as u32,
        plain_bytes: plain.len() as u32,
        checksum: crc32(0, &stored),
        ..*next
    };
    header.write(out);
    out.extend_from_slice(&stored);
    out.resize(end + usize::from(header.padding), 0);
    next.position = header.end();
}
