//! The registers of a thread that ptrace has stopped: `NT_PRSTATUS`, as words.

use super::Isa;

/// Stands for the number of a call that cannot be told.
pub const UNKNOWN_CALL: u32 = u32::MAX;

/// What the registers do not tell. Zero where it cannot be read.
pub enum Query {
    /// The 32 bits of code at this address.
    Code(u64),
    /// A register that only `PTRACE_PEEKUSER` gives.
    Hidden(u8),
    /// The call's number by `/proc/PID/syscall`, or [`UNKNOWN_CALL`].
    CallNumber,
}

pub type Ask<'a> = &'a dyn Fn(Query) -> u64;

/// The number and the result of a system call. An error is negative.
pub type Call = (u32, i64);

pub struct RegisterSet {
    pub isa: Isa,
    pub words: u8,
    /// The word that holds a register of a sample.
    pub word_of: fn(u8) -> u8,
    /// What the thread is returning from, if that is a system call.
    pub call: fn(&[u64], Ask) -> Option<Call>,
    /// Changes the words so that the thread makes that call again. False if its arguments are lost.
    pub rewind: fn(&mut [u64], u32, Ask) -> bool,
}

/// Where only the code tells: a call is the `instruction` before `pc`, or that at `pc` if the kernel has stepped
/// back to restart it.
pub(super) fn call_at(pc: u64, instruction: u64, [number, result]: [u64; 2], ask: Ask) -> Option<Call> {
    let is_call = |address| ask(Query::Code(address)) == instruction;
    let result = if is_call(pc.wrapping_sub(4)) { result } else { is_call(pc).then_some(0)? };
    Some((number as u32, result as i64))
}
