//! Counts samples by thread and stack. Memory follows the distinct ones, not the samples.

use crate::data::{Item, PlainSamples, Sample, Sink};
use crate::hash::Interner;
use crate::message::Result;
use crate::model::{FrameId, Model, NameId, Stack};
use crate::unwind::Cut;

/// The words of an entry's key before its frames.
const HEAD: usize = 7;
/// An entry without a sample for this many decays is dropped.
const MOST_STALE: u8 = 4;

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
    stale: u8,
}

pub struct Entry<'a> {
    pub event: usize,
    pub cut: Option<Cut>,
    pub comm: NameId,
    pub pid: u32,
    pub process_comm: NameId,
    pub tid: u32,
    pub cpu: u32,
    /// Leaf first, and never empty.
    pub frames: &'a [FrameId],
    pub count: Count,
}

pub struct Profile {
    pub model: Model,
    /// For each event, every sample that was counted.
    pub samples: Vec<u64>,
    /// While set, samples are not counted.
    pub is_paused: bool,
    /// A process whose samples are left out for now.
    pub ignored_pid: Option<u32>,
    /// Weights are shifted left by this, so that halving a count of one leaves something.
    pub weight_shift: u32,
    /// Whether callers are counted, where samples have them.
    pub wants_stacks: bool,
    thread_keys: ThreadKeys,
    keys: Interner<u32>,
    counts: Vec<Count>,
    /// For each frame, one more than the entry that it was last the leaf of.
    last_entry: Vec<u32>,
    key: Vec<u32>,
    stack: Stack,
    idle_frame: Option<FrameId>,
}

impl Profile {
    pub fn new(model: Model, thread_keys: ThreadKeys) -> Profile {
        let (samples, keys, counts, last_entry, key, stack) = Default::default();
        let (is_paused, ignored_pid, weight_shift, wants_stacks, idle_frame) = (false, None, 0, true, None);
        Profile {
            model,
            samples,
            is_paused,
            ignored_pid,
            weight_shift,
            wants_stacks,
            thread_keys,
            keys,
            counts,
            last_entry,
            key,
            stack,
            idle_frame,
        }
    }

    pub fn entry(&self, index: u32) -> Entry<'_> {
        let (head, frames) = self.keys.get(index).split_at(HEAD);
        Entry {
            event: head[0] as usize,
            cut: Cut::from_code(head[1] as u8),
            comm: head[2],
            pid: head[3],
            process_comm: head[4],
            tid: head[5],
            cpu: head[6],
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
        let missing = self.model.idle.take_missing();
        let Some(event) = self.model.idle.event.filter(|_| missing != 0 && !self.is_paused) else { return };
        let frame = *self.idle_frame.get_or_insert_with(|| self.model.idle_frame());
        let swapper = self.model.names.intern(b"swapper");
        let (process_comm, any_cpu) =
            (if self.thread_keys.pid { swapper } else { 0 }, if self.thread_keys.cpu { u32::MAX } else { 0 });
        let entry = self.find(&[event as u32, 0, swapper, 0, process_comm, 0, any_cpu, frame]);
        let count = &mut self.counts[entry];
        (count.weight, count.stale) = (count.weight.saturating_add(missing << self.weight_shift), 0);
    }

    /// Halves every count, and forgets what has not been seen for long.
    pub fn decay(&mut self) {
        for count in &mut self.counts {
            *count = Count {
                weight: count.weight / 2,
                samples: count.samples.div_ceil(2),
                stale: count.stale + 1,
            };
        }
        if self.counts.iter().any(|count| count.stale > MOST_STALE) {
            let (keys, counts) = (std::mem::take(&mut self.keys), std::mem::take(&mut self.counts));
            for (count, index) in counts.iter().zip(0..).filter(|(count, _)| count.stale <= MOST_STALE) {
                self.keys.intern(keys.get(index));
                self.counts.push(*count);
            }
            self.last_entry.fill(0);
        }
    }

