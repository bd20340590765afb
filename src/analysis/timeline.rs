//! What each thread did when. Unlike a profile, it grows with the recording's length.

use super::profile::Thread;
use super::scheduler::{Level, Step, Tracepoints};
use super::{Filter, Profiler};
use crate::event::attr::kind;
use crate::event::wait::{Absence, Wait};
use crate::event::{Body, EntryId, FrameId, Record, Sample};
use crate::hash::Map;
use crate::machine::Machine;
use crate::text::{escape, mul_div};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    Runnable,
    Blocked,
    /// It switched too often for each wait to be told. It ran for this many thousandths of the time.
    Switching(u16),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub times: Range<u64>,
    pub state: State,
    /// The stack of a wait, whose leaf names it.
    pub entry: Option<EntryId>,
    /// What ended a wait, or which interrupt ran. Safe to print.
    pub detail: String,
}

pub struct Marker {
    pub time: u64,
    pub event: usize,
    /// Safe to print.
    pub text: String,
}

/// One thread, or one CPU's interrupts. Its texts are safe to print.
#[derive(Default)]
pub struct Lane {
    pub pid: u32,
    /// `None` for interrupts.
    pub tid: Option<u32>,
    pub name: String,
    pub process: String,
    pub life: Range<u64>,
    /// In order, and free of overlaps. What lies between them is not known.
    pub stretches: Vec<Stretch>,
    /// The same from `offcpu-time`, which has stacks. The scheduler's records have more stretches.
    pub waits: Vec<Stretch>,
    /// Those of the CPU's time: when, how long each stands for, and its stack.
    pub samples: Vec<(u64, u64, EntryId)>,
    pub markers: Vec<Marker>,
    /// The stretch that has not ended.
    open: Option<(u64, State, String)>,
}

fn push(
    stretches: &mut Vec<Stretch>,
    times: Range<u64>,
    state: State,
    entry: Option<EntryId>,
    detail: String,
) {
    let times = times.start.max(stretches.last().map_or(0, |last| last.times.end))..times.end;
    match stretches.last_mut() {
        _ if times.is_empty() => {}
        // A long wait is told in pieces.
        Some(last) if (last.times.end, last.state) == (times.start, state) && last.detail.is_empty() => {
            (last.times.end, last.entry, last.detail) = (times.end, entry.or(last.entry), detail)
        }
        _ => stretches.push(Stretch { times, state, entry, detail }),
    }
}

impl Lane {
    fn change(&mut self, time: u64, next: Option<State>, detail: String) {
        if let Some((start, state, detail)) =
            std::mem::replace(&mut self.open, next.map(|state| (time, state, detail)))
        {
            push(&mut self.stretches, start..time, state, None, detail);
        }
    }

    fn clip(&mut self, window: &Range<u64>) {
        let clip = |times: &Range<u64>| times.start.max(window.start)..times.end.min(window.end);
        for stretches in [&mut self.stretches, &mut self.waits] {
            stretches.iter_mut().for_each(|stretch| stretch.times = clip(&stretch.times));
            stretches.retain(|stretch| !stretch.times.is_empty());
        }
        self.life = clip(&self.life);
    }

    /// The time running, waiting for a CPU and blocked, within `during`. That of short waits counts as blocked.
    pub fn times(&self, during: Range<u64>) -> [u64; 3] {
        let first = self.stretches.partition_point(|stretch| stretch.times.end <= during.start);
        let mut sums = [0; 3];
        for Stretch { times, state, .. } in
            self.stretches[first..].iter().take_while(|stretch| stretch.times.start < during.end)
        {
            let time = times.end.min(during.end).saturating_sub(times.start.max(during.start));
            let (place, part) = match *state {
                State::Running => (0, time),
                State::Runnable => (1, time),
                State::Blocked => (0, 0),
                State::Switching(thousandths) => (0, mul_div(time, thousandths.into(), 1000)),
            };
            sums[place] += part;
            sums[2] += time - part;
        }
        sums
    }

