use super::*;
use crate::event::attr::{field, flag, kind};
use crate::event::{
    fact, Attr, Body, FileNumber, Mmap, Mode, Note, PackedLayout, Sample, Sink, Status, Task,
};
use crate::format::record::{self, misc};
use crate::machine::{Machine, Origin};
use crate::message::Result;
use crate::resolve::{Detail, Resolver, Sources};
use crate::sys::ENDIAN;
use crate::testing::{address_resolver, read_into, recordings, resolver, Random, Take};

const EVERY_KEY: ThreadKeys = ThreadKeys::ALL;

pub fn profile_of(recording: &[u8]) -> Option<Profiler> {
    let settings = Settings { thread_keys: EVERY_KEY, wants_stacks: true, decays: false };
    read_into(recording, |resolver| Profiler::new(resolver, settings))
}

fn total_weight(profiler: &Profiler) -> u64 {
    profiler.profile.entries(0).map(|entry| entry.sum.weight).sum()
}

#[test]
fn sums_halve_until_their_entries_go() {
    let mut profiler = profile_of(&recordings().next().unwrap().1).unwrap();
    let before = total_weight(&profiler);
    profiler.decay();
    assert!((before / 2).abs_diff(total_weight(&profiler)) < 100);
    (0..4).for_each(|_| profiler.decay());
    assert_eq!(profiler.profile.entry_count(), 0);
}

#[test]
fn a_recursive_function_counts_once_among_children() {
    let profiler = profile_of(&recordings().next().unwrap().1).unwrap();
    let entries = &profiler.entries_by_event()[0];
    let table = Table::new(&profiler, entries, &[SortKey::Symbol], true, &Filter::default(), usize::MAX);
    let children = |name: &str| table.rows.iter().find(|row| row.cells[0] == name).unwrap().with_children;
    assert!(children("[.] recurse") > 0 && children("[.] recurse") <= children("[.] recursion"));
    assert_eq!(table.rows.iter().map(|row| row.own).sum::<u64>(), table.total);
}

fn clock_profile(sample_type: u64) -> (Profiler, Attr) {
    let settings = Settings { thread_keys: EVERY_KEY, wants_stacks: true, decays: true };
    let mut profiler = Profiler::new(address_resolver(ENDIAN), settings);
    let attr = Attr { kind: kind::SOFTWARE, period: 1000, sample_type, ..Attr::default() };
    profiler.take(Body::Fact { key: fact::WHOLE_CPUS, value: b"2" });
    profiler.take(Body::Attr { attr, ids: &[] });
    (profiler, attr)
}

#[test]
fn samples_count_the_same_in_bulk_as_one_by_one() {
    let fields = field::IP | field::TID | field::TIME | field::CPU;
    let ((mut bulk, attr), (mut single, _)) = (clock_profile(fields), clock_profile(fields));
    let (mut random, mut bytes, mut time, mut thread) = (Random(1), Vec::new(), 0, (0, 0));
    let mut out = crate::arch::Writer::new(&mut bytes, ENDIAN);
    for _ in 0..20_000 {
        if random.below(10) == 0 {
            thread = (random.below(4) as u32, random.below(2) as u32);
        }
        time += 900 + random.below(200) + if random.below(100) == 0 { 50_000 } else { 0 };
        let start =
            out.begin_record(record::kind::SAMPLE, [misc::KERNEL, misc::USER][random.below(2) as usize]);
        out.u64(random.below(50))
            .u32(thread.0)
            .u32(thread.0)
            .u64(time)
            .u32(thread.1)
            .u32(0)
            .end_record(start, &[]);
    }
    let samples = || crate::format::take_packed(PackedLayout::of(&attr).unwrap(), &mut &bytes[..]).unwrap();
    (bulk.ignored_pid, single.ignored_pid) = (Some(3), Some(3));
    bulk.samples(samples()).unwrap();
    let (mut rest, mut sample) = (samples(), Sample::default());
    while rest.next_into(&mut sample).is_some() {
        single.take_sample(sample);
    }
    let [bulk, single] = [bulk, single].map(|mut profiler| {
        profiler.take(Body::Note(Note::Status(Status { elapsed: 2 * time, ..Status::default() })));
        profiler.add_unmeasured();
        let entries = profiler.profile.entries(0);
        let sums =
            entries.map(|entry| (entry.thread.tid, entry.thread.cpu, entry.sum.weight, entry.sum.samples));
        (sums.collect::<Vec<_>>(), profiler.total_samples())
    });
    assert!(bulk.0.len() > 500);
    assert_eq!(bulk, single);
}

