//! Which processes there are, and the time of those that came and went unseen.

use super::process::Process;
use super::records::Records;
use crate::capture::procfs::{self, Stat};
use crate::capture::target::Scope;
use crate::event::{Sample, Unseen, CLOCK_TICK};
use crate::sys;

/// The kernel adds all of an ended process's time to its parent's account. What of that was not seen while
/// the process lived is the time of short-lived ones.
#[derive(Default)]
pub struct ShortLived {
    /// Ticks that such accounts have gained.
    pub reaped: u64,
    /// Those of ended processes that were seen, in the last census but one and since. They are kept no longer,
    /// since a parent that ignores `SIGCHLD` never gets them.
    pub seen: [u64; 2],
}

impl ShortLived {
    /// Returns the ticks that nothing explains.
    pub fn settle(&mut self) -> u64 {
        for seen in &mut self.seen {
            let explained = self.reaped.min(*seen);
            (self.reaped, *seen) = (self.reaped - explained, *seen - explained);
        }
        self.seen = [self.seen[1], 0];
        std::mem::take(&mut self.reaped)
    }
}

pub struct Census {
    pub processes: Vec<Process>,
    scope: Scope,
    listing: procfs::Listing,
    has_listed: bool,
    short_lived: ShortLived,
}

impl Census {
    pub fn new(scope: &Scope) -> Census {
        let (processes, listing, has_listed, short_lived) = Default::default();
        Census { processes, scope: scope.clone(), listing, has_listed, short_lived }
    }

    /// Adds the processes that have started, as far as they belong to the targets.
    pub fn discover(&mut self, records: &mut Records) {
        let is_first = !std::mem::replace(&mut self.has_listed, true);
        for pid in self.listing.new_processes() {
            let chosen = || self.scope.threads.iter().filter(|thread| thread.pid == pid);
            let is_chosen = self.scope.is_whole_cpus() || is_first && chosen().next().is_some();
            let is_new = !is_first || self.scope.starts_at_exec;
            let Some(stat) = (is_chosen || is_new).then(|| Stat::of_process(pid)).flatten() else { continue };
            let is_parent = |process: &Process| process.pid == stat.parent && process.chosen_tids.is_empty();
            if is_chosen || self.processes.iter().any(is_parent) {
                let is_whole = !is_chosen || chosen().any(|thread| thread.inherits);
                let tids = chosen().filter(|_| !is_whole).map(|thread| thread.tid).collect();
                self.processes.push(Process::new(pid, &stat, tids, is_new, records));
            }
        }
    }

    /// Reads the process at `index`, whose CPU clock shows `clock`. Returns false if it is gone, and removed.
    pub fn update(&mut self, index: usize, clock: u64, records: &mut Records) -> bool {
        self.processes[index].clock = clock;
        if let Some(ticks) = self.processes[index].update(records) {
            self.short_lived.reaped += ticks;
            return true;
        }
        let mut process = self.processes.remove(index);
        process.end_threads(0, records);
        self.listing.forget(process.pid);
        let has_parent = self.scope.is_whole_cpus() || !self.scope.processes().contains(&process.pid);
        if has_parent && !process.is_kernel_thread {
            self.short_lived.seen[1] += process.lifetime_ticks();
        }
        false
    }

    /// Reads every process that has run. Time beyond `most_owed` is written without waiting for a sample.
    pub fn take(&mut self, records: &mut Records, most_owed: u64) {
        self.discover(records);
        let mut index = 0;
        while let Some(process) = self.processes.get(index) {
            // It takes a fortieth of the time that reading `/proc` does.
            let clock = sys::cpu_time_of(process.pid);
            if clock != 0 && clock == process.clock || self.update(index, clock, records) {
                self.processes[index].settle(most_owed, records);
                index += 1;
            }
        }
        if let ticks @ 1.. = self.short_lived.settle() {
            let sample = records.of_pseudo_process(b"[short-lived]", ticks * CLOCK_TICK);
            records.sample(&Sample { ip: Unseen::ShortLived as u64, ..sample });
        }
    }

    /// The program that has lately used most time, or zero. Call it after each census.
    pub fn busiest(&mut self) -> u32 {
        let (mut busiest, own) = ((0, 0), std::process::id() as i32);
        for process in &mut self.processes {
            if process.heat > busiest.0 && !process.is_kernel_thread && process.pid != own {
                busiest = (process.heat, process.pid as u32);
            }
            process.heat -= process.heat.div_ceil(8);
        }
        busiest.1
    }
}
