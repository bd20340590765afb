//! Keeps the rings empty while the main thread is busy with symbols or a slow link.
//!
//! A small thread moves records into a bounded queue, in time order, whenever a ring is half full.

use super::batch::{append, Batch, SMALLEST_BOUND};
use super::family::Family;
use super::negotiate;
use super::thinning::Thinning;
use crate::arch::Writer;
use crate::event::{Attr, Note};
use crate::format::record::{kind, take_record};
use crate::format::{Decoder, Sorter};
use crate::message::{Cause, Result};
use crate::sys::perf::{Control, EventFd, Kernel, Reading, Slot};
use crate::sys::{self, memory, signals, Ring, Watch, ENDIAN};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const USUAL_BOUND: usize = 1536 << 10;
/// A slow board takes over a second to find the functions of a large stripped program and its libraries.
const QUEUED_STACKS: usize = 1024;

pub struct Backlog {
    /// In the queue, or dropped from it: a full queue must not pass for one where nothing arrives.
    pub bytes: usize,
    /// How many may wait there and in the last batch together.
    pub most: usize,
    /// No more records will come.
    pub is_final: bool,
    pub time: u64,
}

struct State {
    rings: Vec<(i32, Ring)>,
    fds: Vec<(Slot, EventFd)>,
    /// How many of them were there from the start. The rest replace those of CPUs that went offline.
    first_fds: usize,
    /// For each of the rest: its CPU, its ID, and the one that the recording knows its event by.
    aliases: Vec<(i32, u64, u64)>,
    family: Option<Family>,
    #[cfg(feature = "waits")]
    brake: super::brake::Brake,
    /// It holds at most two passes over the rings, however far behind the sink is.
    sorter: Sorter,
    /// Tells each record's time.
    decoder: Decoder,
    batch: Batch,
    /// The memory of a spent batch, for the one after the next.
    spare: Vec<u8>,
    bound: usize,
    all_ring_bytes: usize,
    stack_bytes: usize,
    /// That of the events on whole CPUs, once it has been changed.
    period: Option<u64>,
    /// Of events whose period cannot be changed, one sample in this many is kept.
    one_in: u32,
    thinning: Thinning,
    have_targets_exited: bool,
    /// No event may start any more.
    is_stopped: bool,
}

impl State {
    fn drain(&mut self) {
        let State {
            rings,
            sorter,
            decoder,
            batch,
            bound,
            stack_bytes,
            aliases,
            family,
            one_in,
            thinning,
            ..
        } = self;
        let is_in_order = rings.len() == 1;
        for (_, ring) in rings {
            ring.drain(&mut |parts| {
                if is_in_order
                    && aliases.is_empty()
                    && *one_in == 1
                    && batch.dropped_samples == 0
                    && batch.make_room(parts[0].len() + parts[1].len(), *bound)
                {
                    return append(&mut batch.records, parts, *stack_bytes, family.as_mut());
                }
                sorter.push_all(decoder, &|records| append(records, parts, *stack_bytes, None));
            });
        }
        let release = if is_in_order { Sorter::finish } else { Sorter::end_round };
        let admitted = release(sorter, ENDIAN, &mut |header, record| {
            let is_drawn = *one_in == 1 || header.kind != kind::SAMPLE || thinning.keeps_next(*one_in);
            if is_drawn && family.as_mut().is_none_or(|family| family.takes(header, record)) {
                let start = batch.records.len();
                batch.admit(header, record, *bound);
                if !aliases.is_empty() {
                    replace_id(&mut batch.records[start..], header.kind == kind::SAMPLE, aliases);
                }
            }
            Ok(())
        });
        debug_assert!(admitted.is_ok());
    }

    /// Leaves nothing in the sorter, which lets a pass go only after the next.
    fn drain_all(&mut self) {
        self.drain();
        if self.rings.len() > 1 {
            self.drain();
        }
    }
}

