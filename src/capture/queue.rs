//! Keeps the rings empty while the main thread is busy with symbols or a slow link.
//!
//! A small thread moves records into a bounded queue whenever a ring is half full. When the queue
//! is full, samples are dropped and counted, and process records are kept: the kernel would lose
//! both alike, and the names with them.

use crate::arch::Writer;
use crate::data::record::{kind, take_record, Header};
use crate::data::Attr;
use crate::sys::perf::{Control, EventFd, Slot};
use crate::sys::{self, signals, Ring, Watch, ENDIAN};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const SMALLEST_BOUND: usize = 1536 << 10;
/// Leaves room for sums in 32 bits.
const MOST_COUNTED_BYTES: usize = 1 << 29;

pub struct Backlog {
    /// In the queue, or dropped from it: a full queue must not pass for one where nothing arrives.
    pub bytes: usize,
    /// How many may wait there and in the last batch together.
    pub most: usize,
    /// No more records will come.
    pub is_final: bool,
    pub time: u64,
}

/// What the rings held since the last batch.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<u8>,
    pub dropped_samples: u64,
    pub dropped_bytes: usize,
    /// Even process records had to go, so `/proc` must be read again.
    pub dropped_others: bool,
}

impl Batch {
    /// Appends a ring's records. The kernel reserves all `stack_bytes` in each sample but often fills
    /// little of it, and the rest is left behind.
    fn append(&mut self, parts: [&[u8]; 2], stack_bytes: usize) {
        let (split, total) = (parts[0].len(), parts[0].len() + parts[1].len());
        // Records are multiples of 8, so no such field straddles the ring's end.
        let word = |at: usize| if at < split { &parts[0][at..] } else { &parts[1][at - split..] };
        let copy = |out: &mut Vec<u8>, start: usize, end: usize| {
            out.extend_from_slice(&parts[0][start.min(split)..end.min(split)]);
            out.extend_from_slice(&parts[1][start.max(split) - split..end.max(split) - split]);
        };
        let (mut at, mut copied) = (0, 0);
        while let Some(header) = Header::parse(word(at), ENDIAN)
            .filter(|header| stack_bytes != 0 && (8..=total - at).contains(&header.size))
        {
            let (start, end) = (at, at + header.size);
            at = end;
            // The stack is a sample's last field: its size, its bytes, and how many of them are filled.
            let Some(size_at) = header.size.checked_sub(stack_bytes + 16).map(|offset| start + offset) else {
                continue;
            };
            if header.kind != kind::SAMPLE || ENDIAN.u64(word(size_at), 0) != Some(stack_bytes as u64) {
                continue;
            }
            let filled = ENDIAN.u64(word(end - 8), 0).unwrap_or(0).min(stack_bytes as u64);
            let kept = filled.next_multiple_of(8).max(8);
            copy(&mut self.records, copied, start);
            let record = Writer::new(&mut self.records, ENDIAN).begin_record(kind::SAMPLE, header.misc);
            copy(&mut self.records, start + 8, size_at);
            Writer::new(&mut self.records, ENDIAN).u64(kept);
            copy(&mut self.records, size_at + 8, size_at + 8 + kept as usize);
            Writer::new(&mut self.records, ENDIAN).u64(filled).end_record(record, &[]);
            copied = end;
        }
        copy(&mut self.records, copied, total);
    }

    /// Thins out the records from `start` on.
    fn shed(&mut self, start: usize, bound: usize) {
        let fresh = self.records.split_off(start);
        let mut rest = &fresh[..];
        while let Some((header, record)) = take_record(&mut rest, ENDIAN) {
            match header.kind {
                kind::SAMPLE if self.records.len() >= bound => {
                    self.dropped_samples += 1;
                    self.dropped_bytes = (self.dropped_bytes + record.len()).min(MOST_COUNTED_BYTES);
                }
                _ if self.records.len() < 2 * bound => self.records.extend_from_slice(record),
                kind::LOST => {
                    self.dropped_samples += ENDIAN.u64(record, 16).unwrap_or(0);
                    self.dropped_others = true;
                }
                _ => self.dropped_others = true,
            }
        }
    }
}

struct State {
    rings: Vec<(i32, Ring)>,
    fds: Vec<(Slot, EventFd)>,
    batch: Batch,
    bound: usize,
    stack_bytes: usize,
    have_targets_exited: bool,
}

impl State {
    fn drain(&mut self) {
        for (_, ring) in &mut self.rings {
            let start = self.batch.records.len();
            ring.drain(&mut |parts| self.batch.append(parts, self.stack_bytes));
            if self.batch.records.len() > self.bound {
                self.batch.shed(start, self.bound);
            }
        }
    }
}

#[derive(Clone)]
pub struct Queue(Arc<Mutex<State>>);

