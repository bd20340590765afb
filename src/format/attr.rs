//! The bytes of `perf_event_attr`, for the kernel and for recordings alike, in either byte order.

use crate::arch::{Cursor, Endian, Writer};
use crate::event::attr::{flag, Attr};

/// What we hand the kernel and write. perf 6.1 refuses more.
pub const ATTR_SIZE: usize = 128;
/// The first published size.
pub const SMALLEST_ATTR: usize = 64;

const PRECISE_SHIFT: u32 = 15;
const PRECISE_SHIFT_BIG_ENDIAN: u32 = 47;

impl Attr {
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
            more_config: std::array::from_fn(|index| endian.u64(bytes, 56 + 8 * index).unwrap_or(0)),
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
        let mut start = Vec::with_capacity(ATTR_SIZE);
        let mut out = Writer::new(&mut start, endian);
        out.u32(self.kind).u32(ATTR_SIZE as u32).u64(self.config).u64(self.period).u64(self.sample_type);
        out.u64(self.read_format).u64(bits).u32(self.wakeup).bytes(&[0; 20]);
        out.u64(self.branch_sample_type).u64(self.user_registers).u32(self.user_stack_bytes);
        out.u32(if self.has(flag::USE_CLOCKID) { libc::CLOCK_MONOTONIC as u32 } else { 0 });
        let mut bytes = [0; ATTR_SIZE];
        bytes[..start.len()].copy_from_slice(&start);
        #[cfg(feature = "pmu")]
        {
            start.clear();
            Writer::new(&mut start, endian).u64(self.more_config[0]).u64(self.more_config[1]);
            bytes[56..72].copy_from_slice(&start);
        }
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
