//! From registers and a copy of the stack, or the kernel's chain, to callers.
//!
//! For each address, `find` works out one [`rule::Rule`] that leads to the caller's frame, from
//! unwind tables or from the instructions themselves, and it is cached. `stack` applies rules to a
//! copied stack; `chain` uses them to tell which entries of the kernel's chain are true. All that
//! differs between architectures is in `isa/`.
//!
//! Frames are listed leaf first. The leaf is an exact address. Every other is looked up at minus
//! one, so an address that a signal interrupted, and a trampoline's, is listed plus one.

#[cfg(feature = "bounds")]
mod bounds;
#[cfg(feature = "dwarf")]
mod cfi;
mod chain;
mod cut;
mod emulator;
mod find;
mod frame_records;
mod isa;
mod landmarks;
#[cfg(feature = "pc")]
mod regions;
mod rule;
mod search;
#[cfg(feature = "tracing")]
mod sleeping;
mod stack;
mod tables;
#[cfg(test)]
mod tests;
mod text;

#[cfg(feature = "bounds")]
pub use bounds::Bounds;
#[cfg(feature = "tracing")]
pub use cfi::Storage as CfiStorage;
pub use chain::clean_kernel_chain;
pub use cut::{Circumstances, Cut};
pub use tables::Tables;

use crate::arch::{Abi, Endian};
use isa::UserChain;
use std::ops::Range;

/// Whether another build could unwind a copy of such a stack, and this one cannot.
pub fn is_left_out(abi: Abi) -> bool {
    !abi.isa().is_unwound()
}

/// A deeper stack is cut.
pub const MOST_FRAMES: usize = 512;

pub struct Code<'a> {
    /// As at link time.
    pub address: u64,
    pub tables: &'a Tables,
}

/// The code of one process, by run-time address.
pub trait AddressSpace {
    /// Whether it is inside an executable mapping.
    fn is_code(&mut self, address: u64) -> bool;
    /// `None` if no ELF file is behind it.
    fn code(&mut self, address: u64) -> Option<Code<'_>>;
    /// Fills all of `buffer`, which never crosses a page, or returns false.
    fn read_code(&mut self, address: u64, buffer: &mut [u8]) -> bool;
    /// The bounds of a function, by symbols.
    fn function(&mut self, address: u64) -> Option<Range<u64>>;
    /// A file and an offset in it. The same key must always mean the same code; what has no key is
    /// decoded anew for each sample.
    fn key(&mut self, address: u64) -> Option<(u32, u64)>;
}

/// What a sample holds of a thread's state in user space.
pub struct Snapshot<'a> {
    /// The process's, which may not be the kernel's.
    pub arch: Abi,
    pub endian: Endian,
    pub register_mask: u64,
    /// Eight bytes for each bit of the mask.
    pub registers: &'a [u8],
    /// The interrupted address, if the process's own register for it may not hold it.
    pub pc: Option<u64>,
    /// From the stack pointer up.
    pub stack: &'a [u8],
    /// The user part of the kernel's call chain, with its markers and zeros.
    pub chain: &'a [u64],
}

impl Snapshot<'_> {
    #[cfg_attr(roomy, optimize(speed))]
    pub fn register(&self, number: u8) -> Option<u64> {
        // In halves, since a shift of 64 bits is a call on most boards.
        let (low, high, bit) =
            (self.register_mask as u32, (self.register_mask >> 32) as u32, 1 << (number % 32));
        let index = match number {
            0..32 if low & bit != 0 => (low & (bit - 1)).count_ones(),
            32..64 if high & bit != 0 => low.count_ones() + (high & (bit - 1)).count_ones(),
            _ => return None,
        };
        let value = self.endian.u64(self.registers, 8 * index as usize)?;
        Some(value & self.arch.address_mask())
    }
}

/// Keeps what it has learnt about code, in about 200 KB, most of it taken on first use.
#[derive(Default)]
pub struct Unwinder {
    rules: rule::Cache,
    lines: text::CodeCache,
    search: search::Search,
}

impl Unwinder {
    /// Appends the user frames of a sample. `Ok` means that the last is the thread's outermost.
    pub fn unwind(
        &mut self,
        snapshot: &Snapshot,
        space: &mut dyn AddressSpace,
        frames: &mut Vec<u64>,
    ) -> Result<(), Cut> {
        let has_copy = !snapshot.stack.is_empty() && snapshot.register_mask != 0;
        let has_chain = snapshot.chain.iter().any(|&entry| !chain::is_marker(entry));
        match isa::backend(snapshot.arch).map(|backend| &backend.user_chain) {
            Some(UserChain::Own(follow)) if has_chain => follow(self, snapshot, space, frames),
            _ if has_copy || !has_chain => self.follow_stack(snapshot, space, frames),
            Some(&UserChain::FramePointers(leads_to_caller)) => {
                self.follow_frame_pointers(leads_to_caller, snapshot, space, frames)
            }
            Some(UserChain::FrameRecords(follow)) => follow(self, snapshot, space, frames),
            _ => self.follow_frame_pointers(|_| true, snapshot, space, frames),
        }
    }
}
