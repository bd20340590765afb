//! Three seconds at 1,000 Hz, against what the kernel accounts for them.

use crate::analysis::{Filter, Profiler, Settings, SortKey, Table, Unsampled};
use crate::event::attr::{flag, kind};
use crate::event::{fact, Attr, Body, Mode, Note, Sample, Status, Task, MILLISECOND, SECOND};
use crate::sys::ENDIAN;
use crate::testing::{resolver, Take};

const WHOLE_CPU: (&str, &[u8]) = (fact::WHOLE_CPUS, b"1");
const COMMAND: (&str, &[u8]) = (fact::TARGET, b"the command");
const WIDENED: (&str, &[u8]) = (fact::SAMPLED_BY, b"whole CPUs");
const APP: u32 = 7;

struct Run(Profiler);

impl Run {
    fn new((key, value): (&str, &[u8]), flags: u64) -> Run {
        let mut profiler = Profiler::new(resolver(ENDIAN), Settings::default());
        profiler.take(Body::Fact { key, value });
        let attr = Attr { kind: kind::SOFTWARE, period: MILLISECOND, flags, ..Attr::default() };
        profiler.take(Body::Attr { attr, ids: &[] });
        profiler.take(Body::Comm { pid: APP, tid: APP, name: b"app", is_exec: true });
        profiler.take(Body::Note(Note::Status(Status::default())));
        Run(profiler)
    }

    fn samples(mut self, tid: u32, milliseconds: impl Iterator<Item = u64>) -> Run {
        for time in milliseconds.map(|time| (time + 1) * MILLISECOND) {
            let sample =
                Sample { mode: Mode::Kernel, period: MILLISECOND, pid: tid, tid, ..Sample::default() };
            self.0.take_sample(Sample { time, ..sample });
        }
        self
    }

    fn then(mut self, body: Body, times: u32) -> Run {
        (0..times).for_each(|_| self.0.take(body));
        self
    }

    fn exits(self, count: u32) -> Run {
        self.then(Body::Exit(Task { pid: 9, parent_pid: APP, tid: 9, parent_tid: APP }), count)
    }

    /// Each command and its share in percent, the largest first.
    fn shares(&mut self, status: Status) -> String {
        self.0.take(Body::Note(Note::Status(Status { elapsed: 3 * SECOND, ..status })));
        self.0.add_unmeasured();
        let entries = &self.0.entries_by_event()[0];
        let table = Table::new(&self.0, entries, &[SortKey::Comm], false, &Filter::default(), 9);
        let row = |row: &crate::analysis::Row| {
            format!("{} {}", row.cells[0], (row.own * 200 / table.total).div_ceil(2))
        };
        table.rows.iter().map(row).collect::<Vec<_>>().join(", ")
    }
}

fn idle_for(milliseconds: u64) -> Status {
    Status { cpu_time: 3 * SECOND, idle_time: milliseconds * MILLISECOND, ..Status::default() }
}

fn counted(milliseconds: u64) -> Status {
    Status { counted: milliseconds * MILLISECOND, ..Status::default() }
}

#[test]
fn throttled_idle_time_counts() {
    for idle_until in [400, 2000] {
        let mut run = Run::new(WHOLE_CPU, 0).samples(0, 0..idle_until).samples(APP, 2000..3000);
        assert_eq!(run.shares(idle_for(1990)), "swapper 67, app 33");
    }
}

#[test]
fn a_late_timer_is_not_idleness() {
    assert_eq!(Run::new(WHOLE_CPU, 0).samples(APP, (0..3000).step_by(2)).shares(idle_for(0)), "app 100");
    let mut run = Run::new(WHOLE_CPU, 0).samples(0, 0..400).samples(APP, (2000..3000).step_by(2));
    assert_eq!(run.shares(idle_for(2000)), "swapper 67, app 33");
}

#[test]
fn time_is_idle_only_as_far_as_the_kernel_says_so() {
    // However few the samples that are said to be lost.
    let run = || Run::new(WHOLE_CPU, 0).samples(APP, 0..300).then(Body::Lost(5), 1).samples(APP, 2700..3000);
    assert_eq!(run().shares(idle_for(0)), "[lost] 80, app 20");
    assert_eq!(run().shares(idle_for(900)), "[lost] 50, swapper 30, app 20");
    assert_eq!(run().shares(idle_for(2400)), "swapper 80, app 20");

    let mut run = Run::new(WHOLE_CPU, 0).samples(APP, 0..900);
    assert_eq!(run.shares(idle_for(600)), "[unsampled] 50, app 30, swapper 20");
    assert_eq!(run.0.unsampled_row(), Some(Unsampled::Paused));
}

#[test]
fn a_gap_is_not_stretched_over_when_its_cause_comes_a_sample_late() {
    let hotplug = Status { hotplugs: 1, ..Status::default() };
    for (cause, row) in [(Body::Lost(1800), "[lost]"), (Body::Note(Note::Status(hotplug)), "[unsampled]")] {
        let run = Run::new(WHOLE_CPU, 0).samples(APP, (0..600).chain([2400])).then(cause, 1);
        let shares = run.samples(APP, 2401..3000).shares(Status { hotplugs: 1, ..idle_for(0) });
        assert_eq!(shares, format!("{row} 60, app 40"));
    }
}

#[test]
fn the_time_of_an_excluded_mode_is_not_idle() {
    let mut run = Run::new(WHOLE_CPU, flag::USER_ONLY).samples(APP, (0..1800).step_by(3));
    assert_eq!(run.shares(idle_for(900)), "[unsampled] 50, swapper 30, app 20");
    assert_eq!(run.0.unsampled_row(), Some(Unsampled::ExcludedMode));
}

#[test]
fn the_first_release_has_only_its_ticks() {
    let ticks = |idle| Status { ticks: [0, 0, 0, idle], ..Status::default() };
    let run = || Run::new(WHOLE_CPU, 0).samples(APP, 0..900);
    assert_eq!(run().shares(ticks(210)), "swapper 70, app 30");
    assert_eq!(run().then(Body::Lost(1000), 1).shares(ticks(0)), "[lost] 70, app 30");
    // Another CPU, which was not sampled, may have been idle.
    assert_eq!(run().then(Body::Lost(2100), 1).shares(ticks(300)), "[lost] 70, app 30");
}

#[test]
fn what_short_tasks_leave_without_samples_is_a_row() {
    let mut run = Run::new(COMMAND, 0).samples(APP, 0..100).exits(500);
    assert_eq!(run.shares(counted(1000)), "[unsampled] 90, app 10");
    assert_eq!(run.0.unsampled_row(), Some(Unsampled::ShortTasks));
    // The difference is the kernel's time under `:u`, or a late timer's.
    assert_eq!(Run::new(COMMAND, 0).samples(APP, 0..100).exits(1).shares(counted(1000)), "app 100");
    assert_eq!(Run::new(WIDENED, 0).samples(APP, 0..800).exits(500).shares(counted(1000)), "app 100");
}

#[test]
fn a_command_loses_no_more_than_it_ran() {
    let run = |lost| Run::new(WIDENED, 0).samples(APP, 0..600).then(Body::Lost(lost), 1);
    assert_eq!(run(200).shares(counted(1000)), "app 75, [lost] 25");
    assert_eq!(run(5000).shares(counted(1000)), "app 60, [lost] 40");
}
