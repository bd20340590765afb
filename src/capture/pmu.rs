//! The PMUs that the kernel describes in sysfs, and their events in perf's `pmu/term=value/` syntax.

use super::event::{modified, Event};
use super::target::parse_list;
use crate::message::Result;
use crate::text::{parse_number, Escaped};
use std::path::Path;

/// What an event that was named through its PMU knows beyond its attribute.
#[derive(Clone)]
pub struct Named {
    pub name: String,
    /// Those that have this PMU; empty for all.
    pub cpus: Vec<i32>,
    /// It counts for the whole chip, as a memory controller does, and knows no tasks.
    pub is_uncore: bool,
}

/// The files in a folder that can be typed as names, in order. Those with a dot describe another.
fn names_in(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for path in std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let name = path.file_name().and_then(|name| name.to_str()).filter(|name| is_name(name));
        if let Some(name) = name.filter(|_| !path.is_file() || path.extension().is_none()) {
            names.insert(names.partition_point(|known: &String| **known < *name), name.to_owned());
        }
    }
    names
}

fn is_name(text: &str) -> bool {
    text.bytes().next().is_some_and(|first| first != b'.')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

fn read(folder: &Path, name: &str) -> Option<String> {
    let is_plain = is_name(name) && !name.contains('.');
    is_plain
        .then(|| std::fs::read_to_string(folder.join(name)).ok())?
        .map(|text| text.trim_ascii().to_owned())
}

/// Each as `pmu/name/`.
pub fn event_names(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for pmu in names_in(folder) {
        names.extend(
            names_in(&folder.join(&pmu).join("events")).iter().map(|event| format!("{pmu}/{event}/")),
        );
    }
    names
}

/// For `name` or `name:modifiers`, the event of each PMU that has one by that name.
pub fn events_called(folder: &Path, name: &str, modifiers: &str) -> Result<Vec<Event>> {
    let names = event_names(folder).into_iter().filter(|full| full.split('/').nth(1) == Some(name));
    names.map(|full| event(folder, &(full + modifiers))).collect()
}

/// Reads `pmu/term,term=value/modifiers`. A term is a field of the PMU's format, or one of its events.
pub fn event(folder: &Path, text: &str) -> Result<Event> {
    let shown = Escaped(text.as_bytes());
    let [pmu, terms, modifiers] = text.splitn(3, '/').collect::<Vec<_>>()[..] else {
        return Err(usage!("`{shown}` lacks its second `/`; write it as in pmu/name/ or pmu/event=0x11/"));
    };
    let own = folder.join(pmu);
    let Some(kind) = read(&own, "type").filter(|_| is_name(pmu)).and_then(|kind| number(&kind)) else {
        return Err(match names_in(folder).join(" ") {
            none if none.is_empty() => failure!(
                "cannot read `{shown}`: {} is missing\nRun `mount -t sysfs sysfs /sys`.",
                Escaped::path(folder)
            ),
            known => usage!("`{shown}` names no PMU of this machine; it has: {known}"),
        });
    };
    let mut configs = [0; 3];
    for term in terms.split(',').filter(|term| !term.is_empty()) {
        let meaning = read(&own.join("events"), term);
        // A `?` is a value that the user must give.
        for part in meaning.as_deref().unwrap_or(term).split(',') {
            match part.strip_suffix('?').filter(|_| meaning.is_some()) {
                Some(asked) if terms.split(',').any(|term| term.starts_with(asked)) => {}
                Some(asked) => {
                    return Err(usage!("`{shown}` needs a value for `{}`", Escaped(asked.as_bytes())))
                }
                None => set_term(&own, part, &mut configs)
                    .map_err(|why| usage!("cannot read `{shown}`: {why}"))?,
            }
        }
    }
    let mut event =
        modified(Event::generic(kind as u32, configs[0]), modifiers.strip_prefix(':').unwrap_or(modifiers))?;
    event.attr.more_config = [configs[1], configs[2]];
    let (cores, readers) = (read(&own, "cpus"), read(&own, "cpumask"));
    let is_uncore = cores.is_none() && readers.is_some();
    let cpus = cores.or(readers).and_then(|list| parse_list(list.as_bytes())).unwrap_or_default();
    event.named = Some(Named { name: text.to_owned(), cpus, is_uncore });
    Ok(event)
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x")
        .map_or_else(|| parse_number(text.as_bytes(), 10), |hex| parse_number(hex.as_bytes(), 16))
}

/// A field's file holds its bits, such as `config1:0-7,32`.
fn set_term(pmu: &Path, term: &str, configs: &mut [u64; 3]) -> std::result::Result<(), String> {
    const CONFIGS: [&str; 3] = ["config", "config1", "config2"];
    let (name, value) = term.split_at(term.find('=').unwrap_or(term.len()));
    let shown = Escaped(name.as_bytes());
    let format = match read(&pmu.join("format"), name) {
        Some(format) => format,
        None if CONFIGS.contains(&name) => format!("{name}:0-63"),
        None if matches!(name, "period" | "freq") => {
            return Err("an event has no rate of its own; give -c or -F".into())
        }
        None => {
            let fields = names_in(&pmu.join("format")).join(" ");
            return Err(format!("the PMU has no event or field `{shown}`\n`eprof list pmu` shows its events. Its fields are: config {fields}"));
        }
    };
    let mut value =
        value.get(1..).map_or(Some(1), number).ok_or_else(|| format!("`{shown}` takes a number"))?;
    let (config, bits) = format.split_at(format.find(':').unwrap_or(0));
    let config = CONFIGS.iter().position(|known| *known == config);
    let bits = bits.as_bytes().get(1..).and_then(parse_list).filter(|bits| bits.iter().all(|&bit| bit < 64));
    let Some((config, bits)) = config.zip(bits) else {
        return Err(format!("eprof cannot set `{shown}`, which lies in {}", Escaped(format.as_bytes())));
    };
    for &bit in &bits {
        configs[config] = configs[config] & !(1 << bit) | (value & 1) << bit;
        value >>= 1;
    }
    match value {
        0 => Ok(()),
        _ => Err(format!("`{shown}` has only {} bits", bits.len())),
    }
}
