//! One system call, as far as it was seen.

use crate::arch::syscalls::Syscall;

pub struct Call {
    pub syscall: Syscall,
    /// `None` if its entry was not seen.
    pub registers: Option<[u64; 6]>,
    /// When it was entered.
    pub time: u64,
    pub contents: Vec<Content>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Returned(i64),
    /// The thread ended in it, or went on elsewhere.
    NoResult,
    /// Tracing ended first, or its exit was lost.
    Unfinished,
}

impl Outcome {
    pub fn errno(self) -> Option<u32> {
        match self {
            Outcome::Returned(result @ -4095..=-1) => Some(-result as u32),
            _ => None,
        }
    }
}

/// Bytes from the traced process. A string has no NUL; each string of an array ends in one, except a
/// last one that is cut short.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    /// The index of the register that points to them.
    pub register: usize,
    pub bytes: Vec<u8>,
    /// There was more than this.
    pub is_cut: bool,
}
