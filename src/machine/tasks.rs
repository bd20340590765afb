//! Threads and processes. Memory follows those that live, not those that ever did.

use crate::event::{CommId, DsoId, Mode, Sample, Task};
use crate::hash::{Interner, Map};
use crate::message::Result;
use crate::symbols::{AddressMap, Span};
use std::rc::Rc;

/// Fewer names than this are not worth looking through.
const FEW_COMMS: usize = 512;
/// Samples can follow a thread's `EXIT`, so the last few that exited are kept.
const KEPT_AFTER_EXIT: usize = 128;
/// No board comes near these, and each mapping or thread beyond them would only take more memory.
const MOST_MAPPINGS: usize = 1 << 20;
const MOST_THREADS: usize = 1 << 20;
/// Spaces below this are not those of processes.
const FIRST_SPACE: u32 = EMPTY_SPACE + 1;
const EMPTY_SPACE: u32 = Mode::Other as u32 + 1;
const RECENT_THREADS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapping {
    pub dso: DsoId,
    /// An address less this is its file offset.
    pub bias: u64,
}

pub type Mappings = AddressMap<Mapping>;

struct Thread {
    pid: u32,
    comm: CommId,
    /// Where it is listed among those that exited.
    exit_slot: Option<usize>,
}

#[derive(Default)]
struct Process {
    maps: Rc<Mappings>,
    /// Changes whenever `maps` does, so that it can key a cache of addresses.
    space: u32,
    threads: u32,
    /// Only during [`Tasks::for_each_dso`].
    is_live: bool,
    jit: Option<DsoId>,
}

/// What a sample's thread is called, and whose addresses it sees.
#[derive(Clone, Copy, Default)]
pub struct Context {
    pub comm: CommId,
    /// That of the process's first thread.
    pub process_comm: CommId,
    pub space: u32,
}

impl Context {
    /// The modes' own numbers lie below those of the processes' spaces.
    #[inline(always)]
    pub fn space_of(&self, mode: Mode) -> u32 {
        match mode {
            Mode::User => self.space,
            _ => mode as u32,
        }
    }
}

#[derive(Default)]
pub struct Tasks {
    comms: Interner<u8>,
    /// How many names were in use at the last renumbering.
    kept_comms: usize,
    threads: Map<u32, Thread>,
    processes: Map<u32, Process>,
    exited: Vec<u32>,
    exits: usize,
    last_space: u32,
    /// The most that one process has had.
    peak_mappings: usize,
    /// A stack mostly stays within a program and its C library.
    recent_spans: [Option<(u32, Span<Mapping>)>; 2],
    /// Tasks and threads that had samples lately, by the low bits of the thread's ID.
    recent: [Option<(u32, u32, Context)>; RECENT_THREADS],
}

impl Tasks {
    pub fn comm(&self, id: CommId) -> &[u8] {
        if id == CommId::NONE {
            b""
        } else {
            self.comms.get(id.0 - 1)
        }
    }

    /// It holds until the next [`Tasks::renumber_comms`].
    pub fn comm_id(&mut self, name: &[u8]) -> CommId {
        if name.is_empty() {
            CommId::NONE
        } else {
            CommId(self.comms.intern(name) + 1)
        }
    }

    pub fn has_stale_comms(&self) -> bool {
        self.comms.count() > FEW_COMMS + 2 * self.kept_comms
    }

    /// Forgets every name but those of the threads that are known and those in `held`, which change.
    pub fn renumber_comms(&mut self, held: &mut [CommId]) {
        let (old, mut new) = (std::mem::take(&mut self.comms), Interner::default());
        for id in self.threads.values_mut().map(|thread| &mut thread.comm).chain(held) {
            if *id != CommId::NONE {
                id.0 = new.intern(old.get(id.0 - 1)) + 1;
            }
        }
        (self.kept_comms, self.comms, self.recent) = (new.count(), new, Default::default());
    }

    /// The names of the sample's thread and process at that time.
    #[inline(always)]
    pub fn context(&mut self, sample: &Sample) -> Context {
        match self.recent[sample.tid as usize % RECENT_THREADS] {
            Some((pid, tid, context)) if pid == sample.pid && tid == sample.tid => context,
            _ => self.switch_context(sample.pid, sample.tid),
        }
    }

    #[inline(never)]
    fn switch_context(&mut self, pid: u32, tid: u32) -> Context {
        let mut context = self.known_context(pid, tid);
        if context.comm == CommId::NONE {
            context.comm = match tid {
                0 => self.comm_id(b"swapper"),
                // A task runs on for a moment after it has been reaped, and has no ID then.
                u32::MAX => self.comm_id(b"[exited]"),
                _ => self.comm_id(format!(":{}", tid as i32).as_bytes()),
            };
        }
        if context.process_comm == CommId::NONE {
            context.process_comm = context.comm;
        }
        self.recent[tid as usize % RECENT_THREADS] = Some((pid, tid, context));
        context
    }

