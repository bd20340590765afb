use super::*;
use crate::event::attr::{field, kind};
use crate::event::{fact, Attr, Body, PackedLayout, Record, Sample, Sink};
use crate::event::{FileNumber, Mode};
use crate::format::reader::Reader;
use crate::format::record::{self, misc};
use crate::model::{Model, Sources};
use crate::sys::ENDIAN;
use crate::testing::Take;
use crate::testing::{recordings, Random};

fn read<S: Sink>(bytes: &[u8], make: impl FnOnce(Model) -> S) -> Option<S> {
    let mut reader =
        Reader::open(Box::new(std::io::Cursor::new(bytes.to_vec())), None, String::new()).ok()?;
    let mut sink = make(Model::new(Sources::default(), reader.endian(), false));
    reader.read_all(&mut sink).ok()?;
    Some(sink)
}

fn profile(bytes: &[u8]) -> Option<Profile> {
    read(bytes, |model| Profile::new(model, ThreadKeys { pid: true, tid: true, cpu: true }))
}

#[test]
fn every_view_survives_mutated_recordings_in_little_memory() {
    let originals: Vec<_> = recordings().collect();
    let layout = |tree| Layout {
        keys: SortKey::DEFAULT.to_vec(),
        filter: Filter::default(),
        shows_samples: true,
        shows_children: true,
        tree,
    };
    for seed in 0..1500 {
        let bytes = Random(seed).mutate(&originals[seed as usize % 3].1);
        crate::sys::fake::take_largest_allocation();
        let mut out = Vec::new();
        read(&bytes, |model| Script::new(model, Fields::default(), Filter::default(), &mut out));
        if let Some(mut profile) = profile(&bytes) {
            profile.add_idle_time();
            report(&profile, &layout(Some([Order::Caller, Order::Callee][seed as usize % 2])), &mut out)
                .unwrap();
            out.extend(describe(&profile.model).bytes());
            folded(&profile, 0, &Filter::default(), &mut out).unwrap();
            out.extend(Top::new(SortKey::DEFAULT.to_vec(), Filter::default()).plain(&profile, 5).bytes());
        }
        assert!(
            out.iter().all(|&byte| byte >= b' ' || b"\n\t".contains(&byte)),
            "seed {seed}: a name reached the terminal unescaped"
        );
        assert!(crate::sys::fake::take_largest_allocation() <= 2 << 20, "seed {seed}");
    }
}

#[test]
fn counts_decay_until_their_rows_go() {
    let mut profile = profile(&recordings().next().unwrap().1).unwrap();
    let total = |profile: &Profile| profile.entries(0).map(|(_, entry)| entry.count.weight).sum::<u64>();
    let (before, top) = (total(&profile), Top::new(SortKey::DEFAULT.to_vec(), Filter::default()));
    profile.decay();
    assert!((before / 2).abs_diff(total(&profile)) < 100);
    (0..4).for_each(|_| profile.decay());
    assert!(top.plain(&profile, 9).contains("No recent samples"));
}

#[test]
fn a_full_screen_fits_any_terminal_on_any_page() {
    let profile = profile(&recordings().next().unwrap().1).unwrap();
    let mut top = Top::new(SortKey::DEFAULT.to_vec(), Filter::default());
    let mut random = Random(1);
    for _ in 0..2000 {
        let size = (1 + random.below(100) as usize, 1 + random.below(30) as usize);
        top.press(&[b"jjjjks\r\r/hce\x1b\x7fx"[random.below(15) as usize]], 1);
        let (lines, highlighted) = top.full(&profile, size);
        assert_eq!(lines.len(), size.1);
        Screen::default().update(&lines, highlighted, size);
    }
}

#[test]
fn a_recursive_function_counts_once_among_children() {
    let profile = profile(&recordings().next().unwrap().1).unwrap();
    let table = rows::Table::new(&profile, 0, &[SortKey::Symbol], true, &Filter::default(), usize::MAX);
    let children = |name: &str| table.rows.iter().find(|row| row.cells[0] == name).unwrap().with_children;
    assert!(children("[.] recurse") > 0 && children("[.] recurse") <= children("[.] recursion"));
    assert_eq!(table.rows.iter().map(|row| row.own).sum::<u64>(), table.total);
}

fn clock_profile(sample_type: u64) -> (Profile, Attr) {
    let mut model = Model::new(Sources::default(), ENDIAN, false);
    model.facts.set(fact::WHOLE_CPUS, b"2");
    let mut profile = Profile::new(model, ThreadKeys { pid: true, tid: true, cpu: true });
    let attr = Attr { kind: kind::SOFTWARE, period: 1000, sample_type, ..Attr::default() };
    profile.take(Body::Attr { attr, ids: &[] });
    (profile, attr)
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
    assert!(bulk.samples(samples()).is_ok());
    let (mut rest, mut sample) = (samples(), Sample::default());
    while rest.next_into(&mut sample).is_some() {
        single.take_sample(sample);
    }
    let [bulk, single] = [bulk, single].map(|mut profile| {
        profile.model.idle.settle(2 * time);
        profile.add_idle_time();
        let counts = profile
            .entries(0)
            .map(|(_, entry)| (entry.tid, entry.cpu, entry.count.weight, entry.count.samples));
        (counts.collect::<Vec<_>>(), profile.samples.clone())
    });
    assert!(bulk.0.len() > 500);
    assert_eq!(bulk, single);
}

