//! Choosing what to look at, the tree of processes, and moving about in `top`.

use crate::analysis::{Filter, Profiler, Selection, Shape, SortKey, TimeRange};
use crate::event::{Body, Note, Task, MILLISECOND, SECOND};
use crate::testing::story::{Story, PID};
use crate::view::*;

fn text(view: impl Fn(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut out = Vec::new();
    view(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Its lines that are no comment, with single spaces.
fn rows(text: &str) -> Vec<String> {
    let rows = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// A second of `parse` on CPU 0, and then one of `pack` in a thread with a name of its own on CPU 1.
fn two_threads(selection: Selection) -> Profiler {
    let mut story = Story::new("the command", |profile| profile.select_by(selection));
    story.map("/bin/app", 1, "main parse pack.isra.0");
    story.map("/lib/libc.so", 2, "copy");
    story.run("main;parse", 600);
    story.run("main;parse;parse;copy", 400);
    story.tell(Body::Comm { pid: PID, tid: 6, name: b"worker", is_exec: false });
    story.cpu = 1;
    story.run_in((PID, 6), "pack.isra.0", 900);
    story.run_in((PID, 6), "pack.isra.0;copy", 100);
    story.profile
}

fn layout(filter: Filter) -> Layout {
    Layout { keys: vec![SortKey::Symbol], filter, shows_samples: false, shows_children: false, tree: None }
}

fn chosen(choose: impl Fn(&mut Selection, &mut Filter)) -> String {
    let (mut selection, mut filter) = Default::default();
    choose(&mut selection, &mut filter);
    let (profile, layout) = (two_threads(selection), layout(filter));
    rows(&text(|out| report(&profile, &layout, out))).join(", ").replace("[.] ", "")
}

#[test]
fn times_and_cpus_narrow_the_whole_and_the_rest_keep_it() {
    let during = |range| vec![TimeRange::parse(range).unwrap()];
    assert_eq!(chosen(|selection, _| selection.times = during("+0.5005,+1")), "80.00% copy, 20.00% parse");
    assert_eq!(chosen(|selection, _| selection.times = during("101.9005,")), "100.00% copy");
    assert_eq!(chosen(|selection, _| selection.cpus = vec![1]), "90.00% pack.isra.0, 10.00% copy");
    assert_eq!(chosen(|_, filter| filter.tids = vec![6]), "45.00% pack.isra.0, 5.00% copy");
    assert_eq!(chosen(|_, filter| filter.pids = vec![6]), "");
    assert_eq!(chosen(|_, filter| filter.comms = vec![b"app".into()]), chosen(|_, _| ()));
    assert_eq!(chosen(|_, filter| filter.comms = vec![b"w*r".into()]), "45.00% pack.isra.0, 5.00% copy");
    assert_eq!(chosen(|_, filter| filter.dsos = vec![b"lib?.*".into()]), "25.00% copy");
    assert_eq!(chosen(|_, filter| filter.symbols.add(b"pack,c*")), "45.00% pack.isra.0, 25.00% copy");

    let mut selection = Selection::default();
    selection.times = during("5,6");
    assert!(two_threads(selection)
        .check_selection()
        .unwrap_err()
        .to_string()
        .contains("from 100.000000 to 102.000000"));
}

#[test]
fn stacks_are_cut_at_a_function_and_turned_about() {
    let stacks = |callers_of: &str, callees_of: &str, shape| {
        let mut selection = Selection::default();
        for (symbols, name) in
            [(&mut selection.callers_of, callers_of), (&mut selection.callees_of, callees_of)]
        {
            name.split_terminator(',').for_each(|name| symbols.add(name.as_bytes()));
        }
        let profile = two_threads(selection);
        text(|out| folded(&profile, 0, &Filter::default(), shape, out))
    };
    let plain = Shape::default();
    assert_eq!(stacks("parse", "", plain), "app;main;parse 1000\n");
    assert_eq!(stacks("", "parse", plain), "app;parse 600\napp;parse;parse;copy 400\n");
    assert_eq!(stacks("copy", "main", plain), "app;main;parse;parse;copy 400\n");
    let turned = Shape { merges_threads: true, is_reversed: true };
    assert_eq!(stacks("copy", "", turned), "copy;parse;parse;main;app 400\ncopy;pack.isra.0;app 100\n");
    assert_eq!(chosen(|selection, _| selection.callees_of.add(b"pack")), "45.00% pack.isra.0, 5.00% copy");
}

#[test]
fn json_has_the_tables_numbers_and_whole_names() {
    let mut story = Story::of_command(MILLISECOND);
    story.map("/bin/app", 1, "a\"\x1b b");
    story.run("a\"\x1b", 3);
    story.run("b", 1);
    let layout = Layout { keys: vec![SortKey::Tid, SortKey::Symbol], ..layout(Filter::default()) };
    assert_eq!(
        text(|out| report_json(&story.profile, &layout, out)),
        r#"{"lost_samples": 0, "remarks": [], "events": [
{"event": "cpu-clock", "samples": 4, "weight": 4000000, "rows": [
  {"percent": 75.0000, "weight": 3000000, "samples": 3, "tid": 5, "thread": "app", "sym": "a\"\\x1b", "kernel": false},
  {"percent": 25.0000, "weight": 1000000, "samples": 1, "tid": 5, "thread": "app", "sym": "b", "kernel": false}]}]}
"#
    );
}

fn tree_story() -> Story {
    Story::new("the command", |profile| profile.count_by_process(Selection::default()))
}

#[test]
fn a_process_that_is_read_from_proc_before_its_fork_arrives_has_one_row() {
    let mut story = tree_story();
    story.run("", 10);
    story.exec(30, "sleep");
    story.time += SECOND;
    story.fork(PID, 30);
    story.exec(30, "sleep");
    story.time += SECOND;
    story.exit(30);
    let shown = rows(&text(|out| process_tree(&story.profile, &Filter::default(), out)));
    assert_eq!(shown[1..], ["1.010 1.000 0.000 0.000 0.0% 30 sleep"]);
}

#[test]
fn like_siblings_merge_and_long_commands_stay_apart() {
    let mut story = tree_story();
    let describe = |story: &mut Story, pid, command| {
        story.tell(Body::Note(Note::Process { pid, parent_pid: 1, command }))
    };
    describe(&mut story, PID, b"app\0a b");
    for round in 0..300 {
        // The IDs come again.
        let (shell, sed) = (10 + round % 7, 20 + round % 3);
        story.fork(PID, shell);
        story.fork(shell, sed);
        story.exec(sed, "sed");
        story.run_in((sed, sed), "", 2);
        story.exit(sed);
        story.run_in((shell, shell), "", 1);
        story.exit(shell);
    }
    for (pid, command, time) in [(30, b"sleep\x001", SECOND), (31, b"sleep\x002", 2 * SECOND)] {
        story.fork(PID, pid);
        story.exec(pid, "sleep");
        describe(&mut story, pid, command);
        story.time += time;
        story.exit(pid);
    }
    story.fork(PID, 40);
    story.exec(40, "daemon");
    story.run("", 100);
    story.exit(PID);
    let tree = |filter| text(|out| process_tree(&story.profile, &filter, out));
    let all = tree(Filter::default());
    assert_eq!(
        rows(&all),
        [
            "0.000 4.000 0.100 1.000 100.0% 5 app 'a b'",
            "0.000 0.900 0.300 0.900 90.0% 300 × app",
            "0.000 0.600 0.600 0.600 60.0% 300 × sed",
            "0.900 1.000 0.000 0.000 0.0% 30 sleep 1",
            "1.900 2.000 0.000 0.000 0.0% 31 sleep 2",
            "3.900 0.100+ 0.000 0.000 0.0% 40 daemon",
        ]
    );
    let column = |name| all.lines().find_map(|line| line.find(name)).unwrap();
    assert_eq!([column("300 × app"), column("300 × sed")], [column("app 'a") + 2, column("app 'a") + 4]);
    assert_eq!(
        rows(&tree(Filter { comms: vec![b"sed".into()], ..Filter::default() })),
        ["0.000 0.600 0.600 0.600 60.0% 300 × sed"]
    );
    assert_eq!(rows(&tree(Filter { least_share: 30_000_000, ..Filter::default() })).len(), 4);
}

#[test]
fn parents_in_a_circle_and_a_very_deep_chain_lose_no_time() {
    let mut story = tree_story();
    for (pid, parent_pid) in [(7, 8), (8, 7), (9, 9)] {
        story.tell(Body::Note(Note::Process { pid, parent_pid, command: &[b'0' + pid as u8] }));
        story.run_in((pid, pid), "", 1);
    }
    (100..50_000).for_each(|pid| story.fork(if pid == 100 { PID } else { pid - 1 }, pid));
    story.tell(Body::Exit(Task { pid: 49_999, tid: 3, parent_pid: 0, parent_tid: 0 }));
    story.run_in((49_999, 49_999), "", 1);
    let tree = text(|out| process_tree(&story.profile, &Filter::default(), out));
    assert_eq!(rows(&tree).iter().filter(|row| row.split(' ').nth(2) == Some("0.001")).count(), 4);
    assert!(tree.lines().all(|line| line.len() < 200) && story.time == 100 * SECOND + 4 * MILLISECOND);
}

#[test]
fn top_zooms_pages_and_keeps_the_symbol_on_a_narrow_screen() {
    let profile = two_threads(Selection::default());
    let mut top = Top::new(SortKey::DEFAULT.to_vec(), Filter::default());
    let mut press = |keys: &[u8], size: (usize, usize)| {
        top.press(keys, 1);
        let (lines, chosen) = top.full(&profile, size);
        let shown = lines.iter().enumerate().filter(|line| line.1.contains('%'));
        let mark = |(index, line): (usize, &String)| {
            format!("{}{line:.1$}", if chosen == Some(index) { "> " } else { "" }, size.0)
        };
        rows(&shown.map(mark).collect::<Vec<_>>().join("\n")).join(", ").replace("[.] ", "")
    };
    let (usual, short) = ((80, 24), (80, 8));
    press(b"", short);
    assert_eq!(press(b"\x1b[6~", short), "30.00% app app parse, > 20.00% app libc.so copy");
    assert_eq!(press(b"d", usual), "> 20.00% app libc.so copy, 5.00% worker libc.so copy");
    assert_eq!(press(b"t", usual), "> 20.00% app libc.so copy, 5.00% worker libc.so copy");
    assert_eq!(press(b"\x1b\x1b", short), "30.00% app app parse, > 20.00% app libc.so copy");
    assert_eq!(press(b"\x1b[F", short), "20.00% app libc.so copy, > 5.00% worker libc.so copy");
    assert_eq!(press(b"/PACK\r", (40, 24)), "> 45.00% worker pack.isra.0");
    assert!(press(b"\x1b[C", (40, 24)).starts_with("> 45.00% worker app "));
    assert_eq!(press(b"\x1b[C\x1b[C", (40, 24)), "> 45.00% app pack.isra.0");
}
