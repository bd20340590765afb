//! `eprof report`.

use super::args::{flags, Args, Word};
use super::view_flags::{rows, InputFlags, RowFlags};
use super::{conclude, Command, Operands};
use crate::analysis::{Filter, Order, Profiler, Settings, SortKey};
use crate::event::{self, Body, Consumer, Record, Sink};
use crate::machine::{Machine, Origin};
use crate::message::{Error, Result};
use crate::resolve::Resolver;
use crate::sys::signals;
use crate::text::Escaped;
use crate::transport::{Destination, Existing, Output};
use crate::view::{self, Layout};
use argh::{ArgsInfo, FromArgs};
use std::io::{self, BufWriter, IsTerminal, Write};

pub const COMMAND: Command = Command {
    name: "report",
    summary: "Show where a recording's time went, as a table, a flame graph or pprof",
    operands: Operands::None,
    flags: &[flags::<InputFlags>, flags::<RowFlags>, flags::<Flags>],
    examples: &[
        ("The hottest functions of perf.data", "eprof report --no-children -g none --percent-limit 1"),
        ("A flame graph", "eprof report -o flame.svg"),
        (
            "A board's recording, with names for its stripped programs",
            "eprof report -i run.data --sysroot output/",
        ),
    ],
    run,
};

/// What to show.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// add a column with the number of samples
    #[argh(switch, short = 'n')]
    show_nr_samples: bool,
    /// with stacks, count only a function's own time
    #[argh(switch)]
    no_children: bool,
    /// the tree under each row: none, caller (from the root down) or callee (from the function up)
    #[argh(option, short = 'g', arg_name = "ORDER")]
    call_graph: Option<String>,
    /// text, folded, svg or pprof; by default what the extension of -o implies, or else text
    #[argh(option, arg_name = "FORMAT")]
    format: Option<String>,
    /// write to this file
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<Word>,
    /// the event for folded, svg and pprof; the first with samples by default
    #[argh(option, short = 'e', arg_name = "NAME")]
    event: Option<String>,
    /// begin with the machine and the run
    #[argh(switch)]
    header: bool,
    /// only count the records of each kind
    #[argh(switch)]
    stats: bool,
    /// accepted as perf does; a report is always plain text
    #[argh(switch)]
    #[allow(dead_code, reason = "it changes nothing")]
    stdio: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Folded,
    Svg,
    Pprof,
}

/// Each format's name, and the endings of file names that imply it.
const FORMATS: [(Format, &str, &[&str]); 4] = [
    (Format::Text, "text", &[]),
    (Format::Folded, "folded", &[".folded", ".collapsed"]),
    (Format::Svg, "svg", &[".svg"]),
    (Format::Pprof, "pprof", &[".pprof", ".pb.gz", ".pprof.gz"]),
];

/// A file of text under such a name would not open.
const FOREIGN_ENDINGS: &str =
    ".png .jpg .jpeg .gif .webp .bmp .pdf .ps .eps .svgz .html .htm .json .xml .csv .xlsx .dot .pb .gz .xz .zst .zip";
/// Only the text format has rows.
const TABLE_FLAGS: [&str; 6] =
    ["--sort", "--percent-limit", "--show-nr-samples", "--no-children", "--call-graph", "--header"];

impl Flags {
    fn format(&self) -> Result<Format> {
        let path = self.output.as_ref().map_or(Vec::new(), |output| output.0.to_ascii_lowercase());
        let format = match &self.format {
            Some(name) => FORMATS
                .iter()
                .find(|format| format.1 == name)
                .ok_or_else(|| usage!("--format is text, folded, svg or pprof"))?,
            None => match FORMATS.iter().find(|format| format.2.iter().any(|end| path.ends_with(end.as_bytes()))) {
Some(format) => format,
None if FOREIGN_ENDINGS.split(' ').any(|end| path.ends_with(end.as_bytes())) => {
return Err(usage!(
"eprof writes no file of the kind that the name {} implies\nEnd it in .svg for a flame graph, .txt, .folded or .pprof; or give --format.",
Escaped(self.output.as_ref().map_or(&path, |output| &output.0))
))
}
None => &FORMATS[0],
},
        };
        if matches!(format.0, Format::Svg | Format::Pprof) && !cfg!(feature = "pc") {
            return Err(failure!(
                "only the PC's build of eprof writes {}; this one writes text and folded",
                format.1
            ));
        }
        if format.0 == Format::Pprof && self.file().is_none() && io::stdout().is_terminal() {
            return Err(usage!("pprof is binary, and standard output is a terminal; use -o FILE"));
        }
        Ok(format.0)
    }

    fn file(&self) -> Option<&Word> {
        self.output.as_ref().filter(|output| output.0 != b"-")
    }

