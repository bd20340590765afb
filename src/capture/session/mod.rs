//! One run of sampling, from its start to the last record.

mod open;

pub use open::Options;

use super::cpus::Cpus;
use super::delivery::Delivery;
use super::event::Events;
use super::governor::Governor;
use super::queue::{Backlog, Queue};
use super::sampler::Sampled;
use super::target::{Scope, Thread};
use super::workload::Workload;
use super::{procfs, snapshot};
use crate::event::attr::field;
#[cfg(feature = "pmu")]
use crate::event::attr::flag;
use crate::event::{Body, End, Facts, Note, Sink, Source, Status};
use crate::message::{Cause, Result};
use crate::sys::perf::Kernel;
use crate::sys::{self, signals, Watch, SECOND};
use crate::text::Escaped;

pub struct Session {
    kernel: &'static dyn Kernel,
    /// Written first by [`Source::start`]; the caller may add to them until then.
    pub facts: Facts,
    pub events: Vec<Sampled>,
    pub scope: Scope,
    tracing_data: Vec<u8>,
    queue: Queue,
    /// See [`super::sampler::Sampler`].
    counting: usize,
    is_widened: bool,
    /// If not, all comes from `/proc`.
    has_rings: bool,
    /// A ring can fill within one turn of the scheduler, and `-r` was not given.
    has_bursts: bool,
    /// A larger batch goes out in slices, and may be thinned.
    unsliced_bytes: usize,
    workload: Option<Workload>,

    delivery: Delivery,
    governor: Option<Governor>,
    duration: Option<u64>,
    started: u64,
    deadline: u64,

    /// A wait that goes on is told at least this often.
    #[cfg(feature = "waits")]
    pub longest_wait_piece: u64,
    #[cfg(feature = "flight")]
    clocks: Option<super::clocks::ClockReader>,
    /// It takes the place of the kernel's events.
    #[cfg(feature = "poll")]
    poller: Option<super::poll::Poller>,
    next_snapshot: u64,
    has_named_hog: bool,
    cpus: Cpus,
    /// What these hold in the kernel must outlast the descriptors.
    requested: Events,
}

impl Session {
    /// Call it after each batch, with the time at which the rings were emptied for that.
    #[cfg(feature = "waits")]
    fn tell_waits(&mut self, drained: u64, is_due: bool, sink: &mut dyn Sink) -> Result<()> {
        self.delivery.with_off_cpu(|off_cpu, decoder| {
            if is_due {
                off_cpu.tell(drained, false, decoder, sink)?;
            }
            off_cpu.adapt(drained, &self.queue)
        })
    }

    /// Whether any of the samples that a sink gets hold raw data.
    pub fn has_raw_data(&self) -> bool {
        !self.requested.helpers().is_empty() || self.events.iter().any(|event| event.attr.samples(field::RAW))
    }

    /// Adds a note with each process's command line. `workload` is that of the options.
    #[cfg(feature = "explore")]
    pub fn read_command_lines(&mut self, workload: &[std::ffi::OsString]) {
        let pid = self.workload.as_ref().map(Workload::pid);
        self.delivery.command_lines = Some(super::command_lines::CommandLines::new(pid, workload));
    }

    /// For a recording that may be read from any status on. Each then has the event's count, and the other
    /// clocks are told.
    #[cfg(feature = "flight")]
    pub fn allow_late_start(&mut self) {
        (self.clocks, self.delivery.may_miss_samples) =
            (Some(super::clocks::ClockReader::new(self.kernel)), true);
    }

    #[cfg(feature = "flight")]
    pub fn limit_queue(&mut self, bytes: usize) {
        self.queue.limit(bytes)
    }

    #[cfg(feature = "memory")]
    pub(super) fn requested(&self) -> &Events {
        &self.requested
    }

    #[cfg(feature = "memory")]
    pub(super) fn is_out_of_time(&self) -> bool {
        signals::stop_requests() > 0 || sys::now() >= self.deadline
    }

    fn snapshot(&mut self, pids: &[i32], replaces: bool, sink: &mut dyn Sink) -> Result<()> {
        pids.iter().try_for_each(|&pid| {
            snapshot::process(pid, replaces, &mut |body| {
                // Its `FORK` may have been lost.
                if let (Body::Comm { tid, .. }, true) = (body, replaces && self.is_widened) {
                    self.queue.set_member(tid, true);
                }
                self.delivery.synthesize(body, sink)
            })
        })
    }

    fn end(&mut self) -> Option<End> {
        if signals::stop_requests() > 0 {
            return Some(End::Signal);
        }
        let status = self.workload.as_mut().and_then(Workload::status);
        if status.is_none() && sys::now() >= self.deadline {
            return Some(End::Duration);
        }
        if self.workload.is_some() {
            return status.map(End::Workload);
        }
        // Kernels before 3.18 do not report an event's end.
        let is_gone =
            |thread: &Thread| procfs::owner(if thread.inherits { thread.pid } else { thread.tid }).is_none();
        let are_all_gone = !self.scope.targets().is_empty() && self.scope.targets().iter().all(is_gone);
        (are_all_gone || self.queue.have_targets_exited()).then_some(End::TargetsExited)
    }

