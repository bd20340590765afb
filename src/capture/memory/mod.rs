//! Memory's growth. It reads the machine's accounts, and turns a session's page faults and kernel allocations
//! into samples of what stays.

mod accounts;
mod events;
mod ledger;
mod pagemap;
#[cfg(test)]
mod tests;

use super::Session;
use crate::event::attr::{field, flag, kind};
use crate::event::memory::{KERNEL_MEMORY, USER_MEMORY};
use crate::event::{
    event_names, Attr, Body, End, Note, PackedSamples, Record, Sink, Source, MILLISECOND, SECOND,
};
use crate::message::Result;
use crate::sys::{self, Watch};
use accounts::Accountant;
use events::Role;
use ledger::Ledger;

/// Memory counts once it has outlived a whole such interval.
const CHECK_INTERVAL: u64 = 500 * MILLISECOND;
/// Full checks take at most this part of the time, and readings of the accounts this.
const MOST_CHECKING: u64 = 100;
const MOST_READING: u64 = 1000;
const TENTH: u64 = SECOND / 10;

/// Wraps a session whose events come from [`super::event::Events::add_memory`].
pub struct MemorySource<'a> {
    session: &'a mut Session,
    intake: Intake,
    accountant: Accountant,
    next_check: u64,
    /// Of the blocks that the sink has, too.
    next_full_check: u64,
    next_reading: u64,
}

/// What stands between the session and the sink.
struct Intake {
    /// For each event.
    roles: Vec<Role>,
    has_faults: bool,
    ledger: Ledger,
    /// How many events the sink has got, and whether it has their names.
    announced: usize,
    are_named: bool,
    started: u64,
}

struct Filtered<'a>(&'a mut Intake, &'a mut dyn Sink);

impl Intake {
    fn tenths(&self) -> u32 {
        ((sys::now() - self.started) / TENTH) as u32
    }

    /// The event under which the sink gets the blocks of that one. All of the kernel's have one.
    fn shown_as(&self, event: usize) -> Option<(usize, &'static str)> {
        match self.roles.get(event)? {
            Role::Fault => Some((event, USER_MEMORY)),
            Role::Allocation(_) => self.roles.iter().position(Role::is_allocation).zip(Some(KERNEL_MEMORY)),
            Role::Free(_) | Role::Other => None,
        }
    }
}

impl Filtered<'_> {
    /// Takes all but the samples of memory.
    #[inline(never)]
    fn pass_on(&mut self, record: &Record) -> Result<()> {
        let Filtered(intake, sink) = self;
        if let Body::Attr { mut attr, ids } = record.body {
            let event = intake.announced;
            intake.announced += 1;
            if !matches!(intake.roles[event], Role::Other) {
                let is_shown = intake.shown_as(event).is_some_and(|shown| shown.0 == event);
                let sample_type =
                    attr.sample_type & !field::RAW | if is_shown { field::RAW | field::PERIOD } else { 0 };
                attr = Attr {
                    kind: kind::SOFTWARE,
                    config: event_names::DUMMY,
                    sample_type,
                    flags: attr.flags & !flag::FREQ,
                    ..attr
                };
            }
            return sink.record(&Record::new(record.time, Body::Attr { attr, ids }));
        }
        if intake.announced != 0 && !std::mem::replace(&mut intake.are_named, true) {
            for event in 0..intake.announced {
                if let Some((_, name)) = intake.shown_as(event).filter(|shown| shown.0 == event) {
                    sink.record(&Record::new(0, Body::EventName { event, name: name.as_bytes() }))?;
                }
            }
        }
        intake.ledger.time = intake.ledger.time.max(record.time);
        match record.body {
            // One that was read from `/proc` only restates the name.
            Body::Comm { pid, is_exec: true, .. } if !record.encoded.is_empty() => {
                intake.ledger.forget(Some(pid));
                intake.ledger.forget_fork(pid);
                intake.ledger.executing = pid;
            }
            Body::Fork { task, .. }
                if intake.has_faults
                    && task.pid != task.parent_pid
                    && !intake.ledger.has_forked(task.parent_pid) =>
            {
                let mappings = crate::files::read_small(&format!("/proc/{}/maps", task.parent_tid));
                intake.ledger.see_fork(task.parent_pid, &mappings, &mut pagemap::Pagemap::new());
            }
            Body::Exit(task) if task.pid == task.tid => intake.ledger.forget_fork(task.pid),
            // Any of the kernel's blocks may have been freed unseen. Of a program's, the page tables tell.
            Body::Lost(_) | Body::LostSamples(_) => intake.ledger.forget(None),
            _ => {}
        }
        sink.record(record)
    }
}

