//! The sink that makes a profile: it resolves each sample, weighs it, and adds it to its entry.

use super::chains::RecentChains;
use super::coverage::{Coverage, Unsampled, UNMEASURED_LABELS};
use super::profile::{Profile, Thread, ThreadKeys};
use super::Run;
#[cfg(feature = "memory")]
use crate::event::Note;
use crate::event::{Body, CommId, EntryId, FrameId, PackedSamples, Record, Sample, Sink, ThreadId};
use crate::machine::{Context, Machine, KERNEL};
use crate::message::Result;
use crate::resolve::{Resolver, Stack};
use crate::sys::memory;

/// A profile may be this large whatever the memory budget says.
const SMALL_PROFILE_BYTES: usize = 256 << 10;
/// The budget is looked at after this many new entries.
const BUDGET_STEP: usize = 256;
/// With decay, weights are multiplied by this, so that halving that of one event can leave something.
const DECAY_SCALE: u32 = 16;

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub thread_keys: ThreadKeys,
    /// Whether callers are counted, where samples have them.
    pub wants_stacks: bool,
    /// Whether [`Profiler::decay`] will be called.
    pub decays: bool,
}

/// The thread of the last sample, which is most likely the next one's too.
#[derive(Clone, Copy)]
struct Current {
    /// The sample's event, process, thread and CPU.
    ids: (usize, u32, u32, u32),
    thread: ThreadId,
    context: Context,
}

pub struct Profiler {
    /// While set, samples are not counted.
    pub is_paused: bool,
    /// A process whose samples are left out for now.
    pub ignored_pid: Option<u32>,
    pub(super) resolver: Resolver,
    pub(super) profile: Profile,
    #[cfg(feature = "explore")]
    pub(super) selection: Option<Box<super::Selection>>,
    /// It takes the samples in place of the profile.
    #[cfg(feature = "explore")]
    pub(super) processes: Option<super::processes::Processes>,
    #[cfg(feature = "waits")]
    pub(super) waits: super::waits::Waits,
    #[cfg(feature = "pc")]
    pub(super) timeline: Option<Box<super::timeline::Timeline>>,
    #[cfg(feature = "memory")]
    pub(super) held: super::held::Held,
    #[cfg(feature = "memory")]
    pub growth: super::growth::Growth,
    pub(super) settings: Settings,
    pub(super) weight_scale: u32,
    /// For each event, every sample that was counted.
    pub(super) samples: Vec<u64>,
    coverage: Coverage,
    /// For each of the [`UNMEASURED_LABELS`]: its frame, and whether it got any weight last time.
    unmeasured: [(Option<FrameId>, bool); 3],
    current: Option<Current>,
    pub(super) stack: Stack,
    chains: RecentChains,
    /// No more entries fit the memory budget.
    is_full: bool,
    pub(super) next_budget_check: usize,
}

impl Profiler {
    pub fn new(resolver: Resolver, settings: Settings) -> Profiler {
        Profiler {
            is_paused: false,
            ignored_pid: None,
            resolver,
            profile: Profile::default(),
            #[cfg(feature = "explore")]
            selection: None,
            #[cfg(feature = "explore")]
            processes: None,
            #[cfg(feature = "waits")]
            waits: Default::default(),
            #[cfg(feature = "pc")]
            timeline: None,
            #[cfg(feature = "memory")]
            held: Default::default(),
            #[cfg(feature = "memory")]
            growth: Default::default(),
            settings,
            weight_scale: if settings.decays { DECAY_SCALE } else { 1 },
            samples: Vec::new(),
            coverage: Coverage::default(),
            unmeasured: Default::default(),
            current: None,
            stack: Stack::default(),
            chains: RecentChains::default(),
            is_full: false,
            next_budget_check: BUDGET_STEP,
        }
    }

    pub fn run(&self) -> &Run {
        &self.resolver.machine.run
    }

    pub(super) fn machine(&self) -> &Machine {
        &self.resolver.machine
    }

    /// Where the kernel's names come from, or why there are none.
    pub fn kernel_source(&self) -> String {
        self.resolver.kernel_source()
    }

    /// The name to show for a frame, safe for a terminal.
    pub fn label(&self, frame: FrameId) -> String {
        self.machine().label(frame)
    }

    /// How many samples of each event were counted.
    pub fn sample_counts(&self) -> &[u64] {
        &self.samples
    }

