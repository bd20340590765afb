//! The thread that stops the targets' running threads, at jittered times, and makes a sample of each stop.

use super::process::{Process, IN_KERNEL, IN_USER_SPACE};
use super::records::{Records, KERNEL};
use super::stop::{Registers, Repair};
use super::{refusal, sleepers, Shared, State};
use crate::arch::syscalls::Table;
use crate::arch::Abi;
use crate::capture::off_cpu::Reader;
use crate::capture::procfs::Stat;
use crate::capture::queue::Queue;
use crate::event::{Attr, Mode, Sample, UserState, CLOCK_TICK};
use crate::sys::ptrace::{self, Alarm, Report, Stop};
use crate::sys::{self, process, signals, MILLISECOND, SECOND};
use std::fmt::Arguments;

/// Between two looks for new processes.
const DISCOVERY: u64 = 100 * MILLISECOND;
/// The other threads are sampled again after this wait for one that does not get to run.
const LONGEST_WAIT: u64 = 50 * MILLISECOND;
/// In periods. Chance seldom leaves a running thread unseen for longer, so such time is written without a place.
const MOST_OWED: u64 = 12;
/// In periods. More time in the kernel than this, with no call seen, was spent on something else, such as faults.
const MOST_FOR_A_CALL: u64 = 5;
/// Looking at sleeping threads takes at most this part of the time.
const MOST_LOOKING: u64 = 50;
/// The main thread is woken for this much.
const BATCH_BYTES: usize = 128 << 10;
const MOST_NOTES: usize = 8;

#[derive(Clone, Copy)]
pub struct Settings {
    pub attr: Attr,
    pub has_waits: bool,
    /// It is no fallback.
    pub was_asked_for: bool,
    /// What `-r` gave, or zero.
    pub own_priority: i32,
}

struct Tracer {
    settings: Settings,
    period: u64,
    /// It runs as soon as a thread has stopped.
    is_realtime: bool,
    /// The threads that have been asked to stop, with their processes, and when.
    asked: Vec<(i32, i32, u64)>,
    reader: Reader,
    stack: Vec<u8>,
    next_discovery: u64,
    next_census: u64,
    /// At sleeping threads.
    last_look: u64,
    next_look: u64,
}

pub(super) fn run(shared: &Shared, settings: Settings, queue: &Queue, deadline: u64) {
    let (alarm, now) = (Alarm::new(), sys::now());
    let mut tracer = Tracer {
        settings,
        period: SECOND / settings.attr.period,
        // On a busy board, a stopped thread would otherwise wait for every other task's turn.
        is_realtime: settings.own_priority != 0 || process::set_realtime(1).is_ok(),
        asked: Vec::new(),
        reader: Reader::new(),
        stack: vec![0; settings.attr.user_stack_bytes.max(8) as usize],
        next_discovery: 0,
        next_census: now + SECOND,
        last_look: now,
        next_look: now,
    };
    let (mut random, mut unread) = (now as u32 | 1, 0);
    loop {
        let (started, mut state) = (sys::now(), shared.lock());
        let goes_on = !state.is_over && started < deadline && signals::stop_requests() == 0;
        if goes_on {
            tracer.tick(&mut state, started);
            if state.census.processes.iter().all(|process| process.has_exited) {
                queue.end();
            }
        } else if tracer.asked.is_empty() {
            return;
        }
        drop(state);
        // From 3/4 to 5/4 of the period, so that it keeps step with nothing. It never takes half of a CPU.
        random = random.wrapping_mul(0x9e37_79b1).rotate_left(13) | 1;
        let pause = (tracer.period * (384 + u64::from(random >> 24))) >> 9;
        let next = started + pause.max(2 * (sys::now() - started));
        tracer.serve_stops(shared, &alarm, next);
        unread += shared.lock().records.flush(queue);
        if unread >= BATCH_BYTES {
            unread = 0;
            signals::wake();
        }
        std::thread::sleep(std::time::Duration::from_nanos(next.saturating_sub(sys::now())));
    }
}

/// Each is said once.
fn tell(notes: &mut Vec<String>, text: Arguments) {
    let text = std::fmt::format(text);
    if notes.len() < MOST_NOTES && !notes.contains(&text) {
        notes.push(text);
    }
}

