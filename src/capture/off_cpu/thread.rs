//! One thread, as it leaves the CPU and comes back.

use super::asleep::Asleep;
use super::unsampled::Unsampled;
use crate::capture::procfs::Stat;
use crate::event::wait::{Absence, Wait};
use crate::event::{MILLISECOND, SECOND};

/// A wait without a stack is told all the same from this length on, so that a timeline can draw it.
const SHORTEST_TOLD: u64 = 2 * MILLISECOND;
/// Time that has not been told waits at least this long.
const SHORTEST_PIECE: u64 = SECOND / 2;
/// Waits without a stack hope for one of their like for this long.
const PATIENCE: u64 = 10 * SECOND;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    /// It has had no record since recording began, or since a loss or a gap.
    #[default]
    Unknown,
    Running,
    Blocked,
    Preempted,
}

#[derive(Default)]
pub enum Stack {
    #[default]
    None,
    /// It has not run yet.
    Unborn,
    /// It is the kernel's record in [`Thread::sample`].
    Sampled,
    Read(Box<Asleep>),
}

#[derive(Default)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    pub cpu: u32,
    pub name: Vec<u8>,
    pub state: State,
    pub stack: Stack,
    pub sample: Vec<u8>,
    /// When it came into its state.
    pub began: u64,
    /// When it was woken, and by what.
    pub woken: Option<(u64, Vec<u8>)>,
    /// For one whose state is not known, and that could run: the ticks for which it had.
    pub ticks: Option<u64>,
    /// Up to here, its time has been told or is in the sums below.
    since: u64,
    ran: u64,
    pub unsampled: Unsampled,
    unsampled_since: u64,
    /// When a wait that was read at a chance moment was last told.
    last_look: u64,
}

/// Takes a wait's end, and the time that it stands for.
pub type Tell<'a> = &'a mut dyn FnMut(&Thread, Told);

pub struct Told<'a> {
    pub time: u64,
    pub weight: u64,
    pub wait: Wait<'a>,
}

impl Thread {
    pub fn new(pid: u32, tid: u32, state: State, time: u64) -> Thread {
        Thread { pid, tid, state, began: time, since: time, unsampled_since: time, ..Thread::default() }
    }

    #[cfg_attr(board_build, optimize(speed))]
    pub fn leave(&mut self, time: u64, cpu: u32, is_preempted: bool, tell: Tell) {
        match self.state {
            State::Running | State::Unknown => self.ran += time.saturating_sub(self.since),
            _ => self.lose(time, tell),
        }
        if matches!(self.stack, Stack::Read(_)) {
            self.stack = Stack::None;
        }
        self.state = if is_preempted { State::Preempted } else { State::Blocked };
        (self.began, self.since, self.cpu) = (time, time.max(self.since), cpu);
    }

    #[cfg_attr(board_build, optimize(speed))]
    pub fn arrive(&mut self, time: u64, tell: Tell) {
        let length = time.saturating_sub(self.since);
        match (self.state, &self.stack) {
            (State::Blocked | State::Preempted | State::Unknown, Stack::None) if length < SHORTEST_TOLD => {
                self.unsampled.add(length, self.state == State::Preempted)
            }
            (State::Running, _) => self.lose(time, tell),
            _ => self.tell_wait(time, true, tell),
        }
        if self.woken.is_some() || !matches!(self.stack, Stack::None) {
            (self.woken, self.stack) = Default::default();
        }
        (self.state, self.began, self.since) = (State::Running, time, time.max(self.since));
    }

