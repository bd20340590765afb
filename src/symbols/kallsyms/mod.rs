//! `/proc/kallsyms` and `System.map`, taken in as they are read.
//!
//! The list has no sizes. A function ends where the next symbol of any type begins, and the extent
//! of the kernel and of each module is that of its functions: no marker such as `_etext` is needed.

mod line;
mod packed;
#[cfg(test)]
mod tests;

pub use line::{Landmarks, Line};

use super::table::{Entry, SymbolTable, GAP};
use super::{AddressMap, MOST_SYMBOLS};
use packed::Packed;
use std::ops::Range;

/// Code is allocated in pages of at least this size, so the rest of a page has the same owner.
const PAGE: u64 = 4096;
/// Symbols further apart than this lie in separate areas of the kernel.
const LARGEST_FUNCTION: u64 = 1 << 20;
/// Only x86's per-CPU variables start at zero in a list that shows addresses.
const MOST_ZEROS: usize = 64;

#[derive(Debug, PartialEq)]
pub enum Unusable {
    Empty,
    /// Every address is zero: `kptr_restrict`, or no privilege.
    Hidden,
    TooMany,
}

#[derive(Clone)]
pub struct Function<'a> {
    pub addresses: Range<u64>,
    pub name: Vec<u8>,
    /// Empty for the kernel itself.
    pub module: &'a [u8],
}

#[derive(Default)]
pub struct Kallsyms {
    pub landmarks: Landmarks,
    /// Where the modules' functions lie. Each value is for [`Kallsyms::module`].
    pub extents: AddressMap<u32>,
    pub functions: usize,
    pub first_function: u64,
    /// Whether `_etext` has come. What follows is start-up code, data and modules.
    pub has_all_text: bool,
    /// The kernel's own symbols, as far as they come in order.
    own: Packed,
    others: SymbolTable,
    /// Where each module's names begin in `others`, and its own. The kernel has the empty name.
    owners: Vec<(u32, Vec<u8>)>,
    in_data: bool,
    zeros: usize,
    has_hidden_lines: bool,
}

