//! Hands records to the sink, and leaves samples out evenly when the sink cannot keep up.

use super::queue::Backlog;
use crate::arch::Writer;
use crate::data::record::{kind, take_record};
use crate::data::{Decoder, Item, PlainLayout, Sink};
use crate::message::Result;
use crate::sys::ENDIAN;

/// A late batch goes out in slices of this size, which take a serial line under a second.
const SLICE_BYTES: usize = 8 << 10;

pub struct Delivery {
    pub decoder: Decoder,
    plain: Option<PlainLayout>,
    pub trailer: &'static [u8],
    /// Process records may have been lost.
    pub is_stale: bool,
    /// The sum of the kernel's `LOST` records.
    pub lost_in_kernel: u64,
    /// The bytes that were lately left out after each slice.
    usual_excess: usize,
}

impl Delivery {
    pub fn new(plain: Option<PlainLayout>, trailer: &'static [u8]) -> Delivery {
        Delivery {
            decoder: Decoder::new(ENDIAN),
            plain,
            trailer,
            is_stale: false,
            lost_in_kernel: 0,
            usual_excess: 0,
        }
    }

    /// For a sink that has kept up.
    pub fn promptly(&mut self, records: &[u8], sink: &mut dyn Sink) -> Result<()> {
        self.usual_excess = 0;
        self.all(records, sink)
    }

    /// For one that is behind. Were the queue left to overflow, all of one long stretch would be lost,
    /// and with it whole processes. So after each slice the oldest samples make room for the newest.
    pub fn thinly(
        &mut self,
        mut records: &[u8],
        backlog: &dyn Fn() -> Backlog,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let mut queued = 0;
        while !records.is_empty() {
            let slice = take_bytes(&mut records, SLICE_BYTES);
            self.all(slice, sink)?;
            let excess = match backlog() {
                Backlog::Queued { bytes, most } => {
                    let arrived = bytes.saturating_sub(std::mem::replace(&mut queued, bytes));
                    // A sink that only paused, as for symbols, is catching up.
                    let behind = if arrived > slice.len() { arrived } else { 0 };
                    let excess = (records.len() + bytes).saturating_sub(most).min(behind);
                    self.usual_excess = (7 * self.usual_excess + excess) / 8;
                    excess
                }
                // The last seconds must not outweigh the rest, nor take minutes to write.
                Backlog::Final => self.usual_excess,
            };
            let (mut skipped, mut lost) = (take_bytes(&mut records, excess), 0);
            while let Some((header, record)) = take_record(&mut skipped, ENDIAN) {
                match header.kind {
                    kind::SAMPLE => lost += 1,
                    _ => self.all(record, sink)?,
                }
            }
            self.lose(lost, sink)?;
        }
        Ok(())
    }

    pub fn lose(&mut self, samples: u64, sink: &mut dyn Sink) -> Result<()> {
        match (samples, self.trailer) {
            (0, _) => Ok(()),
            (_, trailer) => self.made(sink, &|out| out.lost(samples, trailer)),
        }
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn all(&mut self, mut records: &[u8], sink: &mut dyn Sink) -> Result<()> {
        loop {
            if let Some(samples) = self.plain.and_then(|layout| layout.take(&mut records)) {
                sink.plain_samples(samples)?;
            }
            let Some((header, record)) = take_record(&mut records, ENDIAN) else { return Ok(()) };
            if header.kind == kind::LOST {
                self.is_stale = true;
                self.lost_in_kernel += ENDIAN.u64(record, 16).unwrap_or(0);
            }
            if !self.decoder.deliver(header, record, sink)? && header.kind == kind::SAMPLE {
                sink.other(&[], &Item::LostSamples(1))?;
            }
        }
    }

    /// Delivers records of our own making.
    pub fn made(&mut self, sink: &mut dyn Sink, make: &dyn Fn(&mut Writer)) -> Result<()> {
        let (mut records, before) = (Vec::new(), (self.is_stale, self.lost_in_kernel));
        make(&mut Writer::new(&mut records, ENDIAN));
        self.all(&records, sink)?;
        (self.is_stale, self.lost_in_kernel) = before;
        Ok(())
    }
}

/// Takes whole records until it has at least `wanted` bytes, or all.
#[inline(never)]
#[cfg_attr(board_build, optimize(speed))]
fn take_bytes<'a>(records: &mut &'a [u8], wanted: usize) -> &'a [u8] {
    let mut rest = *records;
    while records.len() - rest.len() < wanted {
        if take_record(&mut rest, ENDIAN).is_none() {
            rest = &[];
            break;
        }
    }
    let taken = &records[..records.len() - rest.len()];
    *records = rest;
    taken
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::attr::field;
    use crate::data::{Attr, Sample};
    use std::cell::Cell;

    #[derive(Default)]
    struct Seen {
        times: Vec<u64>,
        names: usize,
        lost: u64,
    }

    impl Sink for Seen {
        fn sample(&mut self, _: &[u8], sample: &Sample) -> Result<()> {
            self.times.push(sample.time);
            Ok(())
        }

        fn other(&mut self, _: &[u8], item: &Item) -> Result<()> {
            self.names += usize::from(matches!(item, Item::Comm { .. }));
            self.lost += if let Item::Lost(count) = item { *count } else { 0 };
            Ok(())
        }
    }

    /// 40,000 samples of 32 bytes, with a name before each hundredth.
    fn deliver(backlog: &dyn Fn() -> Backlog) -> Seen {
        let attr = Attr { sample_type: field::IP | field::TID | field::TIME, ..Attr::default() };
        let mut records = Vec::new();
        let mut out = Writer::new(&mut records, ENDIAN);
        out.event(&attr, &[]);
        for time in 0..40_000 {
            if time % 100 == 0 {
                out.comm(1, 1, b"name", false, &[]);
            }
            let start = out.begin_record(kind::SAMPLE, 1);
            out.u64(0).u64(0).u64(time).end_record(start, &[]);
        }
        let mut seen = Seen::default();
        assert!(Delivery::new(PlainLayout::of(&attr), &[]).thinly(&records, backlog, &mut seen).is_ok());
        assert_eq!((seen.times.len() as u64 + seen.lost, seen.names), (40_000, 400));
        seen
    }

    #[test]
    fn nothing_is_left_out_while_there_is_room_or_the_sink_catches_up() {
        for (arriving, most) in [(4 * SLICE_BYTES, 8 << 20), (SLICE_BYTES / 2, 1 << 20)] {
            let bytes = Cell::new(0);
            assert_eq!(
                deliver(&|| Backlog::Queued { bytes: bytes.replace(bytes.get() + arriving), most }).lost,
                0
            );
        }
        assert_eq!(deliver(&|| Backlog::Final).lost, 0);
    }

    #[test]
    fn a_sink_of_a_quarter_the_speed_gets_a_quarter_of_each_stretch() {
        for last in [usize::MAX, 900_000] {
            let bytes = Cell::new(0);
            let seen = deliver(&|| match bytes.replace(bytes.get() + 4 * SLICE_BYTES) {
                bytes if bytes < last => Backlog::Queued { bytes, most: 40_000 * 32 },
                _ => Backlog::Final,
            });
            for stretch in 0..8 {
                let kept = seen.times.iter().filter(|&&time| time / 5000 == stretch).count();
                assert!((1000..1600).contains(&kept), "{last} {stretch} {kept}");
            }
        }
    }
}
