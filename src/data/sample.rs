//! A sample's fields, whose presence and order the event's attribute decides.

use super::attr::{field, flag, read_format, Attr};
use super::record::{misc, Mode, HEADER_SIZE};
use crate::arch::{Cursor, Endian};

/// Entries of a call chain that say whose addresses follow.
pub const CONTEXT_KERNEL: u64 = -128i64 as u64;
pub const CONTEXT_USER: u64 = -512i64 as u64;
pub const LOWEST_CONTEXT: u64 = -4095i64 as u64;

const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;

#[derive(Clone, Copy, Debug, Default)]
pub struct Sample<'a> {
    /// Index of its event.
    pub event: usize,
    pub misc: u16,
    pub ip: u64,
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    /// Zero where it was not recorded, as with a single CPU.
    pub cpu: u32,
    pub period: u64,
    /// Where the call chain begins in the record, or would.
    pub chain_offset: usize,
    /// 64-bit entries, in the recording's byte order.
    pub chain: &'a [u8],
    pub raw: &'a [u8],
    pub user: UserState<'a>,
}

/// The user-space registers and stack, if they were sampled and the thread has any.
#[derive(Clone, Copy, Debug, Default)]
pub struct UserState<'a> {
    pub is_32_bit: bool,
    pub registers: &'a [u8],
    pub stack: &'a [u8],
}

impl<'a> Sample<'a> {
    #[inline(always)]
    pub fn mode(&self) -> Mode {
        Mode::of(self.misc)
    }

    /// The recorder's code for why the stack is cut; zero if it is not.
    pub fn cut_code(&self) -> u8 {
        ((self.misc & misc::CUT_MASK) >> misc::CUT_SHIFT) as u8
    }

    /// Fills in the fields from a whole record; `None` if it is shorter than they need.
    #[inline(always)]
    pub(super) fn parse(&mut self, record: &'a [u8], attr: &Attr, endian: Endian) -> Option<()> {
        // Every field that we read has its bit in the low half, which is cheaper on 32-bit boards.
        let has = |field: u64| attr.sample_type as u32 & field as u32 != 0;
        let mut at = HEADER_SIZE;
        let mut next = |field: u64| {
            let start = has(field).then_some(at)?;
            at += 8;
            Some(start)
        };
        next(field::IDENTIFIER);
        if let Some(at) = next(field::IP) {
            self.ip = endian.u64(record, at)?;
        }
        if let Some(at) = next(field::TID) {
            (self.pid, self.tid) = (endian.u32(record, at)?, endian.u32(record, at + 4)?);
        }
        if let Some(at) = next(field::TIME) {
            self.time = endian.u64(record, at)?;
        }
        next(field::ADDR);
        next(field::ID);
        next(field::STREAM_ID);
        if let Some(at) = next(field::CPU) {
            self.cpu = endian.u32(record, at)?;
        }
        self.period = match next(field::PERIOD) {
            Some(at) => endian.u64(record, at)?,
            None if attr.has(flag::FREQ) => 1,
            None => attr.period,
        };
        self.chain_offset = at;
        if has(field::READ | field::CALLCHAIN | field::RAW | field::REGS_USER | field::STACK_USER) {
            return self.parse_variable_part(Cursor::new(record.get(at..)?, endian), attr);
        }
        Some(())
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn parse_variable_part(&mut self, mut body: Cursor<'a>, attr: &Attr) -> Option<()> {
        if attr.samples(field::READ) {
            let count = |bits: u64| u64::from((attr.read_format & bits).count_ones());
            let values = if attr.read_format & read_format::GROUP != 0 { body.u64()? } else { 1 };
            body.take(8 * count(read_format::TIME_ENABLED | read_format::TIME_RUNNING))?;
            body.take(values.checked_mul(8 + 8 * count(read_format::ID | read_format::LOST))?)?;
        }
        if attr.samples(field::CALLCHAIN) {
            let depth = body.u64()?;
            self.chain = body.take(depth.checked_mul(8)?)?;
        }
        if attr.samples(field::RAW) {
            let size = body.u32()?;
            self.raw = body.take(size.into())?;
        }
        if attr.samples(field::BRANCH_STACK) {
            let branches = body.u64()?;
            body.take(if attr.branch_sample_type & BRANCH_HW_INDEX != 0 { 8 } else { 0 })?;
            body.take(branches.checked_mul(if attr.branch_sample_type & BRANCH_COUNTERS != 0 {
                32
            } else {
                24
            })?)?;
        }
        if attr.samples(field::REGS_USER) {
            let abi = body.u64()?;
            self.user.is_32_bit = abi == 1;
            self.user.registers =
                body.take(if abi == 0 { 0 } else { 8 * u64::from(attr.user_registers.count_ones()) })?;
        }
        if attr.samples(field::STACK_USER) {
            let size = body.u64()?;
            if size != 0 {
                let (stack, filled) = (body.take(size)?, body.u64()?);
                self.user.stack = &stack[..filled.min(size) as usize];
            }
        }
        Some(())
    }
}
