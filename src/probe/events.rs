//! Adds, lists and removes probes through tracefs.

use super::definition::{Definition, Point};
use super::dialect::{self, Dialect};
use super::tracefs::{first_place, Tracefs, PLACE};
use super::{address, file_offsets, misses, split};
use crate::event::tracepoint::Format;
use crate::files::read_small;
use crate::glob::glob_matches;
use crate::message::{Cause, Error, Result};
use crate::sys::crash::PROBES;
use crate::sys::machine;
use crate::text::{escape, lines, parse_number, words};
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

const KPROBES: &str = "kprobe_events";
const UPROBES: &str = "uprobe_events";
/// A temporary probe's group is this and the ID of the process that owns it.
const TEMPORARY_GROUP: &str = "eprof_";

/// A line of either file. An event that is probed in several places has one for each.
pub struct Installed {
    file: &'static str,
    pub group: String,
    pub event: String,
    /// The point and the arguments.
    pub(super) rest: String,
    pub(super) line: String,
    /// Hits of a kprobe that the kernel could not handle.
    pub missed: u64,
}

impl Installed {
    /// The same for all places of a probe, even where each is an event of its own.
    pub fn name(&self) -> String {
        format!("{}:{}", self.group, first_place(&self.event))
    }

    /// `pattern` is `[GROUP:]EVENT`. Without a group it matches only `probe` and `probe_*`, which leaves
    /// other tools' probes alone.
    fn matches(&self, pattern: &str) -> bool {
        let matches = |pattern: &str, name: &str| glob_matches(pattern.as_bytes(), name.as_bytes());
        let event = first_place(&self.event);
        match split(pattern, b':') {
            Some((groups, events)) => matches(groups, &self.group) && matches(events, event),
            None => (self.group == "probe" || self.group.starts_with("probe_")) && matches(pattern, event),
        }
    }
}

fn no_match(pattern: &str) -> Error {
    failure!("no probe matches {}; --list shows them", escape(pattern.as_bytes()))
}

fn file_for(definition: &Definition) -> &'static str {
    match definition.point {
        Point::Kernel { .. } => KPROBES,
        Point::File { .. } => UPROBES,
    }
}

/// From Linux 6.11, RISC-V refuses a kprobe where ftrace has its call. The arguments are the same after that.
fn add_past_ftrace(
    definition: &Definition,
    point: Point,
    refusal: Error,
    add: &dyn Fn(Point) -> Result<()>,
) -> Result<()> {
    let past: u64 = crate::sys::ARCH.facts().tracing.map_or(0, |tracing| tracing.ftrace_bytes).into();
    match (point, &definition.point) {
        (Point::Kernel { module, symbol, offset }, asked @ Point::Kernel { symbol: name, .. })
            if past > 0
                && crate::text::find(refusal.to_string().as_bytes(), b"Failed to register").is_some()
                && address::is_function_start(asked) =>
        {
            if definition.is_return {
                return Err(failure!(
                    "this kernel refuses a return probe on {name}: ftrace holds a function's first instruction\n\
                     Probe one of its lines, or build the kernel without CONFIG_DYNAMIC_FTRACE."
                ));
            }
            add(Point::Kernel { module, symbol, offset: offset + past }).map_err(|_| refusal)
        }
        _ => Err(refusal),
    }
}

impl Tracefs {
    pub fn probes(&self) -> Result<Vec<Installed>> {
        let mut all = Vec::new();
        for file in [KPROBES, UPROBES].into_iter().filter(|file| Path::new(&self.path(file)).exists()) {
            // It has a line for each kprobe, in the same order, with the event's name but not its group.
            let profile = if file == KPROBES { read_small(&self.path("kprobe_profile")) } else { Vec::new() };
            let mut profile = lines(&profile);
            for line in lines(&self.read(file)?).map(escape) {
                let mut counts = words(profile.next().unwrap_or_default());
                let mut parse = || {
                    let (name, rest) = split(split(&line, b':')?.1, b' ')?;
                    let (group, event) = split(name, b'/')?;
                    let missed =
                        (counts.next() == Some(event.as_bytes())).then(|| parse_number(counts.nth(1)?, 10));
                    Some(Installed {
                        file,
                        group: group.into(),
                        event: event.into(),
                        rest: rest.into(),
                        line: line.clone(),
                        missed: missed.flatten().unwrap_or(0),
                    })
                };
                all.extend(parse());
            }
        }
        Ok(all)
    }

