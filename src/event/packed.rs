//! The commonest samples in bulk. A slow board can spare a few dozen instructions for each, which
//! leaves no room to ask of every field whether it is there.

use super::attr::{field, flag, Attr};
use super::{Mode, Sample};
use std::ops::Range;

/// The header, the address, the process and thread, and the time.
const SHORTEST: usize = 32;

/// Of a lone event whose samples hold an address, a thread and a time, and perhaps a CPU and a period.
#[derive(Clone, Copy)]
pub struct PackedLayout {
    pub size: usize,
    has_cpu: bool,
    fixed_period: Option<u64>,
}

/// Whole samples in a row, as the running kernel wrote them. None of them stands for thinned ones.
pub struct PackedSamples<'a> {
    pub records: &'a [u8],
    pub layout: PackedLayout,
}

/// What differs between the samples of one thread.
pub struct Hit {
    pub mode: Mode,
    pub ip: u64,
    pub time: u64,
    pub weight: u64,
}

#[inline(always)]
fn field_at<const N: usize>(record: &[u8], at: usize) -> [u8; N] {
    match record.get(at..at + N) {
        Some(bytes) => bytes.try_into().unwrap_or([0; N]),
        None => [0; N],
    }
}

impl PackedLayout {
    pub fn of(attr: &Attr) -> Option<PackedLayout> {
        let is_plain =
            attr.sample_type & !(field::CPU | field::PERIOD) == field::IP | field::TID | field::TIME;
        is_plain.then(|| PackedLayout {
            size: 8 + 8 * attr.sample_type.count_ones() as usize,
            has_cpu: attr.samples(field::CPU),
            fixed_period: (!attr.samples(field::PERIOD)).then_some(if attr.has(flag::FREQ) {
                1
            } else {
                attr.period
            }),
        })
    }
}

impl<'a> PackedSamples<'a> {
    pub fn last_time(&self) -> u64 {
        u64::from_ne_bytes(field_at(self.records, self.records.len().wrapping_sub(self.layout.size) + 24))
    }

    /// Overwrites the fields of `sample` that these have, and returns its record.
    #[inline(always)]
    pub fn next_into(&mut self, sample: &mut Sample) -> Option<&'a [u8]> {
        let (record, rest) = self.records.split_at_checked(self.layout.size)?;
        let start = record.first_chunk::<SHORTEST>()?;
        self.records = rest;
        sample.mode = Mode::of(u16::from_ne_bytes(field_at(start, 4)));
        sample.ip = u64::from_ne_bytes(field_at(start, 8));
        (sample.pid, sample.tid) =
            (u32::from_ne_bytes(field_at(start, 16)), u32::from_ne_bytes(field_at(start, 20)));
        sample.time = u64::from_ne_bytes(field_at(start, 24));
        if self.layout.has_cpu {
            sample.cpu = u32::from_ne_bytes(field_at(record, SHORTEST));
        }
        sample.period = self.layout.period(record);
        sample.weight = sample.period;
        Some(record)
    }

    /// Takes samples of the same thread and CPU as `last`, for as long as `takes` says so.
    #[inline(always)]
    pub fn take_while_like(&mut self, last: &Sample, mut takes: impl FnMut(Hit) -> bool) {
        let (mut records, layout, (pid, tid, cpu)) =
            (self.records, self.layout, (last.pid, last.tid, last.cpu));
        while let Some((record, rest)) = records.split_at_checked(layout.size.max(SHORTEST)) {
            let word = |at| u32::from_ne_bytes(field_at(record, at));
            if word(20) != tid || word(16) != pid || layout.has_cpu && word(SHORTEST) != cpu {
                break;
            }
            let hit = Hit {
                mode: Mode::of(u16::from_ne_bytes(field_at(record, 4))),
                ip: u64::from_ne_bytes(field_at(record, 8)),
                time: u64::from_ne_bytes(field_at(record, 24)),
                weight: layout.period(record),
            };
            if !takes(hit) {
                break;
            }
            records = rest;
        }
        self.records = records;
    }

    /// Passes over the samples of the same thread as `last` that lie within the kernel's or the user's addresses.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub fn skip_within(&mut self, last: &Sample, kernel_and_user: &[Range<u64>; 2]) {
        let (mut records, size, pid, tid) =
            (self.records, self.layout.size.max(SHORTEST), last.pid, last.tid);
        while let Some((record, rest)) = records.split_at_checked(size) {
            let word = |at| u32::from_ne_bytes(field_at(record, at));
            let is_user = Mode::of(u16::from_ne_bytes(field_at(record, 4))) == Mode::User;
            let (known, ip) =
                (&kernel_and_user[usize::from(is_user)], u64::from_ne_bytes(field_at(record, 8)));
            if word(20) != tid || word(16) != pid || ip < known.start || ip >= known.end {
                break;
            }
            records = rest;
        }
        self.records = records;
    }
}

impl PackedLayout {
    #[inline(always)]
    fn period(&self, record: &[u8]) -> u64 {
        match self.fixed_period {
            Some(period) => period,
            None => u64::from_ne_bytes(field_at(record, record.len() - 8)),
        }
    }
}
