//! Switches the helper events on and off, as [`Pace`](super::pace::Pace) and [`Windows`](super::windows::Windows) choose.

use super::pace::{Setting, PERIODS, WINDOW};
use super::thread::{State, Tell};
use super::windows::OPEN;
use super::OffCpu;
use crate::capture::queue::Queue;
use crate::event::Sink;
use crate::format::Decoder;
use crate::message::Result;
use crate::sys;

/// The helper that gives the switch records too.
const COARSEST: usize = PERIODS.len() - 1;

impl OffCpu {
    /// When the rings should be looked at, if they do not call for it sooner.
    pub fn next_look(&self, now: u64) -> u64 {
        self.windows.due.unwrap_or(match self.applied {
            None => now,
            Some(Setting { tier: 0, skips_wakers: false }) => u64::MAX,
            Some(_) => now + WINDOW,
        })
    }

    fn first_fd_of(&self, helper: usize) -> usize {
        self.first_fd + self.helpers[..helper].iter().map(|helper| helper.ids.len()).sum::<usize>()
    }

    #[inline(never)]
    fn switch_helper(&self, index: usize, is_on: bool, queue: &Queue) -> Result<()> {
        queue.switch_event(
            self.first_fd_of(index)..self.first_fd_of(index + 1),
            self.helpers[index].ids[0],
            is_on,
        )
    }

    /// Has a flood disable all but the coarsest event.
    pub fn set_brake(&self, queue: &Queue) {
        queue.set_brake(self.first_fd..self.first_fd_of(COARSEST));
    }

    /// Call it before each batch. In a deluge, it records for one window if that is due.
    #[inline(never)]
    pub fn watch_window(&mut self, queue: &Queue, decoder: &mut Decoder, sink: &mut dyn Sink) -> Result<()> {
        if self.windows.due.is_none_or(|due| sys::now() < due) {
            return Ok(());
        }
        // A thread that slept through the last window may have moved on in a gap. One is looked up anew each time.
        let (last, mut outcome) = (self.windows.stretched.clone(), Ok(()));
        let stalest = self.threads.values().min_by_key(|thread| thread.began).map(|thread| thread.tid);
        let tell: Tell = &mut |thread, told| self.writer.write(thread, told, decoder, sink, &mut outcome);
        for thread in self.threads.values_mut() {
            let sleeps = match thread.state {
                State::Unknown => matches!(thread.stack, super::Stack::Read(_)),
                state => state == State::Blocked && thread.began < last.start,
            };
            if !sleeps || self.windows.is_last || stalest == Some(thread.tid) {
                thread.forget(last.end, tell);
            }
        }
        self.switch_helper(COARSEST, true, queue)?;
        let opened = sys::now();
        self.pace.begin_window(opened);
        self.writer.is_estimate = !self.windows.is_last;
        if self.windows.is_last {
            self.windows.end(opened);
            return outcome;
        }
        // eprof sleeps meanwhile, or its own work would be stretched too.
        sys::poll(&mut [], opened + OPEN);
        self.windows.add(opened..sys::now());
        self.has_new_window = true;
        outcome.and(self.switch_helper(COARSEST, false, queue))
    }

    /// Call it after each batch, which holds the records up to `now`.
    #[inline(never)]
    pub fn adapt(&mut self, now: u64, queue: &Queue) -> Result<()> {
        if self.windows.due.is_some() {
            if std::mem::take(&mut self.has_new_window) {
                self.windows.see_switches(self.pace.switches);
                self.read_sleepers(now);
            }
            return Ok(());
        }
        if queue.set_brake(0..0) {
            self.pace.setting.tier = COARSEST;
            self.applied = self.applied.map(|applied| Setting { tier: COARSEST, ..applied });
        }
        self.pace.choose(now);
        let setting = self.pace.setting;
        let runs = |setting: Setting| [setting.tier == 0, setting.tier == 1, true, !setting.skips_wakers];
        let ran = self.applied.replace(setting).map_or([true; 4], runs);
        for index in (0..self.helpers.len()).filter(|&index| runs(setting)[index] != ran[index]) {
            self.switch_helper(index, !ran[index], queue)?;
        }
        if setting.tier < COARSEST {
            self.set_brake(queue);
        }
        if setting.tier != 0 {
            note_once!("threads switch so often that only some waits get a stack; those stand for others of like length");
        }
        self.read_sleepers(now);
        let rate = if self.passes_switches || setting.tier < COARSEST { 0 } else { self.pace.rate };
        if self.windows.see_rate(rate, now) {
            note_once!("threads switch so often that their waits are watched a tenth of the time, and estimated from that");
            // A look in a window stands for the waits of windows alone.
            self.threads.values_mut().for_each(|thread| thread.unsampled.set_aside());
            self.switch_helper(COARSEST, false, queue)?;
        }
        Ok(())
    }
}
