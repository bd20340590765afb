//! `eprof record`.

use super::args::{flags, Args, Word};
use super::capture_flags::{bytes, note_size_limit, open_session, EventFlags, SamplingFlags, TargetFlags};

use super::{Command, Operands};
use crate::capture::{Session, Stop};
use crate::data::attr::field;
use crate::message::Result;
use crate::model::{Model, Sources};
use crate::record::{Content, Recorder, Spool};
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
    /// leave names out; report then needs --sysroot
    #[argh(switch)]
    no_symbols: bool,
    /// the kernel's ELF file, for a BPF filter that names its variables
    #[argh(option, short = 'k', arg_name = "FILE")]
    #[allow(dead_code, reason = "`events` reads it, for every command that has it")]
    vmlinux: Option<Word>,
}

fn destination(output: Option<Word>) -> Result<Destination> {
    let output = output.unwrap_or_else(|| Word(crate::data::DEFAULT_FILE.into()));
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
    let output = Output::open(&destination, Existing::KeepAsOld, flags.sync)?;
    if output.is_terminal() {
        let name = output.name;
        return Err(usage!("{name} is a terminal, which may alter a recording\nAfter `stty raw` on it, use `-o - | cat >{name}`."));
    }
    let safe_size = flags.max_size.is_none().then(|| output.safe_size()).flatten();
    let content = Content {
        names: !flags.no_symbols,
        unwinds: session.events[0].attr.samples(field::CALLCHAIN) && !keeps_raw_stacks,
        swaps: !keeps_raw_stacks && session.events.iter().any(|event| event.attr.samples(field::RAW)),
    };
    let model = Model::new(Sources::default(), ENDIAN, true);
    let mut recorder =
        Recorder::new(model, output, content, flags.max_size.or(safe_size).unwrap_or(u64::MAX));

    if let Err(error) = session.start(&mut recorder) {
        // The command could not be executed; the recording stays a valid, empty one.
        if let Err(error) = recorder.finish() {
            note!("{error}");
        }
        return Err(error);
    }
    let stop = record(&mut session, &mut recorder)?;
    session.finish(&mut recorder)?;
    recorder.spool.end_round()?;
    recorder.finish()?;

    if recorder.spool.is_full {
        note_size_limit(safe_size.is_some());
    }
    let (lost, seconds) =
        (recorder.model.lost(), Decimal { value: sys::own_cpu_time(), unit: SECOND, decimals: 3 });
    let Spool { samples, output: Output { written, name, .. }, .. } = recorder.spool;
    note!("wrote {samples} samples, {lost} lost, {written} bytes to {name}, in {seconds} s of CPU");
    if lost != 0 {
        note!("samples came faster than they could be written; lower -F, or raise -m");
    }
    Ok(stop.map_or(0, Stop::exit_status))
}

/// Runs until the session stops. `None` if the output ended it.
fn record(session: &mut Session, recorder: &mut Recorder) -> Result<Option<Stop>> {
    // Ctrl-C on `ssh board eprof record` sends no signal here; it only closes our standard output.
    let output =
        std::io::stdout().as_fd().try_clone_to_owned().and_then(|fd| std::fs::File::from(fd).metadata());
    let is_link = output.is_ok_and(|output| output.file_type().is_fifo() || output.file_type().is_socket());
    let mut link = Watch::closing(if is_link { 1 } else { -1 });
    let mut next_flush = sys::now() + FLUSH_INTERVAL;
    recorder.spool.end_round()?;
    loop {
        let stop = session.stopped();
        if stop.is_some() || recorder.spool.is_full {
            return Ok(stop);
        }
        session.wait(next_flush, &mut link);
        if link.is_closed() {
            note!("stopping: standard output was closed");
            return Ok(None);
        }
        session.deliver(recorder)?;
        if sys::now() >= next_flush {
            next_flush = sys::now() + FLUSH_INTERVAL;
            session.report_status(recorder)?;
        }
        recorder.spool.end_round()?;
    }
}
