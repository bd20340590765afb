//! Finds the bounds of functions that have neither a symbol nor an unwind table.
//!
//! The target of a call starts a function, and no function runs past the next. Between two of them the
//! code is followed, from one function's end to the next one's start, for those that are reached only
//! by pointers or tail calls. Code that may as well be a part of its neighbour gets no bounds.

mod body;
mod marks;
#[cfg(test)]
mod tests;

use super::isa;
use super::rule::PcKind;
use super::text::{CodeCache, Text};
use super::{landmarks, AddressSpace, Code};
use crate::symbols::elf::Elf;
use crate::symbols::AddressMap;
use body::Walker;
use marks::Marks;
use std::ops::Range;

/// The values of [`Bounds::known`].
const NO_FUNCTION: u32 = 0;
const FUNCTION: u32 = 1;
/// How far from an address a function is sought, amid code of the other mode.
const ISLAND_BYTES: u64 = 2 << 10;

/// What has been found in one file, by link-time address.
#[derive(Default)]
pub struct Bounds {
    /// By the mode bit that the code was taken to have.
    known: [AddressMap<u32>; 2],
    marks: Vec<Marks>,
}

impl Bounds {
    /// The most that one call of [`Bounds::function`] takes.
    pub const MOST_BYTES: usize = 512 << 10;

    /// `gap` is what lies between the symbols around `address`.
    #[inline(never)]
    pub fn function(&mut self, file: &Elf, gap: Range<u64>, address: u64) -> Option<Range<u64>> {
        let modes = 1 + usize::from(file.arch.facts().instructions.has_mode_bit);
        if self.known[..modes].iter().all(|known| known.find(address).is_some()) {
            return self.known_function(address);
        }
        self.known_function(address).or_else(|| {
            let (mut space, mut lines) = (FileSpace(file), CodeCache::default());
            let text = &mut Text::new(file.arch, &mut space, &mut lines);
            // The mode is a guess, which is surer at a function's start.
            let guess = mode_at(text, address);
            let is_sure = [-16, -8, 8]
                .iter()
                .all(|&step| mode_at(text, address.wrapping_add_signed(step) & !3) == guess);
            [guess, guess ^ 1][..if is_sure { 1 } else { modes }].iter().find_map(|&mode| {
                self.known[mode as usize]
                    .find(address)
                    .is_none()
                    .then(|| self.search(file, text, &gap, address, mode))?;
                self.known_function(address)
            })
        })
    }

    fn known_function(&self, address: u64) -> Option<Range<u64>> {
        let mut spans = self.known.iter().filter_map(|known| known.find(address));
        spans.find(|span| span.value == FUNCTION).map(|span| span.start..span.end)
    }

    fn search(
        &mut self,
        file: &Elf,
        text: &mut Text,
        gap: &Range<u64>,
        address: u64,
        mode: u64,
    ) -> Option<()> {
        let (skimmer, regs) = isa::skim::skimmer(file.arch).zip(file.arch.registers())?;
        let section =
            file.sections.iter().find(|section| section.is_code() && section.addresses().contains(&address));
        let mut segments = file.segments.iter().filter(|segment| segment.is_code());
        let segment = segments.find(|segment| address.wrapping_sub(segment.address) < segment.file_size)?;
        let code = section
            .map_or(segment.address..segment.address.checked_add(segment.file_size)?, |s| s.addresses());
        let index = match self.marks.iter().position(|marks| marks.serve(address, mode)) {
            Some(index) => index,
            None => {
                self.marks.push(Marks::read(file, skimmer, &code, address, mode)?);
                self.marks.len() - 1
            }
        };
        let (marks, known) = (&self.marks[index], &mut self.known[mode as usize]);
        let unknown = known.gap_around(address);
        let lowest = marks.addresses.start.max(gap.start).max(unknown.start);
        let highest = marks.addresses.end.min(gap.end).min(unknown.end);
        let (called, next_called) = marks.called_around(address, lowest..highest);
        let (mut start, mut end) = (called.unwrap_or(lowest), next_called.unwrap_or(highest));
        // Read in the wrong mode, code has few calls to divide it, and paths that lead everywhere.
        if end - start > 2 * ISLAND_BYTES && !is_in_mode(text, start..end, mode) {
            (start, end) = (
                start.max(address.saturating_sub(ISLAND_BYTES)),
                end.min(address.saturating_add(ISLAND_BYTES)),
            );
        }
        known.insert(start, end, NO_FUNCTION);

        let is_at_start = called == Some(start)
            || start == gap.start && start != 0
            || section.is_some() && start == code.start;
        let mut walker = Walker::new(text, skimmer, regs, marks, start..end, mode);
        sweep(&mut walker, is_at_start, &mut |function| known.insert(function.start, function.end, FUNCTION));
        Some(())
    }
}