    /// Delivers all that has been sampled, in time order.
    fn deliver_queued(&mut self, sink: &mut dyn Sink) -> Result<()> {
        sink.begin_batch();
        self.deliver_batch(sink)?;
        if self.delivery.needs_snapshot && sys::now() >= self.next_snapshot {
            (self.delivery.needs_snapshot, self.next_snapshot) = (false, sys::now() + SECOND);
            self.look_for_hog();
            let mut pids = self.scope.processes();
            if !self.scope.is_whole_cpus() {
                pids = procfs::with_descendants(pids).into_iter().map(|(pid, _)| pid).collect();
            }
            self.snapshot(&pids, true, sink)?;
            for task in self.delivery.lost_exits.take_gone(&procfs::is_running) {
                if self.is_widened {
                    self.queue.set_member(task.tid, false);
                }
                self.delivery.synthesize(Body::Exit(task), sink)?;
            }
        }
        #[cfg(feature = "explore")]
        self.delivery.deliver_command_lines(sink)?;
        Ok(())
    }

    fn deliver_batch(&mut self, sink: &mut dyn Sink) -> Result<()> {
        #[cfg(feature = "waits")]
        let taken = sys::now().min(self.deadline);
        let mut batch = self.queue.take();
        let delivery = &mut self.delivery;
        let mut backlog = || {
            let backlog = self.queue.backlog();
            // A batch can take long behind a slow link, and sampling must not outlast the command.
            if self.workload.as_mut().and_then(Workload::status).is_some() || signals::stop_requests() > 0 {
                // `stop` does the same, and reports a failure.
                let _ = self.queue.switch(false);
                self.deadline = self.deadline.min(backlog.time);
            }
            let is_final = backlog.is_final || backlog.time >= self.deadline;
            if let Some(governor) = self.governor.as_mut().filter(|_| !is_final) {
                governor.steer(backlog.time, &self.queue);
            }
            Backlog { is_final, ..backlog }
        };
        if batch.records.len() > self.unsliced_bytes || delivery.is_thinning() {
            delivery.deliver_thinned(&mut batch.records, &mut backlog, sink)?;
        } else {
            delivery.deliver_whole(&batch.records, sink)?;
        }
        self.queue.give_back(batch.records);
        delivery.needs_snapshot |= batch.dropped_others;
        #[cfg(feature = "waits")]
        if batch.dropped_others {
            delivery.with_off_cpu(|off_cpu, decoder| off_cpu.lose([decoder.time, taken], decoder, sink))?;
        }
        delivery.lost_in_kernel += batch.lost_in_kernel;
        delivery.report_lost(batch.dropped_samples, sink)
    }

    /// The board's counters. They are read right before the rings, so that both cover the same time.
    fn read_status(&mut self) -> Status {
        let (now, counts) = (sys::now(), self.events[0].attr.counts_cpu_work());
        let goes_on = now < self.deadline && signals::stop_requests() == 0;
        let hotplugs = self.cpus.last.hotplugs;
        #[cfg(feature = "poll")]
        self.poller.iter_mut().for_each(|poller| poller.catch_up(&self.queue, goes_on));
        let status = self.cpus.status(now.min(self.deadline) - self.started, goes_on);
        // A process may have changed on a CPU that was not watched yet, and have left it since.
        self.delivery.needs_snapshot |= status.hotplugs != hotplugs && self.scope.is_whole_cpus();
        // It takes a call for each thread and CPU.
        let is_needed = counts && (self.delivery.may_miss_samples || status.hotplugs != 0 || !goes_on);
        Status {
            counted: self.queue.sum(if is_needed { self.counting } else { 0 }, |read| read.count),
            ..status
        }
    }

    fn report_status(&mut self, status: Status, sink: &mut dyn Sink) -> Result<()> {
        #[cfg(feature = "flight")]
        if let Some(clocks) = self.clocks.as_mut().and_then(|clocks| clocks.read()) {
            self.delivery.synthesize(Body::Note(Note::Clocks(clocks)), sink)?;
        }
        #[cfg(feature = "poll")]
        if let Some(poller) = &self.poller {
            self.delivery.synthesize(Body::Note(Note::Polling(poller.totals)), sink)?;
        }
        let status = Status { clock: sys::now(), own_cpu: sys::own_cpu_time(), ..status };
        self.delivery.synthesize(Body::Note(Note::Status(status)), sink)
    }

    fn check_lateness(&mut self, due: u64) {
        if sys::now().saturating_sub(due) > SECOND / 4 {
            self.look_for_hog();
        }
    }

    /// The kernel tells of a loss only once its ring is written again, which it may never be.
    fn report_last_losses(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let lost = self.queue.sum(usize::MAX, |read| read.lost);
        self.delivery.report_lost(lost.saturating_sub(self.delivery.lost_in_kernel), sink)
    }