    #[inline(never)]
    fn find(&mut self, key: &[u32]) -> usize {
        let entry = self.keys.intern(key) as usize;
        if entry == self.counts.len() {
            self.counts.push(Count::default());
        }
        if self.last_entry.len() <= key[HEAD] as usize {
            self.last_entry.resize(self.model.frames.len(), 0);
        }
        self.last_entry[key[HEAD] as usize] = entry as u32 + 1;
        entry
    }

    /// Most often a leaf is seen as it was last time, which saves hashing.
    #[inline(always)]
    fn find_quickly(&mut self, key: &[u32]) -> usize {
        match self.last_entry.get(key[HEAD] as usize) {
            Some(&last) if last != 0 && is_same(self.keys.get(last - 1), key) => last as usize - 1,
            _ => self.find(key),
        }
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn find_with_stack(&mut self, head: &[u32], sample: &Sample) -> usize {
        self.model.stack(sample, &mut self.stack);
        let mut key = std::mem::take(&mut self.key);
        key.clear();
        key.extend_from_slice(head);
        key[1] = self.stack.cut.map_or(0, |cut| cut.code().into());
        if self.model.detail.inlines {
            key.extend(self.stack.frames.iter().flat_map(|&frame| self.model.with_outer(frame)));
        } else {
            key.extend_from_slice(&self.stack.frames);
        }
        let entry = self.find_quickly(&key);
        self.key = key;
        entry
    }
}

/// musl's `memcmp`, which `==` would call, goes byte by byte.
#[inline(always)]
fn is_same(a: &[u32], b: &[u32]) -> bool {
    let mut same = 0;
    while same < a.len() && a.len() == b.len() && a[same] == b[same] {
        same += 1;
    }
    same == b.len()
}

impl Profile {
    #[inline(always)]
    fn count(&mut self, sample: &Sample, has_stack: bool) {
        if self.is_paused || matches!(self.ignored_pid, Some(pid) if pid == sample.pid) {
            return self.model.idle.leave_out(sample);
        }
        let weight = self.model.idle.see(sample);
        let (context, ThreadKeys { pid, tid, cpu }) = (self.model.context(sample), self.thread_keys);
        let kept = |is_kept: bool, word: u32| if is_kept { word } else { 0 };
        let mut key = [
            sample.event as u32,
            0,
            context.comm,
            kept(pid, sample.pid),
            kept(pid, context.process_comm),
            kept(tid, sample.tid),
            kept(cpu, sample.cpu),
            0,
        ];
        let entry = if has_stack {
            self.find_with_stack(&key[..HEAD], sample)
        } else {
            key[HEAD] = self.model.frame_at(sample, sample.mode(), sample.ip);
            self.find_quickly(&key)
        };
        let count = &mut self.counts[entry];
        *count = Count {
            weight: count.weight.saturating_add(weight << self.weight_shift),
            samples: count.samples + 1,
            stale: 0,
        };
        self.samples[sample.event] += 1;
    }
}

impl Sink for Profile {
    #[cfg_attr(board_build, optimize(speed))]
    fn sample(&mut self, _: &[u8], sample: &Sample) -> Result<()> {
        self.count(sample, self.wants_stacks && self.model.has_stacks(sample.event));
        Ok(())
    }

    #[cfg_attr(board_build, optimize(speed))]
    fn plain_samples(&mut self, mut samples: PlainSamples) -> Result<()> {
        let mut sample = Sample::default();
        while samples.next_into(&mut sample).is_some() {
            self.count(&sample, false);
        }
        Ok(())
    }

    fn other(&mut self, _: &[u8], item: &Item) -> Result<()> {
        self.model.apply(item);
        self.samples.resize(self.model.events.len(), 0);
        Ok(())
    }

    fn begin_batch(&mut self) {
        self.model.refresh();
    }
}
