//! The text of `eprof report`.

use super::table::Columns;
use super::tree::{TreeBudget, MOST_TREE_BYTES, OMITTED_LABEL};
use crate::analysis::{shortcomings, Filter, Order, Profiler, Shortcoming, SortKey, Table};
use crate::text::percent;
use std::io::{self, Write};

pub struct Layout {
    pub keys: Vec<SortKey>,
    pub filter: Filter,
    pub shows_samples: bool,
    pub shows_children: bool,
    pub tree: Option<Order>,
}

pub fn report(profile: &Profiler, layout: &Layout, out: &mut dyn Write) -> io::Result<()> {
    let (run, samples, entries) = (profile.run(), profile.sample_counts(), profile.entries_by_event());
    writeln!(out, "# Total Lost Samples: {}", run.lost())?;
    #[cfg(feature = "flight")]
    out.write_all(super::clocks::span_lines(profile).as_bytes())?;
    super::remarks(profile).lines().try_for_each(|line| writeln!(out, "# {line}"))?;
    let is_shown = |&event: &usize| samples[event] != 0 || !entries[event].is_empty() || run.has_bytes(event);
    let shown: Vec<usize> = profile.shown_events().filter(is_shown).collect();
    if shown.is_empty() && profile.is_partial() {
        return writeln!(out, "# No sample lies in the chosen times and CPUs.");
    }
    if shown.is_empty() {
        #[cfg(feature = "memory")]
        if !profile.growth.is_empty() {
            return writeln!(
                out,
                "# The recording has only readings of memory, which `eprof memory -i` shows."
            );
        }
        return writeln!(
            out,
            "# The recording has no samples: its targets did not run, or the event never fired."
        );
    }
    let mut budget = TreeBudget::default();
    for &event in &shown {
        let has_stacks = profile.has_stacks(event);
        let mut table = Table::new(
            profile,
            &entries[event],
            &layout.keys,
            layout.shows_children && has_stacks,
            &layout.filter,
            usize::MAX,
        );

        writeln!(out, "#\n# Samples: {} of event '{}'", samples[event], run.events[event].name)?;
        match table.has_seconds {
            _ if run.has_bytes(event) => {
                writeln!(
                    out,
                    "# Still held: {} KiB\n{}",
                    super::table::kib(table.total),
                    method(&run.events[event].name)
                )?;
                if table.rows.is_empty() && layout.filter.least_weight() != 0 {
                    writeln!(
                        out,
                        "# No function holds {} KiB or more.\n",
                        super::table::kib(layout.filter.least_weight())
                    )?;
                    continue;
                }
            }
            true => {
                writeln!(out, "# Time of all threads together: {} s", super::table::seconds(table.total))?
            }
            false => writeln!(out, "# Event count (approx.): {}", table.total)?,
        }
        if profile.counts_idle_time(event) {
            writeln!(out, "# Shares are of elapsed CPU time; [idle] is idle time that gave no samples.")?;
        }
        let mut columns = Columns::default();
        columns.shows_samples = layout.shows_samples;
        columns.fit(&table, usize::MAX);
        writeln!(out, "#\n# {}\n#", columns.line(&table, None))?;
        if table.rows.is_empty() {
            writeln!(out, "# No row passes the filters.")?;
        }
        for row in &std::mem::take(&mut table.rows) {
            writeln!(out, "  {}", columns.line(&table, Some(row)))?;
            let Some(order) = layout.tree.filter(|_| has_stacks) else { continue };
            let tree = budget.draw(&mut table, row, order, "            ");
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
    let [cut, unnamed] = shortcomings(profile, &mut shown.iter().flat_map(|&event| &entries[event]).copied());
    if shown.iter().any(|&event| profile.has_stacks(event)) {
        write_shortcoming("Cut stacks", &cut, out)?;
    }
    write_shortcoming("Unnamed", &unnamed, out)
}

/// What a table of memory shows, and where that is not who leaked.
#[cfg_attr(not(feature = "memory"), allow(unused_variables))]
fn method(event: &str) -> &'static str {
    match () {
        #[cfg(feature = "memory")]
        () if event == crate::event::memory::KERNEL_MEMORY => {
            "# These allocations were not seen to be freed, since the start or the last lost event.\n# A cache that fills looks the same as a leak."
        }
        () => {
            "# Each page goes to the code that first touched it. Where an allocator hands out again\n\
# what other code has freed, that is not the code that holds it now."
        }
    }
}

/// The commonest reason for samples without a name, if it holds for a twentieth of all.
#[cfg(feature = "pc")]
pub fn why_unnamed(profile: &Profiler) -> Option<String> {
    let [_, Shortcoming { total, causes, .. }] =
        shortcomings(profile, &mut profile.entries_by_event().concat().into_iter());
    let (samples, path, cause) = causes.first().filter(|cause| cause.0 >= total.div_ceil(20))?;
    Some(format!("{}% of samples have no name: {path}: {cause}", percent(*samples, total, 0)))
}

fn write_shortcoming(
    title: &str,
    Shortcoming { samples, total, causes }: &Shortcoming,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "# {title}: {}% of samples", percent(*samples, *total, 2))?;
    causes.iter().try_for_each(|(samples, path, cause)| {
        writeln!(out, "# {:>7}%  {path}: {cause}", percent(*samples, *total, 2))
    })
}

pub fn record_counts(counts: &[(String, u64)], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "Aggregated stats:")?;
    counts.iter().try_for_each(|(kind, count)| writeln!(out, "{kind:>20} events: {count}"))
}
