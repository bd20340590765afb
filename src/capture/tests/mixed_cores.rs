//! Big and little cores, with a PMU each.

use super::*;
use crate::capture::counters::Counters;
use crate::capture::event::Event;
use crate::capture::target::Thread;
use crate::event::Count;
use crate::testing::Scratch;

pub(super) fn one_thread() -> Scope {
    Scope { cpus: vec![0, 1], threads: vec![Thread { pid: 7, tid: 7, inherits: true }], ..Scope::default() }
}

pub(super) fn count(kernel: Fake, event: Event) -> Count {
    Counters::open(kernel.leak(), &[event], one_thread()).unwrap().take().unwrap()[0].unwrap()
}

pub(super) fn mixed(percents: &'static [u64]) -> Fake {
    Fake { mixed_cores: percents, ..Fake::new(|_, _, _| None) }
}

#[test]
fn a_thread_is_counted_on_both_clusters_and_not_scaled_up_from_one() {
    let cycles = || Event::generic(kind::HARDWARE, 0);
    assert_eq!(count(mixed(&[30, 70]), cycles()), Count { value: 10_000, enabled: 1000, running: 1000 });
    let multiplexed = count(Fake { enabled_per_running: 2, ..mixed(&[30, 70]) }, cycles());
    assert_eq!((multiplexed.value, multiplexed.scaled()), (5000, 10_000));
}

#[test]
fn a_pmu_is_not_called_dead_because_eprof_runs_on_the_other_cluster() {
    let second = crate::capture::target::online_cpus().into_iter().find(|&cpu| cpu > 0);
    let kernel = mixed(&[0, 100]).leak();
    message::hold();
    let sampler = Sampler::open(kernel, &Events::default(), None, whole_cpu()).unwrap();
    let checked =
        |cpu| kernel.opened.lock().unwrap().iter().any(|(_, slot)| (slot.tid, slot.cpu) == (0, cpu));
    assert!(checked(0) && !checked(-1) && second.is_none_or(checked));
    // On a PC with one CPU, eprof has nowhere else to run.
    assert_eq!(sampler.events[0].name.starts_with("cycles"), second.is_some(), "{}", message::take_held());
}

#[test]
fn core_pmus_are_told_by_their_cpus_or_their_names() {
    let sysfs = Scratch::new();
    for file in ["cpu_atom/cpus", "armv7_cortex_a7/type", "software/type", "uncore_imc/cpumask"] {
        sysfs.write(file, "0\n");
    }
    assert_eq!(crate::sys::perf::core_pmus(sysfs.path()), 2);
}
