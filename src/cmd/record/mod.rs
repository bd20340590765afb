//! `eprof record`.

#[cfg(feature = "flight")]
mod keep;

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
use std::io::{IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

pub const COMMAND: Command = Command {
    name: "record",
    summary: "Write samples and their names to a file, a pipe or a TCP connection",
    operands: Operands::Workload,
    flags: &[
        flags::<Flags>,
        #[cfg(feature = "flight")]
        flags::<keep::KeepFlags>,
        flags::<TargetFlags>,
        flags::<EventFlags>,
        flags::<SamplingFlags>,
    ],
    examples: &[
        ("A command, with call stacks, into perf.data", "eprof record -g sleep 1"),
        #[cfg(feature = "waits")]
        ("Where a command waits", "ssh board /tmp/eprof record --off-cpu -o - ./app > run.data"),
        #[cfg(feature = "flight")]
        ("For ever, keeping the last minute", "eprof record -ag --keep 60s --sync -o /data/flight.ring"),
        #[cfg(feature = "pc")]
        ("A whole board, from the PC", "eprof record --ssh root@board -ag -o run.data --duration 10"),
        (
            "A whole board for ten seconds, onto the PC",
            "ssh board /tmp/eprof record -ag -o - sleep 10 > run.data",
        ),
    ],
    run,
};

/// The shortest time between flushes that still keeps each within a second of the last.
const FLUSH_INTERVAL: u64 = 900 * MILLISECOND;
const FIRST_FLUSH_FOR_PC: u64 = 20 * MILLISECOND;
/// Between two steps of a snapshot, so that other tasks get the storage too.
#[cfg(feature = "flight")]
const SNAPSHOT_PAUSE: u64 = 10 * MILLISECOND;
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
    /// take where memory goes, for `memory -i`, in place of the default event; with --keep, beside it
    #[cfg(feature = "memory")]
    #[argh(switch)]
    memory: bool,
    /// with --memory, also follow the kernel's allocations
    #[cfg(feature = "memory")]
    #[argh(switch)]
    #[allow(dead_code, reason = "`open_session` reads it")]
    kernel: bool,
    /// the kernel's ELF file, for a BPF filter that names its variables
    #[argh(option, short = 'k', arg_name = "FILE")]
    #[allow(dead_code, reason = "`events` reads it, for every command that has it")]
    vmlinux: Option<Word>,
    /// what --ssh gives: send the first samples at once, and leave the kernel's names at these addresses to the PC
    #[cfg(feature = "flight")]
    #[argh(option, arg_name = "START-END", from_str_fn(addresses))]
    for_pc: Option<std::ops::Range<u64>>,
}

#[cfg(feature = "flight")]
fn addresses(text: &str) -> std::result::Result<std::ops::Range<u64>, String> {
    let mut ends = text.as_bytes().split(|&byte| byte == b'-').map(|end| crate::text::parse_number(end, 16));
    let mut parse = || Some(ends.next()??..ends.next()??);
    parse().ok_or_else(|| "expected two hexadecimal addresses".into())
}

