//! `eprof memory`.

use super::args::{flags, Args, Seconds, Word};
use super::capture_flags::{open_session, TargetFlags};
use super::output::{self, Format};
use super::view_flags::{rows, InputFlags, RowFlags};
use super::{conclude, Command, Operands};
use crate::analysis::{Order, Profiler, Settings, Shape};
use crate::capture::MemorySource;
use crate::event::memory::KERNEL_MEMORY;
use crate::event::{self, Consumer, Demand, Sink, SECOND};
use crate::machine::{Machine, Origin};
use crate::message::Result;
use crate::resolve::Resolver;
use crate::sys::process::Streams;
use crate::sys::{self, Watch};
use crate::transport::Destination;
use crate::view::{self, Layout};
use argh::{ArgsInfo, FromArgs};
use std::io::{self, IsTerminal, Write};

pub const COMMAND: Command = Command {
    name: "memory",
    summary: "Show where memory goes, and which code holds what has grown",
    operands: Operands::Workload,
    flags: &[flags::<Flags>, flags::<TargetFlags>, flags::<InputFlags>, flags::<RowFlags>],
    examples: &[
        ("Where the whole board's memory goes", "eprof memory --duration 2"),
        ("Which of a process's functions hold it", "ssh board /tmp/eprof memory -g -p 84 --duration 60"),
        #[cfg(feature = "pc")]
        (
            "A plot of what `record --memory` saw",
            "ssh board /tmp/eprof record --memory -o - sleep 60 | eprof memory -i - -o growth.svg",
        ),
    ],
    run,
};

/// A program's start takes less, and so does the kernel's daily work.
const LEAST_SHOWN_BYTES: u64 = 64 << 10;

/// What to show.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// also follow the kernel's allocations; in other formats than text, show those
    #[argh(switch)]
    kernel: bool,
    /// show each function's callers
    #[argh(switch, short = 'g')]
    callers: bool,
    /// time between tables; 10 on a terminal, and elsewhere only one at the end
    #[argh(option, short = 'd', arg_name = "SECONDS")]
    delay: Option<Seconds>,
    /// text, or the stacks as json, folded, svg or pprof; without it, -o NAME.svg plots the growth
    #[argh(option, arg_name = "FORMAT")]
    format: Option<String>,
    /// write to this file
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<Word>,
    /// each CPU's buffer, in pages or as a size such as 256K
    #[argh(option, short = 'm', arg_name = "PAGES")]
    #[allow(dead_code, reason = "`open_session` reads it")]
    mmap_pages: Option<String>,
    /// run eprof, not the command, at this real-time priority
    #[argh(option, short = 'r', arg_name = "PRIO")]
    #[allow(dead_code, reason = "`open_session` reads it")]
    realtime: Option<String>,
}

/// Shows the tables so far from time to time.
struct Watching {
    profile: Profiler,
    layout: Layout,
    delay: u64,
    next: u64,
}

impl Watching {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let has_stacks = !self.profile.shown_events().is_empty();
        match self.profile.growth.table() {
            Some(table) => view::growth_text(&table, has_stacks, out)?,
            None => writeln!(out, "# It ended before the first reading, which comes after a second.")?,
        }
        writeln!(out)?;
        if has_stacks {
            view::report(&self.profile, &self.layout, out)
        } else {
            Ok(())
        }
    }
}

impl Consumer for Watching {
    fn sink(&mut self) -> &mut dyn Sink {
        &mut self.profile
    }

    fn next_wake(&mut self) -> (u64, Watch) {
        (self.next, Watch::closing(libc::STDOUT_FILENO))
    }

    fn wake(&mut self, output: Watch) -> Demand {
        if output.is_closed() {
            Demand::Stop
        } else {
            Demand::Records
        }
    }

    fn end_round(&mut self) -> Result<()> {
        if sys::now() < self.next {
            return Ok(());
        }
        self.next = sys::now().saturating_add(self.delay);
        self.profile.add_unmeasured();
        output::write(&Destination::StandardOutput, &mut |out| self.write_text(out))
    }
}

