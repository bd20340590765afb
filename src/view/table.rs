//! Lays a table's rows out as perf does.

use crate::analysis::{Row, Table, WIDEST_CELL};
use std::fmt::Write;

#[derive(Default)]
pub struct Columns {
    pub shows_samples: bool,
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
        let figures: [&dyn std::fmt::Display; 3] = match row {
            Some(row) => [&share(row.with_children), &share(row.own), &row.samples],
            None => [&"Children", if table.has_children { &"Self" } else { &"Overhead" }, &"Samples"],
        };
        let mut line = String::new();
        for (figure, is_shown) in figures.iter().zip([table.has_children, true, self.shows_samples]) {
            if is_shown {
                let _ = write!(line, "{figure:>8}  ");
            }
        }
        for (column, &width) in self.widths.iter().enumerate() {
            let cell = row.map_or(table.keys[column].title(), |row| &row.cells[column]);
            // A width beyond 16 bits would make the formatter panic.
            let width = width.min(WIDEST_CELL);
            let _ = match row {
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
        let mut lines = vec![self.line(table, None)];
        table.rows.iter().for_each(|row| lines.push(self.line(table, Some(row))));
        lines
    }
}
