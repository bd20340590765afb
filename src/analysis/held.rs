//! A profile of the memory that is still held, in bytes.

use super::waits::only_makes_the_call;
use super::Profiler;
use crate::arch::{Cursor, Endian};
use crate::event::memory::Block;
use crate::event::{EntryId, FrameId, Sample};
use crate::glob::is_listed;
use crate::machine::Machine;
use crate::symbols::{demangle, without_clone_suffix};

/// What these call is their own business. A row is named by their caller.
const ALLOCATORS: &str = "malloc calloc realloc *memalign aligned_alloc strdup strndup operator?new* default_malloc sysmalloc* _int_*alloc* __libc_*alloc* __rust_*alloc*";
/// The same where they are the leaf.
const HELPERS: &str = "enframe memset memcpy memmove strcpy strncpy stpcpy alloc::* <alloc::*";
const KERNEL_HELPERS: &str =
    "perf_* trace_* __traceiter* *kmalloc* *kmem_cache_alloc* *kvmalloc* *vmalloc* vzalloc* krealloc* \
    kmemdup* kstrdup* *alloc_pages* *alloc_frozen_pages* *get_free_pages* get_zeroed_page* *folio_alloc*";
/// Their pages are counted as the objects in them.
const SLAB_ALLOCATORS: &str =
    "*new_slab* allocate_slab* *slab_alloc* cache_grow* cache_alloc_refill* *kmalloc_large* kmalloc_order*";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Unknown,
    Caller,
    Allocator,
    Helper,
    SlabAllocator,
}

fn role_of(machine: &Machine, frame: FrameId) -> Role {
    let name = demangle(without_clone_suffix(machine.names.get(machine.frames[frame].name)));
    let is_in = |list| is_listed(list, name.as_bytes());
    match machine.dso_of(frame).is_kernel() {
        true if is_in(SLAB_ALLOCATORS) => Role::SlabAllocator,
        true if is_in(KERNEL_HELPERS) => Role::Helper,
        false if is_in(ALLOCATORS) => Role::Allocator,
        false if is_in(HELPERS) || only_makes_the_call(machine, frame) => Role::Helper,
        _ => Role::Caller,
    }
}

struct HeldBlock {
    id: u32,
    time: u32,
    entry: EntryId,
    bytes: u32,
}

#[derive(Default)]
pub(super) struct Held {
    /// Other events are not counted.
    pub is_alone: bool,
    /// In the order of their IDs.
    blocks: Vec<HeldBlock>,
    emptied: usize,
    /// That of the last note.
    time: u32,
    /// By entry: one more than the longest time for which it kept a block that it then gave back.
    lifetimes: Vec<u32>,
    /// By frame.
    roles: Vec<Role>,
}

impl Profiler {
    /// Call it before the first record.
    pub fn count_only_memory(&mut self) {
        self.held.is_alone = true;
    }

    #[inline(never)]
    pub(super) fn count_held(&mut self, sample: &Sample) {
        let is_next = |block: &Block| self.held.blocks.last().is_none_or(|last| last.id < block.id);
        let Some(block) =
            Block::parse(sample.raw).filter(|block| is_next(block) && !self.is_left_out(sample))
        else {
            return;
        };
        let (thread, context) = self.thread_key(sample);
        if !self.select(sample, sample.period, &context) {
            return;
        }
        self.resolve_stack(sample);
        let (machine, roles, frames) = (&self.resolver.machine, &mut self.held.roles, &mut self.stack.frames);
        roles.resize(machine.frames.count(), Role::Unknown);
        let mut first = 0;
        for (place, &frame) in frames.iter().enumerate() {
            if roles[frame] == Role::Unknown {
                roles[frame] = role_of(machine, frame);
            }
            match roles[frame] {
                Role::SlabAllocator if block.is_pages => return,
                Role::Allocator => first = place + 1,
                Role::Helper | Role::SlabAllocator if first == place => first += 1,
                _ => {}
            }
        }
        // Without a caller, they cannot be told from a slab's.
        if block.is_pages && first == frames.len() {
            return;
        }
        frames.drain(..if first < frames.len() { first } else { 0 });
        let thread = self.profile.thread_id(thread);
        let Some(entry) = self.find_trimmed(thread) else { return };
        self.held.blocks.push(HeldBlock {
            id: block.id,
            time: block.time,
            entry,
            bytes: sample.period as u32,
        });
        self.held.lifetimes.resize(self.held.lifetimes.len().max(entry.index() + 1), 0);
        self.samples[sample.event] += 1;
        if entry.index() >= self.next_budget_check || self.held.blocks.len() % 4096 == 0 {
            self.check_budget();
        }
    }

    /// `blocks` are pairs of an ID and the bytes that are left of it.
    pub(super) fn release(&mut self, time: u32, blocks: &[u8]) {
        let (held, mut pairs) = (&mut self.held, Cursor::new(blocks, Endian::Little));
        held.time = time;
        while let Some((id, bytes)) = pairs.u32().zip(pairs.u32()) {
            let Ok(index) = held.blocks.binary_search_by_key(&id, |block| block.id) else { continue };
            let block = &mut held.blocks[index];
            held.emptied += usize::from(block.bytes != 0 && bytes == 0);
            block.bytes = block.bytes.min(bytes);
            held.lifetimes[block.entry] =
                held.lifetimes[block.entry].max(time.saturating_sub(block.time).saturating_add(1));
        }
        if held.emptied > held.blocks.len() / 2 {
            held.blocks.retain(|block| block.bytes != 0);
            held.emptied = 0;
        }
    }

    /// For a gap in the recording, in which any may have been given back.
    pub(super) fn forget_held(&mut self) {
        self.held.blocks.clear();
    }

    /// Gives each entry the bytes that it holds now. A block is not growth while it is younger than one that the
    /// same stack has given back.
    pub(super) fn weigh_held(&mut self) {
        let Held { blocks, lifetimes, time, .. } = &self.held;
        for entry in EntryId::up_to(lifetimes.len()) {
            if self.run().has_bytes(self.profile.entry(entry).thread.event) {
                *self.profile.sum(entry) = Default::default();
            }
        }
        for block in blocks.iter().filter(|block| block.bytes != 0) {
            if time.saturating_sub(block.time) >= lifetimes[block.entry].min(time / 4) {
                self.profile.sum(block.entry).add(block.bytes.into(), 1);
            }
        }
    }
}
