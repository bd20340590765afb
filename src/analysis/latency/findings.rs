//! What the analysis of latency hands to a view.

use super::Holder;

/// The upper bounds of a histogram's buckets, in microseconds. One more bucket takes the rest.
pub const BUCKETS: [u32; 10] = [10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000, 1_000_000];

/// The delays of one thread, or of those of one name that have ended.
#[derive(Clone)]
pub struct Summary {
    pub thread: Holder,
    pub threads: u32,
    pub maximum: u64,
    pub counts: [u64; BUCKETS.len() + 1],
}

impl Summary {
    pub fn delays(&self) -> u64 {
        self.counts.iter().sum()
    }
}

pub struct Delay {
    pub thread: Holder,
    pub start: u64,
    pub length: u64,
    /// Where it waited last.
    pub cpu: u32,
    /// `None` if it was preempted.
    pub waker: Option<Holder>,
    /// The recording ended first.
    pub is_unfinished: bool,
    /// The longest comes first.
    pub causes: Vec<Cause>,
    /// The part that is too long ago to be remembered.
    pub forgotten: u64,
}

pub struct Cause {
    pub holder: Holder,
    pub time: u64,
    pub turns: u32,
    /// Its commonest functions, safe to print, with their samples.
    pub functions: Vec<(String, u32)>,
    pub samples: u32,
}
