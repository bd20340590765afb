//! DWARF, as far as a probe needs it. Damaged parts read as absent.

mod argument;
mod frame;
mod location;
mod names;
mod sites;
mod types;

pub use argument::{result_pair, split_in_halves, Scope};
pub use sites::Site;

use super::image::Image;
use crate::arch::pt_regs::PtRegs;
use crate::files::dwarf::{bytes, load_dwarf, Bytes};
#[cfg(feature = "pc")]
use crate::files::split_dwarf::SplitUnit;
use crate::message::{Error, Result};
use gimli::{constants as dw, AttributeValue, DwAt, DwTag, SectionId, UnitOffset};
use std::cell::OnceCell;
use std::ops::Range;

type Value<'a> = AttributeValue<Bytes<'a>>;

/// Bounds every walk along references, which a damaged file can close into a loop.
const MOST_LINKS: usize = 16;

const SECTIONS: [SectionId; 11] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

#[cfg(not(feature = "pc"))]
type SplitUnit = std::convert::Infallible;

pub struct Sections {
    own: Vec<Vec<u8>>,
    /// For each skeleton among the file's units, its index and what was split off it.
    split: OnceCell<Vec<(usize, Result<SplitUnit>)>>,
}

impl Sections {
    pub fn read(image: &Image) -> Sections {
        Sections {
            own: SECTIONS.iter().map(|id| image.debug_section(id.name())).collect(),
            split: OnceCell::new(),
        }
    }
}

pub struct Dwarf<'a> {
    image: &'a Image,
    regs: &'static PtRegs,
    is_kernel: bool,
    file: gimli::Dwarf<Bytes<'a>>,
    /// The file's own, and then those of `split`.
    units: Vec<gimli::Unit<Bytes<'a>>>,
    /// The index of each one's skeleton, which keeps its lines and addresses, and its sections.
    split: Vec<(usize, gimli::Dwarf<Bytes<'a>>)>,
    /// The skeletons whose units could not be read, and why.
    pub unread: Vec<(usize, &'a Error)>,
}

/// A debugging information entry.
#[derive(Clone, Copy, PartialEq)]
pub struct Die {
    unit: usize,
    offset: UnitOffset,
    tag: DwTag,
}

#[inline(never)]
fn units_of<'a>(file: &gimli::Dwarf<Bytes<'a>>, image: &Image) -> Vec<gimli::Unit<Bytes<'a>>> {
    let (mut headers, mut units) = (file.units(), Vec::new());
    while let Ok(Some(header)) = headers.next() {
        // gimli computes with the address size unchecked.
        if usize::from(header.address_size()) == image.elf.word_size() {
            units.extend(file.unit(header).ok());
        }
    }
    units
}

impl<'a> Dwarf<'a> {
    /// `None` if there is no unit.
    pub fn parse(
        image: &'a Image,
        sections: &'a Sections,
        regs: &'static PtRegs,
        is_kernel: bool,
    ) -> Option<Self> {
        let section = |id: SectionId| {
            let index = SECTIONS.iter().position(|known| *known == id);
            index.map_or(&[][..], |index| &sections.own[index])
        };
        let file = load_dwarf(&section, image.elf.endian);
        let units = units_of(&file, image);
        let mut dwarf = Dwarf { image, regs, is_kernel, file, units, split: Vec::new(), unread: Vec::new() };
        for (skeleton, found) in sections.split.get_or_init(|| dwarf.find_split_units()) {
            match found {
                #[cfg(not(feature = "pc"))]
                Ok(never) => match *never {},
                #[cfg(feature = "pc")]
                Ok(found) => {
                    let file = found.dwarf(&dwarf.file);
                    if let Some(mut unit) = units_of(&file, image).pop() {
                        unit.copy_relocated_attributes(&dwarf.units[*skeleton]);
                        dwarf.units.push(unit);
                        dwarf.split.push((*skeleton, file));
                    }
                }
                Err(error) => dwarf.unread.push((*skeleton, error)),
            }
        }
        (!dwarf.units.is_empty()).then_some(dwarf)
    }

    #[cfg(not(feature = "pc"))]
    fn find_split_units(&self) -> Vec<(usize, Result<SplitUnit>)> {
        let mut found = Vec::new();
        for (index, _) in self.units.iter().enumerate().filter(|(_, unit)| unit.dwo_id.is_some()) {
            found.push((
                index,
                Err(failure!("only the PC's eprof reads its split DWARF: use -D there and --load here")),
            ));
        }
        found
    }

    #[cfg(feature = "pc")]
    fn find_split_units(&self) -> Vec<(usize, Result<SplitUnit>)> {
        use crate::files::split_dwarf::{Skeleton, SplitDwarf};
        use crate::files::{Files, Host};
        let (mut files, mut found) = (Host::new(self.image.sysroots.clone()), Vec::new());
        let mut program = SplitDwarf::of(&[&self.image.path]);
        for (index, unit) in self.units.iter().enumerate() {
            let Some(id) = unit.dwo_id else { continue };
            let text = |name| self.text(self.root(index), name);
            let name = text(dw::DW_AT_dwo_name).max(text(dw::DW_AT_GNU_dwo_name));
            let skeleton = Skeleton { id, folder: text(dw::DW_AT_comp_dir), name };
            found.push((index, files.split_unit(&mut program, &skeleton)));
        }
        found
    }

    fn own_units(&self) -> Range<usize> {
        0..self.units.len() - self.split.len()
    }

