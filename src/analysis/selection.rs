//! Which samples a profile takes: those of some times and CPUs, and those that pass through a function.

use super::symbols::Symbols;
use super::Run;
use crate::event::attr::field;
use crate::event::{FrameId, Sample, SECOND};
use crate::machine::Machine;
use crate::message::Result;
use crate::resolve::Stack;
use crate::text::{parse_decimal, Decimal};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    /// On the samples' clock.
    At(u64),
    /// From the recording's first record that has a time.
    After(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeRange([Moment; 2]);

impl TimeRange {
    /// `START,END`, of which either may be empty.
    pub fn parse(text: &str) -> Option<TimeRange> {
        let moment = |text: &str, open| match text.strip_prefix('+') {
            _ if text.is_empty() => Some(Moment::At(open)),
            Some(seconds) => parse_decimal(seconds, 9).map(Moment::After),
            None => parse_decimal(text, 9).map(Moment::At),
        };
        let (start, end) = text.split_at(memchr::memchr(b',', text.as_bytes())?);
        match [moment(start, 0)?, moment(&end[1..], u64::MAX)?] {
            [Moment::At(start), Moment::At(end)] | [Moment::After(start), Moment::After(end)]
                if start > end =>
            {
                None
            }
            moments => Some(TimeRange(moments)),
        }
    }

    #[cfg(feature = "flight")]
    pub fn since(start: u64) -> TimeRange {
        TimeRange([Moment::At(start), Moment::At(u64::MAX)])
    }

    fn times(self, origin: u64) -> RangeInclusive<u64> {
        let [start, end] = self.0.map(|moment| match moment {
            Moment::At(time) => time,
            Moment::After(time) => origin.saturating_add(time),
        });
        start..=end
    }
}

/// Times and CPUs make the whole smaller, as in perf. With a function, shares stay those of the whole.
#[derive(Default)]
pub struct Selection {
    pub times: Vec<TimeRange>,
    pub cpus: Vec<i32>,
    pub callers_of: Symbols,
    pub callees_of: Symbols,
    /// Of the records that had a time.
    first_time: u64,
    last_time: u64,
    /// By event, of the stacks that do not pass through the function.
    weights_elsewhere: Vec<u64>,
}

impl Selection {
    /// The kernel's accounts do not say when, or on which CPU, the time without samples lay.
    pub fn is_partial(&self) -> bool {
        !self.times.is_empty() || !self.cpus.is_empty()
    }

    pub fn needs_stacks(&self) -> bool {
        !self.callers_of.is_empty() || !self.callees_of.is_empty()
    }

    /// Whether a stack's first frame may be a call, and not the sampled instruction.
    pub fn drops_callees(&self) -> bool {
        !self.callers_of.is_empty() && self.callees_of.is_empty()
    }

    pub(super) fn see_time(&mut self, time: u64) {
        if self.first_time == 0 {
            self.first_time = time;
        }
        self.last_time = self.last_time.max(time);
    }

    /// From the first record to the last.
    pub(super) fn span(&self) -> RangeInclusive<u64> {
        self.first_time..=self.last_time
    }

    /// From the first chosen moment of the recording to the last.
    #[cfg(feature = "flight")]
    pub(super) fn window(&self) -> std::ops::Range<u64> {
        let parts = self.times.iter().map(|range| range.times(self.first_time).into_inner());
        let (start, end) = parts.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0, u64::MAX));
        let start = start.clamp(self.first_time, self.last_time.max(self.first_time));
        start..end.min(self.last_time).max(start)
    }

    /// How much of a stretch of time is selected; `None` if no moment of it is.
    pub(super) fn overlap(&self, stretch: RangeInclusive<u64>) -> Option<u64> {
        let (start, end) = stretch.into_inner();
        if self.times.is_empty() {
            return Some(end.saturating_sub(start));
        }
        let parts = self.times.iter().map(|range| range.times(self.first_time));
        parts
            .filter_map(|part| end.min(*part.end()).checked_sub(start.max(*part.start())))
            .reduce(u64::saturating_add)
    }

    pub(super) fn covers(&mut self, sample: &Sample, run: &Run) -> bool {
        self.see_time(sample.time);
        self.overlap(sample.time..=sample.time).is_some()
            && (self.cpus.is_empty()
                || run.knows_cpu(sample.event) && self.cpus.contains(&(sample.cpu as i32)))
    }

    /// The part of a stack that is kept, if it passes through the functions. Given both, that is all of it.
    pub(super) fn part_of(&self, machine: &Machine, frames: &[FrameId]) -> Option<(usize, usize)> {
        // A recursive function's outermost call stands for all.
        let place = |symbols: &Symbols| {
            frames
                .iter()
                .rposition(|&frame| machine.frames.with_outer(frame).any(|frame| symbols.has(machine, frame)))
        };
        Some(match (self.callers_of.is_empty(), self.callees_of.is_empty()) {
            (true, true) => (0, frames.len()),
            (false, true) => (place(&self.callers_of)?, frames.len()),
            (true, false) => (0, place(&self.callees_of)? + 1),
            (false, false) => {
                place(&self.callers_of).and(place(&self.callees_of)).map(|_| (0, frames.len()))?
            }
        })
    }

    /// Cuts a stack down to its part. False if it has none.
    pub(super) fn trim(&self, machine: &Machine, stack: &mut Stack) -> bool {
        let Some((start, end)) = self.part_of(machine, &stack.frames) else { return false };
        if self.callers_of.is_empty() && !self.callees_of.is_empty() {
            stack.cut = None;
        }
        stack.frames.truncate(end);
        stack.frames.drain(..start);
        true
    }

    pub(super) fn add_elsewhere(&mut self, event: usize, weight: u64) {
        self.weights_elsewhere.resize(self.weights_elsewhere.len().max(event + 1), 0);
        self.weights_elsewhere[event] = self.weights_elsewhere[event].saturating_add(weight);
    }

    pub(super) fn weight_elsewhere(&self, event: usize) -> u64 {
        self.weights_elsewhere.get(event).copied().unwrap_or(0)
    }

    /// Call it once the recording is read. Fails if that lacks what the selection goes by.
    pub fn check(&self, run: &Run) -> Result<()> {
        let any = |has: &dyn Fn(usize) -> bool| run.events.is_empty() || (0..run.events.len()).any(has);
        if !self.cpus.is_empty() && !any(&|event| run.knows_cpu(event)) {
            return Err(failure!("the recording does not say on which CPU a sample was taken\nRecord it with -a or --sample-cpu."));
        }
        if self.needs_stacks() && !any(&|event| run.has_stacks(event)) {
            return Err(failure!(
                "the recording has no stacks, so it knows no callers or callees\nRecord it with -g."
            ));
        }
        if self.times.is_empty() || self.overlap(self.span()).is_some() && self.last_time != 0 {
            return Ok(());
        }
        if !any(&|event| run.events[event].attr.samples(field::TIME)) {
            return Err(failure!("the recording's samples have no time\nRecord it with -T."));
        }
        if self.last_time == 0 {
            return Err(failure!("the recording has no samples"));
        }
        let [first, last, length] = [self.first_time, self.last_time, self.last_time - self.first_time]
            .map(|value| Decimal { value, unit: SECOND, decimals: 6 });
        Err(failure!(
            "--time lies outside the recording, which runs from {first} to {last}\nOr count from its start, within +0,+{length}."
        ))
    }
}

#[test]
fn ranges_are_read_as_perf_writes_them_or_from_the_start() {
    let times = |text| TimeRange::parse(text).map(|range| range.times(100 * SECOND));
    assert_eq!(times("1.5,2.000000001"), Some(3 * SECOND / 2..=2 * SECOND + 1));
    assert_eq!(times("+1,"), Some(101 * SECOND..=u64::MAX));
    assert_eq!(times(",+.5"), Some(0..=201 * SECOND / 2));
    for bad in ["", "1", "2,1", "+2,+1", "10%/2", "1,2,3", "-1,2", "+,"] {
        assert_eq!(times(bad), None, "{bad}");
    }
}
