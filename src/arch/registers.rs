//! Registers, numbered as the kernel numbers them in a sample (`asm/perf_regs.h`).

use std::ops::Range;

/// Stands where an architecture has no such register.
pub const NO_REGISTER: u8 = 63;

pub struct Registers {
    pub sp: u8,
    pub pc: u8,
    /// Where a call leaves its return address.
    pub link: u8,
    /// Those that callees preserve and that compilers address a frame by.
    pub frame: [u8; 2],
    /// A prologue may store the link register or the stack pointer by way of this one.
    pub scratch: u8,
    /// Those that a call may change.
    pub volatile: u64,
    /// What `perf record --call-graph dwarf` samples.
    pub all: u64,
    /// Those whose values in a sample cannot be trusted.
    pub unreliable: Range<u8>,
    /// The kernel's number for a register of DWARF's call frame information.
    #[cfg(feature = "dwarf")]
    pub from_dwarf: fn(u16) -> Option<u8>,
    /// A register's offset among those that the kernel saves for a signal handler.
    pub sigcontext_offset: fn(u8) -> Option<u16>,
}