    fn look_for_hog(&mut self) {
        if let Some((tid, stat)) = (!self.has_named_hog).then(procfs::realtime_hog).flatten() {
            self.has_named_hog = true;
            let (name, priority) = (Escaped(&stat.comm), stat.realtime_priority);
            note!(
                "{name} (thread {tid}) runs at real-time priority {priority} and starves eprof; use -r {}",
                (priority + 1).min(99)
            );
        }
    }
}

impl Source for Session {
    fn start(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.delivery.synthesize(Body::Note(Note::Facts(&self.facts.encode())), sink)?;
        self.events.iter().try_for_each(|event| self.delivery.add_event(event.attr, &event.ids, sink))?;
        #[cfg(feature = "waits")]
        self.delivery.add_helpers(sink)?;
        #[cfg(feature = "pmu")]
        for (event, Sampled { name, .. }) in self
            .events
            .iter()
            .enumerate()
            .filter(|(_, event)| event.name.contains('/') || event.attr.has(flag::CONTEXT_SWITCH))
        {
            self.delivery.synthesize(Body::EventName { event, name: name.as_bytes() }, sink)?;
        }
        if !self.tracing_data.is_empty() {
            self.delivery.synthesize(Body::TracingData(&std::mem::take(&mut self.tracing_data)), sink)?;
        }
        if self.has_rings {
            snapshot::kernel(&mut |body| self.delivery.synthesize(body, sink))?;
        }

        self.started = sys::now();
        self.deadline = self.duration.map_or(u64::MAX, |duration| self.started.saturating_add(duration));
        #[cfg(feature = "waits")]
        if let Some(off_cpu) = &mut self.delivery.off_cpu {
            off_cpu.start(self.started, self.longest_wait_piece);
        }
        // Before `/proc` is read, so that no change falls between the two.
        match self.scope.starts_at_exec {
            true => self.queue.start_cpus()?,
            false => self.queue.switch(true)?,
        }
        self.cpus.follow_changes();
        let status = self.read_status();
        let no_thread = |error| failure!("cannot start a thread: {}", Cause(&error));
        if self.has_rings {
            self.queue.start_draining(self.kernel, self.deadline, self.has_bursts).map_err(no_thread)?;
            self.snapshot(&self.scope.processes(), false, sink)?;
        }
        self.report_status(status, sink)?;
        self.workload.as_mut().map_or(Ok(()), Workload::start)?;
        #[cfg(feature = "poll")]
        self.poller
            .iter()
            .try_for_each(|poller| poller.start(&self.queue, self.deadline))
            .map_err(no_thread)?;
        Ok(())
    }

    fn wait(&mut self, until: u64, other: &mut Watch) {
        let until = until.min(self.deadline);
        #[cfg(feature = "explore")]
        let until = self.delivery.command_lines.as_ref().map_or(until, |lines| lines.next_look().min(until));
        #[cfg(feature = "waits")]
        let until =
            self.delivery.off_cpu.as_ref().map_or(until, |off_cpu| off_cpu.next_look(sys::now()).min(until));
        let mut watches = [Watch::readable(signals::wake_fd()), *other];
        sys::poll(&mut watches, until);
        *other = watches[1];
        if watches[0].is_ready() {
            signals::clear_wakes();
        }

        self.check_lateness(until);
    }

    fn deliver(&mut self, sink: &mut dyn Sink, with_status: bool) -> Result<Option<End>> {
        // Asked first, so that the last records are not left behind.
        if let Some(end) = self.end() {
            return self.stop(sink).map(|()| Some(end));
        }
        #[cfg(feature = "waits")]
        self.delivery.with_off_cpu(|off_cpu, decoder| off_cpu.watch_window(&self.queue, decoder, sink))?;
        self.governor.iter_mut().for_each(|governor| governor.steer(sys::now(), &self.queue));
        let status = (with_status || self.cpus.have_changed()).then(|| self.read_status());
        #[cfg(feature = "waits")]
        let drained = sys::now().min(self.deadline);
        self.deliver_queued(sink)?;
        #[cfg(feature = "waits")]
        self.tell_waits(drained, with_status, sink)?;
        status.map_or(Ok(()), |status| self.report_status(status, sink))?;
        Ok(None)
    }

    /// It ends the workload too.
    fn stop(&mut self, sink: &mut dyn Sink) -> Result<()> {
        if let Err(error) = self.queue.switch(false) {
            note!("{error}");
        }
        self.check_lateness(self.deadline);
        self.deadline = self.deadline.min(sys::now());
        self.next_snapshot = u64::MAX;
        let status = self.read_status();
        // While the workload lives, its files can still be reached through `/proc`.
        let delivered = self.deliver_queued(sink);
        #[cfg(feature = "waits")]
        let delivered = delivered.and_then(|()| {
            self.delivery.with_off_cpu(|off_cpu, decoder| off_cpu.tell(self.deadline, true, decoder, sink))
        });
        let delivered = delivered
            .and_then(|()| self.report_last_losses(sink))
            .and_then(|()| self.report_status(status, sink));
        self.workload = None;
        delivered
    }
}

impl Drop for Session {
    /// The kernel does not let a probe be removed while an event holds it.
    fn drop(&mut self) {
        self.queue.close();
    }
}
