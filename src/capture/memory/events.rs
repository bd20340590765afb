//! The events that show where memory is taken and given back.

use crate::capture::event::{Event, Events, Rate, Sampling, Stacks};
use crate::event::attr::{field, flag, kind};
use crate::event::event_names::PAGE_FAULTS;
use crate::event::tracepoint::Field;
use crate::event::Sample;
use crate::message::Result;
use crate::sys::ENDIAN;

/// Faults come in bursts, and each takes this much of the ring.
const MOST_STACK_BYTES: u32 = 8 << 10;
/// Before Linux 6.1, those for a given node have tracepoints of their own.
const TRACEPOINTS: [&str; 8] = [
    "kmalloc",
    "kmem_cache_alloc",
    "mm_page_alloc",
    "kfree",
    "kmem_cache_free",
    "mm_page_free",
    "kmalloc_node",
    "kmem_cache_alloc_node",
];
const ALWAYS_THERE: usize = 6;

/// The flags of pages that are a program's, or hold a cache that can be dropped.
fn movable_or_reclaimable() -> u64 {
    if crate::sys::machine::version() < (4, 4) {
        0x8_0008
    } else {
        0x18
    }
}

/// A block's address or page, its size, and how it was asked for: a page's flags, or an object's caller.
pub struct Fields {
    fields: [Option<Field>; 3],
    pub is_pages: bool,
    ignored_flags: u64,
}

pub enum Role {
    Other,
    Fault,
    Allocation(Fields),
    Free(Fields),
}

impl Role {
    pub fn is_allocation(&self) -> bool {
        matches!(self, Role::Allocation(_))
    }
}

impl Fields {
    /// A 32-bit ARM kernel's chain from a tracepoint goes astray after its leaf. The caller is known all the same.
    pub fn mend_chain(&self, sample: &Sample, chain: &mut Vec<u8>) {
        let caller = self.fields[2]
            .as_ref()
            .filter(|_| !self.is_pages)
            .and_then(|field| field.integer(sample.raw, ENDIAN));
        if let Some(caller) =
            caller.map(u64::to_ne_bytes).filter(|caller| !chain.chunks(8).any(|entry| entry == caller))
        {
            // The marker and the leaf.
            chain.truncate(16);
            chain.extend_from_slice(&caller);
        }
    }

    /// What tells the block from all others, and its bytes. Those are zero unless the kernel keeps it for itself.
    pub fn block(&self, sample: &Sample, page_size: u64) -> (u64, u64) {
        let [place, size, flags] = [0, 1, 2].map(|index| {
            self.fields[index].as_ref().and_then(|field| field.integer(sample.raw, ENDIAN)).unwrap_or(0)
        });
        match self.is_pages {
            // No pointer is odd.
            true if flags & self.ignored_flags != 0 || place as i32 == -1 => (place << 1 | 1, 0),
            true => (place << 1 | 1, page_size << (size & 15)),
            // A null pointer, and the one for no bytes.
            false => (place, if place <= 16 { 0 } else { size }),
        }
    }
}

impl Events {
    /// Adds page faults with those stacks, if any, and the kernel's allocations if they are wanted.
    #[inline(never)]
    pub fn add_memory(&mut self, faults: Option<Stacks>, of_kernel: bool) -> Result<()> {
        self.memory_from = Some(self.list.len());
        let each = |stacks| Sampling { rate: Rate::Period(1), stacks };
        if faults.is_some() && !super::pagemap::is_there() {
            note!("not following the program's pages: that takes CONFIG_PROC_PAGE_MONITOR, which this kernel lacks, and perf events");
        } else if let Some(stacks) = faults {
            let stacks = match stacks.user_chain {
                // Registers mend it only for a sample within a prologue, and would cost each fault a quarter more.
                true => Stacks { register_mask: 0, stack_bytes: 0, ..stacks },
                false => Stacks { stack_bytes: stacks.stack_bytes.min(MOST_STACK_BYTES), ..stacks },
            };
            let mut event =
                Event { sampling: each(Some(stacks)), ..Event::generic(kind::SOFTWARE, PAGE_FAULTS) };
            (event.attr.sample_type, event.attr.flags) = (field::ADDR, flag::EXCLUDE_CALLCHAIN_KERNEL);
            self.list.push(event);
        }
        let chain = Stacks { register_mask: 0, stack_bytes: 0, user_chain: false, default_frequency: 0 };
        for (index, name) in TRACEPOINTS.into_iter().enumerate().filter(|_| of_kernel) {
            match self.tracefs()?.format("kmem", name) {
                Ok(format) => {
                    let sampling = each((!name.ends_with("free")).then_some(chain));
                    self.list.push(Event { sampling, is_on_cpus: true, ..Event::tracepoint(format) })
                }
                Err(error) if index < ALWAYS_THERE => return Err(error),
                Err(_) => {}
            }
        }
        Ok(())
    }
}

/// One for each of a session's `count` events.
pub fn roles(events: &Events, count: usize) -> Vec<Role> {
    let role = |index: usize| {
        let event =
            events.list.get(index).filter(|_| events.memory_from.is_some_and(|first| index >= first))?;
        let Some(format) = &event.format else { return Some(Role::Fault) };
        let is_pages = format.field("order").is_some();
        // Before Linux 4.2 a page is known by its structure.
        let names = match format.field("pfn") {
            _ if !is_pages => ["ptr", "bytes_alloc", "call_site"],
            pfn => [if pfn.is_some() { "pfn" } else { "page" }, "order", "gfp_flags"],
        };
        let fields = Fields {
            fields: names.map(|name| format.field(name).cloned()),
            is_pages,
            ignored_flags: movable_or_reclaimable(),
        };
        Some(if event.sampling.stacks.is_some() { Role::Allocation(fields) } else { Role::Free(fields) })
    };
    (0..count).map(|index| role(index).unwrap_or(Role::Other)).collect()
}
