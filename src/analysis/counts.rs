//! What counters counted, in one interval or over several runs, and what follows from that.

use crate::event::attr::{flag, kind};
use crate::event::{Attr, Count, SECOND};
use crate::text::{mul_div, percent, Decimal};

/// The values of one quantity over several runs.
#[derive(Default)]
pub struct Runs(Vec<u64>);

impl Runs {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn mean(&self) -> u64 {
        let count = self.0.len() as u64;
        mul_div(self.0.iter().fold(count / 2, |sum, &value| sum.saturating_add(value)), 1, count)
    }

    /// The standard error of the mean, in millionths of the mean.
    pub fn relative_error(&self) -> u64 {
        let (count, sum) = (self.0.len() as u64, self.0.iter().fold(0u64, |sum, &v| sum.saturating_add(v)));
        let squares = self.0.iter().fold(0u64, |squares, &value| {
            let deviation = mul_div(value.saturating_mul(count).abs_diff(sum), 1_000_000, sum);
            squares.saturating_add(deviation.saturating_mul(deviation))
        });
        let variance = mul_div(squares, 1, count * count.saturating_sub(1));
        (0..32).rev().fold(0u64, |root, bit| {
            let larger = root | 1 << bit;
            if larger * larger <= variance {
                larger
            } else {
                root
            }
        })
    }

    pub fn error(&self) -> u64 {
        mul_div(self.mean(), self.relative_error(), 1_000_000)
    }

    pub fn error_percent(&self) -> Decimal {
        percent(self.relative_error(), 1_000_000, 2)
    }
}

pub struct Row {
    pub name: String,
    pub attr: Attr,
    /// Over all runs; `None` if the machine does not have the event.
    pub total: Option<Count>,
    /// Of the runs in which it counted.
    pub values: Runs,
}

impl Row {
    /// The percentage of the time in which it had a place in the PMU, and whether that is not all of it.
    pub fn running_share(&self) -> (Decimal, bool) {
        let Count { enabled, running, .. } = self.total.unwrap_or_default();
        (if running == enabled { percent(1, 1, 2) } else { percent(running, enabled, 2) }, running != enabled)
    }
}

/// What was counted in one interval, or in one or more runs.
#[derive(Default)]
pub struct Counts {
    pub rows: Vec<Row>,
    pub elapsed: Runs,
}

impl Counts {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn add_event(&mut self, name: String, attr: Attr) {
        self.rows.push(Row { name, attr, total: None, values: Runs::default() });
    }

    pub fn add_run(&mut self, counts: &[Option<Count>], elapsed: u64) {
        for (row, count) in self.rows.iter_mut().zip(counts) {
            if let Some(count) = *count {
                row.total.get_or_insert_with(Count::default).add(count);
                if count.running != 0 {
                    row.values.0.push(count.scaled());
                }
            }
        }
        self.elapsed.0.push(elapsed);
    }

    pub fn forget_runs(&mut self) {
        self.elapsed.0.clear();
        for row in &mut self.rows {
            row.total = None;
            row.values.0.clear();
        }
    }

    /// Nanoseconds in a run, on average.
    pub fn running_time(&self, row: &Row) -> u64 {
        mul_div(row.total.unwrap_or_default().running, 1, self.elapsed.count() as u64)
    }

    /// A figure derived from the row, and its unit.
    pub fn metric(&self, row: &Row) -> Option<(Decimal, &'static str)> {
        const SIDES: u64 = flag::EXCLUDE_USER | flag::EXCLUDE_KERNEL;
        let mean_of = |wanted: &dyn Fn(&Attr) -> bool| {
            self.rows
                .iter()
                .find(|row| wanted(&row.attr))
                .map(|row| row.values.mean())
                .filter(|&mean| mean != 0)
        };
        let hardware = |config: u64| {
            mean_of(&|other| {
                (other.kind, other.config, other.flags & SIDES)
                    == (kind::HARDWARE, config, row.attr.flags & SIDES)
            })
        };
        let value = Some(row.values.mean()).filter(|_| !row.values.0.is_empty())?;
        let (value, unit, decimals, name) = match (row.attr.kind, row.attr.config) {
            _ if row.attr.is_clock() => (value, self.elapsed.mean(), 3, "CPUs utilized"),
            (kind::HARDWARE, 0) => (value, mean_of(&Attr::is_clock)?, 3, "GHz"),
            (kind::HARDWARE, 1) => (value, hardware(0)?, 2, "insn per cycle"),
            (kind::HARDWARE, 3) => (value.saturating_mul(100), hardware(2)?, 2, "% of all cache refs"),
            (kind::HARDWARE, 5) => (value.saturating_mul(100), hardware(4)?, 2, "% of all branches"),
            _ => {
                let thousandths = mul_div(value, 1000 * SECOND, mean_of(&Attr::is_clock)?);
                let (unit, name) = match thousandths / 1_000_000 {
                    0 => (1000, "/sec"),
                    1..=999 => (1_000_000, "K/sec"),
                    1000..=999_999 => (1_000_000_000, "M/sec"),
                    _ => (1_000_000_000_000, "G/sec"),
                };
                (thousandths, unit, 3, name)
            }
        };
        Some((Decimal { value, unit, decimals }, name))
    }
}
