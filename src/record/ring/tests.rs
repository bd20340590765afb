//! Rings that the recorder writes from made-up records, read back.

use super::place::choose_half;
use super::*;
use crate::event::attr::field;
use crate::event::{Attr, Body, Inode, Mmap, Mode, Note, Sample, Status, Task};
use crate::format::blocks::tests::read;
use crate::format::blocks::{BlockLimits, Packer};
use crate::format::Encoder;
use crate::machine::{Machine, Origin};
use crate::record::{Content, Recorder, Spool};
use crate::resolve::Sources;
use crate::sys::ENDIAN;
use crate::testing::board::{program, Board};
use crate::testing::{Scratch, Take};
use std::path::Path;

const KEEP: Keep = Keep { bytes: 64 << 10, time: 0, syncs: false, is_forced: false };

/// A daemon that starts first, and one short process in each round. Their IDs are used again and again.
fn record(ring: &Ring, rounds: u64, after_round: &mut dyn FnMut(u64)) -> u64 {
    let (mut output, sources) = (ring, Sources { files: Box::new(Board::default()), ..Sources::default() });
    let mut spool = Spool::new(Encoder::new(ENDIAN, false), &mut output, "it", u64::MAX);
    let limits = BlockLimits { bytes: 8 << 10, time: u64::MAX, alignment: 1 };
    spool.pack(Packer::new(ring.run(), limits, 0), true);
    let content = Content { names: true, unwinds: false, labels: None };
    let mut recorder = Recorder::new(Machine::new(ENDIAN, Origin::Live), sources, spool, content);
    recorder.take(Body::Note(Note::Facts(b"arch=x86_64\n")));
    let attr = Attr { period: 1, sample_type: field::IP | field::TID | field::TIME, ..Attr::default() };
    recorder.take(Body::Attr { attr, ids: &[] });
    let in_main = program().offset_of(program().symtab().unwrap().find(b"main").unwrap().value).unwrap();
    let start = |recorder: &mut Recorder, pid: u32, name: &str, number: u64| {
        let (path, inode) = (format!("/bin/{name}"), Inode { major: 1, minor: 1, number });
        recorder.take(Body::Comm { pid, tid: pid, name: name.as_bytes(), is_exec: true });
        let map =
            Mmap { mode: Mode::User, pid, length: 1 << 20, inode, path: path.as_bytes(), ..Mmap::default() };
        recorder.take(Body::Mmap(map));
    };
    start(&mut recorder, 1, "daemon", u64::MAX);
    for round in 0..rounds {
        let pid = 2 + round as u32 % 5;
        let task = Task { pid, parent_pid: 1, tid: pid, parent_tid: 1 };
        recorder.take(Body::Fork { task, copies_maps: true });
        start(&mut recorder, pid, &format!("app{round}"), round);
        for (pid, mode, ip) in
            [(pid, Mode::User, in_main), (1, Mode::User, in_main), (1, Mode::Kernel, 0xc000_0210)]
        {
            recorder.take_sample(Sample {
                mode,
                ip,
                pid,
                tid: pid,
                time: round,
                period: 1,
                ..Sample::default()
            });
        }
        recorder.take(Body::Exit(task));
        recorder.take(Body::Note(Note::Status(Status::default())));
        recorder.end_round().unwrap();
        after_round(round);
    }
    recorder.totals().written_bytes
}

/// The rounds that a ring holds, which must be all from the first on, each rightly named.
fn rounds_in(path: &Path) -> std::ops::Range<u64> {
    let lines = read(&std::fs::read(path).unwrap()).unwrap().0;
    let first: u64 = lines[0].split(' ').next().unwrap().parse().unwrap();
    for (round, lines) in (first..).zip(lines.chunks(3)) {
        let expected = [
            format!("app{round} app{round}:main"),
            "daemon daemon:main".into(),
            "daemon [kernel]:vfs_read".into(),
        ];
        assert_eq!(lines, expected.map(|line| format!("{round} {line}")));
    }
    first..first + lines.len() as u64 / 3
}

#[test]
fn after_any_write_the_ring_holds_the_newest_part_with_all_its_names() {
    let scratch = Scratch::new();
    let path = scratch.path().join("ring");
    let written = record(&Ring::open(&path, KEEP, 1).unwrap(), 1200, &mut |round| {
        if round % 13 == 0 {
            let kept = rounds_in(&path);
            assert!(kept.end == round + 1 && kept.start <= round.saturating_sub(100), "{round} {kept:?}");
            assert!(!read(&std::fs::read(&path).unwrap()).unwrap().1.contains("damaged"), "{round}");
        }
    });
    assert!(written > 4 * KEEP.bytes && path.metadata().unwrap().len() <= KEEP.bytes);
}

