use super::Clock;
use crate::analysis::{Filter, Selection, SortKey, Table, TimeRange};
use crate::event::attr::{field, flag, kind};
use crate::event::wait::{Absence, Wait};
use crate::event::{Attr, Body, Mode, Sample, MILLISECOND};
use crate::testing::story::{Story, PID};
use crate::testing::Take;

/// The times are in milliseconds.
fn wait(story: &mut Story, stack: &str, times: [u64; 3], absence: Absence) {
    woken_wait(story, stack, times, absence, b"other")
}

fn woken_wait(
    story: &mut Story,
    stack: &str,
    [ran, length, runnable]: [u64; 3],
    absence: Absence,
    waker: &[u8],
) {
    let (mut raw, [ran, length, runnable]) =
        (Vec::new(), [ran, length, runnable].map(|time| time * MILLISECOND));
    Wait { length, runnable, ran, absence, has_stack: !stack.is_empty(), waker, ..Wait::default() }
        .encode(&mut raw);
    story.time += length;
    let (chain, time) = (story.chain(stack), story.time);
    let sample =
        Sample { event: 1, mode: Mode::User, pid: PID, tid: PID, time, period: length, ..Sample::default() };
    story.profile.take_sample(Sample { chain: &chain, raw: &raw, ..sample });
}

fn story(clock: Clock, times: &str) -> Story {
    let mut story = Story::new("the command", |profile| {
        let mut selection = Selection::default();
        selection.times.extend(TimeRange::parse(times));
        profile.select_by(selection);
        profile.set_clock(clock);
    });
    let sample_type = field::CALLCHAIN | field::TIME | field::PERIOD | field::RAW;
    let attr =
        Attr { kind: kind::SOFTWARE, config: 3, flags: flag::CONTEXT_SWITCH, sample_type, ..Attr::default() };
    story.tell(Body::Attr { attr, ids: &[] });
    story.map("/bin/app", 1, "main work load.isra.0 __libc_read __syscall_cp");
    story.map("/lib/libc.so.6", 2, "_IO_fgets ?internal");
    story
}

fn rows(clock: Clock, times: &str) -> Vec<(String, u64)> {
    let mut story = story(clock, times);
    wait(&mut story, "", [0; 3], Absence::Blocked);
    story.run("main;work", 3);
    story.run("main", 1);
    wait(&mut story, "main;load.isra.0;__libc_read;__syscall_cp", [8, 50, 5], Absence::Blocked);
    wait(&mut story, "main;_IO_fgets;?internal", [0, 30, 0], Absence::Blocked);
    wait(&mut story, "main;work", [0, 9, 9], Absence::Preempted);
    wait(&mut story, "", [0, 1, 0], Absence::Unknown);
    story.profile.add_unmeasured();
    let entries = &story.profile.entries_by_event()[story.profile.shown_events().start];
    let table = Table::new(&story.profile, entries, &[SortKey::Symbol], false, &Filter::default(), 99);
    table.rows.iter().map(|row| (row.cells[0][4..].to_owned(), row.own / MILLISECOND)).collect()
}

fn equal(rows: Vec<(String, u64)>, expected: &[(&str, u64)]) {
    assert_eq!(rows.iter().map(|row| (&row.0[..], row.1)).collect::<Vec<_>>(), expected);
}

#[test]
fn a_wait_is_named_by_the_programs_function_and_its_call() {
    let (read, fgets, preempted) =
        (("load -> read", 45), ("main -> fgets", 30), ("work [waiting for a CPU]", 9));
    let (woken, lost) = (("load [waiting for a CPU]", 5), ("[lost]", 1));
    equal(rows(Clock::OffCpu, ""), &[read, fgets, preempted, woken, lost]);
    // The samples share the time that the thread really ran, which is twice what they weigh.
    equal(rows(Clock::Wall, ""), &[read, fgets, preempted, ("work", 6), woken, ("main", 2), lost]);
    equal(rows(Clock::Cpu, ""), &[("work", 3), ("main", 1)]);
}

#[test]
fn chosen_times_take_their_part_of_a_wait() {
    equal(
        rows(Clock::OffCpu, "+0.024,+0.064"),
        &[("load -> read", 25), ("main -> fgets", 10), ("load [waiting for a CPU]", 5)],
    );
}

#[test]
fn all_pieces_of_a_long_wait_get_its_waker() {
    let (mut story, stack) = (story(Clock::OffCpu, ""), "main;__libc_read");
    for (times, waker) in [([1, 500, 0], ""), ([0, 1000, 0], ""), ([0, 200, 0], "holder"), ([1, 70, 0], "")] {
        woken_wait(&mut story, stack, times, Absence::Blocked, waker.as_bytes());
    }
    woken_wait(&mut story, stack, [1, 5, 0], Absence::Blocked, b"holder");
    let entries = &story.profile.entries_by_event()[1];
    let table = Table::new(&story.profile, entries, &[SortKey::Waker], false, &Filter::default(), 99);
    equal(
        table.rows.iter().map(|row| (row.cells[0].clone(), row.own / MILLISECOND)).collect(),
        &[("holder", 1705), ("", 70)],
    );
}