/// The mode bit of the code at an address.
fn mode_at(text: &mut Text, address: u64) -> u64 {
    isa::skim::skimmer(text.abi).is_some_and(|skimmer| (skimmer.is_compressed)(text, address & !1)).into()
}

/// By most of three guesses. Only an address of a whole word can be in either mode.
fn is_in_mode(text: &mut Text, code: Range<u64>, mode: u64) -> bool {
    let places =
        [code.start.wrapping_add(2), code.start + (code.end - code.start) / 2, code.end.wrapping_sub(1)];
    places.into_iter().filter(|at| mode_at(text, at & !3) == mode).count() >= 2
}

/// Its system call does not return, so it seems to run on into whatever follows.
fn is_trampoline(text: &mut Text, address: u64) -> bool {
    let landmarks = isa::backend(text.abi).map_or(&[][..], |backend| backend.landmarks);
    landmarks::recognize(text, landmarks, address, PcKind::ReturnAddress).is_some()
}

/// Goes through the walker's stretch of code, piece by piece.
fn sweep(walker: &mut Walker, is_at_start: bool, found: &mut dyn FnMut(Range<u64>)) {
    let (mut at, limit) = (walker.stretch.start, walker.stretch.end);
    // The function so far; empty if the last piece belongs to none that is known.
    let mut function = 0..0;
    // Whether more of the last function may follow: it has a `switch`, or code that was not followed.
    let (mut has_switch, mut may_go_on) = (false, !is_at_start);
    // Forward jumps that may be tail calls.
    let mut jumps: Vec<u64> = Vec::new();
    while let Some(start) = walker.marks.starts(at..limit).next() {
        let body = walker.follow(start, &function);
        let is_entered_midway = jumps.iter().any(|&target| start < target && target < body.end);
        let is_continuation = body.joins_previous || is_entered_midway || has_switch && body.closes_frame;
        if !is_continuation || function.is_empty() {
            found(function);
            jumps.retain(|&target| target >= start);
            let is_doubtful = may_go_on || has_switch || !jumps.is_empty();
            let is_function = !body.is_no_entry
                && !is_continuation
                && !is_trampoline(walker.text, start)
                // It may be the head of a loop, after padding.
                && (!jumps.contains(&start) || walker.opens_frame(start))
                && (body.saves_link || !is_doubtful && (body.returns || start == walker.stretch.start))
                && is_in_mode(walker.text, start..body.end, walker.mode);
            function = if is_function { start..start } else { 0..0 };
            (has_switch, may_go_on) = (false, !is_function);
        }
        if function.start != 0 {
            function.end = body.end;
        }
        (has_switch, may_go_on) = (has_switch || body.has_switch, may_go_on || body.is_incomplete);
        jumps.extend(body.jumps);
        at = body.end.max(start + 1);
    }
    found(function);
}

/// A file's code, at its link-time addresses.
pub(super) struct FileSpace<'a>(pub &'a Elf);

impl AddressSpace for FileSpace<'_> {
    fn is_code(&mut self, address: u64) -> bool {
        self.0.offset_of(address).is_some()
    }

    fn code(&mut self, _: u64) -> Option<Code<'_>> {
        None
    }

    fn read_code(&mut self, address: u64, buffer: &mut [u8]) -> bool {
        self.0.offset_of(address).is_some_and(|offset| self.0.read_into(offset, buffer))
    }

    fn function(&mut self, _: u64) -> Option<Range<u64>> {
        None
    }

    fn key(&mut self, address: u64) -> Option<(u32, u64)> {
        Some((0, address))
    }
}
