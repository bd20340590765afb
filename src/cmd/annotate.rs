//! `eprof annotate`.

use super::args::{flags, Args, Word};
use super::select_flags::SelectFlags;
use super::view_flags::{one_event, InputFlags};
use super::{conclude, print, Command, Operands};
use crate::analysis::annotation::{Disassembler, Hits};
use crate::analysis::{Filter, Profiler, Settings, SortKey, Table};
use crate::machine::{Machine, Origin};
use crate::message::{Error, Result};
use crate::resolve::{Detail, Fetch, Resolver, Sources};
use crate::text::Escaped;
use crate::view;
use argh::{ArgsInfo, FromArgs};
use std::os::unix::ffi::OsStrExt;

pub const COMMAND: Command = Command {
    name: "annotate",
    summary: "Show a function's instructions and source lines, each with its share",
    operands: Operands::Words("[SYMBOL]"),
    flags: &[flags::<InputFlags>, flags::<SelectFlags>, flags::<CodeFlags>, flags::<Flags>],
    examples: &[
        ("The hottest functions of perf.data", "eprof annotate"),
        ("One function of a board's recording", "eprof annotate -i run.data --sysroot output/ spin"),
        ("With sources that were built elsewhere", "eprof annotate --source-prefix /build=. spin"),
    ],
    run: |args| show(args, None),
};

const KEYS: [SortKey; 2] = [SortKey::Dso, SortKey::Symbol];
const HOTTEST_FEW: usize = 5;
/// In millionths of a percent.
const LEAST_SHARE_OF_FEW: u64 = 1_000_000;

/// Where instructions and sources come from.
#[derive(FromArgs, ArgsInfo)]
pub struct CodeFlags {
    /// the disassembler; by default one from the sysroot's build tree, or from the PATH
    #[argh(option, arg_name = "PROGRAM")]
    objdump: Option<Word>,
    /// read the sources that were built below OLD from NEW; repeatable
    #[argh(option, arg_name = "OLD=NEW")]
    source_prefix: Vec<Word>,
}

impl CodeFlags {
    pub fn disassembler(&self, input: &InputFlags) -> Result<Disassembler> {
        let pair = |Word(both): &Word| {
            let equals = memchr::memchr(b'=', both).ok_or_else(|| {
                usage!(
                    "--source-prefix takes two folders, as in /build=/home/me/src, not `{}`",
                    Escaped(both)
                )
            })?;
            Ok((Word(both[..equals].to_vec()).path(), Word(both[equals + 1..].to_vec()).path()))
        };
        let prefixes = self.source_prefix.iter().map(pair).collect::<Result<_>>()?;
        Ok(Disassembler::new(
            self.objdump.as_ref().map(Word::path),
            prefixes,
            input.sysroot.iter().map(Word::path).collect(),
        ))
    }
}

/// What to show.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// the event; the first with samples by default
    #[argh(option, short = 'e', arg_name = "NAME")]
    event: Option<String>,
    /// accepted as perf does; the output is always plain text
    #[argh(switch)]
    #[allow(dead_code, reason = "it changes nothing")]
    stdio: bool,
}

fn functions(profile: &Profiler, event: usize, filter: &Filter) -> (Vec<Hits>, u64) {
    let table = Table::new(profile, &profile.entries_by_event()[event], &KEYS, false, filter, usize::MAX);
    let mut functions = table.rows.iter().filter_map(|row| Hits::of_row(&table, row));
    if !filter.symbols.is_empty() {
        return (functions.collect(), table.total);
    }
    let is_hot = |hits: &Hits| crate::text::percent(hits.weight, table.total, 0).value >= LEAST_SHARE_OF_FEW;
    (
        functions.next().into_iter().chain(functions.take(HOTTEST_FEW - 1).filter(is_hot)).collect(),
        table.total,
    )
}

/// Names the functions that the user may have meant.
fn no_samples(profile: &Profiler, wanted: &[u8]) -> Error {
    let names = |text: &[u8]| {
        let filter = Filter { text: text.to_vec(), ..Filter::default() };
        let entries = profile.entries_by_event().concat();
        let table = Table::new(profile, &entries, &[SortKey::Symbol], false, &filter, HOTTEST_FEW);
        let rows = table.rows.iter().filter(|row| row.samples != 0);
        Some(rows.map(|row| &row.cells[0]["[.] ".len()..]).collect::<Vec<_>>().join(", "))
            .filter(|names| !names.is_empty())
    };
    let hint = match (names(wanted), names(b"")) {
        (Some(alike), _) => format!("These have: {alike}"),
        (None, Some(hottest)) => {
            format!("The hottest are {hottest}. An inlined function's samples are its caller's.")
        }
        (None, None) => "The recording has none at all.".to_owned(),
    };
    let unnamed = view::why_unnamed(profile).map_or(String::new(), |why| format!("\n{why}"));
    failure!("no function called {} has samples that pass the filters{unnamed}\n{hint}", Escaped(wanted))
}

pub fn show(args: &Args, fetch: Option<Fetch>) -> Result<u8> {
    let (input, flags) = (args.group::<InputFlags>()?, args.group::<Flags>()?);
    let mut filter = input.filter();
    let selection = args.group::<SelectFlags>()?.select(&input, &mut filter)?;
    args.operands.iter().for_each(|symbol| filter.symbols.add(symbol.as_bytes()));
    let mut disassembler = args.group::<CodeFlags>()?.disassembler(&input)?;
    let (sources, mut recording) = (Sources { fetch, ..input.sources()? }, input.open()?);
    let detail = Detail { addresses: true, ..Detail::default() };
    let resolver = Resolver::new(Machine::new(recording.endian(), Origin::Recording), sources, detail);
    let settings = Settings {
        thread_keys: filter.thread_keys(&KEYS),
        wants_stacks: selection.needs_stacks(),
        decays: false,
    };
    let mut profile = Profiler::new(resolver, settings);
    if selection.is_partial() || selection.needs_stacks() {
        profile.select_by(selection);
    }
    let ending = recording.read_all(&mut profile)?;
    profile.check_selection()?;
    profile.add_unmeasured();

    let has_samples = (0..profile.run().events.len()).any(|event| profile.has_samples(event, &filter));
    if let Some(wanted) = args.operands.first().filter(|_| !has_samples) {
        return Err(no_samples(&profile, wanted.as_bytes()));
    }
    let event = one_event(flags.event.as_deref(), &profile, &filter)?;
    view::remarks(&profile).lines().for_each(|line| note!("{line}"));
    let (functions, total) = functions(&profile, event, &filter);
    if functions.is_empty() {
        return Err(failure!("only time without samples passes the filters, and that has no instructions"));
    }
    for hits in functions {
        let disassembly = hits.disassemble(&mut profile, &mut disassembler);
        let (lines, _) =
            view::annotation_lines(&hits, &disassembly, &profile.run().events[event].name, total);
        print(&(lines.join("\n") + "\n\n"))?;
    }
    conclude(ending)
}
