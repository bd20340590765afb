//! One process's accounts in `/proc`, and the time of its threads that no sample stands for yet.

use super::address_space::AddressSpace;
use super::records::{Records, KERNEL};
use crate::capture::procfs::{self, Stat, Usage};
use crate::event::{Body, Sample, Task, Unseen, CLOCK_TICK};
use std::fs::File;

/// Indices of a thread's two kinds of time.
pub const IN_USER_SPACE: usize = 0;
pub const IN_KERNEL: usize = 1;

#[derive(Default)]
pub struct Thread {
    pub tid: i32,
    name: Vec<u8>,
    /// Its `stat`, while it is active.
    pub file: Option<File>,
    /// As last read.
    pub state: u8,
    pub cpu: u32,
    pub realtime_priority: u32,
    ticks: [u64; 2],
    /// Nanoseconds for which no sample has been written.
    pub owed: [u64; 2],
    /// It ran before the last census, or since.
    pub is_active: bool,
    has_run: bool,
    /// It is not stopped before this time, and how often in a row that was put off.
    pub spared_until: u64,
    pub times_spared: u32,
    /// For `--off-cpu`: its time on the CPU since that last looked, and how long it seemed ready beyond that.
    pub ran: u64,
    pub ready: i64,
}

impl Thread {
    pub fn sample(&self, pid: i32, period: u64) -> Sample<'static> {
        Sample { pid: pid as u32, tid: self.tid as u32, cpu: self.cpu, period, ..Sample::default() }
    }

    /// Returns how many ticks it has run since it was last seen.
    pub fn see(&mut self, pid: i32, stat: &Stat, records: &mut Records) -> u64 {
        if self.name != stat.comm {
            self.name.clone_from(&stat.comm);
            records.write(Body::Comm {
                pid: pid as u32,
                tid: self.tid as u32,
                name: &self.name,
                is_exec: false,
            });
        }
        let mut gained = 0;
        for (side, now) in stat.usage.ticks.into_iter().enumerate() {
            let more = now.saturating_sub(std::mem::replace(&mut self.ticks[side], now));
            self.owed[side] += more * CLOCK_TICK;
            gained += more;
        }
        self.realtime_priority = if stat.usage.has_deadlines { 100 } else { stat.realtime_priority as u32 };
        (self.state, self.cpu, self.ran) = (stat.state, stat.cpu as u32, self.ran + gained * CLOCK_TICK);
        self.has_run |= gained != 0 || stat.state == b'R';
        self.is_active |= self.has_run;
        gained
    }

    /// Writes, without a place, each kind of time of which more than `most` is owed.
    fn settle(&mut self, pid: i32, most: u64, records: &mut Records) {
        let [user, kernel] = self.owed.map(|owed| if owed > most { owed } else { 0 });
        records.sample(&Sample { ip: Unseen::UserSpace as u64, ..self.sample(pid, user) });
        records.kernel_sample(KERNEL, &self.sample(pid, kernel));
        self.owed = [self.owed[IN_USER_SPACE] - user, self.owed[IN_KERNEL] - kernel];
    }
}

#[derive(Default)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    start_time: u64,
    /// Its `stat`, which stays open while it is read for each sample.
    file: Option<File>,
    pub is_polled: bool,
    pub is_kernel_thread: bool,
    pub has_exited: bool,
    /// The only ones to follow, if any.
    pub chosen_tids: Vec<i32>,
    pub threads: Vec<Thread>,
    /// At the last [`Process::update`]: its CPU clock and its accounts.
    pub clock: u64,
    pub usage: Usage,
    /// Its clock when running threads were last looked for.
    pub polled_clock: u64,
    /// The ticks that its threads were seen to gain since.
    pub ticks_seen: u64,
    /// By how much its own ticks are ahead of those of the threads that were seen.
    ticks_ahead: i64,
    has_had_threads: bool,
    /// Its recent time, which fades.
    pub heat: u64,
    pub space: AddressSpace,
}

