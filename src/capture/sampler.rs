//! Chooses the attributes for sampling, falls back from `cycles`, and gives each CPU its ring.

use super::event::{Event, Events, Rate, Sampling};
use super::hotplug::CpuEvent;
use super::negotiate::{self, Opened, Refusal};
use super::procfs;
use super::target::Scope;
use crate::arch::Chain;
use crate::event::attr::{field, flag, kind, read_format};
use crate::event::{event_names, Attr};
use crate::message::{Cause, Result};
use crate::sys::perf::{EventFd, Kernel, Slot};
use crate::sys::{process, Ring, MILLISECOND, SECOND};

/// Prime, so that it does not beat with periodic work.
const DEFAULT_FREQUENCY: u64 = 997;
const LOW_FREQUENCY: u64 = 99;
/// The kernel's timer fires no faster.
const SHORTEST_CLOCK_PERIOD: u64 = 10_000;

pub struct Sampled {
    pub name: String,
    pub attr: Attr,
    /// Empty for a lone event, whose samples need no ID.
    pub ids: Vec<u64>,
}

#[derive(Default)]
pub struct Sampler {
    pub scope: Scope,
    pub events: Vec<Sampled>,
    /// Why the event is not `cycles`; empty if it is, or if the user chose.
    pub fallback: &'static str,
    /// The first `counting` of them count the first event for the targets.
    pub fds: Vec<(Slot, EventFd)>,
    pub counting: usize,
    pub cpu_events: Vec<CpuEvent>,
    /// The targets' samples must be picked from those of whole CPUs.
    pub is_widened: bool,
    /// One for each CPU of the scope.
    pub rings: Vec<(i32, Ring)>,
    pub ring_bytes: usize,
}

struct Plan<'a> {
    kernel: &'static dyn Kernel,
    scope: Scope,
    helpers: &'a [Event],
}

impl Sampler {
    /// Everything starts disabled.
    pub fn open(
        kernel: &'static dyn Kernel,
        events: &Events,
        ring_pages: Option<usize>,
        scope: Scope,
    ) -> Result<Sampler> {
        let mut plan = Plan { kernel, scope, helpers: events.helpers() };
        let mut chosen = plan.choose(events);
        if plan.scope.is_whole_cpus() && chosen.as_ref().is_err_and(|(_, refusal)| refusal.is_denied()) {
            plan.scope = plan.scope.own_processes();
            // The first refusal names the setting that gives what was asked.
            chosen = plan.choose(events).inspect(|_| negotiate::note_own_processes(kernel)).or(chosen);
        }
        let (fallback, mut chosen) = chosen.map_err(|(event, refusal)| refusal.explain(kernel, &event))?;
        if !fallback.is_empty() {
            note!("sampling with cpu-clock, not cycles: {fallback}");
        }
        if chosen.iter().any(|(event, opened)| {
            opened.attr.has(flag::EXCLUDE_KERNEL) && !event.attr.has(flag::EXCLUDE_KERNEL)
        }) {
            negotiate::note_user_only(kernel);
        }
        chosen.iter().find_map(|(event, _)| event.capped_frequency(kernel)).inspect(|(most, wanted)| {
            note!("sampling at {most} Hz, not {wanted}: that is kernel.perf_event_max_sample_rate");
        });
        if chosen.iter().any(|(event, opened)| {
            event.sampling.stacks.is_some_and(|stacks| stacks.register_mask != 0)
                && !opened.attr.samples(field::REGS_USER)
        }) {
            note!(
                "{}: this kernel cannot sample user registers",
                match crate::sys::ARCH.facts().remedies.chain {
                    Chain::Absent => "taking only the kernel's part of stacks",
                    _ => "taking the kernel's own call chains, which need frame pointers",
                }
            );
        }

        let tracker = plan.widen(&mut chosen);
        #[cfg(feature = "waits")]
        plan.open_helpers(&mut chosen)?;
        let needs_ids = chosen.len() > 1;
        let mut sampler = Sampler {
            scope: plan.scope,
            events: Vec::new(),
            fallback,
            fds: Vec::new(),
            counting: tracker.as_ref().unwrap_or(&chosen[0].1.fds).len(),
            cpu_events: Vec::new(),
            is_widened: tracker.is_some(),
            rings: Vec::new(),
            ring_bytes: 0,
        };
        // The tracker's records count as the first event's.
        let mut fds = tracker.unwrap_or_default();
        for (event, mut opened) in chosen {
            #[cfg(feature = "bpf")]
            if let Some(augmenter) = &event.augmenter {
                super::contents::connect(augmenter, &sampler.scope, &opened.fds)?;
            }
            let is_on_cpus = opened.fds.iter().any(|(slot, _)| slot.tid < 0);
            fds.append(&mut opened.fds);
            let mut ids = Vec::new();
            for (_, fd) in fds.iter().filter(|_| needs_ids) {
                ids.push(
                    fd.reading()
                        .map_err(|error| failure!("cannot read an event's ID: {}", Cause(&error)))?
                        .id,
                );
            }
            let (attr, id) = (opened.attr, ids.first().copied().unwrap_or(0));
            let event = Event { attr, ..event };
            sampler.events.push(Sampled { name: event.name(), attr, ids });
            sampler.fds.append(&mut fds);
            // A helper is switched off at times, so it cannot be what tells that a CPU has been offline.
            #[cfg(feature = "waits")]
            let is_on_cpus = is_on_cpus && !(event.is_on_cpus && sampler.cpu_events.is_empty());
            if is_on_cpus {
                let attr = if sampler.is_widened { on_whole_cpu(attr) } else { attr };
                sampler.cpu_events.push(CpuEvent {
                    attr,
                    #[cfg(feature = "pmu")]
                    cpus: event.cpus().to_vec(),
                    filter: event.filter,
                    id,
                    #[cfg(feature = "bpf")]
                    augmenter: event.augmenter,
                });
            }
        }
        sampler.watch_siblings(kernel);
        sampler.reserve_offline_cpus(kernel);
        sampler.map_rings(kernel, ring_pages)?;
        Ok(sampler)
    }