impl Kallsyms {
    /// Takes whole lines. Returns false when more are of no use.
    pub fn add_lines(&mut self, mut text: &[u8]) -> bool {
        while !text.is_empty() {
            if self.functions > 0 {
                text = self.add_plain_functions(text);
            }
            let (line, rest) = text.split_at(memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1));
            if let Some(line) = Line::parse(line) {
                self.add(&line);
            }
            text = rest;
        }
        self.zeros < MOST_ZEROS && !self.is_too_large()
    }

    /// Does what [`Kallsyms::add`] would for the lines that need no thought, and returns the rest.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn add_plain_functions<'a>(&mut self, mut text: &'a [u8]) -> &'a [u8] {
        let mut previous = &b""[..];
        loop {
            let mut rest = text;
            let Some(line) = Line::take_plain(&mut rest) else { return text };
            let may_be_marker = matches!(line.name, [..=b'.', ..] | [b'_', b'e' | b's' | b't', ..]);
            if may_be_marker || !line.is_code() || !self.own.push(line.address, line.name, previous) {
                return text;
            }
            (text, previous) = (rest, line.name);
            (self.functions, self.in_data) = (self.functions + 1, false);
        }
    }

    #[cfg_attr(board_build, optimize(speed))]
    fn add(&mut self, line: &Line) {
        self.landmarks.see(line);
        if line.address == 0 {
            self.has_hidden_lines = true;
            return self.zeros += usize::from(line.is_code() && self.functions == 0);
        }
        self.has_all_text |= matches!(line.name, b"_etext");
        let is_function = line.is_code() && !matches!(line.name, b"_etext" | b"_einittext");
        let is_own = line.module.is_empty();
        // Only the first of a run of data symbols ends anything.
        let ends_nothing = !is_function && self.in_data && is_own && line.address >= self.own.last_start;
        if ends_nothing
            || matches!(line.kind, b'a' | b'A' | b'U')
            || matches!(line.name, [b'$', ..] | [b'.', b'L', ..])
        {
            return;
        }
        if is_function && self.functions == 0 {
            self.first_function = line.address;
        }
        (self.functions, self.in_data) = (self.functions + usize::from(is_function), !is_function);
        let name = if is_function { line.name } else { b"" };
        if !(is_own && self.own.push(line.address, name, b"")) {
            self.add_other(line.address, name, line.module);
        }
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn add_other(&mut self, start: u64, name: &[u8], module: &[u8]) {
        if self.owners.last().is_none_or(|(_, owner)| owner != module) {
            self.owners.push((self.others.names.len() as u32, module.to_vec()));
        }
        let name = if name.is_empty() { GAP } else { self.others.add_name(&[name]) };
        self.others.entries.push(Entry { start, name });
    }

    fn is_too_large(&self) -> bool {
        self.functions.max(self.others.entries.len()) > MOST_SYMBOLS || self.others.names.len() >= 1 << 30
    }

    /// Makes the lines so far ready for searching. More may follow.
    pub fn settle(&mut self) -> Result<(), Unusable> {
        if self.is_too_large() {
            return Err(Unusable::TooMany);
        }
        if self.functions == 0 {
            return Err(if self.has_hidden_lines { Unusable::Hidden } else { Unusable::Empty });
        }
        let mut entries = std::mem::take(&mut self.others.entries);
        sort(&mut entries);
        entries.dedup_by(|later, kept| {
            let is_alias = later.start == kept.start;
            if is_alias && is_better_alias(self.others.name_at(later.name), self.others.name_at(kept.name)) {
                kept.name = later.name;
            }
            is_alias
        });
        let mut ends = self.bound(&mut entries);
        entries.append(&mut ends);
        sort(&mut entries);
        self.others.entries = entries;
        Ok(())
    }

    /// Finds the extents, and the gaps that must follow functions which do not reach the next entry.
    #[cfg_attr(board_build, optimize(speed))]
    fn bound(&mut self, entries: &mut [Entry]) -> Vec<Entry> {
        let (mut extents, mut extent_start, mut ends) = (AddressMap::default(), None, Vec::new());
        let (first_own, mut rest) = (self.own.first_start(), entries);
        while let [entry, later @ ..] = rest {
            let (start, name, next) = (entry.start, entry.name, later.first().copied());
            let (own, next_own) = match first_own {
                _ if name == GAP || start > self.own.last_start => (None, None),
                Some(first) if start >= first => self.own.around(start),
                first => (None, first),
            };
            rest = later;
            if own.is_some_and(|own| own.start == start && !own.name.is_empty()) {
                entry.name = GAP;
            }
            if entry.name == GAP {
                continue;
            }
            let owner = self.owner(name);
            let is_kernel = self.owners[owner].1.is_empty();
            let first = *extent_start.get_or_insert(start);
            let end = match next.filter(|next| next_own.is_none_or(|own| next.start < own)) {
                Some(next) if next.name != GAP && self.owner(next.name) == owner => {
                    match end_of(start, next.start, true) {
                        end if end == next.start => continue,
                        end => end,
                    }
                }
                _ => self.end_before(start, is_kernel, next, next_own),
            };
            if next.is_none_or(|next| end < { next.start }) {
                ends.push(Entry { start: end, name: GAP });
            }
            extents.insert(first, end, owner as u32);
            extent_start = None;
        }
        self.extents = extents;
        ends
    }

    #[inline(never)]
    fn owner(&self, name: u32) -> usize {
        self.owners.partition_point(|&(first_name, _)| first_name <= name) - 1
    }

    /// Where a function ends, given what follows it in `others` and in `own`. Only the kernel's
    /// reach that far: a module's data lies in another allocation, and what is between may be anyone's.
    fn end_before(&self, start: u64, is_kernel: bool, next: Option<Entry>, next_own: Option<u64>) -> u64 {
        match next.filter(|next| next_own.is_none_or(|own| next.start < own)) {
            Some(next) => {
                let is_in_module = next.name != GAP && !self.owners[self.owner(next.name)].1.is_empty();
                end_of(start, next.start, is_kernel && !is_in_module)
            }
            None => end_of(start, next_own.unwrap_or(u64::MAX), is_kernel && next_own.is_some()),
        }
    }

    /// The name for a value of `extents`; empty for the kernel itself.
    pub fn module(&self, extent: u32) -> &[u8] {
        &self.owners[extent as usize].1
    }

    pub fn has_module(&self, name: &[u8]) -> bool {
        self.owners.iter().any(|(_, module)| module == name)
    }

    /// Whether the running kernel's later lines have nothing to say of this address.
    pub fn has_passed(&self, address: u64) -> bool {
        self.passed().contains(&address)
    }

    #[inline(always)]
    pub fn passed(&self) -> Range<u64> {
        self.first_function..self.own.last_start
    }

    pub fn find(&self, address: u64) -> Option<Function<'_>> {
        if let Some(symbol) = self.others.find(address) {
            let module = self.module(self.extents.find(address)?.value);
            return Some(Function {
                addresses: symbol.start..symbol.end,
                name: symbol.name.to_vec(),
                module,
            });
        }
        let (own, next_own) = self.own.around(address);
        let own = own.filter(|own| !own.name.is_empty())?;
        let entries = &self.others.entries;
        let next = entries.get(entries.partition_point(|entry| entry.start <= own.start));
        let end = self.end_before(own.start, true, next.copied(), next_own);
        (address < end).then_some(Function { addresses: own.start..end, name: own.name, module: b"" })
    }
}

/// Where a function ends. Unless the `next` symbol is known to lie in the same area, that is within its page.
#[inline(never)]
fn end_of(start: u64, next: u64, is_same_area: bool) -> u64 {
    match is_same_area && next - start <= LARGEST_FUNCTION {
        true => next,
        false => next.min((start | (PAGE - 1)).saturating_add(1)),
    }
}

/// Whether the linker made it, to say where some code begins or ends.
pub fn is_marker(name: &[u8]) -> bool {
    let stem = name.strip_suffix(b"_start").or(name.strip_suffix(b"_end")).unwrap_or(name);
    name.starts_with(b"_") && stem.ends_with(b"text") && !stem.ends_with(b"context")
}

/// A function wins over data, whose name is empty, and over a linker's marker; then the plainest name.
fn is_better_alias(name: &[u8], kept: &[u8]) -> bool {
    let rank = |name: &[u8]| {
        let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
        (!is_marker(name), !underscores)
    };
    !name.is_empty() && (kept.is_empty() || rank(name) > rank(kept))
}

/// Sorts by address, and keeps aliases in their order.
fn sort(entries: &mut [Entry]) {
    let mut pairs = entries.iter().map(|entry| (entry.start, u64::from(entry.name))).collect();
    crate::sort::sort_pairs(&mut pairs);
    for (entry, (start, name)) in entries.iter_mut().zip(pairs) {
        *entry = Entry { start, name: name as u32 };
    }
}
