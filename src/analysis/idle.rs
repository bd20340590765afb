//! Makes the shares of `cpu-clock` on whole CPUs shares of elapsed time.
//!
//! On a tickless idle CPU the kernel throttles the event, so idle time goes missing from the samples.
//! Time between two busy samples is busy, however long: an idle CPU would have given at least one
//! sample before it was throttled, so the timer was only late. That time goes to the busy samples
//! that follow. All other time is idle.

use crate::event::attr::{flag, kind};
use crate::event::{event_names, Attr, Mode, Sample};

const MOST_CPUS: usize = 8192;

#[derive(Clone, Copy, Default)]
struct Totals {
    busy_time: u64,
    idle_samples: u64,
    /// Time of which nothing is known, since its samples were lost or left out.
    unknown_time: u64,
}

#[derive(Default)]
pub struct IdleClock {
    /// The event that is corrected, if any is.
    pub event: Option<usize>,
    period: u64,
    cpus: u64,
    /// With `:u` or `:k`, a pause between two samples may be anything.
    is_partial: bool,

    /// For each CPU, the time of its last sample if that was busy, and else zero.
    last_busy: Vec<u64>,
    /// Busy time that no sample has been given yet.
    unattributed: i64,
    pending: Totals,
    settled: Totals,
    settled_elapsed: u64,
    taken_elapsed: u64,
    has_status: bool,
    /// The times of the first and last sample since the last status.
    span: (u64, u64),
}

/// Weighs the samples of one busy thread in a row, apart from the clock so that it fits in registers.
#[derive(Clone, Copy)]
pub struct Streak {
    is_corrected: bool,
    last_busy: u64,
    unattributed: i64,
}

impl Streak {
    #[inline(always)]
    pub fn weigh(&mut self, time: u64, period: u64) -> u64 {
        if !self.is_corrected {
            return period;
        }
        let time = time.max(self.last_busy);
        // Spread over many samples, so that one stall does not land on one function.
        let weight =
            period.wrapping_add(if self.unattributed < 0 { 0 } else { self.unattributed as u64 / 16 });
        self.unattributed =
            self.unattributed.wrapping_add((time - self.last_busy).wrapping_sub(weight) as i64);
        self.last_busy = time;
        weight
    }
}

