//! `eprof stat`.

use super::args::{flags, Args};
use super::capture_flags::{events, positive, EventFlags, TargetFlags};
use super::{Command, Operands};
use crate::analysis::Counts;
use crate::capture::counters::{default_events, Counters};
use crate::capture::event::Event;
use crate::capture::negotiate;
use crate::capture::workload::Workload;
use crate::event::event_names;
use crate::message::{Error, Result};
use crate::sys::perf::Linux;
use crate::sys::process::{self, Streams};
use crate::sys::{self, signals, Watch, MILLISECOND};
use crate::text::Escaped;
use crate::view::{counter_rows, counter_table, INTERVAL_HEADING};
use argh::{ArgsInfo, FromArgs};

pub const COMMAND: Command = Command {
    name: "stat",
    summary: "Count events for a command, a process or the whole machine",
    operands: Operands::Workload,
    flags: &[flags::<Flags>, flags::<TargetFlags>, flags::<EventFlags>],
    examples: &[
        ("A command, averaged over five runs", "eprof stat -r 5 ls /"),
        ("The whole machine's context switches, each second", "eprof stat -a -e cs -I 1000 sleep 3"),
    ],
    run,
};

/// How often to look whether processes that are not our children have exited.
const EXIT_CHECK: u64 = 100 * MILLISECOND;

/// How to count and print.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// print what was counted in each interval of this many milliseconds
    #[argh(option, short = 'I', arg_name = "MS", from_str_fn(positive))]
    interval_print: Option<u64>,
    /// run the command this many times, and print the mean and its error
    #[argh(option, short = 'r', arg_name = "N", from_str_fn(positive))]
    repeat: Option<u64>,
    /// print perf's columns with this between them
    #[argh(option, short = 'x', arg_name = "SEP")]
    field_separator: Option<String>,
}

struct Stat<'a> {
    args: &'a Args,
    target: TargetFlags,
    events: Vec<Event>,
    separator: Option<&'a str>,
    interval: Option<u64>,
    counts: Counts,
    title: String,
}

fn run(args: &Args) -> Result<u8> {
    let (flags, target) = (args.group::<Flags>()?, args.group::<TargetFlags>()?);
    let targets = target.targets();
    if flags.repeat.is_some() && (args.operands.is_empty() || flags.interval_print.is_some()) {
        return Err(usage!("-r needs a command to repeat, and does not go with -I"));
    }
    if !(targets.cpus.is_empty() || targets.pids.is_empty() && targets.tids.is_empty()) {
        return Err(usage!("-C counts whole CPUs; leave it out to use -p or -t"));
    }
    let mut stat = Stat {
        args,
        target,
        events: events(args)?.list,
        separator: flags.field_separator.as_deref().map(|text| if text == "\\t" { "\t" } else { text }),
        interval: flags.interval_print.map(|interval| interval.saturating_mul(MILLISECOND)),
        counts: Counts::default(),
        title: String::new(),
    };
    let (mut status, before) = (None, process::childrens_cpu_times());
    for _ in 0..flags.repeat.unwrap_or(1) {
        status = stat.count_once()?;
        if signals::stop_requests() > 0 {
            break;
        }
    }
    let after = process::childrens_cpu_times();
    let cpu_times = status.map(|_| [after[0] - before[0], after[1] - before[1]]);
    match (stat.interval, stat.separator) {
        (Some(_), _) => {}
        (_, Some(_)) => print(&counter_rows(&stat.counts, stat.separator, None))?,
        _ => print(&counter_table(&stat.counts, &stat.title, cpu_times))?,
    }
    Ok(status.unwrap_or(0))
}

/// Standard output is the command's.
fn print(text: &str) -> Result<()> {
    sys::write_all(libc::STDERR_FILENO, text.as_bytes()).map_err(Error::writing)
}

impl Stat<'_> {
    /// Returns the command's status, if it ran to its end.
    fn count_once(&mut self) -> Result<Option<u8>> {
        let words = &self.args.operands;
        let mut workload =
            (!words.is_empty()).then(|| Workload::prepare(words, Streams::Shared)).transpose()?;
        signals::catch()?;
        let scope = self.target.targets().resolve(workload.as_ref().map(Workload::pid))?;
        if self.events.is_empty() {
            self.events = default_events(&scope);
        }
        self.title = match scope.starts_at_exec {
            true => {
                let add = |text: String, word: &std::ffi::OsString| {
                    format!("{text} {}", Escaped::path(word.as_ref()))
                };
                format!("'{}'", &words.iter().fold(String::new(), add)[1..])
            }
            false if scope.description == "all CPUs" => "'system wide'".into(),
            false => scope.description.clone(),
        };
        let mut counters = Counters::open(&Linux, &self.events, scope)?;
        if self.counts.is_empty() {
            self.name_rows(&counters.is_user_only);
        }
        if self.interval.is_some() && self.separator.is_none() {
            print(INTERVAL_HEADING)?;
        }

        let started = sys::now();
        counters.enable()?;
        workload.as_mut().map_or(Ok(()), Workload::start)?;
        let deadline = started.saturating_add(self.target.duration.map_or(u64::MAX, |duration| duration.0));
        let interval = self.interval.unwrap_or(u64::MAX);
        let (mut last, mut next) = (started, started.saturating_add(interval));
        loop {
            let check = if workload.is_some() { u64::MAX } else { sys::now() + EXIT_CHECK };
            sys::poll(&mut [Watch::readable(signals::wake_fd())], deadline.min(next).min(check));
            signals::clear_wakes();
            let (status, now) = (workload.as_mut().and_then(Workload::status), sys::now());
            let is_over = status.is_some()
                || now >= deadline
                || signals::stop_requests() > 0
                || workload.is_none() && counters.have_targets_exited();
            if is_over || now >= next {
                self.counts.add_run(&counters.take()?, now - last);
                if self.interval.is_some() {
                    print(&counter_rows(&self.counts, self.separator, Some(now - started)))?;
                    self.counts.forget_runs();
                }
                // Intervals keep their beat, however late this one was.
                (last, next) = (now, (now - (now - started) % interval).saturating_add(interval));
            }
            if is_over {
                return Ok(status);
            }
        }
    }

    /// Scripts look for an event by the name that they gave it.
    fn name_rows(&mut self, is_user_only: &[bool]) {
        let lists = self.args.values().filter(|(flag, _)| *flag == "--event");
        let mut typed = lists
            .flat_map(|(_, list)| crate::capture::event::split_names(list))
            .filter(|name| name.split(':').next().and_then(event_names::lookup).is_some());
        for (event, &is_user_only) in self.events.iter().zip(is_user_only) {
            let typed = if event.format.is_none() && !event.is_named_by_pmu() { typed.next() } else { None };
            let name = typed.map_or_else(|| event.name(), str::to_owned);
            self.counts.add_event(name + if is_user_only { ":u" } else { "" }, event.attr);
        }
        if is_user_only.contains(&true) {
            negotiate::note_user_only(&Linux);
        }
    }
}
