//! What this kernel lets this user do, found by trying. No probe that is added here is ever armed.

use crate::arch::pt_regs::PtRegs;
use crate::arch::{CallGraph, Chain};
use crate::bpf;
use crate::capture::counters::try_event;
use crate::capture::event::{Event, Events};
use crate::capture::target::Targets;
use crate::capture::{procfs, Sampler, Sampling, Stacks};
use crate::event::attr::{field, flag, kind};
use crate::event::event_names;
use crate::files::first_landmark;
use crate::message::{self, Error, Result};
use crate::probe::definition::Point;
use crate::probe::dialect::option_name;
use crate::probe::events::Temporary;
use crate::probe::tracefs::Tracefs;
use crate::probe::{check_machine, kernel_abi, Definition};
use crate::sys::machine::Version;
use crate::sys::perf::Linux;
use crate::sys::{self, process};
use crate::text::{escape, find, words};
use std::path::Path;

pub struct Ability {
    pub name: &'static str,
    /// The kernel options that give it, without `CONFIG_`.
    options: &'static str,
    /// Its error names a `CONFIG_` option if, and only if, the kernel is what lacks something.
    pub attempt: fn() -> Result<()>,
}

pub const SAMPLING: Ability =
    Ability { name: "sampling", options: "PERF_EVENTS", attempt: || sample("cpu-clock:u", None).map(drop) };
pub const PROCESSES: Ability = Ability { name: "processes", options: "", attempt: processes };
#[cfg(feature = "poll")]
pub const POLLING: Ability = Ability {
    name: "polling",
    options: "",
    attempt: || processes().and_then(|()| crate::capture::poll::check_ptrace()),
};
const PMU: Ability = Ability { name: "PMU", options: "", attempt: pmu };
pub const KERNEL_SAMPLES: Ability = Ability { name: "kernel samples", options: "", attempt: kernel_samples };
const WHOLE_MACHINE: Ability = Ability { name: "whole machine", options: "", attempt: whole_machine };
pub const KERNEL_NAMES: Ability =
    Ability { name: "kernel names", options: "KALLSYMS", attempt: kernel_names };
pub const STACKS: Ability = Ability { name: "stacks", options: "", attempt: stacks };
pub const TRACEPOINTS: Ability =
    Ability { name: "tracepoints", options: "FTRACE FTRACE_SYSCALLS", attempt: tracepoints };
pub const SYSTEM_CALLS: Ability =
    Ability { name: "system calls", options: "FTRACE FTRACE_SYSCALLS", attempt: system_calls };
/// Before Linux 6.10, kprobes depend on modules.
pub const KPROBES: Ability = Ability {
    name: "kprobes",
    options: "MODULES KPROBES FTRACE KPROBE_EVENTS",
    attempt: || add_probe(Point::Kernel { module: String::new(), symbol: "vfs_write".into(), offset: 0 }),
};
pub const UPROBES: Ability = Ability {
    name: "uprobes",
    options: "FTRACE UPROBE_EVENTS",
    attempt: || processes().and_then(|()| add_probe(Point::File { path: OWN_FILE.into(), offset: 0 })),
};
/// The subject is of eprof's own architecture, which may not be the kernel's.
pub const PROBEABLE_SUBJECT: Ability = Ability {
    name: "subject",
    options: "",
    attempt: || check_machine("its subject", sys::ARCH, kernel_abi()),
};
pub const BPF: Ability = Ability { name: "BPF", options: "BPF_SYSCALL BPF_EVENTS", attempt: bpf::available };

pub const ALL: &[&Ability] = &[
    &SAMPLING,
    &PROCESSES,
    &PMU,
    &KERNEL_SAMPLES,
    &WHOLE_MACHINE,
    &KERNEL_NAMES,
    &STACKS,
    &TRACEPOINTS,
    &SYSTEM_CALLS,
    &KPROBES,
    &UPROBES,
    &BPF,
    #[cfg(feature = "poll")]
    &POLLING,
];

pub const OWN_FILE: &str = "/proc/self/exe";

impl Ability {
    /// Adds to a kernel configuration what would mend `error`. What a user was not allowed to try
    /// becomes a comment, so that a short fragment is not taken for a complete kernel.
    pub fn add_options(&self, error: &Error, running: Version, fragment: &mut String) {
        let text = error.to_string();
        let says = |part: &[u8]| find(text.as_bytes(), part).is_some();
        if !says(b"CONFIG_") && !self.options.is_empty() {
            let verdict = if says(b"needs Linux") { "no option gives it" } else { "not known" };
            return fragment.push_str(&format!("# {}: {verdict}: {}\n", self.name, one_line(error)));
        }
        for option in words(self.options.as_bytes()) {
            let line = format!("CONFIG_{}=y\n", option_name(&escape(option), running));
            if find(fragment.as_bytes(), line.as_bytes()).is_none() {
                fragment.push_str(&line);
            }
        }
    }
}

