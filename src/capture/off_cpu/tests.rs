use super::thread::{Stack, State, Thread, Told};
use crate::event::wait::Absence;
use crate::event::{MILLISECOND, SECOND};
use crate::testing::Random;

#[derive(Default)]
struct Sums {
    ran: u64,
    /// By [`Absence`].
    away: [u64; 3],
    runnable: u64,
    without_stack: u64,
    samples: u64,
}

impl Sums {
    fn add(&mut self, Told { weight, wait, .. }: Told) {
        self.ran += wait.ran;
        self.away[wait.absence as usize] += weight;
        self.runnable += wait.runnable;
        self.without_stack += if wait.has_stack { 0 } else { weight };
        self.samples += 1;
    }
}

#[test]
fn a_threads_times_add_up_to_its_life_however_few_waits_have_a_stack() {
    for one_in in super::pace::PERIODS.map(u64::from) {
        let (mut thread, mut random) = (Thread::new(1, 1, State::Running, 0), Random(one_in));
        let (mut sums, mut truth, mut time) = (Sums::default(), [0; 3], 0);
        let tell = &mut |_: &Thread, told: Told| sums.add(told);
        // Each class of lengths ends with some `one_in` waits that no stack follows.
        for turn in 0..150_000 {
            let (ran, away, is_preempted) =
                (random.below(50_000), 1 << random.below(22), random.below(4) == 0);
            if turn % one_in == 0 {
                thread.stack = Stack::Sampled;
            }
            thread.leave(time + ran, 0, is_preempted, tell);
            time += ran + away;
            thread.arrive(time, tell);
            truth[2] += ran;
            truth[usize::from(is_preempted)] += away;
        }
        thread.tell_all(time, tell);
        thread.tell_unsampled(time, true, tell);
        assert_eq!(sums.ran, truth[2]);
        for (told, truth) in sums.away.iter().zip(&truth[..2]) {
            assert!(told.abs_diff(*truth) <= truth / 200 * u64::from(one_in > 1), "{told} for {truth}");
        }
        assert!(sums.without_stack <= time / 20 * u64::from(one_in > 1));
    }
}

#[test]
fn a_wait_that_goes_on_is_told_in_few_pieces_and_is_runnable_from_its_wake_up() {
    let (mut thread, mut sums) = (Thread::new(1, 1, State::Running, 0), Sums::default());
    let tell = &mut |_: &Thread, told: Told| sums.add(told);
    thread.stack = Stack::Sampled;
    thread.leave(0, 0, false, tell);
    for time in (1..=100).map(|second| second * SECOND) {
        if thread.is_due(time, 30 * SECOND) {
            thread.tell_all(time, tell);
        }
    }
    thread.woken = Some((100 * SECOND, b"waker".to_vec()));
    thread.arrive(100 * SECOND + MILLISECOND, tell);
    assert_eq!((sums.away, sums.runnable), ([100 * SECOND + MILLISECOND, 0, 0], MILLISECOND));
    assert_eq!((sums.without_stack, sums.samples), (0, 9));
}

#[test]
fn the_time_around_a_lost_switch_is_given_to_no_stack() {
    let (mut thread, mut sums) = (Thread::new(1, 1, State::Running, 0), Sums::default());
    let tell = &mut |_: &Thread, told: Told| sums.add(told);
    thread.stack = Stack::Sampled;
    thread.leave(10, 0, false, tell);
    thread.leave(50, 0, false, tell);
    assert_eq!((sums.ran, sums.away[Absence::Unknown as usize], sums.without_stack), (10, 40, 40));
}
