//! One system call, as far as it was seen.

use super::CallStack;
use crate::arch::syscalls::{beyond, Syscall};

pub struct Call {
    pub syscall: Syscall,
    /// `None` if its entry was not seen.
    pub registers: Option<[u64; 6]>,
    /// When it was entered.
    pub time: u64,
    pub contents: Vec<Content>,
    /// It was found waiting, and its start has been shown.
    pub is_announced: bool,
    pub stack: CallStack,
}

impl Call {
    pub fn new(syscall: Syscall, registers: Option<[u64; 6]>, time: u64) -> Call {
        Call {
            syscall,
            registers,
            time,
            contents: Vec::new(),
            is_announced: false,
            stack: CallStack::default(),
        }
    }

    #[inline(never)]
    pub fn content(&self, register: usize) -> Option<&Content> {
        self.contents.iter().find(|content| content.register == register)
    }

    /// Takes the arguments that lie in memory for the call's own, if they were read.
    pub(super) fn open_block(&mut self) {
        let (size, mut registers) = (self.syscall.abi.word_size(), [0; 6]);
        let Some(((_, words @ 1..), block)) = self.syscall.block().zip(self.content(beyond::BLOCK)) else {
            return;
        };
        if block.bytes.len() == words * size {
            for (register, word) in registers.iter_mut().zip(block.bytes.chunks(size)) {
                *register = self.syscall.abi.endian().uint(word);
            }
            (self.syscall, self.registers) = (self.syscall.opened(), Some(registers));
        }
    }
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