/// A cause and its remedy, side by side.
pub fn one_line(error: &Error) -> String {
    let text = error.to_string();
    let mut lines = crate::text::lines(text.as_bytes()).map(escape);
    let cause = lines.next().unwrap_or_default();
    lines.fold(cause, |text, line| text + ". " + &line)
}

/// Opens `event`, or the default one, on this process, with its buffers.
fn sample(event: &str, stacks: Option<Stacks>) -> Result<Sampler> {
    let mut events = Events::default();
    if !event.is_empty() {
        events.add(event)?;
    }
    let scope = Targets::default().resolve(Some(std::process::id() as i32))?;
    // Its notes tell of fallbacks, and each of those is an ability of its own here.
    message::hold();
    events.sample_all(Sampling { stacks, ..Sampling::default() });
    let sampler = Sampler::open(&Linux, &events, None, scope);
    if message::verbosity() > 0 {
        message::release();
    }
    message::take_held();
    sampler
}

fn processes() -> Result<()> {
    match procfs::is_mounted() {
        true => Ok(()),
        false => Err(failure!("/proc is not mounted\nRun `mount -t proc proc /proc`.")),
    }
}

fn pmu() -> Result<()> {
    match sample("", None)?.fallback {
        "" => Ok(()),
        cause => Err(failure!("{cause}\neprof samples with cpu-clock instead.")),
    }
}

fn kernel_samples() -> Result<()> {
    sample("cpu-clock:k", None).map(drop)
}

fn whole_machine() -> Result<()> {
    let mut clock = Event::generic(kind::SOFTWARE, event_names::CPU_CLOCK);
    clock.attr.flags = flag::EXCLUDE_KERNEL;
    let scope = Targets::default().resolve(None)?;
    crate::capture::counters::Counters::open(&Linux, &[clock], scope).map(drop)
}

fn kernel_names() -> Result<()> {
    processes()?;
    if !Path::new("/proc/kallsyms").exists() {
        return Err(failure!("this kernel has no /proc/kallsyms: it needs CONFIG_KALLSYMS"));
    }
    let remedy = match (first_landmark(), process::user_id()) {
        (Some((_, 1..)), _) => return Ok(()),
        (_, 0) => "`sysctl kernel.kptr_restrict=1`",
        _ => "eprof as root, or `sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`",
    };
    Err(failure!("/proc/kallsyms hides its addresses\nRun {remedy}."))
}

fn stacks() -> Result<()> {
    let Some(&CallGraph { register_mask, stack_bytes, user_chain, frequency, .. }) =
        sys::ARCH.facts().call_graph
    else {
        return Err(failure!("eprof cannot unwind this architecture, so -g needs frame pointers"));
    };
    let stacks = Stacks { register_mask, stack_bytes, user_chain, default_frequency: frequency };
    match sample("cpu-clock:u", Some(stacks))?.events[0].attr.samples(field::REGS_USER) {
        true => Ok(()),
        false => Err(failure!(
            "this kernel cannot sample user registers, so {}",
            match sys::ARCH.facts().remedies.chain {
                Chain::Absent => "-g gives only the kernel's frames",
                _ => "-g needs frame pointers",
            }
        )),
    }
}

fn tracepoints() -> Result<()> {
    let event = Event::tracepoint(Tracefs::find()?.format("sched", "sched_process_exec")?);
    try_event(&Linux, &event).map_err(|refusal| refusal.explain(&Linux, &event))
}

/// It opens none: that would slow every system call on the machine, if only for a moment.
fn system_calls() -> Result<()> {
    let tracefs = Tracefs::find()?;
    crate::capture::syscalls::check_present(&tracefs)?;
    tracefs.format("raw_syscalls", "sys_enter").map(drop)
}

fn add_probe(point: Point) -> Result<()> {
    let regs = PtRegs::of(sys::ARCH).ok_or_else(|| failure!("eprof cannot probe this architecture"))?;
    let (group, event, arguments) = (String::new(), "doctor".into(), Vec::new());
    Temporary::add(vec![Definition { group, event, is_return: false, point, arguments, regs }]).map(drop)
}
