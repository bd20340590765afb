//! Bounds the cost of a deluge of switches, in which even the kernel's records of them are too dear.
//!
//! The records are then on only in short windows. Each window's times are stretched to reach halfway into the
//! gaps around it, so that all else works as it does without gaps, and a thread's times add up to its life.

use crate::event::MILLISECOND;
use crate::text::mul_div;
use std::ops::Range;

/// Switches a second. It has to last, because the last gap of a deluge is partly counted as deluge.
const DELUGE: u64 = 10_000;
const SHORTEST_DELUGE: u64 = 300 * MILLISECOND;
pub const OPEN: u64 = 4 * MILLISECOND;
/// The mean. Gaps vary, so as not to beat with a program's cycle.
const GAP: u64 = 36 * MILLISECOND;
/// The length of a shorter wait is mostly made by stretching.
pub const SHORTEST_MEASURED: u64 = 4 * (OPEN + GAP);
const SCALE_BITS: u32 = 12;

#[derive(Default)]
pub struct Windows {
    /// When the next one opens. `None` while the records are on all the time.
    pub due: Option<u64>,
    /// The deluge is over, so the next one stays open.
    pub is_last: bool,
    /// Of the last one. Switches outside it do not count, since the CPUs' records start and stop one by one.
    open: Option<Range<u64>>,
    pub stretched: Range<u64>,
    scale: u64,
    calm_until: u64,
}

impl Windows {
    /// Takes the rate of switches up to `now`, while there are no gaps. Returns whether the first gap begins.
    pub fn see_rate(&mut self, rate: u64, now: u64) -> bool {
        if rate < DELUGE || self.calm_until == 0 {
            self.calm_until = now;
        }
        let begins = now - self.calm_until >= SHORTEST_DELUGE;
        if begins {
            (self.due, self.is_last, self.open) = (Some(now + OPEN), false, Some(now..now));
            self.stretched = now..now;
        }
        begins
    }

    /// Takes a window whose records come next.
    pub fn add(&mut self, open: Range<u64>) {
        let gap = GAP / 2 + (open.end >> 4).wrapping_mul(0x9e37_79b9) % GAP;
        self.stretched = self.stretched.end..(open.end + gap / 2).max(self.stretched.end);
        self.scale =
            mul_div(self.stretched.end - self.stretched.start, 1 << SCALE_BITS, open.end - open.start);
        (self.due, self.open) = (Some(open.end + gap), Some(open));
    }

    /// Takes the number of switches in the last window.
    pub fn see_switches(&mut self, switches: u64) {
        let length = self.open.as_ref().map_or(0, |open| open.end - open.start);
        self.is_last = switches * 1000 * MILLISECOND < length * (DELUGE / 2);
    }

    /// From `now` on there are no gaps.
    pub fn end(&mut self, now: u64) {
        (self.due, self.open, self.calm_until) = (None, Some(now..u64::MAX), now);
    }

    #[inline(always)]
    pub fn is_watched(&self, time: u64) -> bool {
        self.open.as_ref().is_none_or(|open| open.contains(&time))
    }

    #[inline(always)]
    pub fn stretch(&self, time: u64) -> u64 {
        match &self.open {
            Some(open) if self.due.is_some() && time >= open.end => self.stretched.end,
            Some(open) if self.due.is_some() => {
                self.stretched.start + ((time.saturating_sub(open.start) * self.scale) >> SCALE_BITS)
            }
            _ => time,
        }
    }
}

#[test]
fn windows_begin_in_a_lasting_deluge_and_their_stretched_times_leave_no_hole() {
    let (mut windows, start) = (Windows::default(), 1000 * MILLISECOND);
    let rates = [50_000, 50_000, 50_000, 900, 50_000, 50_000, 50_000];
    let begins = rates
        .iter()
        .zip(0..)
        .position(|(&rate, step)| windows.see_rate(rate, start + step * 100 * MILLISECOND));
    assert_eq!(begins, Some(6));
    let (first, mut reached, mut watched) = (windows.stretched.end, windows.stretched.end, 0);
    for _ in 0..1000 {
        let opens = windows.due.unwrap();
        windows.add(opens..opens + OPEN);
        assert!(
            !windows.is_watched(opens - 1) && windows.is_watched(opens) && !windows.is_watched(opens + OPEN)
        );
        assert_eq!(windows.stretch(opens), reached);
        reached = windows.stretch(opens + OPEN);
        assert!(reached - windows.stretch(opens + OPEN - 1) < 10_000 && reached - opens < OPEN + GAP);
        watched += OPEN;
    }
    assert!((9..=10).contains(&((reached - first) / watched)));
    windows.see_switches(100);
    assert!(!windows.is_last);
    windows.see_switches(10);
    assert!(windows.is_last);
    windows.end(reached + GAP);
    assert!(windows.is_watched(u64::MAX - 1) && windows.stretch(reached + 2 * GAP) == reached + 2 * GAP);
}
