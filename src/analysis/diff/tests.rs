use super::*;
use crate::analysis::Selection;
use crate::event::{Body, Mode, Note, Sample, Status, MILLISECOND};
use crate::testing::story::Story;
use crate::testing::{Random, Take};

fn with_comparison<T>(
    stories: &[Story; 2],
    basis: Basis,
    has_children: bool,
    look: impl Fn(&Comparison) -> T,
) -> T {
    let filter = Filter::default();
    let sides = [0, 1].map(|side| Side { profiler: &stories[side].profile, event: 0, filter: &filter });
    look(&Comparison::new(sides, basis, &[SortKey::Dso, SortKey::Symbol], has_children))
}

/// Each row's cells and its times in ms, with a `!` if the change is beyond noise.
fn rows(stories: &[Story; 2], basis: Basis, has_children: bool) -> Vec<String> {
    let line = |Row { cells, change, .. }: &Row| {
        format!(
            "{} {:.0} {:.0}{}",
            cells.join(" "),
            change.old / 1e6,
            change.new / 1e6,
            if change.is_noise() { "" } else { "!" }
        )
    };
    with_comparison(stories, basis, has_children, |comparison| comparison.rows.iter().map(line).collect())
}

fn story(files: &[(&str, u8, &str)], period: u64, stacks: &[(&str, u64)]) -> Story {
    let mut story = Story::of_command(period * MILLISECOND);
    files.iter().for_each(|&(path, build, functions)| story.map(path, build, functions));
    stacks.iter().for_each(|&(stack, time)| story.run(stack, time / period));
    story
}

#[test]
fn a_function_that_doubles_grows_alone_whatever_the_builds_and_rates() {
    let stories = [
        story(
            &[("/bin/app-1", 1, "main parse"), ("/lib/libz.so.1.2", 2, "pack.isra.0")],
            1,
            &[("main;parse", 1000), ("main;pack.isra.0", 2000)],
        ),
        story(
            &[("/lib/libz.so.1.3", 3, "pack.part.1 pack"), ("/bin/app-2", 4, "parse main")],
            5,
            &[("main;parse", 2000), ("main;pack;pack.part.1", 1500), ("main;pack", 500)],
        ),
    ];
    assert_eq!(
        rows(&stories, Basis::Totals, false),
        ["app-1 -> app-2 [.] parse 1000 2000!", "libz.so [.] pack 2000 2000"]
    );
    let with_children = rows(&stories, Basis::Totals, true);
    assert_eq!(with_children[1..], ["app-1 -> app-2 [.] main 3000 4000!", "libz.so [.] pack 2000 2000"]);
    assert_eq!(rows(&stories, Basis::PerSecond, false)[0], "app-1 -> app-2 [.] parse 333 500!");
    with_comparison(&stories, Basis::Totals, false, |comparison| {
        assert_eq!([33.0, 34.0].map(|limit| comparison.grown(limit).count()), [2, 0]);
        let flame = comparison.flame(1e6);
        let boxes = flame.nodes.iter().zip(&flame.changes).skip(1);
        let boxes = boxes.map(|(node, change)| {
            (&flame.names[node.label.unwrap() as usize][..], node.count, change.old / 1e6)
        });
        let mut boxes: Vec<_> = boxes.collect();
        boxes.sort_by_key(|&(name, count, _)| (name, count));
        assert_eq!(
            boxes,
            [("main", 4000, 3000.0), ("pack", 1500, 0.0), ("pack", 2000, 2000.0), ("parse", 2000, 1000.0)]
        );
    });
}

