//! Counts samples by thread and stack. Memory follows the distinct ones, not the samples.

use crate::event::{Body, Mode, PackedSamples, Record, Sample, Sink};
use crate::hash::Interner;
use crate::message::Result;
use crate::model::{CommId, Context, FrameId, Model, Stack};
use crate::sys::memory;
use crate::unwind::Cut;

/// The words of an entry's key before its frames: its thread, and why the stack is cut.
const HEAD: usize = 2;
/// An entry without a sample for this many decays is dropped.
const MOST_STALE: u8 = 4;

/// This much is had whatever the memory budget says.
const SMALL_TABLE_BYTES: usize = 256 << 10;

/// What tells threads apart, beyond their names. What is not needed is counted together.
#[derive(Clone, Copy, Default)]
pub struct ThreadKeys {
    pub pid: bool,
    pub tid: bool,
    pub cpu: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Count {
    /// The sum of the periods.
    pub weight: u64,
    pub samples: u64,
    /// Samples that were thinned out, and that these stand for too.
    pub thinned_out: u32,
    stale: u8,
}

impl Count {
    #[inline(always)]
    fn add(&mut self, weight: u64, scale: u32) {
        let weight = weight.wrapping_mul(scale.into());
        *self = Count {
            weight: self.weight.saturating_add(weight),
            samples: self.samples + 1,
            stale: 0,
            ..*self
        };
    }
}

pub struct Entry<'a> {
    pub event: usize,
    pub cut: Option<Cut>,
    pub comm: CommId,
    pub pid: u32,
    pub process_comm: CommId,
    pub tid: u32,
    pub cpu: u32,
    /// Leaf first, and never empty.
    pub frames: &'a [FrameId],
    pub count: Count,
}

/// The thread of the last sample, which is most likely the next one's too.
#[derive(Clone, Copy)]
struct Current {
    /// The sample's event, process, thread and CPU.
    ids: (usize, u32, u32, u32),
    thread: u32,
    context: Context,
}

pub struct Profile {
    pub model: Model,
    /// For each event, every sample that was counted.
    pub samples: Vec<u64>,
    /// While set, samples are not counted.
    pub is_paused: bool,
    /// A process whose samples are left out for now.
    pub ignored_pid: Option<u32>,
    /// Weights are multiplied by this, so that halving a count of one can leave something.
    pub weight_scale: u32,
    /// Whether callers are counted, where samples have them.
    pub wants_stacks: bool,
    thread_keys: ThreadKeys,
    /// An event, and the names and IDs of a thread in the order of [`Entry`].
    threads: Interner<u32>,
    current: Option<Current>,
    keys: Interner<u32>,
    counts: Vec<Count>,
    /// For each frame, the last thread that it was the whole stack of, and that entry.
    last_entry: Vec<(u32, u32)>,
    key: Vec<u32>,
    stack: Stack,
    idle_frame: Option<FrameId>,
    /// Until then every frame that was hit is in use.
    has_decayed: bool,
    /// No more entries fit the memory budget.
    is_full: bool,
}

impl Profile {
    pub fn new(model: Model, thread_keys: ThreadKeys) -> Profile {
        let (samples, threads, current, keys, counts, last_entry, key, stack) = Default::default();
        let (is_paused, ignored_pid, weight_scale, wants_stacks, idle_frame) = (false, None, 1, true, None);
        Profile {
            model,
            samples,
            is_paused,
            ignored_pid,
            weight_scale,
            wants_stacks,
            thread_keys,
            threads,
            current,
            keys,
            counts,
            last_entry,
            key,
            stack,
            idle_frame,
            has_decayed: false,
            is_full: false,
        }
    }

    pub fn entry_count(&self) -> usize {
        self.counts.len()
    }

