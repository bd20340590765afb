//! `eprof trace`.

use super::args::{flags, Args, Word};
use super::capture_flags::{bytes, note_size_limit, pages, TargetFlags};
use super::{conclude, Command, Operands};
use crate::analysis::syscalls::{Choice, Tracer};
use crate::arch::syscalls::Table;
use crate::capture::carriers::carriers;
use crate::capture::syscalls::{self, SyscallEvents, UseBpf};
use crate::capture::{procfs, Options, Session};
use crate::event::{self, Consumer, Demand, Sink};
use crate::message::{Error, Result};
use crate::sys::perf::Linux;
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
        ("Calls, errors and latency of the whole machine", "eprof trace -a -s sleep 1"),
    ],
    run,
};

/// The longest that a line waits to be shown.
const TICK: u64 = 100 * MILLISECOND;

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
    /// show buffers, addresses and execve's arguments through BPF: auto (the default), on or off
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
    let (table, targets) = (Table::of(sys::ARCH), target.targets());
    let numbers = syscalls::select(&table, &flags.event)?;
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
    let SyscallEvents { events, layout, probe: _probe } =
        syscalls::events(&table, &numbers, &hidden_threads, bpf)?;
    let mut session = Session::open(
        &Linux,
        Options {
            targets,
            events,
            ring_pages: flags.mmap_pages,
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
        is_filtered: !numbers.is_empty(),
        only_failures: flags.failure,
        shortest: flags.min_duration.unwrap_or(0),
        lines: !flags.summary,
        summary: flags.summary || flags.with_summary,
    };
    let mut tracer =
        Tracer::new(&table, layout, choice, TraceLines::new(&table, Box::new(&mut output), most_bytes));
    tracer.hidden = hidden;

    let next_search = if session.scope.is_whole_cpus() { 2 * TICK } else { u64::MAX };
    let end = event::run(
        &mut session,
        &mut Following { tracer: &mut tracer, output_fd, started: sys::now(), next_search },
    )?;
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

struct Following<'a, 'b> {
    tracer: &'a mut Tracer<'b, TraceLines<'b>>,
    output_fd: i32,
    started: u64,
    /// How long after that to look again for the processes that carry the output.
    next_search: u64,
}

impl Consumer for Following<'_, '_> {
    fn sink(&mut self) -> &mut dyn Sink {
        self.tracer
    }

    /// Ctrl-C on `ssh board eprof trace` sends no signal here; it only closes our output.
    fn next_wake(&mut self) -> (u64, Watch) {
        (sys::now() + TICK, Watch::closing(self.output_fd))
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
        self.tracer.output.printer.flush()
    }
}
