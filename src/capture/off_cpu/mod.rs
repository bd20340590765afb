//! Turns the kernel's switch records and sampled switches into samples of `offcpu-time`.
//!
//! Switch records are cheap, and give every wait's true length. A stack is dear, so in a flood only some
//! switches get one. It is held as the kernel gave it until the wait has ended and its weight is known.

mod asleep;
mod events;
mod pace;
mod steering;
#[cfg(test)]
mod tests;
mod thread;
mod unsampled;
mod windows;
mod writer;

pub use events::MARKS_PREEMPTION_SINCE;

use super::procfs::Stat;
use super::sampler::Sampled;
use super::target::Scope;
use crate::event::tracepoint::{Field, Format};
use crate::event::{Body, Sample, Sink, MILLISECOND};
use crate::files::read_small;
use crate::format::record::{kind, misc, Header};
use crate::format::Decoder;
use crate::hash::Map;
use crate::message::Result;
use crate::sys::{memory, ENDIAN};
#[cfg(feature = "poll")]
pub use asleep::Reader;
use pace::{Pace, Setting, PERIODS};
use thread::{Stack, State, Tell, Thread};
use windows::Windows;
use writer::Writer;

/// A shorter wait is not looked up in `/proc`.
const SHORTEST_READ: u64 = 20 * MILLISECOND;
/// A running thread keeps the memory of its last stack up to this size.
const KEPT_SAMPLE_BYTES: usize = 2048;
/// In a tracepoint's `common_flags`.
const IN_HARDIRQ: u64 = 0x08;
const IN_SOFTIRQ: u64 = 0x10;

pub struct OffCpu {
    /// Those of [`super::event::Events::add_off_cpu`] that opened.
    pub helpers: Vec<Sampled>,
    /// The switch records go to the sink too.
    pub passes_switches: bool,
    /// The number of the first helper, and of its first descriptor.
    pub first_event: usize,
    first_fd: usize,
    /// `common_flags` and `pid` of `sched_waking`.
    waking: Option<(Field, Field)>,
    threads: Map<u32, Thread>,
    /// With `-t`, the only threads to follow. The records of their siblings come too.
    only: Vec<u32>,
    /// Until then, the command is a copy of eprof.
    awaits_exec: bool,
    started: u64,
    longest_piece: u64,
    /// The name of the last waker that is no target.
    stranger: (u32, Vec<u8>),
    pace: Pace,
    applied: Option<Setting>,
    windows: Windows,
    /// Its records are in the batch.
    has_new_window: bool,
    next_read: u64,
    writer: Writer,
}

impl OffCpu {
    /// Takes the helpers off the end of `events`, from the index `first_event` on.
    #[inline(never)]
    pub fn new(
        events: &mut Vec<Sampled>,
        first_event: usize,
        waking: Option<&Format>,
        scope: &Scope,
    ) -> OffCpu {
        let helpers = events.split_off(first_event);
        let inherits = scope.threads.iter().all(|thread| thread.inherits);
        let fields =
            |format: &Format| Some((format.field("common_flags")?.clone(), format.field("pid")?.clone()));
        OffCpu {
            passes_switches: false,
            first_event,
            first_fd: events.iter().map(|event| event.ids.len()).sum(),
            waking: waking.and_then(fields),
            threads: Map::default(),
            only: scope.threads.iter().filter(|_| !inherits).map(|thread| thread.tid as u32).collect(),
            awaits_exec: scope.starts_at_exec,
            started: 0,
            longest_piece: u64::MAX,
            stranger: Default::default(),
            pace: Pace::default(),
            applied: None,
            windows: Windows::default(),
            has_new_window: false,
            next_read: 0,
            writer: Writer::new(first_event, helpers[0].attr),
            helpers,
        }
    }

    /// Tells the sink of the events that it will get in place of the helpers.
    #[inline(never)]
    pub fn announce(&self, sink: &mut dyn Sink) -> Result<()> {
        // A record such as `LOST` may bear any helper's ID, and perf refuses one that it does not know.
        let ids: Vec<u64> = self.helpers.iter().flat_map(|helper| &helper.ids).copied().collect();
        self.writer.announce(&ids, sink)
    }

    /// A wait that goes on is told at least once in `longest_piece`.
    pub fn start(&mut self, time: u64, longest_piece: u64) {
        (self.started, self.longest_piece, self.pace) = (time, longest_piece, Pace::new(time));
    }

