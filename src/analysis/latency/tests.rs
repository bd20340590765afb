use super::{Latency, Level, Settings};
use crate::analysis::scheduler::{Step, Task};
use crate::arch::Endian;
use crate::event::{Body, MILLISECOND};
use crate::testing::{resolver, Take};

fn task(tid: u32) -> Task<'static> {
    Task { tid, name: b"name", priority: Some(49) }
}

fn switch(from: u32, is_preempted: bool, to: u32) -> Step<'static> {
    Step::Switch { from: task(from), is_preempted, to: task(to) }
}

fn wake(tid: u32, cpu: u32) -> Step<'static> {
    Step::Wake { task: task(tid), cpu, by: Level::Task }
}

/// Each step has its time in milliseconds, and its CPU.
fn after(steps: Vec<(u64, u32, Step)>) -> Latency {
    let mut latency = Latency::new(resolver(Endian::Little), Settings { worst: 1, ..Settings::default() });
    for (time, cpu, step) in steps {
        latency.span[1] = time * MILLISECOND;
        latency.step(time * MILLISECOND, cpu, step);
    }
    latency
}

/// The length of the worst delay, and each cause's ID and time.
fn worst(latency: &Latency) -> (u64, Vec<(u32, u64)>) {
    let delay = &latency.explained[0];
    (
        delay.length / MILLISECOND,
        delay.causes.iter().map(|cause| (cause.holder.id, cause.time / MILLISECOND)).collect(),
    )
}

#[test]
fn a_delay_is_shared_among_what_held_the_cpus_that_the_thread_waited_for() {
    let mut latency = after(vec![
        (0, 0, switch(0, true, 10)),
        (0, 1, switch(0, true, 11)),
        (5, 0, wake(7, 0)),
        (13, 0, Step::Enter { level: Level::Softirq, number: 3, name: b"NET_RX" }),
        (14, 0, Step::Enter { level: Level::Hardirq, number: 30, name: b"eth0" }),
        (15, 0, Step::Exit(Level::Hardirq)),
        (18, 0, Step::Exit(Level::Softirq)),
        (20, 1, Step::Migrate { tid: 7, cpu: 1 }),
        (22, 1, switch(11, false, 7)),
    ]);
    assert_eq!(worst(&latency), (17, vec![(10, 10), (3, 4), (11, 2), (30, 1)]));
    assert_eq!(latency.explained[0].waker.map(|waker| waker.id), Some(10));
    let summaries = latency.finish();
    assert_eq!((summaries.len(), summaries[0].maximum, summaries[0].counts[7]), (1, 17 * MILLISECOND, 1));
}

#[test]
fn a_wake_up_that_cuts_a_sleep_short_starts_no_delay() {
    let steps = || {
        vec![
            (0, 0, switch(0, true, 7)),
            (1, 0, wake(7, 0)),
            (9, 0, switch(7, false, 10)),
            (50, 0, Step::Exit(Level::Hardirq)),
        ]
    };
    assert!(after(steps()).finish().is_empty());
    let mut woken = steps();
    woken.extend([(60, 0, wake(7, 0)), (62, 0, switch(10, false, 7))]);
    assert_eq!(worst(&after(woken)), (2, vec![(10, 2)]));
}

#[test]
fn a_thread_that_never_gets_the_cpu_back_counts_until_the_end() {
    let mut latency = after(vec![(0, 0, switch(7, true, 10)), (900, 1, Step::Exit(Level::Hardirq))]);
    latency.finish();
    assert_eq!((worst(&latency), latency.explained[0].is_unfinished), ((900, vec![(10, 900)]), true));
}

#[test]
fn memory_stays_flat_as_threads_come_and_go() {
    let mut latency = after(Vec::new());
    for tid in 100..20_000 {
        let time = u64::from(tid) * MILLISECOND;
        latency.step(time, 0, wake(tid, 0));
        latency.step(time + 1, 0, switch(0, true, tid));
        latency.take(Body::Exit(crate::event::Task { pid: tid, tid, parent_pid: 1, parent_tid: 1 }));
        latency.step(time + 2, 0, switch(tid, false, 0));
    }
    assert_eq!((latency.threads.len(), latency.ended.len(), latency.ended[0].threads), (0, 1, 19_900));
}
