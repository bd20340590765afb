//! `eprof record`.

use super::args::{flags, Args, Word};
use super::capture_flags::{bytes, note_size_limit, open_session, EventFlags, SamplingFlags, TargetFlags};

use super::{conclude, Command, Operands};
use crate::event::attr::field;
use crate::event::{self, Consumer, Demand, Sink};
use crate::format::Encoder;
use crate::machine::{Machine, Origin};
use crate::message::Result;
use crate::record::{write_failure, Content, Recorder, Spool, Totals};
use crate::resolve::Sources;
use crate::sys::process::Streams;
use crate::sys::{self, Watch, ENDIAN, MILLISECOND, SECOND};
use crate::text::Decimal;
use crate::transport::{checked_address, Destination, Existing, Output};
use argh::{ArgsInfo, FromArgs};
use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

pub const COMMAND: Command = Command {
    name: "record",
    summary: "Write samples and their names to a file, a pipe or a TCP connection",
    operands: Operands::Workload,
    flags: &[flags::<Flags>, flags::<TargetFlags>, flags::<EventFlags>, flags::<SamplingFlags>],
    examples: &[
        ("A command, with call stacks, into perf.data", "eprof record -g sleep 1"),
        #[cfg(feature = "waits")]
        ("Where a command waits", "ssh board /tmp/eprof record --off-cpu -o - ./app > run.data"),
        (
            "A whole board for ten seconds, onto the PC",
            "ssh board /tmp/eprof record -ag -o - sleep 10 > run.data",
        ),
    ],
    run,
};

/// The shortest time between flushes that still keeps each within a second of the last.
const FLUSH_INTERVAL: u64 = 900 * MILLISECOND;
const SMALLEST_LIMIT: u64 = 4096;

/// Where the recording goes.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// a file (perf.data by default; an existing one is kept as .old), - for standard output, or tcp://HOST:PORT
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<Word>,
    /// stop at this size, such as 10M; in memory (tmpfs), a quarter of what is available by default
    #[argh(option, arg_name = "SIZE", from_str_fn(bytes))]
    max_size: Option<u64>,
    /// force each flush to storage, so that the file survives a reset
    #[argh(switch)]
    sync: bool,
    /// leave names and command lines out; report then needs --sysroot
    #[argh(switch)]
    no_symbols: bool,
    /// also take the scheduler's and the interrupts' events on all CPUs, for `latency -i` and timelines
    #[cfg(feature = "waits")]
    #[argh(switch)]
    #[allow(dead_code, reason = "`open_session` reads it")]
    sched: bool,
    /// the kernel's ELF file, for a BPF filter that names its variables
    #[argh(option, short = 'k', arg_name = "FILE")]
    #[allow(dead_code, reason = "`events` reads it, for every command that has it")]
    vmlinux: Option<Word>,
}

fn destination(output: Option<Word>) -> Result<Destination> {
    let output = output.unwrap_or_else(|| Word(crate::format::DEFAULT_FILE.into()));
    Ok(match std::str::from_utf8(&output.0).ok().and_then(|text| text.strip_prefix("tcp://")) {
        Some(address) => Destination::Tcp(checked_address(address)?.to_owned()),
        None => Destination::from_path(&output.path()),
    })
}