#[test]
fn snapshots_are_whole_and_only_the_newest_stay() {
    let scratch = Scratch::new();
    let path = scratch.path().join("ring");
    let (ring, mut snapshots) = (Ring::open(&path, KEEP, 1).unwrap(), Snapshots::new(path.clone(), 2));
    record(&ring, 500, &mut |round| {
        if round % 100 == 50 {
            snapshots.begin(&ring, "a test");
            snapshots.step(&ring);
            let copy = scratch.path().join(format!("ring.snapshot-{}", round / 100 + 1));
            assert_eq!(rounds_in(&copy), rounds_in(&path));
            assert_eq!(read(&std::fs::read(copy).unwrap()).unwrap().1, "");
        }
    });
    let mut names: Vec<_> =
        scratch.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["ring", "ring.snapshot-4", "ring.snapshot-5"]);
}

#[test]
fn the_last_boots_ring_outlives_restarts_and_empty_runs() {
    let scratch = Scratch::new();
    let (path, old) = (scratch.path().join("ring"), scratch.path().join("ring.old"));
    // Each run is known by its number of rounds.
    for (boot, rounds, in_old) in
        [(1, 1, 0), (1, 2, 1), (2, 3, 2), (2, 4, 2), (3, 0, 4), (4, 5, 4), (5, 6, 5)]
    {
        let ring = Ring::open(&path, KEEP, boot).unwrap();
        record(&ring, rounds, &mut |_| {});
        // Closing would not do: a child that another test is starting may hold a copy of the descriptor.
        nix::fcntl::Flock::lock(ring.file, nix::fcntl::FlockArg::LockExclusive).unwrap().unlock().unwrap();
        assert_eq!(if old.exists() { rounds_in(&old).end } else { 0 }, in_old, "{boot} {rounds}");
    }
}

#[test]
fn a_ring_with_a_torn_start_is_kept_and_one_in_use_is_refused() {
    let scratch = Scratch::new();
    let path = scratch.path().join("ring");
    let ring = Ring::open(&path, KEEP, 1).unwrap();
    record(&ring, 2000, &mut |_| {});
    assert!(Ring::open(&path, KEEP, 1).err().unwrap().to_string().contains("another eprof"));
    ring.file.write_all_at(b"torn", LABEL_BYTES + 4).unwrap();
    // A child that another test is starting may hold a copy of the descriptor for a moment.
    let torn = std::fs::read(&path).unwrap();
    std::fs::remove_file(&path).and_then(|()| std::fs::write(&path, &torn)).unwrap();
    Ring::open(&path, KEEP, 2).unwrap();
    assert!(std::fs::read(scratch.path().join("ring.old")).unwrap() == torn);
}

#[test]
fn a_device_takes_turns_with_its_halves_and_a_strangers_is_refused() {
    let scratch = Scratch::new();
    let path = scratch.path().join("device");
    let open = |keep: Keep, boot| {
        let file = File::options().read(true).write(true).open(&path)?;
        let mut label = Label {
            run: boot,
            boot,
            kept_time: u32::MAX,
            size: keep.bytes - LABEL_BYTES,
            ..Label::default()
        };
        let base = choose_half(&file, "it", &keep, &mut label)?;
        file.write_all_at(&label.encode(), base)?;
        let (name, head, used, pass_began) = Default::default();
        io::Result::Ok(Ring {
            file,
            name,
            is_device: true,
            is_in_memory: false,
            keep,
            label,
            base,
            head,
            used,
            pass_began,
        })
    };
    let mut content = vec![0xff; 1 << 20];
    for mark in [1080, 0x10040, (512 << 10) + 5] {
        content[mark] = b'S';
        std::fs::write(&path, &content).unwrap();
        assert!(open(KEEP, 1).err().unwrap().to_string().contains("--force"));
        assert!(std::fs::read(&path).unwrap() == content);
        content[mark] = 0xff;
    }
    assert!(open(Keep { bytes: 516 << 10, ..KEEP }, 1).err().unwrap().to_string().contains("--keep 512K"));
    for (boot, base) in [(1, 0), (2, 512 << 10), (3, 0), (4, 512 << 10)] {
        let ring = open(Keep { is_forced: boot == 1, ..KEEP }, boot).unwrap();
        record(&ring, 10 - u64::from(boot), &mut |_| {});
        assert_eq!((ring.base, rounds_in(&path).end), (base, 10 - u64::from(boot)));
    }
    assert_eq!(open(KEEP, 4).unwrap().base, 512 << 10, "a restart spares the last boot's");
    File::options().write(true).open(&path).unwrap().write_all_at(b"torn", 100).unwrap();
    assert!(open(KEEP, 5).is_ok(), "one label is enough to know the device by");
}
