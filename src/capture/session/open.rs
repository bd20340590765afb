//! Opens a session's events and rings, and notes what the run is of.

use super::Session;
use crate::capture::cpus::Cpus;
use crate::capture::delivery::Delivery;
use crate::capture::event::{Events, Rate};
use crate::capture::governor::Governor;
#[cfg(feature = "waits")]
use crate::capture::off_cpu::OffCpu;
use crate::capture::queue::Queue;
use crate::capture::sampler::{Sampled, Sampler};
use crate::capture::target::{online_cpus, Targets};
use crate::capture::workload::Workload;
use crate::capture::{facts, procfs};
#[cfg(feature = "poll")]
use crate::capture::{
    poll::{self, Poller},
    target::Scope,
};
use crate::event::attr::{field, flag};
use crate::event::fact;
#[cfg(feature = "poll")]
use crate::event::Facts;
use crate::format::record::{HEADER_SIZE, LARGEST_RECORD};
use crate::format::ATTR_SIZE;
use crate::message::{Cause, Result};
use crate::sys::perf::Kernel;
use crate::sys::process::{self, Streams};
use crate::sys::signals;
use std::ffi::OsString;

/// Nothing is thinned while a batch is written whole, so a serial line must take one before the
/// queue is full. Each further CPU fills that sooner.
const MOST_UNSLICED_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Options {
    pub targets: Targets,
    /// None means the default event.
    pub events: Events,
    /// For each CPU; by default about half a second of samples, up to 512 KiB.
    pub ring_pages: Option<usize>,
    pub workload: Vec<OsString>,
    pub streams: Streams,
    pub realtime_priority: Option<i32>,
    /// In nanoseconds.
    pub duration: Option<u64>,
    /// Record whole CPUs, and only note the targets.
    #[cfg(feature = "waits")]
    pub is_for_scheduler: bool,
}

/// Polls if that was asked for, or if the default event cannot be had.
#[cfg(feature = "poll")]
fn open_or_poll(
    kernel: &'static dyn Kernel,
    options: &mut Options,
    scope: Scope,
    facts: &mut Facts,
) -> Result<(Option<Poller>, Sampler)> {
    let (events, mut cause) = (&mut options.events, "");
    #[cfg(feature = "memory")]
    if events.memory_from == Some(0)
        && events.list.is_empty()
        && events.helpers.is_empty()
        && !events.keeps_default
        && !events.polls
    {
        return Ok((None, Sampler::of_nothing(scope)));
    }
    if !events.polls {
        match Sampler::open(kernel, events, options.ring_pages, scope.clone()) {
            #[cfg(feature = "memory")]
            Err(error)
                if events.memory_from == Some(0)
                    && events.list.len() == 1
                    && poll::absence(kernel).is_some() =>
            {
                note!("not following the program's pages: {error}");
                events.list.clear();
                return Ok((None, Sampler::of_nothing(scope)));
            }
            Err(error) if events.list.is_empty() && !options.is_for_scheduler => {
                cause = poll::fall_back(kernel, &scope, error)?
            }
            opened => return Ok((None, opened?)),
        }
    }
    let (poller, sampler) =
        Poller::open(events, scope, cause, options.realtime_priority.unwrap_or(0), facts)?;
    events.helpers.clear();
    Ok((Some(poller), sampler))
}

