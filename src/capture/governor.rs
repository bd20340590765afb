//! Keeps eprof's own cost within a twentieth of the machine, by lowering a rate that the user did not name.

use super::queue::Queue;
use crate::event::attr::flag;
use crate::event::{Attr, SECOND};
use crate::text::mul_div;

/// In thousandths of all CPUs.
const MOST_COST: u32 = 50;
/// Below this, twice the rate still fits.
const SPARE_COST: u32 = 20;
/// What a new rate aims at.
const AIMED_COST: u32 = 40;
/// The cost that is left then is that of following processes, which no rate changes.
const MOST_SLOWDOWN: u32 = 16;

/// For a session's first event.
pub struct Governor {
    attr: Attr,
    is_on_cpus: bool,
    may_lower: bool,
    /// The rate is the event's own, divided by this.
    slowdown: u32,
    cpus: u32,
    /// The clock and eprof's CPU time at the last look.
    looked: (u64, u64),
    /// That of the second before it, unless the rate has changed since.
    last_cost: Option<u32>,
}

impl Governor {
    pub fn new(attr: Attr, keeps_rate: bool, is_on_cpus: bool, cpus: usize, now: u64) -> Governor {
        // Samples that state their own period cannot stand for others.
        let may_lower = !keeps_rate && (is_on_cpus || !attr.has(flag::FREQ));
        Governor {
            attr,
            is_on_cpus,
            may_lower,
            slowdown: 1,
            cpus: cpus as u32,
            looked: (now, 0),
            last_cost: None,
        }
    }

    /// Call it at least once a second.
    pub fn steer(&mut self, now: u64, queue: &Queue) {
        if now - self.looked.0 < SECOND {
            return;
        }
        let before = self.slowdown;
        if let Some(cost) = self.look(now, crate::sys::own_cpu_time()) {
            let outcome = match self.may_lower {
                true => {
                    ", so it samples less often for a time, and weighs the samples to match; -F keeps a rate"
                }
                false => " at this rate; -F sets a lower one",
            };
            note_once!("sampling takes {}.{}% of the machine{outcome}", cost / 10, cost % 10);
        }
        if self.slowdown != before && !queue.slow_down(&self.attr, self.slowdown, self.is_on_cpus) {
            self.slowdown = before;
        }
    }

    /// Sets `slowdown`, and returns the cost if that is too high. It takes two seconds in a row, since a
    /// program's symbols are read only once, and a lower rate would not spare that.
    fn look(&mut self, now: u64, own_cpu_time: u64) -> Option<u32> {
        let (then, used) = std::mem::replace(&mut self.looked, (now, own_cpu_time));
        let cost = mul_div(own_cpu_time - used, 1000, now - then) as u32 / self.cpus.max(1);
        let last_cost = self.last_cost.replace(cost)?;
        let (least, before) = (cost.min(last_cost), self.slowdown);
        let greatest = cost.max(last_cost);
        if self.may_lower && (least > MOST_COST || greatest < SPARE_COST) {
            let cost = if least > MOST_COST { least } else { greatest };
            self.slowdown = (before * cost).div_ceil(AIMED_COST).clamp(1, MOST_SLOWDOWN);
        }
        if self.slowdown != before {
            self.last_cost = None;
        }
        (least > MOST_COST).then_some(least)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The slowdown after each second on two CPUs, given what each would cost at the full rate.
    fn slowdowns(may_lower: bool, percents: &[u64]) -> Vec<u32> {
        let (mut governor, mut used) = (Governor::new(Attr::default(), !may_lower, true, 2, 0), 0);
        let second = |(second, percent): (u64, &u64)| {
            used += 2 * percent * SECOND / 100 / u64::from(governor.slowdown);
            governor.look(second * SECOND, used);
            governor.slowdown
        };
        (1..).zip(percents).map(second).collect()
    }

    #[test]
    fn one_dear_second_changes_nothing() {
        assert_eq!(slowdowns(true, &[40, 4, 5, 30, 1, 1]), [1; 6]);
    }

    #[test]
    fn the_rate_follows_the_cost_down_and_up_again() {
        assert_eq!(slowdowns(true, &[15, 15, 15, 15, 6, 6, 1, 1]), [1, 4, 4, 4, 4, 2, 2, 1]);
        assert_eq!(slowdowns(true, &[100; 6]), [1, 16, 16, 16, 16, 16]);
    }

    #[test]
    fn a_named_rate_stays_and_its_cost_is_told() {
        assert_eq!(slowdowns(false, &[15; 4]), [1; 4]);
        let mut governor = Governor::new(Attr::default(), true, true, 1, 0);
        assert_eq!(
            [governor.look(SECOND, SECOND / 5), governor.look(2 * SECOND, SECOND * 3 / 10)],
            [None, Some(100)]
        );
    }
}
