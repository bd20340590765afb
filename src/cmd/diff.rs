//! `eprof diff`.

use super::args::{flags, Args, Word};
use super::output::{self, Format};
use super::select_flags::SelectFlags;
use super::view_flags::{one_event, rows, InputFlags, RowFlags};
use super::{conclude, Command, Operands};
use crate::analysis::diff::{Basis, Comparison, Side};
use crate::analysis::{Filter, Profiler, Settings, SortKey};
use crate::event::attr::flag;
use crate::event::End;
use crate::machine::{Machine, Origin};
use crate::message::Result;
use crate::resolve::Resolver;
use crate::text::{escape, parse_decimal};
use crate::transport::Destination;
use crate::view::diff::Diff;
use argh::{ArgsInfo, FromArgs};
use std::os::unix::ffi::OsStrExt;

pub const COMMAND: Command = Command {
    name: "diff",
    summary: "Compare two recordings, and show what got slower or faster",
    operands: Operands::Words("[OLD [NEW]]"),
    flags: &[flags::<Flags>, flags::<InputFlags>, flags::<SelectFlags>, flags::<RowFlags>],
    examples: &[
        ("What changed from one run to another", "eprof diff run.data perf.data"),
        (
            "Two builds, as a flame graph",
            "eprof diff run.data perf.data --old-sysroot output/ --new-sysroot . -o diff.svg",
        ),
        (
            "Exit with 3 if anything grew by a quarter of the old total",
            "eprof diff run.data perf.data --fail-above 25",
        ),
    ],
    run,
};

const GROWN: u8 = 3;
const KEYS: [SortKey; 2] = [SortKey::Dso, SortKey::Symbol];

/// How to compare.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// a sysroot for the old recording alone; repeatable
    #[argh(option, arg_name = "DIR")]
    old_sysroot: Vec<Word>,
    /// a sysroot for the new recording alone; repeatable
    #[argh(option, arg_name = "DIR")]
    new_sysroot: Vec<Word>,
    /// compare all the time of each recording; the default for two recordings of a command
    #[argh(switch)]
    totals: bool,
    /// compare the time for each second recorded; the default for others
    #[argh(switch)]
    per_second: bool,
    /// count callees' time too
    #[argh(switch)]
    children: bool,
    /// exit with 3 if a row or the total grew, beyond noise, by more than this share of the old total
    #[argh(option, arg_name = "PERCENT")]
    fail_above: Option<String>,
    /// text, json or svg; by default what the extension of -o implies, or else text
    #[argh(option, arg_name = "FORMAT")]
    format: Option<String>,
    /// write to this file
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<Word>,
    /// draw the flame graph upside down
    #[argh(switch)]
    inverted: bool,
    /// the event; the first with samples by default
    #[argh(option, short = 'e', arg_name = "NAME")]
    event: Option<String>,
}

struct Read {
    name: String,
    profile: Profiler,
    filter: Filter,
    ending: End,
}

/// As in perf, they are the last two that `record` made unless they are named.
fn paths(args: &Args) -> Result<[Word; 2]> {
    let last = crate::format::DEFAULT_FILE;
    let paths = match &args.operands[..] {
        _ if args.has("--input") => {
            return Err(usage!("diff takes its recordings without -i: eprof diff OLD NEW"))
        }
        [] => [format!("{last}.old").into(), last.into()],
        [old] => [old.clone(), last.into()],
        [old, new] if old == "-" && new == "-" => {
            return Err(usage!("only one recording can come from standard input"))
        }
        [old, new] => [old.clone(), new.clone()],
        _ => return Err(usage!("diff compares two recordings: eprof diff OLD NEW")),
    };
    Ok(paths.map(|path: std::ffi::OsString| Word(path.as_bytes().to_vec())))
}

fn read(
    args: &Args,
    flags: &Flags,
    side: usize,
    keys: &[SortKey],
    needs_stacks: bool,
    destination: &Destination,
) -> Result<Read> {
    let (mut input, mut choices) = (args.group::<InputFlags>()?, args.group::<SelectFlags>()?);
    let path = paths(args)?[side].clone();
    input.input = Some(path.clone());
    // Of two, each is tried first for its own recording, in case nothing tells the builds apart.
    if side == 1 && input.sysroot.len() == 2 {
        input.sysroot.reverse();
    }
    input.sysroot.splice(..0, [&flags.old_sysroot, &flags.new_sysroot][side].iter().cloned());
    // As in perf, a colon stands between the times of the two.
    choices.time = choices
        .time
        .map(|times| times.split_once(':').map_or(&times[..], |(old, new)| [old, new][side]).to_owned());
    let mut filter = rows(args, &input)?.1;
    let selection = choices.select(&input, &mut filter)?;
    let (sources, detail, mut recording) = (input.sources()?, input.detail(keys)?, input.open()?);
    output::check_is_not(destination, &recording)?;
    let mut thread_keys = filter.thread_keys(keys);
    thread_keys.tid = true;
    let settings =
        Settings { thread_keys, wants_stacks: needs_stacks || selection.needs_stacks(), decays: false };
    let mut profile = Profiler::new(
        Resolver::new(Machine::new(recording.endian(), Origin::Recording), sources, detail),
        settings,
    );
    profile.select_by(selection);
    profile.set_clock(crate::analysis::Clock::of_event(flags.event.as_deref()));
    let (ending, name) = (recording.read_all(&mut profile)?, escape(&path.0));
    profile
        .check_clock()
        .and_then(|()| profile.check_selection())
        .map_err(|error| failure!("{name}: {error}"))?;
    profile.add_unmeasured();
    Ok(Read { name, profile, filter, ending })
}

