//! The commonest samples in bulk. A slow board can spare a few dozen instructions for each, which
//! leaves no room to ask of every field whether it is there.

use super::attr::{field, flag, Attr};
use super::record::{kind, Mode};
use super::Sample;

/// The header, the address, the process and thread, and the time.
const SHORTEST: usize = 32;

/// Of a lone event whose samples hold an address, a thread and a time, and perhaps a CPU and a period.
#[derive(Clone, Copy)]
pub struct PlainLayout {
    size: usize,
    has_cpu: bool,
    fixed_period: Option<u64>,
}

/// Whole samples in a row, in this machine's byte order.
pub struct PlainSamples<'a> {
    pub records: &'a [u8],
    layout: PlainLayout,
}

/// What differs between the samples of one thread.
pub struct Hit {
    pub mode: Mode,
    pub ip: u64,
    pub time: u64,
    pub period: u64,
}

#[inline(always)]
fn field_at<const N: usize>(record: &[u8], at: usize) -> [u8; N] {
    match record.get(at..at + N) {
        Some(bytes) => bytes.try_into().unwrap_or([0; N]),
        None => [0; N],
    }
}

impl PlainLayout {
    pub fn of(attr: &Attr) -> Option<PlainLayout> {
        let is_plain =
            attr.sample_type & !(field::CPU | field::PERIOD) == field::IP | field::TID | field::TIME;
        is_plain.then(|| PlainLayout {
            size: 8 + 8 * attr.sample_type.count_ones() as usize,
            has_cpu: attr.samples(field::CPU),
            fixed_period: (!attr.samples(field::PERIOD)).then_some(if attr.has(flag::FREQ) {
                1
            } else {
                attr.period
            }),
        })
    }

    /// Takes the samples at the start of `records`, if there are any.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn take<'a>(self, records: &mut &'a [u8]) -> Option<PlainSamples<'a>> {
        let mut rest = *records;
        while let Some((record, after)) = rest.split_at_checked(self.size) {
            let (record_kind, size) =
                (u32::from_ne_bytes(field_at(record, 0)), u16::from_ne_bytes(field_at(record, 6)));
            if record_kind != kind::SAMPLE || usize::from(size) != self.size {
                break;
            }
            rest = after;
        }
        let taken = &records[..records.len() - rest.len()];
        *records = rest;
        (!taken.is_empty()).then_some(PlainSamples { records: taken, layout: self })
    }
}

impl<'a> PlainSamples<'a> {
    pub fn record_size(&self) -> usize {
        self.layout.size
    }

    /// Overwrites the fields of `sample` that these have, and returns its record.
    #[inline(always)]
    pub fn next_into(&mut self, sample: &mut Sample) -> Option<&'a [u8]> {
        let (record, rest) = self.records.split_at_checked(self.layout.size)?;
        let start = record.first_chunk::<SHORTEST>()?;
        self.records = rest;
        sample.misc = u16::from_ne_bytes(field_at(start, 4));
        sample.ip = u64::from_ne_bytes(field_at(start, 8));
        (sample.pid, sample.tid) =
            (u32::from_ne_bytes(field_at(start, 16)), u32::from_ne_bytes(field_at(start, 20)));
        sample.time = u64::from_ne_bytes(field_at(start, 24));
        if self.layout.has_cpu {
            sample.cpu = u32::from_ne_bytes(field_at(record, SHORTEST));
        }
        sample.period = self.layout.period(record);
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
                period: layout.period(record),
            };
            if !takes(hit) {
                break;
            }
            records = rest;
        }
        self.records = records;
    }
}

impl PlainLayout {
    #[inline(always)]
    fn period(&self, record: &[u8]) -> u64 {
        match self.fixed_period {
            Some(period) => period,
            None => u64::from_ne_bytes(field_at(record, record.len() - 8)),
        }
    }
}

#[test]
fn bulk_and_single_decoding_agree() {
    use crate::arch::Writer;
    use crate::sys::ENDIAN;
    for extra in [0, field::CPU, field::PERIOD, field::CPU | field::PERIOD] {
        let attr =
            Attr { sample_type: field::IP | field::TID | field::TIME | extra, period: 77, ..Attr::default() };
        let (mut bytes, mut random) = (Vec::new(), crate::testing::Random(extra));
        let mut out = Writer::new(&mut bytes, ENDIAN);
        for _ in 0..3 {
            let start = out.begin_record(kind::SAMPLE, 1);
            (0..attr.sample_type.count_ones()).for_each(|_| _ = out.u64(random.next()));
            out.end_record(start, &[]);
        }
        out.comm(1, 1, b"as long as the longest of samples", false, &[]);

        let (mut rest, mut quick, mut count) = (&bytes[..], Sample::default(), 0);
        let mut samples = PlainLayout::of(&attr).unwrap().take(&mut rest).unwrap();
        while let Some(record) = samples.next_into(&mut quick) {
            let mut full = Sample { misc: 1, ..Sample::default() };
            full.parse(record, &attr, ENDIAN).unwrap();
            assert_eq!(format!("{quick:?}"), format!("{:?}", Sample { chain_offset: 0, ..full }));
            count += 1;
        }
        assert_eq!((count, ENDIAN.u32(rest, 0)), (3, Some(kind::COMM)));
    }
}
