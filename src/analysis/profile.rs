//! Sums of samples by thread and stack. Memory follows the distinct ones, not the samples.

use crate::event::{CommId, EntryId, FrameId, ThreadId};
use crate::hash::Interner;
use crate::resolve::Cut;

/// The words of an entry's key before its frames: its thread, and why the stack is cut.
const HEAD: usize = 2;
/// An entry without a sample for this many decays is dropped.
const MOST_STALE: u8 = 4;

/// What tells threads apart, beyond their names. What is not needed is counted together.
#[derive(Clone, Copy, Default)]
pub struct ThreadKeys {
    pub pid: bool,
    pub tid: bool,
    pub cpu: bool,
    /// The process's name, which `pid` implies.
    pub process_comm: bool,
}

impl ThreadKeys {
    pub const ALL: ThreadKeys = ThreadKeys { pid: true, tid: true, cpu: true, process_comm: true };

    #[inline(always)]
    pub(super) fn has_process_comm(self) -> bool {
        self.pid || cfg!(feature = "explore") && self.process_comm
    }
}

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub weight: u64,
    pub samples: u64,
    /// Samples that were thinned out, and that these stand for too.
    pub thinned_out: u32,
    stale: u8,
}

impl Sum {
    /// Only a wait's time is ever taken away again.
    fn is_empty(&self) -> bool {
        cfg!(feature = "waits") && self.weight | self.samples == 0
    }

    #[inline(always)]
    pub fn add(&mut self, weight: u64, scale: u32) {
        let weight = weight.wrapping_mul(scale.into());
        *self =
            Sum { weight: self.weight.saturating_add(weight), samples: self.samples + 1, stale: 0, ..*self };
    }
}

/// The threads that are counted together. What does not tell them apart is zero.
#[derive(Clone, Copy, Default)]
pub struct Thread {
    pub event: usize,
    pub comm: CommId,
    pub pid: u32,
    pub process_comm: CommId,
    pub tid: u32,
    pub cpu: u32,
    /// What ended its waits.
    pub waker: CommId,
}

impl Thread {
    #[inline(always)]
    fn from_words(words: &[u32]) -> Thread {
        let words = &words[..7];
        let (comm, process_comm) = (CommId(words[1]), CommId(words[3]));
        Thread {
            event: words[0] as usize,
            comm,
            pid: words[2],
            process_comm,
            tid: words[4],
            cpu: words[5],
            waker: CommId(words[6]),
        }
    }
}

pub struct Entry<'a> {
    pub thread: Thread,
    pub cut: Option<Cut>,
    pub sum: Sum,
    /// Leaf first, and never empty.
    frames: &'a [u32],
}

impl Entry<'_> {
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// Counted from the leaf.
    #[inline(always)]
    pub fn frame(&self, place: usize) -> FrameId {
        FrameId(self.frames[place])
    }

    pub fn frames(&self) -> impl DoubleEndedIterator<Item = FrameId> + '_ {
        self.frames.iter().copied().map(FrameId)
    }
}

#[derive(Default)]
pub struct Profile {
    threads: Interner<u32>,
    keys: Interner<u32>,
    sums: Vec<Sum>,
    /// For each frame, the last thread that it was the whole stack of, and that entry.
    last_entry: Vec<(ThreadId, EntryId)>,
    key: Vec<u32>,
}

impl Profile {
    /// Every ID is below it.
    pub fn entry_count(&self) -> usize {
        self.sums.len()
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.threads.bytes() + size_of_val(&self.sums[..])
    }

