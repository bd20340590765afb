//! Recordings made from the fake kernel's records and made-up files, and read back.

use super::*;
use crate::analysis::{Filter, Profiler, Settings, SortKey, Table};
use crate::arch::Writer;
use crate::capture::event::Events;
use crate::capture::target::Targets;
use crate::capture::{Options, Rate, Sampling, Session};
use crate::event::attr::field;
use crate::event::{self, Attr, Body, Consumer, Demand, End, Inode, Mmap, Mode, Sample, Sink, Task};
use crate::format::record::{kind, misc};
use crate::format::Encoder;
use crate::machine::{Machine, Origin};
use crate::message::Result;
use crate::resolve::Sources;
use crate::sys::fake::Fake;
use crate::sys::{Watch, ENDIAN};
use crate::testing::board::{program, Board};
use crate::testing::{read_into, Take};
use std::collections::BTreeMap;
use std::io::{self, Write};

const IN_VFS_READ: u64 = 0xc000_0210;
const WITH_NAMES: Content = Content { names: true, unwinds: false, labels: None };

/// The file offset of the board's program's `main`.
fn in_main() -> u64 {
    program().offset_of(program().symtab().unwrap().find(b"main").unwrap().value).unwrap()
}

fn recorder(output: &mut dyn Write, content: Content, most_bytes: u64) -> Recorder<'_> {
    let sources = Sources { files: Box::new(Board::default()), ..Sources::default() };
    let spool = Spool::new(Encoder::new(ENDIAN, false), output, "it", most_bytes);
    Recorder::new(Machine::new(ENDIAN, Origin::Live), sources, spool, content)
}

/// The weight of each row of a recording, which must be whole, and its losses.
fn rows(recording: &[u8], keys: &[SortKey]) -> (BTreeMap<String, u64>, u64) {
    let mut reader = crate::format::reader::Reader::open(
        Box::new(io::Cursor::new(recording.to_vec())),
        None,
        String::new(),
    )
    .unwrap();
    let mut profiler = Profiler::new(crate::testing::resolver(ENDIAN), Settings::default());
    assert_eq!(reader.read_all(&mut profiler), Ok(End::Whole));
    let table =
        Table::new(&profiler, &profiler.entries_by_event()[0], keys, false, &Filter::default(), usize::MAX);
    let mut weights = BTreeMap::new();
    table.rows.iter().for_each(|row| *weights.entry(row.cells.join(" ")).or_default() += row.own);
    (weights, profiler.run().lost())
}

fn begin(recorder: &mut Recorder) {
    recorder.take(Body::Note(event::Note::Facts(b"arch=x86_64\n")));
    let attr = Attr { period: 1, sample_type: field::IP | field::TID | field::TIME, ..Attr::default() };
    recorder.take(Body::Attr { attr, ids: &[] });
}

/// With a file of its own, one sample there and two in the kernel.
fn run_process(recorder: &mut Recorder, pid: u32, in_main: u64) {
    let (path, inode) = (format!("/bin/app{pid}"), Inode { major: 1, minor: 1, number: pid.into() });
    recorder.take(Body::Comm { pid, tid: pid, name: b"app", is_exec: true });
    let path = path.as_bytes();
    recorder.take(Body::Mmap(Mmap {
        mode: Mode::User,
        pid,
        length: 1 << 20,
        inode,
        path,
        ..Mmap::default()
    }));
    for (mode, ip) in [(Mode::User, in_main), (Mode::Kernel, IN_VFS_READ), (Mode::Kernel, IN_VFS_READ)] {
        recorder.take_sample(Sample { mode, ip, pid, tid: pid, period: 1, ..Sample::default() });
    }
    recorder.take(Body::Exit(Task { pid, parent_pid: 1, tid: pid, parent_tid: 1 }));
}

fn record_processes(content: Content, most_bytes: u64, count: u32) -> (Vec<u8>, Totals) {
    let (mut output, in_main) = (Vec::new(), in_main());
    let mut recorder = recorder(&mut output, content, most_bytes);
    begin(&mut recorder);
    (1..=count).for_each(|pid| run_process(&mut recorder, pid, in_main));
    assert!(recorder.machine().dsos.count() < 1000, "files are not forgotten");
    recorder.finish().unwrap();
    let totals = recorder.totals();
    drop(recorder);
    (output, totals)
}

