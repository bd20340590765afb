//! Makes up for lost `EXIT` records. Every sink keeps a thread until it exits, so on an overloaded
//! board their tables would grow with each one that was lost.

use crate::data::record::{kind, Header};
use crate::hash::Map;
use crate::sys::ENDIAN;

/// By thread: its process, and whether it was missing at the last look.
#[derive(Default)]
pub struct Tasks(Map<u32, (u32, bool)>);

impl Tasks {
    pub fn see(&mut self, header: Header, record: &[u8]) {
        let word = |at| ENDIAN.u32(record, at).unwrap_or(0);
        let tid = match header.kind {
            kind::COMM => word(12),
            kind::FORK => word(16),
            kind::MMAP | kind::MMAP2 if word(8) != u32::MAX && !self.0.contains_key(&word(8)) => word(8),
            kind::EXIT => {
                self.0.remove(&word(16));
                return;
            }
            _ => return,
        };
        self.0.insert(tid, (word(8), false));
    }

    /// The process and thread IDs of those that were missing at the last look too. One that has only
    /// just gone may still have records in the queue.
    pub fn take_gone(&mut self, is_running: &dyn Fn(u32) -> bool) -> Vec<(u32, u32)> {
        let mut gone = Vec::new();
        for (&tid, (pid, is_missing)) in &mut self.0 {
            if std::mem::replace(is_missing, !is_running(tid)) && *is_missing {
                gone.push((*pid, tid));
            }
        }
        gone
    }
}

#[test]
fn a_thread_whose_exit_was_lost_is_gone_at_the_second_look() {
    let mut records = Vec::new();
    let mut out = crate::arch::Writer::new(&mut records, ENDIAN);
    (5..8).for_each(|tid| out.comm(5, tid, b"name", false, &[]));
    out.exit(5, 6, &[]);
    let (mut tasks, mut rest) = (Tasks::default(), &records[..]);
    while let Some((header, record)) = crate::data::record::take_record(&mut rest, ENDIAN) {
        tasks.see(header, record);
    }
    assert_eq!(tasks.take_gone(&|tid| tid == 5), []);
    assert_eq!(tasks.take_gone(&|tid| tid == 5), [(5, 7)]);
}