    #[cfg_attr(board_build, optimize(speed))]
    pub fn entry(&self, id: EntryId) -> Entry<'_> {
        let (head, frames) = self.keys.get(id.0).split_at(HEAD);
        let thread = Thread::from_words(self.threads.get(head[0]));
        Entry { thread, cut: Cut::from_code(head[1] as u8), sum: self.sums[id], frames }
    }

    pub fn entries(&self, event: usize) -> impl Iterator<Item = Entry<'_>> {
        EntryId::up_to(self.sums.len())
            .map(|id| self.entry(id))
            .filter(move |entry| entry.thread.event == event && !entry.sum.is_empty())
    }

    /// Each event's entries, found in one pass.
    pub fn entries_by_event(&self, events: usize) -> Vec<Vec<EntryId>> {
        let mut entries = Vec::new();
        entries.resize_with(events, Vec::new);
        let used = EntryId::up_to(self.sums.len()).filter(|&id| !self.sums[id].is_empty());
        used.for_each(|id| entries[self.entry(id).thread.event].push(id));
        entries
    }

    #[inline(always)]
    pub fn sum(&mut self, id: EntryId) -> &mut Sum {
        &mut self.sums[id]
    }

    #[inline(always)]
    pub fn thread_id(
        &mut self,
        Thread { event, comm, pid, process_comm, tid, cpu, waker }: Thread,
    ) -> ThreadId {
        ThreadId(self.threads.intern(&[event as u32, comm.0, pid, process_comm.0, tid, cpu, waker.0]))
    }

    #[inline(always)]
    fn find(&mut self, key: &[u32]) -> EntryId {
        let id = EntryId(self.keys.intern(key));
        if id.index() == self.sums.len() {
            self.sums.push(Sum::default());
        }
        id
    }

    /// The entry whose whole stack is `frame`, if that is at hand.
    #[inline(always)]
    pub fn cached_leaf(&self, thread: ThreadId, frame: FrameId) -> Option<EntryId> {
        match self.last_entry.get(frame.index()) {
            Some(&(last_thread, entry)) if last_thread == thread => Some(entry),
            _ => None,
        }
    }

    #[inline(never)]
    pub fn find_leaf(&mut self, thread: ThreadId, frame: FrameId) -> EntryId {
        let entry = self.find(&[thread.0, 0, frame.0]);
        if self.last_entry.len() <= frame.index() {
            self.last_entry.resize(frame.index() + 1, (ThreadId(u32::MAX), entry));
        }
        self.last_entry[frame] = (thread, entry);
        entry
    }

    #[inline(always)]
    pub fn find_stack(&mut self, thread: ThreadId, cut: Option<Cut>, frames: &[FrameId]) -> EntryId {
        let mut key = std::mem::take(&mut self.key);
        key.clear();
        key.extend_from_slice(&[thread.0, cut.map_or(0, |cut| cut.code().into())]);
        key.extend(frames.iter().map(|frame| frame.0));
        let entry = self.find(&key);
        self.key = key;
        entry
    }

    /// Halves every sum, and drops what has had no sample for long. If any was, all IDs have changed.
    pub fn decay(&mut self) -> bool {
        for sum in &mut self.sums {
            let (weight, samples, thinned_out) =
                (sum.weight / 2, sum.samples.div_ceil(2), sum.thinned_out / 2);
            *sum = Sum { weight, samples, thinned_out, stale: sum.stale + 1 };
        }
        if self.sums.iter().all(|sum| sum.stale <= MOST_STALE) {
            return false;
        }
        let old = std::mem::take(self);
        for (sum, id) in old.sums.iter().zip(0..).filter(|(sum, _)| sum.stale <= MOST_STALE) {
            let mut key = old.keys.get(id).to_vec();
            key[0] = self.threads.intern(old.threads.get(key[0]));
            self.keys.intern(&key);
            self.sums.push(*sum);
        }
        true
    }

    /// By frame, of which there are `count`, whether a stack has it. The others may be given out again.
    pub fn used_frames(&mut self, count: usize) -> Vec<bool> {
        let mut is_used = vec![false; count];
        for id in 0..self.sums.len() as u32 {
            self.keys.get(id)[HEAD..].iter().for_each(|&frame| is_used[frame as usize] = true);
        }
        self.last_entry.clear();
        is_used
    }

    /// Lets `renumber` change the IDs of the threads' names, to others that are just as distinct.
    pub fn renumber_comms(&mut self, renumber: &mut dyn FnMut(&mut [CommId])) {
        let threads = std::mem::take(&mut self.threads);
        let all = (0..threads.count() as u32).map(|thread| Thread::from_words(threads.get(thread)));
        let mut comms = Vec::new();
        all.clone()
            .for_each(|thread| comms.extend_from_slice(&[thread.comm, thread.process_comm, thread.waker]));
        renumber(&mut comms);
        for (thread, comms) in all.zip(comms.chunks(3)) {
            self.thread_id(Thread { comm: comms[0], process_comm: comms[1], waker: comms[2], ..thread });
        }
    }
}
