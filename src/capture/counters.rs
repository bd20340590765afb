//! Events that are counted and not sampled.

use super::event::Event;
use super::negotiate::{self, Refusal};
use super::procfs::Stat;
use super::target::{online_cpus, Scope, Thread};
use crate::event::attr::{flag, kind, read_format};
use crate::event::{event_names, Attr, Count, SECOND};
use crate::message::{Cause, Result};
use crate::sys::perf::{EventFd, Kernel, Slot};
use crate::sys::MAY_MIX_CORES;

struct Counter {
    /// Empty if this machine does not have the event.
    fds: Vec<(Slot, EventFd)>,
    /// How many at the start count the event; the rest stand in on CPUs that lack its PMU.
    real: usize,
    last: Count,
}

pub struct Counters {
    list: Vec<Counter>,
    scope: Scope,
    /// For each event, whether the kernel's share had to be left out.
    pub is_user_only: Vec<bool>,
}

/// What `perf stat` counts unless told otherwise.
pub fn default_events(scope: &Scope) -> Vec<Event> {
    let clock = if scope.is_whole_cpus() { "cpu-clock" } else { "task-clock" };
    [clock, "cs", "migrations", "faults", "cycles", "instructions", "branches", "branch-misses"]
        .iter()
        .filter_map(|name| event_names::lookup(name))
        .map(|(kind, config)| Event::generic(kind, config))
        .collect()
}

/// Whether the event can be counted for this process.
pub fn try_event(kernel: &'static dyn Kernel, event: &Event) -> std::result::Result<(), Refusal> {
    let own = Thread { pid: 0, tid: 0, inherits: false };
    let scope = Scope { cpus: vec![-1], threads: vec![own], ..Scope::default() };
    let attr = Attr { flags: event.attr.flags | flag::DISABLED, ..event.attr };
    negotiate::open(kernel, event, attr, &scope, &scope.slots()).map(drop)
}

impl Counters {
    /// Everything starts disabled.
    pub fn open(kernel: &'static dyn Kernel, events: &[Event], scope: Scope) -> Result<Counters> {
        let is_mixed = MAY_MIX_CORES && kernel.has_mixed_cores();
        let (mut list, mut is_user_only) = (Vec::new(), Vec::new());
        let mut descriptors = 0;
        for event in events {
            let mut slots = scope.slots();
            // Otherwise a thread needs only one event, for any CPU.
            let is_per_cpu = is_mixed && !matches!(event.attr.kind, kind::SOFTWARE | kind::TRACEPOINT);
            if !scope.is_whole_cpus() && !is_per_cpu {
                slots.retain_mut(|(slot, _)| std::mem::replace(&mut slot.cpu, -1) == scope.cpus[0]);
            }
            descriptors += slots.len();
            crate::sys::process::allow_open_files(descriptors);
            let mut attr = event.attr;
            attr.read_format = read_format::TIME_ENABLED | read_format::TIME_RUNNING;
            attr.flags |= flag::DISABLED | if scope.starts_at_exec { flag::ENABLE_ON_EXEC } else { 0 };
            let (flags, fds) = match negotiate::open(kernel, event, attr, &scope, &slots) {
                Ok(opened) => (opened.attr.flags, opened.fds),
                #[cfg(feature = "pmu")]
                Err(refusal)
                    if event.named.as_ref().is_some_and(|named| named.is_uncore)
                        && !scope.is_whole_cpus() =>
                {
                    return Err(refusal.explain(kernel, event))
                }
                Err(refusal) if refusal.is_unsupported() && attr.kind != kind::TRACEPOINT => (0, Vec::new()),
                Err(refusal) => return Err(refusal.explain(kernel, event)),
            };
            is_user_only.push(flags & !attr.flags & flag::EXCLUDE_KERNEL != 0);
            let real = fds.iter().filter(|(slot, _)| !event.is_absent_from(slot.cpu)).count();
            list.push(Counter { fds, real, last: Count::default() });
        }
        Ok(Counters { list, scope, is_user_only })
    }

    pub fn enable(&self) -> Result<()> {
        match self.scope.starts_at_exec {
            true => Ok(()),
            false => self.list.iter().try_for_each(|counter| negotiate::switch(&counter.fds, true)),
        }
    }

