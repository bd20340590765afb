//! Sampling without perf events. CPU time is read from `/proc`, and a target's running threads are stopped for
//! a moment to see where they are. What is found goes into the queue, as the kernel's records would.

mod address_space;
mod census;
mod interrupts;
mod process;
mod records;
mod refusal;
mod sleepers;
mod stop;
#[cfg(test)]
mod tests;
mod tracer;

use super::event::{Events, Rate};
use super::negotiate;
use super::queue::Queue;
use super::sampler::{Sampled, Sampler};
use super::target::Scope;
use crate::event::attr::{field, flag, kind};
use crate::event::{fact, Attr, Facts, Polling};
use crate::message::{Error, Result};
use crate::sys::perf::{Kernel, Slot};
use crate::sys::{self, signals, SECOND};
use census::Census;
use interrupts::Interrupts;
use records::Records;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const DEFAULT_FREQUENCY: u64 = 49;
/// `/proc` gives a thread's time in hundredths of a second.
const HIGHEST_FREQUENCY: u64 = 100;
const ABSENT: &str = "this kernel has no perf events";
const STACK_BYTES: u32 = 16 << 10;

struct State {
    census: Census,
    records: Records,
    totals: Polling,
    /// Lines for standard error, and how many have been said. Only the main thread speaks.
    notes: Vec<String>,
    said: usize,
    is_over: bool,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<State>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Poller {
    state: Shared,
    /// For the whole machine, of which nothing is stopped.
    interrupts: Option<Interrupts>,
    settings: tracer::Settings,
    /// As of the last [`Poller::catch_up`].
    pub totals: Polling,
}

/// Why this user gets no perf events at all, if that is so.
#[inline(never)]
pub fn absence(kernel: &'static dyn Kernel) -> Option<&'static str> {
    let attr = Attr { kind: kind::SOFTWARE, flags: flag::USER_ONLY | flag::DISABLED, ..Attr::default() };
    match negotiate::attempt(kernel, &attr, Slot { tid: 0, cpu: -1 }, 0).err()?.raw_os_error()? {
        libc::ENOSYS if kernel.setting("perf_event_paranoid").is_none() => Some(ABSENT),
        libc::ENOSYS | libc::EACCES | libc::EPERM => Some("perf events are forbidden"),
        _ => None,
    }
}

/// Takes the error of the default event. Returns why polling takes its place, if it may.
#[inline(never)]
pub fn fall_back(kernel: &'static dyn Kernel, scope: &Scope, error: Error) -> Result<&'static str> {
    match absence(kernel).filter(|_| super::procfs::is_mounted()) {
        None => Err(error),
        Some(_) if !scope.is_whole_cpus() && !scope.starts_at_exec => Err(failure!(
            "{error}\nOr add `-e poll`, which stops running threads for a moment at each sample."
        )),
        Some(cause) => {
            // A setting is worth changing, where a kernel mostly cannot be.
            crate::message::say(u8::from(cause == ABSENT), format_args!("{error}"));
            Ok(cause)
        }
    }
}

/// Whether threads can be stopped here at all.
pub fn check_ptrace() -> Result<()> {
    refusal::check_machine()
}

fn frequency(rate: Rate) -> u64 {
    let wanted = match rate {
        Rate::Frequency(frequency) => frequency,
        Rate::Period(period) => (SECOND / period).max(1),
        Rate::Default | Rate::Low => DEFAULT_FREQUENCY,
    };
    if wanted > HIGHEST_FREQUENCY {
        note!("polling at {HIGHEST_FREQUENCY} Hz, not {wanted}: /proc counts CPU time no finer");
    }
    wanted.min(HIGHEST_FREQUENCY)
}

impl Poller {
    /// `cause` is empty if the user asked for it. The sampler has events, and no descriptor.
    #[inline(never)]
    pub fn open(
        events: &Events,
        scope: Scope,
        cause: &'static str,
        own_priority: i32,
        facts: &mut Facts,
    ) -> Result<(Poller, Sampler)> {
        let (is_whole, has_waits) = (scope.is_whole_cpus(), !events.helpers.is_empty());
        if !super::procfs::is_mounted() {
            return Err(failure!(
                "polling reads /proc, which is not mounted\nRun `mount -t proc proc /proc`."
            ));
        } else if !events.list.is_empty() || is_whole && has_waits || scope.is_of_chosen_cpus {
            let needs = "other events, -C, --sched and -a with --off-cpu need perf events";
            return Err(if cause.is_empty() {
                usage!("leave out `-e poll`: {needs}")
            } else {
                failure!("{cause}, and {needs}")
            });
        }
        let mut attr = Attr {
            kind: kind::SOFTWARE,
            period: 1,
            flags: flag::FREQ | flag::SAMPLE_ID_ALL | flag::USE_CLOCKID | flag::TRACKING,
            sample_type: field::IP | field::TID | field::TIME | field::CPU | field::PERIOD,
            ..Attr::default()
        };
        if !is_whole {
            refusal::check(&scope)?;
            attr.period = frequency(events.default_sampling.rate);
        }
        if !cause.is_empty() {
            let how =
                if is_whole { "reading /proc" } else { "stopping the command for a moment at each sample" };
            note!("polling, by {how}: {cause}");
        }
        let kernel = crate::arch::Abi::from_uname(&sys::machine::names().arch, sys::ENDIAN);
        if events.default_sampling.stacks.is_some() && !is_whole {
            attr.sample_type |= field::CALLCHAIN | field::REGS_USER | field::STACK_USER;
            (attr.user_registers, attr.user_stack_bytes) = (kernel.raw_register_mask(), STACK_BYTES);
        }
        facts.set(fact::POLLED, if is_whole { fact::FROM_PROC } else { "with ptrace" }.as_bytes());

        let second = match () {
            () if is_whole => Some(interrupts::event(attr)),
            () => has_waits.then(|| sleepers::event(attr, kernel)),
        };
        let mut events: Vec<Sampled> = Vec::new();
        for (name, mut attr) in [("cpu-clock", attr)].into_iter().chain(second) {
            attr.sample_type |= if second.is_some() { field::ID } else { 0 };
            let ids = second.iter().map(|_| events.len() as u64 + 1).collect();
            events.push(Sampled { name: name.to_owned(), attr, ids });
        }
        let state = State {
            census: Census::new(&scope),
            records: Records::new(&events),
            totals: Polling::default(),
            notes: Vec::new(),
            said: 0,
            is_over: false,
        };
        let poller = Poller {
            state: Shared(Arc::new(Mutex::new(state))),
            interrupts: is_whole.then(Interrupts::default),
            settings: tracer::Settings { attr, has_waits, was_asked_for: cause.is_empty(), own_priority },
            totals: Polling::default(),
        };
        let fallback = if cause.is_empty() { "polled" } else { cause };
        Ok((poller, Sampler { scope, events, fallback, ..Sampler::default() }))
    }

    /// Call it once the command runs.
    #[inline(never)]
    pub fn start(&self, queue: &Queue, deadline: u64) -> std::io::Result<()> {
        if self.interrupts.is_some() {
            return Ok(());
        }
        let (state, settings, queue) = (self.state.clone(), self.settings, queue.clone());
        signals::spawn_thread(Box::new(move || tracer::run(&state, settings, &queue, deadline)))
    }

    /// Brings the queue up to date, for the last time unless sampling `goes_on`.
    #[inline(never)]
    pub fn catch_up(&mut self, queue: &Queue, goes_on: bool) {
        let mut state = self.state.lock();
        let State { census, records, totals, notes, said, is_over } = &mut *state;
        if !*is_over && (self.interrupts.is_some() || !goes_on) {
            records.time = sys::now();
            census.take(records, 0);
            if let Some(interrupts) = &mut self.interrupts {
                interrupts.read(records);
                totals.busiest_pid = census.busiest();
            }
            records.flush(queue);
        }
        *is_over |= !goes_on;
        let unsaid = notes[std::mem::replace(said, notes.len())..].to_vec();
        self.totals = *totals;
        // A write may block, and a stopped thread must not wait for that.
        drop(state);
        unsaid.iter().for_each(|line| note!("{line}"));
    }
}
