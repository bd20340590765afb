//! Who holds each page of a program and each allocation of the kernel. Most are given back at once, so a stack
//! is kept as it came, and reaches the sink only if its memory stays.

use super::events::Role;
use super::pagemap::{Page, Pagemap, Pages};
use crate::arch::{Abi, Endian, Writer};
use crate::event::memory::Block;
use crate::event::{Body, Mode, Note, Record, Sample, Sink, UserState};
use crate::hash::Map;
use crate::message::Result;
use crate::sys::perf::{Kernel, Linux};
use crate::sys::{self, memory, ENDIAN};
use crate::text::{find, lines};

/// Of the stacks that wait for their check.
const MOST_WAITING_BYTES: usize = 1 << 20;
/// Pages and allocations together.
pub const MOST_FOLLOWED: usize = 1 << 17;
/// A page's key holds its process above its number.
const PID_SHIFT: u32 = 40;
/// In bytes of code. An unrolled loop faults at several of its instructions.
const LONGEST_LOOP: u64 = 256;
const MOST_NOTE_BYTES: usize = 16 << 10;

/// What a stack is worked out from.
struct Origin {
    /// Without its slices.
    sample: Sample<'static>,
    /// The chain, the registers and the copy of the stack.
    parts: [Vec<u8>; 3],
    is_pages: bool,
    has_waited: bool,
}

impl Origin {
    fn bytes(&self) -> usize {
        size_of::<Origin>() + self.parts.iter().map(Vec::len).sum::<usize>()
    }
}

/// Consecutive pages that one stack touched, or one allocation.
struct Run {
    id: u32,
    /// Zero for the kernel.
    pid: u32,
    first_key: u64,
    keys: u32,
    /// Of each key, and what the sink takes the run to hold.
    unit: u32,
    told: u32,
    /// `None` once the sink has it.
    origin: Option<Box<Origin>>,
}

pub struct Ledger {
    /// That of the last record.
    pub time: u64,
    /// The ID of the run that holds each key.
    owners: Map<u64, u32>,
    runs: Vec<Run>,
    last_id: u32,
    waiting_bytes: usize,
    /// Pairs of an ID and the bytes that are left of it.
    releases: Vec<u8>,
    page_shift: u32,
    kernel: Abi,
    register_mask: u64,
    own_pid: u32,
    /// The processes that have forked. Their pages fault again when they are written, and are no newer for it.
    forkers: Vec<u32>,
    /// A process whose `exec` is under way. Its registers are still the old program's.
    pub executing: u32,
    /// Faults and allocations for which there was no room, since the last check.
    unfollowed: u64,
}

impl Ledger {
    pub fn new(register_mask: u64) -> Ledger {
        let (time, owners, runs, last_id, waiting_bytes, releases) = Default::default();
        let (page_shift, own_pid) = (Linux.page_size().trailing_zeros(), std::process::id());
        let kernel = Abi::from_uname(&sys::machine::names().arch, ENDIAN);
        Ledger {
            time,
            owners,
            runs,
            last_id,
            waiting_bytes,
            releases,
            page_shift,
            kernel,
            register_mask,
            own_pid,
            forkers: Vec::new(),
            executing: 0,
            unfollowed: 0,
        }
    }