    #[cfg_attr(board_build, optimize(speed))]
    pub fn switch(
        &mut self,
        header: Header,
        record: &[u8],
        decoder: &mut Decoder,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        // The trailer is the process, the thread, the time, the ID and perhaps the CPU.
        let at = if header.kind == kind::SWITCH { 8 } else { 16 };
        let (Some(tid), Some(time)) = (ENDIAN.u32(record, at + 4), ENDIAN.u64(record, at + 8)) else {
            return Ok(());
        };
        decoder.time = time;
        let Some(thread) = self.threads.get_mut(&tid).filter(|_| self.windows.is_watched(time)) else {
            return Ok(());
        };
        let time = self.windows.stretch(time);
        let (writer, mut outcome) = (&mut self.writer, Ok(()));
        let tell: Tell = &mut |thread, told| writer.write(thread, told, decoder, sink, &mut outcome);
        if header.misc & misc::SWITCH_OUT != 0 {
            self.pace.switches += 1;
            // It has come onto the CPU in a gap.
            if self.windows.due.is_some() && thread.began < self.windows.stretched.start {
                thread.forget(self.windows.stretched.start, tell);
            }
            let cpu = ENDIAN.u32(record, at + 24).unwrap_or(0);
            thread.leave(time, cpu, header.misc & misc::SWITCH_OUT_PREEMPT != 0, tell);
        } else {
            thread.arrive(time, tell);
            if thread.sample.capacity() > KEPT_SAMPLE_BYTES {
                thread.sample = Vec::new();
            }
        }
        outcome
    }

    /// Takes a helper's sample.
    #[inline(never)]
    pub fn sample(&mut self, sample: &Sample, record: &[u8]) {
        if sample.event - self.first_event == PERIODS.len() {
            self.pace.wakeups += 1;
            self.wake(sample);
        } else if let Some(thread) = self.threads.get_mut(&sample.tid) {
            self.pace.stacks += 1;
            let may_run = matches!(thread.state, State::Running | State::Unknown);
            if may_run && self.windows.is_watched(sample.time) && memory::has_room(record.len()) {
                record.clone_into(&mut thread.sample);
                thread.stack = Stack::Sampled;
            }
        }
    }

    fn wake(&mut self, sample: &Sample) -> Option<()> {
        let (flags, tid) = self.waking.as_ref()?;
        let (flags, tid) = (flags.integer(sample.raw, ENDIAN)?, tid.integer(sample.raw, ENDIAN)? as u32);
        self.threads.get(&tid).filter(|thread| matches!(thread.state, State::Blocked | State::Unknown))?;
        let waker = match self.threads.get(&sample.tid) {
            _ if flags & IN_HARDIRQ != 0 => b"[interrupt]".to_vec(),
            _ if flags & IN_SOFTIRQ != 0 => b"[softirq]".to_vec(),
            Some(waker) => waker.name.clone(),
            None => {
                if self.stranger.0 != sample.tid || self.stranger.1.is_empty() {
                    let name = read_small(&format!("/proc/{}/comm", sample.tid));
                    let name = name.strip_suffix(b"\n").unwrap_or(if sample.tid == 0 {
                        b"swapper"
                    } else {
                        b"[exited]"
                    });
                    self.stranger = (sample.tid, name.to_vec());
                }
                self.stranger.1.clone()
            }
        };
        self.threads.get_mut(&tid)?.woken = Some((sample.time, waker));
        Some(())
    }

    fn follows(&self, pid: u32, tid: u32) -> bool {
        // eprof's own waits would only tell of its work for the others.
        pid != std::process::id() && (self.only.is_empty() || self.only.contains(&tid)) && !self.awaits_exec
    }

    /// Takes every other record, before the sink does. `time` is `None` for one that was made up from `/proc`.
    #[inline(never)]
    pub fn see(
        &mut self,
        body: &Body,
        time: Option<u64>,
        decoder: &mut Decoder,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let (now, mut outcome) = (time.unwrap_or(decoder.time).max(self.started), Ok(()));
        let (is_in_gap, now) = (!self.windows.is_watched(now), self.windows.stretch(now));
        self.awaits_exec &= !(time.is_some() && matches!(body, Body::Comm { is_exec: true, .. }));
        let is_followed = match *body {
            Body::Comm { pid, tid, .. } => self.follows(pid, tid),
            Body::Fork { task, .. } => self.follows(task.pid, task.tid),
            _ => false,
        };
        let OffCpu { threads, writer, stranger, .. } = self;
        let tell: Tell = &mut |thread, told| writer.write(thread, told, decoder, sink, &mut outcome);
        match *body {
            Body::Comm { pid, tid, name, is_exec } if is_followed => {
                let has_executed = is_exec && time.is_some();
                if has_executed {
                    // A thread that executes a program takes its leader's ID, and has no `EXIT` for its own.
                    threads.retain(|_, thread| thread.pid != pid || thread.tid == tid);
                }
                let thread = threads.entry(tid).or_insert_with(|| {
                    // This sample only says from when on the thread is followed.
                    let mut thread = Thread::new(pid, tid, State::Running, now);
                    thread.tell_all(now, tell);
                    thread.state = if has_executed && !is_in_gap { State::Running } else { State::Unknown };
                    thread
                });
                name.clone_into(&mut thread.name);
            }
            Body::Fork { task, .. } if is_followed => {
                let mut thread = Thread::new(task.pid, task.tid, State::Unknown, now);
                if !is_in_gap {
                    (thread.state, thread.stack) = (State::Preempted, Stack::Unborn);
                }
                thread.name = threads.get(&task.parent_tid).map_or(Vec::new(), |parent| parent.name.clone());
                threads.insert(task.tid, thread);
            }
            Body::Exit(task) => {
                if let Some(mut thread) = threads.remove(&task.tid) {
                    match time {
                        Some(_) if is_in_gap => thread.tell_all(now, tell),
                        Some(_) if matches!(thread.state, State::Running | State::Unknown) => {
                            thread.state = State::Running;
                            thread.tell_all(now, tell)
                        }
                        // Its last records were lost, and with them when it ended.
                        _ => {}
                    }
                    thread.tell_unsampled(now, true, tell);
                    // It has yet to wake those that wait for its end.
                    *stranger = (thread.tid, thread.name);
                }
            }
            _ => {}
        }
        outcome
    }

