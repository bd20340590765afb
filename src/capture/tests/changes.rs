//! Tasks and CPUs that come and go.

use crate::arch::Writer;
use crate::capture::cpus::Cpus;
use crate::capture::event::Events;
use crate::capture::queue::Queue;
use crate::capture::sampler::Sampler;
use crate::capture::target::{Scope, Thread};
use crate::event::attr::flag;
use crate::event::{Attr, Status, Task, MILLISECOND, SECOND};
use crate::format::record::{kind, take_record};
use crate::sys::fake::Fake;
use crate::sys::perf::Slot;
use crate::sys::ENDIAN;

fn open(kernel: &'static Fake, names: &str, scope: Scope) -> Sampler {
    let mut events = Events::default();
    events.add(names).unwrap();
    Sampler::open(kernel, &events, None, scope).unwrap()
}

fn quiet(kernel: Fake) -> &'static Fake {
    Fake { fires: false, ..kernel }.leak()
}

fn command() -> Scope {
    let threads = vec![Thread { pid: 5, tid: 5, inherits: true }];
    Scope {
        cpus: vec![0],
        offline_cpus: vec![1],
        threads,
        starts_at_exec: true,
        starts_tasks: true,
        ..Scope::default()
    }
}

fn slots(sampler: &Sampler) -> Vec<(i32, i32)> {
    sampler.fds.iter().map(|(slot, _)| (slot.tid, slot.cpu)).collect()
}

fn sample(out: &mut Writer, tid: u32, time: u64, id: u64) {
    let start = out.begin_record(kind::SAMPLE, 0);
    out.u64(0).u32(tid).u32(tid).u64(time).u64(id).u64(0).end_record(start, &[]);
}

/// The thread and the ID of each sample that waits.
fn samples(queue: &Queue) -> Vec<(u32, u64)> {
    let records = queue.take().records;
    let mut rest = &records[..];
    std::iter::from_fn(|| take_record(&mut rest, ENDIAN))
        .filter(|(header, _)| header.kind == kind::SAMPLE)
        .map(|(_, record)| (ENDIAN.u32(record, 20).unwrap(), ENDIAN.u64(record, 32).unwrap()))
        .collect()
}

#[test]
fn a_command_is_sampled_on_whole_cpus_if_that_is_allowed_and_of_use() {
    let kernel = quiet(Fake::new(|_, _, _| None));
    let sampler = open(kernel, "cpu-clock", command());
    assert_eq!(
        (sampler.is_widened, sampler.counting, slots(&sampler)),
        (true, 2, vec![(5, 0), (5, 1), (-1, 0)])
    );
    let attr = |index: usize| kernel.opened.lock().unwrap()[sampler.fds[index].1.fd as usize].0;
    assert!(attr(0).period == 0 && attr(0).has(flag::TASK) && attr(0).has(flag::ENABLE_ON_EXEC));
    assert!(attr(2).period != 0 && !attr(2).has(flag::TRACKING), "nothing is told of other processes");

    let denied = quiet(Fake::new(|_, slot, _| (slot.tid < 0).then_some(libc::EACCES)));
    for sampler in [open(denied, "cpu-clock", command()), open(kernel, "page-faults", command())] {
        assert_eq!((sampler.is_widened, slots(&sampler)), (false, vec![(5, 0), (5, 1)]));
    }
}

#[test]
fn only_the_samples_of_the_command_and_its_children_are_kept() {
    let kernel = quiet(Fake::new(|_, _, _| None));
    let Sampler { rings, fds, events, .. } = open(kernel, "cpu-clock", command());
    let queue = Queue::new(rings, fds, 4096, &events[0].attr);
    queue.set_member(5, false);
    let (mut records, child) =
        ([Vec::new(), Vec::new()], Task { pid: 6, parent_pid: 5, tid: 6, parent_tid: 5 });
    let trailer = |time: u64| [0, time, 0].map(u64::to_ne_bytes).concat();
    let [first, second] = &mut records;
    // The tasks come and go on one CPU, and run on the other.
    let mut out = Writer::new(second, ENDIAN);
    out.comm(5, 5, b"sh", true, &trailer(15));
    out.task(kind::FORK, 0, child, &trailer(25));
    out.task(kind::EXIT, 0, child, &trailer(35));
    for time in [10, 20, 30, 40, SECOND] {
        (4..7).for_each(|tid| sample(&mut Writer::new(first, ENDIAN), tid, time, time));
    }
    kernel.rings.lock().unwrap().iter_mut().zip(&records).for_each(|(ring, records)| ring.write(records));
    assert_eq!(samples(&queue), [(5, 20), (5, 30), (6, 30), (5, 40), (6, 40), (5, SECOND)]);
}