    /// `event` is the one that the sink gets it under.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn add(&mut self, role: &Role, event: usize, sample: &Sample) {
        let (pid, key, unit) = match role {
            Role::Allocation(fields) | Role::Free(fields) => {
                let (key, bytes) = fields.block(sample, 1 << self.page_shift);
                if !role.is_allocation() || bytes == 0 || sample.pid == self.own_pid {
                    self.owners.remove(&key);
                    return;
                }
                (0, key, bytes as u32)
            }
            _ => {
                let page = (sample.address >> self.page_shift) & ((1 << PID_SHIFT) - 1);
                let key = u64::from(sample.pid) << PID_SHIFT | page;
                if sample.pid == self.executing && sample.mode == Mode::User {
                    self.executing = 0;
                }
                if sample.pid == self.executing || !self.forkers.is_empty() && self.is_copy(sample.pid, key) {
                    return;
                }
                (sample.pid, key, 1 << self.page_shift)
            }
        };
        if self.owners.len() == self.owners.capacity() && !self.may_grow() {
            self.owners.remove(&key);
            return;
        }
        if pid == 0 || !self.extends_last_run(key, sample) {
            self.begin_run(
                Run { id: 0, pid, first_key: key, keys: 1, unit, told: 0, origin: None },
                event,
                sample,
                role,
            );
        }
        self.owners.insert(key, self.last_id);
    }

    #[inline(never)]
    fn is_copy(&self, pid: u32, key: u64) -> bool {
        let run = self.owners.get(&key).and_then(|id| self.runs.binary_search_by_key(id, |run| run.id).ok());
        self.forkers.contains(&pid) && run.is_some_and(|run| self.runs[run].origin.is_none())
    }

    /// At a process's first fork, its pages from before the start get runs that the sink never hears of.
    pub fn see_fork(&mut self, pid: u32, mappings: &[u8], pages: &mut dyn Pages) {
        /// A larger mapping is mostly reserved addresses.
        const MOST_PAGES: u64 = 1 << 15;
        self.forkers.push(pid);
        let writable = lines(mappings).filter(|line| find(line, b" rw-p ").is_some());
        for addresses in writable.filter_map(crate::capture::waiting::readable_range) {
            let (first, end) = (addresses.start >> self.page_shift, addresses.end >> self.page_shift);
            let (first_key, keys) =
                (u64::from(pid) << PID_SHIFT | first, (end - first).min(MOST_PAGES) as u32);
            self.last_id += 1;
            for index in 0..keys.into() {
                let is_old = !self.owners.contains_key(&(first_key + index))
                    && matches!(pages.page(pid, first + index), Page::Own | Page::Shared);
                if is_old && self.owners.len() < MOST_FOLLOWED / 2 {
                    self.owners.insert(first_key + index, self.last_id);
                }
            }
            self.runs.push(Run { id: self.last_id, pid, first_key, keys, unit: 1, told: 0, origin: None });
        }
    }

    pub fn has_forked(&self, pid: u32) -> bool {
        self.forkers.contains(&pid)
    }

    /// For a process that has ended, or executes another program.
    pub fn forget_fork(&mut self, pid: u32) {
        self.forkers.retain(|&forker| forker != pid);
    }

    #[inline(never)]
    fn may_grow(&mut self) -> bool {
        let count = self.owners.len();
        let may_grow = count < MOST_FOLLOWED && memory::has_room(count * 2 * size_of::<Run>());
        if !may_grow {
            self.unfollowed += 1;
            note_once!(
                "following no more than {count} pages and allocations at once, so later ones are missing"
            );
        }
        may_grow
    }

    /// A loop's faults have the same callers, and differ only in registers that no stack depends on.
    #[inline(always)]
    fn extends_last_run(&mut self, key: u64, sample: &Sample) -> bool {
        let Some(Run { first_key, keys, origin: Some(origin), .. }) = self.runs.last_mut() else {
            return false;
        };
        let ([chain, registers, stack], user) = (&origin.parts, &sample.user);
        let is_same = |number: u8| {
            let at = 8 * (self.register_mask & ((1 << number) - 1)).count_ones() as usize;
            self.register_mask >> number & 1 == 0
                || ENDIAN.u64(registers, at) == ENDIAN.u64(user.registers, at)
        };
        // A page that is read before it is written faults twice.
        let beyond = key.wrapping_sub(*first_key + u64::from(*keys) - 1);
        let extends = beyond <= 1
            && !origin.has_waited
            && *keys < 1 << 14
            && origin.sample.tid == sample.tid
            && origin.sample.ip.abs_diff(sample.ip) < LONGEST_LOOP
            && are_same(callers(chain), callers(sample.chain))
            && are_same(stack, user.stack)
            && (registers.is_empty()
                || self
                    .kernel
                    .of_process(user.is_32_bit)
                    .registers()
                    .is_none_or(|known| is_same(known.link)));
        *keys += if extends { beyond as u32 } else { 0 };
        extends
    }

    #[inline(never)]
    fn begin_run(&mut self, run: Run, event: usize, sample: &Sample, role: &Role) {
        let (mut is_pages, mut chain) = (false, sample.chain.to_vec());
        if let Role::Allocation(fields) = role {
            is_pages = fields.is_pages;
            fields.mend_chain(sample, &mut chain);
        }
        let Sample { ip, pid, tid, cpu, user, .. } = *sample;
        let mode = if run.pid == 0 { Mode::Kernel } else { Mode::User };
        let user_state = UserState { is_32_bit: user.is_32_bit, ..UserState::default() };
        let origin = Origin {
            sample: Sample { event, mode, ip, pid, tid, cpu, user: user_state, ..Sample::default() },
            parts: [chain, user.registers.to_vec(), user.stack.to_vec()],
            is_pages,
            has_waited: false,
        };
        (self.last_id, self.waiting_bytes) =
            (self.last_id.wrapping_add(1), self.waiting_bytes + origin.bytes());
        self.runs.push(Run { id: self.last_id, origin: Some(Box::new(origin)), ..run });
    }

    /// Takes all of a process's memory as given back, or else all of the kernel's.
    pub fn forget(&mut self, pid: Option<u32>) {
        let Ledger { runs, owners, releases, waiting_bytes, .. } = self;
        runs.retain(|run| {
            if run.pid != pid.unwrap_or(0) {
                return true;
            }
            count_held(run, owners, &mut |_| false);
            match &run.origin {
                Some(origin) => *waiting_bytes -= origin.bytes(),
                None => _ = Writer::new(releases, Endian::Little).u32(run.id).u32(0),
            }
            false
        });
    }

    pub fn is_crowded(&self) -> bool {
        self.waiting_bytes > MOST_WAITING_BYTES
    }

    /// Drops the stacks whose memory is gone. If many are left, the sink gets them early.
    pub fn make_room(&mut self, tenths: u32, sink: &mut dyn Sink) -> Result<()> {
        self.recount(&mut Pagemap::new(), false);
        self.tell(tenths, self.waiting_bytes > MOST_WAITING_BYTES / 2, sink)
    }

    /// What has stayed since the last check goes to the sink. Returns the CPU time of looking.
    pub fn check(&mut self, tenths: u32, is_full: bool, sink: &mut dyn Sink) -> Result<u64> {
        let started = sys::own_cpu_time();
        self.recount(&mut Pagemap::new(), is_full);
        let cost = sys::own_cpu_time() - started;
        self.tell(tenths, false, sink)?;
        self.age();
        if let count @ 1.. = std::mem::take(&mut self.unfollowed) {
            sink.record(&Record::new(self.time, Body::LostSamples(count)))?;
        }
        self.tell_releases(tenths, sink).map(|()| cost)
    }

    pub(super) fn age(&mut self) {
        self.runs
            .iter_mut()
            .filter_map(|run| run.origin.as_mut())
            .for_each(|origin| origin.has_waited = true);
    }

    /// Finds what is left of each run that waits, and with `is_full` of those that the sink has.
    pub(super) fn recount(&mut self, pages: &mut dyn Pages, is_full: bool) {
        let Ledger { runs, owners, releases, waiting_bytes, forkers, .. } = self;
        runs.retain_mut(|run| {
            let (pid, is_told, mut has_ended) = (run.pid, run.origin.is_none(), false);
            if is_told && !is_full {
                return true;
            }
            let held = run.unit
                * count_held(run, owners, &mut |key| {
                    let page =
                        if pid == 0 { Page::Own } else { pages.page(pid, key & ((1 << PID_SHIFT) - 1)) };
                    has_ended |= page == Page::Unknown;
                    page == Page::Own || page == Page::Shared && (is_told || forkers.contains(&pid))
                });
            // What a process held at its end stands.
            if std::mem::replace(&mut run.told, held) != held && is_told && !has_ended {
                Writer::new(releases, Endian::Little).u32(run.id).u32(held);
            }
            *waiting_bytes -= run.origin.as_ref().filter(|_| held == 0).map_or(0, |origin| origin.bytes());
            held != 0
        });
    }

    /// Call it after a recount. Hands over the runs that have waited, or `all`.
    pub(super) fn tell(&mut self, tenths: u32, all: bool, sink: &mut dyn Sink) -> Result<()> {
        for run in &mut self.runs {
            let Some(origin) = run.origin.take_if(|origin| all || origin.has_waited) else { continue };
            self.waiting_bytes -= origin.bytes();
            let ([chain, registers, stack], bytes) = (&origin.parts, run.told.into());
            let raw = Block { id: run.id, time: tenths, is_pages: origin.is_pages }.encode();
            let user = UserState { registers, stack, ..origin.sample.user };
            let sample = Sample {
                time: self.time,
                period: bytes,
                weight: bytes,
                chain,
                raw: &raw,
                user,
                ..origin.sample
            };
            sink.record(&Record::new(self.time, Body::Sample(&sample)))?;
        }
        Ok(())
    }

    /// Even without any, the note tells the time.
    pub fn tell_releases(&mut self, tenths: u32, sink: &mut dyn Sink) -> Result<()> {
        let releases = std::mem::take(&mut self.releases);
        let mut notes = releases.chunks(MOST_NOTE_BYTES).chain((self.last_id != 0).then_some(&[][..]));
        let count = releases.len().div_ceil(MOST_NOTE_BYTES).max(1);
        notes.by_ref().take(count).try_for_each(|blocks| {
            sink.record(&Record::new(self.time, Body::Note(Note::Released { time: tenths, blocks })))
        })
    }
}

/// The keys that are still the run's, and that `stay`. It gives up the others.
#[inline(never)]
fn count_held(run: &Run, owners: &mut Map<u64, u32>, stays: &mut dyn FnMut(u64) -> bool) -> u32 {
    let mut held = 0;
    for key in (0..run.keys).map(|index| run.first_key + u64::from(index)) {
        match owners.get(&key) == Some(&run.id) {
            true if stays(key) => held += 1,
            true => _ = owners.remove(&key),
            false => {}
        }
    }
    held
}

/// A chain without its marker and its leaf.
#[inline(always)]
fn callers(chain: &[u8]) -> &[u8] {
    chain.get(16..).unwrap_or(&[])
}

/// The boards' `memcmp` goes byte by byte.
#[inline(never)]
#[cfg_attr(board_build, optimize(speed))]
fn are_same(mut first: &[u8], mut second: &[u8]) -> bool {
    while let (Some((word, rest)), Some((other, other_rest))) =
        (first.split_first_chunk(), second.split_first_chunk())
    {
        if u64::from_ne_bytes(*word) != u64::from_ne_bytes(*other) {
            return false;
        }
        (first, second) = (rest, other_rest);
    }
    first.len() == second.len() && (first.is_empty() || first == second)
}
