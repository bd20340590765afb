//! The text of `eprof report`.

use super::profile::Profile;
use super::rows::{by_falling, entries_by_event, Filter, SortKey, Table};
use super::tree::{Order, TreeBudget, MOST_TREE_BYTES, OMITTED_LABEL};

use crate::hash::Interner;
use crate::model::{Model, NO_NAME};
use crate::text::{percent, Escaped};
use crate::unwind::Cut;
use std::io::{self, Write};

pub struct Layout {
    pub keys: Vec<SortKey>,
    pub filter: Filter,
    pub shows_samples: bool,
    pub shows_children: bool,
    pub tree: Option<Order>,
}

pub fn report(profile: &Profile, layout: &Layout, out: &mut dyn Write) -> io::Result<()> {
    let model = &profile.model;
    writeln!(out, "# Total Lost Samples: {}", model.lost())?;
    if model.was_thinned {
        writeln!(
            out,
            "# The link was slow: where samples were thinned out, those that are left weigh for all."
        )?;
    }
    let has_idle_time = |event| model.idle.event == Some(event) && profile.entries(event).next().is_some();
    let shown: Vec<usize> = (0..model.events.len())
        .filter(|&event| profile.samples[event] != 0 || has_idle_time(event))
        .collect();
    if shown.is_empty() {
        return writeln!(
            out,
            "# The recording has no samples: its targets did not run, or the event never fired."
        );
    }
    let (entries, mut budget) = (entries_by_event(profile), TreeBudget::default());
    for &event in &shown {
        let has_stacks = profile.wants_stacks && model.has_stacks(event);
        let mut table = Table::of_entries(
            profile,
            &entries[event],
            &layout.keys,
            layout.shows_children && has_stacks,
            &layout.filter,
            usize::MAX,
        );
        table.shows_samples = layout.shows_samples;
        writeln!(out, "#\n# Samples: {} of event '{}'", profile.samples[event], model.events[event].name)?;
        writeln!(out, "# Event count (approx.): {}", table.total)?;
        if model.idle.event == Some(event) {
            writeln!(out, "# Shares are of elapsed CPU time; [idle] is idle time that gave no samples.")?;
        }
        let mut widths = Vec::new();
        table.fit(usize::MAX, &mut widths);
        writeln!(out, "#\n# {}\n#", table.line(None, &widths))?;
        if table.rows.is_empty() {
            writeln!(out, "# No row passes --comms, --dsos and --percent-limit.")?;
        }
        for row in &std::mem::take(&mut table.rows) {
            writeln!(out, "  {}", table.line(Some(row), &widths))?;
            let Some(order) = layout.tree.filter(|_| has_stacks) else { continue };
            let tree = table.tree_within(&mut budget, row, order, "            ");
            tree.iter().try_for_each(|line| writeln!(out, "{line}"))?;
            if !tree.is_empty() {
                writeln!(out)?;
            }
        }
        writeln!(out)?;
    }
    if budget.shortened != 0 {
        writeln!(
            out,
            "# Shortened trees: {}. {OMITTED_LABEL} stands for deeper calls, left out to keep the trees within {} MiB; --format folded has them all.",
            budget.shortened,
            MOST_TREE_BYTES >> 20
        )?;
    }
    shortcomings(profile, &shown, &entries, out)
}

/// Samples by what they have in common, which is a file and a number.
#[derive(Default)]
struct Tally {
    keys: Interner<u32>,
    /// Each key's samples, and one DSO that it stands for.
    counts: Vec<(u64, u32)>,
}

impl Tally {
    fn add(&mut self, model: &Model, dso: u32, detail: u32, samples: u64) {
        let index = self.keys.intern(&[model.dso(dso).path, detail]) as usize;
        if index == self.counts.len() {
            self.counts.push((0, dso));
        }
        self.counts[index].0 += samples;
    }

    fn write(
        &self,
        title: &str,
        total: u64,
        model: &Model,
        explain: &dyn Fn(u32, u32) -> String,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        writeln!(
            out,
            "# {title}: {}% of samples",
            percent(self.counts.iter().map(|count| count.0).sum(), total, 2)
        )?;
        for index in by_falling(&mut self.counts.iter().map(|count| count.0)) {
            let (samples, dso) = self.counts[index];
            let (path, text) =
                (Escaped(model.names.get(model.dso(dso).path)), explain(dso, self.keys.get(index as u32)[1]));
            writeln!(out, "# {:>7}%  {path}: {text}", percent(samples, total, 2))?;
        }
        Ok(())
    }
}

/// What has no name and which stacks are cut, by file, with the remedies. `entries` is by event.
fn shortcomings(
    profile: &Profile,
    events: &[usize],
    entries: &[Vec<u32>],
    out: &mut dyn Write,
) -> io::Result<()> {
    let model = &profile.model;
    let (mut unnamed, mut cut, mut total) = (Tally::default(), Tally::default(), 0);
    for entry in events.iter().flat_map(|&event| &entries[event]).map(|&index| profile.entry(index)) {
        total += entry.count.samples;
        let (leaf, outermost) =
            (model.frame(entry.frames[0]), model.frame(entry.frames[entry.frames.len() - 1]));
        if leaf.name == NO_NAME {
            unnamed.add(model, leaf.dso, model.dso(leaf.dso).gap as u32, entry.count.samples);
        }
        if let Some(reason) = entry.cut {
            cut.add(model, outermost.dso, reason.code().into(), entry.count.samples);
        }
    }
    if profile.wants_stacks && events.iter().any(|&event| model.has_stacks(event)) {
        let explain = |_, code| {
            Cut::from_code(code as u8)
                .map_or(String::new(), |cut| format!("{}; {}", cut.reason(), cut.remedy(model.arch)))
        };
        cut.write("Cut stacks", total, model, &explain, out)?;
    }
    unnamed.write("Unnamed", total, model, &|dso, _| model.explain(dso), out)
}

pub fn record_counts(counts: &[(String, u64)], out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "Aggregated stats:\n{:>20} events: {}",
        "TOTAL",
        counts.iter().map(|count| count.1).sum::<u64>()
    )?;
    counts.iter().try_for_each(|(kind, count)| writeln!(out, "{kind:>20} events: {count}"))
}