    /// Tells the wait up to `time`, where it may go on.
    #[inline(never)]
    fn tell_wait(&mut self, time: u64, has_ended: bool, tell: Tell) {
        let (length, is_whole) = (time.saturating_sub(self.since), has_ended && self.since == self.began);
        let is_preempted =
            self.state == State::Preempted || self.state == State::Unknown && self.ticks.is_some();
        let has_stack = match &self.stack {
            Stack::None | Stack::Unborn => false,
            Stack::Sampled => true,
            Stack::Read(asleep) => asleep.time <= time,
        };
        let weight = match &self.stack {
            Stack::Read(asleep) if has_stack && asleep.stands_for_all => {
                // Waits that fill little of the time are seldom met by chance, so this is likely another kind.
                let elapsed = time.saturating_sub(std::mem::replace(&mut self.last_look, time));
                let are_common = self.unsampled.long_blocked(false) >= elapsed / 8;
                length + if are_common { self.unsampled.long_blocked(true) } else { 0 }
            }
            Stack::Unborn => length,
            _ if !is_whole || has_stack && self.state == State::Unknown => length,
            _ if has_stack => self.unsampled.weigh(length, is_preempted),
            _ => {
                self.unsampled.add(length, is_preempted);
                0
            }
        };
        let (ran, woken) = (std::mem::take(&mut self.ran), self.woken.as_ref());
        let wait = Wait {
            length,
            runnable: if is_preempted {
                length
            } else {
                woken.map_or(0, |woken| time.saturating_sub(woken.0).min(length))
            },
            ran,
            absence: if is_preempted { Absence::Preempted } else { Absence::Blocked },
            has_stack,
            is_estimate: false,
            waker: woken.map_or(&[], |woken| &woken.1),
            call: match &self.stack {
                Stack::Read(asleep) if has_stack => &asleep.call,
                _ => &[],
            },
        };
        tell(self, Told { time, weight, wait });
        self.since = time.max(self.since);
    }

    /// Tells that nothing is known of its time up to `time`.
    #[inline(never)]
    pub fn lose(&mut self, time: u64, tell: Tell) {
        let (length, ran) = (time.saturating_sub(self.since), std::mem::take(&mut self.ran));
        let wait = Wait { length, ran, absence: Absence::Unknown, ..Wait::default() };
        tell(self, Told { time, weight: length, wait });
        (self.state, self.began, self.since) = (State::Unknown, time, time.max(self.since));
        (self.stack, self.woken, self.ticks) = Default::default();
    }

    /// Takes its state to have lasted up to `time`, and to be unknown from then on.
    #[inline(never)]
    pub fn forget(&mut self, time: u64, tell: Tell) {
        self.look_at_ticks();
        match self.state {
            State::Running => self.ran += time.saturating_sub(self.since),
            _ => self.arrive(time, tell),
        }
        (self.state, self.began, self.since) = (State::Unknown, time, time.max(self.since));
        (self.stack, self.ticks) = Default::default();
    }

    /// One that could run and has not switched has run all the time, or not at all.
    #[inline(never)]
    pub fn look_at_ticks(&mut self) {
        if let (State::Unknown, Some(ticks)) = (self.state, self.ticks) {
            let has_run = Stat::read(self.pid as i32, self.tid as i32).is_none_or(|stat| stat.ticks != ticks);
            self.state = if has_run { State::Running } else { State::Preempted };
        }
    }

    /// Whether [`Thread::tell_all`] is due. A wait is told in pieces that double, up to `longest_piece`.
    pub fn is_due(&self, time: u64, longest_piece: u64) -> bool {
        let untold = time.saturating_sub(self.since);
        match self.state {
            State::Running => self.ran + untold >= SHORTEST_PIECE,
            _ => untold >= self.since.saturating_sub(self.began).min(longest_piece).max(SHORTEST_PIECE),
        }
    }

    /// Tells its time up to `time`.
    pub fn tell_all(&mut self, time: u64, tell: Tell) {
        if self.state != State::Running {
            return self.tell_wait(time, false, tell);
        }
        let ran = std::mem::take(&mut self.ran) + time.saturating_sub(self.since);
        tell(self, Told { time, weight: 0, wait: Wait { ran, ..Wait::default() } });
        self.since = time.max(self.since);
    }

    /// Tells the waits for which no stack has come, if they have waited long enough or `is_final`.
    pub fn tell_unsampled(&mut self, time: u64, is_final: bool, tell: Tell) {
        if !is_final && time < self.unsampled_since + PATIENCE {
            return;
        }
        self.unsampled_since = time;
        for (weight, absence) in
            self.unsampled.take_rest().into_iter().zip([Absence::Blocked, Absence::Preempted])
        {
            if weight != 0 {
                tell(self, Told { time, weight, wait: Wait { absence, ..Wait::default() } });
            }
        }
    }
}
