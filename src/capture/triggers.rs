//! The conditions on which the flight recorder writes a snapshot.

use crate::event::SECOND;
use crate::text::Decimal;

/// A condition that has fired must be absent for this long before it fires again, so that one incident
/// does not push out the snapshots of others.
const QUIET: u64 = 10 * SECOND;
/// A CPU that is idle for at most one tick in this many counts as busy.
const BUSY_ONE_IN: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    /// One CPU is busy for so long.
    Busy(u64),
    /// Fewer bytes are available.
    LowMemory(u64),
    /// A thread waits so long for a CPU.
    Delay(u64),
}

/// What the machine did since the last look.
#[derive(Default)]
pub struct Look {
    pub time: u64,
    /// Each online CPU's number, and its ticks since boot: user, kernel, interrupts and idle.
    pub ticks: Vec<(usize, [u32; 4])>,
    pub available: Option<u64>,
    pub longest_delay: u64,
}

#[derive(Clone, Copy, Default)]
struct Cpu {
    ticks: [u32; 4],
    /// The last look at which it had been idle.
    rested: Option<u64>,
}

pub struct Triggers {
    /// Each with the time from which it may fire.
    conditions: Vec<(Condition, u64)>,
    cpus: Vec<Cpu>,
}

impl Triggers {
    pub fn new(conditions: &[Condition]) -> Triggers {
        Triggers {
            conditions: conditions.iter().map(|&condition| (condition, 0)).collect(),
            cpus: Vec::new(),
        }
    }

    /// Call it about once a second. Says what has happened, if that calls for a snapshot.
    pub fn check(&mut self, longest_delay: u64) -> Option<String> {
        if self.conditions.is_empty() {
            return None;
        }
        let mut look = Look {
            time: crate::sys::now(),
            available: crate::sys::memory::available(),
            longest_delay,
            ..Look::default()
        };
        super::facts::status(0, &mut |number, ticks| look.ticks.push((number, ticks)));
        self.see(&look)
    }

    fn see(&mut self, look: &Look) -> Option<String> {
        let (mut busy_time, mut busiest) = (0, 0);
        for &(number, ticks) in &look.ticks {
            self.cpus.resize(self.cpus.len().max(number + 1), Cpu::default());
            let cpu = &mut self.cpus[number];
            let passed = |index: usize| (ticks[index].wrapping_sub(cpu.ticks[index]) as i32).max(0) as u32;
            let busy = passed(0).saturating_add(passed(1)).saturating_add(passed(2));
            let rested = cpu
                .rested
                .filter(|_| busy != 0 && passed(3) <= busy / (BUSY_ONE_IN - 1))
                .unwrap_or(look.time);
            *cpu = Cpu { ticks, rested: Some(rested) };
            (busy_time, busiest) = (busy_time, busiest).max((look.time - rested, number));
        }
        let (mut reason, seconds) = (None, |value, decimals| Decimal { value, unit: SECOND, decimals });
        for (condition, armed_from) in &mut self.conditions {
            let holds = match *condition {
                Condition::Busy(time) if busy_time >= time => {
                    format!("CPU {busiest} being busy for {} s", seconds(busy_time, 1))
                }
                Condition::LowMemory(least) => match look.available.filter(|&bytes| bytes < least) {
                    Some(bytes) => format!("only {} KiB being available", bytes >> 10),
                    None => continue,
                },
                Condition::Delay(time) if look.longest_delay >= time => {
                    format!("a delay of {} s", seconds(look.longest_delay, 4))
                }
                _ => continue,
            };
            if std::mem::replace(armed_from, look.time + QUIET) <= look.time {
                reason = Some(holds);
            }
        }
        reason
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which it fires, where `change` says what happens in each.
    fn firings(condition: Condition, change: &dyn Fn(u64, &mut Look)) -> Vec<u64> {
        let mut triggers = Triggers::new(&[condition]);
        let mut look = Look { ticks: vec![(0, [u32::MAX - 500; 4]), (1, [0; 4])], ..Look::default() };
        let fires = |&second: &u64| {
            (look.time, look.available, look.longest_delay) = (second * SECOND, Some(8 << 20), 0);
            change(second, &mut look);
            triggers.see(&look).is_some()
        };
        (1..60).filter(fires).collect()
    }

    #[test]
    fn one_busy_cpu_fires_once_for_each_incident() {
        let load = |second, look: &mut Look| {
            let busy = if matches!(second, 3..=5 | 10..=30 | 45..) { 95 } else { 60 };
            for (cpu, busy) in [(0, busy), (1, 0)] {
                let ticks = &mut look.ticks[cpu].1;
                (ticks[0], ticks[3]) = (ticks[0].wrapping_add(busy), ticks[3].wrapping_add(100 - busy));
            }
        };
        assert_eq!(firings(Condition::Busy(5 * SECOND), &load), [14, 49]);
    }

    #[test]
    fn a_condition_that_flickers_is_one_incident() {
        let is_bad = |second| matches!(second, 5 | 9 | 15 | 40);
        let memory = |second, look: &mut Look| {
            look.available = look.available.map(|all| all >> u8::from(is_bad(second)))
        };
        assert_eq!(firings(Condition::LowMemory(5 << 20), &memory), [5, 40]);
        let delay = |second, look: &mut Look| look.longest_delay = 19 + u64::from(is_bad(second));
        assert_eq!(firings(Condition::Delay(20), &delay), [5, 40]);
    }
}