    /// Adds all of them or none. Neighbours with the same name become one probe.
    pub fn add_probes(&self, definitions: &[Definition]) -> Result<()> {
        definitions.iter().try_for_each(|definition| self.check_unused(definition))?;
        let (dialect, mut place) = (Dialect::of(self), 0);
        for (index, definition) in definitions.iter().enumerate() {
            place =
                if index > 0 && definitions[index - 1].name() == definition.name() { place + 1 } else { 0 };
            let add = |point| {
                let mut definition = Definition { point, ..definition.clone() };
                file_offsets::adapt(&mut definition)?;
                let (file, line) = (file_for(&definition), dialect.line(definition, place));
                verbose!("adding {line}");
                self.command(file, &line)
            };
            let point = address::anchored(&definition.point).unwrap_or_else(|| definition.point.clone());
            if let Err(error) =
                add(point.clone()).or_else(|error| add_past_ftrace(definition, point, error, &add))
            {
                for places in definitions[..index].chunk_by(|a, b| a.name() == b.name()) {
                    self.remove_or_say(file_for(&places[0]), &places[0].group, &places[0].event);
                }
                return Err(error);
            }
        }
        Ok(())
    }

    /// Says how this kernel falls short of what `definitions` ask, once they are added for the user.
    pub fn note_limits(&self, definitions: &[Definition]) {
        let dialect = Dialect::of(self);
        for places in definitions.chunk_by(|a, b| a.name() == b.name()) {
            let name = places[0].name();
            if places.len() > 1 && !dialect.has_places {
                note!("this kernel takes one place for each event, so {name} goes on as {name}{PLACE}2; -e {name} selects all");
            }
            if places[0].is_return && file_for(&places[0]) == KPROBES && !dialect.has_slots {
                note!("{name} follows only a few calls at a time, and this kernel does not count those that it misses");
            }
        }
    }

    /// The kernel would quietly make ours a further place of someone else's event.
    fn check_unused(&self, Definition { group, event, .. }: &Definition) -> Result<()> {
        if first_place(event) != event {
            return Err(usage!("eprof keeps names like {event} for itself: choose another with NAME=POINT"));
        }
        if Path::new(&self.path(&format!("events/{group}/{event}"))).exists() {
            return Err(failure!(
                "{group}:{event} exists already: remove it with --del, or name the new one with NAME=POINT"
            ));
        }
        Ok(())
    }

    /// Removes what matches `[GROUP:]EVENT`, and reports each name.
    pub fn remove_probes(&self, pattern: &str, removed: &mut dyn FnMut(&str)) -> Result<()> {
        let mut names = Vec::new();
        let mut outcome = Ok(());
        for probe in self.probes()?.iter().filter(|probe| probe.matches(pattern)) {
            let name = probe.name();
            if !names.contains(&name) {
                outcome =
                    outcome.and(self.remove(probe.file, &probe.group, &probe.event).map(|()| removed(&name)));
                names.push(name);
            }
        }
        if names.is_empty() {
            return Err(no_match(pattern));
        }
        outcome
    }

    /// Removes what matches `patterns` and adds `definitions`, or changes nothing. Returns the names removed.
    pub fn replace_probes(&self, patterns: &[String], definitions: &[Definition]) -> Result<Vec<String>> {
        let mut old = self.probes()?;
        old.retain(|probe| patterns.iter().any(|pattern| probe.matches(pattern)));
        if let Some(pattern) = patterns.iter().find(|pattern| !old.iter().any(|probe| probe.matches(pattern)))
        {
            return Err(no_match(pattern));
        }
        // Every refusal that can be foreseen comes first, because not every probe can be put back.
        for places in definitions.chunk_by(|a, b| a.name() == b.name()).filter(|_| !old.is_empty()) {
            if !old.iter().any(|probe| probe.name() == places[0].name()) {
                self.check_unused(&places[0])?;
            }
            Temporary::add(places.to_vec()).map_err(|error| failure!("{error}\nNo probe was removed."))?;
        }
        let mut removed = Vec::new();
        let mut change = || {
            for probe in &old {
                if !removed.contains(&probe.name()) {
                    self.remove(probe.file, &probe.group, &probe.event)?;
                    removed.push(probe.name());
                }
            }
            self.add_probes(definitions)
        };
        if let Err(error) = change() {
            old.iter().filter(|probe| removed.contains(&probe.name())).for_each(|probe| self.put_back(probe));
            return Err(error);
        }
        Ok(removed)
    }

    fn put_back(&self, probe: &Installed) {
        let outcome = match probe.is_hashed(machine::version()) {
            true => Err(failure!("the kernel does not tell its address")),
            false => self.command(probe.file, &probe.line),
        };
        if let Err(error) = outcome {
            note!("{} was removed, and cannot be put back: {error}", probe.name());
        }
    }

