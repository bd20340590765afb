//! From registers and a copy of the stack, or the kernel's chain, to callers.
//!
//! For each address, `find` works out one [`rule::Rule`] that leads to the caller's frame, from
//! unwind tables or from the instructions themselves, and it is cached. `stack` applies rules to a
//! copied stack; `chain` uses them to tell which entries of the kernel's chain are true.
//!
//! Frames are listed leaf first. The leaf is an exact address. Every other is looked up at minus
//! one, so an address that a signal interrupted, and a trampoline's, is listed plus one.

#[cfg(feature = "dwarf")]
mod cfi;
mod chain;
mod cut;
mod decode;
mod exidx;
mod find;
mod landmarks;
mod machine;
mod rule;
mod search;
mod stack;
mod tables;
#[cfg(test)]
mod tests;
mod text;

#[cfg(feature = "tracing")]
pub use cfi::Storage as CfiStorage;
pub use chain::{clean_powerpc_kernel_chain, clean_s390x_kernel_chain};
pub use cut::Cut;
pub use tables::Tables;

use crate::arch::{Arch, Endian};
use std::ops::Range;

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
    pub arch: Arch,
    pub endian: Endian,
    pub register_mask: u64,
    /// Eight bytes for each bit of the mask.
    pub registers: &'a [u8],
    /// From the stack pointer up.
    pub stack: &'a [u8],
    /// The user part of the kernel's call chain, with its markers and zeros.
    pub chain: &'a [u64],
}

/// GCC parks general registers in these. Samples have held stale values for them, so they are not used.
const S390X_FLOATS: Range<u8> = 16..32;

impl Snapshot<'_> {
    fn register(&self, number: u8) -> Option<u64> {
        if self.arch == Arch::S390x && S390X_FLOATS.contains(&number) {
            return None;
        }
        let bit = 1u64.checked_shl(number.into()).filter(|bit| self.register_mask & bit != 0)?;
        let value =
            self.endian.u64(self.registers, 8 * (self.register_mask & (bit - 1)).count_ones() as usize)?;
        Some(value & address_mask(self.arch))
    }
}

fn address_mask(arch: Arch) -> u64 {
    match arch.word_size() {
        4 => u32::MAX.into(),
        _ => u64::MAX,
    }
}

/// What `-g` asks of the kernel.
pub struct Request {
    pub register_mask: u64,
    pub stack_bytes: u32,
    pub user_chain: bool,
    pub frequency: u64,
    pub name: &'static str,
}

/// `None` where this build can only take the kernel's chain.
pub fn on_board(arch: Arch) -> Option<Request> {
    let copy = |stack_bytes, name| {
        Some(Request {
            register_mask: raw_register_mask(arch),
            stack_bytes,
            user_chain: false,
            frequency: 199,
            name,
        })
    };
    match arch {
        Arch::Ppc32 => Some(Request {
            // A return address passes through r0, or r12 in the vDSO. The eight bytes hold the one
            // slot for it that the kernel's chain leaves out.
            register_mask: 1 << 0 | 1 << 1 | 1 << 12 | 1 << 32 | 1 << 36,
            stack_bytes: 8,
            user_chain: true,
            frequency: 293,
            name: "the back chain, checked against the code",
        }),
        Arch::Arm => copy(16 << 10, ".ARM.exidx and the code, over a copy of the stack"),
        Arch::S390x | Arch::X86_64 | Arch::Aarch64 if cfg!(feature = "dwarf") => {
            copy(24 << 10, ".eh_frame over a copy of the stack")
        }
        _ => None,
    }
}

/// The registers to record beside a raw stack. Zero where stacks cannot be unwound.
pub fn raw_register_mask(arch: Arch) -> u64 {
    arch.registers().map_or(0, |registers| registers.all)
}

/// Keeps what it has learnt about code, in about 200 KB, most of it taken on first use.
#[derive(Default)]
pub struct Unwinder {
    rules: rule::Cache,
    lines: text::Lines,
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
        match (snapshot.arch, snapshot.chain.iter().any(|&entry| !chain::is_marker(entry))) {
            (Arch::Ppc32, true) => self.follow_back_chain(snapshot, space, frames),
            (_, true) if !has_copy => self.follow_frame_pointers(snapshot, space, frames),
            _ => self.follow_stack(snapshot, space, frames),
        }
    }
}