    /// The process and the name of a thread, if it is known.
    #[cfg(feature = "waits")]
    pub fn describe(&self, tid: u32) -> Option<(u32, &[u8])> {
        let pid = self.threads.get(&tid)?.pid;
        Some((pid, self.comm(self.known_context(pid, tid).comm)))
    }

    fn known_context(&self, pid: u32, tid: u32) -> Context {
        let comm = |tid| self.threads.get(&tid).filter(|thread| thread.pid == pid).map(|thread| thread.comm);
        Context {
            comm: comm(tid)
                .filter(|&comm| comm != CommId::NONE)
                .or_else(|| comm(pid))
                .unwrap_or(CommId::NONE),
            process_comm: comm(pid).unwrap_or(CommId::NONE),
            space: self.processes.get(&pid).map_or(0, |process| process.space).max(EMPTY_SPACE),
        }
    }

    #[inline(always)]
    #[cfg_attr(roomy, optimize(speed))]
    pub(super) fn find(&mut self, pid: u32, address: u64) -> Option<Span<Mapping>> {
        for &(known, span) in self.recent_spans.iter().flatten() {
            if known == pid && span.start <= address && address < span.end {
                return Some(span);
            }
        }
        let span = *self.processes.get(&pid)?.maps.find(address)?;
        self.recent_spans = [Some((pid, span)), self.recent_spans[0]];
        Some(span)
    }

    pub fn mappings(&self, pid: u32) -> Rc<Mappings> {
        self.processes.get(&pid).map(|process| process.maps.clone()).unwrap_or_default()
    }

    /// Gives each DSO of each process, and whether a thread of that process still lives.
    pub(super) fn for_each_dso(&mut self, each: &mut dyn FnMut(DsoId, bool)) {
        self.processes.values_mut().for_each(|process| process.is_live = false);
        for thread in self.threads.values().filter(|thread| thread.exit_slot.is_none()) {
            if let Some(process) = self.processes.get_mut(&thread.pid) {
                process.is_live = true;
            }
        }
        for process in self.processes.values() {
            process
                .maps
                .spans()
                .map(|span| span.value.dso)
                .chain(process.jit)
                .for_each(|dso| each(dso, process.is_live));
        }
    }

    /// Gives each thread's process, ID and name.
    pub(super) fn for_each_thread(&self, each: &mut dyn FnMut(u32, u32, &[u8])) {
        self.threads.iter().for_each(|(&tid, thread)| each(thread.pid, tid, self.comm(thread.comm)))
    }

    /// Gives each process's ID, mappings and JIT code.
    pub(super) fn for_each_process(&self, each: &mut dyn FnMut(u32, &Mappings, Option<DsoId>)) {
        self.processes.iter().for_each(|(&pid, process)| each(pid, &process.maps, process.jit))
    }

    /// Gives the threads that are kept though they have exited, from the earliest on.
    pub(super) fn for_each_exit(&self, each: &mut dyn FnMut(Task)) {
        for slot in (0..self.exited.len()).map(|age| self.exits.wrapping_add(age) % KEPT_AFTER_EXIT) {
            let tid = self.exited[slot];
            if let Some(&Thread { pid, .. }) =
                self.threads.get(&tid).filter(|thread| thread.exit_slot == Some(slot))
            {
                each(Task { pid, parent_pid: pid, tid, parent_tid: tid });
            }
        }
    }

    /// The place for the DSO of a process's anonymous code.
    pub fn jit(&mut self, pid: u32) -> Option<&mut Option<DsoId>> {
        self.processes.get_mut(&pid).map(|process| &mut process.jit)
    }

    pub(super) fn map(&mut self, pid: u32, start: u64, end: u64, mapping: Mapping) {
        if start >= end {
            return;
        }
        if !self.processes.contains_key(&pid) {
            self.add_thread(pid, pid, CommId::NONE);
        }
        let maps = Rc::make_mut(&mut self.change(pid).maps);
        maps.insert(start, end, mapping);
        self.peak_mappings = maps.count().max(self.peak_mappings);
    }

    pub fn check_limits(&self) -> Result<()> {
        let (most, what) = if self.peak_mappings > MOST_MAPPINGS {
            (MOST_MAPPINGS, "mappings in one process")
        } else if self.threads.len() > MOST_THREADS + KEPT_AFTER_EXIT {
            (MOST_THREADS, "live threads")
        } else {
            return Ok(());
        };
        Err(failure!(
            "there are more than the {most} {what} that eprof reads; record for less time, or fewer processes with -p"
        ))
    }

    pub(super) fn rename(&mut self, pid: u32, tid: u32, comm: CommId, is_exec: bool) {
        // A thread that executes a program takes over the ID of its leader, which has exited by then.
        self.add_thread(pid, tid, comm);
        if is_exec {
            let process = self.change(pid);
            (process.maps, process.jit) = Default::default();
        }
    }