impl IdleClock {
    pub fn offer(&mut self, event: usize, attr: &Attr, whole_cpus: u64) {
        let is_cpu_clock =
            (attr.kind, attr.config) == (kind::SOFTWARE, event_names::CPU_CLOCK) && !attr.has(flag::FREQ);
        if is_cpu_clock && whole_cpus != 0 && self.event.is_none() {
            (self.event, self.period, self.cpus) = (Some(event), attr.period, whole_cpus);
            self.is_partial = attr.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER);
        }
    }

    /// Returns the sample's weight, with its part of the time that a late timer left without samples.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub fn weigh(&mut self, sample: &Sample) -> u64 {
        if !matches!(self.event, Some(event) if event == sample.event) {
            return sample.weight;
        }
        let cpu = sample.cpu as usize % MOST_CPUS;
        if cpu >= self.last_busy.len() {
            self.last_busy.resize(cpu + 1, 0);
        }
        self.span = (if self.span.0 == 0 { sample.time } else { self.span.0 }, sample.time);
        // The time of the samples that are thinned out is counted when they are reported lost.
        let is_thinned = sample.thinned_out != 0;
        let is_idle = sample.tid == 0 && sample.mode == Mode::Kernel;
        let last_busy = std::mem::replace(
            &mut self.last_busy[cpu],
            if is_idle || self.is_partial || is_thinned { 0 } else { sample.time },
        );
        if is_idle {
            self.pending.idle_samples += 1;
            return sample.weight;
        }
        let since =
            if last_busy == 0 || is_thinned { self.period } else { sample.time.saturating_sub(last_busy) };
        self.pending.busy_time = self.pending.busy_time.wrapping_add(since);
        let mut streak = Streak { is_corrected: true, last_busy: 0, unattributed: self.unattributed };
        let late = streak.weigh(since, self.period).wrapping_sub(self.period);
        self.unattributed = streak.unattributed;
        sample.weight.wrapping_add(if is_thinned {
            late.wrapping_mul(u64::from(sample.thinned_out) + 1)
        } else {
            late
        })
    }

    /// For the samples that follow `first` in its thread and on its CPU. `None` if each must be weighed by itself.
    #[inline(always)]
    pub fn begin_streak(&self, first: &Sample) -> Option<Streak> {
        let is_corrected = self.event == Some(first.event);
        let is_busy = first.tid != 0 && first.time != 0 && !self.is_partial;
        (is_busy || !is_corrected).then_some(Streak {
            is_corrected,
            last_busy: first.time,
            unattributed: self.unattributed,
        })
    }

    /// Takes in what the [`IdleClock::begin_streak`] for `first` has weighed.
    #[inline(always)]
    pub fn end_streak(&mut self, first: &Sample, streak: Streak) {
        if streak.is_corrected {
            self.pending.busy_time = self.pending.busy_time.wrapping_add(streak.last_busy - first.time);
            self.last_busy[first.cpu as usize % MOST_CPUS] = streak.last_busy;
            (self.span.1, self.unattributed) = (streak.last_busy, streak.unattributed);
        }
    }

    /// The sample's time counts as neither busy nor idle.
    #[inline(never)]
    pub fn leave_out(&mut self, sample: &Sample) {
        let (before, unattributed) = (self.pending, self.unattributed);
        self.weigh(sample);
        self.unattributed = unattributed;
        let time = self.pending.busy_time.wrapping_sub(before.busy_time);
        self.pending = Totals { unknown_time: before.unknown_time.saturating_add(time), ..before };
    }

    pub fn lose(&mut self, samples: u64) {
        self.pending.unknown_time =
            self.pending.unknown_time.saturating_add(samples.saturating_mul(self.period));
        self.last_busy.fill(0);
    }

    /// The first status tells where the samples begin, which is not zero in a stream that is joined late.
    pub fn see_status(&mut self, elapsed: u64) {
        if !std::mem::replace(&mut self.has_status, true) && self.span == (0, 0) {
            self.taken_elapsed = elapsed;
        }
        self.settle(elapsed)
    }

    /// All samples up to `elapsed` have been seen.
    fn settle(&mut self, elapsed: u64) {
        let (pending, settled) = (std::mem::take(&mut self.pending), &mut self.settled);
        settled.busy_time = settled.busy_time.saturating_add(pending.busy_time);
        settled.idle_samples += pending.idle_samples;
        settled.unknown_time = settled.unknown_time.saturating_add(pending.unknown_time);
        (self.settled_elapsed, self.span) = (elapsed, (0, 0));
    }

    /// For a recording that was cut after its last status.
    pub fn settle_rest(&mut self) {
        self.settle(self.settled_elapsed.saturating_add(self.span.1.saturating_sub(self.span.0)));
    }

    /// The weight that idle time lacks, since the last call.
    pub fn take_missing(&mut self) -> u64 {
        let totals = std::mem::take(&mut self.settled);
        let elapsed = self
            .settled_elapsed
            .saturating_sub(std::mem::replace(&mut self.taken_elapsed, self.settled_elapsed));
        let idle_time = elapsed
            .saturating_mul(self.cpus)
            .saturating_sub(totals.unknown_time)
            .saturating_sub(totals.busy_time);
        let missing = idle_time.saturating_sub(totals.idle_samples.saturating_mul(self.period));
        // Each CPU is somewhere within a period at either end.
        if missing > self.period.saturating_mul(self.cpus).saturating_mul(2) {
            missing
        } else {
            0
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The busy share in percent, after three seconds with samples at these milliseconds.
    fn busy_share(idle: impl Iterator<Item = u64>, busy: impl Iterator<Item = u64>) -> u64 {
        let mut clock = IdleClock::default();
        clock.offer(0, &Attr { kind: kind::SOFTWARE, period: 1_000_000, ..Attr::default() }, 1);
        let mut samples: Vec<(u64, u32)> =
            idle.map(|time| (time, 0)).chain(busy.map(|time| (time, 7))).collect();
        samples.sort();
        let (mut busy, mut all) = (0, 0);
        for &(time, tid) in &samples {
            let weight = clock.weigh(&Sample {
                mode: Mode::Kernel,
                weight: 1_000_000,
                tid,
                time: (time + 1) * 1_000_000,
                ..Sample::default()
            });
            (busy, all) = (busy + if tid != 0 { weight } else { 0 }, all + weight);
        }
        clock.settle(3_000_000_000);
        (busy * 200 / (all + clock.take_missing())).div_ceil(2)
    }

    #[test]
    fn throttled_idle_time_counts() {
        assert_eq!(busy_share(0..400, 2000..3000), 33);
        assert_eq!(busy_share(1000..1400, 0..1000), 33);
        assert_eq!(busy_share(0..2000, 2000..3000), 33);
    }

    #[test]
    fn a_late_timer_is_not_idleness() {
        assert_eq!(busy_share(0..0, (0..3000).step_by(2)), 100);
        assert_eq!(busy_share(0..400, (2000..3000).step_by(2)), 33);
        assert_eq!(busy_share(0..2000, (2000..3000).step_by(2)), 33);
    }
}
