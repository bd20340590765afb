//! Adds, lists and removes probes through tracefs.

use super::definition::{Definition, Point};
use super::tracefs::Tracefs;
use super::{glob_matches, split};
use crate::data::tracepoint::Format;
use crate::files::read_small;
use crate::message::{Cause, Result};
use crate::text::{escape, lines, parse_number};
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
    pub rest: String,
}

fn file_for(definition: &Definition) -> &'static str {
    match definition.point {
        Point::Kernel { .. } => KPROBES,
        Point::File { .. } => UPROBES,
    }
}

impl Tracefs {
    pub fn probes(&self) -> Result<Vec<Installed>> {
        let mut all = Vec::new();
        for file in [KPROBES, UPROBES].into_iter().filter(|file| Path::new(&self.path(file)).exists()) {
            for line in lines(&self.read(file)?).map(escape) {
                let parse = || {
                    let (name, rest) = split(split(&line, b':')?.1, b' ')?;
                    let (group, event) = split(name, b'/')?;
                    Some(Installed { file, group: group.into(), event: event.into(), rest: rest.into() })
                };
                all.extend(parse());
            }
        }
        Ok(all)
    }

    /// Adds all of them or none. Neighbours with the same name become one event.
    pub fn add_probes(&self, definitions: &[Definition]) -> Result<()> {
        // The kernel would quietly make ours a further place of someone else's event.
        for Definition { group, event, .. } in definitions {
            if Path::new(&self.path(&format!("events/{group}/{event}"))).exists() {
                return Err(failure!(
                    "{group}:{event} exists already: remove it with --del, or name the new one with NAME=POINT"
                ));
            }
        }
        for (index, definition) in definitions.iter().enumerate() {
            verbose!("adding {definition}");
            if let Err(error) = self.command(file_for(definition), &definition.to_string()) {
                for added in &definitions[..index] {
                    let _ = self.remove(file_for(added), &added.group, &added.event);
                }
                return Err(error);
            }
        }
        Ok(())
    }

    /// Removes what matches `[GROUP:]EVENT`, and reports each name. Without a group it matches only
    /// `probe` and `probe_*`, which leaves other tools' probes alone.
    pub fn remove_probes(&self, pattern: &str, removed: &mut dyn FnMut(&str)) -> Result<()> {
        let matches = |pattern: &str, name: &str| glob_matches(pattern.as_bytes(), name.as_bytes());
        let mut names = Vec::new();
        let mut outcome = Ok(());
        for Installed { file, group, event, .. } in self.probes()? {
            let is_wanted = match split(pattern, b':') {
                Some((groups, events)) => matches(groups, &group) && matches(events, &event),
                None => (group == "probe" || group.starts_with("probe_")) && matches(pattern, &event),
            };
            let name = format!("{group}:{event}");
            if is_wanted && !names.contains(&name) {
                outcome = outcome.and(self.remove(file, &group, &event).map(|()| removed(&name)));
                names.push(name);
            }
        }
        if names.is_empty() {
            return Err(failure!("no probe matches {}; --list shows them", escape(pattern.as_bytes())));
        }
        outcome
    }

    /// Removes the temporary probes of processes that are gone.
    pub fn remove_stale(&self) {
        for Installed { file, group, event, .. } in self.probes().unwrap_or_default() {
            let owner = group.strip_prefix(TEMPORARY_GROUP).and_then(|pid| parse_number(pid.as_bytes(), 10));
            let is_gone = |pid: u64| {
                nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), None) == Err(nix::Error::ESRCH)
            };
            if owner.is_some_and(is_gone) && self.remove(file, &group, &event).is_ok() {
                verbose!("removed {group}:{event}, which a killed eprof left");
            }
        }
    }

    fn remove(&self, file: &str, group: &str, event: &str) -> Result<()> {
        self.command(file, &format!("-:{group}/{event}"))
    }

    fn command(&self, file: &str, line: &str) -> Result<()> {
        // Opening it to truncate would remove everyone's probes.
        let opened = File::options().append(true).open(self.path(file));
        let mut control = opened.map_err(|error| match (error.kind(), file) {
            (ErrorKind::NotFound, KPROBES) => {
                failure!("this kernel has no kprobes: it needs CONFIG_KPROBES and CONFIG_KPROBE_EVENTS")
            }
            (ErrorKind::NotFound, _) => failure!("this kernel has no uprobes: it needs CONFIG_UPROBE_EVENTS"),
            _ => self.cannot("write", file, &error),
        })?;
        let log_path = self.path("error_log");
        let log_before = read_small(&log_path);
        let Err(error) = control.write_all(format!("{line}\n").as_bytes()) else { return Ok(()) };
        let mut text = format!("the kernel refused `{line}`: {}", Cause(&error));
        if error.raw_os_error() == Some(libc::EBUSY) && line.starts_with("-") {
            text.push_str("; stop what is recording it first");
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
        // A killed eprof may have had our process ID.
        let _ = tracefs.remove(file, &group, &event);
        for definition in &mut definitions {
            (definition.group, definition.event) = (group.clone(), event.clone());
        }
        tracefs.add_probes(&definitions)?;
        Ok(Temporary { tracefs, file, group, event })
    }

    pub fn format(&self) -> Result<Format> {
        self.tracefs.format(&self.group, &self.event)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Err(error) = self.tracefs.remove(self.file, &self.group, &self.event) {
            note!("{error}");
        }
    }
}