    /// Removes the temporary probes of processes that are gone.
    pub fn remove_stale(&self) {
        self.remove_temporary(&|pid| {
            nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), None) == Err(nix::Error::ESRCH)
        });
    }

    /// Removes those of this process, which no [`Temporary`] owns any more.
    pub fn remove_own(&self) {
        self.remove_temporary(&|pid| pid == u64::from(std::process::id()));
    }

    fn remove_temporary(&self, is_orphaned: &dyn Fn(u64) -> bool) {
        // Without the right to list probes, there is none to remove them.
        let mut probes = self.probes().unwrap_or_default();
        probes.dedup_by_key(|probe| probe.name());
        for Installed { file, group, event, .. } in probes {
            let owner = group.strip_prefix(TEMPORARY_GROUP).and_then(|pid| parse_number(pid.as_bytes(), 10));
            if owner.is_some_and(is_orphaned) {
                match self.remove(file, &group, &event) {
                    Ok(()) => verbose!("removed {group}:{event}, which a killed eprof left"),
                    Err(error) => verbose!("{group}:{event}, which a killed eprof left, stays: {error}"),
                }
            }
        }
    }

    fn remove_or_say(&self, file: &str, group: &str, event: &str) {
        if let Err(error) = self.remove(file, group, event) {
            note!("{group}:{event} is left in the kernel: {error}");
        }
    }

    /// Removes all places of the probe that `event` belongs to.
    fn remove(&self, file: &str, group: &str, event: &str) -> Result<()> {
        let mut places = self.probes()?;
        places.retain(|place| {
            place.file == file && place.group == group && first_place(&place.event) == first_place(event)
        });
        places.dedup_by_key(|place| place.event.clone());
        places.iter().try_for_each(|place| self.command(file, &format!("-:{group}/{}", place.event)))
    }

    fn command(&self, file: &str, line: &str) -> Result<()> {
        // Opening it to truncate would remove everyone's probes.
        let opened = File::options().append(true).open(self.path(file));
        let mut control = opened.map_err(|error| match error.kind() {
            ErrorKind::NotFound => dialect::no_probes(file == UPROBES, machine::version()),
            _ => self.cannot("write", file, &error),
        })?;
        let log_path = self.path("error_log");
        let log_before = read_small(&log_path);
        let Err(error) = control.write_all(format!("{line}\n").as_bytes()) else { return Ok(()) };
        let mut text = format!("the kernel refused `{line}`: {}", Cause(&error));
        if error.raw_os_error() == Some(libc::EBUSY) && line.starts_with("-") {
            text.push_str("; stop what is recording it first");
        }
        if let Some(((major, minor), what)) = dialect::too_new(line, file == UPROBES, machine::version()) {
            text = format!("{text}; {what} needs Linux {major}.{minor}");
        }
        let log = read_small(&log_path);
        if log != log_before {
            let last_entry = log.windows(2).rposition(|pair| pair == b"\n[").map_or(0, |newline| newline + 1);
            text.push_str("; its error_log says:");
            for line in lines(log[last_entry..].trim_ascii_end()) {
                text = format!("{text}\n  {}", escape(line));
            }
        }
        Err(failure!("{text}"))
    }
}

/// A probe that lasts as long as this value. Close its perf events first: the kernel keeps a probe
/// that is in use, and then only [`Tracefs::remove_stale`] in a later eprof removes it.
pub struct Temporary {
    tracefs: Tracefs,
    file: &'static str,
    group: String,
    event: String,
}

impl Temporary {
    /// Adds the places of one probe as one event, after removing what killed eprofs have left.
    pub fn add(mut definitions: Vec<Definition>) -> Result<Temporary> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let tracefs = Tracefs::find()?;
        tracefs.remove_stale();
        let first = definitions.first().ok_or_else(|| failure!("there is nothing to probe"))?;
        let (file, group) = (file_for(first), format!("{TEMPORARY_GROUP}{}", std::process::id()));
        let event = format!("{:.48}_{}", first.event, COUNT.fetch_add(1, Ordering::Relaxed));
        // A killed eprof may have had our process ID. If its probe stays, adding ours says so.
        let _ = tracefs.remove(file, &group, &event);
        for definition in &mut definitions {
            (definition.group, definition.event) = (group.clone(), event.clone());
        }
        PROBES.fetch_add(1, Ordering::SeqCst);
        tracefs.add_probes(&definitions).inspect_err(|_| _ = PROBES.fetch_sub(1, Ordering::SeqCst))?;
        Ok(Temporary { tracefs, file, group, event })
    }

    pub fn format(&self) -> Result<Format> {
        self.tracefs.format(&self.group, &self.event)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let own = format!("{}:{}", self.group, self.event);
        self.tracefs
            .misses()
            .iter()
            .filter(|(name, _)| *name == own)
            .for_each(|(name, count)| misses::report(name, *count));
        self.tracefs.remove_or_say(self.file, &self.group, &self.event);
        PROBES.fetch_sub(1, Ordering::SeqCst);
    }
}

#[cfg(test)]
mod tests;
