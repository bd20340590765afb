//! A compact, sorted index of function names.

use crate::text::until_nul;

/// More symbols than this in one file, kallsyms or recording are refused.
pub const MOST_SYMBOLS: usize = 1 << 22;
/// A longer name is cut here. It fits a record, whose size is 16 bits.
pub const MOST_NAME_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Symbol<'a> {
    pub start: u64,
    pub end: u64,
    pub name: &'a [u8],
}

/// Where a function or a gap begins; it lasts to the next entry. Packed, since a program may have
/// hundreds of thousands.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Entry {
    pub start: u64,
    /// Offset of a NUL-terminated name, or [`GAP`].
    pub name: u32,
}

pub(super) const GAP: u32 = u32::MAX;

/// Entries rise strictly, and the last is a gap.
#[derive(Default)]
pub struct SymbolTable {
    pub(super) entries: Vec<Entry>,
    pub(super) names: Vec<u8>,
}

impl SymbolTable {
    pub fn find(&self, address: u64) -> Option<Symbol<'_>> {
        self.symbol(self.entries.partition_point(|entry| entry.start <= address).checked_sub(1)?)
    }

    /// The addresses between the symbols around one that has none.
    #[cfg(feature = "bounds")]
    pub fn gap_around(&self, address: u64) -> std::ops::Range<u64> {
        let (below, above) =
            self.entries.split_at(self.entries.partition_point(|entry| entry.start <= address));
        below.last().map_or(0, |entry| entry.start)..above.first().map_or(u64::MAX, |entry| entry.start)
    }

    /// In rising order.
    #[cfg(test)]
    pub fn iter(&self) -> impl Iterator<Item = Symbol<'_>> {
        (0..self.entries.len()).filter_map(|index| self.symbol(index))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.entries[..]) + self.names.len()
    }

    pub fn count(&self) -> usize {
        self.entries.iter().filter(|entry| entry.name != GAP).count()
    }

    fn symbol(&self, index: usize) -> Option<Symbol<'_>> {
        let (entry, next) = (self.entries[index], self.entries.get(index + 1)?);
        (entry.name != GAP).then(|| Symbol {
            start: entry.start,
            end: next.start,
            name: self.name_at(entry.name),
        })
    }

    pub(super) fn name_at(&self, offset: u32) -> &[u8] {
        let rest = self.names.get(offset as usize..).unwrap_or(b"");
        until_nul(&rest[..rest.len().min(MOST_NAME_BYTES)])
    }

    /// Stores a name made of `parts`, and returns its offset.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub(super) fn add_name(&mut self, parts: &[&[u8]]) -> u32 {
        let offset = self.names.len() as u32;
        for part in parts {
            self.names.extend_from_slice(part);
        }
        self.names.push(0);
        offset
    }
}
