//! Lets the thread that drains the rings stop a flood of stacks. The main thread may be reading symbols.

use crate::event::MILLISECOND;
use std::ops::Range;

/// A ring wakes that thread after this many stacks.
pub const STACKS_PER_WAKE: u32 = 32;
/// Wakes this close mean 2,500 stacks a second.
const CLOSE: u64 = 13 * MILLISECOND;

#[derive(Default)]
pub struct Brake {
    /// The descriptors to disable.
    pub fds: Range<usize>,
    /// They are, and whoever enables them has not been told.
    pub is_applied: bool,
    wakes: [u64; 2],
}

impl Brake {
    /// Whether to apply it now. Two rings may wake the thread at one time by chance, but hardly three.
    pub fn see_wake(&mut self, now: u64) -> bool {
        let [earlier, last] = self.wakes;
        self.wakes = [last, now];
        let is_due = now - earlier < 2 * CLOSE && !self.fds.is_empty() && !self.is_applied;
        self.is_applied |= is_due;
        is_due
    }
}
