//! Counters in the layout of `perf stat`.

use crate::event::attr::{flag, kind};
use crate::event::{Attr, Count};
use crate::sys::{MILLISECOND, SECOND};
use crate::text::{mul_div, percent, Decimal};
use std::fmt::Write;

pub const INTERVAL_HEADING: &str = "#           time             counts unit events\n";

/// The values of one quantity over several runs.
#[derive(Default)]
struct Runs(Vec<u64>);

impl Runs {
    fn mean(&self) -> u64 {
        let count = self.0.len() as u64;
        mul_div(self.0.iter().fold(count / 2, |sum, &value| sum.saturating_add(value)), 1, count)
    }

    /// The standard error of the mean, in millionths of the mean.
    fn error(&self) -> u64 {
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

    fn error_percent(&self) -> Decimal {
        percent(self.error(), 1_000_000, 2)
    }
}

struct Row {
    name: String,
    attr: Attr,
    /// Over all runs; `None` if the machine does not have the event.
    total: Option<Count>,
    /// Of the runs in which it counted.
    values: Runs,
}

/// What was counted in one interval, or in one or more runs.
#[derive(Default)]
pub struct Counts {
    rows: Vec<Row>,
    elapsed: Runs,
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

    /// A figure derived from the row, and its unit.
    fn metric(&self, row: &Row) -> Option<(Decimal, &'static str)> {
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

    /// One line for each event. `time` is the end of the interval, if these are an interval's.
    pub fn rows(&self, separator: Option<&str>, time: Option<u64>) -> String {
        let mut out = String::new();
        for row in &self.rows {
            if let Some(time) = time {
                let _ = write!(out, "{:6}.{:09}{}", time / SECOND, time % SECOND, separator.unwrap_or(" "));
            }
            let is_clock = row.attr.is_clock();
            let value = match row.total {
                None => "<not supported>".into(),
                Some(_) if row.values.0.is_empty() => "<not counted>".into(),
                Some(_) if is_clock => {
                    Decimal { value: row.values.mean(), unit: MILLISECOND, decimals: 2 }.to_string()
                }
                Some(_) => row.values.mean().to_string(),
            };
            let (name, unit) = (&row.name, if is_clock { "msec" } else { "" });
            let Count { enabled, running, .. } = row.total.unwrap_or_default();
            let share = if running == enabled { percent(1, 1, 2) } else { percent(running, enabled, 2) };
            let (metric, metric_unit) =
                self.metric(row).map_or((String::new(), ""), |(metric, unit)| (metric.to_string(), unit));
            let (runs, error) = (self.elapsed.0.len() as u64, row.values.error_percent());
            if let Some(s) = separator {
                let error = if runs > 1 { format!("{error}%{s}") } else { String::new() };
                let (running, metric_unit) =
                    (mul_div(running, 1, runs), metric_unit.trim_start_matches(['%', ' ']));
                let _ = writeln!(
                    out,
                    "{value}{s}{unit}{s}{name}{s}{error}{running}{s}{share}{s}{metric}{s}{metric_unit}"
                );
                continue;
            }
            let hash = if metric.is_empty() { "" } else { "#" };
            let _ = write!(out, "{value:>18} {unit:4} {name:32} {hash:1} {metric:>8} {metric_unit:23}");
            if runs > 1 && row.values.error() != 0 {
                let _ = write!(out, "  ( +-{error:>6}% )");
            }
            if running != enabled {
                let _ = write!(out, "  ({share}%)");
            }
            out.truncate(out.as_bytes().trim_ascii_end().len());
            out.push('\n');
        }
        out
    }

    /// The rows between a title and the times. `cpu_times` are a command's, in user space and in the kernel.
    pub fn table(&self, title: &str, cpu_times: Option<[u64; 2]>) -> String {
        let (runs, elapsed) = (self.elapsed.0.len(), self.elapsed.mean());
        let seconds = |value, decimals| Decimal { value, unit: SECOND, decimals };
        let repeats = if runs > 1 { format!(" ({runs} runs)") } else { String::new() };
        let mut out =
            format!("\n Performance counter stats for {title}{repeats}:\n\n{}\n", self.rows(None, None));
        if runs > 1 {
            let (error, share) =
                (mul_div(elapsed, self.elapsed.error(), 1_000_000), self.elapsed.error_percent());
            let (elapsed, error) = (seconds(elapsed, 6), seconds(error, 6));
            let _ = writeln!(out, "{elapsed:>18} +- {error} seconds time elapsed  ( +-{share:>6}% )");
        } else {
            let _ = writeln!(out, "{:>18} seconds time elapsed", seconds(elapsed, 9));
            if let Some([user, system]) = cpu_times {
                let _ = writeln!(
                    out,
                    "\n{:>18} seconds user\n{:>18} seconds sys",
                    seconds(user, 9),
                    seconds(system, 9)
                );
            }
        }
        out + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::event_names;

    fn counts(names: &[&str]) -> Counts {
        let mut counts = Counts::default();
        for name in names {
            let (kind, config) = event_names::lookup(name).unwrap();
            counts.add_event(name.to_string(), Attr { kind, config, ..Attr::default() });
        }
        counts
    }

    fn count(value: u64, running: u64) -> Option<Count> {
        Some(Count { value, enabled: 1000, running })
    }

    #[test]
    fn columns_are_perfs() {
        let mut counts =
            counts(&["task-clock", "faults", "cycles", "instructions", "branches", "bus-cycles"]);
        let run = [
            count(2_000_000, 1000),
            count(51, 1000),
            count(200_000, 250),
            count(400_000, 1000),
            count(0, 0),
            None,
        ];
        counts.add_run(&run, 8_000_000);
        assert_eq!(
            counts.rows(Some(","), None),
            "2.00,msec,task-clock,1000,100.00,0.250,CPUs utilized\n\
             51,,faults,1000,100.00,25.500,K/sec\n\
             800000,,cycles,250,25.00,0.400,GHz\n\
             400000,,instructions,1000,100.00,0.50,insn per cycle\n\
             <not counted>,,branches,0,0.00,,\n\
             <not supported>,,bus-cycles,0,100.00,,\n"
        );
        let table = counts.table("'x'", None);
        let cycles = "            800000      cycles                           #    0.400 GHz                      (25.00%)\n";
        assert!(
            table.contains(cycles) && table.contains("\n   <not supported>      bus-cycles\n"),
            "{table}"
        );
    }

    #[test]
    fn repeats_give_the_mean_and_its_standard_error() {
        let mut counts = counts(&["faults"]);
        for value in [90, 100, 110] {
            counts.add_run(&[count(value, 1000)], SECOND);
        }
        assert_eq!(counts.rows(Some(";"), None), "100;;faults;5.77%;1000;100.00;;\n");
    }
}