    fn tree(&self) -> Result<Option<Order>> {
        let mut order = Some(if self.no_children { Order::Callee } else { Order::Caller });
        for word in self.call_graph.iter().flat_map(|list| list.split(',')) {
            order = match word {
                "none" => return Ok(None),
                "caller" => Some(Order::Caller),
                "callee" => Some(Order::Callee),
                "graph" | "0.5" => order,
                _ => return Err(usage!("-g is none, caller or callee")),
            };
        }
        Ok(order)
    }

    /// The event for a format that shows only one.
    fn event(&self, profile: &Profiler, filter: &Filter) -> Result<usize> {
        let run = profile.run();
        let mut candidates = (0..run.events.len())
            .filter(|&event| self.event.as_ref().is_none_or(|name| *name == run.events[event].name))
            .filter(|&event| profile.has_samples(event, filter));
        let names = run.events.iter().fold(String::new(), |text, event| text + " " + &event.name);
        let event = candidates.next().ok_or_else(|| {
            failure!("no samples pass -e, --comms and --dsos; the recording's events are:{names}")
        })?;
        if candidates.next().is_some() {
            note!("showing only {}; -e picks one of:{names}", run.events[event].name);
        }
        Ok(event)
    }
}

/// For `--stats`, which needs no names.
struct WithoutSamples<'a>(&'a mut dyn Sink);

impl Sink for WithoutSamples<'_> {
    fn record(&mut self, record: &Record) -> Result<()> {
        match record.body {
            Body::Sample(_) => Ok(()),
            _ => self.0.record(record),
        }
    }
}

/// Takes all that there is, and shows nothing until the end.
struct Reading<'a>(&'a mut dyn Sink);

impl Consumer for Reading<'_> {
    fn sink(&mut self) -> &mut dyn Sink {
        self.0
    }
}

fn run(args: &Args) -> Result<u8> {
    let (input, flags) = (args.group::<InputFlags>()?, args.group::<Flags>()?);
    let ((keys, filter), format) = (rows(args, &input)?, flags.format()?);
    let layout = Layout {
        keys,
        filter,
        shows_samples: flags.show_nr_samples,
        shows_children: !flags.no_children,
        tree: flags.tree()?,
    };
    let unused: &[&str] = if format == Format::Text { &["--event"] } else { &TABLE_FLAGS };
    for flag in unused.iter().filter(|flag| args.has(flag) && !flags.stats) {
        note!(
            "{flag} has no effect on the format {}; --comms and --dsos choose what it shows",
            FORMATS[format as usize].1
        );
    }
    let (sources, detail) = (input.sources()?, input.detail(&layout.keys)?);
    let destination = flags
        .output
        .as_ref()
        .map_or(Destination::StandardOutput, |name| Destination::from_path(&name.path()));
    // A stream cannot be read a second time.
    destination.check(Existing::Overwrite)?;
    let mut recording = input.open()?;
    if let Destination::File(path) = &destination {
        if recording.is_same_file(path) {
            return Err(usage!(
                "-o {} would overwrite the recording; a report's input goes with -i",
                Escaped::path(path)
            ));
        }
    }
    let mut thread_keys = SortKey::thread_keys(&layout.keys);
    thread_keys.pid |= format == Format::Pprof;
    let wants_stacks = format != Format::Text || layout.shows_children || layout.tree.is_some();
    let resolver = Resolver::new(Machine::new(recording.endian(), Origin::Recording), sources, detail);
    let mut profile = Profiler::new(resolver, Settings { thread_keys, wants_stacks, decays: false });
    let ending = match flags.stats {
        true => event::run(&mut recording, &mut Reading(&mut WithoutSamples(&mut profile)))?,
        false => event::run(&mut recording, &mut Reading(&mut profile))?,
    };
    // A signal that ended a stream has done its work. The next one ends eprof.
    signals::release();

    profile.add_unmeasured();

    let event =
        if format == Format::Text || flags.stats { 0 } else { flags.event(&profile, &layout.filter)? };
    if format != Format::Text && !flags.stats {
        view::remarks(&profile).lines().for_each(|line| note!("{line}"));
    }
    let mut out = BufWriter::new(Output::open(&destination, Existing::Overwrite, false)?);
    out.get_mut().truncate()?;
    let mut write = || {
        if flags.header && (format == Format::Text || flags.stats) {
            out.write_all(view::describe(profile.run()).as_bytes())?;
        }
        match format {
            _ if flags.stats => view::record_counts(&recording.counts(), &mut out),
            Format::Folded => view::folded(&profile, event, &layout.filter, &mut out),
            #[cfg(feature = "pc")]
            Format::Svg => view::flame_graph(&profile, event, &layout.filter, &mut out),
            #[cfg(feature = "pc")]
            Format::Pprof => view::pprof(&profile, event, &layout.filter, &mut out),
            _ => view::report(&profile, &layout, &mut out),
        }?;
        out.flush().and_then(|()| out.get_mut().close())
    };
    write().map_err(Error::writing)?;
    conclude(ending)
}
