//! The functions that were hit or recorded, and the code that has none.

use super::cache::Cache;
use crate::event::{DsoId, FrameId, NameId};
use crate::symbols::{AddressMap, MOST_SYMBOLS};
use std::ops::{Index, Range};

/// A function, or all of a DSO's code whose functions are not known. With source lines or single
/// addresses, a place in that.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub dso: DsoId,
    /// File offsets; both are zero if the function is not known.
    pub start: u64,
    pub end: u64,
    /// The offset of the one address that it stands for, or zero.
    pub place: u64,
    pub name: NameId,
    /// `file:line`.
    pub line: NameId,
    /// The frame that this one was inlined into.
    pub outer: Option<FrameId>,
}

/// In [`Functions::named`], where functions were forgotten.
const FORGOTTEN: u32 = u32::MAX;

/// One DSO's frames, by their offsets. The maps hold plain numbers: each further type of map would
/// cost a board 3 KiB.
#[derive(Default)]
struct Functions {
    named: AddressMap<u32>,
    named_count: usize,
    /// By their first offset alone, since they may overlap.
    unnamed: AddressMap<u32>,
    any_address: Option<FrameId>,
    /// Those of single addresses.
    places: AddressMap<u32>,
    /// Functions of which the recording knows only the bounds. The values mean nothing.
    bounds: AddressMap<u32>,
}

impl Functions {
    fn for_each_frame(&self, each: &mut dyn FnMut(FrameId)) {
        for map in [&self.named, &self.unnamed, &self.places] {
            map.spans().filter(|span| span.value != FORGOTTEN).for_each(|span| each(FrameId(span.value)));
        }
        self.any_address.into_iter().for_each(each);
    }
}

#[derive(Default)]
pub struct Frames {
    pub cache: Cache,
    all: Vec<Frame>,
    /// Places in `all` that were freed.
    spare: Vec<FrameId>,
    by_dso: Vec<Functions>,
    has_twins: bool,
}

impl Index<FrameId> for Frames {
    type Output = Frame;

    #[inline(always)]
    fn index(&self, id: FrameId) -> &Frame {
        &self.all[id]
    }
}

impl Frames {
    /// Every ID is below it.
    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// Whether two of one DSO may be one function.
    pub fn has_twins(&self) -> bool {
        self.has_twins
    }

