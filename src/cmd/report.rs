//! `eprof report`.

use super::args::{flags, Args, Word};
use super::output::{self, Format};
#[cfg(feature = "explore")]
use super::select_flags::SelectFlags;
use super::view_flags::{one_event, rows, InputFlags, RowFlags};
use super::{conclude, Command, Operands};
#[cfg(feature = "waits")]
use crate::analysis::Clock;
use crate::analysis::{Order, Profiler, Settings, Shape};
use crate::event::{Body, Record, Sink};
use crate::machine::{Machine, Origin};
use crate::message::Result;
use crate::resolve::Resolver;
use crate::view::{self, Layout};
use argh::{ArgsInfo, FromArgs};

pub const COMMAND: Command = Command {
    name: "report",
    summary: "Show where a recording's time went, as a table, a tree or a flame graph",
    operands: Operands::None,
    flags: &[
        flags::<InputFlags>,
        #[cfg(feature = "explore")]
        flags::<SelectFlags>,
        flags::<RowFlags>,
        flags::<Flags>,
    ],
    examples: &[
        ("The hottest functions of perf.data", "eprof report --no-children -g none --percent-limit 1"),
        #[cfg(feature = "explore")]
        ("Who started what, and what each took", "eprof report --tree"),
        #[cfg(feature = "explore")]
        ("What main calls, in the first half second", "eprof report --callees-of main --time +0,+0.5"),
        #[cfg(feature = "pc")]
        ("What ran when, as a picture", "eprof report --format timeline -o run.svg"),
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
    /// count its callees' too; the default, but for waits
    #[cfg(feature = "waits")]
    #[argh(switch)]
    children: bool,
    /// the tree under each row: none, caller (from the root down) or callee (from the function up)
    #[argh(option, short = 'g', arg_name = "ORDER")]
    call_graph: Option<String>,
    /// text, json, folded, svg, pprof, firefox or timeline; by default what the extension of -o implies, or else text
    #[argh(option, arg_name = "FORMAT")]
    format: Option<String>,
    /// write to this file
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<Word>,
    /// offcpu-time or wall-time for the waits; or the event for folded, svg and pprof, the first with samples by default
    #[argh(option, short = 'e', arg_name = "NAME")]
    event: Option<String>,
    /// show the processes as a tree, with their lives and CPU time
    #[cfg(feature = "explore")]
    #[argh(switch)]
    tree: bool,
    /// in folded and svg, add up the threads of each process
    #[cfg(feature = "explore")]
    #[argh(switch)]
    merge_threads: bool,
    /// in folded and svg, begin each stack at its leaf
    #[cfg(feature = "explore")]
    #[argh(switch)]
    reverse: bool,
    /// draw the flame graph upside down
    #[cfg(feature = "pc")]
    #[argh(switch)]
    inverted: bool,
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

impl Flags {
    fn call_tree(&self, looks_outward: bool) -> Result<Option<Order>> {
        let mut order = Some(if self.no_children || looks_outward { Order::Callee } else { Order::Caller });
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
}

/// Says which of the flags given mean nothing to this view.
fn note_unused(args: &Args, format: Format, is_tree: bool, shows_waits: bool) {
    const OF_ROWS: &str = "--sort --percent-limit --show-nr-samples --no-children --call-graph --header";
    const OF_STACKS: &str = "--event --merge-threads --reverse --inverted";
    let unused = match format {
        _ if is_tree => ["--sort --show-nr-samples --no-children --call-graph --dsos --symbols --tid --callers-of --callees-of --inline", OF_STACKS],
        Format::Text => ["", OF_STACKS],
        Format::Json => ["--call-graph --header", OF_STACKS],
        Format::Folded => [OF_ROWS, "--inverted"],
        Format::Svg => [OF_ROWS, ""],
        Format::Pprof => [OF_ROWS, "--merge-threads --reverse --inverted"],
        Format::Firefox | Format::Timeline => [OF_ROWS, "--event --merge-threads --reverse --inverted --dsos --symbols"],
    };
    for flag in unused
        .iter()
        .flat_map(|list| list.split(' '))
        .filter(|flag| args.has(flag) && !(shows_waits && *flag == "--event"))
    {
        match is_tree {
            true => note!("{flag} has no effect on --tree"),
            false => note!("{flag} has no effect on the format {}", format.name()),
        }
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

#[cfg_attr(not(feature = "waits"), allow(unused_mut))]
fn run(args: &Args) -> Result<u8> {
    let (input, mut flags) = (args.group::<InputFlags>()?, args.group::<Flags>()?);
    let (keys, mut filter) = rows(args, &input)?;
    let format = Format::choose(flags.format.as_deref(), flags.output.as_ref(), !args.has("--tree"))?;
    #[cfg(feature = "explore")]
    let selection = args.group::<SelectFlags>()?.select(&input, &mut filter)?;
    #[cfg(feature = "explore")]
    let (is_tree, shape, looks_outward, needs_stacks) = (
        flags.tree,
        Shape { merges_threads: flags.merge_threads, is_reversed: flags.reverse },
        selection.drops_callees(),
        selection.needs_stacks(),
    );
    #[cfg(not(feature = "explore"))]
    let (is_tree, shape, looks_outward, needs_stacks) = (false, Shape::default(), false, false);
    let has_rows = matches!(format, Format::Text | Format::Json);
    if is_tree && !has_rows {
        return Err(usage!("--tree is written as text or json, not as {}", format.name()));
    }
    let is_timeline = matches!(format, Format::Firefox | Format::Timeline);
    #[cfg(feature = "waits")]
    let clock = Clock::of_event(flags.event.as_deref().filter(|_| !is_tree && !is_timeline));
    #[cfg(feature = "waits")]
    let shows_waits = clock != Clock::Cpu;
    #[cfg(not(feature = "waits"))]
    let shows_waits = false;
    #[cfg(feature = "waits")]
    {
        // Every wait has the kernel's frames as callers, whose rows would bury those of the waits.
        flags.no_children |= shows_waits && !flags.children;
    }
    let tree = flags.call_tree(looks_outward)?.filter(|_| format == Format::Text);
    let mut layout = Layout {
        keys,
        filter,
        shows_samples: flags.show_nr_samples,
        shows_children: !flags.no_children,
        tree,
    };
    if !flags.stats {
        note_unused(args, format, is_tree, shows_waits);
    }
    let (sources, detail) = (input.sources()?, input.detail(&layout.keys)?);
    let destination = output::destination(flags.output.as_ref())?;
    let mut recording = input.open()?;
    output::check_is_not(&destination, &recording)?;

    let mut thread_keys = layout.filter.thread_keys(&layout.keys);
    thread_keys.pid |= format == Format::Pprof;
    thread_keys.process_comm |= shape.merges_threads;
    let wants_stacks = !has_rows || layout.shows_children || layout.tree.is_some() || needs_stacks;
    let resolver = Resolver::new(Machine::new(recording.endian(), Origin::Recording), sources, detail);
    let mut profile = Profiler::new(resolver, Settings { thread_keys, wants_stacks, decays: false });
    #[cfg(feature = "explore")]
    if is_tree {
        profile.count_by_process(selection);
    } else if selection.is_partial() || needs_stacks || is_timeline {
        profile.select_by(selection);
    }
    #[cfg(feature = "waits")]
    profile.set_clock(clock);
    #[cfg(feature = "pc")]
    if is_timeline {
        profile.keep_timeline();
    }
    let ending = match flags.stats {
        true => recording.read_all(&mut WithoutSamples(&mut profile))?,
        false => recording.read_all(&mut profile)?,
    };
    #[cfg(feature = "explore")]
    profile.check_selection()?;
    #[cfg(feature = "waits")]
    profile.check_clock()?;
    #[cfg(feature = "waits")]
    if profile.has_wakers() && !args.has("--sort") {
        layout.keys.insert(1, crate::analysis::SortKey::Waker);
    }
    profile.add_unmeasured();
    #[cfg(feature = "pc")]
    let lanes = profile.take_lanes(&layout.filter);
    #[cfg(feature = "pc")]
    if is_timeline && !flags.stats && (lanes.lanes.is_empty() || lanes.window.is_empty()) {
        return Err(failure!("no thread passes the filters, or the recording's samples have no time"));
    }

    let mut event = 0;
    if !has_rows && !is_timeline && !flags.stats {
        event = one_event(flags.event.as_deref(), &profile, &layout.filter)?;
        view::remarks(&profile).lines().for_each(|line| note!("{line}"));
    }
    output::write(&destination, &mut |out| {
        if flags.header && (format == Format::Text || flags.stats) {
            out.write_all(view::describe(profile.run()).as_bytes())?;
        }
        match format {
            _ if flags.stats => view::record_counts(&recording.counts(), out),
            Format::Folded => view::folded(&profile, event, &layout.filter, shape, out),
            #[cfg(feature = "pc")]
            Format::Svg => {
                let style = view::FlameStyle { shape, is_inverted: flags.inverted };
                view::flame_graph(&profile, event, &layout.filter, style, out)
            }
            #[cfg(feature = "pc")]
            Format::Pprof => view::pprof(&profile, event, &layout.filter, out),
            #[cfg(feature = "pc")]
            Format::Firefox
                if flags
                    .output
                    .as_ref()
                    .is_some_and(|name| name.0.to_ascii_lowercase().ends_with(b".gz")) =>
            {
                let mut packed = flate2::write::GzEncoder::new(out, flate2::Compression::default());
                view::firefox(&profile, &lanes, &mut packed).and_then(|()| packed.try_finish())
            }
            #[cfg(feature = "pc")]
            Format::Firefox => view::firefox(&profile, &lanes, out),
            #[cfg(feature = "pc")]
            Format::Timeline => view::timeline(&profile, &lanes, out),
            #[cfg(feature = "explore")]
            Format::Json if is_tree => view::process_tree_json(&profile, &layout.filter, out),
            #[cfg(feature = "explore")]
            Format::Json => view::report_json(&profile, &layout, out),
            #[cfg(feature = "explore")]
            _ if is_tree => view::process_tree(&profile, &layout.filter, out),
            _ => view::report(&profile, &layout, out),
        }
    })?;
    conclude(ending)
}
