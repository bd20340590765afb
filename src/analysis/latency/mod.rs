//! How long threads waited for a CPU, and what held it meanwhile. Memory follows the live threads and the CPUs.

mod findings;
mod history;
#[cfg(test)]
mod tests;

pub use super::scheduler::Level;
pub use findings::{Cause, Delay, Summary, BUCKETS};
pub use history::Holder;

use super::filter::is_listed;
use super::scheduler::{Step, Task, Tracepoints};
use super::{Filter, Run};
use crate::event::{fact, Body, Record, Sample, Sink};
use crate::hash::Map;
use crate::message::Result;
use crate::resolve::Resolver;
use crate::sort::by_falling;
use crate::text::parse_number;
use history::History;
use smallvec::SmallVec;

/// Threads that have ended are added up by name, and beyond this many names as one.
const MOST_ENDED: usize = 256;
const MOST_CPUS: u32 = 4096;
/// Those of one holder that are named.
const MOST_FUNCTIONS: usize = 3;
/// A thread is followed through this many CPUs in one delay.
const MOST_LEGS: usize = 8;

struct Thread {
    summary: Summary,
    is_watched: bool,
    /// Those that it starts are watched too.
    inherits: bool,
    has_exited: bool,
    /// While it waits for a CPU: since when, and for which. It may have moved.
    legs: SmallVec<[(u64, u32); 2]>,
    waker: Option<Holder>,
    /// It is on a CPU. A wake-up may come then, just before it leaves.
    is_running: bool,
    /// The wake-up came so. It may have been for an earlier sleep, which it cut short.
    is_doubtful: bool,
}

#[derive(Default)]
pub struct Settings {
    pub filter: Filter,
    /// Each longer delay is explained, and else the `worst`.
    pub threshold: Option<u64>,
    pub worst: usize,
}

pub struct Latency {
    pub settings: Settings,
    /// Those over the threshold that have not been taken, or else the worst with the longest first.
    pub explained: Vec<Delay>,
    pub over_threshold: u64,
    /// Of the records that had a time.
    pub span: [u64; 2],
    resolver: Resolver,
    tracepoints: Tracepoints,
    has_switch_records: bool,
    threads: Map<u32, Thread>,
    ended: Vec<Summary>,
    cpus: Vec<History>,
}

/// Whether a fact lists the number.
fn lists(run: &Run, key: &str, id: u32) -> bool {
    run.facts.get(key).split(',').any(|listed| parse_number(listed.as_bytes(), 10) == Some(id.into()))
}

impl Latency {
    pub fn new(resolver: Resolver, settings: Settings) -> Latency {
        let (explained, over_threshold, span, tracepoints, has_switch_records, threads, ended, cpus) =
            Default::default();
        Latency {
            settings,
            explained,
            over_threshold,
            span,
            resolver,
            tracepoints,
            has_switch_records,
            threads,
            ended,
            cpus,
        }
    }

    pub fn run(&self) -> &Run {
        &self.resolver.machine.run
    }

    /// If not, only preemption is seen.
    pub fn sees_wakeups(&self) -> bool {
        self.tracepoints.has_switches() && self.tracepoints.has_wakeups()
    }

    pub fn sees_switches(&self) -> bool {
        self.tracepoints.has_switches() || self.has_switch_records
    }

    /// Counts the delays that still go on, and returns those of each thread, the worst first.
    pub fn finish(&mut self) -> Vec<Summary> {
        let tids: Vec<u32> = self.threads.keys().copied().collect();
        tids.into_iter().for_each(|tid| self.end_delay(tid, self.span[1], true));
        let live =
            self.threads.values().map(|thread| &thread.summary).filter(|summary| summary.delays() != 0);
        let all: Vec<&Summary> = live.chain(&self.ended).collect();
        by_falling(&mut all.iter().map(|summary| summary.maximum)).map(|index| all[index].clone()).collect()
    }

