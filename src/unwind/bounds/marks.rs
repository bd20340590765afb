//! One quick pass over a part of a file's code, for where functions can start and which are called.

use crate::symbols::elf::Elf;
use crate::unwind::isa::skim::{Seen, Skimmer, WIDEST};
use std::ops::Range;

/// A pass serves the addresses of one such region, and reads half as much again on either side.
const REGION_BYTES: u64 = 256 << 10;
const PIECE_BYTES: u64 = 8 << 10;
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

    /// The index of a word that may not exist, and the bit there.
    #[inline(always)]
    fn place(&self, address: u64) -> (usize, u32) {
        let distance = address.wrapping_sub(self.origin).min(u32::MAX.into()) as u32;
        (distance as usize / 64, 1 << (distance / 2 % 32))
    }

    #[inline(always)]
    pub fn has(&self, address: u64) -> bool {
        let (index, bit) = self.place(address);
        self.words.get(index).is_some_and(|word| word & bit != 0)
    }

    /// How many bytes from `address` on have no bit set, up to the end of its word.
    #[inline(always)]
    fn clear_bytes(&self, address: u64) -> usize {
        let (index, bit) = self.place(address);
        let later = self.words.get(index).map_or(0, |word| word & bit.wrapping_neg());
        2 * (later.trailing_zeros() - bit.trailing_zeros()) as usize
    }

    #[inline(always)]
    pub fn set(&mut self, address: u64) {
        let (index, bit) = self.place(address);
        if let Some(word) = self.words.get_mut(index) {
            *word |= bit;
        }
    }

    /// It may clear more than it is asked to.
    pub fn clear(&mut self, addresses: Range<u64>) {
        let (first, last) = (self.place(addresses.start).0, self.place(addresses.end).0);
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
        let (mut at, mut is_after_end) = (addresses.start, addresses.start == code.start);
        targets.set(file.entry);
        let (mut never_return, mut callee) = (Vec::new(), None);
        while at < addresses.end {
            let (first, size) = (at, PIECE_BYTES.min(addresses.end - at));
            let mut piece = file.read_address(at, (size + WIDEST as u64).min(addresses.end - at))?;
            piece.resize(size as usize + WIDEST, 0);
            while at < first + size {
                let (start, clear) = ((at - first) as usize, constants.clear_bytes(at));
                // What follows a call or an end is looked at alone.
                let reach = if is_after_end { 1 } else { clear.min(size as usize - start) };
                let (length, seen) = match clear {
                    0 => (2, Seen::End),
                    _ => (skimmer.skim)(piece.get(start..start + reach - 1 + WIDEST)?, at | mode),
                };
                if is_after_end && !matches!(seen, Seen::Padding) && clear != 0 {
                    after_ends.set(at);
                }
                match seen {
                    Seen::Call(Some(target)) => targets.set(target),
                    Seen::Constant(start, bytes) => {
                        (0..bytes).step_by(2).for_each(|byte| constants.set(start.wrapping_add(byte.into())))
                    }
                    Seen::SavesLink if never_return.len() < MOST_NEVER_RETURN => {
                        never_return.extend(callee.filter(|callee| !never_return.contains(callee)))
                    }
                    _ => {}
                }
                callee = match seen {
                    Seen::Call(target) => target,
                    Seen::Padding => callee,
                    _ => None,
                };
                is_after_end = matches!(seen, Seen::End | Seen::Call(_))
                    || is_after_end && matches!(seen, Seen::Padding);
                at += length as u64;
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
                let clear = self.after_ends.clear_bytes(at);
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
