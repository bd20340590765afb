//! Turns the kernel's switch records and sampled switches into samples of `offcpu-time`.
//!
//! Switch records are cheap, and give every wait's true length. A stack is dear, so in a flood only some
//! switches get one. It is held as the kernel gave it until the wait has ended and its weight is known.

mod asleep;
mod events;
mod pace;
#[cfg(test)]
mod tests;
mod thread;
mod unsampled;
mod writer;

pub use events::MARKS_PREEMPTION_SINCE;

use super::procfs::Stat;
use super::queue::Queue;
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
use pace::{Pace, Setting, PERIODS};
use thread::{Stack, State, Tell, Thread};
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
    next_read: u64,
    writer: Writer,
}

impl OffCpu {
    /// Takes the helpers off the end of `events`, from the index `first_event` on.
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
            next_read: 0,
            writer: Writer::new(first_event, helpers[0].attr),
            helpers,
        }
    }

    /// Tells the sink of the events that it will get in place of the helpers.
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
        let Some(thread) = self.threads.get_mut(&tid) else { return Ok(()) };
        let (writer, mut outcome) = (&mut self.writer, Ok(()));
        let tell: Tell = &mut |thread, told| writer.write(thread, told, decoder, sink, &mut outcome);
        if header.misc & misc::SWITCH_OUT != 0 {
            self.pace.switches += 1;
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
            if matches!(thread.state, State::Running | State::Unknown) && memory::has_room(record.len()) {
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
    pub fn see(
        &mut self,
        body: &Body,
        time: Option<u64>,
        decoder: &mut Decoder,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let (now, mut outcome) = (time.unwrap_or(decoder.time).max(self.started), Ok(()));
        self.awaits_exec &= !(time.is_some() && matches!(body, Body::Comm { is_exec: true, .. }));
        let is_followed = match *body {
            Body::Comm { pid, tid, .. } => self.follows(pid, tid),
            Body::Fork { task, .. } => self.follows(task.pid, task.tid),
            _ => false,
        };
        let OffCpu { threads, writer, .. } = self;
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
                    thread.state = if has_executed { State::Running } else { State::Unknown };
                    thread
                });
                name.clone_into(&mut thread.name);
            }
            Body::Fork { task, .. } if is_followed => {
                let mut thread = Thread::new(task.pid, task.tid, State::Preempted, now);
                thread.stack = Stack::Unborn;
                thread.name = threads.get(&task.parent_tid).map_or(Vec::new(), |parent| parent.name.clone());
                threads.insert(task.tid, thread);
            }
            Body::Exit(task) => {
                if let Some(mut thread) = threads.remove(&task.tid) {
                    match time {
                        Some(_) if matches!(thread.state, State::Running | State::Unknown) => {
                            thread.state = State::Running;
                            thread.tell_all(now, tell)
                        }
                        // Its last records were lost, and with them when it ended.
                        _ => {}
                    }
                    thread.tell_unsampled(now, true, tell);
                }
            }
            _ => {}
        }
        outcome
    }

    /// Switch records between the two times may be missing.
    pub fn lose(&mut self, [from, to]: [u64; 2], decoder: &mut Decoder, sink: &mut dyn Sink) -> Result<()> {
        let mut outcome = Ok(());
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
    pub fn tell(
        &mut self,
        now: u64,
        is_final: bool,
        decoder: &mut Decoder,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let mut outcome = Ok(());
        let tell: Tell = &mut |thread, told| self.writer.write(thread, told, decoder, sink, &mut outcome);
        for thread in self.threads.values_mut() {
            if is_final || thread.is_due(now, self.longest_piece) {
                match (thread.state, thread.ticks, &thread.stack) {
                    // It has not switched, so it has run all the time or not at all.
                    (State::Unknown, Some(ticks), _) => {
                        let stat = Stat::read(thread.pid as i32, thread.tid as i32);
                        let has_run = stat.is_none_or(|stat| stat.ticks != ticks);
                        thread.state = if has_run { State::Running } else { State::Preempted };
                    }
                    (State::Unknown, None, Stack::None) => thread.lose(now, tell),
                    _ => {}
                }
                thread.tell_all(now, tell);
            }
            thread.tell_unsampled(now, is_final, tell);
        }
        outcome
    }

    /// Looks up the threads whose state is not known, and the one that has been blocked longest without a stack.
    pub fn read_sleepers(&mut self, now: u64) {
        let lacks_stack = |thread: &&Thread| {
            thread.state == State::Blocked
                && matches!(thread.stack, Stack::None)
                && now.saturating_sub(thread.began) > SHORTEST_READ.max(2 * thread.longest_sampled)
        };
        let may_read = now >= self.next_read;
        let longest = self.threads.values().filter(lacks_stack).min_by_key(|thread| thread.began);
        let longest = longest.filter(|_| may_read).map(|thread| thread.tid);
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
                    thread.stack =
                        Stack::Read(self.writer.sleepers.read(thread.pid, tid, stat.is_kernel_thread).into())
                }
                // One that was a zombie before recording began gets no `EXIT`.
                _ => return !is_unknown,
            }
            true
        });
    }

    /// When the rings should be looked at, if they do not call for it sooner.
    pub fn next_look(&self, now: u64) -> u64 {
        match self.applied {
            None => now,
            Some(Setting { tier: 0, skips_wakers: false }) => u64::MAX,
            Some(_) => now + pace::WINDOW,
        }
    }

    /// Has a flood disable all but the coarsest event.
    pub fn set_brake(&self, queue: &Queue) {
        let finer = self.helpers[..PERIODS.len() - 1].iter().map(|helper| helper.ids.len()).sum::<usize>();
        queue.set_brake(self.first_fd..self.first_fd + finer);
    }

    /// Switches the helpers on and off, to suit the rate of switches up to `now`.
    pub fn adapt(&mut self, now: u64, queue: &Queue) -> Result<()> {
        if queue.set_brake(0..0) {
            self.pace.setting.tier = PERIODS.len() - 1;
            self.applied = self.applied.map(|applied| Setting { tier: PERIODS.len() - 1, ..applied });
        }
        self.pace.choose(now);
        let (setting, mut first_fd) = (self.pace.setting, self.first_fd);
        let runs = |setting: Setting| [setting.tier == 0, setting.tier == 1, true, !setting.skips_wakers];
        let ran = self.applied.replace(setting).map_or([true; 4], runs);
        for (index, helper) in self.helpers.iter().enumerate() {
            if runs(setting)[index] != ran[index] {
                queue.switch_event(first_fd..first_fd + helper.ids.len(), helper.ids[0], !ran[index])?;
            }
            first_fd += helper.ids.len();
        }
        if setting.tier < PERIODS.len() - 1 {
            self.set_brake(queue);
        }
        if setting.tier != 0 {
            note_once!("threads switch so often that only some waits get a stack; those stand for others of like length");
        }
        Ok(())
    }
}