pub fn destination(output: Option<Word>) -> Result<Destination> {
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
    #[cfg(feature = "flight")]
    let keep = args.group::<keep::KeepFlags>()?;
    #[cfg(feature = "flight")]
    keep.prepare(args, &destination)?;
    let (mut session, keeps_raw_stacks) =
        open_session(args, if is_streaming { Streams::OutputToError } else { Streams::Shared })?;
    #[cfg(feature = "explore")]
    if !flags.no_symbols {
        session.read_command_lines(&args.operands);
    }
    #[cfg(feature = "flight")]
    let (packer, ring) = keep.open(&mut session, &destination, flags.sync)?;
    #[cfg(feature = "flight")]
    let (flight, mut ring_output) =
        (ring.as_ref().map(|ring| keep.flight(args, ring, &destination)), ring.as_ref());
    let (mut output, mut safe_size) = (None, None);
    let ring_output: Option<(String, &mut dyn Write)> = match () {
        #[cfg(feature = "flight")]
        () => ring_output.as_mut().map(|ring| (ring.name.clone(), ring as _)),
        #[cfg(not(feature = "flight"))]
        () => None,
    };
    let is_for_pc = cfg!(feature = "flight") && args.has("--for-pc");
    let (name, writer) = match ring_output {
        Some(ring) => ring,
        None => {
            let output = output.insert(open_output(&destination, flags.sync)?);
            safe_size = flags.max_size.is_none().then(|| output.safe_size()).flatten();
            (if is_for_pc { "the PC".into() } else { output.name.clone() }, output as _)
        }
    };
    let content = Content {
        names: !flags.no_symbols,
        labels: None,
        unwinds: session.events[0].attr.samples(field::CALLCHAIN) && !keeps_raw_stacks,
    };
    let encoder = Encoder::new(ENDIAN, session.has_raw_data() && !keeps_raw_stacks);
    #[cfg_attr(not(feature = "flight"), allow(unused_mut))]
    let mut spool = Spool::new(encoder, writer, &name, flags.max_size.or(safe_size).unwrap_or(u64::MAX));
    #[cfg(feature = "flight")]
    let is_packed = packer.map(|packer| spool.pack(packer, ring.is_some())).is_some();
    let sources = Sources::default();
    #[cfg(feature = "flight")]
    let sources = Sources { named_elsewhere: flags.for_pc.unwrap_or(0..0), ..sources };
    let mut flushing = Flushing {
        recorder: Recorder::new(Machine::new(ENDIAN, Origin::Live), sources, spool, content),
        // A flight recorder outlives the shell that started it.
        link: if args.has("--keep") { Watch::NONE } else { link() },
        next_flush: sys::now() + if is_for_pc { FIRST_FLUSH_FOR_PC } else { FLUSH_INTERVAL },
        #[cfg(feature = "flight")]
        is_packed,
        #[cfg(feature = "flight")]
        has_status: true,
        #[cfg(feature = "flight")]
        flight,
    };

    let outcome = match () {
        #[cfg(feature = "memory")]
        () if flags.memory => event::run(&mut crate::capture::MemorySource::new(&mut session), &mut flushing),
        () => event::run(&mut session, &mut flushing),
    };
    // If the command could not be executed, the recording is a valid, empty one.
    let finished = flushing.recorder.finish();
    #[cfg(feature = "flight")]
    flushing.flight.iter_mut().for_each(keep::Flight::finish);
    let (Totals { samples, written_bytes, is_full, has_failed, has_lost_to_link }, lost) =
        (flushing.recorder.totals(), flushing.recorder.lost());
    drop(flushing);
    let closed = output.as_mut().filter(|_| !has_failed).map_or(Ok(()), Output::close).map_err(|error| {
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
    } else if lost != 0 && args.has("--memory") {
        note!("could not follow every event; raise -m, or give eprof priority with -r 1");
    } else if lost != 0 {
        note!("could not empty the buffers in time; lower -F, raise -m, or give eprof priority with -r 1");
    }
    conclude(end)
}

fn open_output(destination: &Destination, syncs: bool) -> Result<Output> {
    let output = Output::open(destination, Existing::KeepAsOld, syncs)?;
    if output.is_terminal() {
        let name = output.name;
        return Err(usage!("{name} is a terminal, which may alter a recording\nAfter `stty raw` on it, use `-o - | cat >{name}`."));
    }
    Ok(output)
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
    /// Chunks go out only with the counters, since each has a cost of its own.
    #[cfg(feature = "flight")]
    is_packed: bool,
    #[cfg(feature = "flight")]
    has_status: bool,
    #[cfg(feature = "flight")]
    flight: Option<keep::Flight<'a>>,
}

impl Consumer for Flushing<'_> {
    fn sink(&mut self) -> &mut dyn Sink {
        &mut self.recorder
    }

    #[cfg(feature = "flight")]
    fn begin(&mut self) -> Result<()> {
        self.flight.iter().for_each(|flight| flight.begin(&mut self.recorder));
        self.end_round()
    }

    fn next_wake(&mut self) -> (u64, Watch) {
        #[cfg(feature = "flight")]
        if self.flight.as_ref().is_some_and(keep::Flight::is_copying) {
            return (sys::now() + SNAPSHOT_PAUSE, self.link);
        }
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
        let is_due = sys::now() >= self.next_flush;
        #[cfg(feature = "flight")]
        let is_due = {
            self.has_status = self.flight.as_mut().is_some_and(keep::Flight::is_snapshot_wanted) || is_due;
            self.has_status
        };
        if !is_due {
            return Demand::Records;
        }
        self.next_flush = sys::now() + FLUSH_INTERVAL;
        Demand::RecordsAndStatus
    }

    fn end_round(&mut self) -> Result<()> {
        #[cfg(feature = "flight")]
        if self.is_packed {
            if self.has_status {
                self.recorder.end_round()?;
            }
            self.flight.iter_mut().for_each(|flight| flight.end_round(&mut self.recorder, self.has_status));
            return Ok(());
        }
        self.recorder.end_round()
    }
}