    /// Switch records between the two times may be missing.
    #[inline(never)]
    pub fn lose(&mut self, [from, to]: [u64; 2], decoder: &mut Decoder, sink: &mut dyn Sink) -> Result<()> {
        let (from, to, mut outcome) = (self.windows.stretch(from), self.windows.stretch(to), Ok(()));
        let tell: Tell = &mut |thread, told| self.writer.write(thread, told, decoder, sink, &mut outcome);
        for thread in self.threads.values_mut() {
            if thread.state != State::Unknown || matches!(thread.stack, Stack::Read(_)) {
                thread.tell_all(from, tell);
            }
            thread.lose(to, tell);
        }
        outcome
    }

    /// Tells what is due of the time up to `now`, or all if it `is_final`. Every record before `now` has been taken.
    #[inline(never)]
    pub fn tell(
        &mut self,
        now: u64,
        is_final: bool,
        decoder: &mut Decoder,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let (now, mut outcome) = (if is_final { now } else { self.windows.stretch(now) }, Ok(()));
        let tell: Tell = &mut |thread, told| self.writer.write(thread, told, decoder, sink, &mut outcome);
        for thread in self.threads.values_mut() {
            if is_final || thread.is_due(now, self.longest_piece) {
                thread.look_at_ticks();
                if thread.state == State::Unknown && matches!(thread.stack, Stack::None) {
                    thread.lose(now, tell);
                }
                thread.tell_all(now, tell);
            }
            thread.tell_unsampled(now, is_final, tell);
        }
        outcome
    }

    /// Looks up the threads whose state is not known, and the blocked one that has most time without a stack.
    #[inline(never)]
    fn read_sleepers(&mut self, now: u64) {
        let is_windowed = self.windows.due.is_some();
        let (end, shortest) =
            if is_windowed { (self.windows.stretched.end, unsampled::LONG) } else { (now, SHORTEST_READ) };
        let (mut longest, mut most) = (None, 0);
        for thread in self.threads.values_mut().filter(|_| now >= self.next_read) {
            let length = end.saturating_sub(thread.began);
            if thread.state == State::Blocked && matches!(thread.stack, Stack::None) && length > shortest {
                let time = length + thread.unsampled.long_blocked(false);
                if time > most {
                    (longest, most) = (Some(thread.tid), time);
                }
            }
        }
        if longest.is_some() {
            self.next_read = now + pace::WINDOW / 2;
        }
        self.threads.retain(|&tid, thread| {
            let is_unknown = thread.state == State::Unknown && thread.ticks.is_none();
            if !(is_unknown && matches!(thread.stack, Stack::None) || longest == Some(tid)) {
                return true;
            }
            match Stat::read(thread.pid as i32, tid as i32) {
                Some(stat) if stat.state == b'R' => thread.ticks = is_unknown.then_some(stat.ticks),
                Some(stat) if !stat.has_exited() => {
                    let stands_for_all = is_windowed && !is_unknown;
                    let asleep =
                        self.writer.sleepers.read(thread.pid, tid, stat.is_kernel_thread, stands_for_all);
                    // One that has just woken up is left for the next look.
                    if asleep.stack.is_some() || !stands_for_all || stat.is_kernel_thread {
                        thread.stack = Stack::Read(asleep.into());
                    }
                }
                // One that was a zombie before recording began gets no `EXIT`.
                _ => return !is_unknown,
            }
            true
        });
    }
}
