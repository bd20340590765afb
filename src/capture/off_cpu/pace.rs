//! Bounds the cost of stacks, by choosing how many switches get one.
//!
//! The kernel's own steering towards a frequency would not do. It takes two switches in quick succession
//! for a flood, and steers back only while the thread runs.

use crate::event::{MILLISECOND, SECOND};
use crate::text::mul_div;

/// One switch in so many gets a stack. Each has an event of its own, because a new period does not reach
/// the threads that have inherited an event. They are prime, so as not to beat with a program's cycle.
pub const PERIODS: [u32; 3] = [1, 13, 97];
const STACKS_PER_SECOND: u64 = 80;
/// A calm time saves up this many for a burst.
const MOST_SAVED: i64 = 600;
/// Switches or wake-ups a second. From here on, not even a burst gets every stack, or its wakers.
const FLOOD: u64 = 2500;
/// A rate is taken over this many switches, or this time.
const WINDOW_SWITCHES: u64 = 48;
pub const WINDOW: u64 = 50 * MILLISECOND;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Setting {
    /// An index into [`PERIODS`].
    pub tier: usize,
    pub skips_wakers: bool,
}

#[derive(Default)]
pub struct Pace {
    /// Since the window began.
    pub switches: u64,
    pub stacks: u64,
    pub wakeups: u64,
    pub setting: Setting,
    /// Switches a second, in the last window.
    pub rate: u64,
    window_start: u64,
    /// In billionths of a stack.
    spent: i64,
    skips_wakers_until: u64,
}

impl Pace {
    pub fn new(now: u64) -> Pace {
        Pace { window_start: now, ..Pace::default() }
    }

    /// Chooses the setting, from what has been counted up to `now`.
    pub fn choose(&mut self, now: u64) {
        let elapsed = now.saturating_sub(self.window_start);
        if elapsed < WINDOW && self.switches < WINDOW_SWITCHES || elapsed == 0 {
            return;
        }
        self.rate = mul_div(self.switches, SECOND, elapsed);
        let earned = (elapsed.min(10 * SECOND) * STACKS_PER_SECOND) as i64;
        let most = MOST_SAVED * SECOND as i64;
        self.spent = (self.spent + (self.stacks * SECOND) as i64 - earned).clamp(0, 2 * most);
        // Going back to every switch while little is saved would only flip to and fro.
        let may_take_all = self.spent < if self.setting.tier == 0 { most } else { most / 2 };
        self.setting.tier = match () {
            _ if self.rate > FLOOD || self.spent > most * 3 / 2 => 2,
            _ if may_take_all => 0,
            _ => 1,
        };
        if self.setting.tier == 2
            || self.wakeups > WINDOW_SWITCHES && mul_div(self.wakeups, SECOND, elapsed) > FLOOD
        {
            self.skips_wakers_until = now + SECOND / 4;
        }
        self.setting.skips_wakers = now < self.skips_wakers_until;
        self.begin_window(now);
    }

    pub fn begin_window(&mut self, now: u64) {
        (self.window_start, self.switches, self.stacks, self.wakeups) = (now, 0, 0, 0);
    }
}

#[test]
fn stacks_stay_near_their_rate_and_a_burst_gets_them_all() {
    let run = |rate: u64, seconds: u64| {
        let (mut pace, mut stacks) = (Pace::new(0), 0);
        for window in 1..=seconds * SECOND / WINDOW {
            pace.switches = rate * WINDOW / SECOND;
            pace.stacks = pace.switches.div_ceil(PERIODS[pace.setting.tier].into());
            stacks += pace.stacks;
            pace.choose(window * WINDOW);
        }
        (stacks / seconds, pace.setting)
    };
    assert_eq!(run(80, 100), (80, Setting::default()));
    assert_eq!(run(600, 1), (600, Setting::default()));
    for rate in [400, 1000, 2400, 20_000] {
        let (stacks, setting) = run(rate, 100);
        assert!((70..100.max(rate * 12 / 1000)).contains(&stacks), "{stacks} at {rate}");
        assert!(setting.skips_wakers || rate < 20_000);
    }
}
