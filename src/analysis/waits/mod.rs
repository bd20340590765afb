//! A profile of the time off the CPU, or of all the time that threads have lived.

mod labels;
#[cfg(test)]
mod tests;

use super::profile::Thread;
use super::Profiler;
use crate::event::wait::{Absence, Wait, OFF_CPU_TIME, WALL_TIME};
use crate::event::{Body, EntryId, FrameId, Record, Sample, ThreadId};
use crate::hash::Map;
use crate::message::Result;
use crate::text::mul_div;
#[cfg(feature = "memory")]
pub(super) use labels::only_makes_the_call;
use labels::Labels;
use std::ops::Range;

/// What a profile of a recording with waits is of.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Clock {
    /// The other events, as if there were no waits.
    #[default]
    Cpu,
    OffCpu,
    Wall,
    /// Each event as it is.
    #[cfg(feature = "pc")]
    All,
}

impl Clock {
    pub fn of_event(name: Option<&str>) -> Clock {
        match name {
            Some(OFF_CPU_TIME) => Clock::OffCpu,
            Some(WALL_TIME) => Clock::Wall,
            _ => Clock::Cpu,
        }
    }
}

/// One thread's time on the CPU is known exactly, and its samples only say where that went.
#[derive(Default)]
struct OnCpu {
    /// Neither has been given to the other yet.
    time: u64,
    samples: Vec<EntryId>,
    /// What takes the time for which no sample has come when the thread ends.
    last: Option<EntryId>,
    thread: Thread,
    pieces: Option<Pieces>,
}

/// The thread's last wait so far, if it has no waker. That comes with its last piece.
#[derive(Clone, Copy)]
struct Pieces {
    entry: EntryId,
    end: u64,
    weight: u64,
    count: u64,
}

#[derive(Default)]
pub(super) struct Waits {
    pub clock: Clock,
    /// The first event with waits, which all are counted under.
    pub event: Option<usize>,
    is_sampled: bool,
    is_estimate: bool,
    has_wakers: bool,
    has_unsampled: bool,
    has_lost: bool,
    labels: Labels,
    on_cpu: Map<u32, OnCpu>,
}

impl Waits {
    /// The frame of the function that a wait's label names, or else `frame` itself.
    pub fn function_of(&self, frame: FrameId) -> FrameId {
        self.labels.frames.iter().find(|label| label.0 == frame).and_then(|label| label.1).unwrap_or(frame)
    }

    pub fn keep_frames(&mut self, is_used: &mut [bool]) {
        for &(label, function) in &self.labels.frames {
            (is_used[label.index()], is_used[function.unwrap_or(label).index()]) = (true, true);
        }
        self.labels.forget_stacks();
    }

    /// Call it when entries get new IDs.
    pub fn forget_entries(&mut self) {
        self.on_cpu.values_mut().for_each(|on_cpu| *on_cpu = OnCpu::default());
    }
}

impl Profiler {
    /// Call it before the first record.
    pub fn set_clock(&mut self, clock: Clock) {
        self.waits.clock = clock;
    }

    /// Call it once the recording is read. Fails if that lacks the waits that were asked for.
    pub fn check_clock(&self) -> Result<()> {
        // perf's own recordings of it need nothing of ours.
        let is_perfs = self.waits.clock == Clock::OffCpu
            && self.run().events.iter().any(|event| event.name == OFF_CPU_TIME);
        match self.waits.event {
            None if matches!(self.waits.clock, Clock::OffCpu | Clock::Wall) && !is_perfs => {
                Err(failure!("the recording has no waits\nRecord it with --off-cpu."))
            }
            _ => Ok(()),
        }
    }

    /// The events that have a table.
    pub fn shown_events(&self) -> Range<usize> {
        #[cfg(feature = "memory")]
        if self.held.is_alone {
            let mut events = (0..self.run().events.len()).filter(|&event| self.run().has_bytes(event));
            return events.next().map_or(0..0, |first| first..events.next_back().unwrap_or(first) + 1);
        }
        match (self.waits.event, self.waits.clock) {
            (Some(event), Clock::OffCpu | Clock::Wall) => event..event + 1,
            (Some(event), _) => 0..event,
            (None, _) => 0..self.run().events.len(),
        }
    }

    /// If the frame names a wait: waits are measured, so their sum is no less sure than that of samples of this length.
    #[cfg(feature = "pc")]
    pub fn grain_of_waits(&self, frame: FrameId) -> Option<u64> {
        let milliseconds = if self.waits.is_sampled { 40 } else { 10 };
        let is_wait = self.waits.labels.frames.iter().any(|label| label.0 == frame);
        is_wait.then_some(milliseconds * crate::event::MILLISECOND)
    }

    pub fn has_wakers(&self) -> bool {
        self.waits.has_wakers
    }