#[test]
fn a_lower_rate_leaves_each_threads_weight_as_it_was() {
    use crate::analysis::{Filter, Profiler, Settings, SortKey, Table, ThreadKeys};
    for is_on_cpus in [true, false] {
        let kernel = quiet(Fake::new(|_, _, _| None));
        let scope = Scope { starts_tasks: is_on_cpus, ..command() };
        let Sampler { rings, fds, events, .. } = open(kernel, "cpu-clock", scope);
        let (attr, queue) = (events[0].attr, Queue::new(rings, fds, 4096, &events[0].attr));
        let settings = Settings { thread_keys: ThreadKeys::ALL, ..Settings::default() };
        let mut profile = Profiler::new(crate::testing::resolver(ENDIAN), settings);
        let mut delivery = crate::capture::delivery::Delivery::new();
        delivery.add_event(attr, &[], &mut profile).unwrap();
        // Two threads run side by side for a second, and then two others.
        for (second, times) in [(1, 1), (2, 4), (3, 1)] {
            assert!(queue.slow_down(&attr, times, is_on_cpus));
            let period = kernel.periods.lock().unwrap().drain(..).next_back().unwrap_or(attr.period);
            assert_eq!(period, attr.period * if is_on_cpus { times.into() } else { 1 });
            for time in (second * SECOND..(second + 1) * SECOND).step_by(period as usize) {
                for (cpu, ring) in (0..).zip(kernel.rings.lock().unwrap().iter_mut()) {
                    let (mut record, tid) = (Vec::new(), 2 * second as u32 + cpu);
                    let mut out = Writer::new(&mut record, ENDIAN);
                    let start = out.begin_record(kind::SAMPLE, 2);
                    out.u64(0).u32(tid).u32(tid).u64(time + u64::from(cpu)).u64(0).end_record(start, &[]);
                    ring.write(&record);
                }
                delivery.deliver_whole(&queue.take().records, &mut profile).unwrap();
            }
        }
        let entries = &profile.entries_by_event()[0];
        let rows = Table::new(&profile, entries, &[SortKey::Tid], false, &Filter::default(), 99).rows;
        assert!(rows.len() == 6 && rows.iter().all(|row| row.own.abs_diff(SECOND) < SECOND / 50));
        assert!(profile.total_samples().abs_diff(997 * 9 / 2) < 20 && profile.run().lost() == 0);
    }
}

#[test]
fn a_rate_that_the_kernel_refuses_leaves_no_note() {
    let kernel =
        quiet(Fake { settings: &[("perf_event_max_sample_rate", 300)], ..Fake::new(|_, _, _| None) });
    let Sampler { rings, fds, events, .. } = open(kernel, "cycles", command());
    let (attr, queue) =
        (Attr { period: 997, ..events[0].attr }, Queue::new(rings, fds, 4096, &events[0].attr));
    assert!(!queue.slow_down(&attr, 2, true) && queue.take().records.is_empty());
    assert!(queue.slow_down(&attr, 4, true) && !queue.take().records.is_empty());
}

#[test]
fn a_cpu_is_sampled_and_accounted_for_whenever_it_is_online() {
    let kernel = quiet(Fake::new(|_, _, _| None));
    let scope = Scope { cpus: vec![0], offline_cpus: vec![1], ..Scope::default() };
    let Sampler { rings, fds, events, cpu_events, .. } = open(kernel, "cpu-clock,cs", scope.clone());
    let queue = Queue::new(rings, fds, 4096, &events[0].attr);
    let mut cpus = Cpus::new(kernel, cpu_events, &scope, queue.clone());
    let hotplug = cpus.hotplug.clone();
    // CPU 0 is idle. CPU 1 has been busy for so many ticks, and is online or not.
    let mut read = |second: u32, busy: u32, is_online: bool| {
        cpus.set_ticks(0, 0, 100 * second);
        if is_online {
            cpus.set_ticks(1, busy, 0);
        }
        let elapsed = u64::from(second) * SECOND;
        let read = Status { elapsed, clock: elapsed + 1, ticks: [busy, 0, 0, 0], ..Status::default() };
        let status = cpus.account(read, true);
        let opened =
            kernel.opened.lock().unwrap().iter().filter(|open| open.1 == Slot { tid: -1, cpu: 1 }).count();
        (status.cpu_time / MILLISECOND, status.idle_time / MILLISECOND, status.hotplugs, opened)
    };
    assert_eq!(read(0, 0, false), (0, 0, 0, 0));
    assert_eq!(read(1, 30, true), (1300, 1000, 1, 2));
    assert_eq!(read(2, 130, true), (3300, 2000, 1, 2));
    assert_eq!(read(3, 150, false), (4500, 3000, 2, 2));
    hotplug.see(b"online@/devices/system/memory/memory1");
    hotplug.see(b"online@/devices/system/cpu/cpu1");
    assert_eq!(read(4, 150, true), (5500, 4000, 3, 4));
    // As over a suspend, it has been offline between two readings.
    let newest = kernel.opened.lock().unwrap().len() as i32 - 1;
    kernel.ended.lock().unwrap().extend([newest - 1, newest]);
    assert_eq!(read(5, 250, true), (7500, 5000, 3, 4));
    assert_eq!(read(6, 350, true), (9500, 6000, 4, 6));

    let mut records = Vec::new();
    (1..=2)
        .for_each(|event| sample(&mut Writer::new(&mut records, ENDIAN), 9, 1, 100 + newest as u64 + event));
    kernel.rings.lock().unwrap()[1].write(&records);
    assert_eq!(samples(&queue), [(9, events[0].ids[0]), (9, events[1].ids[0])]);
}