#[test]
fn records_from_any_source_become_a_recording_with_its_names() {
    let (recording, totals) = record_processes(WITH_NAMES, u64::MAX, 1);
    let expected = [("app [kernel] [k] vfs_read".into(), 2), ("app app1 [.] main".into(), 1)];
    assert_eq!(rows(&recording, &SortKey::DEFAULT), (expected.into(), 0));
    assert_eq!((totals.samples, totals.written_bytes), (3, recording.len() as u64));
    let mut rest = &recording[16..];
    while let Some((header, _)) = crate::format::record::take_record(&mut rest, ENDIAN) {
        assert!(header.kind != kind::NOTE || header.size >= 80, "newer perf would warn of it");
    }
    let count = |name: &str| recording.windows(name.len()).filter(|bytes| *bytes == name.as_bytes()).count();
    assert_eq!((count("vfs_read"), count("schedule")), (1, 0), "only what was hit, and once");
}

#[test]
fn without_names_it_says_that_they_were_left_out() {
    let (recording, _) = record_processes(Content { names: false, ..WITH_NAMES }, u64::MAX, 1);
    assert!(rows(&recording, &[SortKey::Symbol]).0.keys().all(|symbol| symbol.ends_with(" [unnamed]")));
    let profiler = read_into(&recording, |resolver| Profiler::new(resolver, Settings::default())).unwrap();
    let [_, unnamed] =
        crate::analysis::shortcomings(&profiler, &mut profiler.entries_by_event().concat().into_iter());
    assert!(unnamed.samples == 3 && unnamed.causes.iter().all(|cause| cause.2.contains("--no-symbols")));
}

#[test]
fn thousands_of_files_take_bounded_memory_and_all_keep_their_names() {
    let (files, _) = rows(&record_processes(WITH_NAMES, u64::MAX, 3000).0, &[SortKey::Dso, SortKey::Symbol]);
    assert!((1..=3000).all(|pid| files.get(&format!("app{pid} [.] main")) == Some(&1)));
    assert_eq!((files.len(), files["[kernel] [k] vfs_read"]), (3001, 6000));
}

#[test]
fn at_any_size_limit_the_recording_is_whole_and_named() {
    for most_bytes in (1000..3000).step_by(56) {
        let (recording, totals) = record_processes(WITH_NAMES, most_bytes, 20);
        assert!(totals.is_full && (most_bytes - 300..=most_bytes).contains(&(recording.len() as u64)));
        let (symbols, _) = rows(&recording, &[SortKey::Symbol]);
        assert!(symbols.keys().all(|symbol| symbol == "[.] main" || symbol == "[k] vfs_read"));
        assert_eq!(symbols.values().sum::<u64>(), totals.samples);
    }
}