    pub fn total_samples(&self) -> u64 {
        self.samples.iter().sum()
    }

    pub fn has_stacks(&self, event: usize) -> bool {
        self.settings.wants_stacks && self.run().has_stacks(event)
    }

    /// Whether the event's shares are those of elapsed CPU time.
    pub fn counts_idle_time(&self, event: usize) -> bool {
        self.coverage.is_of_elapsed_time(event) && !self.is_partial()
    }

    #[cfg(feature = "explore")]
    pub fn is_partial(&self) -> bool {
        self.selection.as_ref().is_some_and(|selection| selection.is_partial())
    }

    #[cfg(not(feature = "explore"))]
    pub fn is_partial(&self) -> bool {
        false
    }

    /// The events that have a table.
    #[cfg(not(feature = "waits"))]
    pub fn shown_events(&self) -> std::ops::Range<usize> {
        0..self.run().events.len()
    }

    /// Whether the event's weights are the nanoseconds of waits, and none has been halved.
    pub fn has_seconds(&self, event: usize) -> bool {
        self.run().has_waits(event) && !self.settings.decays
    }

    pub fn has_lost_row(&self) -> bool {
        self.unmeasured[1].1
    }

    /// If there is such a row, why.
    pub fn unsampled_row(&self) -> Option<Unsampled> {
        self.unmeasured[2].1.then(|| self.coverage.why_unsampled())
    }

    /// Each event's entries. There is a list even before the first event.
    pub fn entries_by_event(&self) -> Vec<Vec<EntryId>> {
        self.profile.entries_by_event(self.run().events.len().max(1))
    }

    /// Adds the rows for what gave no samples, as far as that is known by now.
    pub fn add_unmeasured(&mut self) {
        #[cfg(feature = "waits")]
        if !self.settings.decays {
            self.settle_all();
        }
        #[cfg(feature = "memory")]
        self.weigh_held();
        let is_shown = !self.is_paused
            && !self.is_partial()
            && self.coverage.event.is_some_and(|event| self.shown_events().contains(&event));
        let (weights, machine) = (self.coverage.take_unmeasured(), &mut self.resolver.machine);
        let Some((event, weights)) = self.coverage.event.zip(weights).filter(|_| is_shown) else {
            return;
        };
        for (row, (frame, has_weight)) in self.unmeasured.iter_mut().enumerate() {
            #[cfg(feature = "explore")]
            if let Some(selection) = self.selection.as_mut().filter(|selection| selection.needs_stacks()) {
                selection.add_elsewhere(event, weights[row]);
                continue;
            }
            *has_weight = weights[row] != 0;
            if !*has_weight {
                continue;
            }
            let (label, is_idle, keys) = (UNMEASURED_LABELS[row], row == 0, self.settings.thread_keys);
            let frame =
                *frame.get_or_insert_with(|| machine.add_placeholder(label, is_idle.then_some(KERNEL)));
            let comm = machine.tasks.comm_id(if is_idle { "swapper" } else { label }.as_bytes());
            let (process_comm, cpu) = (
                if keys.has_process_comm() { comm } else { CommId::NONE },
                if keys.cpu { u32::MAX } else { 0 },
            );
            let thread =
                self.profile.thread_id(Thread { event, comm, process_comm, cpu, ..Thread::default() });
            let entry = self.profile.find_leaf(thread, frame);
            self.profile.sum(entry).add(weights[row], self.weight_scale);
            self.profile.sum(entry).samples = 0;
        }
    }

    /// Halves every sum, and forgets what has not been seen for long.
    pub fn decay(&mut self) {
        if !self.profile.decay() {
            return;
        }
        self.current = None;
        #[cfg(feature = "waits")]
        self.waits.forget_entries();
        self.check_budget();
    }

    fn used_frames(&mut self) -> Vec<bool> {
        let mut is_used = self.profile.used_frames(self.machine().frames.count());
        self.unmeasured.iter().filter_map(|row| row.0).for_each(|frame| is_used[frame] = true);
        #[cfg(feature = "waits")]
        self.waits.keep_frames(&mut is_used);
        is_used
    }

