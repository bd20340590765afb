//! Source lines and inlined functions, from DWARF.

use super::Detail;
use crate::arch::Endian;
use crate::event::{FrameId, NameId};
use crate::hash::Map;
use crate::machine::{Frame, Machine};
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

    /// A frame like `function`, with the line and the inlined functions at a file offset and its link-time address.
    pub fn frame(
        &mut self,
        machine: &mut Machine,
        detail: Detail,
        function: FrameId,
        offset: u64,
        address: Option<u64>,
    ) -> FrameId {
        if let Some(&(_, frame)) = self.frames.get(&offset).filter(|known| known.0 == function) {
            return frame;
        }
        let mut levels = address.and_then(|address| self.levels(address)).unwrap_or_default();
        if !detail.inlines || levels.iter().rev().skip(1).any(|(name, _)| name.is_empty()) {
            levels.truncate(1);
        }
        let (mut outer, whole) = (None, machine.frames[function]);
        for (name, line) in levels.iter().rev() {
            let line = if detail.lines { machine.names.intern(line) } else { NameId::NONE };
            // The outermost keeps its symbol's name.
            let name = if outer.is_none() { whole.name } else { machine.names.intern(name) };
            outer = Some(machine.frames.add(Frame { name, line, outer, ..whole }));
        }
        let frame = outer.unwrap_or(function);
        self.frames.insert(offset, (function, frame));
        frame
    }
}