impl Session {
    /// Does all that can fail for want of a kernel feature or a privilege. Nothing runs yet.
    pub fn open(kernel: &'static dyn Kernel, mut options: Options) -> Result<Session> {
        // First, so that it inherits neither our handlers nor our priority and limits.
        let workload = (!options.workload.is_empty())
            .then(|| Workload::prepare(&options.workload, options.streams))
            .transpose()?;
        signals::catch()?;
        if let Some(priority) = options.realtime_priority {
            process::set_realtime(priority).map_err(|error| {
                failure!("cannot run at real-time priority {priority}: {}\nThat takes root or `ulimit -r`; or leave out -r.", Cause(&error))
            })?;
        }
        #[cfg_attr(not(feature = "waits"), allow(unused_mut))]
        let mut scope = options.targets.resolve(workload.as_ref().map(Workload::pid))?;
        let mut facts = facts::machine();
        #[cfg(feature = "waits")]
        if options.is_for_scheduler {
            scope.widen(&mut facts);
        }
        if !procfs::is_mounted() {
            note!("/proc is not mounted, so the kernel and running processes have no names; run `mount -t proc proc /proc`");
        }
        let spare = process::reserve_descriptors().map_err(|error| {
            failure!("cannot keep descriptors for reading names: {}\nRaise `ulimit -n`.", Cause(&error))
        })?;
        #[cfg(feature = "poll")]
        let (poller, sampler) = open_or_poll(kernel, &mut options, scope, &mut facts)?;
        #[cfg(not(feature = "poll"))]
        let sampler = Sampler::open(kernel, &options.events, options.ring_pages, scope)?;
        drop(spare);
        let Sampler { scope, events, fallback, fds, counting, cpu_events, is_widened, rings, ring_bytes } =
            sampler;
        const MOST_IDS: usize = (LARGEST_RECORD - HEADER_SIZE - ATTR_SIZE) / 8;
        // The helpers' IDs are written as those of one event.
        let most_ids = MOST_IDS / options.events.helpers().len().max(1);
        if events.iter().any(|event| event.ids.len() > most_ids) {
            return Err(failure!(
                "several events fit at most {most_ids} pairs of thread and CPU\nUse one event, -C or -a."
            ));
        }
        for Sampled { name, attr, .. } in &events {
            let unit = if attr.has(flag::FREQ) {
                "samples a second"
            } else if attr.is_clock() {
                "ns a sample"
            } else {
                "events a sample"
            };
            verbose!("event {name}: {} {unit}", attr.period);
        }
        verbose!("target: {}; {} buffers of {} KiB", scope.description, rings.len(), ring_bytes >> 10);

        facts.set(fact::TARGET, scope.description.as_bytes());
        if scope.is_whole_cpus() {
            facts.set(fact::WHOLE_CPUS, scope.cpus.len().to_string().as_bytes());
        }
        if is_widened {
            verbose!("picking the targets' samples from those of whole CPUs; --per-task prevents that");
            facts.set(fact::SAMPLED_BY, b"whole CPUs");
        }
        if !fallback.is_empty() {
            facts.set(fact::FALLBACK, fallback.as_bytes());
        }

        let ring_count = rings.len();
        let governor = match &events[..] {
            [Sampled { attr, .. }, others @ ..]
                if ring_count != 0 && !attr.samples(field::RAW | field::ADDR) =>
            {
                let is_named =
                    matches!(options.events.default_sampling.rate, Rate::Frequency(_) | Rate::Period(_));
                let (is_on_cpus, cpus) = (is_widened || scope.is_whole_cpus(), online_cpus().len());
                Some(Governor::new(
                    *attr,
                    is_named || !others.is_empty(),
                    is_on_cpus,
                    cpus,
                    crate::sys::now(),
                ))
            }
            _ => None,
        };
        let queue = Queue::new(rings, fds, ring_bytes, &events[0].attr);
        for thread in scope.threads.iter().filter(|_| is_widened) {
            // Until its `exec`, the command is a copy of eprof.
            queue.set_member(thread.tid as u32, !scope.starts_at_exec);
        }

        #[cfg_attr(not(feature = "waits"), allow(unused_mut))]
        let mut session = Session {
            kernel,
            facts,
            counting,
            is_widened,
            has_rings: ring_count != 0 || !cfg!(feature = "poll"),
            #[cfg(feature = "memory")]
            has_bursts: options.events.memory_from.is_some() && options.realtime_priority.is_none(),
            #[cfg(not(feature = "memory"))]
            has_bursts: false,
            cpus: Cpus::new(kernel, cpu_events, &scope, queue.clone()),
            // A tracepoint's hits are read one by one, and a call's entry is of no use without its exit.
            unsliced_bytes: match events.iter().any(|event| event.attr.samples(field::RAW | field::ADDR)) {
                true => usize::MAX,
                // Polled samples are few, and each has a weight of its own.
                false if ring_count == 0 => usize::MAX,
                false => (ring_bytes * ring_count).min(MOST_UNSLICED_BYTES / ring_count.max(1)),
            },
            queue,
            delivery: Delivery::new(),
            governor,
            events,
            scope,
            tracing_data: options.events.tracing_data()?,
            workload,
            duration: options.duration,
            started: 0,
            deadline: u64::MAX,

            #[cfg(feature = "waits")]
            longest_wait_piece: 30 * crate::sys::SECOND,
            #[cfg(feature = "flight")]
            clocks: None,
            #[cfg(feature = "poll")]
            poller,
            next_snapshot: 0,
            has_named_hog: false,
            requested: options.events,
        };
        #[cfg(feature = "waits")]
        session.follow_waits(options.is_for_scheduler);
        Ok(session)
    }

    #[cfg(feature = "waits")]
    fn follow_waits(&mut self, is_for_scheduler: bool) {
        let Some(last) = self.requested.helpers.last() else { return };
        let first_helper = self.requested.list.len().max(1);
        let mut off_cpu = OffCpu::new(&mut self.events, first_helper, last.format.as_ref(), &self.scope);
        off_cpu.passes_switches = is_for_scheduler && self.tracing_data.is_empty();
        off_cpu.set_brake(&self.queue);
        let wakeups = off_cpu.helpers.iter().filter(|helper| helper.attr.samples(field::RAW));
        self.queue.exempt(wakeups.flat_map(|helper| &helper.ids).copied().collect());
        // A wait has its own weight, which thinning would multiply.
        (self.delivery.off_cpu, self.unsliced_bytes) = (Some(off_cpu.into()), usize::MAX);
    }
}
