//! `eprof trace`.

use super::args::{flags, Args, Word};
use super::capture_flags::{bytes, note_size_limit, pages, stacks, CallGraph, TargetFlags};
use super::{conclude, Command, Operands};
use crate::analysis::syscalls::{Choice, Stacks, Tracer};
use crate::arch::syscalls::Table;
use crate::capture::carriers::carriers;
use crate::capture::syscalls::{self, Selection, SyscallEvents, UseBpf};
use crate::capture::target::Thread;
use crate::capture::waiting;
use crate::capture::{procfs, Options, Session};
use crate::event::attr::{field, flag};
use crate::event::syscall::{Waiting, ENTER};
use crate::event::{self, Consumer, Demand, Sink};
use crate::machine::{Machine, Origin};
use crate::message::{Error, Result};
use crate::resolve::{Detail, Resolver, Sources};
use crate::sys::perf::{Kernel, Linux};
use crate::sys::{self, Watch, MILLISECOND};
use crate::text::parse_decimal;
use crate::transport::{Destination, Existing, Output};
use crate::view::trace::TraceLines;
use argh::{ArgsInfo, FromArgs};

pub const COMMAND: Command = Command {
    name: "trace",
    summary: "Show the system calls of a command, a process or the whole machine",
    operands: Operands::Workload,
    flags: &[flags::<Flags>, flags::<TargetFlags>],
    examples: &[
        ("The files that a command opens", "eprof trace -e 'open*' ls /"),
        ("Where a process waits", "eprof trace -g -p 123"),
        ("Calls, errors and latency of the whole machine", "eprof trace -a -s sleep 1"),
    ],
    run,
};

/// The longest that a line waits to be shown.
const TICK: u64 = 100 * MILLISECOND;

/// Each copy of a stack takes its full size in a ring, and a program's start makes a burst of calls.
const STACKS_IN_A_RING: usize = 128;

/// What to show.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// only these calls, such as 'open*,read'; after ! all but these
    #[argh(option, short = 'e', arg_name = "CALLS")]
    event: Vec<String>,
    /// only calls that fail
    #[argh(switch)]
    failure: bool,
    /// only calls that take at least this many milliseconds
    #[argh(option, arg_name = "MS", from_str_fn(milliseconds))]
    min_duration: Option<u64>,
    /// show each call's stack
    #[argh(switch, short = 'g')]
    stacks: bool,
    /// take it in another way: fp is the kernel's chain, and dwarf[,SIZE] copies SIZE bytes of stack
    #[argh(option, arg_name = "MODE")]
    call_graph: Option<CallGraph>,
    /// only a table of calls, errors and latency
    #[argh(switch, short = 's')]
    summary: bool,
    /// each call, and then that table
    #[argh(switch, short = 'S')]
    with_summary: bool,
    /// write to this file, or - for standard output; standard error by default
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<Word>,
    /// stop at this size, such as 10M; in memory (tmpfs), a quarter of what is available by default
    #[argh(option, arg_name = "SIZE", from_str_fn(bytes))]
    max_size: Option<u64>,
    /// each CPU's buffer, in pages or as a size such as 2M
    #[argh(option, short = 'm', arg_name = "PAGES", from_str_fn(pages))]
    mmap_pages: Option<usize>,
    /// show buffers, addresses, times and execve's arguments through BPF: auto (the default), on or off
    #[argh(option, arg_name = "WHEN", from_str_fn(use_bpf))]
    bpf: Option<UseBpf>,
}

fn use_bpf(text: &str) -> std::result::Result<UseBpf, String> {
    match text {
        "auto" => Ok(UseBpf::IfItWorks),
        "on" => Ok(UseBpf::Always),
        "off" => Ok(UseBpf::Never),
        _ => Err("expected auto, on or off".into()),
    }
}

fn milliseconds(text: &str) -> std::result::Result<u64, String> {
    parse_decimal(text, 6).ok_or_else(|| "expected milliseconds, such as 10 or 0.5".into())
}