    /// What a reader of the tables should know.
    pub fn wait_remarks(&self) -> impl Iterator<Item = &'static str> {
        let Waits { clock, event, is_sampled, is_estimate, has_unsampled, has_lost, .. } = self.waits;
        let remarks = [
            (
                event.is_some() && clock == Clock::Cpu,
                "The recording has waits too: see -e offcpu-time and -e wall-time.\n",
            ),
            (is_sampled, "Only some waits have a stack. They stand for the others of like length.\n"),
            (is_estimate, "Where threads switched most, times are estimated from a tenth of the time.\n"),
            (has_unsampled, "[unsampled] is measured time for which there is no stack.\n"),
            (has_lost, "[lost] is time whose switches were lost. Raise -m, or use -r 1.\n"),
        ];
        remarks.into_iter().filter(|remark| remark.0).map(|remark| remark.1)
    }

    /// Takes every record but samples, after the machine has.
    pub(super) fn follow_waits(&mut self, record: &Record) {
        let events = &mut self.resolver.machine.run.events;
        match record.body {
            Body::Attr { .. } if self.waits.event.is_none() => {
                self.waits.event = events.iter().position(|event| event.has_waits)
            }
            Body::EventName { event, .. }
                if self.waits.clock == Clock::Wall && self.waits.event == Some(event) =>
            {
                events[event].name = WALL_TIME.to_owned()
            }
            Body::Fork { task, .. } if self.waits.clock == Clock::Wall && self.waits.event.is_some() => {
                self.waits.on_cpu.insert(task.tid, OnCpu::default());
            }
            Body::Exit(task) => self.settle(task.tid),
            _ => {}
        }
    }

    /// Gives out the time on the CPU that still waits for a sample.
    pub(super) fn settle_all(&mut self) {
        let tids: Vec<u32> = self.waits.on_cpu.keys().copied().collect();
        for tid in tids {
            self.settle(tid);
            self.waits.on_cpu.insert(tid, OnCpu::default());
        }
    }

    fn settle(&mut self, tid: u32) {
        let Some(OnCpu { time: time @ 1.., last, thread, .. }) = self.waits.on_cpu.remove(&tid) else {
            return;
        };
        let entry = last.unwrap_or_else(|| {
            self.waits.has_unsampled = true;
            let label =
                self.waits.labels.of_text(&mut self.resolver.machine, "[unsampled] on the CPU", None, None);
            let thread = self.profile.thread_id(thread);
            self.profile.find_stack(thread, None, &[label])
        });
        self.add_time(entry, time, 0);
    }

    fn add_time(&mut self, entry: EntryId, time: u64, samples: u64) {
        let (sum, scale) = (self.profile.sum(entry), self.weight_scale);
        sum.add(time, scale);
        sum.samples = sum.samples - 1 + samples;
    }

    /// The part of `weight` that falls in the chosen times and CPUs, if it is spread over the `length` before `end`.
    fn selected(&self, sample: &Sample, weight: u64, end: u64, length: u64) -> u64 {
        let Some(selection) = self.selection().filter(|selection| selection.is_partial()) else {
            return weight;
        };
        let is_on_cpu = selection.cpus.is_empty() || selection.cpus.contains(&(sample.cpu as i32));
        let overlap = selection.overlap(end.saturating_sub(length)..=end).filter(|_| is_on_cpu);
        overlap.map_or(
            0,
            |overlap| if length == 0 { weight } else { mul_div(weight, overlap.min(length), length) },
        )
    }

    /// For a recording with waits, which are counted under `event`. Returns whether that is all for the sample.
    #[inline(never)]
    pub(super) fn count_with_waits(&mut self, sample: &Sample, event: usize) -> bool {
        let is_wait = self.run().has_waits(sample.event);
        match self.waits.clock {
            Clock::Cpu => return is_wait,
            #[cfg(feature = "pc")]
            Clock::All if !is_wait => return false,
            _ => {}
        }
        self.selection.iter_mut().for_each(|selection| selection.see_time(sample.time));
        let counts_cpu = self.waits.clock == Clock::Wall
            && sample.event == 0
            && self.run().events[0].attr.counts_cpu_work();
        let wait = Wait::parse(sample.raw).filter(|_| is_wait);
        if self.is_left_out(sample) || wait.is_none() && !counts_cpu {
            return true;
        }
        let thread = Thread { event, ..self.thread_key(sample).0 };
        match wait {
            Some(wait) => self.count_wait(sample, &wait, thread),
            // The idle task has no waits, and neither has eprof.
            None if self.selected(sample, 1, sample.time, 0) != 0
                && self.waits.on_cpu.contains_key(&sample.tid) =>
            {
                let thread = self.profile.thread_id(thread);
                let entry = self.find_with_stack(thread, sample).unwrap_or(ELSEWHERE);
                self.waits.on_cpu.entry(sample.tid).or_default().samples.push(entry);
                self.samples[event] += 1;
            }
            None => {}
        }
        if self.profile.entry_count() >= self.next_budget_check {
            self.check_budget();
        }
        true
    }

    fn count_ran(&mut self, sample: &Sample, time: u64, thread: Thread) {
        let on_cpu = self.waits.on_cpu.entry(sample.tid).or_default();
        (on_cpu.time, on_cpu.thread) = (on_cpu.time.saturating_add(time), thread);
        let entries = std::mem::take(&mut on_cpu.samples);
        let Some(each) = on_cpu.time.checked_div(entries.len() as u64) else { return };
        (on_cpu.time, on_cpu.last) = (0, entries.iter().copied().rfind(|&entry| entry != ELSEWHERE));
        for entry in entries {
            match entry {
                ELSEWHERE => self.count_wait_elsewhere(thread.event, each),
                entry => self.add_time(entry, each, 1),
            }
        }
    }

    fn count_wait_elsewhere(&mut self, event: usize, weight: u64) {
        self.selection.iter_mut().for_each(|selection| selection.add_elsewhere(event, weight));
    }

    fn count_wait(&mut self, sample: &Sample, wait: &Wait, thread: Thread) {
        let woken = sample.time.saturating_sub(wait.runnable);
        if self.waits.clock == Clock::Wall {
            let ran = self.selected(sample, wait.ran, sample.time.saturating_sub(wait.length), wait.ran);
            self.count_ran(sample, ran, thread);
        }
        self.waits.is_estimate |= wait.is_estimate;
        self.waits.is_sampled |= sample.period != wait.length;
        let runnable = match wait.absence {
            Absence::Preempted => sample.period,
            _ => mul_div(sample.period, wait.runnable, wait.length),
        };
        let parts = [
            (false, self.selected(sample, sample.period - runnable, woken, wait.length - wait.runnable)),
            (true, self.selected(sample, runnable, sample.time, wait.runnable)),
        ];
        let mut entries = [None; 2];
        for (is_runnable, weight) in parts.into_iter().filter(|part| part.1 != 0) {
            let waker = self.resolver.machine.tasks.comm_id(if is_runnable { b"" } else { wait.waker });
            self.waits.has_wakers |= !wait.waker.is_empty();
            let id = self.profile.thread_id(Thread { waker, ..thread });
            let Some(entry) = self.entry_of_wait(id, sample, wait, is_runnable) else {
                self.count_wait_elsewhere(thread.event, weight);
                continue;
            };
            self.add_time(entry, weight, 1);
            if !is_runnable && !self.settings.decays {
                self.join_pieces(sample, wait, Pieces { entry, end: sample.time, weight, count: 1 });
            }
            entries[usize::from(is_runnable)] = Some(entry);
        }
        self.samples[thread.event] += u64::from(entries != [None; 2]);
        #[cfg(feature = "pc")]
        if let Some(timeline) = &mut self.timeline {
            timeline.add_wait(&self.resolver.machine, sample, wait, entries);
        }
    }

    /// Moves a wait's earlier pieces to the entry of `last`, which has been counted.
    #[inline(never)]
    fn join_pieces(&mut self, sample: &Sample, wait: &Wait, mut last: Pieces) {
        let pieces = &mut self.waits.on_cpu.entry(sample.tid).or_default().pieces;
        let goes_on = |earlier: &Pieces| {
            wait.ran == 0 && !wait.is_estimate && earlier.end.wrapping_add(wait.length) == sample.time
        };
        let earlier = pieces.take().filter(goes_on);
        match earlier {
            _ if wait.waker.is_empty() => {
                if let Some(earlier) = earlier.filter(|earlier| earlier.entry == last.entry) {
                    (last.weight, last.count) =
                        (last.weight.saturating_add(earlier.weight), earlier.count + 1);
                }
                *pieces = Some(last);
            }
            Some(Pieces { entry, weight, count, .. }) => {
                let sum = self.profile.sum(entry);
                (sum.weight, sum.samples) =
                    (sum.weight.saturating_sub(weight), sum.samples.saturating_sub(count));
                self.add_time(last.entry, weight, count);
            }
            None => {}
        }
    }

    /// `None` if its stack does not pass through the chosen function.
    fn entry_of_wait(
        &mut self,
        thread: ThreadId,
        sample: &Sample,
        wait: &Wait,
        is_runnable: bool,
    ) -> Option<EntryId> {
        (self.stack.frames, self.stack.cut) = (Vec::new(), None);
        if wait.has_stack {
            self.resolve_stack(sample);
        }
        let (machine, Waits { labels, has_lost, has_unsampled, .. }) =
            (&mut self.resolver.machine, &mut self.waits);
        let label = match wait.absence {
            Absence::Unknown => {
                *has_lost = true;
                labels.of_text(machine, "[lost]", None, None)
            }
            _ if !wait.has_stack && wait.call.is_empty() && !is_runnable => {
                *has_unsampled = true;
                labels.of_text(machine, "[unsampled]", None, None)
            }
            _ => labels.of_wait(machine, &self.stack.frames, wait.call, is_runnable),
        };
        self.stack.frames.insert(0, label);
        self.find_trimmed(thread)
    }
}

/// In place of the entry of a sample whose stack does not pass through the chosen function.
const ELSEWHERE: EntryId = EntryId(u32::MAX);
