//! Hands records to the sink, and thins the samples out when the sink cannot keep up.

use super::lost_exits::LostExits;
use super::queue::Backlog;
use super::thinning::Thinning;
use crate::event::{Attr, Body, Note, PackedLayout, Record, Sample, Sink};
use crate::format::record::{kind, take_record, Header};
use crate::format::{take_packed, Decoder};
use crate::message::Result;
use crate::sys::{ENDIAN, MILLISECOND, SECOND};

/// A late batch goes out in slices of this size, which take a serial line under a second.
const SLICE_BYTES: usize = 8 << 10;
/// To free the start of a batch, the rest must be moved.
const LEAST_FREED_BYTES: usize = 128 << 10;
/// A batch that shrinks must grow again, with a fault for each page.
const LEAST_CROWDED_BYTES: usize = 768 << 10;
const MOST_THINNING: usize = 1 << 12;
/// Once samples are being thinned for a slow link, what waits at the end is thinned to fit this time.
const ENDING: u64 = 4 * SECOND;
/// A sink that only lacks CPU time gets all samples for this long after the end, and a third as long for the rest.
const CATCHING_UP: u64 = 1200 * MILLISECOND;
/// It gets so many of a batch's rest, however late that makes it. With fewer, chance would decide the shares.
const LEAST_KEPT_SAMPLES: usize = 100;

pub struct Delivery {
    decoder: Decoder,
    /// Only for a lone event.
    packed: Option<PackedLayout>,
    /// Process records may have been lost.
    pub needs_snapshot: bool,
    /// A task has ended or a sample was lost, so the samples may fall short of what their event counted.
    pub may_miss_samples: bool,
    /// The sum of the kernel's `LOST` records.
    pub lost_in_kernel: u64,
    pub lost_exits: LostExits,
    #[cfg(feature = "explore")]
    pub command_lines: Option<super::command_lines::CommandLines>,
    #[cfg(feature = "waits")]
    pub off_cpu: Option<Box<super::off_cpu::OffCpu>>,
    /// One sample in this many is kept.
    one_in: usize,
    thinning: Thinning,
    /// Since the sink last kept up.
    has_thinned: bool,
    slice_time: u64,
    /// When sampling was first seen to have ended.
    ended: Option<u64>,
    has_announced_wait: bool,
}

impl Delivery {
    pub fn new() -> Delivery {
        let mut decoder = Decoder::new(ENDIAN);
        decoder.is_ours = true;
        Delivery {
            decoder,
            may_miss_samples: false,
            packed: None,
            needs_snapshot: false,
            lost_in_kernel: 0,
            lost_exits: LostExits::default(),
            #[cfg(feature = "explore")]
            command_lines: None,
            #[cfg(feature = "waits")]
            off_cpu: None,
            one_in: 1,
            thinning: Thinning::default(),
            has_thinned: false,
            slice_time: 0,
            ended: None,
            has_announced_wait: false,
        }
    }

    pub fn add_event(&mut self, attr: Attr, ids: &[u64], sink: &mut dyn Sink) -> Result<()> {
        self.learn_event(attr, ids)?;
        self.synthesize(Body::Attr { attr, ids }, sink)
    }

    /// Call it after the events that the sink gets.
    #[cfg(feature = "waits")]
    pub fn add_helpers(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let Some(off_cpu) = self.off_cpu.take() else { return Ok(()) };
        off_cpu.helpers.iter().try_for_each(|helper| self.learn_event(helper.attr, &helper.ids))?;
        self.off_cpu.insert(off_cpu).announce(sink)
    }

    /// Runs `step` if waits are followed.
    #[cfg(feature = "waits")]
    pub fn with_off_cpu(
        &mut self,
        step: impl FnOnce(&mut super::off_cpu::OffCpu, &mut Decoder) -> Result<()>,
    ) -> Result<()> {
        self.off_cpu.as_mut().map_or(Ok(()), |off_cpu| step(off_cpu, &mut self.decoder))
    }

    fn learn_event(&mut self, attr: Attr, ids: &[u64]) -> Result<()> {
        let id_bytes: Vec<u8> = ids.iter().flat_map(|id| id.to_ne_bytes()).collect();
        self.decoder.add_event(attr, &id_bytes).map_err(|fault| failure!("cannot record this: {fault}"))?;
        self.packed = self.decoder.packed_layout();
        Ok(())
    }

    pub fn is_thinning(&self) -> bool {
        self.one_in > 1
    }

