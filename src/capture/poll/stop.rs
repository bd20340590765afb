//! What is done while a thread is stopped: its place is read, and a system call that the stop cut short is set
//! to run again.

use super::address_space::AddressSpace;
use crate::arch::stopped::{Ask, Call, Query, RegisterSet, UNKNOWN_CALL};
use crate::capture::waiting;
use crate::files::read_small;
use crate::sys::ptrace::Stop;
use crate::sys::{self, ENDIAN};
use crate::text::{lines, parse_number};
use std::os::unix::fs::{FileTypeExt, MetadataExt};

const MOST_WORDS: usize = 48;

pub struct Registers {
    pub set: &'static RegisterSet,
    words: [u64; MOST_WORDS],
}

/// What became of a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Repair {
    Needless,
    /// It had only just begun to wait, and begins again.
    Restarted,
    /// It had done work, which it now does again.
    Repeated,
    /// It fails with `EINTR`, or has read less.
    Impossible,
    /// It has written only a part, which cannot be taken back.
    ShortWrite,
}

impl Registers {
    pub fn read(stop: &Stop) -> Option<Registers> {
        let mut bytes = [0; 8 * MOST_WORDS];
        let length = stop.transfer_registers(&mut bytes, false);
        let sets = sys::ARCH.register_sets().iter();
        let set =
            *sets.into_iter().find(|set| usize::from(set.words) * set.isa.abi().word_size() == length)?;
        let (mut words, is_narrow) = ([0; MOST_WORDS], length == 4 * usize::from(set.words));
        for (index, word) in words.iter_mut().enumerate() {
            *word = if is_narrow {
                ENDIAN.u32(&bytes, 4 * index)?.into()
            } else {
                ENDIAN.u64(&bytes, 8 * index)?
            };
        }
        Some(Registers { set, words })
    }

    /// By its number in a sample.
    pub fn get(&self, number: u8) -> u64 {
        self.words.get(usize::from((self.set.word_of)(number))).copied().unwrap_or(0)
    }

    pub fn call(&self, stop: &Stop, space: &AddressSpace) -> Option<Call> {
        (self.set.call)(&self.words, &|query| answer(query, stop, space))
    }

    /// The kernel itself restarts most calls after a stop, but not those that it fails with `EINTR`, such as
    /// `epoll_wait`. It also ends a long read of `/dev/zero` and its like early.
    pub fn repair(&self, (number, result): Call, name: &str, stop: &Stop, space: &AddressSpace) -> Repair {
        let repair = match name {
            // These have done their work, whatever they return.
            "close" | "sigreturn" | "rt_sigreturn" => return Repair::Needless,
            "read" if result > 0 && result % 4096 == 0 && is_short_read(stop.tid, result) => Repair::Repeated,
            "write" | "send" | "sendto" if result > 0 && is_short_write(stop.tid, result) => {
                return Repair::ShortWrite
            }
            _ if result == -i64::from(libc::EINTR) && !has_handler_to_run(stop) => Repair::Restarted,
            _ => return Repair::Needless,
        };
        let (mut words, mut bytes, size) = (self.words, Vec::new(), self.set.isa.abi().word_size());
        let ask: Ask = &|query| answer(query, stop, space);
        if number == UNKNOWN_CALL || !(self.set.rewind)(&mut words, number, ask) {
            return Repair::Impossible;
        }
        stop.restore_signal_mask();
        for word in &words[..self.set.words.into()] {
            let skipped = if cfg!(target_endian = "big") { 8 - size } else { 0 };
            bytes.extend_from_slice(&word.to_ne_bytes()[skipped..][..size]);
        }
        if stop.transfer_registers(&mut bytes, true) == 0 {
            Repair::Impossible
        } else {
            repair
        }
    }
}

fn answer(query: Query, stop: &Stop, space: &AddressSpace) -> u64 {
    match query {
        Query::Code(address) => {
            let mut code = [0; 4];
            space.copy(address, &mut code);
            sys::ARCH.instruction_endian().uint(&code)
        }
        Query::Hidden(number) => stop.user_word(number.into()) as u64,
        Query::CallNumber if is_call_number_stale() => UNKNOWN_CALL.into(),
        Query::CallNumber => waiting::read_call(stop.tid).map_or(UNKNOWN_CALL, |call| call.number).into(),
    }
}

fn is_call_number_stale() -> bool {
    let since = sys::ARCH.facts().tracing.and_then(|facts| facts.keeps_last_call_since);
    since.is_some_and(|since| sys::machine::version() < since)
}

/// Whether it read less than it asked of one of the kernel's memory devices, which lose nothing by a second read.
fn is_short_read(tid: i32, result: i64) -> bool {
    const ENDLESS: [u64; 4] = [0x105, 0x107, 0x108, 0x109];
    waiting::read_call(tid).filter(|call| call.registers[2] > result as u64).is_some_and(|call| {
        let file = std::fs::metadata(format!("/proc/{tid}/fd/{}", call.registers[0]));
        file.is_ok_and(|file| file.file_type().is_char_device() && ENDLESS.contains(&file.rdev()))
    })
}

/// Whether it wrote less than it was given, and not because the descriptor never blocks.
fn is_short_write(tid: i32, result: i64) -> bool {
    waiting::read_call(tid).filter(|call| call.registers[2] > result as u64).is_some_and(|call| {
        let info = read_small(&format!("/proc/{tid}/fdinfo/{}", call.registers[0]));
        let flags = lines(&info).find_map(|line| parse_number(line.strip_prefix(b"flags:")?.trim_ascii(), 8));
        flags.is_some_and(|flags| flags & libc::O_NONBLOCK as u64 == 0)
    })
}

/// If so, `EINTR` is the call's true result.
fn has_handler_to_run(stop: &Stop) -> bool {
    let taken = 1u64.checked_shl((stop.signal - 1) as u32).unwrap_or(0);
    is_handler_due(&read_small(&format!("/proc/{}/status", stop.tid)), taken)
}

/// By the text of `/proc/PID/status`, and the signals that have left its queues.
pub fn is_handler_due(status: &[u8], taken: u64) -> bool {
    let [own, shared, blocked, caught] = [b"SigPnd:", b"ShdPnd:", b"SigBlk:", b"SigCgt:"].map(|key| {
        let digits = lines(status).find_map(|line| line.strip_prefix(key)).unwrap_or_default().trim_ascii();
        // Some kernels have 128 signals, of which the C libraries use the first half.
        parse_number(&digits[digits.len().saturating_sub(16)..], 16).unwrap_or(0)
    });
    ((own | shared) & !blocked | taken) & caught != 0
}