    /// For a session that only reads `/proc`. A recording needs an event, and gets one that never fires.
    #[cfg(feature = "memory")]
    pub fn of_nothing(scope: Scope) -> Sampler {
        let (sample_type, flags) =
            (field::IP | field::TID | field::TIME, flag::SAMPLE_ID_ALL | flag::USE_CLOCKID | flag::USER_ONLY);
        let attr = Attr {
            kind: kind::SOFTWARE,
            config: event_names::DUMMY,
            period: 1,
            sample_type,
            flags,
            ..Attr::default()
        };
        Sampler {
            scope,
            events: vec![Sampled { name: attr.name(), attr, ids: Vec::new() }],
            ..Sampler::default()
        }
    }

    /// Gives each its ring now, through an idle event on eprof itself.
    fn reserve_offline_cpus(&mut self, kernel: &'static dyn Kernel) {
        let like = self.events[0].attr;
        let flags = like.flags & flag::USE_CLOCKID | flag::USER_ONLY;
        let attr = Attr { kind: kind::SOFTWARE, read_format: like.read_format, flags, ..Attr::default() };
        for &cpu in self.scope.offline_cpus.iter().filter(|_| self.scope.is_whole_cpus()) {
            let slot = Slot { tid: 0, cpu };
            // Without it, the failure is told if the CPU comes online.
            self.fds.extend(negotiate::attempt(kernel, &attr, slot, 0).ok().map(|event| (slot, event)));
        }
    }

