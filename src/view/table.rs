//! Lays a table's rows out as perf does.

use crate::analysis::{Row, Table, WIDEST_CELL};
use crate::event::SECOND;
use crate::text::Decimal;
use std::fmt::Write;

pub(super) fn seconds(value: u64) -> Decimal {
    Decimal { value, unit: SECOND, decimals: 3 }
}

pub(super) fn kib(bytes: u64) -> Decimal {
    Decimal { value: bytes, unit: 1024, decimals: 0 }
}

/// Where the name that begins at the character `start` does not fit, it leaves out what precedes the last `::`.
#[cfg(feature = "explore")]
fn drop_scopes(line: &mut String, start: usize, screen: usize) {
    let Some((start, _)) = line.char_indices().nth(start).filter(|_| line.chars().count() > screen) else {
        return;
    };
    let (name, mut depth, mut last) = (&line.as_bytes()[start..], 0, 0);
    for (at, byte) in name.iter().enumerate() {
        match byte {
            b'<' | b'>' if crate::text::is_bracket(name, at) => depth += if *byte == b'<' { 1 } else { -1 },
            b':' if depth == 0 && name.get(at + 1) == Some(&b':') => last = at,
            _ => {}
        }
    }
    if last > 2 {
        *line = [&line[..start], "..", &line[start + last..]].concat();
    }
}

#[derive(Default)]
pub struct Columns {
    pub shows_samples: bool,
    /// Zero for one that is hidden.
    widths: Vec<usize>,
}

impl Columns {
    /// Widens the columns to the titles and cells, but for cells to no more than `widest`.
    pub fn fit(&mut self, table: &Table, widest: usize) {
        self.widths.resize(table.keys.len(), 0);
        for (column, width) in self.widths.iter_mut().enumerate() {
            let cells = table.rows.iter().map(|row| row.cells[column].chars().count());
            *width = cells.fold(*width, usize::max).min(widest).max(table.keys[column].title().len());
        }
    }

    /// The line of a row, or that of the titles. Cells but the last are cut to their columns.
    pub fn line(&self, table: &Table, row: Option<&Row>) -> String {
        let share = |weight| format!("{}%", table.share(weight));
        let amount = |weight| if table.has_bytes { kib(weight) } else { seconds(weight) };
        let figures: [&dyn std::fmt::Display; 4] = match row {
            Some(row) => [
                &share(row.with_children),
                &share(row.own),
                &amount(if table.has_children { row.with_children } else { row.own }),
                &row.samples,
            ],
            None => [
                &"Children",
                if table.has_children { &"Self" } else { &"Overhead" },
                if table.has_bytes { &"KiB" } else { &"Seconds" },
                &"Samples",
            ],
        };
        let mut line = String::new();
        for (figure, is_shown) in figures.iter().zip([
            table.has_children,
            true,
            table.has_seconds || table.has_bytes,
            self.shows_samples,
        ]) {
            if is_shown {
                let _ = write!(line, "{figure:>8}  ");
            }
        }
        for (column, &width) in self.widths.iter().enumerate() {
            let cell = row.map_or(table.keys[column].title(), |row| &row.cells[column]);
            // A width beyond 16 bits would make the formatter panic.
            let width = width.min(WIDEST_CELL);
            let _ = match row {
                _ if cfg!(feature = "explore") && width == 0 => Ok(()),
                _ if column + 1 < self.widths.len() => write!(line, "{cell:width$.width$}  "),
                Some(row) if cell.len() >= WIDEST_CELL => {
                    line.write_str(&table.cell(table.keys[column], row))
                }
                _ => line.write_str(cell),
            };
        }
        line
    }

    /// The line of titles and then one for each row, after [`Columns::fit`].
    pub fn lines(&mut self, table: &Table, widest: usize) -> Vec<String> {
        self.fit(table, widest);
        self.fitted_lines(table)
    }

    /// The characters before the first cell.
    #[cfg(feature = "explore")]
    pub fn figures_width(table: &Table) -> usize {
        if table.has_children {
            20
        } else {
            10
        }
    }

    /// The same on a screen, where the other columns give way so that the last stays readable.
    #[cfg(feature = "explore")]
    pub fn screen_lines(&mut self, table: &Table, widest: usize, screen: usize) -> Vec<String> {
        /// With `[.] `.
        const READABLE: usize = 21;
        const NARROWEST: usize = 7;
        const GAP: usize = 2;
        self.fit(table, widest);
        let mut widths = self.widths.clone();
        let others = widths.len().saturating_sub(1);
        let room = screen.saturating_sub(Columns::figures_width(table) + READABLE);
        if widths[..others].iter().map(|width| width + GAP).sum::<usize>() > room {
            let shown = others.min(room / (NARROWEST + GAP));
            for (column, width) in widths[..others].iter_mut().enumerate() {
                *width = if column < shown { (room / shown - GAP).min(*width) } else { 0 };
            }
        }
        let before = Columns::figures_width(table)
            + widths[..others].iter().filter(|&&width| width != 0).map(|width| width + GAP).sum::<usize>();
        let mut lines = Columns { widths, ..*self }.fitted_lines(table);
        lines.iter_mut().for_each(|line| drop_scopes(line, before + "[.] ".len(), screen));
        lines
    }

    /// How far a table scrolls sideways at this step: not at all, then by columns, and then by `stride`.
    #[cfg(feature = "explore")]
    pub fn offset(&self, step: usize, stride: usize) -> usize {
        let others = &self.widths[..self.widths.len().saturating_sub(1)];
        (0..step).map(|column| others.get(column).map_or(stride, |width| width + 2)).sum()
    }

    fn fitted_lines(&self, table: &Table) -> Vec<String> {
        let mut lines = vec![self.line(table, None)];
        table.rows.iter().for_each(|row| lines.push(self.line(table, Some(row))));
        lines
    }
}

#[cfg(feature = "explore")]
#[test]
fn a_name_that_does_not_fit_keeps_its_last_part() {
    for (name, shown) in [
        ("a::b", "a::b"),
        ("radio::Link<std::byte>::send<a::b>", "..::send<a::b>"),
        ("no_scope_in_this_one", "no_scope_in_this_one"),
    ] {
        let mut line = format!("[.] {name}");
        drop_scopes(&mut line, 4, 16);
        assert_eq!(&line[4..], shown);
    }
}
