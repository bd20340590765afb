//! `eprof diff` as text, for scripts, and as a flame graph.

use super::json::{before_item, write_cell, Quoted};
use super::svg::{Drawing, Paint, GREY};
use super::tree::OMITTED_LABEL;
use crate::analysis::diff::{Basis, Change, Comparison, Row};
use crate::analysis::WIDEST_CELL;
use crate::event::SECOND;
use crate::text::Decimal;
use inferno::flamegraph::color::Color;
use std::io::{self, Write};

const SIDES: [&str; 2] = ["old", "new"];

pub struct Diff<'a> {
    pub comparison: &'a Comparison<'a>,
    /// Of the recordings, safe to print.
    pub names: [String; 2],
    /// Why they are compared on that basis.
    pub reason: &'static str,
    /// Rows whose change is a smaller percentage of the old total are left out.
    pub least_percent: f64,
}

impl Diff<'_> {
    fn is_time(&self) -> bool {
        self.comparison.sides[0].event().is_time()
    }

    /// The unit of what is no time.
    fn counted(&self) -> &'static str {
        if self.comparison.sides[0].event().is_memory() {
            "bytes"
        } else {
            "events"
        }
    }

    fn unit(&self) -> String {
        let unit = match self.comparison.sides[0].event() {
            event if event.is_time() => "ms",
            event if event.is_memory() => "bytes",
            event => &event.name,
        };
        match self.comparison.basis {
            Basis::Totals => unit.to_owned(),
            Basis::PerSecond => format!("{unit} per second"),
        }
    }

    fn amount(&self, amount: f64) -> String {
        match (self.is_time(), self.comparison.basis) {
            (true, _) => format!("{:.1}", amount / 1e6),
            (false, Basis::Totals) => format!("{amount:.0}"),
            (false, Basis::PerSecond) => format!("{amount:.1}"),
        }
    }

    fn signed(&self, change: &Change) -> String {
        format!("{}{}", if change.amount() < 0.0 { '-' } else { '+' }, self.amount(change.amount().abs()))
    }

    /// For a message.
    pub fn describe(&self, change: &Change) -> String {
        let share = self
            .comparison
            .of_old_total(change.amount())
            .map_or(String::new(), |share| format!(", {share:.1}% of the old total"));
        format!("{} ±{} {}{share}", self.signed(change), self.amount(change.error), self.unit())
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        let is_large = |row: &&Row| {
            self.comparison
                .of_old_total(row.change.amount().abs())
                .is_none_or(|share| share >= self.least_percent)
        };
        self.comparison.rows.iter().filter(is_large)
    }

    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        for (side, name) in self.comparison.sides.iter().zip(["Old", "New"]) {
            remarks.extend(super::remarks(side.profiler).lines().map(|line| format!("{name}: {line}")));
            remarks.extend(super::report::why_unnamed(side.profiler).map(|line| format!("{name}: {line}")));
        }
        for &(ref file, side) in self.comparison.nameless_files() {
            let side = SIDES[side];
            remarks.push(format!("{file} has no names in the {side} recording, so it is compared as a whole. Use --{side}-sysroot."));
        }
        remarks
    }

    pub fn text(&self, out: &mut dyn Write) -> io::Result<()> {
        let Comparison { sides, basis, keys, total, rows, has_children, .. } = self.comparison;
        for ((side, name), title) in sides.iter().zip(&self.names).zip(["Old", "New"]) {
            let seconds = Decimal { value: side.duration(), unit: SECOND, decimals: 3 };
            writeln!(
                out,
                "# {title}: {name}, {} samples of {} in {seconds} s",
                side.samples(),
                side.event().name
            )?;
        }
        let (compared, other) =
            if *basis == Basis::Totals { ("totals", "--per-second") } else { ("rates", "--totals") };
        let callees = if *has_children { ", with callees" } else { "" };
        writeln!(
            out,
            "# Comparing {compared}, in {}{callees}: {}. {other} compares the other way.",
            self.unit(),
            self.reason
        )?;
        self.remarks().iter().try_for_each(|remark| writeln!(out, "# {remark}"))?;
        match rows.iter().filter(|row| row.has_samples && !row.change.is_noise()).count() {
            0 if total.is_noise() => writeln!(out, "# No change beyond noise.")?,
            count => writeln!(
                out,
                "# Changed beyond noise: {count} of {} rows{}.",
                rows.len(),
                if total.is_noise() { "" } else { ", and the total" }
            )?,
        }

        let line = |change: &Change, has_samples: bool, cells: &[String]| {
            let share = self
                .comparison
                .of_old_total(change.amount())
                .map_or("-".to_owned(), |share| format!("{share:+.2}%"));
            let (error, verdict) = match has_samples {
                true => {
                    (format!("±{}", self.amount(change.error)), if change.is_noise() { "noise" } else { "" })
                }
                false => ("-".to_owned(), ""),
            };
            let figures = [
                self.signed(change),
                error,
                share,
                self.amount(change.old),
                self.amount(change.new),
                verdict.to_owned(),
            ];
            [&figures[..], cells].concat()
        };
        const FIGURES: [&str; 6] = ["Change", "Error", "Of total", "Old", "New", ""];
        let titles =
            FIGURES.into_iter().chain(keys.iter().map(|key| key.title())).map(str::to_owned).collect();
        let mut lines: Vec<Vec<String>> = vec![titles, line(total, true, &["[total]".to_owned()])];
        lines.extend(self.rows().map(|row| line(&row.change, row.has_samples, &row.cells)));
        let width = |column| {
            lines.iter().filter_map(|line| line.get(column)).map(|cell: &String| cell.chars().count()).max()
        };
        let widths: Vec<usize> =
            (0..lines[0].len()).map(|column| width(column).unwrap_or(0).min(WIDEST_CELL)).collect();
        for (index, line) in lines.iter().enumerate() {
            let cells = line.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| match column {
                _ if column < FIGURES.len() => format!("{cell:>width$}"),
                _ if column + 1 < line.len() => format!("{cell:width$}"),
                _ => cell.clone(),
            });
            let text = cells.collect::<Vec<_>>().join("  ");
            if index == 0 { writeln!(out, "#\n# {text}\n#") } else { writeln!(out, "  {text}") }?;
        }
        Ok(())
    }

    pub fn json(&self, has_failed: bool, out: &mut dyn Write) -> io::Result<()> {
        let Comparison { sides, basis, keys, total, has_children, .. } = self.comparison;
        let (basis, unit) = (
            if *basis == Basis::Totals { "totals" } else { "per_second" },
            if self.is_time() { "ns" } else { self.counted() },
        );
        write!(
            out,
            r#"{{"basis": "{basis}", "unit": "{unit}", "children": {has_children}, "failed": {has_failed},"#
        )?;
        for ((side, name), key) in sides.iter().zip(&self.names).zip(SIDES) {
            let (name, event, samples, duration) =
                (Quoted(name), Quoted(&side.event().name), side.samples(), side.duration());
            write!(out, "\n\"{key}\": {{\"file\": {name}, \"event\": {event}, \"samples\": {samples}, \"duration_ns\": {duration}}},")?;
        }
        let remarks: Vec<String> = self.remarks().iter().map(|remark| Quoted(remark).to_string()).collect();
        let members = |change: &Change, has_samples: bool| {
            let (Change { old, new, error }, amount) = (change, change.amount());
            let percent =
                self.comparison.of_old_total(amount).map_or("null".to_owned(), |share| format!("{share:.4}"));
            let (error, is_noise) = if has_samples {
                (format!("{error:.1}"), change.is_noise().to_string())
            } else {
                ("null".into(), "null".into())
            };
            format!(
                r#""old": {old:.1}, "new": {new:.1}, "change": {amount:.1}, "percent": {percent}, "error": {error}, "noise": {is_noise}"#
            )
        };
        write!(
            out,
            "\n\"remarks\": [{}],\n\"total\": {{{}}},\n\"rows\": [",
            remarks.join(", "),
            members(total, true)
        )?;
        for (index, row) in self.rows().enumerate() {
            write!(out, "{}  {{{}", before_item(index), members(&row.change, row.has_samples))?;
            keys.iter().zip(&row.cells).try_for_each(|(&key, cell)| write_cell(key, cell, out))?;
            write!(out, "}}")?;
        }
        writeln!(out, "]}}")
    }

    pub fn flame_graph(&self, is_inverted: bool, out: &mut dyn Write) -> io::Result<()> {
        let flame = self.comparison.flame(if self.is_time() { 1e3 } else { 1.0 });
        let paint = |(node, change): (&crate::analysis::flame::Node, &Change)| {
            let Some(label) = node.label else {
                return Paint { name: OMITTED_LABEL, colour: GREY, detail: None };
            };
            // The colour is deepest where all of the box has come or gone.
            let pale = 205
                - (135.0 * change.amount().abs() / change.old.max(change.new).max(f64::MIN_POSITIVE)) as u8;
            let (colour, verdict) = match change.amount() > 0.0 {
                _ if change.is_noise() => (Color::new(225, 225, 225), ", noise"),
                true => (Color::new(255, pale, pale), ""),
                false => (Color::new(pale, pale, 255), ""),
            };
            let detail = format!(
                "{} -> {}: {}{verdict}",
                self.amount(change.old),
                self.amount(change.new),
                self.describe(change)
            );
            Paint {
                name: flame.names.get(label as usize).map_or("", |name| name),
                colour,
                detail: Some(detail),
            }
        };
        let rate = if self.comparison.basis == Basis::PerSecond { " per second" } else { "" };
        Drawing {
            nodes: &flame.nodes,
            paints: flame.nodes.iter().zip(&flame.changes).map(paint).collect(),
            title: format!("{} -> {}: {}", self.names[0], self.names[1], self.describe(&self.comparison.total)),
            subtitle: "Widths are the new recording's. Red grew, blue shrank, grey is noise. Swap the recordings to see what has gone.".to_owned(),
            count_name: if self.is_time() { "µs" } else { self.counted() }.to_owned() + rate,
            is_inverted,
        }
        .write(out)
    }
}