    /// One of the samples in the function that most of those in that time are in.
    pub fn commonest_sample(&self, during: Range<u64>, profiler: &Profiler) -> Option<EntryId> {
        let place = |time: u64| self.samples.partition_point(|sample| sample.0 < time);
        let (mut counts, mut best) = (Map::<u32, u32>::default(), (0, None));
        for &(_, _, entry) in self.samples.get(place(during.start)..place(during.end))? {
            let count = counts.entry(profiler.profile.entry(entry).frame(0).0).or_default();
            *count += 1;
            best = best.max((*count, Some(entry)));
        }
        best.1
    }

    /// The wait that has a stack and goes on at that time.
    pub fn wait_at(&self, time: u64) -> Option<&Stretch> {
        let wait = self.waits.get(self.waits.partition_point(|wait| wait.times.end <= time))?;
        Some(wait).filter(|wait| wait.times.contains(&time) && wait.entry.is_some())
    }
}

#[derive(Default)]
pub struct Timeline {
    lanes: Vec<Lane>,
    /// The newest lane of each thread ID, and that of each CPU's interrupts.
    of_thread: Map<u32, usize>,
    of_cpu: Map<u32, usize>,
    /// By CPU, the softirq that an interrupt may have interrupted.
    softirqs: Map<u32, String>,
    tracepoints: Tracepoints,
}

impl Timeline {
    fn lane(&mut self, machine: &Machine, tid: u32, time: u64) -> &mut Lane {
        let index = *self.of_thread.entry(tid).or_insert_with(|| {
            let (pid, name) =
                machine.tasks.describe(tid).map_or((tid, String::new()), |known| (known.0, escape(known.1)));
            self.lanes.push(Lane { pid, tid: Some(tid), name, life: time..u64::MAX, ..Lane::default() });
            self.lanes.len() - 1
        });
        &mut self.lanes[index]
    }

    /// Takes every record but samples, after the machine has.
    pub(super) fn see(&mut self, record: &Record, machine: &Machine) {
        match record.body {
            Body::Attr { .. } | Body::TracingData(_) => self.tracepoints = Tracepoints::of(&machine.run),
            Body::Fork { task, copies_maps: true } => {
                self.of_thread.remove(&task.tid);
                self.lane(machine, task.tid, record.time);
            }
            Body::Comm { tid, name, .. } => self.lane(machine, tid, record.time).name = escape(name),
            Body::Exit(task) if record.time != 0 => {
                self.lane(machine, task.tid, record.time).life.end = record.time
            }
            Body::Switch { tid, is_out, is_preempted, .. } if !self.tracepoints.has_switches() => {
                let state = [State::Running, if is_preempted { State::Runnable } else { State::Blocked }]
                    [usize::from(is_out)];
                self.lane(machine, tid, record.time).change(record.time, Some(state), String::new());
            }
            Body::Lost(_) => self.lanes.iter_mut().for_each(|lane| lane.open = None),
            _ => {}
        }
    }

