//! The text of `eprof latency`.

use crate::analysis::latency::{Delay, Holder, Latency, Level, Summary, BUCKETS};
use crate::event::{MILLISECOND, SECOND};
use crate::text::{percent, Decimal, Escaped};
use std::io::{self, Write};

/// The causes of one delay that get a line each.
const MOST_CAUSES: usize = 8;

fn milliseconds(value: u64) -> Decimal {
    Decimal { value, unit: MILLISECOND, decimals: 3 }
}

fn seconds(value: u64) -> Decimal {
    Decimal { value, unit: SECOND, decimals: 6 }
}

fn priority(holder: &Holder) -> String {
    match holder.priority {
        None => String::new(),
        Some(..0) => "deadline".to_owned(),
        Some(kernels @ 0..100) => format!("rt {}", 99 - kernels),
        Some(kernels) => format!("nice {}", kernels - 120),
    }
}

fn describe(holder: &Holder) -> String {
    let (name, id) = (Escaped(holder.name()), holder.id);
    match (holder.level, id) {
        (Level::Hardirq, Holder::UNKNOWN) => "an interrupt".to_owned(),
        (Level::Hardirq, _) => format!("interrupt {id} {name}"),
        (Level::Softirq, Holder::UNKNOWN) => "a softirq".to_owned(),
        (Level::Softirq, _) => format!("softirq {name}"),
        (Level::Task, 0) => "the idle task".to_owned(),
        (Level::Task, _) if holder.priority.is_none() => format!("{name}/{id}"),
        (Level::Task, _) => format!("{name}/{id} ({})", priority(holder)),
    }
}

pub fn write_delay(delay: &Delay, out: &mut dyn Write) -> io::Result<()> {
    let Delay { start, length, cpu, .. } = *delay;
    let more = if delay.is_unfinished { " and more" } else { "" };
    writeln!(out, "{} waited {} ms{more} for CPU {cpu}", describe(&delay.thread), milliseconds(length))?;
    write!(out, "  from {} to {}, ", seconds(start), seconds(start.saturating_add(length)))?;
    match &delay.waker {
        Some(waker) => writeln!(out, "woken by {}", describe(waker))?,
        None => writeln!(out, "preempted")?,
    }
    for cause in delay.causes.iter().take(MOST_CAUSES) {
        write!(out, "{:>11} ms  {}", milliseconds(cause.time), describe(&cause.holder))?;
        if cause.turns > 1 && cause.holder.level != Level::Task {
            write!(out, ", {} times", cause.turns)?;
        }
        for (index, (function, samples)) in cause.functions.iter().enumerate() {
            let share = percent((*samples).into(), cause.samples.into(), 0);
            write!(out, "{} {function} {share}%", if index == 0 { " in" } else { "," })?;
        }
        writeln!(out)?;
    }
    if let Some(rest @ [_, ..]) = delay.causes.get(MOST_CAUSES..) {
        writeln!(
            out,
            "{:>11} ms  {} others",
            milliseconds(rest.iter().map(|cause| cause.time).sum()),
            rest.len()
        )?;
    }
    if delay.forgotten != 0 {
        writeln!(out, "{:>11} ms  not known: before what eprof remembers", milliseconds(delay.forgotten))?;
    }
    writeln!(out)
}

fn bucket_title(bucket: usize) -> String {
    match BUCKETS.get(bucket) {
        None => "more".to_owned(),
        Some(bound @ ..1000) => format!("<{bound}us"),
        Some(bound) => format!("<{}ms", bound / 1000),
    }
}

/// A row for each thread, whose columns are its histogram.
fn write_table(summaries: &[Summary], out: &mut dyn Write) -> io::Result<()> {
    let is_used = |&bucket: &usize| summaries.iter().any(|summary| summary.counts[bucket] != 0);
    let buckets =
        (0..=BUCKETS.len()).find(is_used).unwrap_or(0)..=(0..=BUCKETS.len()).rfind(is_used).unwrap_or(0);
    write!(out, "{:22} {:8} {:>9} {:>7}", "Thread", "Priority", "Max ms", "Delays")?;
    buckets.clone().try_for_each(|bucket| write!(out, " {:>6}", bucket_title(bucket)))?;
    for summary in summaries {
        let (name, id) = (Escaped(summary.thread.name()), summary.thread.id);
        let name = if summary.threads == 1 {
            format!("{name}/{id}")
        } else {
            format!("{} x {name}", summary.threads)
        };
        write!(
            out,
            "\n{name:22} {:8} {:>9} {:>7}",
            priority(&summary.thread),
            milliseconds(summary.maximum),
            summary.delays()
        )?;
        for bucket in buckets.clone() {
            match summary.counts[bucket] {
                0 => write!(out, " {:>6}", ".")?,
                count => write!(out, " {count:>6}")?,
            }
        }
    }
    writeln!(out, "\n")
}

pub fn write_summary(latency: &Latency, summaries: &[Summary], out: &mut dyn Write) -> io::Result<()> {
    let length = Decimal { value: latency.span[1] - latency.span[0], unit: SECOND, decimals: 1 };
    match latency.sees_wakeups() {
        true => writeln!(out, "# Delays from a wake-up or a preemption to running, in {length} s")?,
        false => writeln!(out, "# Delays after a preemption, in {length} s. Those after a wake-up need the scheduler's tracepoints.")?,
    }
    if latency.run().lost() != 0 {
        writeln!(
            out,
            "# {} records were lost, and the delays among them. Raise -m, or use -r 1.",
            latency.run().lost()
        )?;
    }
    match summaries {
        [] => writeln!(out, "# No chosen thread waited for a CPU.")?,
        _ => write_table(summaries, out)?,
    }
    match latency.settings.threshold {
        Some(threshold) => {
            writeln!(out, "# Delays over {} ms: {}", milliseconds(threshold), latency.over_threshold)
        }
        None if latency.explained.is_empty() => Ok(()),
        None => {
            writeln!(out, "# The worst, and what held the CPU")?;
            latency.explained.iter().try_for_each(|delay| write_delay(delay, out))
        }
    }
}