    /// With `-t`, a library that another thread loads must still be seen. Linux 3.11 cannot do that.
    fn watch_siblings(&mut self, kernel: &'static dyn Kernel) {
        let attr = self.events[0].attr;
        let attr = negotiate::stand_in(Attr { flags: attr.flags | flag::INHERIT, ..attr });
        let mut covered: Vec<i32> = self.scope.threads.iter().map(|thread| thread.tid).collect();
        for thread in self.scope.threads.iter().filter(|thread| !thread.inherits) {
            for tid in procfs::threads(thread.pid) {
                if !covered.contains(&tid) {
                    covered.push(tid);
                    for slot in self.scope.all_cpus().map(|cpu| Slot { tid, cpu }) {
                        match negotiate::attempt(kernel, &attr, slot, 0) {
                            Ok(event) => self.fds.push((slot, event)),
                            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                            Err(error) => note_once!(
                                "libraries that other threads load will have no names: \
                                 cannot watch thread {tid}: {}; -p needs no such event",
                                Cause(&error)
                            ),
                        }
                    }
                }
            }
        }
    }
}

impl Event {
    /// Samples a second, as asked for; `None` for an event that is sampled by its count.
    fn wanted_frequency(&self) -> Option<u64> {
        let Sampling { rate, stacks } = self.sampling;
        match rate {
            Rate::Frequency(frequency) => Some(frequency),
            Rate::Default if !self.has_data() => {
                Some(stacks.map_or(DEFAULT_FREQUENCY, |stacks| stacks.default_frequency))
            }
            Rate::Low if !self.has_data() => Some(LOW_FREQUENCY),
            Rate::Default | Rate::Low | Rate::Period(_) => None,
        }
    }

    /// The kernel's cap and the wanted frequency, if that is above it.
    fn capped_frequency(&self, kernel: &dyn Kernel) -> Option<(u64, u64)> {
        let wanted = self.wanted_frequency()?;
        let most = kernel
            .setting("perf_event_max_sample_rate")
            .map_or(SECOND / SHORTEST_CLOCK_PERIOD, |most| most.max(1) as u64);
        (wanted > most).then_some((most, wanted))
    }
}