/// Takes so many bytes, in small pieces, and is full then.
struct Disk(Vec<u8>, usize);

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match (self.1 - self.0.len()).min(bytes.len()).min(100) {
            0 => Err(io::Error::from_raw_os_error(libc::ENOSPC)),
            count => self.0.write(&bytes[..count]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_failed_write_says_how_many_samples_can_be_read() {
    for size in (700..2000).step_by(97) {
        let mut disk = Disk(Vec::new(), size);
        let mut recorder = recorder(&mut disk, WITH_NAMES, u64::MAX);
        begin(&mut recorder);
        (1..=10).for_each(|pid| run_process(&mut recorder, pid, in_main()));
        let error = recorder.finish().unwrap_err().to_string();
        drop(recorder);
        let saved = read_into(&disk.0, |resolver| Profiler::new(resolver, Settings::default()))
            .unwrap()
            .total_samples();
        assert!(
            error.contains(&format!("No space left on device; {saved} samples in {size} bytes")),
            "{error}"
        );
    }
}

/// The kernel's side of a session: six processes, one after another, spread over the CPUs.
struct Load {
    kernel: &'static Fake,
    cpus: u64,
    samples: u64,
}

const SAMPLES_PER_PROCESS: u64 = 20_000;
const ALL_SAMPLES: u64 = 6 * SAMPLES_PER_PROCESS;

impl Load {
    fn produce(&mut self, count: u64) {
        let attr = self.kernel.opened.lock().unwrap()[0].0;
        let mut rings = vec![Vec::new(); self.cpus as usize];
        for number in self.samples..(self.samples + count).min(ALL_SAMPLES) {
            let (pid, cpu) = (1 << 30 | (number / SAMPLES_PER_PROCESS) as u32, number % self.cpus);
            let mut out = Writer::new(&mut rings[cpu as usize], ENDIAN);
            let start = out.begin_record(kind::SAMPLE, misc::USER);
            out.u64(0x10).u32(pid).u32(pid).u64(1 + number);
            if attr.samples(field::CPU) {
                out.u32(cpu as u32).u32(0);
            }
            out.end_record(start, &[]);
            self.samples += 1;
        }
        self.kernel.emit(&rings);
    }
}

/// A link during whose every write the kernel takes this many samples.
struct Link<'a>(Vec<u8>, &'a std::cell::RefCell<Load>, u64);

impl Write for Link<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.borrow_mut().produce(self.2);
        self.0.write(&bytes[..bytes.len().min(4096)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct UntilDone<'a>(Recorder<'a>, &'a std::cell::RefCell<Load>);

impl Consumer for UntilDone<'_> {
    fn sink(&mut self) -> &mut dyn Sink {
        &mut self.0
    }

    fn next_wake(&mut self) -> (u64, Watch) {
        self.1.borrow_mut().produce(100);
        (crate::sys::now(), Watch::NONE)
    }

    fn wake(&mut self, _: Watch) -> Demand {
        match self.1.borrow().samples {
            ALL_SAMPLES => Demand::Stop,
            _ => Demand::Records,
        }
    }

    fn end_round(&mut self) -> Result<()> {
        self.0.end_round()
    }
}

fn open_session(kernel: &'static Fake, cpus: u64) -> Session {
    let mut events = Events::default();
    events.add("task-clock").unwrap();
    // The tests' process is busy, so that a rate of eprof's choice would be lowered.
    events.sample_all(Sampling { rate: Rate::Frequency(997), stacks: None });
    let own = std::process::id() as i32;
    let targets = Targets { tids: vec![own], cpus: (0..cpus as i32).collect(), ..Targets::default() };
    Session::open(kernel, Options { targets, events, ring_pages: Some(16), ..Options::default() }).unwrap()
}

/// Returns each process's weight in samples, the samples that were written, and those that were lost.
fn record_session(cpus: u64, samples_per_write: u64) -> (Vec<u64>, u64, u64) {
    crate::sys::fake::set_budget(Some(4 << 20));
    let kernel = Fake { fires: false, ..Fake::new(|_, _, _| None) }.leak();
    let mut session = open_session(kernel, cpus);
    let load = std::cell::RefCell::new(Load { kernel, cpus, samples: 0 });
    let mut link = Link(Vec::new(), &load, samples_per_write);
    let mut consumer = UntilDone(recorder(&mut link, WITH_NAMES, u64::MAX), &load);
    assert_eq!(event::run(&mut session, &mut consumer), Ok(End::Stopped));
    consumer.0.finish().unwrap();
    let samples = consumer.0.totals().samples;
    drop(consumer);
    let (processes, lost) = rows(&link.0, &[SortKey::Comm]);
    (processes.values().map(|weight| weight / session.events[0].attr.period).collect(), samples, lost)
}

fn cpu_counts() -> std::ops::RangeInclusive<u64> {
    1..=crate::capture::target::online_cpus().len().min(2) as u64
}

#[test]
fn a_session_behind_a_fast_link_loses_nothing() {
    for cpus in cpu_counts() {
        assert_eq!(record_session(cpus, 10), (vec![SAMPLES_PER_PROCESS; 6], ALL_SAMPLES, 0));
    }
}

#[test]
fn behind_a_slow_link_samples_are_thinned_counted_and_weighed() {
    for cpus in cpu_counts() {
        // A write takes 128 samples at most.
        let (weights, samples, lost) = record_session(cpus, 400);
        assert!(samples < ALL_SAMPLES * 2 / 3 && samples + lost == ALL_SAMPLES, "{samples} {lost}");
        assert!(
            weights.len() == 6 && weights.iter().all(|weight| weight.abs_diff(SAMPLES_PER_PROCESS) < 100),
            "{weights:?}"
        );
    }
}

#[test]
fn a_session_whose_events_cannot_start_says_so() {
    let kernel = Fake { enable_error: Some(libc::EACCES), ..Fake::new(|_, _, _| None) }.leak();
    let error = event::Source::start(
        &mut open_session(kernel, 1),
        &mut recorder(&mut Vec::new(), WITH_NAMES, u64::MAX),
    );
    assert!(error.unwrap_err().to_string().starts_with("cannot start an event: Permission denied"));
}