impl Tracer {
    fn tick(&mut self, state: &mut State, now: u64) {
        let State { census, records, notes, .. } = state;
        records.time = now;
        if now >= self.next_census {
            census.take(records, MOST_OWED * self.period);
            self.next_census = now + SECOND;
        } else if now >= self.next_discovery {
            census.discover(records);
            self.next_discovery = now + DISCOVERY;
        }
        if self.settings.has_waits && now >= self.next_look {
            let (started, elapsed) = (sys::now(), now - std::mem::replace(&mut self.last_look, now));
            census
                .processes
                .iter_mut()
                .for_each(|process| sleepers::look(process, elapsed, &self.reader, records));
            // Up to twice as long, so that it keeps step with nothing.
            self.next_look = now + ((MOST_LOOKING * (sys::now() - started) * (256 + (now >> 10 & 255))) >> 8);
        }
        let mut index = 0;
        while let Some(process) = census.processes.get_mut(index) {
            let clock = sys::cpu_time_of(process.pid);
            if clock != 0 && std::mem::replace(&mut process.polled_clock, clock) == clock {
                index += 1;
                continue;
            }
            process.is_polled = true;
            if (process.has_one_thread() || !read_active_threads(process, clock, records))
                && !census.update(index, clock, records)
            {
                continue;
            }
            self.interrupt(&mut census.processes[index], records, notes);
            index += 1;
        }
    }

    fn interrupt(&mut self, process: &mut Process, records: &mut Records, notes: &mut Vec<String>) {
        let Process { pid, threads, space, usage, is_kernel_thread: false, .. } = process else { return };
        for thread in threads.iter_mut().filter(|thread| thread.owed != [0; 2]) {
            let (tid, priority) = (thread.tid, thread.realtime_priority);
            if priority != 0 && priority >= self.settings.own_priority as u32 {
                tell(notes, format_args!("process {pid} has real-time threads, which are not stopped and so show no functions; -r above their priority stops them"));
            } else if thread.state == b'R'
                && records.time >= thread.spared_until
                && !self.asked.iter().any(|asked| asked.0 == tid)
            {
                space.refresh((*pid, tid), usage, records);
                match ptrace::interrupt(tid) {
                    Ok(()) => self.asked.push((tid, *pid, sys::now())),
                    Err(error) => {
                        thread.spared_until = records.time + SECOND;
                        refusal::explain(tid, &error).inspect(|why| tell(notes, format_args!("{why}")));
                    }
                }
            }
        }
    }

    fn serve_stops(&mut self, shared: &Shared, alarm: &Alarm, until: u64) {
        // A thread that has stopped is never left for the next round.
        while !self.asked.is_empty() {
            alarm.set(LONGEST_WAIT);
            match ptrace::wait() {
                Report::Stopped(stop) => self.serve(stop, &mut shared.lock()),
                Report::Ended(tid) => self.asked.retain(|asked| asked.0 != tid),
                Report::NothingTraced => self.asked.clear(),
                Report::TimedOut if sys::now() >= until => return,
                Report::TimedOut => {}
            }
        }
    }