    /// For a sink that has kept up.
    pub fn deliver_whole(&mut self, records: &[u8], sink: &mut dyn Sink) -> Result<()> {
        self.has_thinned = false;
        self.decode_and_deliver(records, sink)
    }

    /// For one that is behind. Were the queue left to overflow, all of one long stretch would be lost,
    /// and with it whole processes. So it keeps one sample in so many that the backlog does not grow.
    #[inline(never)]
    pub fn deliver_thinned(
        &mut self,
        records: &mut Vec<u8>,
        backlog: &mut dyn FnMut() -> Backlog,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let (mut before, mut spent, mut most_at_end) = (backlog(), 0, 0);
        while spent < records.len() {
            // The queue fills as fast as this batch is spent, so together they stay level.
            let is_crowded = records.len() + before.bytes > (before.most / 2).max(LEAST_CROWDED_BYTES);
            if is_crowded && spent >= LEAST_FREED_BYTES.max(records.len() / 8) {
                free_start(records, std::mem::take(&mut spent));
            }
            let span = first_records(&records[spent..], SLICE_BYTES.saturating_mul(self.one_in));
            self.deliver_slice(span, sink)?;
            spent += span.len();
            let (now, is_link_slow) = (backlog(), sink.is_link_slow());
            let waiting = records.len() - spent + now.bytes;
            let mut one_in = self.choose_thinning(waiting, &before, &now, is_link_slow).min(MOST_THINNING);
            if one_in > 1 && now.is_final && !is_link_slow {
                if most_at_end == 0 {
                    most_at_end = (count_samples(&records[spent..]) / LEAST_KEPT_SAMPLES).max(1);
                }
                one_in = one_in.min(most_at_end);
            }
            if std::mem::replace(&mut self.one_in, one_in) != one_in {
                self.decoder.thinned_out = one_in as u32 - 1;
                self.synthesize(Body::Note(Note::Thinning { one_in: one_in as u32, is_link_slow }), sink)?;
            }
            (self.has_thinned, before) = (self.has_thinned || one_in > 1, now);
        }
        Ok(())
    }

    fn choose_thinning(
        &mut self,
        waiting: usize,
        before: &Backlog,
        now: &Backlog,
        is_link_slow: bool,
    ) -> usize {
        // The sink writes only every other slice or so.
        self.slice_time = (3 * self.slice_time + now.time.saturating_sub(before.time)) / 4;
        if !now.is_final {
            // A sink that only paused, as for symbols, is catching up.
            let arrived = Some(now.bytes.saturating_sub(before.bytes)).filter(|&bytes| bytes > SLICE_BYTES);
            // Twice what arrived, so that an excess from earlier goes too.
            return 1 + waiting.saturating_sub(now.most).min(2 * arrived.unwrap_or(0)).div_ceil(SLICE_BYTES);
        }
        let needed = (waiting / SLICE_BYTES) as u64 * self.slice_time;
        let late = now.time.saturating_sub(*self.ended.get_or_insert(now.time));
        let time_left = if is_link_slow { ENDING } else { CATCHING_UP / 3 * 4 }.saturating_sub(late);
        if self.has_thinned || !is_link_slow && late >= CATCHING_UP {
            return 1 + (needed / time_left.max(self.slice_time).max(1)) as usize;
        }
        if time_left == 0 && needed > ENDING && !std::mem::replace(&mut self.has_announced_wait, true) {
            note!("{} KiB of samples are still to be written; two signals give them up", waiting >> 10);
        }
        1
    }

    fn deliver_slice(&mut self, mut span: &[u8], sink: &mut dyn Sink) -> Result<()> {
        if self.one_in == 1 {
            return self.decode_and_deliver(span, sink);
        }
        let mut lost = 0;
        while let Some((header, record)) = take_record(&mut span, ENDIAN) {
            match header.kind == kind::SAMPLE && !self.thinning.keeps_next(self.one_in as u32) {
                true => lost += 1,
                false => self.decode_and_deliver(record, sink)?,
            }
        }
        self.report_lost(lost, sink)
    }

