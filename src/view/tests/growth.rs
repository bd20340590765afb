//! Profiles that are large, or oddly named, in one way.

use crate::analysis::{Filter, Order, Profiler, Settings, SortKey, Table};
use crate::event::attr::field;
use crate::event::{Attr, Body, FileNumber, Mmap, Mode, Note, Sample, CONTEXT_USER};
use crate::sys::fake::take_largest_allocation;
use crate::testing::{resolver, Random, Take};
use crate::view::tree::{TreeBudget, MOST_TREE_BYTES, OMITTED_LABEL};
use crate::view::*;

const PID: u32 = 5;
const FILE: FileNumber = FileNumber(9);
const FUNCTION_BYTES: u64 = 16;

/// One process, with a function for each name.
struct Program(Profiler);

impl Program {
    fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Program {
        let settings = Settings { wants_stacks: true, ..Settings::default() };
        let mut program = Program(Profiler::new(resolver(crate::arch::Endian::Little), settings));
        program.apply(Body::Note(Note::Facts(b"arch=armv7l\nunwound=1\nhostname=<title>1#1 \n")));
        program.add_event();
        program.name_thread("app");

        program.apply(Body::Mmap(Mmap {
            mode: Mode::User,
            pid: PID,
            length: 1 << 30,
            file: FILE,
            path: b"/bin/app",
            ..Mmap::default()
        }));
        for (name, index) in names.into_iter().zip(0..) {
            let (start, size) = (index * FUNCTION_BYTES, FUNCTION_BYTES as u32);
            program.apply(Body::Note(Note::Symbol {
                file: FILE,
                start,
                size,
                name: name.as_ref().as_bytes(),
            }));
        }
        program
    }

    fn numbered(functions: u64) -> Program {
        Program::new((0..functions).map(|index| format!("function_{index}")))
    }

    fn apply(&mut self, item: Body) {
        self.0.take(item);
    }

    fn add_event(&mut self) {
        self.apply(Body::Attr {
            attr: Attr { period: 1, sample_type: field::CALLCHAIN, ..Attr::default() },
            ids: &[],
        });
    }

    fn name_thread(&mut self, name: &str) {
        self.apply(Body::Comm { pid: PID, tid: PID, name: name.as_bytes(), is_exec: false });
    }

    /// Of the last event; leaf first.
    fn sample(&mut self, functions: impl IntoIterator<Item = u64>) {
        let addresses = functions.into_iter().map(|index| index * FUNCTION_BYTES + 4);
        let chain: Vec<u8> = [CONTEXT_USER].into_iter().chain(addresses).flat_map(u64::to_le_bytes).collect();
        let event = self.0.run().events.len() - 1;
        let sample = Sample {
            mode: Mode::User,
            event,
            pid: PID,
            tid: PID,
            period: 1,
            chain: &chain,
            ..Sample::default()
        };
        self.0.take_sample(sample);
    }

    fn with_random_stacks(functions: u64, stacks: usize, depth: usize) -> Program {
        let (mut program, mut random) = (Program::numbered(functions), Random(1));
        (0..stacks).for_each(|_| program.sample((0..depth).map(|_| random.below(functions))));
        program
    }

    fn report(&self, tree: Option<Order>) -> String {
        let (keys, filter) = (SortKey::DEFAULT.to_vec(), Filter::default());
        let mut out = Vec::new();
        report(&self.0, &Layout { keys, filter, shows_samples: false, shows_children: true, tree }, &mut out)
            .unwrap();
        String::from_utf8(out).unwrap()
    }
}

fn rows_of(report: &str) -> Vec<&str> {
    report.lines().filter(|line| line.contains(" [.] ")).collect()
}

#[test]
fn trees_of_deep_stacks_stay_within_their_limit_and_say_so() {
    let program = Program::with_random_stacks(300, 20, 600);
    let flat = program.report(None);
    for order in [Order::Caller, Order::Callee] {
        let text = program.report(Some(order));
        assert!(text.len() <= MOST_TREE_BYTES + 2 * flat.len(), "{}", text.len());
        assert_eq!(rows_of(&text), rows_of(&flat));
        let shortened =
            text.split(" [.] ").filter(|tree| tree.contains(&format!("  {OMITTED_LABEL}\n"))).count();
        assert!(shortened > 0 && text.contains(&format!("# Shortened trees: {shortened}. ")));
    }
}