impl Queue {
    pub fn new(rings: Vec<(i32, Ring)>, fds: Vec<(Slot, EventFd)>, ring_bytes: usize, attr: &Attr) -> Queue {
        // Behind a shorter stack, a kernel thread's chain could pass for one.
        let stack_bytes = Some(attr.user_stack_bytes as usize).filter(|&bytes| bytes >= 2048).unwrap_or(0);
        // With the batch in hand and the process records, all that waits can reach four times the bound.
        let spare = crate::files::available_memory()
            .map_or(usize::MAX, |memory| (memory / 8).try_into().unwrap_or(usize::MAX));
        let all_rings = ring_bytes * rings.len();
        let bound = all_rings.saturating_mul(6).max(SMALLEST_BOUND).min(spare).max(all_rings);
        Queue(Arc::new(Mutex::new(State {
            rings,
            fds,
            batch: Batch::default(),
            bound,
            stack_bytes,
            have_targets_exited: false,
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn control(&self, control: &Control) {
        for (_, event) in &self.state().fds {
            // It fails only for a thread that has exited.
            let _ = event.control(control);
        }
    }

    /// Drains the rings, and takes everything that waits.
    pub fn take(&self) -> Batch {
        let mut state = self.state();
        state.drain();
        std::mem::take(&mut state.batch)
    }

    /// Lets a spent batch's memory serve for the next, unless that has begun.
    pub fn give_back(&self, mut records: Vec<u8>) {
        let waiting = &mut self.state().batch.records;
        if waiting.is_empty() {
            records.clear();
            *waiting = records;
        }
    }

    pub fn backlog(&self) -> Backlog {
        let state = self.state();
        // The rest of the bound is for what arrives before the next look.
        let (bytes, most) = (state.batch.records.len() + state.batch.dropped_bytes, state.bound / 4 * 3);
        Backlog { bytes, most, is_final: state.have_targets_exited, time: sys::now() }
    }

    /// Zero before Linux 6.0.
    pub fn lost_in_kernel(&self) -> u64 {
        let lost = |(_, event): &(Slot, EventFd)| {
            let mut count_id_and_lost = [0; 3];
            event.read(&mut count_id_and_lost).map_or(0, |()| count_id_and_lost[2])
        };
        self.state().fds.iter().map(lost).sum()
    }

    pub fn have_targets_exited(&self) -> bool {
        self.state().have_targets_exited
    }

    /// Closes the events, which the thread would otherwise hold until eprof exits.
    pub fn close(&self) {
        let mut state = self.state();
        state.rings.clear();
        state.fds.clear();
    }

    /// The thread also stops the events at `deadline`, when the main one may be blocked in a write.
    pub fn start_draining(&self, deadline: u64) -> std::io::Result<()> {
        let queue = self.clone();
        signals::spawn_thread(Box::new(move || queue.keep_draining(deadline)))
    }

    fn keep_draining(&self, deadline: u64) {
        // Any event of a ring reports it ready, but one whose thread has exited is ready forever.
        let mut live: Vec<Vec<i32>> = Vec::new();
        let state = self.state();
        // BPF's output beside the events of threads never ends, and must not keep the session alive.
        let has_threads = state.fds.iter().any(|(slot, _)| slot.tid >= 0);
        for (cpu, _) in &state.rings {
            live.push(
                state
                    .fds
                    .iter()
                    .rev()
                    .filter(|(slot, _)| slot.cpu == *cpu && (slot.tid >= 0) == has_threads)
                    .map(|(_, event)| event.fd)
                    .collect(),
            );
        }
        drop(state);
        let mut watches = Vec::new();
        while sys::now() < deadline && signals::stop_requests() == 0 {
            live.retain(|fds| !fds.is_empty());
            if live.is_empty() {
                self.state().have_targets_exited = true;
                return signals::wake();
            }
            watches.clear();
            watches.extend(live.iter().filter_map(|fds| fds.last()).map(|&fd| Watch::readable(fd)));
            sys::poll(&mut watches, deadline);
            for (_, fds) in watches.iter().zip(&mut live).filter(|(watch, _)| watch.is_closed()) {
                fds.pop();
            }
            self.state().drain();
            signals::wake();
        }
        self.control(&Control::Disable);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unfilled_part_of_a_stack_is_left_behind() {
        let records = |size: usize| {
            let mut bytes = Vec::new();
            let mut out = Writer::new(&mut bytes, ENDIAN);
            out.comm(1, 1, b"before", true, &[]);
            let start = out.begin_record(kind::SAMPLE, 2);
            out.u64(0x1234).u64(size as u64).bytes(&vec![7; size]).u64(20).end_record(start, &[]);
            out.comm(1, 1, b"after", true, &[]);
            bytes
        };
        let whole = records(2048);
        for wrap in (0..=whole.len()).step_by(8) {
            let mut batch = Batch::default();
            batch.append([&whole[..wrap], &whole[wrap..]], 2048);
            assert_eq!(batch.records, records(24), "{wrap}");
        }
    }

    #[test]
    fn a_full_queue_drops_samples_first_and_counts_them() {
        let mut batch = Batch::default();
        let mut out = Writer::new(&mut batch.records, ENDIAN);
        for _ in 0..10 {
            let start = out.begin_record(kind::SAMPLE, 0);
            out.bytes(&[0; 24]).end_record(start, &[]);
        }
        out.comm(1, 1, b"kept", true, &[]);
        batch.shed(0, 128);
        assert_eq!((batch.records.len(), batch.dropped_samples, batch.dropped_others), (128 + 24, 6, false));
        assert_eq!(batch.dropped_bytes, 6 * 32);

        for _ in 0..10 {
            Writer::new(&mut batch.records, ENDIAN).comm(1, 1, b"more", true, &[]);
        }
        batch.shed(128 + 24, 128);
        assert!(batch.dropped_others && batch.records.len() < 256 + 24);
    }
}
