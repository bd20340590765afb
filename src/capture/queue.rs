//! Keeps the rings empty while the main thread is busy with symbols or a slow link.
//!
//! A small thread moves records into a bounded queue, in time order, whenever a ring is half full.
//! When the queue is full, samples are dropped and counted, and process records are kept: the kernel
//! would lose both alike, and the names with them.

use super::negotiate;
use crate::arch::Writer;
use crate::event::Attr;
use crate::format::record::{kind, Header};
use crate::format::{Decoder, Sorter};
use crate::message::{Cause, Result};
use crate::sys::perf::{EventFd, Kernel, Slot};
use crate::sys::{self, memory, signals, Ring, Watch, ENDIAN};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const USUAL_BOUND: usize = 1536 << 10;
/// This much is had whatever the budget says: it holds the largest record.
const SMALLEST_BOUND: usize = 64 << 10;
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
    /// The part of `dropped_samples` that the kernel lost, whose `LOST` records had to go.
    pub lost_in_kernel: u64,
}

/// Appends a ring's records. The kernel reserves all `stack_bytes` in each sample but often fills
/// little of it, and the rest is left behind.
fn append(records: &mut Vec<u8>, parts: [&[u8]; 2], stack_bytes: usize) {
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
        copy(records, copied, start);
        let record = Writer::new(records, ENDIAN).begin_record(kind::SAMPLE, header.misc);
        copy(records, start + 8, size_at);
        Writer::new(records, ENDIAN).u64(kept);
        copy(records, size_at + 8, size_at + 8 + kept as usize);
        Writer::new(records, ENDIAN).u64(filled).end_record(record, &[]);
        copied = end;
    }
    copy(records, copied, total);
}

impl Batch {
    /// Whether that many more bytes fit, within `bound` and the memory budget.
    #[inline(always)]
    fn make_room(&mut self, bytes: usize, bound: usize) -> bool {
        self.records.len() + bytes <= bound
            && (self.records.capacity() - self.records.len() >= bytes || self.grow(bytes))
    }

    #[inline(never)]
    fn grow(&mut self, bytes: usize) -> bool {
        let more = bytes.max(self.records.len() / 2).max(4096);
        let is_allowed = self.records.len() + bytes <= SMALLEST_BOUND || memory::has_room(more);
        is_allowed && self.records.try_reserve_exact(more).is_ok()
    }

    /// After one sample is dropped all are, so that the loss is one gap at the batch's end. Otherwise a
    /// trace would pair calls across it.
    #[cfg_attr(board_build, optimize(speed))]
    fn admit(&mut self, header: Header, record: &[u8], bound: usize) {
        match header.kind {
            kind::SAMPLE if self.dropped_samples != 0 || !self.make_room(record.len(), bound) => {
                self.dropped_samples += 1;
                self.dropped_bytes = (self.dropped_bytes + record.len()).min(MOST_COUNTED_BYTES);
            }
            kind::SAMPLE => self.records.extend_from_slice(record),
            _ if self.make_room(record.len(), 2 * bound) => self.records.extend_from_slice(record),
            other => {
                let lost = if other == kind::LOST { ENDIAN.u64(record, 16).unwrap_or(0) } else { 0 };
                self.dropped_samples += lost;
                self.lost_in_kernel += lost;
                self.dropped_others = true;
            }
        }
    }
}

struct State {
    rings: Vec<(i32, Ring)>,
    fds: Vec<(Slot, EventFd)>,
    /// It holds at most two passes over the rings, however far behind the sink is.
    sorter: Sorter,
    /// Tells each record's time.
    decoder: Decoder,
    batch: Batch,
    bound: usize,
    stack_bytes: usize,
    have_targets_exited: bool,
}

impl State {
    fn drain(&mut self) {
        let State { rings, sorter, decoder, batch, bound, stack_bytes, .. } = self;
        let is_in_order = rings.len() == 1;
        for (_, ring) in rings {
            ring.drain(&mut |parts| {
                if is_in_order
                    && batch.dropped_samples == 0
                    && batch.make_room(parts[0].len() + parts[1].len(), *bound)
                {
                    return append(&mut batch.records, parts, *stack_bytes);
                }
                sorter.push_all(decoder, &|records| append(records, parts, *stack_bytes));
            });
        }
        let release = if is_in_order { Sorter::finish } else { Sorter::end_round };
        let admitted = release(sorter, ENDIAN, &mut |header, record| {
            batch.admit(header, record, *bound);
            Ok(())
        });
        debug_assert!(admitted.is_ok());
    }
}

#[derive(Clone)]
pub struct Queue(Arc<Mutex<State>>);