fn run(args: &Args) -> Result<u8> {
    let (flags, input) = (args.group::<Flags>()?, args.group::<InputFlags>()?);
    let (keys, mut filter) = rows(args, &input)?;
    let format = Format::choose(flags.format.as_deref(), flags.output.as_ref(), false)?;
    if matches!(format, Format::Firefox | Format::Timeline) {
        return Err(usage!("memory has no timeline; -o NAME.svg plots its growth"));
    }
    let (sources, detail, destination) =
        (input.sources()?, input.detail(&keys)?, output::destination(flags.output.as_ref())?);
    let mut thread_keys = filter.thread_keys(&keys);
    thread_keys.pid |= format == Format::Pprof;
    filter.least_weight = if args.has("--percent-limit") { 0 } else { LEAST_SHOWN_BYTES };
    let (mut recording, mut session) = (None, None);
    let machine = if input.input.is_some() {
        let extra = ["--pid", "--tid", "--cpu", "--duration", "--mmap-pages", "--realtime"]
            .into_iter()
            .find(|flag| args.has(flag));
        if let Some(extra) = extra.or((!args.operands.is_empty()).then_some("a command")) {
            return Err(usage!("with -i the recorder chooses what is sampled; give {extra} to it instead"));
        }
        let recording = recording.insert(input.open()?);
        output::check_is_not(&destination, recording)?;
        Machine::new(recording.endian(), Origin::Recording)
    } else {
        session = Some(open_session(args, Streams::Shared)?.0);
        Machine::new(sys::ENDIAN, Origin::Live)
    };
    let settings = Settings { thread_keys, wants_stacks: true, decays: false };
    let mut profile = Profiler::new(Resolver::new(machine, sources, detail), settings);
    profile.count_only_memory();
    let is_watched = format == Format::Text && destination == Destination::StandardOutput;
    let delay =
        flags.delay.map(|delay| delay.0.max(SECOND)).or(io::stdout().is_terminal().then_some(10 * SECOND));
    let delay = delay.filter(|_| is_watched).unwrap_or(u64::MAX);
    let tree = flags.callers.then_some(Order::Callee);
    let layout = Layout { keys, filter, shows_samples: false, shows_children: false, tree };
    let mut watching = Watching { profile, layout, delay, next: sys::now().saturating_add(delay) };
    let ending = match (&mut recording, &mut session) {
        (_, Some(session)) => event::run(&mut MemorySource::new(session), &mut watching)?,
        (Some(recording), _) => recording.read_all(&mut watching.profile)?,
        (None, None) => event::End::Whole,
    };
    drop(session);
    watching.profile.add_unmeasured();

    let Watching { profile, layout, .. } = &watching;
    if profile.growth.is_empty() && (recording.is_some() || format != Format::Text) {
        return Err(failure!(
            "there are no readings of memory\nThey take `record --memory` or `memory`, and a second."
        ));
    }
    let is_plot = format == Format::Svg && flags.format.is_none();
    let event = match format {
        Format::Text | Format::Json => 0,
        _ if is_plot => 0,
        _ => {
            let is_wanted =
                |&event: &usize| !flags.kernel || profile.run().events[event].name == KERNEL_MEMORY;
            match profile.shown_events().find(is_wanted) {
                Some(event) if profile.has_samples(event, &layout.filter) => event,
                Some(_) => return Err(failure!("no memory that passes the filters is still held")),
                None => return Err(failure!("there are no such stacks\nRecord a command or -p for a program's, and --kernel for the kernel's.")),
            }
        }
    };
    output::write(&destination, &mut |out| match format {
        #[cfg(feature = "pc")]
        Format::Svg if is_plot => {
            let host = profile.run().facts.get(event::fact::HOSTNAME);
            profile.growth.table().map_or(Ok(()), |table| view::growth_plot(&table, host, out))
        }
        #[cfg(feature = "pc")]
        Format::Svg => {
            let style = view::FlameStyle { shape: Shape::default(), is_inverted: false };
            view::flame_graph(profile, event, &layout.filter, style, out)
        }
        #[cfg(feature = "pc")]
        Format::Pprof => view::pprof(profile, event, &layout.filter, out),
        Format::Folded => view::folded(profile, event, &layout.filter, Shape::default(), out),
        Format::Json => view::report_json(profile, layout, out),
        _ => watching.write_text(out),
    })?;
    conclude(ending)
}