#[test]
fn a_tree_that_is_too_large_keeps_every_branch_and_its_share() {
    let mut program = Program::numbered(102);
    (2..102).for_each(|caller| program.sample([0, caller].into_iter().chain([1; 1000])));
    let mut table = Table::new(
        &program.0,
        &program.0.entries_by_event()[0],
        &[SortKey::Symbol],
        false,
        &Filter::default(),
        1,
    );
    let row = table.rows.remove(0);
    let lines = TreeBudget::default().draw(&mut table, &row, Order::Callee, "");
    assert!(lines.concat().len() <= 1 << 20);
    assert_eq!(lines.iter().filter(|line| line.contains("--1.00%--")).count(), 100);
    assert_eq!(lines.iter().filter(|line| line.ends_with(OMITTED_LABEL)).count(), 100);
}

#[test]
fn a_deep_tree_that_fits_is_whole() {
    let mut program = Program::numbered(2);
    program.sample([0].into_iter().chain([1; 2000]));
    let text = program.report(Some(Order::Callee));
    assert_eq!(text.lines().filter(|line| line.ends_with("function_1")).count(), 1 + 2 * 2000);
    assert!(!text.contains(OMITTED_LABEL));
}

#[test]
fn each_of_many_events_gets_its_own_rows() {
    let mut program = Program::numbered(300);
    for function in 0..300 {
        program.sample([function]);
        program.add_event();
    }
    let text = program.report(None);
    let expected: Vec<_> = (0..300)
        .map(|index| format!("   100.00%   100.00%  app      app            [.] function_{index}"))
        .collect();
    assert_eq!(rows_of(&text), expected);
}

#[test]
fn rows_show_a_huge_name_whole_without_each_keeping_it() {
    let name = "é".repeat(10_000);
    let mut program = Program::new([&name]);
    for thread in 0..20 {
        program.name_thread(&thread.to_string());
        program.sample([0]);
    }
    let table = Table::new(
        &program.0,
        &program.0.entries_by_event()[0],
        &SortKey::DEFAULT,
        true,
        &Filter::default(),
        usize::MAX,
    );
    assert!(table.rows.iter().all(|row| row.cells.concat().chars().count() < 1100));
    assert_eq!(program.report(None).lines().filter(|line| line.ends_with(&name)).count(), 20);
}

#[test]
fn folded_stacks_are_written_without_being_held() {
    let mut program = Program::new(["A".repeat(10_000)]);
    (1..=30).for_each(|depth| program.sample(vec![0; depth]));
    let mut out = Vec::with_capacity(5 << 20);
    take_largest_allocation();
    folded(&program.0, 0, &Filter::default(), Default::default(), &mut out).unwrap();
    assert!(take_largest_allocation() < 50_000);
    assert_eq!(out.len(), (1..=30).map(|depth| "app 1\n".len() + depth * 10_001).sum::<usize>());
}

#[test]
fn a_folded_threads_name_is_no_annotation() {
    let (mut program, mut out) = (Program::new(["a 5\u{a0}"]), Vec::new());
    program.name_thread("x_[k]");
    program.sample([0]);
    folded(&program.0, 0, &Filter::default(), Default::default(), &mut out).unwrap();
    assert_eq!(out, b"x-[k];a 5_ 1\n");
}

#[cfg(feature = "pc")]
mod pictures {
    use super::*;
    use crate::analysis::flame::{MOST_BOXES, MOST_LEVELS};
    use std::collections::BTreeMap;

    struct Drawn {
        name: String,
        text: String,
        count: u64,
        level: usize,
    }

    fn draw(program: &Program) -> (String, Vec<Drawn>) {
        let mut out = Vec::new();
        flame_graph(&program.0, 0, &Filter::default(), Default::default(), &mut out).unwrap();
        let svg = String::from_utf8(out).unwrap();
        let plain = |xml: &str| {
            assert!(!xml.contains(['<', '>']), "{xml}");
            xml.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
        };
        let parse = |group: &str| {
            let (title, rest) = group.split_once("</title>")?;
            let (name, figures) = title.rsplit_once(" (")?;
            let count = figures.split_once(" samples")?.0.replace(',', "").parse().ok()?;
            let text = plain(rest.split_once("</text>")?.0.rsplit_once("\">")?.1);
            let y = rest.split_once(" y=\"")?.1.split_once('"')?.0.parse::<usize>().ok()?;
            Some(Drawn { name: plain(name), text, count, level: y / 16 })
        };
        let mut boxes: Vec<Drawn> =
            svg.split("<g><title>").skip(1).map(|group| parse(group).unwrap()).collect();
        let root = boxes.iter().map(|drawn| drawn.level).max().unwrap();
        boxes.iter_mut().for_each(|drawn| drawn.level = root - drawn.level);
        (svg, boxes)
    }