    fn cpu(&mut self, number: u32) -> &mut History {
        let number = number.min(MOST_CPUS) as usize;
        if self.cpus.len() <= number {
            self.cpus.resize_with(number + 1, History::default);
        }
        &mut self.cpus[number]
    }

    /// It takes the name and the priority, where they are told.
    fn thread(&mut self, task: Task) -> &mut Thread {
        let machine = &self.resolver.machine;
        let thread = self.threads.entry(task.tid).or_insert_with(|| {
            let (run, pid) =
                (&machine.run, machine.tasks.describe(task.tid).map_or(task.tid, |known| known.0));
            let is_all =
                [fact::WATCHED_PIDS, fact::WATCHED_TIDS].iter().all(|key| run.facts.get(key).is_empty());
            let inherits = is_all || lists(run, fact::WATCHED_PIDS, pid);
            Thread {
                summary: Summary {
                    thread: Holder::of(task),
                    threads: 1,
                    maximum: 0,
                    counts: Default::default(),
                },
                is_watched: inherits || lists(run, fact::WATCHED_TIDS, task.tid),
                inherits,
                has_exited: false,
                legs: SmallVec::new(),
                waker: None,
                is_running: false,
                is_doubtful: false,
            }
        });
        if !task.name.is_empty() {
            thread.summary.thread = Holder::of(task);
        }
        thread
    }

    /// For a thread of which a record tells only the ID.
    fn holder(&self, tid: u32) -> Holder {
        Holder::new(Level::Task, tid, self.resolver.machine.tasks.describe(tid).map_or(b"", |known| known.1))
    }

    fn passes_filter(&self, thread: &Holder) -> bool {
        let (tasks, Filter { comms, pids, tids, .. }) = (&self.resolver.machine.tasks, &self.settings.filter);
        let pid = tasks.describe(thread.id).map_or(thread.id, |known| known.0);
        let is_named = || {
            is_listed(comms, thread.name())
                || tasks.describe(pid).is_some_and(|known| is_listed(comms, known.1))
        };
        let is_chosen = pids.is_empty() && tids.is_empty()
            || pids.contains(&(pid as i32))
            || tids.contains(&(thread.id as i32));
        // Until its `exec`, the command bears that name too.
        let is_own = thread.name().split(|&byte| byte == b'-').next() == Some(b"eprof");
        !is_own && is_chosen && (comms.is_empty() || is_named())
    }

    fn leave(&mut self, task: Task, time: u64, cpu: u32, is_preempted: bool) {
        let thread = self.thread(task);
        thread.is_running = false;
        thread.is_doubtful = !is_preempted && !thread.legs.is_empty();
        match thread.legs.first_mut() {
            Some(woken) if !is_preempted => woken.0 = time,
            _ if is_preempted => (thread.legs, thread.waker) = (SmallVec::from_slice(&[(time, cpu)]), None),
            _ => {}
        }
        if thread.has_exited && !is_preempted {
            self.retire(task.tid);
        }
    }

    fn arrive(&mut self, task: Task, time: u64, cpu: u32) {
        if task.tid != 0 {
            self.thread(task).is_running = true;
            self.end_delay(task.tid, time, false);
        }
        self.cpu(cpu).set(time, Level::Task, Some(Holder::of(task)));
    }

    fn retire(&mut self, tid: u32) {
        let Some(Thread { mut summary, .. }) =
            self.threads.remove(&tid).filter(|thread| thread.summary.delays() != 0)
        else {
            return;
        };
        let is_known = self.ended.iter().any(|known| known.thread.name() == summary.thread.name());
        if !is_known && self.ended.len() >= MOST_ENDED {
            summary.thread = Holder::new(Level::Task, tid, b"[others]");
        }
        let Some(known) = self.ended.iter_mut().find(|known| known.thread.name() == summary.thread.name())
        else {
            return self.ended.push(summary);
        };
        (known.threads, known.maximum) =
            (known.threads.saturating_add(1), known.maximum.max(summary.maximum));
        known.counts.iter_mut().zip(summary.counts).for_each(|(sum, count)| *sum += count);
    }