impl Process {
    /// What it has used so far counts only if it `is_new`.
    pub fn new(pid: i32, stat: &Stat, chosen_tids: Vec<i32>, is_new: bool, records: &mut Records) -> Process {
        let (id, parent) = (pid as u32, stat.parent as u32);
        if is_new {
            let task = Task { pid: id, parent_pid: parent, tid: id, parent_tid: parent };
            records.write(Body::Fork { task, copies_maps: false });
        }
        records.write(Body::Comm { pid: id, tid: id, name: &stat.comm, is_exec: !stat.is_kernel_thread });
        let (start_time, is_kernel_thread) = (stat.start_time, stat.is_kernel_thread);
        let mut process = Process { pid, start_time, is_kernel_thread, chosen_tids, ..Process::default() };
        if !is_new {
            process.take_in(stat, records);
            process.threads.iter_mut().for_each(|thread| (thread.owed, thread.ran) = Default::default());
            (process.ticks_ahead, process.heat) = (0, 0);
        }
        process
    }

    /// All that it and its ended children had used when it was last read. Its parent's account gets that.
    pub fn lifetime_ticks(&self) -> u64 {
        self.usage.own_ticks() + self.usage.childrens_ticks + self.ticks_seen
    }

    /// Reads all of its threads. Returns the ticks of children and threads that have ended, or `None` if it is gone.
    pub fn update(&mut self, records: &mut Records) -> Option<u64> {
        let stat = Stat::reread(&mut self.file, format_args!("/proc/{}/stat", self.pid));
        self.file.take_if(|_| !self.is_polled);
        let stat = stat.filter(|stat| stat.start_time == self.start_time)?;
        Some(self.take_in(&stat, records))
    }

    fn take_in(&mut self, stat: &Stat, records: &mut Records) -> u64 {
        let (pid, before) = (self.pid, std::mem::replace(&mut self.usage, stat.usage));
        (self.parent, self.has_exited) = (stat.parent, stat.has_exited() && stat.threads <= 1);
        self.has_had_threads |= stat.threads > 1;
        let tids = match () {
            () if !self.chosen_tids.is_empty() => self.chosen_tids.clone(),
            () if self.has_had_threads => procfs::threads(pid),
            () => vec![pid],
        };
        // Both lists are in the order of the threads' starts, so each search mostly ends where it begins.
        let mut kept = 0;
        for tid in tids {
            let own = self.has_had_threads.then(|| Stat::read(pid, tid));
            let Some(stat) = own.as_ref().map_or(Some(stat), Option::as_ref) else { continue };
            let known = self.threads[kept..].iter().position(|thread| thread.tid == tid);
            let index = known.map_or(self.threads.len(), |index| kept + index);
            self.threads.extend(known.is_none().then(|| Thread { tid, ..Thread::default() }));
            self.threads.swap(kept, index);
            self.ticks_seen += self.threads[kept].see(pid, stat, records);
            kept += 1;
        }
        self.end_threads(kept, records);
        self.has_exited |= kept == 0;

        let gained = self.usage.own_ticks().saturating_sub(before.own_ticks());
        self.heat += gained;
        self.ticks_ahead += gained as i64 - std::mem::take(&mut self.ticks_seen) as i64;
        // Each thread's two accounts are rounded down.
        let of_ended_threads = (self.ticks_ahead - 2 * kept as i64).max(0);
        self.ticks_ahead -= of_ended_threads;
        let of_children = self.usage.childrens_ticks.saturating_sub(before.childrens_ticks);
        if self.chosen_tids.is_empty() {
            of_ended_threads as u64 + of_children
        } else {
            0
        }
    }

    pub fn has_one_thread(&self) -> bool {
        !self.has_had_threads
    }

    /// Call it after each census. See [`Thread::settle`].
    pub fn settle(&mut self, most_owed: u64, records: &mut Records) {
        (self.file, self.is_polled) = (None, false);
        for thread in &mut self.threads {
            thread.settle(self.pid, most_owed, records);
            thread.is_active = std::mem::take(&mut thread.has_run);
            thread.file = None;
        }
    }

    /// Ends all but the first `kept`.
    pub fn end_threads(&mut self, kept: usize, records: &mut Records) {
        let (pid, parent_pid) = (self.pid as u32, self.parent as u32);
        while let Some(mut thread) = (self.threads.len() > kept).then(|| self.threads.pop()).flatten() {
            thread.settle(self.pid, 0, records);
            records.write(Body::Exit(Task {
                pid,
                parent_pid,
                tid: thread.tid as u32,
                parent_tid: parent_pid,
            }));
        }
    }
}