#[test]
fn names_and_addresses_of_processes_that_are_gone_are_forgotten() {
    let (mut profile, _) = clock_profile(field::IP | field::TID);
    for round in 0..30_000u32 {
        let (pid, name) = (1 + round % 300, format!("job-{round}"));
        profile.take(Body::Comm { pid, tid: pid, name: name.as_bytes(), is_exec: true });
        profile.take_sample(Sample {
            mode: Mode::User,
            ip: round.into(),
            pid,
            tid: pid,
            ..Sample::default()
        });
        if round % 100 == 0 {
            profile.decay();
            for (_, entry) in profile.entries(0) {
                let number: u32 = std::str::from_utf8(&profile.model.processes.comm(entry.comm)[4..])
                    .unwrap()
                    .parse()
                    .unwrap();
                assert!(1 + number % 300 == entry.pid && number + 500 >= round, "{number} {round}");
                assert_eq!(profile.model.frame(entry.frames[0]).start, number.into());
                assert!(entry.comm < 2000 && entry.frames[0] < 2000, "{round}");
            }
        }
    }
}

#[test]
fn past_the_memory_budget_samples_are_counted_as_lost() {
    crate::sys::fake::set_budget(Some(1 << 20));
    let (mut profile, _) = clock_profile(field::IP | field::TID);
    for ip in 0..200_000 {
        profile.take_sample(Sample { mode: Mode::User, ip, pid: 1, tid: 1, ..Sample::default() });
    }
    assert!((5000..30_000).contains(&profile.entry_count()), "{}", profile.entry_count());
    assert_eq!(profile.samples[0] + profile.model.lost(), 200_000);
}

/// Each process has a name, a file and JIT code of its own, as eprof records them.
fn run_short_process(sink: &mut dyn Sink, round: u32) {
    use crate::event::{Mmap, Note, Task};
    let (pid, file, name) = (2 + round, 10 + 2 * round, format!("job{round}"));
    let (path, compiled) = (format!("/tmp/{name}"), format!("compiled{round}"));
    let map = Mmap { mode: Mode::User, pid, tid: pid, length: 0x1000, ..Mmap::default() };
    for item in [
        Body::Comm { pid, tid: pid, name: name.as_bytes(), is_exec: true },
        Body::Mmap(Mmap { path: path.as_bytes(), file: FileNumber(file), ..map }),
        Body::Mmap(Mmap { path: b"//anon", start: 0x1000, ..map }),
        Body::Note(Note::Symbol { file: FileNumber(file), start: 0, size: 0x1000, name: name.as_bytes() }),
        Body::Note(Note::File { file: FileNumber(file + 1), jit_pid: pid, unnamed_code: 0, identity: &[] }),
        Body::Note(Note::Symbol {
            file: FileNumber(file + 1),
            start: 0x1000,
            size: 0x1000,
            name: compiled.as_bytes(),
        }),
    ] {
        sink.take(item);
    }
    for ip in [0x10, 0x1010] {
        sink.take_sample(Sample { mode: Mode::User, ip, pid, tid: pid, ..Sample::default() });
    }
    sink.take(Body::Exit(Task { pid, parent_pid: 1, tid: pid, parent_tid: 1 }));
    sink.take(Body::Note(Note::Forget(FileNumber(file))));
}

fn recorded_model() -> Model {
    let mut model = Model::new(Sources::default(), ENDIAN, false);
    model.apply(&Record::new(0, Body::Note(crate::event::Note::Facts(b"arch=ppc\n"))));
    model.apply(&Record::new(0, Body::Attr { attr: Attr::default(), ids: &[] }));
    model
}

fn assert_small(model: &Model) {
    assert!(model.dsos.len() < 3000 && model.frames.len() < 3000 && model.names.count() < 9000);
}

#[test]
fn script_forgets_the_files_and_jit_code_of_processes_that_are_gone() {
    let mut out = Vec::new();
    let mut script =
        Script::new(recorded_model(), "comm,ip,sym".parse().unwrap(), Filter::default(), &mut out);
    (0..10_000).for_each(|round| run_short_process(&mut script, round));
    assert_small(&script.model);
    let text = String::from_utf8(out).unwrap();
    let expected =
        (0..10_000).flat_map(|n| [format!("job{n} 10 job{n}"), format!("job{n} 1010 compiled{n}")]);
    assert!(text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).eq(expected));
}

#[test]
fn top_forgets_them_too_but_not_while_they_have_rows() {
    let mut profile = Profile::new(recorded_model(), ThreadKeys::default());
    for round in 0..10_000 {
        run_short_process(&mut profile, round);
        if round % 100 == 99 {
            for (_, entry) in profile.entries(0) {
                let job = crate::text::escape(profile.model.processes.comm(entry.comm));
                let label = profile.model.label(entry.frames[0]);
                assert!(label == job || label == job.replace("job", "compiled"), "{job} {label}");
            }
            profile.decay();
        }
    }
    assert_small(&profile.model);
}
