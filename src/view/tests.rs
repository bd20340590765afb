use super::*;
use crate::data::reader::Reader;
use crate::data::Sink;
use crate::model::{Model, Sources};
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
            out.extend(
                describe(&profile.model).bytes().chain(folded(&profile, 0, &Filter::default(), "").bytes()),
            );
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
