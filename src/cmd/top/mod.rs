//! `eprof top`.

mod screens;

#[cfg(feature = "pc")]
use super::annotate::CodeFlags;
use super::args::{flags, Args, Seconds};
use super::capture_flags::{open_session, EventFlags, SamplingFlags, TargetFlags};
use super::recording::Recording;
#[cfg(feature = "pc")]
use super::remote::Feed;
use super::view_flags::{rows, InputFlags, RowFlags};
use super::{conclude, Command, Operands};
use crate::analysis::{Profiler, Settings, ThreadKeys};
use crate::event::{self, End, Source};
use crate::machine::{Machine, Origin};
use crate::message::{self, Result};
use crate::resolve::Resolver;
use crate::sys::process::Streams;
use crate::sys::{self, signals, ENDIAN, SECOND};
use crate::view::Top;
use argh::{ArgsInfo, FromArgs};
use screens::Screens;
use std::io::IsTerminal;

pub const COMMAND: Command = Command {
    name: "top",
    summary: "Show live where the CPU goes, by function",
    operands: Operands::Workload,
    flags: &[
        flags::<Flags>,
        flags::<RowFlags>,
        flags::<TargetFlags>,
        flags::<EventFlags>,
        flags::<SamplingFlags>,
        flags::<InputFlags>,
        #[cfg(feature = "pc")]
        flags::<CodeFlags>,
    ],
    examples: &[
        ("A command, as plain text", "eprof top --stdio sleep 1"),
        #[cfg(feature = "pc")]
        ("A whole board, with the PC's symbols", "eprof top --ssh root@board --sysroot output/"),
        ("A whole board, with callers behind Enter", "ssh -t board /tmp/eprof top -g"),
        (
            "A board's stream, with the PC's symbols",
            "ssh -n board /tmp/eprof record -a -o - | eprof top -i - --sysroot output/",
        ),
    ],
    run: |args| show(args, None),
};

/// How to show it.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// time between screens; 2 by default
    #[argh(option, short = 'd', arg_name = "SECONDS", default = "Seconds(2 * SECOND)")]
    delay: Seconds,
    /// plain text, screen after screen, as into a pipe
    #[argh(switch)]
    stdio: bool,
    /// rows in a plain screen; 20 by default
    #[argh(option, short = 'E', arg_name = "N", default = "20")]
    entries: usize,
}

#[cfg_attr(not(feature = "waits"), allow(unused_variables))]
fn shows_waits(args: &Args) -> bool {
    #[cfg(feature = "waits")]
    return super::capture_flags::clock(args) != crate::analysis::Clock::Cpu;
    #[cfg(not(feature = "waits"))]
    false
}

fn open_recording(args: &Args, input: &InputFlags) -> Result<Recording> {
    let groups = [flags::<TargetFlags>(), flags::<EventFlags>(), flags::<SamplingFlags>()];
    let mut given =
        groups.into_iter().flat_map(|group| args.words_for(group)).filter(|word| word.starts_with("--"));
    let extra = given.find(|flag| {
        !matches!(*flag, "--duration" | "--stacks" | "--off-cpu")
            && (*flag != "--event" || !shows_waits(args))
    });
    if let Some(extra) = extra.or((!args.operands.is_empty()).then_some("a command")) {
        return Err(usage!("with -i the recorder chooses what is sampled; give {extra} to it instead"));
    }
    let recording = input.open()?;
    signals::catch()?;
    Ok(recording)
}

/// Only the PC's build gets samples from another machine by itself.
#[cfg(not(feature = "pc"))]
pub enum Feed {}

pub fn show(args: &Args, feed: Option<&mut Feed>) -> Result<u8> {
    let (flags, input) = (args.group::<Flags>()?, args.group::<InputFlags>()?);
    let (keys, filter) = rows(args, &input)?;
    let (sources, mut detail) = (input.sources()?, input.detail(&keys)?);
    #[cfg(feature = "pc")]
    let disassembler = args.group::<CodeFlags>()?.disassembler(&input)?;
    let is_full_screen = !flags.stdio
        && std::io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let (is_live, keeps_own_time) = (input.input.is_none() && feed.is_none(), input.input.is_none());
    #[cfg(feature = "pc")]
    let sources =
        crate::resolve::Sources { fetch: feed.as_ref().map(|feed| feed.remote.fetcher(true)), ..sources };
    let (mut source, endian): (Box<dyn Source>, _) = if is_live {
        #[cfg_attr(not(feature = "waits"), allow(unused_mut))]
        let (mut session, _) =
            open_session(args, if is_full_screen { Streams::OffTerminal } else { Streams::Shared })?;
        #[cfg(feature = "waits")]
        {
            session.longest_wait_piece = 0;
        }
        (Box::new(session), ENDIAN)
    } else {
        let recording = match feed {
            #[cfg(feature = "pc")]
            Some(feed) => feed.open(args, is_full_screen)?,
            _ => open_recording(args, &input)?,
        };
        let endian = recording.endian();
        (Box::new(recording), endian)
    };

    let thread_keys = if is_full_screen { ThreadKeys::ALL } else { filter.thread_keys(&keys) };
    // The key `a` shows single instructions.
    detail.addresses |= cfg!(feature = "pc") && is_full_screen;
    let machine = Machine::new(endian, if is_live { Origin::Live } else { Origin::Recording });
    let settings = Settings { thread_keys, wants_stacks: is_full_screen, decays: true };
    let mut profile = Profiler::new(Resolver::new(machine, sources, detail), settings);
    #[cfg(feature = "waits")]
    profile.set_clock(super::capture_flags::clock(args));
    // Reading /proc and kallsyms is done once, and would top the first screens of a quiet board.
    profile.ignored_pid = is_live.then(std::process::id);
    let duration = args.group::<TargetFlags>()?.duration.filter(|_| !keeps_own_time);
    let deadline = duration.map_or(u64::MAX, |duration| sys::now().saturating_add(duration.0));
    let pacing =
        screens::Settings { is_full_screen, delay: flags.delay.0, plain_rows: flags.entries, deadline };
    #[cfg_attr(not(feature = "pc"), allow(unused_mut))]
    let mut top = Top::new(keys, filter);
    #[cfg(feature = "pc")]
    {
        top.code.disassembler = disassembler;
    }
    let mut screens = Screens::new(profile, top, pacing);

    let end = match event::run(&mut *source, &mut screens)? {
        End::Stopped if sys::now() >= deadline => End::Duration,
        End::Cut(_) if signals::stop_requests() > 0 => End::Signal,
        end => end,
    };
    screens.finish(&end)?;
    message::release();
    conclude(end)
}
