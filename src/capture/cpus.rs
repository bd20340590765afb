//! Keeps the kernel's accounts of the CPUs that are sampled as a whole, as they go offline and come online.

use super::facts;
use super::hotplug::{Change, CpuEvent, Hotplug};
use super::queue::Queue;
use super::target::Scope;
use crate::event::{Status, CLOCK_TICK, MILLISECOND};
use crate::sys::perf::Kernel;
use crate::text::mul_div;
use std::sync::Arc;

/// Clock ticks since boot.
#[derive(Clone, Copy, Default)]
struct Ticks {
    busy: u32,
    idle: u32,
}

impl Ticks {
    fn of([user, kernel, interrupts, idle]: [u32; 4]) -> Ticks {
        Ticks { busy: user.wrapping_add(kernel).wrapping_add(interrupts), idle }
    }
}

#[derive(Clone, Copy, Default)]
struct Cpu {
    /// At the last reading and at this one. `None` while it is offline.
    before: Option<Ticks>,
    now: Option<Ticks>,
    /// How long its event had been enabled at the last reading.
    enabled: u64,
}

pub struct Cpus {
    pub hotplug: Arc<Hotplug>,
    /// What that has seen since the last reading.
    changes: Vec<Change>,
    /// By number.
    all: Vec<Cpu>,
    pub last: Status,
}

impl Cpus {
    pub fn new(kernel: &'static dyn Kernel, events: Vec<CpuEvent>, scope: &Scope, queue: Queue) -> Cpus {
        let cpus =
            if events.is_empty() { Vec::new() } else { [&scope.cpus[..], &scope.offline_cpus].concat() };
        let hotplug = Arc::new(Hotplug { kernel, events, cpus, queue, changes: Default::default() });
        Cpus { hotplug, changes: Vec::new(), all: Vec::new(), last: Status::default() }
    }

    pub fn follow_changes(&self) {
        if self.hotplug.cpus.iter().any(|&cpu| cpu != 0) {
            self.hotplug.clone().follow();
        }
    }

    pub fn have_changed(&mut self) -> bool {
        if self.changes.is_empty() {
            self.changes = self.hotplug.take_changes();
        }
        !self.changes.is_empty()
    }

    fn cpu(&mut self, number: usize) -> &mut Cpu {
        self.all.resize(self.all.len().max(number + 1), Cpu::default());
        &mut self.all[number]
    }

    /// The counters after `elapsed` of sampling. While that `goes_on`, events that have ended are replaced.
    pub fn status(&mut self, elapsed: u64, goes_on: bool) -> Status {
        let status = facts::status(self.hotplug.kernel.page_size(), &mut |number, ticks| {
            self.cpu(number).now = Some(Ticks::of(ticks));
        });
        self.account(Status { elapsed, ..status }, goes_on)
    }

    pub(super) fn account(&mut self, read: Status, goes_on: bool) -> Status {
        self.have_changed();
        let (last, hotplug, changes) = (self.last, &*self.hotplug, &mut self.changes);
        let (sampled, passed) = (read.elapsed.saturating_sub(last.elapsed), read.clock - last.clock);
        let mut status = Status { cpu_time: last.cpu_time, idle_time: last.idle_time, ..read };
        // Only the sum for all CPUs tells how long those that changed were busy.
        let mut busy_on_changed = Ticks::of(read.ticks).busy.wrapping_sub(Ticks::of(last.ticks).busy);
        for (cpu, number) in self.all.iter_mut().zip(0..) {
            let (Cpu { before, now, enabled }, is_sampled) = (*cpu, hotplug.cpus.contains(&number));
            let mut has_changed = changes.iter().any(|change| change.0 == number);
            let now_enabled = if is_sampled { hotplug.queue.time_enabled(number) } else { None };
            // Suspending takes CPUs offline and back without a word.
            let has_ended = now_enabled
                .is_none_or(|time| time == enabled && passed > 100 * MILLISECOND && last.clock != 0);
            if is_sampled && now.is_some() && has_ended && goes_on && !has_changed {
                changes.push((number, Some(hotplug.reopen(number))));
                has_changed = true;
            }
            *cpu = Cpu { before: now, now: None, enabled: now_enabled.unwrap_or(0) };
            match before.zip(now) {
                Some((before, now)) if !has_changed => {
                    busy_on_changed = busy_on_changed.wrapping_sub(now.busy.wrapping_sub(before.busy));
                    if is_sampled {
                        let idle = (now.idle.wrapping_sub(before.idle) as i32).max(0) as u64 * CLOCK_TICK;
                        status.cpu_time += sampled;
                        // The last reading may come long after sampling has stopped.
                        status.idle_time += if goes_on { idle } else { mul_div(idle, sampled, passed) };
                    }
                }
                None if is_sampled && before.is_some() && !has_changed => changes.push((number, None)),
                _ => {}
            }
        }
        status.hotplugs = last.hotplugs + changes.len() as u32;
        if !changes.is_empty() && last.clock != 0 {
            status.cpu_time += (busy_on_changed as i32).max(0) as u64 * CLOCK_TICK;
        }
        for (cpu, opened) in std::mem::take(changes) {
            match opened {
                Some(Ok(())) => note_once!("CPU {cpu} came online; eprof follows such changes"),
                Some(Err(error)) => note_once!("CPU {cpu} came online, and is not sampled: {error}"),
                None => {}
            }
        }
        self.last = status;
        status
    }

    /// For tests, which have no `/proc` of their own.
    #[cfg(test)]
    pub(super) fn set_ticks(&mut self, number: usize, busy: u32, idle: u32) {
        self.cpu(number).now = Some(Ticks { busy, idle });
    }
}
