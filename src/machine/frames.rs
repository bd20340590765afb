//! The functions that were hit or recorded, and the addresses that have none.

use super::cache::Cache;
use crate::event::{DsoId, FrameId, NameId};
use crate::symbols::{AddressMap, MOST_SYMBOLS};
use std::collections::BTreeMap;
use std::ops::{Index, Range};

/// The offset of the one frame that stands for all of a DSO's addresses without a name or bounds.
const ANY_ADDRESS: u64 = u64::MAX;

/// A function, or an address that has no name. With source lines, a place in a function.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub dso: DsoId,
    /// File offsets.
    pub start: u64,
    pub end: u64,
    pub name: NameId,
    /// `file:line`.
    pub line: NameId,
    /// The frame that this one was inlined into.
    pub outer: Option<FrameId>,
}

/// One DSO's frames, by their first offset.
#[derive(Default)]
struct Functions {
    /// They never overlap.
    named: BTreeMap<u64, FrameId>,
    unnamed: BTreeMap<u64, FrameId>,
    /// Functions of which the recording knows only the bounds. The values mean nothing: a map of a type
    /// that no other code uses would cost a board 3 KiB.
    bounds: AddressMap<DsoId>,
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
        self.by_dso.get(dso.index()).is_some_and(|functions| !functions.named.is_empty())
    }

    pub fn named_at(&self, dso: DsoId, offset: u64) -> Option<FrameId> {
        let (_, &frame) = self.by_dso.get(dso.index())?.named.range(..=offset).next_back()?;
        (offset < self[frame].end).then_some(frame)
    }

    pub fn bounds_at(&self, dso: DsoId, offset: u64) -> Option<Range<u64>> {
        self.by_dso.get(dso.index())?.bounds.find(offset).map(|span| span.start..span.end)
    }

    pub(super) fn add_bounds(&mut self, dso: DsoId, offsets: Range<u64>) {
        self.functions(dso).bounds.insert(offsets.start, offsets.end, dso)
    }

    pub(super) fn add_function(&mut self, dso: DsoId, offsets: Range<u64>, name: NameId) -> Option<FrameId> {
        if offsets.is_empty() || self.functions(dso).named.len() > MOST_SYMBOLS {
            return None;
        }
        self.forget_functions(dso, offsets.clone());
        let frame = self.add(Frame { dso, start: offsets.start, end: offsets.end, name, ..Frame::default() });
        self.by_dso[dso].named.insert(offsets.start, frame);
        Some(frame)
    }

    /// No address in `offsets`, which is not empty, leads to its frame any more.
    pub fn forget_functions(&mut self, dso: DsoId, offsets: Range<u64>) {
        let Some(functions) = self.by_dso.get_mut(dso.index()) else { return };
        let overlaps = |(_, &frame): &(&u64, &FrameId)| self.all[frame].end > offsets.start;
        while let Some((&start, _)) = functions.named.range(..=offsets.end - 1).next_back().filter(overlaps) {
            functions.named.remove(&start);
            self.has_twins = true;
            self.cache.clear();
        }
        if functions.unnamed.range(..=offsets.end - 1).next_back().is_some_and(|last| overlaps(&last)) {
            self.cache.clear();
        }
    }

    /// Makes the addresses that shared [`Frames::any_address`] be looked up again.
    pub fn forget_any_address(&mut self, dso: DsoId) {
        if self.functions(dso).unnamed.remove(&ANY_ADDRESS).is_some() {
            self.cache.clear();
        }
    }

    /// The frame without a name that starts there, and whether it is new.
    pub(super) fn unnamed(&mut self, dso: DsoId, Range { start, end }: Range<u64>) -> (FrameId, bool) {
        if let Some(&frame) = self.functions(dso).unnamed.get(&start) {
            return (frame, false);
        }
        let frame = self.add(Frame { dso, start, end, ..Frame::default() });
        self.by_dso[dso].unnamed.insert(start, frame);
        (frame, true)
    }

    /// The frame for one address whose function is not known.
    pub fn address(&mut self, dso: DsoId, offset: u64) -> FrameId {
        self.unnamed(dso, offset..offset.saturating_add(1)).0
    }

    /// One frame for all such addresses of a DSO.
    pub fn any_address(&mut self, dso: DsoId) -> FrameId {
        self.address(dso, ANY_ADDRESS)
    }

    /// The offsets and the name of each function that is known, if only by its bounds.
    pub(super) fn for_each_function(&self, dso: DsoId, each: &mut dyn FnMut(Range<u64>, NameId)) {
        let Some(Functions { named, unnamed, bounds }) = self.by_dso.get(dso.index()) else { return };
        bounds.spans().for_each(|span| each(span.start..span.end, NameId::NONE));
        for frame in named.values().chain(unnamed.values()).map(|&frame| &self[frame]) {
            if frame.name != NameId::NONE || frame.end - frame.start > 1 {
                each(frame.start..frame.end, frame.name);
            }
        }
    }

    /// Frees the frames without a name that are not in use, if they are many. A stripped program has one
    /// for each address that was ever hit.
    pub fn free_unnamed(&mut self, is_used: &[bool]) {
        const FEW: usize = 512;
        let is_stale = |id: &FrameId| !is_used[id.index()] && self[*id].name == NameId::NONE;
        let stale: Vec<FrameId> = FrameId::up_to(self.count()).filter(is_stale).collect();
        if stale.len() < self.spare.len() + FEW {
            return;
        }
        for &id in &stale {
            let Frame { dso, start, .. } = self[id];
            let unnamed = &mut self.functions(dso).unnamed;
            if unnamed.get(&start) == Some(&id) {
                unnamed.remove(&start);
            }
        }
        self.spare = stale;
        self.cache.clear();
    }

    pub(super) fn forget_dso(&mut self, dso: DsoId) {
        *self.functions(dso) = Functions::default();
    }

    /// Frees every frame that is not in use and that no address leads to, and renumbers the others' names.
    pub(super) fn sweep(&mut self, mut is_used: Vec<bool>, renumber: &mut dyn FnMut(NameId) -> NameId) {
        for functions in &self.by_dso {
            for frames in [&functions.named, &functions.unnamed] {
                frames.range(..=u64::MAX).rev().for_each(|(_, &frame)| is_used[frame] = true);
            }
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
