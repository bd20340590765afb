//! The time that a thread spent off the CPU, as a sample of `offcpu-time` holds it in its raw data.
//!
//! The sample has the time at which the wait ended, and the stack with which it began. Its period is the
//! time that it stands for, which includes waits of like length that got no stack of their own.

use crate::arch::{Cursor, Endian, Writer};

pub const OFF_CPU_TIME: &str = "offcpu-time";
pub const WALL_TIME: &str = "wall-time";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Absence {
    #[default]
    Blocked,
    /// It could have run all the while.
    Preempted,
    /// Records were lost, so it may even have run.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wait<'a> {
    /// Of this wait alone, or of its part since the last sample for it. Zero if the sample only tells `ran`.
    pub length: u64,
    /// The end of `length`, in which it was ready to run.
    pub runnable: u64,
    /// On the CPU, since the thread's last such sample.
    pub ran: u64,
    pub absence: Absence,
    /// If not, the sample's address and chain mean nothing.
    pub has_stack: bool,
    /// Switches were watched only part of the time.
    pub is_estimate: bool,
    /// The name of what ended it, if that is known.
    pub waker: &'a [u8],
    /// The call that it waited in, where the sample has no frames of the kernel to tell that.
    pub call: &'a [u8],
}

impl<'a> Wait<'a> {
    pub fn parse(raw: &'a [u8]) -> Option<Wait<'a>> {
        let mut fields = Cursor::new(raw, Endian::Little);
        let (length, runnable, ran) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let absence = match fields.u8()? {
            0 => Absence::Blocked,
            1 => Absence::Preempted,
            _ => Absence::Unknown,
        };
        let (flags, waker, call) = (fields.u8()?, fields.c_string()?, fields.c_string()?);
        let (has_stack, is_estimate) = (flags & 1 != 0, flags & 2 != 0);
        Some(Wait {
            length,
            runnable: runnable.min(length),
            ran,
            absence,
            has_stack,
            is_estimate,
            waker,
            call,
        })
    }

    pub fn encode(&self, raw: &mut Vec<u8>) {
        raw.clear();
        let mut out = Writer::new(raw, Endian::Little);
        out.u64(self.length)
            .u64(self.runnable)
            .u64(self.ran)
            .bytes(&[self.absence as u8, u8::from(self.has_stack) | u8::from(self.is_estimate) << 1]);
        out.c_string(self.waker).c_string(self.call);
        // With its 32-bit size, raw data is a multiple of eight bytes.
        raw.resize((raw.len() + 4).next_multiple_of(8) - 4, 0);
    }
}
