//! Two profiles compared by their time, row by row.

mod flame;
mod matching;
mod noise;
#[cfg(test)]
mod tests;

pub use noise::Change;

use super::profile::Entry;
use super::{EventInfo, Filter, Profiler, SortKey};
use crate::event::attr::flag;
use crate::event::{fact, FrameId, NameId, SECOND};
use crate::glob::glob_matches;
use crate::hash::Interner;
use crate::machine::Machine;
use matching::Matching;
use noise::{Noise, Tally};
use std::collections::BTreeMap;

/// The functions in which the idle task waits. Elsewhere it serves interrupts, which is work.
const IDLE_FUNCTIONS: [&str; 6] = ["*idle*", "*_halt", "*_wait", "*_wait_*", "*wfi*", "power_save*"];

#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    Totals,
    PerSecond,
}

/// One recording. Its profile must keep threads apart by their IDs, and have a [`super::Selection`].
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub profiler: &'a Profiler,
    pub event: usize,
    pub filter: &'a Filter,
}

fn is_idle(machine: &Machine, entry: &Entry) -> bool {
    let name = machine.frames[entry.frame(0)].name;
    entry.thread.tid == 0
        && machine.dso_of(entry.frame(0)).is_kernel()
        && (name == NameId::NONE
            || IDLE_FUNCTIONS.iter().any(|pattern| glob_matches(pattern.as_bytes(), machine.names.get(name))))
}

impl<'a> Side<'a> {
    pub fn event(&self) -> &'a EventInfo {
        &self.profiler.run().events[self.event]
    }

    pub fn samples(&self) -> u64 {
        self.profiler.sample_counts()[self.event]
    }

    /// Whether it holds one command from its start, and nothing else.
    pub fn is_of_command(&self) -> bool {
        match self.profiler.run() {
            run if run.is_ours() => run.facts.get(fact::TARGET) == fact::THE_COMMAND,
            run => run.events.iter().any(|event| event.attr.has(flag::ENABLE_ON_EXEC)),
        }
    }

    /// For how long it sampled, within the chosen times. perf's recordings tell only by their records.
    pub fn duration(&self) -> u64 {
        let (run, Some(selection)) = (self.profiler.run(), self.profiler.selection()) else { return 0 };
        let (first, last) = selection.span().into_inner();
        let sampled = run
            .status
            .zip(run.first_status)
            .map_or(0, |(last, first)| last.elapsed.saturating_sub(first.elapsed));
        selection.overlap(first..=last.max(first.saturating_add(sampled))).unwrap_or(0)
    }

    /// The part of one CPU that eprof took while it recorded.
    fn recorder_load(&self) -> f64 {
        let run = self.profiler.run();
        run.status.zip(run.first_status).map_or(0.0, |(last, first)| {
            let time = last.clock.saturating_sub(first.clock).max(SECOND);
            (last.own_cpu.saturating_sub(first.own_cpu) as f64 / time as f64).min(1.0)
        })
    }

    /// Idle time grows when a program gets faster, so it is no part of a comparison.
    fn entries(&self) -> impl Iterator<Item = Entry<'a>> + 'a {
        let machine = self.profiler.machine();
        self.profiler.profile.entries(self.event).filter(move |entry| !is_idle(machine, entry))
    }
}

pub struct Row {
    /// One for each key, safe to print.
    pub cells: Vec<String>,
    pub change: Change,
    /// Unlike a row such as `[lost]`.
    pub has_samples: bool,
}

/// Its amounts are in the event's unit, which for a clock is a nanosecond; or in that for each second.
pub struct Comparison<'a> {
    pub sides: [Side<'a>; 2],
    pub basis: Basis,
    pub keys: &'a [SortKey],
    pub has_children: bool,
    /// Of all that passes the filter.
    pub total: Change,
    /// The largest change comes first.
    pub rows: Vec<Row>,
    matching: Matching,
    noise: Noise,
}

