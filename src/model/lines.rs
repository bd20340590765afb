//! Source lines and inlined functions, from DWARF.

use super::frames::Place;
use super::{Frame, FrameId, Model, NO_NAME};
use crate::arch::Endian;
use crate::hash::Map;
use crate::symbols::elf::Elf;
use crate::text::base_name;
use gimli::{EndianSlice, RunTimeEndian};

#[derive(Default)]
pub struct Lines {
    context: Option<addr2line::Context<EndianSlice<'static, RunTimeEndian>>>,
    /// By offset: the function's frame, and the detailed one made from it.
    frames: Map<u64, (FrameId, FrameId)>,
}

impl Lines {
    /// A module's DWARF is not used: its addresses mean nothing until they are relocated.
    pub fn load(&mut self, file: &Elf) {
        let endian = if file.endian == Endian::Big { RunTimeEndian::Big } else { RunTimeEndian::Little };
        // Each file is loaded once, and needed until eprof exits.
        let section = |id: gimli::SectionId| {
            let is_used = !matches!(id, gimli::SectionId::DebugLoc | gimli::SectionId::DebugLocLists);
            Ok::<_, ()>(EndianSlice::new(
                is_used.then(|| file.data_of(id.name())).flatten().unwrap_or_default().leak(),
                endian,
            ))
        };
        if file.kind != object::elf::ET_REL {
            self.context =
                gimli::Dwarf::load(section).ok().and_then(|dwarf| addr2line::Context::from_dwarf(dwarf).ok());
        }
    }

    /// The function and line of each level of inlining, innermost first.
    fn levels(&self, address: u64) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
        let mut frames = self.context.as_ref()?.find_frames(address).skip_all_loads().ok()?;
        let mut levels = Vec::new();
        while let Some(frame) = frames.next().ok()? {
            let line = frame.location.and_then(|place| {
                Some([base_name(place.file?.as_bytes()), format!(":{}", place.line?).as_bytes()].concat())
            });
            levels.push((
                frame.function.map_or(Vec::new(), |function| function.name.to_vec()),
                line.unwrap_or_default(),
            ));
        }
        Some(levels)
    }
}

impl Model {
    /// `function` as it is, or a frame with the line and the inlined functions that were asked for.
    pub(super) fn add_detail(&mut self, function: FrameId, place: &Place) -> FrameId {
        if !self.detail.lines && !self.detail.inlines {
            return function;
        }
        self.load(place);
        let lines = &self.dso(place.dso).lines;
        if let Some(&(_, frame)) = lines.frames.get(&place.offset).filter(|known| known.0 == function) {
            return frame;
        }
        let mut levels =
            self.link_address(place).and_then(|address| lines.levels(address)).unwrap_or_default();
        if !self.detail.inlines || levels.iter().rev().skip(1).any(|(name, _)| name.is_empty()) {
            levels.truncate(1);
        }
        let mut outer = None;
        for (name, line) in levels.iter().rev() {
            let line = if self.detail.lines { self.names.intern(line) } else { NO_NAME };
            // The outermost keeps its symbol's name.
            let name = if outer.is_none() { self.frame(function).name } else { self.names.intern(name) };
            outer = Some(self.add_frame(Frame { name, line, outer, ..*self.frame(function) }));
        }
        let frame = outer.unwrap_or(function);
        self.dsos[place.dso as usize].lines.frames.insert(place.offset, (function, frame));
        frame
    }
}
