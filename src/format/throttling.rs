//! Gives the time in which the kernel held an event back to the sample that follows.
//!
//! The kernel throttles an event that exceeds its share of `perf_event_max_sample_rate` within one tick.
//! It lets it go on at the next tick, or when its thread next runs.

use crate::event::attr::flag;
use crate::event::{Attr, Sample, MILLISECOND, SECOND};
use crate::text::mul_div;

/// A tick is at most 10 ms. After a longer pause than this, the thread slept or the CPU was idle.
const LONGEST_PAUSE: u64 = 25 * MILLISECOND;
/// After this long without throttling, the kernel has found the period that suits a frequency again.
const CALM: u64 = 100 * MILLISECOND;
const MOST_SLOTS: usize = 4096;

/// A `THROTTLE` or `UNTHROTTLE` record.
pub struct Change {
    pub is_throttle: bool,
    pub time: u64,
    /// Tells apart the events that threads have inherited.
    pub stream: u64,
    pub tid: u32,
}

/// One event on one CPU.
#[derive(Clone, Copy, Default)]
struct Slot {
    /// Of the last change.
    time: u64,
    stream: u64,
    tid: u32,
    /// What the next sample of that thread stands for too.
    pause: u64,
    resumed: u64,
    /// The period before throttling began. The kernel takes each pause for a lull, and shrinks it.
    calm_period: u64,
}

#[derive(Default)]
pub struct Throttling {
    slots: Vec<Slot>,
    /// Samples before this time must go through [`Throttling::added_weight`].
    pub until: u64,
}

impl Throttling {
    /// Returns the pause that has just ended, if a thread was running in it.
    pub fn see(&mut self, slot: usize, Change { is_throttle, time, stream, tid }: Change) -> u64 {
        let index = slot % MOST_SLOTS;
        self.slots.resize(self.slots.len().max(index + 1), Slot::default());
        let last = &mut self.slots[index];
        let since = time.saturating_sub(last.time);
        let was_running = !is_throttle && tid != 0 && stream == last.stream && since <= LONGEST_PAUSE;
        let pause = if was_running { since } else { 0 };
        if is_throttle && since > CALM {
            last.calm_period = 0;
        }
        // The sample that sets off a throttle comes after its record.
        if !is_throttle || tid != last.tid {
            (last.pause, last.resumed) = (pause, time);
        }
        (last.time, last.stream, last.tid) = (time, stream, tid);
        if tid != 0 {
            self.until = time.saturating_add(SECOND);
        }
        pause
    }

    #[inline(never)]
    pub fn added_weight(&mut self, slot: usize, sample: &Sample, attr: &Attr) -> u64 {
        let Some(slot) = self.slots.get_mut(slot % MOST_SLOTS).filter(|slot| slot.tid == sample.tid) else {
            return 0;
        };
        if slot.calm_period == 0 {
            slot.calm_period = sample.period;
        }
        let pause = std::mem::take(&mut slot.pause);
        match () {
            () if attr.is_clock() => pause,
            () if attr.has(flag::FREQ) => {
                mul_div(slot.calm_period.saturating_mul(attr.period), pause, SECOND)
            }
            () => mul_div(sample.period, pause, sample.time.saturating_sub(slot.resumed)),
        }
    }
}
