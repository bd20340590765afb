//! Files inside the program. Object files are mostly zeros, which are left out when it is compiled.

/// The packed form of a constant's bytes, as a slice.
macro_rules! packed {
    ($bytes:expr) => {{
        const BYTES: &[u8] = $bytes;
        const PACKED: [u8; $crate::embedded::packed_size(BYTES)] = $crate::embedded::pack(BYTES);
        &PACKED
    }};
}

pub const fn packed_size(bytes: &[u8]) -> usize {
    let (mut size, mut at) = (bytes.len().div_ceil(8), 0);
    while at < bytes.len() {
        (size, at) = (size + (bytes[at] != 0) as usize, at + 1);
    }
    size
}

/// Each eight bytes become a mask, and those of them that are not zero.
pub const fn pack<const SIZE: usize>(bytes: &[u8]) -> [u8; SIZE] {
    let (mut packed, mut end, mut mask, mut at) = ([0; SIZE], 0, 0, 0);
    while at < bytes.len() {
        if at % 8 == 0 {
            (mask, end) = (end, end + 1);
        }
        if bytes[at] != 0 {
            packed[mask] |= 1 << (at % 8);
            (packed[end], end) = (bytes[at], end + 1);
        }
        at += 1;
    }
    packed
}

/// Zeros follow, up to a multiple of eight bytes.
pub fn unpack(packed: &[u8]) -> Vec<u8> {
    let (mut bytes, mut packed) = (Vec::new(), packed.iter());
    while let Some(mask) = packed.next() {
        for bit in 0..8 {
            bytes.push(if mask >> bit & 1 == 0 { 0 } else { packed.next().copied().unwrap_or(0) });
        }
    }
    bytes
}

#[test]
fn a_file_comes_back_whole() {
    let packed: &[u8] = packed!(b"\0a\0\0\0\0\0b\0\0\0\0\0\0\0\0cd");
    assert_eq!(
        (packed.len(), &unpack(packed)[..]),
        (7, &b"\0a\0\0\0\0\0b\0\0\0\0\0\0\0\0cd\0\0\0\0\0\0"[..])
    );
}
