//! Weighs the samples of `cpu-clock` on whole CPUs by the time between them.
//!
//! Time between two busy samples is busy, however long: an idle CPU would have given at least one
//! sample, so the timer was only late. That time goes to the busy samples that follow.

use crate::event::{Mode, Sample};

const MOST_CPUS: usize = 8192;

pub fn is_idle(sample: &Sample) -> bool {
    sample.tid == 0 && sample.mode == Mode::Kernel
}

#[derive(Default)]
pub struct LateTimer {
    /// The event that is corrected, if any is.
    pub event: Option<usize>,
    /// For each CPU, the time of its last sample if that was busy, and else zero.
    last_busy: Vec<u64>,
    /// Busy time that no sample has been given yet.
    unattributed: i64,
}

/// Weighs the samples of one busy thread in a row, apart from the timer so that it fits in registers.
#[derive(Clone, Copy)]
pub struct Streak {
    is_corrected: bool,
    /// Where the samples so far reach: the time of the last, or else the sum of their periods.
    end: u64,
    unattributed: i64,
}

impl Streak {
    #[inline(always)]
    pub fn weigh(&mut self, time: u64, period: u64) -> u64 {
        if !self.is_corrected {
            self.end = self.end.wrapping_add(period);
            return period;
        }
        let time = time.max(self.end);
        // Spread over many samples, so that one stall does not land on one function.
        let weight =
            period.wrapping_add(if self.unattributed < 0 { 0 } else { self.unattributed as u64 / 16 });
        self.unattributed = self.unattributed.wrapping_add((time - self.end).wrapping_sub(weight) as i64);
        self.end = time;
        weight
    }
}

impl LateTimer {
    /// The sample's weight, with its part of the time that gave no samples, and how much it has measured.
    #[inline(always)]
    pub fn weigh(&mut self, sample: &Sample) -> (u64, u64) {
        if self.event != Some(sample.event) {
            return (sample.weight, sample.weight);
        }
        let cpu = sample.cpu as usize % MOST_CPUS;
        if cpu >= self.last_busy.len() {
            self.last_busy.resize(cpu + 1, 0);
        }
        // Between samples that are thinned out, the CPU may have been idle.
        let stands_alone = is_idle(sample) || sample.thinned_out != 0;
        let last_busy =
            std::mem::replace(&mut self.last_busy[cpu], if stands_alone { 0 } else { sample.time });
        if stands_alone {
            return (sample.weight, sample.weight);
        }
        let since = if last_busy == 0 { sample.weight } else { sample.time.saturating_sub(last_busy) };
        let mut streak = Streak { is_corrected: true, end: 0, unattributed: self.unattributed };
        let weight = streak.weigh(since, sample.weight);
        self.unattributed = streak.unattributed;
        (weight, since)
    }

    /// For the samples that follow `first` in its thread and on its CPU. `None` if each must be weighed by itself.
    #[inline(always)]
    pub fn begin_streak(&self, first: &Sample) -> Option<Streak> {
        let is_corrected = self.event == Some(first.event);
        (first.tid != 0 && first.time != 0).then_some(Streak {
            is_corrected,
            end: first.time,
            unattributed: self.unattributed,
        })
    }

    /// Takes in what the [`LateTimer::begin_streak`] for `first` has weighed. Returns how much that measured.
    #[inline(always)]
    pub fn end_streak(&mut self, first: &Sample, streak: Streak) -> u64 {
        if streak.is_corrected {
            (self.last_busy[first.cpu as usize % MOST_CPUS], self.unattributed) =
                (streak.end, streak.unattributed);
        }
        streak.end.wrapping_sub(first.time)
    }

    /// For a gap that is no late timer's. Returns the time that it had taken for one, and not given out yet.
    pub fn interrupt(&mut self) -> u64 {
        self.last_busy.fill(0);
        std::mem::take(&mut self.unattributed).max(0) as u64
    }
}