/// A sample's ID follows its address, thread and time. That of any other record comes before the CPU, its last field.
#[inline(never)]
fn replace_id(record: &mut [u8], is_sample: bool, aliases: &[(i32, u64, u64)]) {
    let at = if is_sample { 32 } else { record.len().wrapping_sub(16) };
    if let Some((_, _, known)) = aliases.iter().find(|alias| ENDIAN.u64(record, at) == Some(alias.1)) {
        record[at..at + 8].copy_from_slice(&known.to_ne_bytes());
    }
}

fn read(event: &EventFd) -> Reading {
    event.reading().unwrap_or_else(|error| {
        note_once!("what was lost may be too low: cannot read an event: {}", Cause(&error));
        Reading::default()
    })
}

fn set_period(fds: &[(Slot, EventFd)], period: u64) -> bool {
    fds.iter().all(|(slot, event)| slot.tid >= 0 || event.control(&Control::Period(&period)).is_ok())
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
            .max(QUEUED_STACKS * stack_bytes.min(16 << 10))
            .min(memory::budget() / 8)
            .max(SMALLEST_BOUND);
        // All events keep the time at one place, so the first stands for them all.
        let mut decoder = Decoder::new(ENDIAN);
        let added = decoder.add_event(*attr, &[]);
        debug_assert!(added.is_ok());
        let (sorter, batch, spare) = Default::default();
        Queue(Arc::new(Mutex::new(State {
            all_ring_bytes: ring_bytes * rings.len(),
            rings,
            first_fds: fds.len(),
            fds,
            aliases: Vec::new(),
            family: None,
            #[cfg(feature = "waits")]
            brake: Default::default(),
            sorter,
            decoder,
            batch,
            spare,
            bound,
            stack_bytes,
            period: None,
            one_in: 1,
            thinning: Thinning::default(),
            have_targets_exited: false,
            is_stopped: false,
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The rings' own size is always allowed.
    #[cfg(feature = "flight")]
    pub fn limit(&self, bytes: usize) {
        let State { bound, all_ring_bytes, .. } = &mut *self.state();
        *bound = bytes.max(*all_ring_bytes).min(*bound);
    }

    pub fn switch(&self, is_on: bool) -> Result<()> {
        let mut state = self.state();
        state.is_stopped = !is_on;
        negotiate::switch(&state.fds, is_on)
    }

    /// Starts the events of whole CPUs, which no `exec` enables.
    pub fn start_cpus(&self) -> Result<()> {
        let fds = &self.state().fds;
        let mut on_cpus = fds.iter().filter(|(slot, _)| slot.tid < 0);
        on_cpus.try_for_each(|fd| negotiate::switch(std::slice::from_ref(fd), true))
    }

    /// Starts or stops one event: these of the first descriptors, and those that have replaced any under `id`.
    #[cfg(feature = "waits")]
    pub fn switch_event(&self, first: std::ops::Range<usize>, id: u64, is_on: bool) -> Result<()> {
        let state = self.state();
        let is_alias =
            |event: &EventFd| state.aliases.iter().any(|alias| (alias.1, alias.2) == (read(event).id, id));
        for (index, fd) in state.fds.iter().enumerate().filter(|_| !state.is_stopped) {
            if first.contains(&index) || index >= state.first_fds && is_alias(&fd.1) {
                negotiate::switch(std::slice::from_ref(fd), is_on)?;
            }
        }
        Ok(())
    }

    /// Sets the descriptors that a flood disables from now on. Returns whether one has disabled the last.
    #[cfg(feature = "waits")]
    pub fn set_brake(&self, fds: std::ops::Range<usize>) -> bool {
        let brake = &mut self.state().brake;
        brake.fds = fds;
        std::mem::take(&mut brake.is_applied)
    }

    #[cfg(feature = "waits")]
    fn watch_for_flood(&self) {
        let State { brake, fds, .. } = &mut *self.state();
        if brake.see_wake(sys::now()) {
            // The main thread does the same when it gets there, and reports a failure.
            let _ = negotiate::switch(fds.get(brake.fds.clone()).unwrap_or(&[]), false);
        }
    }

    /// The samples with these IDs pass, whichever thread they are of.
    #[cfg(feature = "waits")]
    pub fn exempt(&self, ids: Vec<u64>) {
        if let Some(family) = &mut self.state().family {
            family.exempt = ids;
        }
    }

    /// From now on, only the samples of some threads pass, and of those that they start.
    pub fn set_member(&self, tid: u32, is_member: bool) {
        self.state().family.get_or_insert_with(Family::default).set(tid, is_member)
    }

    /// Starts these events in the CPU's ring. Each comes with the ID that its records must bear, or zero.
    pub fn replace_events(&self, cpu: i32, events: Vec<(EventFd, u64)>) -> Result<()> {
        let mut state = self.state();
        if state.is_stopped {
            return Ok(());
        }
        state.drain_all();
        let State { fds, aliases, first_fds, period, .. } = &mut *state;
        aliases.retain(|alias| alias.0 != cpu);
        for index in (0..fds.len()).rev() {
            if fds[index].0 == (Slot { tid: -1, cpu }) {
                // It has most likely ended, but must not run beside the new one.
                let _ = fds[index].1.control(&Control::Disable);
                if index >= *first_fds {
                    fds.swap_remove(index);
                }
            }
        }
        let (owner, start) =
            (fds.iter().find(|(slot, _)| slot.cpu == cpu).map_or(-1, |owner| owner.1.fd), fds.len());
        for (event, known) in events {
            let id = event.control(&Control::Redirect(owner)).and_then(|()| event.reading());
            let id =
                id.map_err(|error| failure!("cannot share the buffer of CPU {cpu}: {}", Cause(&error)))?.id;
            aliases.extend((known != 0).then_some((cpu, id, known)));
            fds.push((Slot { tid: -1, cpu }, event));
        }
        // Only a frequency can be refused, and then each sample states its own period.
        period.inspect(|&period| _ = set_period(&fds[start..], period));
        negotiate::switch(&fds[start..], true)
    }

    /// Samples the only event so many times less often than `attr` says, and notes that behind the samples so
    /// far. Tasks keep the period that they have inherited, so unless it `is_on_cpus`, samples are left out.
    /// False if the kernel refuses, as it does a frequency above a limit that it has lowered meanwhile.
    pub fn slow_down(&self, attr: &Attr, times: u32, is_on_cpus: bool) -> bool {
        let (state, period) = (&mut *self.state(), attr.slowed_period(times));
        state.drain_all();
        match is_on_cpus {
            true if set_period(&state.fds, period) => state.period = Some(period),
            true => return false,
            false => state.one_in = times,
        }
        Writer::new(&mut state.batch.records, ENDIAN).note(&Note::Slowdown(times));
        true
    }

    /// Adds records ahead of those that are still in the rings.
    pub fn insert(&self, mut records: &[u8]) {
        let State { batch, bound, .. } = &mut *self.state();
        while let Some((header, record)) = take_record(&mut records, ENDIAN) {
            batch.admit(header, record, *bound);
        }
    }

    /// That of the first of the CPU's newest events, which stands still once the CPU has been offline. `None` if it has none.
    pub fn time_enabled(&self, cpu: i32) -> Option<u64> {
        let State { fds, first_fds, .. } = &*self.state();
        let (first, newer) = fds.split_at((*first_fds).min(fds.len()));
        newer
            .iter()
            .chain(first)
            .find(|(slot, _)| *slot == Slot { tid: -1, cpu })
            .map(|(_, event)| read(event).enabled)
    }

    /// Drains the rings, and takes everything that waits.
    pub fn take(&self) -> Batch {
        let mut state = self.state();
        state.drain_all();
        let records = std::mem::take(&mut state.spare);
        std::mem::replace(&mut state.batch, Batch { records, ..Batch::default() })
    }

    /// Lets a spent batch's memory serve again. Fresh memory costs a fault for each page.
    pub fn give_back(&self, mut records: Vec<u8>) {
        let State { batch, spare, all_ring_bytes, .. } = &mut *self.state();
        // What a backlog took is not kept.
        if records.capacity() > (2 * *all_ring_bytes).max(4 * records.len()) {
            return;
        }
        records.clear();
        *(if batch.records.capacity() == 0 { &mut batch.records } else { spare }) = records;
    }

    pub fn backlog(&self) -> Backlog {
        let state = self.state();
        // The rest of the bound is for what arrives before the next look.
        let (bytes, most) = (state.batch.records.len() + state.batch.dropped_bytes, state.bound / 4 * 3);
        Backlog { bytes, most, is_final: state.have_targets_exited, time: sys::now() }
    }

    /// The sum of one value over the first `count` descriptors.
    pub fn sum(&self, count: usize, value: fn(Reading) -> u64) -> u64 {
        self.state().fds.iter().take(count).map(|(_, event)| value(read(event))).sum()
    }

    /// Says that the targets have exited.
    pub fn end(&self) {
        self.state().have_targets_exited = true;
        signals::wake()
    }

    pub fn have_targets_exited(&self) -> bool {
        self.state().have_targets_exited
    }

    /// Closes the events, which the thread would otherwise hold until eprof exits.
    pub fn close(&self) {
        let mut state = self.state();
        state.is_stopped = true;
        state.rings.clear();
        state.fds.clear();
    }

    /// The thread also stops the events at `deadline`, when the main one may be blocked in a write.
    /// If it `is_urgent`, it runs above all ordinary tasks, where it may.
    pub fn start_draining(
        &self,
        kernel: &'static dyn Kernel,
        deadline: u64,
        is_urgent: bool,
    ) -> std::io::Result<()> {
        let queue = self.clone();
        signals::spawn_thread(Box::new(move || {
            is_urgent.then(|| sys::process::set_realtime(1));
            queue.keep_draining(kernel, deadline)
        }))
    }

    fn keep_draining(&self, kernel: &dyn Kernel, deadline: u64) {
        // Any event of a ring reports it ready, but one whose thread has exited is ready forever.
        let mut live: Vec<Vec<i32>> = Vec::new();
        let state = self.state();
        // The event of a whole CPU beside those of threads never ends, and must not keep the session alive.
        let has_threads = state.fds.iter().any(|(slot, _)| slot.tid > 0);
        for (cpu, _) in &state.rings {
            live.push(
                state
                    .fds
                    .iter()
                    .rev()
                    .filter(|(slot, _)| slot.cpu == *cpu && (slot.tid > 0) == has_threads)
                    .map(|(_, event)| event.fd)
                    .collect(),
            );
        }
        drop(state);
        let mut watches = Vec::new();
        while sys::now() < deadline && signals::stop_requests() == 0 {
            live.retain(|fds| !fds.is_empty());
            if live.is_empty() || self.state().fds.is_empty() {
                return self.end();
            }
            watches.clear();
            watches.extend(live.iter().filter_map(|fds| fds.last()).map(|&fd| Watch::readable(fd)));
            kernel.wait(&mut watches, deadline);
            for (_, fds) in watches.iter().zip(&mut live).filter(|(watch, _)| watch.is_closed()) {
                fds.pop();
            }
            #[cfg(feature = "waits")]
            if watches.iter().any(|watch| watch.is_ready() && !watch.is_closed()) {
                self.watch_for_flood();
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
    use crate::capture::batch::tests::sample;

    #[test]
    fn a_batch_that_begins_while_the_last_is_in_hand_gets_used_memory() {
        let kernel = sys::fake::Fake { fires: false, ..sys::fake::Fake::new(|_, _, _| None) };
        let queue =
            Queue::new(vec![(0, kernel.map(0, 32).unwrap())], Vec::new(), 128 << 10, &Attr::default());
        let mut records = Vec::new();
        (0..1000).for_each(|time| sample(&mut Writer::new(&mut records, ENDIAN), time));
        queue.insert(&records);
        for round in 0..10 {
            sys::fake::take_largest_allocation();
            let batch = queue.take();
            queue.insert(&records);
            assert_eq!(batch.records, records);
            queue.give_back(batch.records);
            assert!(round < 2 || sys::fake::take_largest_allocation() < 1000, "{round}");
        }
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