    /// Takes each sample but those of waits, whether it is chosen or not.
    pub(super) fn follow(&mut self, machine: &Machine, sample: &Sample) {
        let Some(step) =
            machine.run.tracing.as_ref().and_then(|tracing| self.tracepoints.decode(sample, tracing.endian))
        else {
            return;
        };
        let (time, cpu) = (sample.time, sample.cpu);
        let interrupt = match step {
            Step::Switch { from, is_preempted, to } => {
                let left = if is_preempted { State::Runnable } else { State::Blocked };
                for (task, state) in [(from, left), (to, State::Running)] {
                    let lane = self.lane(machine, task.tid, time);
                    lane.change(time, Some(state), String::new());
                    if lane.name.is_empty() {
                        lane.name = escape(task.name);
                    }
                }
                return;
            }
            Step::Wake { task, by, .. } if self.tracepoints.has_switches() => {
                let waker = match by {
                    Level::Task => self.lane(machine, sample.tid, time).name.clone(),
                    Level::Softirq => "[softirq]".to_owned(),
                    Level::Hardirq => "[interrupt]".to_owned(),
                };
                let lane = self.lane(machine, task.tid, time);
                if let (_, State::Blocked, detail) =
                    lane.open.get_or_insert((lane.life.start, State::Blocked, String::new()))
                {
                    *detail = waker;
                    lane.change(time, Some(State::Runnable), String::new());
                }
                return;
            }
            Step::Enter { level: Level::Softirq, name, .. } => {
                self.softirqs.insert(cpu, format!("softirq {}", escape(name)));
                self.softirqs.get(&cpu).cloned()
            }
            Step::Enter { number, name, .. } => Some(format!("interrupt {number} {}", escape(name))),
            Step::Exit(Level::Softirq) => self.softirqs.remove(&cpu).and(None),
            Step::Exit(_) => self.softirqs.get(&cpu).cloned(),
            Step::Wake { .. } | Step::Migrate { .. } => return,
        };
        let index = *self.of_cpu.entry(cpu).or_insert_with(|| {
            self.lanes.push(Lane {
                name: format!("CPU {cpu} interrupts"),
                life: 0..u64::MAX,
                ..Lane::default()
            });
            self.lanes.len() - 1
        });
        self.lanes[index].change(
            time,
            interrupt.is_some().then_some(State::Running),
            interrupt.unwrap_or_default(),
        );
    }

    pub(super) fn add_sample(&mut self, machine: &Machine, sample: &Sample, weight: u64, entry: EntryId) {
        let (attr, time) = (&machine.run.events[sample.event].attr, sample.time);
        let lane = self.lane(machine, sample.tid, time);
        if sample.event == 0 && attr.counts_cpu_work() {
            let length = match attr.has(crate::event::attr::flag::FREQ) {
                _ if attr.is_clock() => weight,
                true => crate::event::SECOND / attr.slowed_period(machine.run.slowdown.unwrap_or(1)).max(1),
                false => 0,
            };
            lane.samples.push((time, length, entry));
        } else if !attr.counts_cpu_work() {
            let mut text = String::new();
            if let Some(tracing) = machine.run.tracing.as_ref().filter(|_| attr.kind == kind::TRACEPOINT) {
                tracing
                    .format(attr.config)
                    .inspect(|format| format.print(sample.raw, tracing.endian, tracing.long_size, &mut text));
            }
            lane.markers.push(Marker { time, event: sample.event, text });
        }
    }

    /// `entries` are those of its blocked and its runnable part.
    pub(super) fn add_wait(
        &mut self,
        machine: &Machine,
        sample: &Sample,
        wait: &Wait,
        entries: [Option<EntryId>; 2],
    ) {
        // Such a sample stands for short waits that lie anywhere before it.
        if wait.length == 0 && sample.period != 0 && wait.ran == 0 {
            return;
        }
        let (start, woken) =
            (sample.time.saturating_sub(wait.length), sample.time.saturating_sub(wait.runnable));
        let lane = self.lane(machine, sample.tid, start);
        if lane.life.start == 0 {
            lane.life.start = start;
        }
        let before = lane.waits.last().map_or(lane.life.start, |last| last.times.end)..start;
        let state = match mul_div(wait.ran, 1000, start.saturating_sub(before.start)) {
            995.. => State::Running,
            thousandths => State::Switching(thousandths as u16),
        };
        push(&mut lane.waits, before, state, None, String::new());
        if wait.absence == Absence::Unknown {
            // It keeps the next stretch from reaching back over this one.
            return lane.waits.push(Stretch {
                times: sample.time..sample.time,
                state,
                entry: None,
                detail: "?".into(),
            });
        }
        push(&mut lane.waits, start..woken, State::Blocked, entries[0], escape(wait.waker));
        push(&mut lane.waits, woken..sample.time, State::Runnable, entries[1], String::new());
    }
}

