//! The records that wait for the main thread, within a bound.
//!
//! When there is no room, samples are dropped and counted, and process records are kept: the kernel
//! would lose both alike, and the names with them.

use super::family::Family;
use crate::arch::Writer;
use crate::format::record::{kind, Header};
use crate::sys::{memory, ENDIAN};

/// This much is had whatever the budget says: it holds the largest record.
pub const SMALLEST_BOUND: usize = 64 << 10;
/// Leaves room for sums in 32 bits.
const MOST_COUNTED_BYTES: usize = 1 << 29;

/// What the rings held since the last batch.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<u8>,
    pub dropped_samples: u64,
    pub dropped_bytes: usize,
    /// Even process records had to go, so `/proc` must be read again.
    pub dropped_others: bool,
    /// The part of `dropped_samples` that the kernel lost, whose `LOST` records had to go.
    pub lost_in_kernel: u64,
}

/// Appends a ring's records. The kernel reserves all `stack_bytes` in each sample but often fills
/// little of it, and the rest is left behind. So are the samples that a `family` does not take.
#[cfg_attr(roomy, optimize(speed))]
pub fn append(records: &mut Vec<u8>, parts: [&[u8]; 2], stack_bytes: usize, mut family: Option<&mut Family>) {
    let (split, total) = (parts[0].len(), parts[0].len() + parts[1].len());
    // Records are multiples of 8, so no such field straddles the ring's end.
    let word = |at: usize| if at < split { &parts[0][at..] } else { &parts[1][at - split..] };
    let copy = |out: &mut Vec<u8>, start: usize, end: usize| {
        out.extend_from_slice(&parts[0][start.min(split)..end.min(split)]);
        out.extend_from_slice(&parts[1][start.max(split) - split..end.max(split) - split]);
    };
    let (mut at, mut copied) = (0, 0);
    while let Some(header) = Header::parse(word(at), ENDIAN)
        .filter(|header| (stack_bytes != 0 || family.is_some()) && (8..=total - at).contains(&header.size))
    {
        let (start, end) = (at, at + header.size);
        at = end;
        if let Some(family) = &mut family {
            let straddler;
            let head = match word(start).get(..header.size) {
                Some(record) => record,
                None => {
                    straddler = [word(start), &parts[1][..(end - split).min(Family::HEAD_BYTES)]].concat();
                    &straddler
                }
            };
            if !family.takes(header, head) {
                copy(records, std::mem::replace(&mut copied, end), start);
                continue;
            }
        }
        // The stack is a sample's last field: its size, its bytes, and how many of them are filled.
        let Some(size_at) = header.size.checked_sub(stack_bytes + 16).map(|offset| start + offset) else {
            continue;
        };
        if stack_bytes == 0
            || header.kind != kind::SAMPLE
            || ENDIAN.u64(word(size_at), 0) != Some(stack_bytes as u64)
        {
            continue;
        }
        let filled = ENDIAN.u64(word(end - 8), 0).unwrap_or(0).min(stack_bytes as u64);
        let kept = filled.next_multiple_of(8).max(8);
        copy(records, copied, start);
        let record = Writer::new(records, ENDIAN).begin_record(kind::SAMPLE, header.misc);
        copy(records, start + 8, size_at);
        Writer::new(records, ENDIAN).u64(kept);
        copy(records, size_at + 8, size_at + 8 + kept as usize);
        Writer::new(records, ENDIAN).u64(filled).end_record(record, &[]);
        copied = end;
    }
    copy(records, copied, total);
}

impl Batch {
    /// Whether that many more bytes fit, within `bound` and the memory budget.
    #[inline(always)]
    pub fn make_room(&mut self, bytes: usize, bound: usize) -> bool {
        self.records.len() + bytes <= bound
            && (self.records.capacity() - self.records.len() >= bytes || self.grow(bytes))
    }

    #[inline(never)]
    fn grow(&mut self, bytes: usize) -> bool {
        let more = bytes.max(self.records.len() / 2).max(4096);
        let is_allowed = self.records.len() + bytes <= SMALLEST_BOUND || memory::has_room(more);
        is_allowed && self.records.try_reserve_exact(more).is_ok()
    }

