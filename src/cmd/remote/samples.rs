//! `record` and `top` on a board: it records, and the PC writes or shows the stream.

use super::{command_line, conclude, is_in, kernel_cache, Remote};
use crate::cmd::args::{flags, Args, Word};
use crate::cmd::capture_flags::{clock, EventFlags, SamplingFlags, TargetFlags};
use crate::cmd::recording::Recording;
use crate::format::blocks;
use crate::message::{self, Cause, Result};
use crate::record::{write_failure, KernelNames};
use crate::transport::remote::{Board, Ending};
use crate::transport::{Destination, Existing, Input, Output};
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::Arc;
use std::thread::JoinHandle;

/// The default without stacks, since 997 Hz would fill a console of 115,200 baud.
const CONSOLE_RATE: &str = " --freq=299";

/// A board that is ready to record.
struct Recorder {
    board: Board,
    line: String,
    names: Option<KernelNames>,
    /// The user has not asked for the blocks in which the stream travels.
    unpacks: bool,
}

impl Recorder {
    fn new(mut board: Board, args: &Args, wanted: &dyn Fn(&str) -> bool) -> Result<Recorder> {
        let has_any = |flags: &[&str]| flags.iter().any(|flag| args.has(flag));
        // The board needs the names to tell a kernel stack's true frames.
        let has_stacks = has_any(&["--stacks", "--call-graph", "--sched", "--memory"])
            || clock(args) != crate::analysis::Clock::Cpu;
        let names = match has_stacks || has_any(&["--no-symbols", "--compress", "--max-size"]) {
            true => None,
            false => kernel_cache::names(&mut board)?,
        };
        let named = names.as_ref().map_or(0..0, |names| names.addresses.clone());
        let mut start = format!("record --output=- --for-pc={:x}-{:x}", named.start, named.end);
        let unpacks = board.can_lose_bytes() && !args.has("--compress");
        if unpacks {
            start += " --compress";
        }
        if board.can_lose_bytes() && !has_stacks && !has_any(&["--freq", "--count", "--event"]) {
            start += CONSOLE_RATE;
        }
        Ok(Recorder { line: command_line(&mut board, &start, args, wanted)?, board, names, unpacks })
    }

    /// The first result is that of `take`.
    fn run(
        &mut self,
        wants_stop: &dyn Fn() -> bool,
        take: &mut dyn FnMut(&mut dyn Read) -> Result<()>,
    ) -> (Result<()>, Result<Ending>) {
        let mut running = match self.board.start(&self.line, wants_stop) {
            Ok(running) => running,
            Err(error) => return (Ok(()), Err(error)),
        };
        running.fills_gaps = true;
        let mut stream: Box<dyn Read> = Box::new(&mut running);
        if self.unpacks {
            stream = blocks::unpack(stream);
        }
        if let Some(names) = &self.names {
            stream = Box::new(names.added_to(stream));
        }
        let taken = take(&mut stream);
        drop(stream);
        (taken, running.finish())
    }
}

/// Replaces no file until there is something to write.
pub fn copy_to(
    stream: &mut dyn Read,
    destination: &Destination,
    existing: Existing,
    syncs: bool,
) -> Result<()> {
    let (mut stream, mut output) = (BufReader::with_capacity(1 << 16, stream), None);
    let explain = |output: &Output, error| {
        failure!("cannot write to {}: {}; what was written can be read", output.name, write_failure(&error))
    };
    loop {
        let bytes = stream
            .fill_buf()
            .map_err(|error| failure!("cannot use what the board sends: {}", Cause(&error)))?;
        let output = match &mut output {
            Some(output) if bytes.is_empty() => {
                return Output::close(output).map_err(|error| explain(output, error))
            }
            Some(output) => output,
            None if bytes.is_empty() => return Ok(()),
            None => output.insert(
                Output::open(destination, existing, syncs)
                    .and_then(|mut output| output.truncate().map(|()| output))?,
            ),
        };
        output.write_all(bytes).and_then(|()| output.flush()).map_err(|error| explain(output, error))?;
        let count = bytes.len();
        stream.consume(count);
    }
}

pub fn record(remote: &Remote, args: &Args) -> Result<u8> {
    let destination = crate::cmd::record::destination(args.value("--output").map(Word))?;
    if destination == Destination::StandardOutput && io::stdout().is_terminal() {
        return Err(usage!("a recording is binary, and standard output is a terminal; redirect it"));
    }
    destination.check(Existing::KeepAsOld)?;
    let mut recorder =
        Recorder::new(remote.connect(false)?, args, &|flag| !matches!(flag, "--output" | "--sync"))?;
    let (copied, ending) = recorder
        .run(&|| false, &mut |stream| copy_to(stream, &destination, Existing::KeepAsOld, args.has("--sync")));
    let status = conclude(ending).map_err(|error| {
        message::Error::new(error.status(), format_args!("{error}\nWhat came before that can be read."))
    });
    copied.and(status)
}

/// Brings a board's samples to `top`, from a thread that attends to the link.
pub struct Feed<'a> {
    pub remote: &'a Rc<Remote>,
    wants_stop: Arc<AtomicBool>,
    /// It gives the board's status, and the messages that a full screen had no room for.
    thread: Option<JoinHandle<(Result<u8>, String, Recorder)>>,
}

impl Feed<'_> {
    pub fn open(&mut self, args: &Args, is_full_screen: bool) -> Result<Recording> {
        let groups = [flags::<TargetFlags>(), flags::<EventFlags>(), flags::<SamplingFlags>()];
        let is_for_board = |flag: &str| flag == "--verbose" || groups.iter().any(|group| is_in(group, flag));
        let mut recorder = Recorder::new(self.remote.connect(is_full_screen)?, args, &is_for_board)?;
        let (name, wants_stop) =
            (format!("the stream from {}", recorder.board.name()), self.wants_stop.clone());
        let (samples, pipe) = nix::unistd::pipe2(nix::fcntl::OFlag::O_CLOEXEC)
            .map_err(|errno| failure!("cannot make a pipe: {}", Cause(&errno.into())))?;
        self.thread = Some(std::thread::spawn(move || {
            if is_full_screen {
                message::hold();
            }
            let mut pipe = Some(File::from(pipe));
            let (copied, ending) = recorder.run(&|| wants_stop.load(Relaxed), &mut |stream| match pipe
                .take()
                .map(|mut pipe| io::copy(stream, &mut pipe))
            {
                Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
                    Err(failure!("cannot use what the board sends: {}", Cause(&error)))
                }
                _ => Ok(()),
            });
            let status = conclude(ending);
            (copied.and(status), message::take_held(), recorder)
        }));
        Recording::of(Input::of_stream(samples.into(), name))
    }
}

pub fn top(remote: &Rc<Remote>, args: &Args) -> Result<u8> {
    let mut feed = Feed { remote, wants_stop: Arc::default(), thread: None };
    let shown = crate::cmd::top::show(args, Some(&mut feed));
    feed.wants_stop.store(true, Relaxed);
    let Some(Ok((status, messages, _))) = feed.thread.map(JoinHandle::join) else { return shown };
    message::release();
    message::pass_on(messages.as_bytes());
    // If the board could not record, it has said why, and that the stream is empty adds nothing.
    if status == Ok(0) {
        shown
    } else {
        status
    }
}