/// The lanes of a whole recording, within the chosen times.
pub struct Lanes {
    /// By process, in the order of their starts.
    pub lanes: Vec<Lane>,
    pub window: Range<u64>,
    /// If not, a thread counts as running for one period before each of its samples, and nothing else is known.
    pub knows_waits: bool,
}

impl Lanes {
    /// In their order. Of more than `few`, those that only slept are left out, and of more than `most` those that ran least.
    pub fn busiest(&self, few: usize, most: usize) -> Vec<&Lane> {
        let busy = |lane: &Lane| lane.times(self.window.clone())[..2].iter().sum::<u64>();
        let mut order: Vec<usize> =
            crate::sort::by_falling(&mut self.lanes.iter().map(busy)).take(most).collect();
        order.retain(|&index| self.lanes.len() <= few || busy(&self.lanes[index]) != 0);
        order.sort_unstable();
        order.into_iter().map(|index| &self.lanes[index]).collect()
    }
}

impl Profiler {
    /// Call it before the first record, and after [`Profiler::select_by`]. Threads must be told apart by their IDs.
    pub fn keep_timeline(&mut self) {
        self.set_clock(super::Clock::All);
        self.timeline = Some(Box::default());
    }

    pub fn take_lanes(&mut self, filter: &Filter) -> Lanes {
        let Timeline { mut lanes, .. } = *self.timeline.take().unwrap_or_default();
        let window = self.selection().map_or(0..0, |selection| selection.window());
        let end = self.selection().map_or(0, |selection| *selection.span().end());
        lanes.iter_mut().for_each(|lane| lane.change(end.min(lane.life.end), None, String::new()));
        let knows_waits = lanes.iter().any(|lane| !lane.stretches.is_empty() || !lane.waits.is_empty());
        let (mut leaders, mut order) = (Map::default(), Vec::new());
        for (index, lane) in lanes.iter_mut().enumerate() {
            if lane.tid == Some(lane.pid) || !leaders.contains_key(&lane.pid) {
                leaders.insert(lane.pid, (index, lane.name.clone()));
            }
            let (first, process) = leaders[&lane.pid].clone();
            order.push((lane.tid.is_some(), first));
            lane.process = process;
            if lane.stretches.is_empty() {
                lane.stretches = lane.waits.clone();
            }
            for &(time, length, _) in lane.samples.iter().filter(|_| !knows_waits) {
                push(
                    &mut lane.stretches,
                    time.saturating_sub(length)..time,
                    State::Running,
                    None,
                    String::new(),
                );
            }
            lane.stretches.retain(|stretch| stretch.times.start < lane.life.end);
            lane.clip(&window);
        }
        let mut lanes: Vec<_> = order.into_iter().zip(lanes).collect();
        lanes.sort_by_key(|lane| lane.0);
        let tasks = &mut self.resolver.machine.tasks;
        let threads: Vec<Thread> = (lanes.iter().map(|(_, lane)| Thread {
            comm: tasks.comm_id(lane.name.as_bytes()),
            process_comm: tasks.comm_id(lane.process.as_bytes()),
            pid: lane.pid,
            tid: lane.tid.unwrap_or(0),
            ..Thread::default()
        }))
        .collect();
        let is_shown = |(lane, thread): &(Lane, Thread)| {
            let has_something =
                !(lane.stretches.is_empty() && lane.samples.is_empty() && lane.markers.is_empty());
            has_something
                && !matches!(lane.tid, Some(0 | u32::MAX))
                && filter.takes_thread(self.machine(), thread)
        };
        let lanes =
            lanes.into_iter().map(|lane| lane.1).zip(threads).filter(is_shown).map(|lane| lane.0).collect();
        Lanes { lanes, window, knows_waits }
    }

    /// Leaf first. `None` is the mark of a cut.
    pub fn frames_of(&self, entry: EntryId) -> Vec<Option<FrameId>> {
        let entry = self.profile.entry(entry);
        entry.frames().map(Some).chain(entry.cut.map(|_| None)).collect()
    }
}