/// Why `cycles` was passed over, and each event with its descriptors; or the one that was refused.
type Choice = OrRefused<(&'static str, Vec<(Event, Opened)>)>;
type OrRefused<T> = std::result::Result<T, (Box<Event>, Refusal)>;

impl Plan<'_> {
    fn choose(&self, events: &Events) -> Choice {
        if !events.list.is_empty() {
            let opened = self.open_all(&events.list)?;
            if opened.iter().any(|(event, opened)| is_cycles(&event.attr) && !self.fires(&opened.attr)) {
                note!("cycles opens, but the PMU never fires on a busy CPU; expect no samples, or use -e cpu-clock");
            }
            return Ok(("", opened));
        }
        let default =
            |kind, config| Event { sampling: events.default_sampling, ..Event::generic(kind, config) };
        let mut cycles = Event { precision_may_drop: true, ..default(kind::HARDWARE, event_names::CYCLES) };
        cycles.attr.precise = 3;
        let fallback = match self.open_all(&[cycles]) {
            Ok(opened) if self.fires(&opened[0].1.attr) => return Ok(("", opened)),
            Ok(_) => "the PMU never fires; check its interrupt",
            Err((_, refusal)) => match refusal.errno() {
                libc::EOPNOTSUPP => "the PMU can count but not sample this way",
                libc::EBUSY => "another program holds the PMU",
                libc::EACCES | libc::EPERM => "the PMU cannot leave out the kernel",
                libc::EINVAL => "the PMU refuses it",
                _ => "no PMU, or no driver for it",
            },
        };
        Ok((fallback, self.open_all(&[default(kind::SOFTWARE, event_names::CPU_CLOCK)])?))
    }

    fn open_all(&self, events: &[Event]) -> OrRefused<Vec<(Event, Opened)>> {
        let slots = self.scope.slots();
        process::allow_open_files(slots.len() * (events.len() + self.helpers.len()));
        let mut opened = Vec::new();
        for (index, event) in events.iter().enumerate() {
            let fds = self.open(event, self.attr(event, index == 0, events), &slots);
            opened.push((event.clone(), fds.map_err(|refusal| (Box::new(event.clone()), refusal))?));
        }
        Ok(opened)
    }

    fn open(
        &self,
        event: &Event,
        attr: Attr,
        slots: &[(Slot, bool)],
    ) -> std::result::Result<Opened, Refusal> {
        let slots = match event.ignores_targets() {
            true => &self.scope.cpu_slots(),
            false => slots,
        };
        negotiate::open(self.kernel, event, attr, &self.scope, slots)
    }

    /// One that watches whole CPUs may fail.
    #[cfg(feature = "waits")]
    fn open_helpers(&self, chosen: &mut Vec<(Event, Opened)>) -> Result<()> {
        let (slots, has_cpu) = (self.scope.slots(), chosen[0].1.attr.sample_type & field::CPU);
        for event in self.helpers {
            let mut attr = self.attr(event, false, &[]);
            attr.sample_type |= has_cpu;
            match self.open(event, attr, &slots) {
                Ok(opened) if opened.attr.has(flag::EXCLUDE_KERNEL) => {
                    return Err(failure!("cannot sample switches, which happen in the kernel: kernel.perf_event_paranoid forbids it\nRun eprof as root, or `sysctl kernel.perf_event_paranoid=1`."))
                }
                Ok(opened) => chosen.push((event.clone(), opened)),
                Err(refusal) if event.is_on_cpus => verbose!("{}", refusal.explain(self.kernel, event)),
                Err(refusal) => return Err(refusal.explain(self.kernel, event)),
            }
        }
        Ok(())
    }

    /// Moves the events to whole CPUs, if the targets start tasks and the kernel allows it. Returns the event
    /// that then tracks the targets, and counts for them.
    fn widen(&self, chosen: &mut [(Event, Opened)]) -> Option<Vec<(Slot, EventFd)>> {
        // The tracker stops and starts the PMU at each switch. QEMU's may then drop an overflow, and only
        // the kernel's steering towards a frequency sets the counter going again.
        let may_widen = |attr: &Attr| attr.is_clock() || attr.counts_cpu_work() && attr.has(flag::FREQ);
        if !self.scope.starts_tasks || !chosen.iter().all(|(_, opened)| may_widen(&opened.attr)) {
            return None;
        }
        // Anything less than the targets' own events got would not do.
        let open = |event, attr, slots: &[(Slot, bool)]| {
            let opened = negotiate::open(self.kernel, event, attr, &self.scope, slots).ok()?;
            (opened.attr == attr).then_some(opened.fds)
        };
        let mut on_cpus = Vec::new();
        for (event, opened) in &*chosen {
            on_cpus.push(open(event, on_whole_cpu(opened.attr), &self.scope.cpu_slots())?);
        }
        let (first, Opened { attr, .. }) = &chosen[0];
        let counter = Attr { period: 0, precise: 0, flags: attr.flags & !flag::FREQ, ..*attr };
        let tracker = open(first, counter, &self.scope.slots())?;
        chosen.iter_mut().zip(on_cpus).for_each(|((_, opened), fds)| opened.fds = fds);
        Some(tracker)
    }

    fn attr(&self, event: &Event, is_first: bool, all: &[Event]) -> Attr {
        let has_company = all.len() > 1 || cfg!(feature = "waits") && !self.helpers.is_empty();
        let has_tracepoints = all.iter().any(Event::has_data)
            || cfg!(feature = "waits") && self.helpers.iter().any(Event::has_data);
        let mut attr = event.attr;
        attr.sample_type |= field::IP | field::TID | field::TIME;
        // On a clock that we can read too, a mapping's time tells whether its file has changed since.
        attr.flags |= flag::DISABLED | flag::SAMPLE_ID_ALL | flag::USE_CLOCKID;
        if is_first {
            attr.flags |= flag::TRACKING;
        }
        if self.scope.starts_at_exec && !event.ignores_targets() {
            attr.flags |= flag::ENABLE_ON_EXEC;
        }
        // perf 6.1 misnames a tracepoint whose samples lack the CPU.
        if self.scope.has_several_cpus() || has_tracepoints {
            attr.sample_type |= field::CPU;
        }
        // The ID follows it, and must lie at one place in every sample.
        if cfg!(feature = "memory") && all.iter().any(|event| event.attr.samples(field::ADDR)) {
            attr.sample_type |= field::ADDR;
        }
        if has_company {
            attr.sample_type |= field::ID;
        }
        attr.read_format = read_format::TIME_ENABLED | read_format::ID | read_format::LOST;
        if event.has_data() {
            attr.sample_type |= field::RAW;
        }
        let frequency = event
            .capped_frequency(self.kernel)
            .map(|capped| capped.0)
            .or(event.wanted_frequency())
            .unwrap_or(1);
        attr.period = match event.sampling.rate {
            Rate::Period(period) if attr.is_clock() && period < SHORTEST_CLOCK_PERIOD => {
                note!("sampling every {SHORTEST_CLOCK_PERIOD} ns, not {period}: the kernel's timer is no faster");
                SHORTEST_CLOCK_PERIOD
            }
            Rate::Period(period) => period,
            Rate::Default | Rate::Low if event.has_data() => {
                // Without it, a hit that counts as many, as `sched_stat_runtime` does, is sampled as often.
                attr.sample_type |= field::PERIOD;
                1
            }
            _ if attr.is_clock() => (SECOND / frequency).max(SHORTEST_CLOCK_PERIOD),
            _ => {
                attr.flags |= flag::FREQ;
                attr.sample_type |= field::PERIOD;
                frequency
            }
        };
        if let Some(stacks) = event.sampling.stacks {
            (attr.user_registers, attr.user_stack_bytes) = (stacks.register_mask, stacks.stack_bytes);
            attr.sample_type |= field::CALLCHAIN;
            attr.sample_type |= if stacks.register_mask != 0 { field::REGS_USER } else { 0 };
            attr.sample_type |= if stacks.stack_bytes != 0 { field::STACK_USER } else { 0 };
            attr.flags |= if stacks.user_chain { 0 } else { flag::EXCLUDE_CALLCHAIN_USER };
        }
        attr
    }

    /// Keeps this thread busy under the event until a sample comes. A PMU whose interrupt is wired
    /// wrongly opens and counts, but never gives one.
    #[inline(never)]
    fn fires(&self, like: &Attr) -> bool {
        const PATIENCE: u64 = 30 * MILLISECOND;
        let flags = like.flags & (flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV) | flag::FREQ;
        let attr = Attr {
            period: if like.has(flag::FREQ) { like.period.clamp(100, 1000) } else { 100 },
            sample_type: field::IP,
            flags,
            precise: like.precise,
            ..Attr::default()
        };
        // An event for any CPU would bind to the first PMU, and this thread may run on the other's.
        let is_mixed = crate::sys::MAY_MIX_CORES && self.kernel.has_mixed_cores();
        let mut rings = Vec::new();
        for cpu in if is_mixed { super::target::online_cpus() } else { vec![-1] } {
            let Ok(event) = negotiate::attempt(self.kernel, &attr, Slot { tid: 0, cpu }, 0) else {
                return true;
            };
            let Ok(ring) = self.kernel.map(event.fd, 1) else { return true };
            rings.push((ring, event));
        }
        let (mut has_fired, give_up) = (false, crate::sys::own_cpu_time() + PATIENCE);
        while !has_fired && crate::sys::own_cpu_time() < give_up {
            (0..20_000u32).for_each(|turn| _ = std::hint::black_box(turn));
            for (ring, _) in &mut rings {
                ring.drain(&mut |parts| has_fired |= !parts[0].is_empty());
            }
        }
        has_fired
    }
}

/// For an event that the targets' samples are picked from. Most PMUs cannot leave out the idle task.
fn on_whole_cpu(attr: Attr) -> Attr {
    let flags = attr.flags & !(flag::TRACKING | flag::INHERIT | flag::ENABLE_ON_EXEC);
    Attr { flags: flags | if attr.is_clock() { flag::EXCLUDE_IDLE } else { 0 }, ..attr }
}

fn is_cycles(attr: &Attr) -> bool {
    (attr.kind, attr.config) == (kind::HARDWARE, event_names::CYCLES)
}
