//! `perf_event_attr`, for the kernel and for recordings alike, in either byte order.

use crate::arch::{Cursor, Endian, Writer};

/// What we hand the kernel and write. perf 6.1 refuses more.
pub const ATTR_SIZE: usize = 128;
/// The first published size.
pub const SMALLEST_ATTR: usize = 64;

pub mod kind {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const CACHE: u32 = 3;
    pub const RAW: u32 = 4;
}

/// Bits of `sample_type`.
pub mod field {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const IDENTIFIER: u64 = 1 << 16;
}

/// Bits of `read_format`.
pub mod read_format {
    pub const TIME_ENABLED: u64 = 1 << 0;
    pub const TIME_RUNNING: u64 = 1 << 1;
    pub const ID: u64 = 1 << 2;
    pub const GROUP: u64 = 1 << 3;
    pub const LOST: u64 = 1 << 4;
}

/// The bit-fields, numbered as a little-endian compiler lays them out.
pub mod flag {
    pub const DISABLED: u64 = 1 << 0;
    pub const INHERIT: u64 = 1 << 1;
    pub const EXCLUDE_USER: u64 = 1 << 4;
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const EXCLUDE_HV: u64 = 1 << 6;
    pub const MMAP: u64 = 1 << 8;
    pub const COMM: u64 = 1 << 9;
    pub const FREQ: u64 = 1 << 10;
    pub const ENABLE_ON_EXEC: u64 = 1 << 12;
    pub const TASK: u64 = 1 << 13;
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub const EXCLUDE_GUEST: u64 = 1 << 20;
    pub const EXCLUDE_CALLCHAIN_KERNEL: u64 = 1 << 21;
    pub const EXCLUDE_CALLCHAIN_USER: u64 = 1 << 22;
    pub const MMAP2: u64 = 1 << 23;
    pub const COMM_EXEC: u64 = 1 << 24;
    /// We only ever ask for `CLOCK_MONOTONIC`.
    pub const USE_CLOCKID: u64 = 1 << 25;

    /// Newer kernels refuse a plain user the kernel's frames, even where there can be none.
    pub const USER_ONLY: u64 = EXCLUDE_KERNEL | EXCLUDE_HV | EXCLUDE_CALLCHAIN_KERNEL;
}

const PRECISE_SHIFT: u32 = 15;
const PRECISE_SHIFT_BIG_ENDIAN: u32 = 47;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attr {
    pub kind: u32,
    pub config: u64,
    /// The frequency instead, with [`flag::FREQ`].
    pub period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub flags: u64,
    pub precise: u8,
    pub wakeup: u32,
    pub branch_sample_type: u64,
    pub user_registers: u64,
    pub user_stack_bytes: u32,
}

impl Attr {
    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    pub fn samples(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }

    /// Takes any size from [`SMALLEST_ATTR`] up; fields that the writer did not know are zero.
    pub fn parse(bytes: &[u8], endian: Endian) -> Option<Attr> {
        let mut cursor = Cursor::new(bytes.get(..SMALLEST_ATTR)?, endian);
        let (kind, _size) = (cursor.u32()?, cursor.u32()?);
        let (config, period, sample_type, read_format) =
            (cursor.u64()?, cursor.u64()?, cursor.u64()?, cursor.u64()?);
        let (flags, precise) = match (endian, cursor.u64()?) {
            (Endian::Little, bits) => (bits, bits >> PRECISE_SHIFT),
            (Endian::Big, bits) => (bits.reverse_bits(), bits >> PRECISE_SHIFT_BIG_ENDIAN),
        };
        Some(Attr {
            kind,
            config,
            period,
            sample_type,
            read_format,
            flags: flags & !(3 << PRECISE_SHIFT),
            precise: precise as u8 & 3,
            wakeup: cursor.u32()?,
            branch_sample_type: endian.u64(bytes, 72).unwrap_or(0),
            user_registers: endian.u64(bytes, 80).unwrap_or(0),
            user_stack_bytes: endian.u32(bytes, 88).unwrap_or(0),
        })
    }

    pub fn encode(&self, endian: Endian) -> [u8; ATTR_SIZE] {
        let bits = match endian {
            Endian::Little => self.flags | u64::from(self.precise) << PRECISE_SHIFT,
            Endian::Big => self.flags.reverse_bits() | u64::from(self.precise) << PRECISE_SHIFT_BIG_ENDIAN,
        };
        let mut start = Vec::new();
        let mut out = Writer::new(&mut start, endian);
        out.u32(self.kind).u32(ATTR_SIZE as u32).u64(self.config).u64(self.period).u64(self.sample_type);
        out.u64(self.read_format).u64(bits).u32(self.wakeup).bytes(&[0; 20]);
        out.u64(self.branch_sample_type).u64(self.user_registers).u32(self.user_stack_bytes);
        out.u32(if self.has(flag::USE_CLOCKID) { libc::CLOCK_MONOTONIC as u32 } else { 0 });
        let mut bytes = [0; ATTR_SIZE];
        bytes[..start.len()].copy_from_slice(&start);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn big_endian_bit_fields_fill_from_the_top() {
        let attr = Attr {
            flags: flag::DISABLED | flag::MMAP2,
            precise: 2,
            user_stack_bytes: 512,
            ..Attr::default()
        };
        assert_eq!(attr.encode(Endian::Big)[40..48], [0x80, 0x01, 0x01, 0, 0, 0, 0, 0]);
        assert_eq!(attr.encode(Endian::Little)[40..48], [0x01, 0x00, 0x81, 0, 0, 0, 0, 0]);
        for endian in [Endian::Big, Endian::Little] {
            assert_eq!(Attr::parse(&attr.encode(endian), endian), Some(attr));
        }
    }
}
