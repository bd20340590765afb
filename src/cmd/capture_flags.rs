//! The flags that say what to sample, for every command that does.

use super::args::{Args, Seconds, Word};
#[cfg(feature = "waits")]
use crate::analysis::Clock;
use crate::arch::{Abi, Chain};
use crate::capture::event::Events;
use crate::capture::target::{parse_list, Targets};
use crate::capture::{Options, Rate, Sampling, Session, Stacks};
use crate::event::attr::field;
use crate::event::fact;
use crate::message::Result;
use crate::sys;
use crate::sys::perf::{Kernel, Linux};
use crate::sys::process::Streams;
use crate::text::{parse_decimal, Escaped};
use argh::{ArgsInfo, FromArgs};
use std::str::FromStr;

/// What to watch.
#[derive(FromArgs, ArgsInfo)]
pub struct TargetFlags {
    /// every process on every CPU; the default without a command
    #[argh(switch, short = 'a')]
    all_cpus: bool,
    /// these processes, with their running and future threads
    #[argh(option, short = 'p', arg_name = "PIDS")]
    pid: Vec<Numbers>,
    /// only these threads
    #[argh(option, short = 't', arg_name = "TIDS")]
    tid: Vec<Numbers>,
    /// only these CPUs, such as 0,2-3
    #[argh(option, short = 'C', arg_name = "CPUS")]
    cpu: Vec<Numbers>,
    /// stop after this long
    #[argh(option, arg_name = "SECONDS")]
    pub duration: Option<Seconds>,
}

impl TargetFlags {
    pub fn targets(&self) -> Targets {
        let all = |lists: &[Numbers]| {
            let mut all = Vec::new();
            for &number in lists.iter().flat_map(|list| &list.0) {
                all.extend(Some(number).filter(|number| !all.contains(number)));
            }
            all
        };
        Targets {
            all: self.all_cpus,
            pids: all(&self.pid),
            tids: all(&self.tid),
            cpus: all(&self.cpu),
            per_task: false,
        }
    }
}

/// Which events.
#[derive(FromArgs, ArgsInfo)]
#[allow(dead_code, reason = "`events` reads both in the order given, which argh does not keep")]
pub struct EventFlags {
    /// events by perf's names, rNNN, SUBSYSTEM:NAME or a BPF FILTER.o, with :u for user space or :k for the kernel; or poll, which needs no perf events
    #[argh(option, short = 'e', arg_name = "EVENTS")]
    event: Vec<String>,
    /// a condition on the fields of the tracepoint before it
    #[argh(option, arg_name = "FILTER")]
    filter: Vec<String>,
}

/// What `-e` and `--off-cpu` ask to be shown of waits.
#[cfg(feature = "waits")]
pub fn clock(args: &Args) -> Clock {
    let mut named =
        args.values().filter(|given| given.0 == "--event").map(|given| Clock::of_event(Some(given.1)));
    named.find(|&clock| clock != Clock::Cpu).unwrap_or(if args.has("--off-cpu") {
        Clock::OffCpu
    } else {
        Clock::Cpu
    })
}

pub fn events(args: &Args) -> Result<Events> {
    events_but(args, &|_| false)
}

fn events_but(args: &Args, is_left_out: &dyn Fn(&str) -> bool) -> Result<Events> {
    let (mut events, mut last_added) = (Events::default(), 0);
    let vmlinux = args.values().find(|(flag, _)| *flag == "--vmlinux");
    events.vmlinux = vmlinux.and_then(|(_, path)| Some(path.parse::<Word>().ok()?.path()));
    for (flag, value) in args.values() {
        match flag {
            "--event" if !is_left_out(value) => {
                last_added = events.list.len();
                events.add(value)?;
            }
            "--filter" => events.set_filter(last_added, value.as_bytes())?,
            _ => {}
        }
    }
    Ok(events)
}