fn side<'a>(read: &'a Read, event: Option<&str>) -> Result<Side<'a>> {
    let event = one_event(event, &read.profile, &Filter::default())
        .map_err(|error| failure!("{}: {error}", read.name))?;
    Ok(Side { profiler: &read.profile, event, filter: &read.filter })
}

fn check_events([old, new]: &[Side; 2]) -> Result<()> {
    let (a, b) = (old.event(), new.event());
    if !(a.attr.is_clock() && b.attr.is_clock()
        || a.name.split(':').next() == b.name.split(':').next()
            && a.attr.kind != crate::event::attr::kind::TRACEPOINT
        || a.name == b.name)
    {
        return Err(failure!(
            "{} cannot be compared with {}\nRecord both with the same -e, such as -e cpu-clock.",
            a.name,
            b.name
        ));
    }
    if (a.attr.flags ^ b.attr.flags) & (flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER) != 0 {
        note!(
            "warning: {} and {} do not leave out the same of user space and the kernel, so the totals differ",
            a.name,
            b.name
        );
    }
    Ok(())
}

fn basis(flags: &Flags, sides: &[Side; 2], reads: &[Read; 2]) -> Result<(Basis, &'static str)> {
    let (basis, reason) = match (flags.totals, flags.per_second) {
        (true, _) => (Basis::Totals, "as asked"),
        (_, true) => (Basis::PerSecond, "as asked"),
        _ if sides.iter().all(Side::is_of_command) => (Basis::Totals, "both are recordings of a command"),
        _ => (Basis::PerSecond, "not both are recordings of a command"),
    };
    for (side, Read { name, ending, .. }) in sides.iter().zip(reads) {
        if basis == Basis::PerSecond && side.duration() == 0 {
            return Err(failure!("{name} does not say how long it took\nUse --totals."));
        }
        if basis == Basis::Totals && !flags.totals && *ending != End::Whole {
            return Err(failure!("{name} is cut short or damaged, so its total is not the command's\nUse --per-second, or --totals to compare what is there."));
        }
    }
    Ok((basis, reason))
}

fn run(args: &Args) -> Result<u8> {
    let flags = args.group::<Flags>()?;
    if flags.totals && flags.per_second {
        return Err(usage!("--totals and --per-second exclude each other; give one"));
    }
    let format = match flags.format.as_deref() {
        Some(name) if !["text", "json", "svg"].contains(&name) => None,
        name => Format::choose(name, flags.output.as_ref(), false).ok(),
    };
    let format =
        format.filter(|format| matches!(format, Format::Text | Format::Json | Format::Svg)).ok_or_else(
            || usage!("diff writes text, json or svg; name one with --format, or by the ending of -o"),
        )?;
    let limit = flags.fail_above.as_deref().map(|limit| {
        parse_decimal(limit.strip_suffix('%').unwrap_or(limit), 6)
            .ok_or_else(|| usage!("--fail-above takes a percentage such as 5 or 0.5"))
    });
    let limit = limit.transpose()?.map(|millionths| millionths as f64 / 1e6);
    let (keys, filter) = rows(args, &args.group()?)?;
    let keys = if args.has("--sort") { &keys[..] } else { &KEYS };
    let destination = output::destination(flags.output.as_ref())?;
    let read = |side| read(args, &flags, side, keys, flags.children || format == Format::Svg, &destination);
    let reads = [read(0)?, read(1)?];

    let sides = [side(&reads[0], flags.event.as_deref())?, side(&reads[1], flags.event.as_deref())?];
    check_events(&sides)?;
    if let Some(side) = sides.iter().position(|side| flags.children && !side.profiler.has_stacks(side.event))
    {
        return Err(failure!(
            "{} has no stacks, so --children knows no callees\nRecord it with -g.",
            reads[side].name
        ));
    }
    let (basis, reason) = basis(&flags, &sides, &reads)?;
    let comparison = Comparison::new(sides, basis, keys, flags.children);
    // A gate on a misspelt name would always pass.
    if comparison.rows.is_empty() || format == Format::Svg && comparison.total.new == 0.0 {
        return Err(failure!("no busy time passes the filters, so there is nothing to compare\nGive names as `report` prints them, or patterns."));
    }
    let names = [reads[0].name.clone(), reads[1].name.clone()];
    let diff =
        Diff { comparison: &comparison, names, reason, least_percent: filter.least_share as f64 / 1e6 };
    let grown: Vec<_> = limit.into_iter().flat_map(|limit| comparison.grown(limit)).collect();
    if format == Format::Svg {
        diff.remarks().iter().for_each(|remark| note!("{remark}"));
    }
    let written = output::write(&destination, &mut |out| match format {
        Format::Json => diff.json(!grown.is_empty(), out),
        Format::Svg => diff.flame_graph(flags.inverted, out),
        _ => diff.text(out),
    });
    // A reader that has left, such as `head`, must not open the gate.
    written.or_else(|error| if error.status() == 0 { Ok(()) } else { Err(error) })?;
    for (cells, change) in grown.iter().take(10) {
        note!(
            "{} grew: {}",
            if cells.is_empty() { "the total".to_owned() } else { cells.join(" ") },
            diff.describe(change)
        );
    }
    reads.iter().try_for_each(|read| conclude(read.ending.clone()).map(drop))?;
    Ok(if grown.is_empty() { 0 } else { GROWN })
}
