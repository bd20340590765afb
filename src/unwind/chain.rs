//! Takes the true frames from the chains that the kernel collects.

use super::rule::{PcKind, Rule};
use super::{isa, AddressSpace, Cut, Snapshot, Unwinder};
use crate::arch::Abi;
use std::ops::Range;

/// A chain this long that does not end properly has met the kernel's limit, which is 127 by default
/// and counts kernel frames too.
const LONG_CHAIN: usize = 96;

/// The kernel function around an address.
pub type FunctionBounds<'a> = &'a mut dyn FnMut(u64) -> Option<Range<u64>>;

pub fn is_marker(entry: u64) -> bool {
    entry >= -4095i64 as u64
}

/// A chain without its markers and zeros.
pub fn addresses(chain: &[u64]) -> impl Iterator<Item = u64> + '_ {
    chain.iter().copied().filter(|&entry| entry != 0 && !is_marker(entry))
}

pub fn ends_early(chain: &[u64]) -> Cut {
    if chain.len() >= LONG_CHAIN {
        Cut::TooDeep
    } else {
        Cut::BrokenChain
    }
}

/// Appends the frames of the kernel part of a call chain. `kernel` is the kernel's ABI.
pub fn clean_kernel_chain(kernel: Abi, chain: &[u64], function: FunctionBounds, frames: &mut Vec<u64>) {
    match isa::backend(kernel) {
        Some(backend) => (backend.clean_kernel_chain)(chain, function, frames),
        None => copy_addresses(chain, function, frames),
    }
}

/// For a kernel whose chain lists only true frames.
pub fn copy_addresses(chain: &[u64], _: FunctionBounds, frames: &mut Vec<u64>) {
    frames.extend(addresses(chain));
}

impl Unwinder {
    pub(super) fn follow_frame_pointers(
        &mut self,
        leads_to_caller: fn(&Rule) -> bool,
        snapshot: &Snapshot,
        space: &mut dyn AddressSpace,
        frames: &mut Vec<u64>,
    ) -> Result<(), Cut> {
        let entries = &mut addresses(snapshot.chain);
        self.follow_entries(leads_to_caller, snapshot, entries, PcKind::Interrupted, space, frames)
    }

    /// `pc_kind` is that of the first entry.
    pub(super) fn follow_entries(
        &mut self,
        leads_to_caller: fn(&Rule) -> bool,
        snapshot: &Snapshot,
        entries: &mut dyn Iterator<Item = u64>,
        mut pc_kind: PcKind,
        space: &mut dyn AddressSpace,
        frames: &mut Vec<u64>,
    ) -> Result<(), Cut> {
        let (abi, instructions) = (snapshot.arch, &snapshot.arch.facts().instructions);
        for pc in entries {
            let rule = self.rule(abi, space, pc, pc_kind);
            if matches!(rule, Rule::NoCall) {
                return Err(Cut::BrokenChain);
            }
            let is_exact = pc_kind == PcKind::ReturnAddress && rule.is_returned_to();
            frames.push(instructions.address(pc).wrapping_add(is_exact.into()));
            pc_kind = PcKind::ReturnAddress;
            match rule {
                Rule::Outermost | Rule::CoroutineExit => return Ok(()),
                _ if !leads_to_caller(&rule) => return Err(Cut::BrokenChain),
                _ => {}
            }
        }
        Err(ends_early(snapshot.chain))
    }
}