/// Numbers the cells, so that a stack's frames cost no text.
#[derive(Default)]
struct Cells {
    /// Each is a cell, a NUL, and what else tells it apart.
    texts: Interner<u8>,
    /// For one recording, by column and frame.
    by_frame: Vec<Vec<Option<u32>>>,
}

impl Cells {
    fn text(&self, number: u32) -> String {
        String::from_utf8_lossy(crate::text::until_nul(self.texts.get(number))).into_owned()
    }
}

impl<'a> Comparison<'a> {
    pub fn new(
        sides: [Side<'a>; 2],
        basis: Basis,
        keys: &'a [SortKey],
        has_children: bool,
    ) -> Comparison<'a> {
        let (matching, nothing) = (Matching::new(&sides), Noise::new(Default::default(), [0.0; 2], 0.0, &[]));
        let total = nothing.change(Default::default(), true);
        let mut comparison = Comparison {
            sides,
            basis,
            keys,
            has_children,
            total,
            rows: Vec::new(),
            matching,
            noise: nothing,
        };
        comparison.compare();
        comparison
    }

    /// The files whose functions have names in only one recording, and which is the other.
    pub fn nameless_files(&self) -> &[(String, usize)] {
        &self.matching.nameless
    }

    /// In percent; `None` if the old total is zero.
    pub fn of_old_total(&self, amount: f64) -> Option<f64> {
        (self.total.old > 0.0).then(|| 100.0 * amount / self.total.old)
    }

    /// The total's row, which has no cells, and the others, that grew beyond noise and by more than this
    /// percentage of the old total.
    pub fn grown(&self, percent: f64) -> impl Iterator<Item = (&[String], Change)> {
        let rows = self.rows.iter().filter(|row| row.has_samples).map(|row| (&row.cells[..], row.change));
        let has_grown = move |(_, change): &(_, Change)| {
            !change.is_noise() && change.amount() > self.total.old * percent / 100.0
        };
        [(&[][..], self.total)].into_iter().chain(rows).filter(has_grown)
    }

    /// What makes a recording's weights the comparison's amounts.
    fn scale(&self, side: usize) -> f64 {
        match self.basis {
            Basis::Totals => 1.0,
            Basis::PerSecond => SECOND as f64 / self.sides[side].duration().max(1) as f64,
        }
    }

    fn tally(&self, side: usize, entry: &Entry, scale: f64) -> Tally {
        let (weight, samples) = (entry.sum.weight as f64 * scale, entry.sum.samples as f64);
        let grain = self.sides[side]
            .profiler
            .grain_of_waits(entry.frame(0))
            // Memory is measured too, by the page.
            .or(self.sides[side].event().is_memory().then_some(4096))
            .map_or(f64::MAX, |grain| grain as f64 * scale);
        Tally {
            weight,
            samples,
            squares: if samples > 0.0 { weight * (weight / samples).min(grain) } else { 0.0 },
        }
    }

    fn cell(&self, cells: &mut Cells, side: usize, column: usize, entry: &Entry, frame: FrameId) -> u32 {
        let (machine, key) = (self.sides[side].profiler.machine(), self.keys[column]);
        let (texts, known) = (&mut cells.texts, &mut cells.by_frame[column][frame]);
        let file = || self.matching.file(side, machine, frame);
        match key {
            SortKey::Comm | SortKey::Pid | SortKey::Tid | SortKey::Cpu | SortKey::Waker => {
                texts.intern(key.cell(machine, &entry.thread, frame).as_bytes())
            }
            SortKey::SourceLine => {
                *known.get_or_insert_with(|| texts.intern(key.cell(machine, &entry.thread, frame).as_bytes()))
            }
            SortKey::Dso => *known.get_or_insert_with(|| texts.intern(file().as_bytes())),
            SortKey::Symbol | SortKey::SymbolOffset => *known.get_or_insert_with(|| {
                let mode = if machine.dso_of(frame).is_kernel() { 'k' } else { '.' };
                let function = self.matching.function(side, machine, frame, key == SortKey::SymbolOffset);
                texts.intern(format!("[{mode}] {function}\0{}", file()).as_bytes())
            }),
        }
    }

