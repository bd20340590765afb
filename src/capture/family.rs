//! Picks the targets' samples from those of whole CPUs.
//!
//! An event that follows tasks starts a fresh period in each, so a task shorter than that gives no sample.
//! An event on a whole CPU misses none. The records of tasks still come from an event that follows the
//! targets, so every thread that they name is one.

use crate::format::record::{kind, Header};
use crate::sys::{ENDIAN, MILLISECOND};

/// The kernel's work to end a thread goes on after its `EXIT`. No ID is given out again this soon.
const AFTER_EXIT: u64 = 50 * MILLISECOND;

#[derive(Default)]
pub struct Family {
    /// The threads that live, in order.
    tids: Vec<u32>,
    /// By the low bits of the ID: a thread that has exited, and until when its samples count.
    exited: [(u32, u64); 8],
    /// The IDs of events whose samples all pass.
    #[cfg(feature = "waits")]
    pub exempt: Vec<u64>,
}

impl Family {
    /// [`Family::takes`] needs no more of a record.
    pub const HEAD_BYTES: usize = 40;

    pub fn set(&mut self, tid: u32, is_member: bool) {
        match (self.tids.binary_search(&tid), is_member) {
            (Err(place), true) => self.tids.insert(place, tid),
            (Ok(place), false) => _ = self.tids.remove(place),
            _ => {}
        }
    }

    /// Records come in time order.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn takes(&mut self, header: Header, record: &[u8]) -> bool {
        let tid_at = |offset| ENDIAN.u32(record, offset).unwrap_or(0);
        // Samples and the records of tasks have it at the same place.
        let time = ENDIAN.u64(record, 24).unwrap_or(0);
        match header.kind {
            #[cfg(feature = "waits")]
            kind::SAMPLE if self.exempt.iter().any(|&id| ENDIAN.u64(record, 32) == Some(id)) => {}
            kind::SAMPLE => {
                let (tid, (exited, until)) = (tid_at(20), self.exited[tid_at(20) as usize % 8]);
                return self.tids.binary_search(&tid).is_ok() || tid == exited && time < until;
            }
            kind::FORK => self.set(tid_at(16), true),
            kind::EXIT => {
                self.exited[tid_at(16) as usize % 8] = (tid_at(16), time + AFTER_EXIT);
                self.set(tid_at(16), false);
            }
            // The command joins when it is executed, and so does a thread whose `FORK` was lost.
            kind::COMM | kind::MMAP | kind::MMAP2 => self.set(tid_at(12), true),
            _ => {}
        }
        true
    }
}
