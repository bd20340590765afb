//! Symbols that arrive in rising order, in about half the memory of a table: a kernel has tens of
//! thousands, and they are much of `top`'s size.
//!
//! Each is stored as its distance from the one before (two bytes), how many bytes its name shares
//! with that one's, how many follow, and those. A block starts afresh, so that a search can begin there.

use super::is_better_alias;
use crate::arch::Endian;

const HEAD_BYTES: usize = 4;
/// A block ends at the first new address beyond this size.
const BLOCK_BYTES: usize = 384;
/// Aliases stay in one block, but only up to this size.
const MOST_BLOCK_BYTES: usize = 16 << 10;

/// A function, or with an empty name the data that ends one.
pub struct Point {
    pub start: u64,
    pub name: Vec<u8>,
}

#[derive(Default)]
pub struct Packed {
    /// Zeros follow what is used.
    bytes: Vec<u8>,
    used: usize,
    /// The first address of each, and its place in `bytes`.
    blocks: Vec<(u64, usize)>,
    block_place: usize,
    pub last_start: u64,
}

impl Packed {
    pub fn first_start(&self) -> Option<u64> {
        self.blocks.first().map(|block| block.0)
    }

    /// False for a symbol that is out of order or too long. `previous` is the name that was last
    /// pushed, or empty.
    #[inline(always)]
    pub fn push(&mut self, start: u64, name: &[u8], previous: &[u8]) -> bool {
        let (Some(distance), 0..=255) = (start.checked_sub(self.last_start), name.len()) else {
            return false;
        };
        let block_bytes = self.used - self.block_place;
        let (distance, shared) = match u16::try_from(distance) {
            Ok(0) if block_bytes >= MOST_BLOCK_BYTES => return false,
            Ok(distance) if block_bytes != 0 && (block_bytes < BLOCK_BYTES || distance == 0) => {
                (distance, shared_length(name, previous))
            }
            _ => {
                self.begin_block(start);
                (0, 0)
            }
        };
        let ([low, high], own) = (distance.to_le_bytes(), &name[shared..]);
        let end = self.used + HEAD_BYTES + own.len();
        if end > self.bytes.len() {
            self.grow();
        }
        let Some((head, tail)) = self.bytes[self.used..end].split_first_chunk_mut() else { return false };
        *head = [low, high, shared as u8, own.len() as u8];
        tail.copy_from_slice(own);
        (self.last_start, self.used) = (start, end);
        true
    }

    #[inline(never)]
    fn begin_block(&mut self, start: u64) {
        self.block_place = self.used;
        self.blocks.push((start, self.block_place));
    }

    #[inline(never)]
    fn grow(&mut self) {
        // Pages cost nothing until they are written, and growing by steps would leave holes in the heap.
        self.bytes.reserve(256 << 10);
        self.bytes.extend_from_slice(&[0; 512]);
    }

    /// Where the first symbol above `address` starts, and the best of the last ones that do not.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn around(&self, address: u64) -> (Option<Point>, Option<u64>) {
        let (below, above) = self.blocks.split_at(self.blocks.partition_point(|block| block.0 <= address));
        let (mut next, end) = above.first().map_or((None, self.used), |block| (Some(block.0), block.1));
        let Some(&(mut start, place)) = below.last() else { return (None, next) };
        let (mut rest, mut best) = (&self.bytes[place..end], Vec::new());
        let mut name = [0; 2 * u8::MAX as usize];
        while let Some((&[_, _, shared, own], after)) = rest.split_first_chunk::<HEAD_BYTES>() {
            let (shared, (own, after)) = (usize::from(shared), after.split_at(own.into()));
            let name = &mut name[..shared + own.len()];
            name[shared..].copy_from_slice(own);
            let following = Endian::Little.u16(after, 0).map(|distance| start + u64::from(distance));
            match following {
                Some(following) if following != start && following <= address => best.clear(),
                _ if is_better_alias(name, &best) => best = name.to_vec(),
                _ => {}
            }
            match following {
                Some(following) if following <= address => (start, rest) = (following, after),
                _ => {
                    next = following.or(next);
                    break;
                }
            }
        }
        (Some(Point { start, name: best }), next)
    }
}

/// Looks at four bytes at a time, and so may miss the last few.
#[inline(always)]
fn shared_length(name: &[u8], previous: &[u8]) -> usize {
    let mut shared = 0;
    while let (Some(four), Some(other)) = (Endian::Big.u32(name, shared), Endian::Big.u32(previous, shared)) {
        if four != other {
            return shared + (four ^ other).leading_zeros() as usize / 8;
        }
        shared += 4;
    }
    shared
}