    /// The tables double when they grow, and a table of rows takes about as much again.
    #[inline(never)]
    pub(super) fn check_budget(&mut self) {
        let bytes = self.profile.bytes();
        self.next_budget_check = self.profile.entry_count() + BUDGET_STEP;
        self.is_full = bytes > SMALL_PROFILE_BYTES && !memory::has_room(bytes);
        if self.is_full {
            note_once!("counting samples as lost: there are too many distinct ones for the available memory; record them, and report on a PC");
        }
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub(super) fn find_with_stack(&mut self, thread: ThreadId, sample: &Sample) -> Option<EntryId> {
        self.resolve_stack(sample);
        self.find_trimmed(thread)
    }

    /// The same, but it may leave `stack` as it was.
    #[inline(always)]
    fn find_by_chain(&mut self, thread: ThreadId, context: &Context, sample: &Sample) -> Option<EntryId> {
        let has_only_chain = sample.user.registers.is_empty() && sample.user.stack.is_empty();
        // With decay, entries come and go. On the running machine, so do the files that stacks need.
        let is_lasting = !self.settings.decays && !self.machine().is_live();
        if !(cfg!(any(feature = "pc", roomy)) && has_only_chain && is_lasting) {
            return self.find_with_stack(thread, sample);
        }
        let generation = self.machine().frames.cache.generation();
        let vacancy = match self.chains.find(sample, thread, context, generation) {
            Ok(entry) => return Some(entry),
            Err(vacancy) => vacancy,
        };
        self.find_with_stack(thread, sample).inspect(|&entry| self.chains.insert(vacancy, sample, entry))
    }

    #[inline(always)]
    pub(super) fn resolve_stack(&mut self, sample: &Sample) {
        self.resolver.stack(sample, &mut self.stack);
        if cfg!(feature = "pc") && self.resolver.detail().inlines {
            let frames = &self.resolver.machine.frames;
            self.stack.frames =
                self.stack.frames.iter().flat_map(|&frame| frames.with_outer(frame)).collect();
        }
    }

    /// The entry for the chosen part of the stack in hand, if it has one.
    #[inline(always)]
    pub(super) fn find_trimmed(&mut self, thread: ThreadId) -> Option<EntryId> {
        #[cfg(feature = "explore")]
        if let Some(selection) = &self.selection {
            selection.trim(&self.resolver.machine, &mut self.stack).then_some(())?;
        }
        Some(self.profile.find_stack(thread, self.stack.cut, &self.stack.frames))
    }

    #[inline(always)]
    pub(super) fn thread_key(&mut self, sample: &Sample) -> (Thread, Context) {
        let (context, keys) = (self.resolver.machine.tasks.context(sample), self.settings.thread_keys);
        let thread = Thread {
            event: sample.event,
            comm: context.comm,
            pid: if keys.pid { sample.pid } else { 0 },
            process_comm: if keys.has_process_comm() { context.process_comm } else { CommId::NONE },
            tid: if keys.tid { sample.tid } else { 0 },
            cpu: if keys.cpu { sample.cpu } else { 0 },
            waker: CommId::NONE,
        };
        (thread, context)
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn switch_thread(&mut self, sample: &Sample) -> Current {
        let (thread, context) = self.thread_key(sample);
        let thread = self.profile.thread_id(thread);
        *self.current.insert(Current {
            ids: (sample.event, sample.pid, sample.tid, sample.cpu),
            thread,
            context,
        })
    }

    pub(super) fn is_left_out(&self, sample: &Sample) -> bool {
        self.is_paused || self.is_full || self.ignored_pid == Some(sample.pid)
    }

    #[inline(always)]
    fn thread_of(&mut self, sample: &Sample) -> Current {
        match self.current {
            Some(current) if current.ids == (sample.event, sample.pid, sample.tid, sample.cpu) => current,
            _ => self.switch_thread(sample),
        }
    }

    #[inline(never)]
    fn leave_out(&mut self, sample: &Sample) {
        if self.is_full && !self.is_paused {
            self.coverage.see(&Body::LostSamples(1), &self.resolver.machine.run);
            self.resolver.apply(&Record::new(sample.time, Body::LostSamples(1)));
        } else {
            self.coverage.weigh(sample);
        }
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn count(&mut self, sample: &Sample) {
        #[cfg(feature = "memory")]
        match (!sample.raw.is_empty() && self.run().has_bytes(sample.event), self.held.is_alone) {
            // With decay, entries come and go under the blocks.
            (true, _) if !self.settings.decays => return self.count_held(sample),
            (false, false) => {}
            _ => return,
        }
        #[cfg(feature = "waits")]
        if self.waits.event.is_some_and(|event| self.count_with_waits(sample, event)) {
            return;
        }
        #[cfg(feature = "pc")]
        if let Some(timeline) = &mut self.timeline {
            timeline.follow(&self.resolver.machine, sample);
        }
        if self.is_left_out(sample) {
            return self.leave_out(sample);
        }
        let (weight, Current { thread, context, .. }) = (self.coverage.weigh(sample), self.thread_of(sample));
        #[cfg(feature = "explore")]
        if self.selection.is_some() && !self.select(sample, weight, &context) {
            return;
        }
        let entry = if self.has_stacks(sample.event) {
            let Some(entry) = self.find_by_chain(thread, &context, sample) else {
                #[cfg(feature = "explore")]
                self.count_elsewhere(sample, weight);
                return;
            };
            entry
        } else {
            let frame = self.resolver.frame_in(sample.pid, &context, sample.mode, sample.ip);
            self.profile.cached_leaf(thread, frame).unwrap_or_else(|| self.profile.find_leaf(thread, frame))
        };
        #[cfg(feature = "pc")]
        if let Some(timeline) = &mut self.timeline {
            timeline.add_sample(&self.resolver.machine, sample, weight, entry);
        }
        let sum = self.profile.sum(entry);
        sum.add(weight, self.weight_scale);
        sum.thinned_out = sum.thinned_out.saturating_add(sample.thinned_out);
        self.samples[sample.event] += 1;
        if entry.index() >= self.next_budget_check {
            self.check_budget();
        }
    }

    #[inline(never)]
    fn apply(&mut self, record: &Record) -> Result<()> {
        self.coverage.see(&record.body, &self.resolver.machine.run);
        if let Body::Attr { .. } = record.body {
            self.samples.push(0);
        }
        self.resolver.apply(record);
        #[cfg(feature = "explore")]
        self.follow(record)?;
        #[cfg(feature = "waits")]
        self.follow_waits(record);
        #[cfg(feature = "pc")]
        if let Some(timeline) = &mut self.timeline {
            timeline.see(record, &self.resolver.machine);
        }
        #[cfg(feature = "memory")]
        match record.body {
            Body::Note(Note::Memory(ref accounts)) => self.growth.add(accounts),
            Body::Note(Note::Released { time, blocks }) => self.release(time, blocks),
            Body::Note(Note::Gap { .. }) => self.forget_held(),
            _ => {}
        }
        self.current = None;
        if self.machine().tasks.has_stale_comms() {
            #[cfg(feature = "waits")]
            self.settle_all();
            let tasks = &mut self.resolver.machine.tasks;
            self.profile.renumber_comms(&mut |held| tasks.renumber_comms(held));
        }
        // Without decay, every frame that was hit stays in use.
        if self.settings.decays && self.resolver.has_garbage() {
            let is_used = self.used_frames();
            self.resolver.collect_garbage(is_used);
        }
        self.machine().tasks.check_limits()
    }
}

impl Sink for Profiler {
    fn record(&mut self, record: &Record) -> Result<()> {
        let Body::Sample(sample) = record.body else { return self.apply(record) };
        self.count(sample);
        Ok(())
    }

    #[cfg_attr(board_build, optimize(speed))]
    fn samples(&mut self, mut samples: PackedSamples) -> Result<()> {
        let mut first = Sample::default();
        while samples.next_into(&mut first).is_some() {
            self.count(&first);
            #[cfg(feature = "explore")]
            if self.selection.is_some() {
                continue;
            }
            let Some(mut streak) = self.coverage.begin_streak(&first).filter(|_| !self.is_left_out(&first))
            else {
                continue;
            };
            let (current, mut taken, weight_scale) = (self.thread_of(&first), 0u32, self.weight_scale);
            let Profiler { resolver, profile, .. } = self;
            samples.take_while_like(&first, |hit| {
                let Some(frame) = resolver.cached_frame(&current.context, hit.mode, hit.ip) else {
                    return false;
                };
                let Some(entry) = profile.cached_leaf(current.thread, frame) else { return false };
                profile.sum(entry).add(streak.weigh(hit.time, hit.weight), weight_scale);
                taken += 1;
                true
            });
            self.coverage.end_streak(&first, streak, taken.into());
            self.samples[first.event] += u64::from(taken);
        }
        Ok(())
    }

    fn begin_batch(&mut self) {
        self.resolver.begin_batch();
    }
}