fn run(args: &Args) -> Result<u8> {
    let flags = args.group::<Flags>()?;
    let destination = destination(flags.output)?;
    if flags.max_size.is_some_and(|size| size < SMALLEST_LIMIT) {
        return Err(usage!("--max-size is in bytes, and must be at least 4K; write a unit, as in 10M"));
    }
    let is_streaming = destination == Destination::StandardOutput;
    // Before any other work, since it is the commonest mistake.
    if is_streaming && std::io::stdout().is_terminal() {
        return Err(usage!(
            "a recording is binary, and standard output is a terminal\nRedirect it, or use `ssh` without -t."
        ));
    }
    let (mut session, keeps_raw_stacks) =
        open_session(args, if is_streaming { Streams::OutputToError } else { Streams::Shared })?;
    #[cfg(feature = "explore")]
    if !flags.no_symbols {
        session.read_command_lines(&args.operands);
    }
    let mut output = Output::open(&destination, Existing::KeepAsOld, flags.sync)?;
    if output.is_terminal() {
        let name = output.name;
        return Err(usage!("{name} is a terminal, which may alter a recording\nAfter `stty raw` on it, use `-o - | cat >{name}`."));
    }
    let safe_size = flags.max_size.is_none().then(|| output.safe_size()).flatten();
    let content = Content {
        names: !flags.no_symbols,
        unwinds: session.events[0].attr.samples(field::CALLCHAIN) && !keeps_raw_stacks,
    };
    let (encoder, name) =
        (Encoder::new(ENDIAN, session.has_raw_data() && !keeps_raw_stacks), output.name.clone());
    let spool = Spool::new(encoder, &mut output, &name, flags.max_size.or(safe_size).unwrap_or(u64::MAX));
    let recorder = Recorder::new(Machine::new(ENDIAN, Origin::Live), Sources::default(), spool, content);
    let mut flushing = Flushing { recorder, link: link(), next_flush: sys::now() + FLUSH_INTERVAL };

    let outcome = event::run(&mut session, &mut flushing);
    // If the command could not be executed, the recording is a valid, empty one.
    let finished = flushing.recorder.finish();
    let (Totals { samples, written_bytes, is_full, has_failed, has_lost_to_link }, lost) =
        (flushing.recorder.totals(), flushing.recorder.lost());
    drop(flushing);
    let closed = if has_failed { Ok(()) } else { output.close() }.map_err(|error| {
        failure!(
            "the end of the recording may not have reached {name}: {}; what did can be read",
            write_failure(&error)
        )
    });
    let end = match (outcome, finished.and(closed)) {
        (Err(first), Err(second)) => {
            note!("{second}");
            Err(first)
        }
        (outcome, ended) => ended.and(outcome),
    }?;

    if is_full {
        note_size_limit(safe_size.is_some());
    }
    let seconds = Decimal { value: sys::own_cpu_time(), unit: SECOND, decimals: 3 };
    note!("wrote {samples} samples, {lost} lost, {written_bytes} bytes to {name}, in {seconds} s of CPU");
    if has_lost_to_link {
        note!("samples came faster than they could be written; lower -F");
    } else if lost != 0 {
        note!("could not empty the buffers in time; lower -F, raise -m, or give eprof priority with -r 1");
    }
    conclude(end)
}

/// Ctrl-C on `ssh board eprof record` sends no signal here; it only closes our standard output.
fn link() -> Watch {
    let output =
        std::io::stdout().as_fd().try_clone_to_owned().and_then(|fd| std::fs::File::from(fd).metadata());
    match output.is_ok_and(|output| output.file_type().is_fifo() || output.file_type().is_socket()) {
        true => Watch::closing(libc::STDOUT_FILENO),
        false => Watch::NONE,
    }
}

/// Sends each round at once, and the board's counters about once a second.
struct Flushing<'a> {
    recorder: Recorder<'a>,
    link: Watch,
    next_flush: u64,
}

impl Consumer for Flushing<'_> {
    fn sink(&mut self) -> &mut dyn Sink {
        &mut self.recorder
    }

    fn next_wake(&mut self) -> (u64, Watch) {
        (if self.recorder.totals().is_full { sys::now() } else { self.next_flush }, self.link)
    }

    fn wake(&mut self, link: Watch) -> Demand {
        if self.recorder.totals().is_full {
            return Demand::Stop;
        }
        if link.is_closed() {
            note!("stopping: standard output was closed");
            return Demand::Stop;
        }
        if sys::now() < self.next_flush {
            return Demand::Records;
        }
        self.next_flush = sys::now() + FLUSH_INTERVAL;
        Demand::RecordsAndStatus
    }

    fn end_round(&mut self) -> Result<()> {
        self.recorder.end_round()
    }
}