    fn end_delay(&mut self, tid: u32, end: u64, is_unfinished: bool) {
        let Some(thread) = self
            .threads
            .get_mut(&tid)
            .filter(|thread| !(is_unfinished && (thread.is_running || thread.is_doubtful)))
        else {
            return;
        };
        let (legs, waker, holder) = (std::mem::take(&mut thread.legs), thread.waker, thread.summary.thread);
        let Some(&(start, _)) = legs.first().filter(|_| thread.is_watched) else { return };
        let length = end.saturating_sub(start);
        let is_chosen = self.passes_filter(&holder);
        let Some(Thread { summary, .. }) = self.threads.get_mut(&tid).filter(|_| is_chosen) else { return };
        summary.maximum = summary.maximum.max(length);
        summary.counts[BUCKETS.iter().take_while(|&&bound| length >= u64::from(bound) * 1000).count()] += 1;

        let place = match self.settings.threshold {
            Some(threshold) if length <= threshold => return,
            Some(_) => self.explained.len(),
            None => self.explained.iter().take_while(|worse| worse.length >= length).count(),
        };
        if self.settings.threshold.is_none() && place >= self.settings.worst {
            return;
        }
        let causes = self.causes(&legs, end);
        let (cpu, forgotten) = (
            legs[legs.len() - 1].1,
            causes.iter().fold(length, |rest, cause| rest.saturating_sub(cause.time)),
        );
        self.explained.insert(
            place,
            Delay { thread: holder, start, length, cpu, waker, is_unfinished, causes, forgotten },
        );
        match self.settings.threshold {
            Some(_) => self.over_threshold += 1,
            None => self.explained.truncate(self.settings.worst),
        }
    }

    fn causes(&mut self, legs: &[(u64, u32)], end: u64) -> Vec<Cause> {
        let mut shares = Vec::new();
        for (index, &(start, cpu)) in legs.iter().enumerate() {
            let until = legs.get(index + 1).map_or(end, |next| next.0);
            self.cpu(cpu).add_shares(start.max(legs[0].0)..until, &mut shares);
        }
        let order = by_falling(&mut shares.iter().map(|share| share.time));
        let causes = order.map(|index| &shares[index]).filter(|share| share.time != 0).map(|share| {
            let commonest =
                by_falling(&mut share.frames.iter().map(|frame| frame.1.into())).take(MOST_FUNCTIONS);
            let functions = commonest
                .map(|index| (self.resolver.machine.label(share.frames[index].0), share.frames[index].1));
            let samples = share.frames.iter().map(|frame| frame.1).sum();
            Cause {
                holder: share.holder,
                time: share.time,
                turns: share.turns,
                functions: functions.collect(),
                samples,
            }
        });
        causes.collect()
    }

    fn sample(&mut self, sample: &Sample) {
        let (time, cpu, run) = (sample.time, sample.cpu, self.run());
        let step = run.tracing.as_ref().and_then(|tracing| self.tracepoints.decode(sample, tracing.endian));
        let is_of_cpu_time = run.events.get(sample.event).is_some_and(|event| event.attr.counts_cpu_work());
        if (step.is_some() || is_of_cpu_time) && self.cpu(cpu).at(Level::Task).is_none() {
            let holder = self.holder(sample.tid);
            self.cpu(cpu).set(time, Level::Task, Some(holder));
        }
        match step {
            Some(step) => self.step(time, cpu, step),
            None if is_of_cpu_time => {
                let frame = self.resolver.frame_at(sample, sample.mode, sample.ip);
                self.cpu(cpu).add_sample(time, frame);
            }
            None => {}
        }
    }