    /// A frame, and then those that it was inlined into.
    pub fn with_outer(&self, id: FrameId) -> impl Iterator<Item = FrameId> + '_ {
        std::iter::successors(Some(id), |&id| self[id].outer)
    }

    /// No address leads to it.
    pub fn add(&mut self, frame: Frame) -> FrameId {
        if let Some(spare) = self.spare.pop() {
            self.all[spare] = frame;
            return spare;
        }
        self.all.push(frame);
        FrameId(self.all.len() as u32 - 1)
    }

    fn functions(&mut self, dso: DsoId) -> &mut Functions {
        self.by_dso.resize_with(self.by_dso.len().max(dso.index() + 1), Functions::default);
        &mut self.by_dso[dso]
    }

    pub fn has_named(&self, dso: DsoId) -> bool {
        self.by_dso.get(dso.index()).is_some_and(|functions| functions.named_count != 0)
    }

    pub fn named_at(&self, dso: DsoId, offset: u64) -> Option<FrameId> {
        let span = self.by_dso.get(dso.index())?.named.find(offset)?;
        (span.value != FORGOTTEN).then_some(FrameId(span.value))
    }

    pub fn bounds_at(&self, dso: DsoId, offset: u64) -> Option<Range<u64>> {
        self.by_dso.get(dso.index())?.bounds.find(offset).map(|span| span.start..span.end)
    }

    pub(super) fn add_bounds(&mut self, dso: DsoId, offsets: Range<u64>) {
        self.functions(dso).bounds.insert(offsets.start, offsets.end, 0)
    }

    pub(super) fn add_function(&mut self, dso: DsoId, offsets: Range<u64>, name: NameId) -> Option<FrameId> {
        if offsets.is_empty() || self.functions(dso).named_count > MOST_SYMBOLS {
            return None;
        }
        self.forget_functions(dso, offsets.clone());
        let frame = self.add(Frame { dso, start: offsets.start, end: offsets.end, name, ..Frame::default() });
        self.by_dso[dso].named.insert(offsets.start, offsets.end, frame.0);
        self.by_dso[dso].named_count += 1;
        Some(frame)
    }

    /// No address in `offsets`, which is not empty, leads to its frame any more.
    pub fn forget_functions(&mut self, dso: DsoId, offsets: Range<u64>) {
        let Some(functions) = self.by_dso.get_mut(dso.index()) else { return };
        let mut covered = offsets.start..offsets.start;
        while let Some(&span) =
            functions.named.first_from(covered.end).filter(|span| span.start < offsets.end)
        {
            covered = covered.start.min(span.start)..span.end;
            if span.value != FORGOTTEN {
                functions.named_count -= 1;
                self.has_twins = true;
                self.cache.clear();
            }
        }
        functions.named.insert(covered.start, covered.end, FORGOTTEN);
    }

    /// Makes the addresses that shared [`Frames::any_address`] be looked up again.
    pub fn forget_any_address(&mut self, dso: DsoId) {
        if self.functions(dso).any_address.is_some() {
            self.cache.clear();
        }
    }

    /// The frame without a name that starts there, and whether it is new.
    pub(super) fn unnamed(&mut self, dso: DsoId, Range { start, end }: Range<u64>) -> (FrameId, bool) {
        if let Some(known) = self.functions(dso).unnamed.find(start) {
            return (FrameId(known.value), false);
        }
        let frame = self.add(Frame { dso, start, end, ..Frame::default() });
        self.by_dso[dso].unnamed.insert(start, start.saturating_add(1), frame.0);
        (frame, true)
    }

    /// The one frame for all addresses of a DSO whose function is not known.
    pub fn any_address(&mut self, dso: DsoId) -> FrameId {
        let frame =
            self.functions(dso).any_address.unwrap_or_else(|| self.add(Frame { dso, ..Frame::default() }));
        *self.by_dso[dso].any_address.insert(frame)
    }

    /// A frame like `function` for one of its addresses.
    pub fn place(&mut self, function: FrameId, place: u64) -> FrameId {
        let whole = self[function];
        let known = self.functions(whole.dso).places.find(place).map(|span| FrameId(span.value));
        known
            .filter(|&known| (self[known].name, self[known].start) == (whole.name, whole.start))
            .unwrap_or_else(|| {
                let frame = self.add(Frame { place, ..whole });
                self.by_dso[whole.dso].places.insert(place, place.saturating_add(1), frame.0);
                self.has_twins = true;
                frame
            })
    }

    /// The offsets and the name of each function that is known, if only by its bounds.
    pub(super) fn for_each_function(&self, dso: DsoId, each: &mut dyn FnMut(Range<u64>, NameId)) {
        let Some(functions) = self.by_dso.get(dso.index()) else { return };
        functions.bounds.spans().for_each(|span| each(span.start..span.end, NameId::NONE));
        functions.for_each_frame(&mut |id| {
            let frame = &self[id];
            if frame.end != 0 && frame.place == 0 {
                each(frame.start..frame.end, frame.name);
            }
        });
    }

    pub(super) fn forget_dso(&mut self, dso: DsoId) {
        *self.functions(dso) = Functions::default();
    }

    /// Frees every frame that is not in use and that no address leads to, and renumbers the others' names.
    pub(super) fn sweep(&mut self, mut is_used: Vec<bool>, renumber: &mut dyn FnMut(NameId) -> NameId) {
        for functions in &self.by_dso {
            functions.for_each_frame(&mut |frame| is_used[frame] = true);
        }
        self.spare.clear();
        for id in FrameId::up_to(self.count()) {
            if !is_used[id] {
                self.all[id] = Frame::default();
                self.spare.push(id);
            }
            self.all[id].name = renumber(self.all[id].name);
        }
        self.cache.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_forgotten_whole_when_any_part_is_overlapped() {
        let (mut frames, dso) = (Frames::default(), DsoId(3));
        let [_, _, third] =
            [10..20, 20..30, 40..50].map(|offsets| frames.add_function(dso, offsets, NameId(1)));
        assert!(!frames.has_twins());
        let across = frames.add_function(dso, 18..22, NameId(2));
        let found = [10, 18, 21, 22, 29, 40].map(|offset| frames.named_at(dso, offset));
        assert_eq!((found, frames.has_twins()), ([None, across, across, None, None, third], true));
        frames.forget_functions(dso, 0..41);
        assert!(!frames.has_named(dso) && frames.named_at(dso, 49).is_none());
    }
}