    fn serve(&mut self, stop: Stop, state: &mut State) {
        let State { census, records, notes, totals, is_over, .. } = state;
        let (tid, now) = (stop.tid, sys::now());
        let asked = self.asked.iter().position(|asked| asked.0 == tid);
        let (_, pid, since) = asked.map_or((tid, tid, now), |index| self.asked[index]);
        records.time = now;
        let process = census.processes.iter_mut().find(|process| process.pid == pid);
        let place = process.zip(Registers::read(&stop)).map(|(process, registers)| {
            let place = self.read_place(&stop, &registers, process, records);
            (process, registers, place)
        });
        if stop.release() {
            self.asked.retain(|asked| asked.0 != tid);
        }
        totals.add_stop(sys::now() - if self.is_realtime { now } else { since });

        let Some((process, registers, place)) = place.filter(|_| !*is_over) else { return };
        let Some(thread) = process.threads.iter_mut().find(|thread| thread.tid == tid) else { return };
        match place.repair {
            // It would never get to its end if each stop began it anew.
            Repair::Repeated => {
                thread.times_spared = (thread.times_spared + 1).min(16);
                thread.spared_until = now + (self.period << (thread.times_spared + 1));
            }
            Repair::Impossible => tell(notes, format_args!("a stop cut short a system call of process {pid}, as a signal would; this kernel does not let eprof restart it")),
            Repair::ShortWrite => {
                thread.spared_until = if self.settings.was_asked_for { 0 } else { u64::MAX };
                tell(notes, format_args!("a stop cut short a large write of process {pid}, as a signal would; only `-e poll` stops that thread again"))
            }
            Repair::Needless | Repair::Restarted => thread.times_spared = 0,
        }
        let (mut mask, mut values) = (self.settings.attr.user_registers, Vec::with_capacity(512));
        while mask != 0 {
            values.extend_from_slice(&registers.get(mask.trailing_zeros() as u8).to_ne_bytes());
            mask &= mask - 1;
        }
        let is_32_bit = registers.set.isa.abi().word_size() == 4;
        let user = UserState { is_32_bit, registers: &values, stack: &self.stack[..place.stack_bytes] };
        let sample = Sample { mode: Mode::User, ip: place.pc, user, ..thread.sample(pid, 0) };
        // Each kind of time goes only where a thread was found spending it, so the sums stay the kernel's.
        let for_call = thread.owed[IN_KERNEL].min(MOST_FOR_A_CALL * self.period);
        let elsewhere = std::mem::replace(&mut thread.owed[IN_KERNEL], for_call) - for_call;
        let period =
            std::mem::take(&mut thread.owed[if place.call.is_some() { IN_KERNEL } else { IN_USER_SPACE }]);
        match place.call {
            Some("") => {
                records.kernel_sample(b"[system call]", &Sample { period: period + elsewhere, ..sample })
            }
            Some(name) => records.kernel_sample(
                &[b"sys_", name.as_bytes()].concat(),
                &Sample { period: period + elsewhere, ..sample },
            ),
            None => {
                records.sample(&Sample { period, ..sample });
                records.kernel_sample(KERNEL, &Sample { period: elsewhere, ..sample });
            }
        }
    }

    /// All that must be done before the thread goes on.
    fn read_place(
        &mut self,
        stop: &Stop,
        registers: &Registers,
        process: &mut Process,
        records: &mut Records,
    ) -> Place {
        let abi = registers.set.isa.abi();
        let [pc, sp] =
            abi.registers().map_or([0; 2], |known| [registers.get(known.pc), registers.get(known.sp)]);
        let (pc, space) = (abi.facts().instructions.address(pc), &mut process.space);
        let stack_bytes = space.copy_stack((process.pid, stop.tid), [pc, sp], &mut self.stack, records);
        let call = registers.call(stop, space).map(|call| (call, name_of(&self.reader.table, call.0, abi)));
        Place {
            pc,
            stack_bytes,
            call: call.map(|call| call.1),
            repair: call.map_or(Repair::Needless, |(call, name)| registers.repair(call, name, stop, space)),
        }
    }
}

struct Place {
    pc: u64,
    stack_bytes: usize,
    /// Empty for one whose name is not known.
    call: Option<&'static str>,
    repair: Repair,
}

fn name_of(table: &Table, number: u32, abi: Abi) -> &'static str {
    table.find(number, abi.word_size()).map_or("", |index| table.calls[index].name)
}

/// Most threads of a large program sleep, and reading each takes long. Returns whether those that ran lately
/// explain the process's `clock`.
fn read_active_threads(process: &mut Process, clock: u64, records: &mut Records) -> bool {
    let mut rounding = 2;
    for thread in &mut process.threads {
        thread.state = 0;
        if let Some(stat) = thread
            .is_active
            .then(|| {
                Stat::reread(&mut thread.file, format_args!("/proc/{}/task/{}/stat", process.pid, thread.tid))
            })
            .flatten()
        {
            process.ticks_seen += thread.see(process.pid, &stat, records);
            (process.usage.size, process.usage.program) = (stat.usage.size, stat.usage.program);
            rounding += 1;
        }
    }
    clock != 0 && clock.saturating_sub(process.clock) <= (process.ticks_seen + rounding) * CLOCK_TICK
}
