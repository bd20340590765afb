//! `eprof list`.

use super::args::Args;
use super::{print, Command, Operands};
use crate::capture::counters::try_event;
use crate::capture::event::Event;
use crate::event::attr::kind;
use crate::event::event_names::{base_name, cache_configs, GENERIC_EVENTS};
use crate::glob::glob_matches;
use crate::message::Result;
use crate::probe::tracefs::Tracefs;
use crate::sys::perf::Linux;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

pub const COMMAND: Command = Command {
    name: "list",
    summary: "List the events that open on this machine",
    operands: Operands::Words("[hw|sw|cache|pmu|tracepoint|PATTERN]..."),
    flags: &[],
    examples: &[("Everything", "eprof list"), ("The scheduler's tracepoints", "eprof list 'sched:*'")],
    run,
};

/// By the kind's number: the word that selects it, and its label.
const KINDS: [(&str, &str); 5] = [
    ("hw", "Hardware"),
    ("sw", "Software"),
    ("tracepoint", "Tracepoint"),
    ("cache", "Hardware cache"),
    ("pmu", "Kernel PMU"),
];

fn run(args: &Args) -> Result<u8> {
    let words: Vec<&[u8]> = args.operands.iter().map(|word| word.as_bytes()).collect();
    let kind_named =
        |word: &[u8]| KINDS.iter().position(|kind| kind.0.as_bytes() == word).map(|kind| kind as u32);
    let is_wanted = |kind: u32, names: &str| {
        let selects = |word: &&[u8]| match kind_named(word) {
            Some(named) => named == kind,
            None => names.split(' ').any(|name| glob_matches(&[b"*", *word, b"*"].concat(), name.as_bytes())),
        };
        words.is_empty() || words.iter().any(selects)
    };
    let mut out = String::new();
    let mut show = |kind: u32, names: &str| {
        let _ = writeln!(out, "  {names:50} [{} event]", KINDS[kind as usize].1);
    };

    let mut generic = Vec::new();
    for (kind, events) in GENERIC_EVENTS {
        generic.extend((0..).zip(events).map(|(config, names)| (kind, config, names.to_string())));
    }
    generic.extend(
        cache_configs().filter_map(|config| Some((kind::CACHE, config, base_name(kind::CACHE, config)?))),
    );
    let mut missing = 0;
    for (kind, config, names) in generic.iter().filter(|(kind, _, names)| is_wanted(*kind, names)) {
        let event = Event::generic(*kind, *config);
        match try_event(&Linux, &event) {
            Ok(()) => show(*kind, &names.split(' ').collect::<Vec<_>>().join(" OR ")),
            // A PMU may refuse for reasons of its own; what stops a software event stops them all.
            Err(refusal) if *kind != kind::SOFTWARE || refusal.is_unsupported() => missing += 1,
            Err(refusal) => return Err(refusal.explain(&Linux, &event)),
        }
    }
    #[cfg(feature = "pmu")]
    for name in crate::capture::pmu::event_names(crate::sys::perf::PMU_FOLDER.as_ref()) {
        if is_wanted(kind::RAW, &name) {
            show(kind::RAW, &name);
        }
    }
    // Tracepoints are not tried: closing each takes the kernel tens of milliseconds.
    if words.is_empty() || words.iter().any(|word| matches!(kind_named(word), None | Some(kind::TRACEPOINT)))
    {
        match Tracefs::find().and_then(|tracefs| tracefs.names("*:*")) {
            Ok(names) => {
                let names = names.iter().map(|(system, name)| format!("{system}:{name}"));
                names
                    .filter(|name| is_wanted(kind::TRACEPOINT, name))
                    .for_each(|name| show(kind::TRACEPOINT, &name));
            }
            Err(error) if out.is_empty() && missing == 0 => return Err(error),
            Err(error) => note!("leaving out tracepoints: {error}"),
        }
    }
    match (out.is_empty(), missing) {
        (false, _) => print(&out),
        (true, 0) if words == [b"pmu"] => Err(match cfg!(feature = "pmu") {
            true => failure!("no PMU of this machine names its events in {}", crate::sys::perf::PMU_FOLDER),
            false => failure!("only the full eprof has a PMU's own events"),
        }),
        (true, 0) => Err(failure!("no event matches; `eprof list` shows them all")),
        _ => Err(failure!(
            "none of these events opens: this CPU has no such counters, or the kernel no driver for its PMU"
        )),
    }
}
