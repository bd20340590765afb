//! Temporary: the names that callers which have not moved to [`Abi`] and its facts still use.
//! Delete it with its lines in `arch/mod.rs` and `unwind/mod.rs`.
#![allow(dead_code, non_upper_case_globals)]

use super::{Abi, Endian, Isa};

pub type Arch = Abi;

impl Abi {
    pub const Ppc32: Abi = Isa::Ppc32.abi();
    pub const Arm: Abi = Isa::Arm.abi();
    pub const S390x: Abi = Isa::S390x.abi();
    pub const X86_64: Abi = Isa::X86_64.abi();
    pub const Aarch64: Abi = Isa::Aarch64.abi();
    pub const I386: Abi = Isa::I386.abi();
    pub const Other: Abi = Abi::UNKNOWN;

    pub fn from_name(name: &[u8]) -> Abi {
        Abi::from_uname(name, Endian::Little).isa().abi()
    }
}

/// Keeps what those callers will use from counting as dead code.
fn awaiting_callers(abi: Abi) {
    let kernel = &abi.facts().kernel;
    let _ = (kernel.moves_at_boot, kernel.is_linked_low, kernel.module_starts_with_text);
    let _ = kernel.vectors.map(|page| (&page.addresses, page.helpers));
    let _ = (abi.of_process(true), abi.cpu_model(b""));
}

pub mod unwind {
    use super::Abi;
    pub use crate::arch::CallGraph as Request;
    use crate::unwind::clean_kernel_chain;

    type Bounds<'a> = &'a mut dyn FnMut(u64) -> Option<std::ops::Range<u64>>;

    pub fn on_board(abi: Abi) -> Option<Request> {
        abi.facts().call_graph.copied()
    }

    pub fn raw_register_mask(abi: Abi) -> u64 {
        abi.raw_register_mask()
    }

    pub fn clean_powerpc_kernel_chain(chain: &[u64], function: Bounds, frames: &mut Vec<u64>) {
        clean_kernel_chain(Abi::Ppc32, chain, function, frames)
    }

    pub fn clean_s390x_kernel_chain(chain: &[u64], function: Bounds, frames: &mut Vec<u64>) {
        clean_kernel_chain(Abi::S390x, chain, function, frames)
    }
}
