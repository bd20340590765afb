//! A profiler that takes only some samples, or that counts them by process.

use super::coverage::UNMEASURED_LABELS;
use super::processes::{ProcessRow, Processes};
use super::{EventInfo, Filter, Profiler, Selection};
use crate::event::{Record, Sample};
use crate::machine::Context;
use crate::message::Result;

pub struct ProcessTree<'a> {
    pub event: &'a EventInfo,
    pub samples: u64,
    /// The rows for what gave no samples, with their weights.
    pub unmeasured: Vec<(&'static str, u64)>,
    /// Of those and of the processes.
    pub total: u64,
    processes: &'a Processes,
    selection: &'a Selection,
}

impl ProcessTree<'_> {
    pub fn for_each_row(
        &self,
        filter: &Filter,
        each: &mut dyn FnMut(ProcessRow) -> std::io::Result<()>,
    ) -> std::io::Result<()> {
        self.processes.for_each_row(self.selection, filter, self.total, each)
    }
}

impl Profiler {
    /// Call it before the first record.
    pub fn select_by(&mut self, selection: Selection) {
        self.selection = Some(Box::new(selection));
    }

    /// The same for [`Profiler::process_tree`]. No address is resolved then, so only times and CPUs select.
    pub fn count_by_process(&mut self, mut selection: Selection) {
        (selection.callers_of, selection.callees_of) = Default::default();
        self.select_by(selection);
        self.processes = Some(Processes::default());
    }

    pub fn selection(&self) -> Option<&Selection> {
        self.selection.as_deref()
    }

    /// The start and the end of what it covers, if the recording has other clocks.
    #[cfg(feature = "flight")]
    pub fn span_on_clocks(&self) -> Option<[crate::event::Clocks; 2]> {
        match self.selection().filter(|selection| !selection.times.is_empty()).map(Selection::window) {
            Some(window) => Some([self.run().on_clocks(window.start)?, self.run().on_clocks(window.end)?]),
            None => self.run().span_on_clocks(),
        }
    }

    /// See [`Selection::check`].
    pub fn check_selection(&self) -> Result<()> {
        self.selection().map_or(Ok(()), |selection| selection.check(self.run()))
    }

    /// Whether the sample goes into the profile.
    #[inline(never)]
    pub(super) fn select(&mut self, sample: &Sample, weight: u64, context: &Context) -> bool {
        let (machine, has_stacks) = (&self.resolver.machine, self.has_stacks(sample.event));
        let Some(selection) = &mut self.selection else { return true };
        if !selection.covers(sample, &machine.run) {
            return false;
        }
        let Some(processes) = &mut self.processes else { return has_stacks || !selection.needs_stacks() };
        processes.count(sample, machine.tasks.comm(context.process_comm), weight);
        self.samples[sample.event] += 1;
        false
    }

    /// For a sample whose stack does not pass through the chosen function.
    pub(super) fn count_elsewhere(&mut self, sample: &Sample, weight: u64) {
        self.selection.iter_mut().for_each(|selection| selection.add_elsewhere(sample.event, weight));
        self.samples[sample.event] += 1;
    }

    /// Takes every record but samples.
    pub(super) fn follow(&mut self, record: &Record) -> Result<()> {
        self.selection.iter_mut().for_each(|selection| selection.see_time(record.time));
        self.processes.as_mut().map_or(Ok(()), |processes| processes.see(record, &self.resolver.machine.run))
    }

    /// `None` for a recording without an event.
    pub fn process_tree(&self) -> Option<ProcessTree<'_>> {
        let (processes, machine) = (self.processes.as_ref()?, self.machine());
        let mut unmeasured = Vec::new();
        for entry in self.profile.entries(processes.event) {
            let name = machine.names.get(machine.frames[entry.frame(0)].name);
            let label = UNMEASURED_LABELS.iter().find(|label| label.as_bytes() == name)?;
            unmeasured.push((*label, entry.sum.weight));
        }
        Some(ProcessTree {
            event: self.run().events.get(processes.event)?,
            samples: self.samples[processes.event],
            total: unmeasured.iter().fold(processes.weight(), |sum, row| sum.saturating_add(row.1)),
            unmeasured,
            processes,
            selection: self.selection()?,
        })
    }
}
