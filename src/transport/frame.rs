//! Bytes as lines of printable text with a checksum, which is how they cross a serial console.
//!
//! A line is `{`, six bits in each character from `0` on, and `}`. Its bytes are the channel, the number of
//! bytes that the channel has carried before, the payload, and a CRC-32 of all that.

use crate::hash::crc32;

/// A line then fits the smallest buffer of a terminal's driver.
pub const MOST_PAYLOAD_BYTES: usize = 180;
/// As their descriptors are numbered. The payload of `STATUS` is the exit status, or nothing while the command
/// runs, and its number of bytes is that of `OUTPUT`.
pub const STATUS: u8 = 0;
#[cfg(feature = "pc")]
pub const OUTPUT: u8 = 1;

pub fn encode(channel: u8, offset: u32, payload: &[u8]) -> Vec<u8> {
    let mut bytes = vec![channel];
    bytes.extend_from_slice(&offset.to_le_bytes());
    bytes.extend_from_slice(payload);
    bytes.extend_from_slice(&crc32(0, &bytes).to_le_bytes());
    let mut line = vec![b'{'];
    for bit in (0..8 * bytes.len()).step_by(6) {
        let pair = u16::from_be_bytes([bytes[bit / 8], bytes.get(bit / 8 + 1).copied().unwrap_or(0)]);
        line.push(b'0' + (pair >> (10 - bit % 8) & 63) as u8);
    }
    line.extend_from_slice(b"}\n");
    line
}

#[cfg(feature = "pc")]
#[derive(Debug, PartialEq)]
pub struct Frame {
    pub channel: u8,
    pub offset: u32,
    pub payload: Vec<u8>,
}

#[cfg(feature = "pc")]
pub fn is_digit(character: u8) -> bool {
    (b'0'..b'0' + 64).contains(&character)
}

/// From what stands between the braces.
#[cfg(feature = "pc")]
pub fn decode(digits: &[u8]) -> Option<Frame> {
    let (mut bytes, mut bits, mut count) = (Vec::new(), 0u32, 0);
    for &digit in digits {
        (bits, count) = (bits << 6 | u32::from(is_digit(digit).then(|| digit - b'0')?), count + 6);
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
    let (checked, checksum) = bytes.split_last_chunk()?;
    let (&[channel, a, b, c, d], payload) = checked.split_first_chunk()?;
    let frame = Frame { channel, offset: u32::from_le_bytes([a, b, c, d]), payload: payload.to_vec() };
    (crc32(0, checked) == u32::from_le_bytes(*checksum) && channel <= 2).then_some(frame)
}