#[test]
fn a_stream_that_is_joined_late_has_no_idle_time_from_before() {
    let (mut profiler, _) = clock_profile(field::IP | field::TID | field::TIME);
    for elapsed in [7_000_000_000, 7_100_000_000] {
        profiler.take(Body::Note(Note::Status(Status { elapsed, ..Status::default() })));
    }
    profiler.add_unmeasured();
    assert_eq!(total_weight(&profiler), 16 * 2 * 100_000_000);
}

#[test]
fn names_of_processes_that_are_gone_are_forgotten() {
    let (mut profiler, _) = clock_profile(field::IP | field::TID);
    for round in 0..30_000u32 {
        let (pid, name) = (1 + round % 300, format!("job-{round}"));
        profiler.take(Body::Comm { pid, tid: pid, name: name.as_bytes(), is_exec: true });
        profiler.take_sample(Sample {
            mode: Mode::User,
            ip: (round % 1000).into(),
            pid,
            tid: pid,
            ..Sample::default()
        });
        if round % 100 == 0 {
            profiler.decay();
            let machine = profiler.machine();
            for entry in profiler.profile.entries(0) {
                let comm = machine.tasks.comm(entry.thread.comm);
                let number: u32 = std::str::from_utf8(&comm[4..]).unwrap().parse().unwrap();
                assert!(1 + number % 300 == entry.thread.pid && number + 500 >= round, "{number} {round}");
                assert_eq!(machine.frames[entry.frame(0)].place, u64::from(number % 1000));
                assert!(entry.thread.comm.0 < 2000 && entry.frame(0).0 < 2000, "{round}");
            }
        }
    }
}

#[test]
fn past_the_memory_budget_samples_are_counted_as_lost() {
    crate::sys::fake::set_budget(Some(1 << 20));
    let (mut profiler, _) = clock_profile(field::IP | field::TID);
    for ip in 0..200_000 {
        profiler.take_sample(Sample { mode: Mode::User, ip, pid: 1, tid: 1, ..Sample::default() });
    }
    assert!((5000..30_000).contains(&profiler.profile.entry_count()));
    assert_eq!(profiler.total_samples() + profiler.run().lost(), 200_000);
}

/// Each process has a name, a file and JIT code of its own, as eprof records them.
fn run_short_process(sink: &mut dyn Sink, round: u32) {
    let (pid, name) = (2 + round, format!("job{round}"));
    let (file, jit) = (FileNumber(10 + 2 * round), FileNumber(11 + 2 * round));
    let (path, compiled) = (format!("/tmp/{name}"), format!("compiled{round}"));
    let map = Mmap { mode: Mode::User, pid, tid: pid, length: 0x1000, ..Mmap::default() };
    for body in [
        Body::Comm { pid, tid: pid, name: name.as_bytes(), is_exec: true },
        Body::Mmap(Mmap { path: path.as_bytes(), file, ..map }),
        Body::Mmap(Mmap { path: b"//anon", start: 0x1000, ..map }),
        Body::Note(Note::Symbol { file, start: 0, size: 0x1000, name: name.as_bytes() }),
        Body::Note(Note::File { file: jit, jit_pid: pid, unnamed_code: 0, identity: &[] }),
        Body::Note(Note::Symbol { file: jit, start: 0x1000, size: 0x1000, name: compiled.as_bytes() }),
    ] {
        sink.take(body);
    }
    for ip in [0x10, 0x1010] {
        sink.take_sample(Sample { mode: Mode::User, ip, pid, tid: pid, ..Sample::default() });
    }
    sink.take(Body::Exit(Task { pid, parent_pid: 1, tid: pid, parent_tid: 1 }));
    sink.take(Body::Note(Note::Forget(file)));
}

