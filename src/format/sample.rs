//! The bytes of a sample, whose fields' presence and order the event's attribute decides.

use super::record::{kind, HEADER_SIZE};
use crate::arch::{Cursor, Endian};
use crate::event::attr::{field, flag, read_format, Attr};
use crate::event::{PackedLayout, PackedSamples, Sample};

const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;

impl<'a> Sample<'a> {
    /// Fills in the fields from a whole record; `None` if it is shorter than they need.
    #[inline(always)]
    pub(super) fn parse(&mut self, record: &'a [u8], attr: &Attr, endian: Endian) -> Option<()> {
        // Every field that we read has its bit in the low half, which is cheaper on 32-bit boards.
        let has = |field: u64| attr.sample_type as u32 & field as u32 != 0;
        let mut at = HEADER_SIZE;
        let mut next = |field: u64| {
            let start = has(field).then_some(at)?;
            at += 8;
            Some(start)
        };
        next(field::IDENTIFIER);
        if let Some(at) = next(field::IP) {
            self.ip = endian.u64(record, at)?;
        }
        if let Some(at) = next(field::TID) {
            (self.pid, self.tid) = (endian.u32(record, at)?, endian.u32(record, at + 4)?);
        }
        if let Some(at) = next(field::TIME) {
            self.time = endian.u64(record, at)?;
        }
        if let Some(_at) = next(field::ADDR) {
            #[cfg(feature = "memory")]
            {
                self.address = endian.u64(record, _at)?;
            }
        }
        next(field::ID);
        next(field::STREAM_ID);
        if let Some(at) = next(field::CPU) {
            self.cpu = endian.u32(record, at)?;
        }
        self.period = match next(field::PERIOD) {
            Some(at) => endian.u64(record, at)?,
            None if attr.has(flag::FREQ) => 1,
            None => attr.period,
        };

        if has(field::READ | field::CALLCHAIN | field::RAW | field::REGS_USER | field::STACK_USER) {
            return self.parse_variable_part(Cursor::new(record.get(at..)?, endian), attr);
        }
        Some(())
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn parse_variable_part(&mut self, mut body: Cursor<'a>, attr: &Attr) -> Option<()> {
        if attr.samples(field::READ) {
            let count = |bits: u64| u64::from((attr.read_format & bits).count_ones());
            let values = if attr.read_format & read_format::GROUP != 0 { body.u64()? } else { 1 };
            body.take(8 * count(read_format::TIME_ENABLED | read_format::TIME_RUNNING))?;
            body.take(values.checked_mul(8 + 8 * count(read_format::ID | read_format::LOST))?)?;
        }
        if attr.samples(field::CALLCHAIN) {
            let depth = body.u64()?;
            self.chain = body.take(depth.checked_mul(8)?)?;
        }
        if attr.samples(field::RAW) {
            let size = body.u32()?;
            self.raw = body.take(size.into())?;
        }
        if attr.samples(field::BRANCH_STACK) {
            let branches = body.u64()?;
            body.take(if attr.branch_sample_type & BRANCH_HW_INDEX != 0 { 8 } else { 0 })?;
            body.take(branches.checked_mul(if attr.branch_sample_type & BRANCH_COUNTERS != 0 {
                32
            } else {
                24
            })?)?;
        }
        if attr.samples(field::REGS_USER) {
            let abi = body.u64()?;
            self.user.is_32_bit = abi == 1;
            self.user.registers =
                body.take(if abi == 0 { 0 } else { 8 * u64::from(attr.user_registers.count_ones()) })?;
        }
        if attr.samples(field::STACK_USER) {
            let size = body.u64()?;
            if size != 0 {
                let (stack, filled) = (body.take(size)?, body.u64()?);
                self.user.stack = &stack[..filled.min(size) as usize];
            }
        }
        Some(())
    }
}

/// Takes the samples at the start of the running kernel's `records`, if there are any.
#[cfg_attr(board_build, optimize(speed))]
pub fn take_packed<'a>(layout: PackedLayout, records: &mut &'a [u8]) -> Option<PackedSamples<'a>> {
    let mut rest = *records;
    while let Some((&[a, b, c, d, _, _, e, f, ..], after)) = rest.split_at_checked(layout.size) {
        if u32::from_ne_bytes([a, b, c, d]) != kind::SAMPLE
            || usize::from(u16::from_ne_bytes([e, f])) != layout.size
        {
            break;
        }
        rest = after;
    }
    let taken = &records[..records.len() - rest.len()];
    *records = rest;
    (!taken.is_empty()).then_some(PackedSamples { records: taken, layout })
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
        let mut samples = take_packed(PackedLayout::of(&attr).unwrap(), &mut rest).unwrap();
        while let Some(record) = samples.next_into(&mut quick) {
            let mut full = Sample { mode: crate::event::Mode::Kernel, ..Sample::default() };
            full.parse(record, &attr, ENDIAN).unwrap();
            assert_eq!(format!("{quick:?}"), format!("{:?}", Sample { weight: full.period, ..full }));
            count += 1;
        }
        assert_eq!((count, ENDIAN.u32(rest, 0)), (3, Some(kind::COMM)));
    }
}