impl Queue {
    pub fn new(rings: Vec<(i32, Ring)>, fds: Vec<(Slot, EventFd)>, ring_bytes: usize, attr: &Attr) -> Queue {
        // Behind a shorter stack, a kernel thread's chain could pass for one.
        let stack_bytes = Some(attr.user_stack_bytes as usize).filter(|&bytes| bytes >= 2048).unwrap_or(0);
        // The batch in hand can be as large again, so samples take at most a quarter of the budget.
        let bound = (ring_bytes * rings.len())
            .saturating_mul(6)
            .max(USUAL_BOUND)
            .min(memory::budget() / 8)
            .max(SMALLEST_BOUND);
        // All events keep the time at one place, so the first stands for them all.
        let mut decoder = Decoder::new(ENDIAN);
        let added = decoder.add_event(*attr, &[]);
        debug_assert!(added.is_ok());
        let (sorter, batch) = Default::default();
        Queue(Arc::new(Mutex::new(State {
            rings,
            fds,
            sorter,
            decoder,
            batch,
            bound,
            stack_bytes,
            have_targets_exited: false,
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn switch(&self, is_on: bool) -> Result<()> {
        negotiate::switch(&self.state().fds, is_on)
    }

    /// Drains the rings, and takes everything that waits.
    pub fn take(&self) -> Batch {
        let mut state = self.state();
        state.drain();
        // The sorter lets a pass go only after the next.
        if state.rings.len() > 1 {
            state.drain();
        }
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
            if let Err(error) = event.read(&mut count_id_and_lost) {
                note_once!(
                    "the count of lost samples may be too low: cannot read an event: {}",
                    Cause(&error)
                );
            }
            count_id_and_lost[2]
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
    pub fn start_draining(&self, kernel: &'static dyn Kernel, deadline: u64) -> std::io::Result<()> {
        let queue = self.clone();
        signals::spawn_thread(Box::new(move || queue.keep_draining(kernel, deadline)))
    }

    fn keep_draining(&self, kernel: &dyn Kernel, deadline: u64) {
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
            if live.is_empty() || self.state().fds.is_empty() {
                self.state().have_targets_exited = true;
                return signals::wake();
            }
            watches.clear();
            watches.extend(live.iter().filter_map(|fds| fds.last()).map(|&fd| Watch::readable(fd)));
            kernel.wait(&mut watches, deadline);
            for (_, fds) in watches.iter().zip(&mut live).filter(|(watch, _)| watch.is_closed()) {
                fds.pop();
            }
            self.state().drain();
            signals::wake();
        }
        // The main thread does the same when it gets there, and reports a failure.
        let _ = self.switch(false);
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
            let mut appended = Vec::new();
            append(&mut appended, [&whole[..wrap], &whole[wrap..]], 2048);
            assert_eq!(appended, records(24), "{wrap}");
        }
    }

    fn admit_all(batch: &mut Batch, bound: usize, write: &dyn Fn(&mut Writer)) {
        let mut records = Vec::new();
        write(&mut Writer::new(&mut records, ENDIAN));
        let mut rest = &records[..];
        while let Some((header, record)) = crate::format::record::take_record(&mut rest, ENDIAN) {
            batch.admit(header, record, bound);
        }
    }

    fn sample(out: &mut Writer, time: u64) {
        let start = out.begin_record(kind::SAMPLE, 0);
        out.u64(0).u64(0).u64(time).end_record(start, &[]);
    }

    #[test]
    fn a_full_queue_drops_samples_first_and_counts_them() {
        let mut batch = Batch::default();
        admit_all(&mut batch, 128, &|out| {
            (0..10).for_each(|time| sample(out, time));
            out.comm(1, 1, b"kept", true, &[]);
        });
        assert_eq!((batch.records.len(), batch.dropped_samples, batch.dropped_others), (128 + 24, 6, false));
        assert_eq!(batch.dropped_bytes, 6 * 32);

        admit_all(&mut batch, 128, &|out| (0..10).for_each(|_| out.comm(1, 1, b"more", true, &[])));
        assert!(batch.dropped_others && batch.records.len() < 256 + 24);
    }

    #[test]
    fn a_spent_budget_stops_the_queue_below_its_bound() {
        sys::fake::set_budget(Some(0));
        let mut batch = Batch::default();
        admit_all(&mut batch, 8 << 20, &|out| (0..50_000).for_each(|time| sample(out, time)));
        assert!(batch.records.capacity() <= SMALLEST_BOUND * 3 / 2);
        assert_eq!(batch.records.len() as u64 / 32 + batch.dropped_samples, 50_000);
    }

    #[test]
    fn two_rings_wait_in_time_order_and_within_the_budget() {
        use crate::event::attr::field;
        sys::fake::set_budget(Some(1600 << 10));
        let kernel = sys::fake::Fake { fires: false, ..sys::fake::Fake::new(|_, _, _| None) };
        let rings = (0..2).map(|cpu| (cpu, kernel.map(0, 32).unwrap())).collect();
        let attr = Attr { sample_type: field::IP | field::TID | field::TIME, ..Attr::default() };
        let queue = Queue::new(rings, Vec::new(), 128 << 10, &attr);
        sys::fake::take_largest_allocation();
        for pass in 0..50 {
            let mut state = queue.state();
            for time in pass * 2000 + 1..=(pass + 1) * 2000 {
                let mut record = Vec::new();
                sample(&mut Writer::new(&mut record, ENDIAN), time);
                state.rings[time as usize % 2].1.write(&record);
            }
            state.drain();
        }
        let batch = queue.take();
        assert!(sys::fake::take_largest_allocation() <= 300 << 10);
        let times = batch.records.chunks(32).map(|record| ENDIAN.u64(record, 24).unwrap());
        assert!(times.eq(1..=(200 << 10) / 32));
        assert_eq!(batch.dropped_samples, 100_000 - (200 << 10) / 32);
    }
}