    pub fn report_lost(&mut self, samples: u64, sink: &mut dyn Sink) -> Result<()> {
        if samples == 0 {
            return Ok(());
        }
        self.synthesize(Body::Lost(samples), sink)
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn decode_and_deliver(&mut self, mut records: &[u8], sink: &mut dyn Sink) -> Result<()> {
        loop {
            let packed = self.packed.filter(|_| !self.decoder.adds_weight());
            if let Some(samples) = packed.and_then(|layout| take_packed(layout, &mut records)) {
                self.decoder.time = samples.last_time();
                sink.samples(samples)?;
            }
            let Some((header, encoded)) = take_record(&mut records, ENDIAN) else { return Ok(()) };
            #[cfg(feature = "waits")]
            if let (kind::SWITCH | kind::SWITCH_CPU_WIDE, Some(off_cpu)) = (header.kind, &mut self.off_cpu) {
                off_cpu.switch(header, encoded, &mut self.decoder, sink)?;
                if !off_cpu.passes_switches {
                    continue;
                }
            }
            let mut sample = Sample::default();
            if header.kind != kind::SAMPLE {
                self.side_band(header, encoded, sink)?;
            } else if self.decoder.decode_sample(header, encoded, &mut sample).is_ok() {
                #[cfg(feature = "waits")]
                if let Some(off_cpu) =
                    self.off_cpu.as_mut().filter(|off_cpu| sample.event >= off_cpu.first_event)
                {
                    off_cpu.sample(&sample, encoded);
                    continue;
                }
                sink.record(&Record { time: sample.time, body: Body::Sample(&sample), encoded })?;
            } else {
                self.synthesize(Body::LostSamples(1), sink)?;
            }
        }
    }

    #[inline(never)]
    fn side_band(&mut self, header: Header, encoded: &[u8], sink: &mut dyn Sink) -> Result<()> {
        #[cfg(feature = "waits")]
        let before = self.decoder.time;
        let Ok(record) = self.decoder.decode(header, encoded) else {
            self.needs_snapshot = true;
            return Ok(());
        };
        match record.body {
            Body::Lost(count) => {
                (self.needs_snapshot, self.lost_in_kernel) = (true, self.lost_in_kernel + count)
            }
            Body::Note(Note::Slowdown(_)) => self.packed = self.decoder.packed_layout(),
            _ => {}
        }
        #[cfg(feature = "waits")]
        self.with_off_cpu(|off_cpu, decoder| match record.body {
            Body::Lost(_) => off_cpu.lose([before, record.time], decoder, sink),
            _ => off_cpu.see(&record.body, Some(record.time), decoder, sink),
        })?;
        self.see(&record.body);
        sink.record(&Record { encoded, ..record })
    }

    fn see(&mut self, body: &Body) {
        self.may_miss_samples |= matches!(body, Body::Exit(_) | Body::Lost(_));
        self.lost_exits.see(body);
        #[cfg(feature = "explore")]
        if let Some(command_lines) = &mut self.command_lines {
            command_lines.see(body);
        }
    }

    #[cfg(feature = "explore")]
    pub fn deliver_command_lines(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let (time, Some(command_lines)) = (self.decoder.time, &mut self.command_lines) else { return Ok(()) };
        command_lines.write(&mut |body| sink.record(&Record::new(time, body)))
    }

    /// Delivers a record that does not come from the kernel.
    #[inline(never)]
    pub fn synthesize(&mut self, body: Body, sink: &mut dyn Sink) -> Result<()> {
        #[cfg(feature = "waits")]
        self.with_off_cpu(|off_cpu, decoder| off_cpu.see(&body, None, decoder, sink))?;
        self.see(&body);
        sink.record(&Record::new(self.decoder.time, body))
    }
}

/// In pieces that do not overlap, since the boards' `memmove` takes several times as long as their `memcpy`.
fn free_start(records: &mut Vec<u8>, bytes: usize) {
    for from in (bytes..records.len()).step_by(bytes) {
        let (front, rest) = records.split_at_mut(from);
        let size = rest.len().min(bytes);
        front[from - bytes..][..size].copy_from_slice(&rest[..size]);
    }
    records.truncate(records.len() - bytes);
    records.shrink_to_fit();
}

fn count_samples(mut records: &[u8]) -> usize {
    let all = std::iter::from_fn(|| take_record(&mut records, ENDIAN));
    all.filter(|(header, _)| header.kind == kind::SAMPLE).count()
}

/// Whole records of at least `wanted` bytes, or all.
#[inline(never)]
#[cfg_attr(board_build, optimize(speed))]
fn first_records(records: &[u8], wanted: usize) -> &[u8] {
    let mut rest = records;
    while records.len() - rest.len() < wanted {
        if take_record(&mut rest, ENDIAN).is_none() {
            return records;
        }
    }
    &records[..records.len() - rest.len()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{Filter, Profiler, Settings, SortKey, Table};
    use crate::arch::Writer;
    use crate::event::attr::field;
    use std::cell::Cell;

    struct Slow<'a>(&'a mut Profiler, bool);

    impl Sink for Slow<'_> {
        fn record(&mut self, record: &Record) -> Result<()> {
            self.0.record(record)
        }

        fn is_link_slow(&self) -> bool {
            self.1
        }
    }