#[test]
fn unnamed_code_is_matched_only_within_one_build() {
    let stripped = |build, first, second| {
        story(&[("/lib/libx.so", build, "?a ?b")], 1, &[("?a", first), ("?b", second)])
    };
    assert_eq!(
        rows(&[stripped(1, 900, 100), stripped(2, 100, 900)], Basis::Totals, false),
        ["libx.so [.] libx.so+[unnamed] 1000 1000"]
    );
    assert_eq!(
        rows(&[stripped(1, 900, 100), stripped(1, 100, 800)], Basis::Totals, false),
        ["libx.so [.] libx.so+0x10 900 100!", "libx.so [.] libx.so+0x20 100 800!"]
    );
    let stories = [stripped(1, 9, 1), story(&[("/lib/libx.so", 2, "a")], 1, &[("a", 10)])];
    assert_eq!(
        with_comparison(&stories, Basis::Totals, false, |comparison| comparison.nameless_files().to_vec()),
        [("libx.so".to_owned(), 0)]
    );
    assert_eq!(rows(&stories, Basis::Totals, false), ["libx.so [.] libx.so+[all] 10 10"]);
}

#[test]
fn the_total_of_a_busy_thread_is_surer_than_that_of_one_that_runs_now_and_then() {
    let is_noise = |pause| {
        let stories = [500, 560].map(|time| {
            let mut story = story(&[("/bin/app", 1, "main")], 1, &[("main", time - 1)]);
            story.time += pause * MILLISECOND;
            story.run("main", 1);
            story
        });
        with_comparison(&stories, Basis::Totals, false, |comparison| comparison.total.is_noise())
    };
    assert_eq!([0, 5000].map(is_noise), [false, true]);
}

#[test]
fn between_two_rates_a_change_within_the_recorders_own_time_is_noise() {
    let is_noise = |(period, own_percent): (u64, u64)| {
        let stories = [(1, 20_000), (period, 20_800)].map(|(period, time)| {
            let mut story = story(&[("/bin/app", 1, "main")], period, &[]);
            story.tell(Body::Note(Note::Status(Status::default())));
            story.run("main", time / period);
            let (clock, own_cpu) = (time * MILLISECOND, time * MILLISECOND * own_percent / 100);
            story.tell(Body::Note(Note::Status(Status {
                elapsed: clock,
                clock,
                own_cpu,
                ..Status::default()
            })));
            story
        });
        with_comparison(&stories, Basis::Totals, false, |comparison| {
            [comparison.total.is_noise(), comparison.rows[0].change.is_noise()]
        })
    };
    assert_eq!([(2, 5), (2, 0), (1, 5)].map(is_noise), [[true; 2], [false; 2], [false; 2]]);
}

#[test]
fn like_runs_seldom_differ_and_at_any_two_rates() {
    let names: Vec<String> = (0..60).map(|index| format!("f{index}")).collect();
    for periods in [[1, 1], [1, 40], [10, 1]] {
        let alarms = (0..40).filter(|&seed| {
            let mut random = Random(seed);
            let stories = periods.map(|period| {
                let mut story = story(&[("/bin/app", 1, &names.join(" "))], period, &[]);
                for _ in 0..1200 / period {
                    let most = 1 + random.below(60);
                    story.run(&names[random.below(most) as usize], 1);
                }
                story
            });
            with_comparison(&stories, Basis::Totals, false, |comparison| {
                comparison.rows.iter().any(|row| !row.change.is_noise())
            })
        });
        assert!(alarms.count() <= 2, "{periods:?}");
    }
}

#[test]
fn idle_time_is_left_out_but_not_the_interrupts_in_it() {
    let stories = [100, 900].map(|idle| {
        let mut story = Story::new("all CPUs", |profile| profile.select_by(Selection::default()));
        for (name, ip, samples) in [("default_idle_call", 0x100, idle), ("net_rx_action", 0x200, 1000 - idle)]
        {
            story.tell(Body::Note(Note::Symbol {
                file: Default::default(),
                start: ip,
                size: 4,
                name: name.as_bytes(),
            }));
            (0..samples).for_each(|_| {
                story.profile.take_sample(Sample {
                    mode: Mode::Kernel,
                    ip,
                    period: MILLISECOND,
                    ..Sample::default()
                })
            });
        }
        story
    });
    assert_eq!(rows(&stories, Basis::Totals, false), ["[kernel] [k] net_rx_action 900 100!"]);
    assert!(
        with_comparison(&stories, Basis::Totals, false, |comparison| !comparison.sides[0].is_of_command())
    );
}
