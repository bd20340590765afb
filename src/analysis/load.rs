//! What the board and eprof itself did between two readings of their counters.

use crate::event::{Status, SECOND};
use crate::text::{percent, Decimal};

pub struct Load {
    /// Percentages of the time in user space, the kernel, interrupts and idle.
    pub shares: [Decimal; 4],
    pub forks_per_second: Decimal,
    /// In percent of one CPU.
    pub own_cpu: Decimal,
    pub own_kib: u32,
}

impl Load {
    pub fn between(earlier: &Status, now: &Status) -> Load {
        let ticks = [0, 1, 2, 3].map(|share| u64::from(now.ticks[share].wrapping_sub(earlier.ticks[share])));
        let (elapsed, forks) =
            (now.clock.saturating_sub(earlier.clock), now.forks.wrapping_sub(earlier.forks));
        Load {
            shares: ticks.map(|count| percent(count, ticks.iter().sum(), 0)),
            forks_per_second: Decimal { value: u64::from(forks) * SECOND, unit: elapsed, decimals: 0 },
            own_cpu: percent(now.own_cpu.saturating_sub(earlier.own_cpu), elapsed, 1),
            own_kib: now.own_kib,
        }
    }
}
