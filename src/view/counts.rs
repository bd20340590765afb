//! Counters in the layout of `perf stat`.

use crate::analysis::Counts;
use crate::event::{MILLISECOND, SECOND};
use crate::text::Decimal;
use std::fmt::Write;

pub const INTERVAL_HEADING: &str = "#           time             counts unit events\n";

/// One line for each event. `time` is the end of the interval, if these are an interval's.
pub fn counter_rows(counts: &Counts, separator: Option<&str>, time: Option<u64>) -> String {
    let mut out = String::new();
    for row in &counts.rows {
        if let Some(time) = time {
            let _ = write!(out, "{:6}.{:09}{}", time / SECOND, time % SECOND, separator.unwrap_or(" "));
        }
        let is_clock = row.attr.is_clock();
        let value = match row.total {
            None => "<not supported>".into(),
            Some(_) if row.values.count() == 0 => "<not counted>".into(),
            Some(_) if is_clock => {
                Decimal { value: row.values.mean(), unit: MILLISECOND, decimals: 2 }.to_string()
            }
            Some(_) => row.values.mean().to_string(),
        };
        let (name, unit) = (&row.name, if is_clock { "msec" } else { "" });
        let (share, is_multiplexed) = row.running_share();
        let (metric, metric_unit) =
            counts.metric(row).map_or((String::new(), ""), |(metric, unit)| (metric.to_string(), unit));
        let (runs, error) = (counts.elapsed.count(), row.values.error_percent());
        if let Some(s) = separator {
            let error = if runs > 1 { format!("{error}%{s}") } else { String::new() };
            let (running, metric_unit) =
                (counts.running_time(row), metric_unit.trim_start_matches(['%', ' ']));
            let _ = writeln!(
                out,
                "{value}{s}{unit}{s}{name}{s}{error}{running}{s}{share}{s}{metric}{s}{metric_unit}"
            );
            continue;
        }
        let hash = if metric.is_empty() { "" } else { "#" };
        let _ = write!(out, "{value:>18} {unit:4} {name:32} {hash:1} {metric:>8} {metric_unit:23}");
        if runs > 1 && row.values.relative_error() != 0 {
            let _ = write!(out, "  ( +-{error:>6}% )");
        }
        if is_multiplexed {
            let _ = write!(out, "  ({share}%)");
        }
        out.truncate(out.as_bytes().trim_ascii_end().len());
        out.push('\n');
    }
    out
}

/// The rows between a title and the times. `cpu_times` are a command's, in user space and in the kernel.
pub fn counter_table(counts: &Counts, title: &str, cpu_times: Option<[u64; 2]>) -> String {
    let (runs, elapsed) = (counts.elapsed.count(), counts.elapsed.mean());
    let seconds = |value, decimals| Decimal { value, unit: SECOND, decimals };
    let repeats = if runs > 1 { format!(" ({runs} runs)") } else { String::new() };
    let mut out = format!(
        "\n Performance counter stats for {title}{repeats}:\n\n{}\n",
        counter_rows(counts, None, None)
    );
    if runs > 1 {
        let (error, share) = (counts.elapsed.error(), counts.elapsed.error_percent());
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{event_names, Attr, Count};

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
            counter_rows(&counts, Some(","), None),
            "2.00,msec,task-clock,1000,100.00,0.250,CPUs utilized\n\
             51,,faults,1000,100.00,25.500,K/sec\n\
             800000,,cycles,250,25.00,0.400,GHz\n\
             400000,,instructions,1000,100.00,0.50,insn per cycle\n\
             <not counted>,,branches,0,0.00,,\n\
             <not supported>,,bus-cycles,0,100.00,,\n"
        );
        let table = counter_table(&counts, "'x'", None);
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
        assert_eq!(counter_rows(&counts, Some(";"), None), "100;;faults;5.77%;1000;100.00;;\n");
    }
}