    fn deliver(arriving: usize, most: usize, final_look: usize) -> (u64, usize) {
        deliver_to(true, SMALL, arriving, most, final_look)
    }

    /// The samples of each process, the bytes that each carries besides, and the error allowed in their number.
    struct Load(u32, usize, u64);
    const SMALL: Load = Load(5000, 0, 50);

    /// Eight processes, one after another, into a sink that takes a quarter of a second for a slice.
    /// Returns the samples lost and the slices taken.
    fn deliver_to(
        is_link_slow: bool,
        Load(each, stack_bytes, error): Load,
        arriving: usize,
        most: usize,
        final_look: usize,
    ) -> (u64, usize) {
        let attr = Attr { sample_type: field::IP | field::TID | field::TIME, period: 1, ..Attr::default() };
        let mut records = Vec::new();
        let mut out = Writer::new(&mut records, ENDIAN);

        for time in 0..8 * each {
            let pid = 1 + time / each;
            if time % each == 0 {
                out.comm(pid, pid, format!("{pid}").as_bytes(), true, &[]);
            }
            let start = out.begin_record(kind::SAMPLE, 2);
            out.u64(0).u32(pid).u32(pid).u64(time.into()).bytes(&vec![0; stack_bytes]).end_record(start, &[]);
        }
        let looks = Cell::new(0);
        let mut backlog = || {
            let look = looks.replace(looks.get() + 1);
            Backlog {
                bytes: look.min(final_look) * arriving,
                most,
                is_final: look >= final_look,
                time: look as u64 * SECOND / 4,
            }
        };
        let mut profile = Profiler::new(crate::testing::resolver(ENDIAN), Settings::default());
        let mut delivery = Delivery::new();
        delivery.add_event(attr, &[], &mut profile).unwrap();
        assert!(delivery
            .deliver_thinned(&mut records, &mut backlog, &mut Slow(&mut profile, is_link_slow))
            .is_ok());

        let table = Table::new(
            &profile,
            &profile.entries_by_event()[0],
            &[SortKey::Comm],
            false,
            &Filter::default(),
            99,
        );
        assert_eq!(
            (profile.total_samples() + profile.run().lost(), table.rows.len()),
            (8 * u64::from(each), 8)
        );
        for row in &table.rows {
            assert!(
                ("1".."9").contains(&&row.cells[0][..]) && row.own.abs_diff(each.into()) < error,
                "{:?} {}",
                row.cells,
                row.own
            );
        }
        (profile.run().lost(), looks.get())
    }

    #[test]
    fn nothing_is_left_out_while_there_is_room_or_the_sink_catches_up() {
        assert_eq!(deliver(4 * SLICE_BYTES, 8 << 20, usize::MAX).0, 0);
        assert_eq!(deliver(SLICE_BYTES / 2, 1 << 20, usize::MAX).0, 0);
        assert_eq!(deliver(4 * SLICE_BYTES, 8 << 20, 10).0, 0);
    }

    #[test]
    fn behind_a_slow_sink_each_process_keeps_its_share() {
        assert!((28_000..32_000).contains(&deliver(4 * SLICE_BYTES, 40_000 * 32, usize::MAX).0));
        assert!((1000..28_000).contains(&deliver(4 * SLICE_BYTES, 3 << 20, usize::MAX).0));
    }

    #[test]
    fn a_sink_that_lacks_only_time_ends_within_two_seconds() {
        // The first look comes before the first slice.
        let (lost, looks) = deliver_to(false, Load(5000, 0, 100), 0, 8 << 20, 0);
        assert!(lost > 30_000 && looks - 1 <= 8, "{lost} {looks}");
    }

    #[test]
    fn a_late_end_keeps_enough_copies_of_stacks_for_true_shares() {
        let (lost, _) = deliver_to(false, Load(100, SLICE_BYTES, 10), 0, 8 << 20, 0);
        assert!((600..=700).contains(&lost), "{lost}");
    }

    #[test]
    fn the_end_of_a_thinned_run_does_not_take_long() {
        assert!(deliver(4 * SLICE_BYTES, 40_000 * 32, 10).1 <= 10 + 17);
    }
}