fn run(args: &Args) -> Result<u8> {
    let (flags, target) = (args.group::<Flags>()?, args.group::<TargetFlags>()?);
    let (table, targets) = (Table::on(sys::ARCH, crate::probe::kernel_abi()), target.targets());
    let Selection { numbers, is_selected, hidden_socket_calls } = syscalls::select(&table, &flags.event)?;
    let stacks = stacks(flags.stacks, flags.call_graph)?.map(|(stacks, _)| stacks);
    if stacks.is_some() && flags.summary {
        return Err(usage!("-s shows no calls to give stacks to; -S shows both the calls and the table"));
    }
    let destination =
        flags.output.as_ref().map_or(Destination::StandardError, |name| Destination::from_path(&name.path()));
    // A trace holds the names of other users' files.
    let open = || Output::open(&destination, Existing::OverwritePrivately, false);
    // Opening may replace a file, so that waits until the trace can start. A stream is needed now, to
    // find who carries it.
    let is_file = matches!(&destination, Destination::File(path) if path.is_file());
    if is_file {
        destination.check(Existing::OverwritePrivately)?;
    }
    let opened = (!is_file).then(open).transpose()?;
    // Any process stands in for the command, which does not exist yet.
    let is_everything = targets.resolve((!args.operands.is_empty()).then_some(1))?.is_whole_cpus();
    let hidden = if is_everything { carriers(opened.as_ref().map_or(-1, Output::fd)) } else { Vec::new() };
    let hidden_threads: Vec<i32> = hidden.iter().flat_map(|&pid| procfs::threads(pid)).collect();
    // The table alone has no use for contents.
    let bpf = if flags.summary { UseBpf::Never } else { flags.bpf.unwrap_or(UseBpf::IfItWorks) };
    // From here on a signal must not end eprof before it has removed its probe.
    sys::signals::catch()?;
    let SyscallEvents { mut events, layout, probe: _probe } =
        syscalls::events(&table, &numbers, &hidden_threads, bpf)?;
    let mut ring_pages = flags.mmap_pages;
    if let Some(mut stacks) = stacks {
        let entry = &mut events.list[ENTER];
        if stacks.register_mask == 0 && entry.attr.samples(field::REGS_USER) {
            stacks.register_mask = entry.attr.user_registers;
        }
        entry.attr.flags |= flag::EXCLUDE_CALLCHAIN_KERNEL;
        entry.sampling.stacks = Some(stacks);
        // The rings get a fifth of the budget.
        let room = sys::memory::budget() / 5 / crate::capture::target::online_cpus().len();
        let bytes = (STACKS_IN_A_RING * stacks.stack_bytes as usize).min(room);
        ring_pages = ring_pages.or((bytes >= 1 << 20).then(|| (1 << bytes.ilog2()) / Linux.page_size()));
    }
    let mut session = Session::open(
        &Linux,
        Options {
            targets,
            events,
            ring_pages,
            workload: args.operands.clone(),
            duration: target.duration.map(|duration| duration.0),
            ..Options::default()
        },
    )?;
    let mut output = opened.map_or_else(open, Ok)?;
    let output_fd = output.fd();
    output.truncate()?;
    let most_bytes = flags.max_size.or_else(|| output.safe_size()).unwrap_or(u64::MAX);
    if table.calls.is_empty() {
        note!("showing numbers: eprof has no names for the system calls of {}", table.arch.name());
    }
    let choice = Choice {
        is_selected,
        hidden_socket_calls,
        only_failures: flags.failure,
        shortest: flags.min_duration.unwrap_or(0),
        lines: !flags.summary,
        summary: flags.summary || flags.with_summary,
    };
    let mut tracer =
        Tracer::new(&table, layout, choice, TraceLines::new(&table, Box::new(&mut output), most_bytes));
    tracer.hidden = hidden;
    if stacks.is_some() {
        let machine = Machine::new(sys::ENDIAN, Origin::Live);
        tracer.stacks =
            Some(Box::new(Stacks::new(Resolver::new(machine, Sources::default(), Detail::default()))));
    }

    let next_search = if session.scope.is_whole_cpus() { 2 * TICK } else { u64::MAX };
    let attachment = Attachment {
        threads: if session.scope.starts_at_exec { Vec::new() } else { session.scope.threads.clone() },
        table: &table,
        numbers: &numbers,
        calls: Vec::new(),
        has_clock: session.events[ENTER].attr.has(flag::USE_CLOCKID),
    };
    let mut following =
        Following { tracer: &mut tracer, attachment, output_fd, started: sys::now(), next_search };
    let end = event::run(&mut session, &mut following)?;
    following.show_waiting()?;
    let Attachment { calls, has_clock, .. } = following.attachment;
    for call in calls.iter().filter(|call| waiting::has_returned(call)) {
        tracer.resume(call.tid, has_clock.then(sys::now));
    }
    tracer.abandon_all();
    tracer.output.printer.finish(tracer.output.summary.as_ref())?;
    let (lost, is_full) = (tracer.lost, tracer.output.printer.is_full());
    if let count @ 1.. = tracer.missed_paths {
        note!("the kprobe missed {count} paths, which show as pointers; where there is BPF, --bpf on reads them too");
    }
    drop(tracer);
    output.close().map_err(Error::writing)?;
    if is_full {
        note_size_limit(flags.max_size.is_none());
    }
    if lost != 0 {
        note!("lost {lost} events, which came too fast; trace fewer calls with -e, or raise -m");
    }
    conclude(end)
}

