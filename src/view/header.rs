//! The lines that describe the machine and the run.

use super::clocks::{date, LAST_SECOND};
use crate::analysis::{EventInfo, Load, Profiler, Run, Unsampled};
use crate::event::attr::flag;
use crate::event::{fact, Status, SECOND};
use crate::text::Decimal;
use std::fmt::Write;

fn rate(event: &EventInfo, slowdown: u32) -> String {
    match event.attr.slowed_period(slowdown) {
        frequency if event.attr.has(flag::FREQ) => format!("{frequency} Hz"),
        period if event.attr.is_clock() && period <= SECOND => {
            format!("{} Hz", Decimal { value: SECOND, unit: period, decimals: 0 })
        }
        period => format!("period {period}"),
    }
}

/// `top`'s four lines. Rates are those since `earlier`.
pub fn top_lines(profile: &Profiler, earlier: Option<Status>) -> Vec<String> {
    let (run, samples) = (profile.run(), profile.total_samples());
    let fact = |key| Some(run.facts.get(key)).filter(|value| !value.is_empty()).unwrap_or("?");
    let machine = format!(
        "{}  Linux {} {}  {} x {}",
        fact(fact::TOOL),
        fact(fact::RELEASE),
        fact(fact::ARCH),
        fact(fact::CPUS),
        fact(fact::CPU_MODEL)
    );

    let shown = profile.shown_events();
    let mut event = match run.events.get(shown.start) {
        None => "no event yet".to_owned(),
        Some(event) if run.has_waits(shown.start) => event.name.clone(),
        Some(event) => format!("{} at {}", event.name, rate(event, run.slowdown.unwrap_or(1))),
    };
    if shown.len() > 1 {
        let _ = write!(event, " and {} more", shown.len() - 1);
    }
    for (key, before, after) in [(fact::FALLBACK, " (not cycles: ", ")"), (fact::TARGET, ", ", "")] {
        if !run.facts.get(key).is_empty() && (key == fact::TARGET || !run.has_waits(shown.start)) {
            let _ = write!(event, "{before}{}{after}", run.facts.get(key));
        }
    }

    let (mut load, mut own) = (String::new(), String::new());
    if let Some((now, earlier)) = run.status.zip(earlier) {
        let Load { shares, forks_per_second, own_cpu, own_kib } = Load::between(&earlier, &now);
        for (name, share) in ["user", "kernel", "irq", "idle"].into_iter().zip(shares) {
            let _ = write!(load, "{name} {share}%  ");
        }
        let _ = write!(load, "forks {forks_per_second}/s  ");
        own = format!("eprof: {own_cpu}% CPU, {own_kib} KiB  ");
    }
    vec![
        machine,
        event,
        format!("{load}samples {samples}  lost {}", run.lost()),
        format!("{own}kernel symbols: {}", profile.kernel_source()),
    ]
}

/// What makes the shares other than a plain count of samples, with the remedies. Each line fits a screen.
pub fn remarks(profile: &Profiler) -> String {
    let run = profile.run();
    let thinned = run.thinned_for_link.map_or("", |is_link_slow| match is_link_slow {
        true => "The link was slow: where samples were thinned out, those that are left weigh for all.\n",
        false => "eprof could not keep up: where samples were thinned out, the rest weigh for all.\n",
    });
    let lost = match profile.has_lost_row() {
        true if cfg!(feature = "flight") && run.has_gaps => {
            "[lost] is busy time whose samples were lost, or lay in damaged blocks.\n"
        }
        true => "[lost] is busy time whose samples were lost. Lower -F, raise -m, or use -r 1.\n",
        false => "",
    };
    let unsampled = profile.unsampled_row().map_or("", |why| match why {
        Unsampled::Paused => "[unsampled] is busy time in which the kernel took no samples.\n",
        Unsampled::ExcludedMode => "[unsampled] is busy time that the event's :u or :k leaves out.\n",
        Unsampled::ShortTasks => {
            "[unsampled] is CPU time that gave no samples: each new task starts a new period.\n\
To sample it, record the command, or use -a, as root.\n"
        }
    });
    let slowed = run
        .slowdown
        .map_or("", |_| "The rate was lowered to spare the machine: the samples of that time weigh more.\n");
    let mut text = [slowed, thinned, lost, unsampled].concat();
    #[cfg(feature = "poll")]
    run.polling.inspect(|totals| describe_polling(run, totals, &mut text));
    if run.lost() != 0 && (0..run.events.len()).any(|event| run.has_bytes(event)) {
        text += "Events were lost, or too many to follow, so rows are too small. Raise -m, or use -r 1.\n";
    }
    #[cfg(feature = "waits")]
    profile.wait_remarks().for_each(|remark| text += remark);
    #[cfg(feature = "explore")]
    if let Some(selection) = profile.selection() {
        if selection.is_partial() {
            text +=
                "Shares are of the chosen samples. Time without samples, such as idle time, is left out.\n";
        }
        if selection.drops_callees() {
            text += "Stacks end at the chosen function, so its callees' time counts as its own.\n";
        }
    }
    if run.throttled >= SECOND / 20 {
        let _ = writeln!(
            text,
            "The kernel throttled sampling for {} s; the samples that follow weigh for that.\n\
Lower -F, or raise kernel.perf_event_max_sample_rate.",
            Decimal { value: run.throttled, unit: SECOND, decimals: 1 }
        );
    }
    if let Some(changes) = run.status.map(|status| status.hotplugs).filter(|&changes| changes != 0) {
        let _ = writeln!(text, "Times that a CPU went offline or came online: {changes}.");
    }
    text
}

#[cfg(feature = "poll")]
fn describe_polling(run: &Run, totals: &crate::event::Polling, text: &mut String) {
    if run.facts.get(fact::POLLED) == fact::FROM_PROC {
        *text += "Polled from /proc: no functions, no stops. Interrupts share their time by count.\n";
        if totals.busiest_pid != 0 {
            let _ = writeln!(
                text,
                "For the functions of the busiest program: eprof top -e poll -p {}",
                totals.busiest_pid
            );
        }
        return;
    }
    let milliseconds = |value| Decimal { value, unit: crate::event::MILLISECOND, decimals: 1 };
    let _ = writeln!(
        text,
        "Polled with ptrace: no kernel functions, no tasks ended or orphaned in 0.1 s.\n\
Threads were stopped {} times, for {} ms in all and {} ms at most.",
        totals.stops,
        milliseconds(totals.stopped),
        milliseconds(totals.longest_stop)
    );
}

/// For `report --header`.
pub fn describe(run: &Run) -> String {
    let mut text = "# ========\n".to_owned();
    for (key, value) in run.facts.iter() {
        let _ = match value.parse().ok().filter(|&seconds| key == fact::STARTED && seconds < LAST_SECOND) {
            Some(seconds) => writeln!(text, "# {key} : {} UTC", date(seconds)),
            None => writeln!(text, "# {key} : {value}"),
        };
    }
    for event in &run.events {
        let _ = writeln!(
            text,
            "# event : {}, {}, sample_type {:#x}",
            event.name,
            rate(event, 1),
            event.attr.sample_type
        );
    }
    if let Some(status) = run.status {
        let seconds = |value| Decimal { value, unit: SECOND, decimals: 3 };
        let _ = writeln!(
            text,
            "# duration : {} s\n# recorder's cpu time : {} s",
            seconds(status.elapsed.saturating_sub(run.skipped_time())),
            seconds(status.own_cpu)
        );
    }
    text + "# ========\n"
}