impl Sink for Filtered<'_> {
    #[cfg_attr(board_build, optimize(speed))]
    fn record(&mut self, record: &Record) -> Result<()> {
        let Body::Sample(sample) = record.body else { return self.pass_on(record) };
        let intake = &mut *self.0;
        let event = match intake.roles[sample.event] {
            Role::Other => return self.pass_on(record),
            Role::Fault => sample.event,
            _ => intake.shown_as(sample.event).map_or(0, |shown| shown.0),
        };
        intake.ledger.time = intake.ledger.time.max(record.time);
        intake.ledger.add(&intake.roles[sample.event], event, sample);
        match intake.ledger.is_crowded() {
            true => intake.ledger.make_room(intake.tenths(), self.1),
            false => Ok(()),
        }
    }

    fn samples(&mut self, samples: PackedSamples) -> Result<()> {
        match self.0.roles[0] {
            Role::Other => self.1.samples(samples),
            _ => crate::event::one_by_one(samples, self),
        }
    }

    fn begin_batch(&mut self) {
        self.1.begin_batch()
    }
}

impl<'a> MemorySource<'a> {
    #[inline(never)]
    pub fn new(session: &'a mut Session) -> MemorySource<'a> {
        let roles = events::roles(session.requested(), session.events.len());
        let faults = roles.iter().position(|role| matches!(role, Role::Fault));
        let ledger = Ledger::new(faults.map_or(0, |event| session.events[event].attr.user_registers));
        let next_check = if roles.iter().all(|role| matches!(role, Role::Other)) { u64::MAX } else { 0 };
        let intake = Intake {
            roles,
            has_faults: faults.is_some(),
            ledger,
            announced: 0,
            are_named: false,
            started: sys::now(),
        };
        MemorySource {
            accountant: Accountant::new(&session.scope),
            session,
            intake,
            next_check,
            next_full_check: 0,
            next_reading: 0,
        }
    }

    /// Does what is due. The accounts are read in any case if it `is_last`.
    fn catch_up(&mut self, is_last: bool, sink: &mut dyn Sink) -> Result<()> {
        let (now, used, tenths) = (sys::now(), sys::own_cpu_time(), self.intake.tenths());
        if now >= self.next_reading || is_last {
            self.accountant.read(tenths, &mut |accounts| {
                sink.record(&Record::new(self.intake.ledger.time, Body::Note(Note::Memory(accounts))))
            })?;
            let longest = ((now - self.intake.started) / 4).clamp(SECOND, 5 * SECOND);
            self.next_reading = now + (MOST_READING * (sys::own_cpu_time() - used)).clamp(SECOND, longest);
        }
        if now >= self.next_check {
            let is_full = now >= self.next_full_check;
            let cost = self.intake.ledger.check(tenths, is_full, sink)?;
            self.next_check = sys::now() + CHECK_INTERVAL;
            if is_full {
                self.next_full_check = now + MOST_CHECKING * cost;
            }
        }
        Ok(())
    }
}

impl Source for MemorySource<'_> {
    fn start(&mut self, sink: &mut dyn Sink) -> Result<()> {
        // Before the command runs. The rings are there already, and so are no growth.
        self.accountant.read(0, &mut |_| Ok(()))?;
        (self.intake.started, self.next_reading) = (sys::now(), sys::now() + SECOND);
        self.session.start(&mut Filtered(&mut self.intake, sink))
    }

    fn wait(&mut self, until: u64, other: &mut Watch) {
        self.session.wait(until.min(self.next_check).min(self.next_reading), other)
    }

    fn deliver(&mut self, sink: &mut dyn Sink, with_status: bool) -> Result<Option<End>> {
        // Before a command is ended. One that has ended by itself has given its memory back.
        if self.session.is_out_of_time() {
            self.catch_up(true, sink)?;
        }
        let end = self.session.deliver(&mut Filtered(&mut self.intake, sink), with_status)?;
        match end {
            None => self.catch_up(false, sink)?,
            Some(_) => self.intake.ledger.tell_releases(self.intake.tenths(), sink)?,
        }
        Ok(end)
    }

    fn stop(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.session.stop(&mut Filtered(&mut self.intake, sink))?;
        self.intake.ledger.tell_releases(self.intake.tenths(), sink)
    }
}