/// Finds the calls that the threads of `-p` and `-t` are in already.
struct Attachment<'a> {
    /// Empty once their calls have been shown.
    threads: Vec<Thread>,
    table: &'a Table,
    numbers: &'a [u32],
    calls: Vec<Waiting>,
    /// The events are on the monotonic clock.
    has_clock: bool,
}

struct Following<'a, 'b> {
    attachment: Attachment<'a>,
    tracer: &'a mut Tracer<'b, TraceLines<'b>>,
    output_fd: i32,
    started: u64,
    /// How long after that to look again for the processes that carry the output.
    next_search: u64,
}

impl Following<'_, '_> {
    /// Only after a delivery, which tells the threads that have not been asleep all along.
    fn show_waiting(&mut self) -> Result<()> {
        let Attachment { threads, calls, has_clock, .. } = &mut self.attachment;
        for call in if std::mem::take(threads).is_empty() { &[] } else { &calls[..] } {
            let memory = |address, size| waiting::read_memory(call.tid, address, size);
            self.tracer.attach(call, has_clock.then_some(self.started), &memory)?;
        }
        Ok(())
    }
}

impl Consumer for Following<'_, '_> {
    fn sink(&mut self) -> &mut dyn Sink {
        self.tracer
    }

    fn begin(&mut self) -> Result<()> {
        let Attachment { threads, table, numbers, calls, .. } = &mut self.attachment;
        for thread in threads {
            let Some(call) = waiting::call_of(thread, table) else { continue };
            if call.number == waiting::UNKNOWN_CALL {
                note!("this kernel does not tell which call thread {} waits in", call.tid);
            } else if numbers.is_empty() || numbers.contains(&call.number) {
                calls.push(call);
            }
        }
        Ok(())
    }

    /// Ctrl-C on `ssh board eprof trace` sends no signal here; it only closes our output.
    fn next_wake(&mut self) -> (u64, Watch) {
        (
            sys::now() + if self.attachment.threads.is_empty() { TICK } else { 0 },
            Watch::closing(self.output_fd),
        )
    }

    fn wake(&mut self, output: Watch) -> Demand {
        if output.is_closed() || self.tracer.output.printer.is_full() {
            return Demand::Stop;
        }
        // The rest of a pipeline may start after eprof, and a terminal may be attached later.
        if sys::now() - self.started >= self.next_search {
            self.tracer.hidden = carriers(self.output_fd);
            self.next_search = (sys::now() - self.started) * 4;
        }
        Demand::Records
    }

    fn end_round(&mut self) -> Result<()> {
        self.show_waiting()?;
        self.tracer.output.printer.flush()
    }
}