/// How to sample.
#[derive(FromArgs, ArgsInfo)]
pub struct SamplingFlags {
    /// samples a second, or max; 997 by default, fewer with -g, 99 with --keep
    #[argh(option, short = 'F', arg_name = "HZ", from_str_fn(frequency))]
    freq: Option<u64>,
    /// one sample for this many events; nanoseconds for cpu-clock
    #[argh(option, short = 'c', arg_name = "N", from_str_fn(positive))]
    count: Option<u64>,
    /// each CPU's buffer, in pages or as a size such as 256K
    #[argh(option, short = 'm', arg_name = "PAGES", from_str_fn(pages))]
    mmap_pages: Option<usize>,
    /// run eprof, not the command, at this real-time priority
    #[argh(option, short = 'r', arg_name = "PRIO", from_str_fn(priority))]
    realtime: Option<i32>,
    /// open no event on whole CPUs for a command or -p: other processes are spared, but short tasks are missed
    #[argh(switch)]
    per_task: bool,
    /// take call stacks, in the way that works on this machine
    #[argh(switch, short = 'g')]
    stacks: bool,
    /// take them in another way: fp is the kernel's chain, and dwarf[,SIZE] keeps SIZE bytes of raw stack
    #[argh(option, arg_name = "MODE")]
    call_graph: Option<CallGraph>,
    /// also take each wait of a thread, with its length and its stack; implies -g
    #[cfg(feature = "waits")]
    #[argh(switch)]
    #[allow(dead_code, reason = "`clock` reads it")]
    off_cpu: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CallGraph {
    FramePointers,
    RawStack(u32),
}

/// An open session, and whether its samples keep their raw stacks.
pub fn open_session(args: &Args, streams: Streams) -> Result<(Session, bool)> {
    let (target, flags) = (args.group::<TargetFlags>()?, args.group::<SamplingFlags>()?);
    let rate = match (flags.freq, flags.count) {
        (Some(_), Some(_)) => return Err(usage!("-F and -c both set the rate; give one")),
        (Some(frequency), _) => Rate::Frequency(frequency),
        (_, Some(period)) => Rate::Period(period),
        _ if cfg!(feature = "flight") && args.has("--keep") => Rate::Low,
        _ => Rate::Default,
    };
    #[cfg(feature = "waits")]
    let (has_waits, is_wait) =
        (clock(args) != Clock::Cpu, |name: &str| Clock::of_event(Some(name)) != Clock::Cpu);
    #[cfg(not(feature = "waits"))]
    let (has_waits, is_wait) = (false, |_: &str| false);
    #[cfg(feature = "memory")]
    let (has_faults, has_allocations) = (
        args.wants_memory()
            && !target.all_cpus
            && (target.pid.len() + target.tid.len() + args.operands.len() != 0),
        args.has("--kernel"),
    );
    #[cfg(not(feature = "memory"))]
    let (has_faults, has_allocations) = (false, false);
    let stacks = stacks(flags.stacks || has_waits || has_faults || has_allocations, flags.call_graph)?;
    let is_poll = |name: &str| cfg!(feature = "poll") && name == "poll";
    let mut events = events_but(args, &|name| is_wait(name) || is_poll(name))?;
    #[cfg(feature = "poll")]
    {
        events.polls = args.values().any(|(flag, name)| flag == "--event" && is_poll(name));
    }
    events.sample_all(Sampling { rate, stacks: stacks.map(|(stacks, _)| stacks) });
    #[cfg(feature = "waits")]
    {
        if (has_waits || args.has("--sched")) && !target.cpu.is_empty() {
            return Err(usage!("--off-cpu and --sched follow threads from CPU to CPU; leave out -C"));
        }
        if has_waits {
            // The time on the CPU is measured, so its samples only have to say where that went.
            if let (Some(stacks), false) = (&mut events.default_sampling.stacks, args.has("--sched")) {
                stacks.default_frequency = stacks.default_frequency.min(97);
            }
            events.add_off_cpu(events.default_sampling.stacks);
        }
        if args.has("--sched") {
            events.add_scheduler()?;
        }
    }
    #[cfg(feature = "memory")]
    if args.wants_memory() {
        if !target.cpu.is_empty() || has_waits || args.has("--sched") {
            return Err(usage!("memory is followed on every CPU, and without --off-cpu and --sched"));
        }
        // It must outlive the process that it watches grow.
        sys::memory::withdraw_as_oom_victim();
        events.keeps_default = args.has("--keep");
        events.add_memory(
            stacks.filter(|_| has_faults && !events.polls).map(|stacks| stacks.0),
            has_allocations,
        )?;
    } else if has_allocations {
        return Err(usage!("--kernel goes with --memory"));
    }
    // The flight recorder empties its rings above every other task, so those for copies of stacks can be small.
    let is_kept = cfg!(feature = "flight")
        && args.has("--keep")
        && !has_waits
        && !has_faults
        && flags.freq.unwrap_or(0) < 100;
    let copies_stacks = stacks.is_some_and(|(stacks, _)| stacks.stack_bytes >= 8 << 10);
    let ring_pages =
        flags.mmap_pages.or((is_kept && copies_stacks).then(|| KEPT_RING_BYTES / Linux.page_size()));
    let mut session = Session::open(
        &Linux,
        Options {
            targets: Targets { per_task: flags.per_task, ..target.targets() },
            events,
            ring_pages,
            workload: args.operands.clone(),
            streams,
            realtime_priority: flags.realtime,
            duration: target.duration.map(|duration| duration.0),
            #[cfg(feature = "waits")]
            is_for_scheduler: args.has("--sched"),
        },
    )?;
    let attr = session.events[0].attr;
    if let Some((_, method)) = stacks.filter(|_| attr.samples(field::CALLCHAIN)) {
        let method = if attr.samples(field::REGS_USER) { method } else { KERNELS_CHAIN };
        verbose!("stacks: {method} ({} bytes of stack a sample)", attr.user_stack_bytes);
        session.facts.set(fact::STACKS, method.as_bytes());
        if flags.call_graph != Some(CallGraph::FramePointers)
            && !attr.samples(field::REGS_USER)
            && !has_allocations
            && !has_faults
        {
            session.facts.set(fact::NO_REGISTERS, b"yes");
        }
    }
    Ok((session, matches!(flags.call_graph, Some(CallGraph::RawStack(_))) && attr.samples(field::STACK_USER)))
}

pub fn note_size_limit(is_default: bool) {
    note!(
        "stopped at {}",
        if is_default { "a quarter of the available memory; --max-size allows more" } else { "--max-size" }
    );
}

const KEPT_RING_BYTES: usize = 256 << 10;
const KERNELS_CHAIN: &str = "the kernel's chain of frame pointers";

/// What to ask of the kernel for `-g` or `--call-graph`, and the method's name.
pub fn stacks(is_wanted: bool, call_graph: Option<CallGraph>) -> Result<Option<(Stacks, &'static str)>> {
    let arch = Abi::from_uname(&sys::machine::names().arch, sys::ENDIAN);
    let chain = Stacks { register_mask: 0, stack_bytes: 0, user_chain: true, default_frequency: 997 };
    Ok(Some(match (call_graph, arch.facts().call_graph) {
        (None, _) if !is_wanted => return Ok(None),
        (
            None,
            Some(&crate::arch::CallGraph { register_mask, stack_bytes, user_chain, frequency, name, .. }),
        ) => (Stacks { register_mask, stack_bytes, user_chain, default_frequency: frequency }, name),
        (None, None) => {
            note!("taking {KERNELS_CHAIN}: this build of eprof cannot unwind {} code", arch.name());
            (chain, KERNELS_CHAIN)
        }
        (Some(CallGraph::FramePointers), _) if matches!(arch.facts().remedies.chain, Chain::Absent) => {
            note!("taking only the kernel's part of stacks: it follows no frame pointers here, and -g needs none");
            (chain, KERNELS_CHAIN)
        }
        (Some(CallGraph::FramePointers), facts) => (
            Stacks { register_mask: facts.map_or(0, |facts| facts.chain_register_mask), ..chain },
            KERNELS_CHAIN,
        ),
        (Some(CallGraph::RawStack(stack_bytes)), _) => match arch.raw_register_mask() {
            0 => return Err(failure!("eprof cannot unwind this architecture's stacks; use --call-graph fp")),
            register_mask => (
                Stacks { register_mask, stack_bytes, user_chain: false, default_frequency: 99 },
                "raw copies, unwound when read",
            ),
        },
    }))
}

struct Numbers(Vec<i32>);

impl FromStr for Numbers {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Numbers, Self::Err> {
        parse_list(text.as_bytes()).map(Numbers).ok_or("expected numbers such as 4 or 1,7-9")
    }
}

impl FromStr for CallGraph {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<CallGraph, Self::Err> {
        match text {
            "fp" => Some(CallGraph::FramePointers),
            "dwarf" => Some(CallGraph::RawStack(8192)),
            _ => (text.strip_prefix("dwarf,").and_then(|size| bytes(size).ok()))
                .filter(|&size| size <= 65528)
                .map(|size| CallGraph::RawStack(size.next_multiple_of(8) as u32)),
        }
        .ok_or("expected fp, dwarf, or dwarf,SIZE with at most 65528 bytes")
    }
}

type Parsed<T> = std::result::Result<T, String>;

pub fn positive(text: &str) -> Parsed<u64> {
    text.parse()
        .ok()
        .filter(|number| (1..1 << 63).contains(number))
        .ok_or_else(|| "expected a whole number above zero".into())
}

fn frequency(text: &str) -> Parsed<u64> {
    match text {
        "max" => Ok(Linux.setting("perf_event_max_sample_rate").unwrap_or(100_000).max(1) as u64),
        _ => positive(text),
    }
}

pub fn priority(text: &str) -> Parsed<i32> {
    text.parse()
        .ok()
        .filter(|priority| (1..=99).contains(priority))
        .ok_or_else(|| "expected a priority from 1 to 99".into())
}

/// In nanoseconds.
#[cfg(feature = "waits")]
pub fn time(text: &str) -> Parsed<u64> {
    let units =
        [("us", 3, 1), ("µs", 3, 1), ("ms", 6, 1), ("ns", 0, 1), ("s", 9, 1), ("min", 9, 60), ("h", 9, 3600)];
    let time = units.iter().find_map(|&(unit, decimals, factor)| {
        parse_decimal(text.strip_suffix(unit)?.trim_ascii(), decimals)?.checked_mul(factor)
    });
    time.ok_or_else(|| "expected a time with its unit, such as 2ms, 500us or 1s".into())
}

/// Such as `4096`, `512K` or `1.5M`.
pub fn bytes(text: &str) -> Parsed<u64> {
    let (number, unit) = text
        .split_at(text.bytes().position(|byte| !byte.is_ascii_digit() && byte != b'.').unwrap_or(text.len()));
    let shift = match &unit.as_bytes().to_ascii_uppercase()[..] {
        b"" | b"B" => Some(0),
        [letter] | [letter, b'B'] | [letter, b'I', b'B'] => {
            memchr::memchr(*letter, b"KMG").map(|power| 10 + 10 * power)
        }
        _ => None,
    };
    let size = parse_decimal(number, 3)
        .zip(shift)
        .and_then(|(thousandths, shift)| thousandths.checked_mul(1 << shift))
        .map(|size| size / 1000);
    size.filter(|&size| size > 0)
        .ok_or_else(|| format!("`{}` is not a size such as 512K or 10M", Escaped(text.as_bytes())))
}

pub fn pages(text: &str) -> Parsed<usize> {
    let page_size = Linux.page_size() as u64;
    let pages = positive(text).or_else(|_| bytes(text).map(|size| size.div_ceil(page_size)))?;
    if pages > (1 << 30) / page_size {
        return Err("the largest buffer is 1G".into());
    }
    if !pages.is_power_of_two() {
        note!("using {} pages, not {pages}: a buffer is a power of two", pages.next_power_of_two());
    }
    Ok(pages.next_power_of_two() as usize)
}
