//! When a file changed, on the monotonic clock. Its times are the wall clock's, which may be set at any
//! moment, and on 32-bit boards their seconds arrive cut to 32 bits.

use crate::sys::{self, MILLISECOND, SECOND};

/// Two readings of the clocks are never quite simultaneous.
const SMALLEST_STEP: u64 = 100 * MILLISECOND;
const MOST_SETTINGS: usize = 8;
/// The seconds wrap at 2^32.
const WRAP: u64 = SECOND << 32;

/// How the wall clock stood against the monotonic one, between two steps.
#[derive(Clone, Copy)]
struct Setting {
    offset: u64,
    /// It began after the first, and was last seen at the second.
    after: u64,
    seen: u64,
}

#[derive(Default)]
pub struct ClockHistory(Vec<Setting>);

impl ClockHistory {
    /// Call it often: a step is placed no more exactly than between two calls.
    pub fn observe(&mut self) {
        self.see(sys::wall_clock(), sys::now());
    }

    fn see(&mut self, wall: u64, now: u64) {
        let offset = (wall % WRAP + WRAP - now) % WRAP;
        match self.0.last_mut() {
            Some(last) if last.offset.abs_diff(offset) < SMALLEST_STEP => {
                (last.offset, last.seen) = (offset, now)
            }
            last => {
                let after = last.map_or(0, |last| last.seen);
                self.0.push(Setting { offset, after, seen: now });
                self.0.drain(..self.0.len().saturating_sub(MOST_SETTINGS));
            }
        }
    }

    /// Whether a file's time may lie between the monotonic `time` and the last [`ClockHistory::observe`].
    pub fn is_after(&self, (seconds, nanoseconds): (i64, i64), time: u64) -> bool {
        let wall = u64::from(seconds as u32) * SECOND + nanoseconds as u64 % SECOND;
        self.0.iter().enumerate().any(|(index, setting)| {
            let changed = (wall + WRAP - setting.offset) % WRAP;
            let until = self.0.get(index + 1).unwrap_or(setting).seen;
            changed > time.max(setting.after) && changed <= until
        })
    }
}

#[test]
fn a_change_is_placed_in_any_year_and_across_steps() {
    const IN_2040: u64 = 2_208_988_800;
    // As a 32-bit `stat` gives it.
    let stamp = |seconds: u64| (i64::from(seconds as i32), 0);
    for (before, after) in
        [(0, IN_2040), (IN_2040, 1000), (IN_2040, IN_2040 + 3600), (1_700_000_000, 5_000_000_000)]
    {
        // The clock reads `before` at boot, and is set between seconds 20 and 22, to what makes that `after`.
        let mut clock = ClockHistory::default();
        for second in [10, 20, 22, 30] {
            clock.see((if second < 21 { before } else { after } + second) * SECOND, second * SECOND);
        }
        let mapped = 12 * SECOND;
        assert!(!clock.is_after(stamp(before + 11), mapped), "{before}");
        assert!(clock.is_after(stamp(before + 13), mapped), "{before}");
        assert!(clock.is_after(stamp(after + 25), mapped), "{before}");
        assert!(!clock.is_after(stamp(after + 25), 26 * SECOND), "{before}");
        assert!(!clock.is_after(stamp(after + 15), mapped), "the clock never read that");
        assert!(!clock.is_after(stamp(after + 500), mapped), "a file from the future");
    }
}