fn begin_recording(sink: &mut dyn Sink) {
    sink.take(Body::Note(Note::Facts(b"arch=ppc\n")));
    sink.take(Body::Attr { attr: Attr::default(), ids: &[] });
}

fn assert_small(machine: &Machine) {
    assert!(machine.dsos.count() < 3000 && machine.frames.count() < 3000 && machine.names.count() < 9000);
}

/// Keeps each sample's thread and function.
impl SamplePrinter for Vec<String> {
    fn print(&mut self, mut sample: SampleView) -> Result<()> {
        let comm = crate::text::escape(sample.comm());
        self.push(format!("{comm} {}", sample.leaf().symbol.map_or("?", |symbol| symbol.0)));
        Ok(())
    }

    fn events_changed(&mut self) {}
}

#[test]
fn a_listing_forgets_the_files_and_jit_code_of_processes_that_are_gone() {
    let mut listing = Listing::new(resolver(ENDIAN), Filter::default(), Vec::new());
    begin_recording(&mut listing);
    (0..10_000).for_each(|round| run_short_process(&mut listing, round));
    assert_small(&listing.resolver.machine);
    let expected = (0..10_000).flat_map(|n| [format!("job{n} job{n}"), format!("job{n} compiled{n}")]);
    assert!(listing.printer.into_iter().eq(expected));
}

#[test]
fn a_profile_forgets_them_too_but_not_while_they_have_entries() {
    let mut profiler = Profiler::new(resolver(ENDIAN), Settings { decays: true, ..Settings::default() });
    begin_recording(&mut profiler);
    for round in 0..10_000 {
        run_short_process(&mut profiler, round);
        if round % 100 == 99 {
            for entry in profiler.profile.entries(0) {
                let job = crate::text::escape(profiler.machine().tasks.comm(entry.thread.comm));
                let label = profiler.label(entry.frame(0));
                assert!(label == job || label == job.replace("job", "compiled"), "{job} {label}");
            }
            profiler.decay();
        }
    }
    assert_small(profiler.machine());
}

/// The counts of three threads' stacks, whose samples have these periods and thinning.
fn stack_counts(attr: Attr, samples: &[(u64, u64, u32)]) -> (Vec<u64>, bool) {
    let machine = Machine::new(ENDIAN, Origin::Recording);
    let mut profiler =
        Profiler::new(Resolver::new(machine, Sources::default(), Detail::default()), Settings::default());
    profiler.take(Body::Attr { attr, ids: &[] });
    for &(ip, period, thinned_out) in samples {
        let (weight, tid) = (period * u64::from(thinned_out + 1), ip as u32);
        profiler.take(Body::Sample(&Sample { tid, period, weight, thinned_out, ..Sample::default() }));
    }
    let mut names = crate::hash::Interner::<u8>::default();
    let stacks = Stacks::new(&profiler, 0, &Filter::default(), Shape::default(), &mut |_, name| {
        names.intern(name.as_bytes())
    });
    (stacks.counts, stacks.are_samples)
}

#[test]
fn stacks_count_samples_while_they_weigh_alike_and_else_events() {
    let fixed = Attr { period: 50, ..Attr::default() };
    let varying = Attr { sample_type: field::PERIOD, flags: flag::FREQ, period: 999, ..Attr::default() };
    assert_eq!(stack_counts(fixed, &[(1, 50, 0), (1, 50, 0), (2, 50, 6)]), (vec![2, 7], true));
    assert_eq!(stack_counts(varying, &[(1, 70, 0), (1, 70, 0), (2, 70, 2)]), (vec![2, 3], true));
    assert_eq!(stack_counts(varying, &[(1, 10, 0), (1, 20, 0), (2, 900, 0)]), (vec![30, 900], false));
}
