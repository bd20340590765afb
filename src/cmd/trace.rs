//! `eprof trace`.

use super::args::{flags, Args, Word};
use super::capture_flags::{pages, TargetFlags};
use super::{Command, Operands};
use crate::arch::syscalls::Table;
use crate::capture::carriers::carriers;
use crate::capture::syscalls::{self, SyscallEvents, UseBpf};
use crate::capture::{procfs, Options, Sampling, Session, Stop};
use crate::message::{Cause, Result};
use crate::sys::{self, Watch, MILLISECOND};
use crate::text::{parse_decimal, Escaped};
use crate::view::trace::{Choice, Tracer};
use argh::{ArgsInfo, FromArgs};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::OpenOptionsExt;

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

/// A file keeps its content for now, in case tracing cannot start.
fn open_output(name: Option<&Word>) -> Result<File> {
    match name {
        None => std::io::stderr().as_fd().try_clone_to_owned().map(File::from),
        Some(name) if name.0 == b"-" => std::io::stdout().as_fd().try_clone_to_owned().map(File::from),
        // A trace holds the names of other users' files.
        Some(name) => File::options().append(true).create(true).mode(0o600).open(name.path()),
    }
    .map_err(|error| {
        let name = name.map_or(&b"standard error"[..], |name| &name.0);
        failure!("cannot write to {}: {}", Escaped(name), Cause(&error))
    })
}

fn run(args: &Args) -> Result<u8> {
    let (flags, target) = (args.group::<Flags>()?, args.group::<TargetFlags>()?);
    let (table, targets) = (Table::of(sys::ARCH), target.targets());
    let numbers = syscalls::select(&table, &flags.event)?;
    let output = open_output(flags.output.as_ref())?;
    let output_fd = output.as_raw_fd();
    // Any process stands in for the command, which does not exist yet.
    let is_everything = targets.resolve((!args.operands.is_empty()).then_some(1))?.is_whole_cpus();
    let hidden = if is_everything { carriers(output_fd) } else { Vec::new() };
    let hidden_threads: Vec<i32> = hidden.iter().flat_map(|&pid| procfs::threads(pid)).collect();
    // The table alone has no use for contents.
    let bpf = if flags.summary { UseBpf::Never } else { flags.bpf.unwrap_or(UseBpf::IfItWorks) };
    // From here on a signal must not end eprof before it has removed its probe.
    sys::signals::catch()?;
    let SyscallEvents { events, layout, probe: _probe } =
        syscalls::events(&table, &numbers, &hidden_threads, bpf)?;
    let mut session = Session::open(Options {
        targets,
        events,
        sampling: Sampling { pages: flags.mmap_pages, ..Sampling::default() },
        workload: args.operands.clone(),
        duration: target.duration.map(|duration| duration.0),
        ..Options::default()
    })?;
    if flags.output.is_some_and(|name| name.0 != b"-" && !name.0.starts_with(b"/dev/std")) {
        // It fails for a pipe or a device, which have nothing to lose.
        let _ = output.set_len(0);
    }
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
    let mut tracer = Tracer::new(table, layout, choice, Box::new(output));
    tracer.hidden = hidden;

    session.start(&mut tracer)?;
    let stop = follow(&mut session, &mut tracer, output_fd)?;
    session.finish(&mut tracer)?;
    tracer.finish()?;
    if tracer.lost != 0 {
        note!("lost {} events, which came too fast; trace fewer calls with -e, or raise -m", tracer.lost);
    }
    Ok(stop.exit_status())
}

fn follow(session: &mut Session, tracer: &mut Tracer, output_fd: i32) -> Result<Stop> {
    // Ctrl-C on `ssh board eprof trace` sends no signal here; it only closes our output.
    let mut output = Watch::closing(output_fd);
    let (started, mut next_search) = (sys::now(), 2 * TICK);
    loop {
        if let Some(stop) = session.stopped() {
            return Ok(stop);
        }
        session.wait(sys::now() + TICK, &mut output);
        if output.is_closed() {
            return Ok(Stop::Signal);
        }
        // The rest of a pipeline may start after eprof, and a terminal may be attached later.
        if session.scope.is_whole_cpus() && sys::now() - started >= next_search {
            tracer.hidden = carriers(output_fd);
            next_search = (sys::now() - started) * 4;
        }
        session.deliver(tracer)?;
        tracer.flush()?;
    }
}
