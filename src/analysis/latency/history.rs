//! What has lately held one CPU.

use crate::analysis::scheduler::{Level, Task};
use crate::event::FrameId;
use std::collections::VecDeque;
use std::ops::Range;

/// About a second of a busy board.
const MOST_CHANGES: usize = 4096;
const MOST_SAMPLES: usize = 2048;

/// A thread, a softirq or an interrupt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Holder {
    pub level: Level,
    /// The thread's ID, or the interrupt's number. [`Holder::UNKNOWN`] if no tracepoint tells it.
    pub id: u32,
    /// The kernel's: below 100 is real time, and less is more.
    pub priority: Option<i16>,
    name: [u8; 16],
}

impl Holder {
    pub const UNKNOWN: u32 = u32::MAX;

    pub fn new(level: Level, id: u32, text: &[u8]) -> Holder {
        let (mut name, length) = ([0; 16], text.len().min(16));
        name[..length].copy_from_slice(&text[..length]);
        Holder { level, id, priority: None, name }
    }

    pub fn of(task: Task) -> Holder {
        Holder { priority: task.priority, ..Holder::new(Level::Task, task.tid, task.name) }
    }

    pub fn name(&self) -> &[u8] {
        crate::text::until_nul(&self.name)
    }

    pub fn is(&self, other: &Holder) -> bool {
        (self.level, self.id) == (other.level, other.id)
    }
}

/// One holder's part of a delay.
pub struct Share {
    pub holder: Holder,
    pub time: u64,
    pub turns: u32,
    /// The leaves of its samples, and how many each has.
    pub frames: Vec<(FrameId, u32)>,
}

#[derive(Default)]
pub struct History {
    /// By level.
    current: [Option<Holder>; 3],
    /// From when on, and who.
    changes: VecDeque<(u64, Holder)>,
    /// The time, the level and ID of the holder, and the leaf.
    samples: VecDeque<(u64, Level, u32, FrameId)>,
}

impl History {
    pub fn at(&self, level: Level) -> Option<Holder> {
        self.current[level as usize]
    }

    /// `None` ends what ran at that level.
    pub fn set(&mut self, time: u64, level: Level, holder: Option<Holder>) {
        self.current[level as usize] = holder;
        if level == Level::Task {
            // An exit was lost, or softirqs are threads here.
            self.current[1..].fill(None);
        }
        if self.changes.len() == MOST_CHANGES {
            self.changes.pop_front();
        }
        self.changes.extend(self.current.iter().rev().flatten().next().map(|&holder| (time, holder)));
    }

    /// A thread's name and priority are best known when it leaves.
    pub fn correct(&mut self, task: Holder) {
        let of_tasks = self.changes.iter_mut().rev().filter(|change| change.1.level == Level::Task);
        of_tasks
            .take_while(|change| change.1.is(&task) && change.1 != task)
            .for_each(|change| change.1 = task);
    }

    /// A sample is taken in an interrupt, and is of what that interrupted.
    pub fn add_sample(&mut self, time: u64, frame: FrameId) {
        if self.samples.len() == MOST_SAMPLES {
            self.samples.pop_front();
        }
        let holder = self.at(Level::Softirq).or(self.at(Level::Task));
        self.samples.extend(holder.map(|holder| (time, holder.level, holder.id, frame)));
    }

    pub fn frames(&self) -> impl Iterator<Item = FrameId> + '_ {
        self.samples.iter().map(|sample| sample.3)
    }

    /// Adds what held the CPU in that time, as far as it is remembered.
    pub fn add_shares(&self, during: Range<u64>, shares: &mut Vec<Share>) {
        let mut end = during.end;
        for &(start, holder) in self.changes.iter().rev().filter(|change| change.0 < during.end) {
            let index = shares.iter().position(|share| share.holder.is(&holder)).unwrap_or_else(|| {
                shares.push(Share { holder, time: 0, turns: 0, frames: Vec::new() });
                shares.len() - 1
            });
            shares[index].time += end.saturating_sub(start.max(during.start));
            shares[index].turns += 1;
            end = end.min(start);
            if start <= during.start {
                break;
            }
        }
        let recent = self.samples.iter().rev().take_while(|sample| sample.0 >= during.start);
        for &(_, level, id, frame) in recent.filter(|sample| sample.0 < during.end) {
            if let Some(share) =
                shares.iter_mut().find(|share| (share.holder.level, share.holder.id) == (level, id))
            {
                match share.frames.iter_mut().find(|known| known.0 == frame) {
                    Some(known) => known.1 += 1,
                    None => share.frames.push((frame, 1)),
                }
            }
        }
    }
}