    #[test]
    fn names_come_out_as_they_are() {
        const PARTS: [&str; 16] = [
            "a", " ", "5", ".", ";", "#", "_[k]", "\u{a0}", "\u{2003}", "-", "<title>", "</text>", "&amp;",
            "\"", "[cut]", "(",
        ];
        let mut random = Random(1);
        let mut names =
            vec!["a 5\u{a0}".to_owned(), "x_[k]".to_owned(), "# a".to_owned(), "A".repeat(30_000)];
        names.extend(
            (0..300).map(|_| (0..=random.below(4)).map(|_| PARTS[random.below(16) as usize]).collect()),
        );
        names.sort();
        names.dedup();
        let (mut program, mut expected) = (Program::new(&names), BTreeMap::new());
        for (name, index) in names.iter().zip(0..) {
            program.name_thread(name);
            (0..3).for_each(|_| program.sample([index]));
            (0..4).for_each(|_| program.sample([index, index]));
            expected.extend([((1, name.clone()), 7), ((2, name.clone()), 7), ((3, name.clone()), 4)]);
        }
        expected.insert((0, "all".to_owned()), 7 * names.len() as u64);
        let (svg, boxes) = draw(&program);
        assert!(!svg.contains("left out") && boxes.len() == expected.len());
        let found: BTreeMap<_, _> =
            boxes.into_iter().map(|drawn| ((drawn.level, drawn.name), drawn.count)).collect();
        assert_eq!(found, expected);
    }

    #[test]
    fn a_box_shows_as_much_of_its_name_as_fits() {
        let mut program = Program::new(["a;b 5", &"<".repeat(500)]);
        program.name_thread("x_[k]");
        program.sample([1, 0]);
        let mut boxes = draw(&program).1;
        boxes.sort_by_key(|drawn| drawn.level);
        let texts: Vec<_> = boxes.iter().map(|drawn| &drawn.text[..]).collect();
        assert_eq!(texts, ["", "x_[k]", "a;b 5", &("<".repeat(167) + "..")]);
    }

    /// No stack of these programs is drawn whole, so each sample is in just one box of omissions.
    fn assert_is_small_and_true(program: &Program) {
        let ((svg, boxes), samples) = (draw(program), program.0.total_samples());
        assert!(svg.len() < 6 << 20 && svg.contains("left out"), "{}", svg.len());
        let (omitted, named): (Vec<_>, Vec<_>) = boxes.iter().partition(|drawn| drawn.name == OMITTED_LABEL);
        assert!(named.len() <= MOST_BOXES && named.iter().all(|drawn| drawn.level <= MOST_LEVELS));
        assert_eq!(omitted.iter().map(|drawn| drawn.count).sum::<u64>(), samples);
        assert!(named.iter().filter(|drawn| drawn.level <= 1).map(|drawn| drawn.count).eq([samples; 2]));
    }

    #[test]
    fn many_boxes_many_levels_and_huge_names_leave_a_picture_small_and_its_counts_true() {
        assert_is_small_and_true(&Program::with_random_stacks(20, 100, 500));
        assert_is_small_and_true(&Program::with_random_stacks(20, 2, 5000));
        let mut program = Program::new(["&".repeat(30_000)]);
        program.sample([0; 500]);
        assert_is_small_and_true(&program);
    }

    #[test]
    fn the_widest_boxes_are_the_ones_that_stay() {
        let mut program = Program::with_random_stacks(20, 100, 500);
        program.name_thread("hot");
        (0..2).for_each(|_| program.sample([0; 800]));
        let deepest = draw(&program).1.into_iter().max_by_key(|drawn| drawn.level).unwrap();
        assert_eq!((&deepest.name[..], deepest.count, deepest.level), ("function_0", 2, 801));
    }
}
