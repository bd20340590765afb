//! Opens a session's events and rings, and notes what the run is of.

use super::Session;
use crate::capture::cpus::Cpus;
use crate::capture::delivery::Delivery;
use crate::capture::event::Events;
#[cfg(feature = "waits")]
use crate::capture::off_cpu::OffCpu;
use crate::capture::queue::Queue;
use crate::capture::sampler::{Sampled, Sampler};
use crate::capture::target::Targets;
use crate::capture::workload::Workload;
use crate::capture::{facts, procfs};
use crate::event::attr::{field, flag};
use crate::event::fact;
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
            cpus: Cpus::new(kernel, cpu_events, &scope, queue.clone()),
            // A tracepoint's hits are read one by one, and a call's entry is of no use without its exit.
            unsliced_bytes: match events.iter().any(|event| event.attr.samples(field::RAW)) {
                true => usize::MAX,
                false => (ring_bytes * ring_count).min(MOST_UNSLICED_BYTES / ring_count.max(1)),
            },
            queue,
            delivery: Delivery::new(),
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
