//! One quick pass over a part of a file's code, for where functions can start and which are called.

use crate::symbols::elf::Elf;
use crate::unwind::isa::skim::{Seen, Skimmer, WIDEST};
use std::ops::Range;

/// A pass serves the addresses of one such region, and reads half as much again on either side.
const REGION_BYTES: u64 = 64 << 10;
const PIECE_BYTES: usize = 8 << 10;
const MOST_NEVER_RETURN: usize = 256;

/// One for each two bytes of code.
pub struct Bits {
    origin: u64,
    words: Vec<u32>,
}

impl Bits {
    pub fn new(addresses: &Range<u64>) -> Bits {
        Bits { origin: addresses.start, words: vec![0; (addresses.end - addresses.start) as usize / 64 + 1] }
    }

    /// From the origin; beyond the last word for an address that has no bit.
    #[inline(always)]
    fn distance(&self, address: u64) -> usize {
        u32::try_from(address.wrapping_sub(self.origin)).unwrap_or(u32::MAX) as usize
    }

    #[inline(always)]
    pub fn has(&self, address: u64) -> bool {
        self.bits_from(self.distance(address)) & 1 != 0
    }

    /// That of the place at a distance and the later ones of its word.
    #[inline(always)]
    fn bits_from(&self, distance: usize) -> u32 {
        self.words.get(distance / 64).map_or(0, |word| word >> (distance / 2 % 32))
    }

    /// How many bytes from a distance on have no bit set, up to the end of its word.
    #[inline(always)]
    fn clear_bytes(&self, distance: usize) -> usize {
        2 * (self.bits_from(distance).trailing_zeros() as usize).min(32 - distance / 2 % 32)
    }

    #[inline(always)]
    fn set_at(&mut self, distance: usize) {
        if let Some(word) = self.words.get_mut(distance / 64) {
            *word |= 1 << (distance / 2 % 32);
        }
    }

    #[inline(always)]
    pub fn set(&mut self, address: u64) {
        self.set_at(self.distance(address))
    }

    /// It may clear more than it is asked to.
    pub fn clear(&mut self, addresses: Range<u64>) {
        let (first, last) = (self.distance(addresses.start) / 64, self.distance(addresses.end) / 64);
        self.words.iter_mut().take(last + 1).skip(first).for_each(|word| *word = 0);
    }
}

pub struct Marks {
    pub addresses: Range<u64>,
    region: u64,
    mode: u64,
    targets: Bits,
    /// Instructions that the one before may not lead to. No padding is among them.
    after_ends: Bits,
    constants: Bits,
    /// Functions whose call is followed by a prologue somewhere.
    never_return: Vec<u64>,
}

impl Marks {
    /// For the region of `address`, within `code`.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub fn read(file: &Elf, skimmer: &Skimmer, code: &Range<u64>, address: u64, mode: u64) -> Option<Marks> {
        let region = address / REGION_BYTES;
        let addresses = (region * REGION_BYTES).saturating_sub(REGION_BYTES / 2).max(code.start)
            ..(region * REGION_BYTES).checked_add(REGION_BYTES / 2 * 3)?.min(code.end);
        let [mut targets, mut after_ends, mut constants] = [(); 3].map(|()| Bits::new(&addresses));
        let (mut at, mut is_after_end) = (0, addresses.start == code.start);
        targets.set(file.entry);
        let (mut never_return, mut callee) = (Vec::new(), None);
        // Places count from here, since a slow board takes several instructions for each step of 64 bits.
        let (origin, all) = (addresses.start, (addresses.end - addresses.start) as usize);
        while at < all {
            let (first, size) = (at, PIECE_BYTES.min(all - at));
            let mut piece = file.read_address(origin + at as u64, (size + WIDEST).min(all - at) as u64)?;
            piece.resize(size + WIDEST, 0);
            while at < first + size {
                let clear = constants.clear_bytes(at);
                let reach = (at - first + clear).min(size) + WIDEST - 1;
                let (found, seen) = match clear {
                    0 => (0..2, Seen::End),
                    _ => (skimmer.skim)(piece.get(at - first..reach)?, (origin + at as u64) | mode),
                };
                let is_padding = matches!(seen, Seen::Padding) && found.start == 0;
                if is_after_end && !is_padding && clear != 0 {
                    after_ends.set_at(at);
                }
                let before = callee.take().filter(|_| found.start == 0);
                is_after_end &= is_padding;
                match seen {
                    Seen::Call(target) => {
                        (callee, is_after_end) = (target, true);
                        targets.set(target.unwrap_or(u64::MAX));
                    }
                    Seen::End => is_after_end = true,
                    Seen::Padding => callee = before,
                    Seen::Constant(start, bytes) => {
                        let start = constants.distance(start);
                        for half in 0..usize::from(bytes / 2) {
                            constants.set_at(start.saturating_add(2 * half));
                        }
                    }
                    Seen::SavesLink if never_return.len() < MOST_NEVER_RETURN => {
                        never_return.extend(before.filter(|callee| !never_return.contains(callee)))
                    }
                    _ => {}
                }
                at += found.end;
            }
        }
        Some(Marks { addresses, region, mode, targets, after_ends, constants, never_return })
    }

    pub fn serve(&self, address: u64, mode: u64) -> bool {
        (self.region, self.mode) == (address / REGION_BYTES, mode) && self.addresses.contains(&address)
    }

    #[inline(always)]
    fn may_start(&self, address: u64) -> bool {
        address & 1 == 0 && self.after_ends.has(address)
    }

    /// The places where a function may start, in rising order.
    pub fn starts(&self, addresses: Range<u64>) -> impl Iterator<Item = u64> + '_ {
        let mut at = addresses.start.next_multiple_of(2);
        std::iter::from_fn(move || {
            while at < addresses.end {
                let clear = self.after_ends.clear_bytes(self.after_ends.distance(at));
                at += clear.max(2) as u64;
                if clear == 0 {
                    return Some(at - 2);
                }
            }
            None
        })
    }

    /// The last called address up to `address` and the first after it, within `limits`.
    pub fn called_around(&self, address: u64, limits: Range<u64>) -> (Option<u64>, Option<u64>) {
        let is_called = |&at: &u64| self.targets.has(at);
        let (mut before, mut end) = (None, address + 1);
        while before.is_none() && end > limits.start {
            let start = end.saturating_sub(1024).max(limits.start);
            (before, end) = (self.starts(start..end).filter(is_called).last(), start);
        }
        (before, self.starts(address + 1..limits.end).find(is_called))
    }

    /// What only looks like a call, as in a table, seldom leads to where a function can start.
    pub fn is_called(&self, address: u64) -> bool {
        self.targets.has(address) && self.may_start(address)
    }

    /// Whether the call that ends at `address` may return. Not to constants, with or without padding.
    pub fn may_return(&self, callee: Option<u64>, address: u64) -> bool {
        let next =
            (address..).step_by(2).take(8).find(|&at| self.after_ends.has(at) || self.constants.has(at));
        next.is_none_or(|at| !self.constants.has(at))
            && callee.is_none_or(|callee| !self.never_return.contains(&callee))
    }
}