    fn step(&mut self, time: u64, cpu: u32, step: Step) {
        match step {
            Step::Switch { from, is_preempted, to } => {
                self.cpu(cpu).correct(Holder::of(from));
                if from.tid != 0 {
                    self.leave(from, time, cpu, is_preempted);
                }
                self.arrive(to, time, cpu);
            }
            Step::Wake { task, cpu: target, by } => {
                let mut waker = self.cpu(cpu).at(by).unwrap_or(Holder::new(by, Holder::UNKNOWN, b""));
                // It may have executed another program since it came onto the CPU.
                let mut current = self.holder(waker.id);
                if by == Level::Task && !current.name().is_empty() {
                    current.priority = waker.priority;
                    waker = current;
                }
                let thread = self.thread(task);
                // One that was preempted on its way to sleep has been waiting since then.
                if thread.legs.is_empty() || thread.waker.is_some() {
                    (thread.legs, thread.waker) = (SmallVec::from_slice(&[(time, target)]), Some(waker));
                    thread.is_doubtful = false;
                }
            }
            Step::Migrate { tid, cpu } => {
                let legs = self.threads.get_mut(&tid).map(|thread| &mut thread.legs);
                legs.filter(|legs| (1..MOST_LEGS).contains(&legs.len()))
                    .into_iter()
                    .for_each(|legs| legs.push((time, cpu)));
            }
            Step::Enter { level, number, name } => {
                self.cpu(cpu).set(time, level, Some(Holder::new(level, number, name)))
            }
            Step::Exit(level) => self.cpu(cpu).set(time, level, None),
        }
    }
}

impl Sink for Latency {
    fn record(&mut self, record: &Record) -> Result<()> {
        if record.time != 0 {
            self.span =
                [if self.span[0] == 0 { record.time } else { self.span[0] }, self.span[1].max(record.time)];
        }
        match record.body {
            Body::Sample(sample) => {
                self.sample(sample);
                return Ok(());
            }
            Body::Switch { tid, cpu, is_out, is_preempted, .. } if !self.tracepoints.has_switches() => {
                let holder = self.holder(tid);
                let task = Task { tid, name: holder.name(), priority: None };
                self.has_switch_records = true;
                match is_out {
                    // One that has been reaped has no ID.
                    true if matches!(tid, 0 | u32::MAX) => {}
                    true => self.leave(task, record.time, cpu, is_preempted),
                    false => self.arrive(task, record.time, cpu),
                }
            }
            Body::Fork { task, .. } => {
                let unnamed = |tid| Task { tid, name: b"", priority: None };
                let inherits = self.thread(unnamed(task.parent_tid)).inherits;
                self.retire(task.tid);
                let child = self.thread(unnamed(task.tid));
                (child.is_watched, child.inherits) = (inherits, inherits);
            }
            // It runs on for a moment. One that does not has left unseen.
            Body::Exit(task) => match self.threads.get_mut(&task.tid) {
                Some(thread) if thread.is_running && !self.has_switch_records => thread.has_exited = true,
                _ => self.retire(task.tid),
            },
            Body::Lost(_) | Body::LostSamples(_) => {
                self.threads.values_mut().for_each(|thread| thread.legs.clear());
                self.cpus.clear();
            }
            _ => {}
        }
        self.resolver.apply(record);
        if matches!(record.body, Body::Attr { .. } | Body::TracingData(_)) {
            self.tracepoints = Tracepoints::of(self.run());
        }
        if self.resolver.machine.tasks.has_stale_comms() {
            self.resolver.machine.tasks.renumber_comms(&mut []);
        }
        if self.resolver.has_garbage() {
            let mut is_used = vec![false; self.resolver.machine.frames.count()];
            self.cpus.iter().flat_map(History::frames).for_each(|frame| is_used[frame] = true);
            self.resolver.collect_garbage(is_used);
        }
        self.resolver.machine.tasks.check_limits()
    }

    fn begin_batch(&mut self) {
        self.resolver.begin_batch();
    }
}
