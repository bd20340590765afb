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
                let (length, seen) = match constants.has(at) {
                    true => (2, Seen::End),
                    false => (skimmer.skim)(piece[(at - first) as usize..].first_chunk()?, at | mode),
                };
                if is_after_end && seen != Seen::Padding && !constants.has(at) {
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
                is_after_end =
                    matches!(seen, Seen::End | Seen::Call(_)) || is_after_end && seen == Seen::Padding;
                at += u64::from(length);
            }
        }
        Some(Marks { addresses, region, mode, targets, after_ends, constants, never_return })
    }

    pub fn serve(&self, address: u64, mode: u64) -> bool {
        (self.region, self.mode) == (address / REGION_BYTES, mode) && self.addresses.contains(&address)
    }

    pub fn may_start(&self, address: u64) -> bool {
        address & 1 == 0 && self.after_ends.has(address)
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