    /// A sample wakes the recorder. If that is done before the next sample, its time passes for the interrupted
    /// thread's. Two recordings at one rate are off alike.
    fn overhead(&self) -> f64 {
        let [old, new] = self.sides;
        match old.event().attr.period == new.event().attr.period {
            true => 0.0,
            false => old.recorder_load().max(new.recorder_load()),
        }
    }

    /// The mean of [`Noise::left_of_variance`] over the threads, whose times are given by side and thread ID.
    fn left_of_variance(&self, by_thread: &BTreeMap<(usize, u32), f64>) -> f64 {
        let is_timed = |side: &Side| {
            side.event().attr.is_clock() && side.profiler.run().is_ours() && side.duration() != 0
        };
        let all: f64 = by_thread.values().sum();
        if all == 0.0 || !self.sides.iter().all(is_timed) {
            return 1.0;
        }
        let left = |(&(side, _), time): (&(usize, u32), &f64)| {
            time * Noise::left_of_variance(time / self.sides[side].duration() as f64)
        };
        by_thread.iter().map(left).sum::<f64>() / all
    }

    fn compare(&mut self) {
        let (mut cells, mut row_keys, mut key) = (Cells::default(), Interner::<u32>::default(), Vec::new());
        let (mut rows, mut last_entries) = (Vec::<[Tally; 2]>::new(), Vec::new());
        let (mut total, mut measured, mut unmeasured) =
            ([Tally::default(); 2], [Tally::default(); 2], [0.0; 2]);
        let mut by_thread = BTreeMap::<_, f64>::new();
        for (side, Side { profiler, filter, .. }) in self.sides.iter().enumerate() {
            let (machine, scale, takes_all) = (profiler.machine(), self.scale(side), filter.takes_all());
            cells.by_frame = vec![vec![None; machine.frames.count()]; self.keys.len()];
            for (index, entry) in self.sides[side].entries().enumerate() {
                let (tally, mut is_taken) = (self.tally(side, &entry, scale), false);
                match entry.sum.samples {
                    0 => unmeasured[side] += tally.weight,
                    _ => measured[side].add(tally),
                }
                for frame in entry.frames().take(if self.has_children { usize::MAX } else { 1 }) {
                    if !takes_all && !filter.takes(machine, &entry.thread, frame) {
                        continue;
                    }
                    key.clear();
                    key.extend(
                        (0..self.keys.len()).map(|column| self.cell(&mut cells, side, column, &entry, frame)),
                    );
                    let row = row_keys.intern(&key) as usize;
                    rows.resize(rows.len().max(row + 1), Default::default());
                    last_entries.resize(rows.len(), None);
                    // A recursive function counts once.
                    if last_entries[row].replace((side, index)) != Some((side, index)) {
                        rows[row][side].add(tally);
                    }
                    is_taken = true;
                }
                if is_taken {
                    total[side].add(tally);
                    *by_thread.entry((side, entry.thread.tid)).or_default() += entry.sum.weight as f64;
                }
            }
        }
        self.noise = Noise::new(measured, unmeasured, self.overhead(), &rows);
        let is_total = self.sides.iter().all(|side| side.filter.takes_all());
        self.total = self.noise.change_with_variance(total, is_total, self.left_of_variance(&by_thread));
        let row = |(tallies, number): ([Tally; 2], u32)| Row {
            cells: row_keys.get(number).iter().map(|&cell| cells.text(cell)).collect(),
            change: self.noise.change(tallies, false),
            has_samples: tallies.iter().any(|tally| tally.samples > 0.0),
        };
        self.rows = rows.into_iter().zip(0..).map(row).collect();
        self.rows.sort_by(|a, b| b.change.amount().abs().total_cmp(&a.change.amount().abs()));
    }
}