    /// What each event counted since the last call; `None` for one that this machine does not have.
    pub fn take(&mut self) -> Result<Vec<Option<Count>>> {
        let mut counts = Vec::new();
        let mut has_changed = self.scope.is_whole_cpus()
            && online_cpus().iter().any(|cpu| self.scope.offline_cpus.contains(cpu));
        for Counter { fds, real, last } in &mut self.list {
            let (mut total, mut first_enabled) = (Count::default(), None);
            let mut time_elsewhere = 0;
            for (index, (slot, event)) in fds.iter().enumerate() {
                let mut values = [0; 3];
                event
                    .read(&mut values)
                    .map_err(|error| failure!("cannot read a counter: {}", Cause(&error)))?;
                let [value, enabled, running] = values;
                if cfg!(feature = "pmu") && index >= *real {
                    time_elsewhere += if slot.tid < 0 { 0 } else { running };
                } else {
                    // Each of a thread's events is enabled all the while that it runs, on whichever CPU.
                    let is_repeat = MAY_MIX_CORES && slot.tid >= 0 && slot.cpu != fds[0].0.cpu;
                    total.add(Count { value, enabled: if is_repeat { 0 } else { enabled }, running });
                }
                // A CPU's counter stops for good when that goes offline.
                has_changed |= self.scope.is_whole_cpus()
                    && first_enabled.get_or_insert(enabled).abs_diff(enabled) > SECOND / 5;
            }
            total.enabled = total.enabled.saturating_sub(time_elsewhere).max(total.running);
            counts.push((!fds.is_empty()).then(|| total.since(*last)));
            *last = total;
        }
        if has_changed {
            note_once!("a CPU went offline or came online, and is not counted from then on; count a process or a command instead");
        }
        Ok(counts)
    }

    pub fn have_targets_exited(&self) -> bool {
        let lives = |thread: &Thread| {
            let stat = Stat::read(thread.pid, if thread.inherits { thread.pid } else { thread.tid });
            stat.is_some_and(|stat| !stat.has_exited() || thread.inherits && stat.threads > 1)
        };
        !self.scope.is_whole_cpus() && !self.scope.threads.iter().any(lives)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::target::Targets;
    use crate::sys::fake::Fake;

    fn open(kernel: &'static Fake) -> Result<Counters> {
        let scope = Targets::default().resolve(Some(77)).unwrap();
        Counters::open(kernel, &default_events(&scope), scope)
    }

    #[test]
    fn without_a_pmu_the_software_events_still_count() {
        let kernel = Fake::new(|attr, _, _| (attr.kind == kind::HARDWARE).then_some(libc::ENOENT)).leak();
        let counts = open(kernel).unwrap().take().unwrap();
        let values: Vec<_> = counts.iter().map(|count| count.map(Count::scaled)).collect();
        assert_eq!(values, [Some(100), Some(101), Some(102), Some(103), None, None, None, None]);
        let (attr, slot) = kernel.opened.lock().unwrap()[0];
        assert!(attr.has(flag::INHERIT) && attr.has(flag::ENABLE_ON_EXEC));
        assert_eq!(slot, Slot { tid: 77, cpu: -1 });
        assert!(try_event(kernel, &Event::generic(kind::HARDWARE, 0)).is_err());
    }

    #[test]
    fn a_multiplexed_count_is_scaled_to_the_whole_time() {
        let kernel = Fake { enabled_per_running: 4, ..Fake::new(|_, _, _| None) }.leak();
        let mut counters = open(kernel).unwrap();
        assert_eq!(counters.take().unwrap()[4].map(Count::scaled), Some(4 * 104));
        assert_eq!(counters.take().unwrap()[4], Some(Count::default()));
    }

    #[test]
    fn a_counter_that_cannot_start_is_an_error_and_not_a_zero() {
        let kernel = Fake { enable_error: Some(libc::EACCES), ..Fake::new(|_, _, _| None) }.leak();
        let scope = Targets::default().resolve(None).unwrap();
        let error = Counters::open(kernel, &default_events(&scope), scope).unwrap().enable().unwrap_err();
        assert!(error.to_string().starts_with("cannot start an event: Permission denied"), "{error}");
    }

    #[test]
    fn a_refusal_is_not_passed_off_as_a_missing_event() {
        let error = open(Fake::new(|_, _, _| Some(libc::EMFILE)).leak()).err().unwrap();
        assert!(error.to_string().contains("ulimit -n"), "{error}");
    }
}
