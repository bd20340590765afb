//! `--off-cpu` by polling. A thread that is found asleep counts as asleep there since the last look.

use super::process::Process;
use super::records::Records;
use crate::arch::Abi;
use crate::capture::off_cpu::Reader;
use crate::capture::procfs::Stat;
use crate::event::attr::{field, flag};
use crate::event::syscall::SleepingStack;
use crate::event::wait::{Absence, Wait, OFF_CPU_TIME};
use crate::event::{event_names, Attr, Mode, Sample, CLOCK_TICK};

/// Less of a difference between the time that a thread seemed ready and the time that it ran may be chance.
const LEAST_READY: i64 = 20 * CLOCK_TICK as i64;

pub fn event(like: Attr, kernel: Abi) -> (&'static str, Attr) {
    let flags = like.flags & !flag::TRACKING | flag::CONTEXT_SWITCH;
    let attr = Attr {
        config: event_names::CONTEXT_SWITCHES,
        sample_type: like.sample_type | field::RAW,
        flags,
        ..like
    };
    (OFF_CPU_TIME, SleepingStack::attr(attr, kernel))
}

/// `elapsed` is the time since the last look.
pub fn look(process: &mut Process, elapsed: u64, reader: &Reader, records: &mut Records) {
    let (pid, mut raw) = (process.pid, Vec::new());
    for thread in &mut process.threads {
        let Some(stat) = Stat::read(pid, thread.tid).filter(|stat| !stat.has_exited()) else { continue };
        process.ticks_seen += thread.see(pid, &stat, records);
        let asleep = (stat.state != b'R')
            .then(|| reader.read(pid as u32, thread.tid as u32, stat.is_kernel_thread, true));
        let stack = asleep.as_ref().and_then(|asleep| asleep.stack.as_ref());
        let mut wait =
            Wait { ran: std::mem::take(&mut thread.ran), has_stack: stack.is_some(), ..Wait::default() };
        thread.ready -= wait.ran as i64;
        let mut sample = Sample { event: 1, mode: Mode::User, ..thread.sample(pid, 0) };
        if let Some(asleep) = &asleep {
            (wait.length, wait.call) = (elapsed, &asleep.call);
        } else {
            thread.ready += elapsed as i64;
            wait.length =
                if thread.ready > LEAST_READY { std::mem::take(&mut thread.ready) as u64 } else { 0 };
            (wait.runnable, wait.absence) = (wait.length, Absence::Preempted);
        }
        if let Some(stack) = stack {
            process.space.refresh((pid, thread.tid), &stat.usage, records);
            (sample.ip, sample.user) = (stack.program_counter, stack.user_state());
        }
        wait.encode(&mut raw);
        // One without a length still tells how long the thread ran.
        records.write(crate::event::Body::Sample(&Sample {
            time: records.time,
            period: wait.length,
            raw: &raw,
            ..sample
        }));
    }
}