    #[cfg_attr(board_build, optimize(speed))]
    pub fn entry(&self, index: u32) -> Entry<'_> {
        let (head, frames) = self.keys.get(index).split_at(HEAD);
        let thread = &self.threads.get(head[0])[..6];
        Entry {
            event: thread[0] as usize,
            cut: Cut::from_code(head[1] as u8),
            comm: thread[1],
            pid: thread[2],
            process_comm: thread[3],
            tid: thread[4],
            cpu: thread[5],
            frames,
            count: self.counts[index as usize],
        }
    }

    pub fn entries(&self, event: usize) -> impl Iterator<Item = (u32, Entry<'_>)> {
        (0..self.counts.len() as u32)
            .map(|index| (index, self.entry(index)))
            .filter(move |(_, entry)| entry.event == event)
    }

    /// Adds the idle time that gave no samples, as far as it is known by now.
    pub fn add_idle_time(&mut self) {
        self.model.idle.settle_rest();
        let missing = self.model.idle.take_missing();
        let Some(event) = self.model.idle.event.filter(|_| missing != 0 && !self.is_paused) else { return };
        let frame = *self.idle_frame.get_or_insert_with(|| self.model.idle_frame());
        let swapper = self.model.processes.comm_id(b"swapper");
        let (process_comm, any_cpu) =
            (if self.thread_keys.pid { swapper } else { 0 }, if self.thread_keys.cpu { u32::MAX } else { 0 });
        let thread = self.threads.intern(&[event as u32, swapper, 0, process_comm, 0, any_cpu]);
        let entry = self.find_leaf(thread, frame);
        self.counts[entry].add(missing, self.weight_scale);
        self.counts[entry].samples = 0;
    }

    /// Halves every count, and forgets what has not been seen for long.
    pub fn decay(&mut self) {
        self.has_decayed = true;
        for count in &mut self.counts {
            *count = Count {
                weight: count.weight / 2,
                samples: count.samples.div_ceil(2),
                thinned_out: count.thinned_out / 2,
                stale: count.stale + 1,
            };
        }
        if self.counts.iter().any(|count| count.stale > MOST_STALE) {
            let (keys, counts) = (std::mem::take(&mut self.keys), std::mem::take(&mut self.counts));
            let (threads, mut is_used) =
                (std::mem::take(&mut self.threads), vec![false; self.model.frames.len()]);
            for (count, index) in counts.iter().zip(0..).filter(|(count, _)| count.stale <= MOST_STALE) {
                let mut key = keys.get(index).to_vec();
                key[0] = self.threads.intern(threads.get(key[0]));
                key[HEAD..].iter().for_each(|&frame| is_used[frame as usize] = true);
                self.keys.intern(&key);
                self.counts.push(*count);
            }
            self.model.forget_unnamed_frames(&is_used);
            self.last_entry.clear();
            self.current = None;
            self.check_budget();
        }
    }

    fn collect_garbage(&mut self) {
        let mut is_used = vec![false; self.model.frames.len()];
        let frames = (0..self.counts.len() as u32).flat_map(|entry| &self.keys.get(entry)[HEAD..]);
        frames.chain(&self.idle_frame).for_each(|&frame| is_used[frame as usize] = true);
        self.model.collect_garbage(is_used);
        self.last_entry.clear();
    }

    /// The tables double when they grow, and a table of rows takes about as much again.
    #[inline(never)]
    fn check_budget(&mut self) {
        let bytes = self.keys.bytes() + self.threads.bytes() + size_of_val(&self.counts[..]);
        self.is_full = bytes > SMALL_TABLE_BYTES && !memory::has_room(bytes);
        if self.is_full {
            note_once!("counting samples as lost: there are too many distinct ones for half of the available memory; record them, and report on a PC");
        }
    }

    fn renumber_comms(&mut self) {
        let threads = std::mem::take(&mut self.threads);
        let all = (0..threads.count() as u32).map(|thread| threads.get(thread));
        let mut comms = Vec::new();
        all.clone().for_each(|thread| comms.extend_from_slice(&[thread[1], thread[3]]));
        self.model.processes.renumber_comms(&mut comms);
        for (thread, comms) in all.zip(comms.chunks(2)) {
            self.threads.intern(&[thread[0], comms[0], thread[2], comms[1], thread[4], thread[5]]);
        }
    }

    #[inline(always)]
    fn find(&mut self, key: &[u32]) -> usize {
        let entry = self.keys.intern(key) as usize;
        if entry == self.counts.len() {
            self.counts.push(Count::default());
            if entry % 256 == 255 {
                self.check_budget();
            }
        }
        entry
    }

    #[inline(never)]
    fn find_leaf(&mut self, thread: u32, frame: FrameId) -> usize {
        let entry = self.find(&[thread, 0, frame]);
        if self.last_entry.len() <= frame as usize {
            self.last_entry.resize(self.model.frames.len(), (u32::MAX, 0));
        }
        self.last_entry[frame as usize] = (thread, entry as u32);
        entry
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn find_with_stack(&mut self, thread: u32, sample: &Sample) -> usize {
        self.model.stack(sample, &mut self.stack);
        let mut key = std::mem::take(&mut self.key);
        key.clear();
        key.extend_from_slice(&[thread, self.stack.cut.map_or(0, |cut| cut.code().into())]);
        if cfg!(feature = "pc") && self.model.detail.inlines {
            key.extend(self.stack.frames.iter().flat_map(|&frame| self.model.with_outer(frame)));
        } else {
            key.extend_from_slice(&self.stack.frames);
        }
        let entry = self.find(&key);
        self.key = key;
        entry
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn switch_thread(&mut self, sample: &Sample) -> Current {
        let (context, ThreadKeys { pid, tid, cpu }) = (self.model.context(sample), self.thread_keys);
        let kept = |is_kept: bool, word: u32| if is_kept { word } else { 0 };
        let thread = self.threads.intern(&[
            sample.event as u32,
            context.comm,
            kept(pid, sample.pid),
            kept(pid, context.process_comm),
            kept(tid, sample.tid),
            kept(cpu, sample.cpu),
        ]);
        *self.current.insert(Current {
            ids: (sample.event, sample.pid, sample.tid, sample.cpu),
            thread,
            context,
        })
    }

    fn is_left_out(&self, sample: &Sample) -> bool {
        self.is_paused || self.is_full || self.ignored_pid == Some(sample.pid)
    }

    #[inline(always)]
    fn thread_of(&mut self, sample: &Sample) -> Current {
        match self.current {
            Some(current) if current.ids == (sample.event, sample.pid, sample.tid, sample.cpu) => current,
            _ => self.switch_thread(sample),
        }
    }

    #[inline(always)]
    fn leaf_entry(&mut self, current: &Current, mode: Mode, address: u64) -> usize {
        let frame = self.model.frame_in(current.ids.1, &current.context, mode, address);
        match self.last_entry.get(frame as usize) {
            Some(&(thread, entry)) if thread == current.thread => entry as usize,
            _ => self.find_leaf(current.thread, frame),
        }
    }
}

impl Profile {
    pub fn has_samples(&self) -> bool {
        self.samples.iter().any(|&samples| samples != 0)
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn sample(&mut self, sample: &Sample) {
        if self.is_left_out(sample) {
            self.model.idle.leave_out(sample);
            if self.is_full && !self.is_paused {
                self.model.apply(&Record::new(sample.time, Body::LostSamples(1)));
            }
            return;
        }
        let (weight, current) = (self.model.idle.see(sample), self.thread_of(sample));
        let entry = match self.wants_stacks && self.model.has_stacks(sample.event) {
            true => self.find_with_stack(current.thread, sample),
            false => self.leaf_entry(&current, sample.mode, sample.ip),
        };
        let (count, thinned_out) = (&mut self.counts[entry], sample.thinned_out);
        count.add(weight, self.weight_scale);
        count.thinned_out = count.thinned_out.saturating_add(thinned_out);
        self.samples[sample.event] += 1;
    }
}

impl Sink for Profile {
    #[cfg_attr(board_build, optimize(speed))]
    fn samples(&mut self, mut samples: PackedSamples) -> Result<()> {
        let mut first = Sample::default();
        while samples.next_into(&mut first).is_some() {
            self.sample(&first);
            let Some(mut pace) = self.model.idle.pace(&first).filter(|_| !self.is_left_out(&first)) else {
                continue;
            };
            let (current, mut taken) = (self.thread_of(&first), 0u32);
            let Profile { model, last_entry, counts, weight_scale, .. } = self;
            let (last_entry, counts, weight_scale) = (&last_entry[..], &mut counts[..], *weight_scale);
            samples.take_while_like(&first, |hit| {
                let Some(frame) = model.cached_frame(&current.context, hit.mode, hit.ip) else {
                    return false;
                };
                let entry = match last_entry.get(frame as usize) {
                    Some(&(thread, entry)) if thread == current.thread => entry as usize,
                    _ => return false,
                };
                counts[entry].add(pace.weigh(hit.time, hit.weight), weight_scale);
                taken += 1;
                true
            });
            self.model.idle.resume(&first, pace);
            self.samples[first.event] += u64::from(taken);
        }
        Ok(())
    }

    fn record(&mut self, record: &Record) -> Result<()> {
        if let Body::Sample(sample) = record.body {
            self.sample(sample);
            return Ok(());
        }
        self.model.apply(record);
        self.current = None;
        if self.model.processes.has_stale_comms() {
            self.renumber_comms();
        }
        if self.has_decayed && self.model.has_garbage() {
            self.collect_garbage();
        }
        self.samples.resize(self.model.events.len(), 0);
        self.model.processes.check_limits()
    }

    fn begin_batch(&mut self) {
        self.model.refresh();
    }
}