    /// After one sample is dropped all are, so that the loss is one gap at the batch's end. Otherwise a
    /// trace would pair calls across it.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn admit(&mut self, header: Header, record: &[u8], bound: usize) {
        match header.kind {
            kind::SAMPLE if self.dropped_samples != 0 || !self.make_room(record.len(), bound) => {
                self.dropped_samples += 1;
                self.dropped_bytes = (self.dropped_bytes + record.len()).min(MOST_COUNTED_BYTES);
            }
            kind::SAMPLE => self.records.extend_from_slice(record),
            _ if self.make_room(record.len(), 2 * bound) => self.records.extend_from_slice(record),
            other => {
                let lost = if other == kind::LOST { ENDIAN.u64(record, 16).unwrap_or(0) } else { 0 };
                self.dropped_samples += lost;
                self.lost_in_kernel += lost;
                self.dropped_others = true;
            }
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::sys;

    #[test]
    fn the_unfilled_part_of_a_stack_is_left_behind() {
        let records = |size: usize| {
            let mut bytes = Vec::new();
            let mut out = Writer::new(&mut bytes, ENDIAN);
            out.comm(1, 1, b"before", true, &[]);
            let start = out.begin_record(kind::SAMPLE, 2);
            out.u64(0x1234).u64(size as u64).bytes(&vec![7; size]).u64(20).end_record(start, &[]);
            out.comm(1, 1, b"after", true, &[]);
            bytes
        };
        let whole = records(2048);
        for wrap in (0..=whole.len()).step_by(8) {
            let mut appended = Vec::new();
            append(&mut appended, [&whole[..wrap], &whole[wrap..]], 2048, None);
            assert_eq!(appended, records(24), "{wrap}");
        }
    }

    #[test]
    fn a_familys_samples_are_picked_wherever_the_ring_wraps() {
        let records = |tids: &[u32]| {
            let mut bytes = Vec::new();
            let mut out = Writer::new(&mut bytes, ENDIAN);
            for &tid in tids {
                let start = out.begin_record(kind::SAMPLE, 2);
                out.u64(0).u32(tid).u32(tid).u64(1).end_record(start, &[]);
            }
            bytes
        };
        let (whole, mut family) = (records(&[4, 5, 5, 6, 6, 5, 4]), Family::default());
        family.set(5, true);
        for wrap in (0..=whole.len()).step_by(8) {
            let mut appended = Vec::new();
            append(&mut appended, [&whole[..wrap], &whole[wrap..]], 0, Some(&mut family));
            assert_eq!(appended, records(&[5; 3]), "{wrap}");
        }
    }

    fn admit_all(batch: &mut Batch, bound: usize, write: &dyn Fn(&mut Writer)) {
        let mut records = Vec::new();
        write(&mut Writer::new(&mut records, ENDIAN));
        let mut rest = &records[..];
        while let Some((header, record)) = crate::format::record::take_record(&mut rest, ENDIAN) {
            batch.admit(header, record, bound);
        }
    }

    pub fn sample(out: &mut Writer, time: u64) {
        let start = out.begin_record(kind::SAMPLE, 0);
        out.u64(0).u64(0).u64(time).end_record(start, &[]);
    }

    #[test]
    fn a_full_queue_drops_samples_first_and_counts_them() {
        let mut batch = Batch::default();
        admit_all(&mut batch, 128, &|out| {
            (0..10).for_each(|time| sample(out, time));
            out.comm(1, 1, b"kept", true, &[]);
        });
        assert_eq!((batch.records.len(), batch.dropped_samples, batch.dropped_others), (128 + 24, 6, false));
        assert_eq!(batch.dropped_bytes, 6 * 32);

        admit_all(&mut batch, 128, &|out| (0..10).for_each(|_| out.comm(1, 1, b"more", true, &[])));
        assert!(batch.dropped_others && batch.records.len() < 256 + 24);
    }

    #[test]
    fn a_spent_budget_stops_the_queue_below_its_bound() {
        sys::fake::set_budget(Some(0));
        let mut batch = Batch::default();
        admit_all(&mut batch, 8 << 20, &|out| (0..50_000).for_each(|time| sample(out, time)));
        assert!(batch.records.capacity() <= SMALLEST_BOUND * 3 / 2);
        assert_eq!(batch.records.len() as u64 / 32 + batch.dropped_samples, 50_000);
    }
}