    /// The unit that has the lines of `unit`, and the sections of `unit` itself.
    #[inline(never)]
    fn source_of(&self, unit: usize) -> (usize, &gimli::Dwarf<Bytes<'a>>) {
        let split = unit.checked_sub(self.own_units().end).map(|index| &self.split[index]);
        split.map_or((unit, &self.file), |(skeleton, file)| (*skeleton, file))
    }

    /// The unit that has the entries of one of the file's own.
    #[inline(never)]
    fn full_unit(&self, unit: usize) -> usize {
        let split = self.split.binary_search_by_key(&unit, |split| split.0);
        split.map_or(unit, |index| self.own_units().end + index)
    }

    fn die(&self, unit: usize, offset: UnitOffset) -> Option<Die> {
        Some(Die { unit, offset, tag: self.units[unit].entry(offset).ok()?.tag() })
    }

    fn root(&self, unit: usize) -> Die {
        Die { unit, offset: UnitOffset(self.units[unit].header.header_size()), tag: dw::DW_TAG_compile_unit }
    }

    /// Visits what lies below `parent`, with its depth from 1.
    fn walk(&self, parent: Die, visit: &mut dyn FnMut(Die, usize)) -> Option<()> {
        let mut cursor = self.units[parent.unit].entries_at_offset(parent.offset).ok()?;
        cursor.next_dfs().ok()?;
        let mut depth = 0;
        loop {
            let (step, entry) = cursor.next_dfs().ok()??;
            depth = Some(depth + step).filter(|&depth| depth > 0)?;
            visit(Die { unit: parent.unit, offset: entry.offset(), tag: entry.tag() }, depth as usize);
        }
    }

    fn children(&self, parent: Die) -> Vec<Die> {
        let mut children = Vec::new();
        self.walk(parent, &mut |die, depth| children.extend((depth == 1).then_some(die)));
        children
    }

    #[inline(never)]
    fn own(&self, die: Die, name: DwAt) -> Option<Value<'a>> {
        self.units[die.unit].entry(die.offset).ok()?.attr_value(name).ok()?
    }

    fn follow(&self, from: Die, reference: Value) -> Option<Die> {
        match reference {
            Value::UnitRef(offset) => self.die(from.unit, offset),
            Value::DebugInfoRef(offset) => {
                let within = |unit: usize| Some((unit, offset.to_unit_offset(&self.units[unit].header)?));
                let mut units = if self.own_units().contains(&from.unit) {
                    self.own_units()
                } else {
                    from.unit..from.unit + 1
                };
                let (unit, offset) = units.find_map(within)?;
                self.die(unit, offset)
            }
            _ => None,
        }
    }

    /// The entry that `die` is an instance or the definition of.
    fn origin(&self, die: Die) -> Option<Die> {
        self.follow(
            die,
            self.own(die, dw::DW_AT_abstract_origin).or_else(|| self.own(die, dw::DW_AT_specification))?,
        )
    }

    /// An attribute of `die` or of its origins, and the entry that has it.
    #[inline(never)]
    fn inherited(&self, mut die: Die, name: DwAt) -> Option<(Die, Value<'a>)> {
        for _ in 0..MOST_LINKS {
            match self.own(die, name) {
                Some(value) => return Some((die, value)),
                None => die = self.origin(die)?,
            }
        }
        None
    }

    #[inline(never)]
    fn number(&self, die: Die, name: DwAt) -> Option<u64> {
        match self.inherited(die, name)?.1 {
            Value::Flag(set) => Some(set.into()),
            Value::Sdata(value) => Some(value as u64),
            Value::FileIndex(index) => Some(index),
            Value::Encoding(encoding) => Some(encoding.0.into()),
            Value::Language(language) => Some(language.0.into()),
            Value::CallingConvention(convention) => Some(convention.0.into()),
            value => value.udata_value(),
        }
    }

    #[inline(never)]
    fn string(&self, unit: usize, value: Value<'a>) -> &'a [u8] {
        self.source_of(unit).1.attr_string(&self.units[unit], value).map_or(b"", |text| text.slice())
    }

    fn text(&self, die: Die, name: DwAt) -> &'a [u8] {
        self.inherited(die, name).map_or(b"", |(owner, value)| self.string(owner.unit, value))
    }

    fn name(&self, die: Die) -> &'a [u8] {
        self.text(die, dw::DW_AT_name)
    }

    /// `None` stands for `void`.
    fn type_of(&self, die: Die) -> Option<Die> {
        let (owner, reference) = self.inherited(die, dw::DW_AT_type)?;
        self.follow(owner, reference)
    }

    fn address(&self, die: Die, name: DwAt) -> Option<u64> {
        self.file.attr_address(&self.units[die.unit], self.own(die, name)?).ok()?
    }

    /// The code of a function or block, in the order given.
    fn ranges(&self, die: Die) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        let mut read = || {
            if let Some(list) = self.own(die, dw::DW_AT_ranges) {
                let mut list = self.source_of(die.unit).1.attr_ranges(&self.units[die.unit], list).ok()??;
                while let Some(range) = list.next().ok()? {
                    ranges.push(range.begin..range.end);
                }
                return None;
            }
            let low = self.address(die, dw::DW_AT_low_pc)?;
            let high = self.address(die, dw::DW_AT_high_pc);
            ranges.push(
                low..high.or_else(|| low.checked_add(self.own(die, dw::DW_AT_high_pc)?.udata_value()?))?,
            );
            Some(())
        };
        read();
        ranges
    }

    fn covers(&self, die: Die, address: u64) -> bool {
        self.ranges(die).iter().any(|range| range.contains(&address))
    }
}
