//! The hits that kprobes have missed, which the kernel counts in `kprobe_profile`.

use super::tracefs::Tracefs;
use crate::event::tracepoint::Format;

/// Reports, when it is dropped, what some events have missed since it was made.
pub struct Misses {
    tracefs: Tracefs,
    /// Each event's `GROUP:EVENT`, and its count at the start.
    before: Vec<(String, u64)>,
}

impl Tracefs {
    /// What each kprobe has missed in all of its places, by `GROUP:EVENT`.
    pub(super) fn misses(&self) -> Vec<(String, u64)> {
        let mut counts: Vec<(String, u64)> = Vec::new();
        for probe in self.probes().unwrap_or_default() {
            let name = probe.name();
            match counts.iter_mut().find(|(known, _)| *known == name) {
                Some((_, count)) => *count = count.saturating_add(probe.missed),
                None => counts.push((name, probe.missed)),
            }
        }
        counts
    }
}

impl Misses {
    /// `None` if none of `formats` is a probe's.
    pub fn watch(formats: &[Format]) -> Option<Misses> {
        formats
            .iter()
            .any(Format::is_probe)
            .then(Tracefs::find)?
            .ok()
            .map(|tracefs| Misses::of(tracefs, formats))
    }

    pub(super) fn of(tracefs: Tracefs, formats: &[Format]) -> Misses {
        let mut before = tracefs.misses();
        before.retain(|(name, _)| formats.iter().any(|format| format.full_name() == *name));
        Misses { tracefs, before }
    }
}

impl Drop for Misses {
    fn drop(&mut self) {
        for (name, now) in self.tracefs.misses() {
            if let Some((_, before)) = self.before.iter().find(|(watched, _)| *watched == name) {
                report(&name, now.saturating_sub(*before));
            }
        }
    }
}

pub(super) fn report(name: &str, count: u64) {
    if count > 0 {
        note!(
            "{name} missed {count} hits on the whole machine: more calls were under way than a return probe has \
             slots, or they came while another probe was handled"
        );
    }
}