    pub(super) fn fork(&mut self, task: Task, copies_maps: bool) {
        self.add_thread(task.pid, task.tid, self.known_context(task.parent_pid, task.parent_tid).comm);
        if task.pid == task.tid && task.pid != task.parent_pid {
            let maps = if copies_maps { self.mappings(task.parent_pid) } else { Rc::default() };
            let process = self.change(task.pid);
            (process.maps, process.jit) = (maps, None);
        }
    }

    pub(super) fn exit(&mut self, tid: u32) {
        let slot = self.exits % KEPT_AFTER_EXIT;
        let Some(thread) = self.threads.get_mut(&tid).filter(|thread| thread.exit_slot.is_none()) else {
            return;
        };
        thread.exit_slot = Some(slot);
        self.exits = self.exits.wrapping_add(1);
        self.exited.resize(KEPT_AFTER_EXIT, u32::MAX);
        let oldest = std::mem::replace(&mut self.exited[slot], tid);
        // Its ID may have gone to a new thread since.
        if oldest != tid && self.threads.get(&oldest).is_some_and(|thread| thread.exit_slot == Some(slot)) {
            let thread = self.threads.remove(&oldest);
            self.forget(thread);
        }
    }

    #[cfg(feature = "flight")]
    pub(super) fn forget_all(&mut self) {
        (self.threads, self.processes, self.recent, self.recent_spans) = Default::default();
    }

    fn add_thread(&mut self, pid: u32, tid: u32, comm: CommId) {
        self.processes.entry(pid).or_default().threads += 1;
        let earlier = self.threads.insert(tid, Thread { pid, comm, exit_slot: None });
        self.forget(earlier);
    }

    fn forget(&mut self, thread: Option<Thread>) {
        (self.recent, self.recent_spans) = Default::default();
        let Some(Thread { pid, .. }) = thread else { return };
        if let Some(process) = self.processes.get_mut(&pid) {
            process.threads -= 1;
            if process.threads == 0 {
                self.processes.remove(&pid);
            }
        }
    }

    /// The process must exist.
    fn change(&mut self, pid: u32) -> &mut Process {
        (self.recent, self.recent_spans) = Default::default();
        self.last_space = self.last_space.wrapping_add(1).max(FIRST_SPACE);
        let process = self.processes.entry(pid).or_default();
        process.space = self.last_space;
        process
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_follows_live_processes_while_ids_are_reused() {
        let mut all = Tasks::default();
        all.rename(1, 1, CommId(7), true);
        for round in 0..20_000 {
            let pid = 2 + round % [50, 3000][round as usize / 10_000];
            all.fork(Task { pid, tid: pid, parent_pid: 1, parent_tid: 1 }, true);
            assert_eq!((all.known_context(pid, pid).comm, all.find(pid, 0x1000)), (CommId(7), None));
            all.map(pid, 0x1000, 0x2000, Mapping { dso: DsoId(round), bias: 0 });
            all.exit(pid);
            assert_eq!(
                all.find(pid, 0x1000).unwrap().value.dso,
                DsoId(round),
                "a sample may follow the exit"
            );
            assert!(all.threads.len().max(all.processes.len()) <= KEPT_AFTER_EXIT + 1);
        }
    }

    #[test]
    fn one_mapping_too_many_is_refused() {
        let (mut all, mapping) = (Tasks::default(), Mapping { dso: DsoId(9), bias: 0 });
        let maps = Rc::make_mut(&mut all.change(5).maps);
        (2..=MOST_MAPPINGS as u64).for_each(|start| maps.insert(start, start + 1, mapping));
        all.map(5, 1, 2, mapping);
        assert_eq!(all.check_limits(), Ok(()));
        all.map(5, 0, 1, mapping);
        assert!(all.check_limits().unwrap_err().to_string().contains("1048576 mappings"));
    }

    #[test]
    fn too_many_live_threads_are_refused() {
        let mut all = Tasks::default();
        let most = (MOST_THREADS + KEPT_AFTER_EXIT) as u32;
        (1..=most).for_each(|tid| all.rename(1, tid, CommId::NONE, false));
        assert_eq!(all.check_limits(), Ok(()));
        all.rename(1, most + 1, CommId::NONE, false);
        assert!(all.check_limits().unwrap_err().to_string().contains("1048576 live threads"));
    }

    #[test]
    fn a_process_outlives_its_first_thread() {
        let mut all = Tasks::default();
        all.map(5, 0x1000, 0x2000, Mapping { dso: DsoId(9), bias: 0 });
        for tid in 6..1000 {
            all.fork(Task { pid: 5, tid, parent_pid: 5, parent_tid: 5 }, true);
            all.exit(tid - 1);
        }
        assert!(all.find(5, 0x1000).is_some());
    }
}
