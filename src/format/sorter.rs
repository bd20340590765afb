//! Puts the records of several rings in time order.
//!
//! A round is one pass over all rings. Whatever happened before the newest record of round N has
//! been read by the end of round N + 1, so that is when it can be let go.

use super::record::{take_record, Header};
use super::Decoder;
use crate::arch::Endian;
use crate::message::Result;
use crate::sort::{sort_pairs, Pair};

/// Writers that mark no rounds are sorted in windows of this size.
const MOST_HELD_BYTES: usize = if cfg!(feature = "pc") { 256 << 20 } else { 8 << 20 };

pub type Release<'a> = &'a mut dyn FnMut(Header, &[u8]) -> Result<()>;

#[derive(Default)]
pub struct Sorter {
    records: Vec<u8>,
    /// The time and offset of each record.
    index: Vec<Pair>,
    /// Scratch space: the offset of each record, and its position in `index`.
    by_offset: Vec<Pair>,
    newest: u64,
    newest_of_last_round: u64,
}

impl Sorter {
    #[cfg_attr(board_build, optimize(speed))]
    pub fn push(&mut self, time: u64, record: &[u8]) {
        self.index.push((time, self.records.len() as u64));
        self.records.extend_from_slice(record);
        self.newest = self.newest.max(time);
    }

    /// Takes in the whole records that `append` adds to the buffer that it is given.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn push_all(&mut self, decoder: &Decoder, append: &dyn Fn(&mut Vec<u8>)) {
        let start = self.records.len();
        append(&mut self.records);
        let mut rest = &self.records[start..];
        while let Some((header, record)) = take_record(&mut rest, decoder.endian) {
            let time = decoder.time_of(header, record);
            self.index.push((time, (self.records.len() - rest.len() - record.len()) as u64));
            self.newest = self.newest.max(time);
        }
    }

    pub fn end_round(&mut self, endian: Endian, each: Release) -> Result<()> {
        let limit = std::mem::replace(&mut self.newest_of_last_round, self.newest);
        sort_pairs(&mut self.index);
        self.release(self.index.partition_point(|&(time, _)| time <= limit), endian, each)
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.records.len() >= MOST_HELD_BYTES
    }

    /// Lets the older half go if too much is held.
    pub fn relieve(&mut self, endian: Endian, each: Release) -> Result<()> {
        if !self.is_full() {
            return Ok(());
        }
        sort_pairs(&mut self.index);
        self.release(self.index.len() / 2, endian, each)
    }

    pub fn finish(&mut self, endian: Endian, each: Release) -> Result<()> {
        self.newest_of_last_round = u64::MAX;
        self.end_round(endian, each)
    }

    #[cfg_attr(board_build, optimize(speed))]
    fn release(&mut self, count: usize, endian: Endian, each: Release) -> Result<()> {
        for &(_, offset) in &self.index[..count] {
            let Some((header, record)) = take_record(&mut &self.records[offset as usize..], endian) else {
                continue;
            };
            each(header, record)?;
        }
        self.index.drain(..count);
        // The rest move up in place. A second buffer's page faults, in every round, cost more than all
        // other work on the samples.
        self.by_offset.clear();
        for (position, &(_, offset)) in self.index.iter().enumerate() {
            self.by_offset.push((offset, position as u64));
        }
        sort_pairs(&mut self.by_offset);
        let mut end = 0;
        for &(_, position) in &self.by_offset {
            let start = std::mem::replace(&mut self.index[position as usize].1, end as u64) as usize;
            let size = Header::parse(&self.records[start..], endian).map_or(0, |header| header.size);
            let (free, rest) = self.records.split_at_mut(start);
            match free.get_mut(end..end + size) {
                // The boards' `memmove` is far slower than their `memcpy`.
                Some(free) => free.copy_from_slice(&rest[..size]),
                None => self.records.copy_within(start..start + size, end),
            }
            end += size;
        }
        self.records.truncate(end);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::Writer;

    #[test]
    fn records_that_wait_need_no_second_buffer() {
        let (mut sorter, mut record, mut next) = (Sorter::default(), Vec::new(), 0);
        for round in 0..20 {
            if round == 3 {
                crate::sys::fake::take_largest_allocation();
            }
            // Two rings, one after the other, with records of several sizes.
            for time in (0..100).map(|index| 100 * round + index % 50 * 2 + index / 50) {
                record.clear();
                Writer::new(&mut record, Endian::Big)
                    .lost(time, &[time as u8; 800][..time as usize % 4 * 200]);
                sorter.push(time, &record);
            }
            let mut check = |_, record: &[u8]| {
                assert_eq!(Endian::Big.u64(record, 16), Some(next));
                assert_eq!(record[24..], [next as u8; 800][..next as usize % 4 * 200]);
                next += 1;
                Ok(())
            };
            sorter.end_round(Endian::Big, &mut check).unwrap();
        }
        assert_eq!(next, 1900);
        // A round has 32 KB.
        assert!(crate::sys::fake::take_largest_allocation() < 8000);
    }

    #[test]
    fn holds_a_record_until_no_older_one_can_come() {
        let mut sorter = Sorter::default();
        let mut released = Vec::new();
        for round in [&[10, 30, 20][..], &[25, 50, 40], &[45], &[]] {
            for &time in round {
                let mut record = Vec::new();
                Writer::new(&mut record, Endian::Big).lost(time, &[]);
                sorter.push(time, &record);
            }
            let mut times = Vec::new();
            let mut keep = |_, record: &[u8]| {
                times.push(Endian::Big.u64(record, 16).unwrap());
                Ok(())
            };
            sorter.end_round(Endian::Big, &mut keep).unwrap();
            released.push(times);
        }
        assert_eq!(released, [&[][..], &[10, 20, 25, 30], &[40, 45, 50], &[]]);
    }
}
