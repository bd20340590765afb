//! DWARF, as far as a probe needs it. Damaged parts read as absent.

mod argument;
mod frame;
mod location;
mod sites;
mod types;

pub use argument::{result_pair, split_in_halves, Scope};
pub use sites::Site;

use super::image::Image;
use crate::arch::pt_regs::PtRegs;
use crate::arch::Endian;
use gimli::{constants as dw, AttributeValue, DwAt, DwTag, RunTimeEndian, SectionId, UnitOffset};
use std::ops::Range;

type Bytes<'a> = gimli::EndianSlice<'a, RunTimeEndian>;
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

pub struct Sections(Vec<Vec<u8>>);

impl Sections {
    pub fn read(image: &Image) -> Sections {
        Sections(SECTIONS.iter().map(|id| image.debug_section(id.name())).collect())
    }
}

pub struct Dwarf<'a> {
    image: &'a Image,
    regs: &'static PtRegs,
    is_kernel: bool,
    file: gimli::Dwarf<Bytes<'a>>,
    units: Vec<gimli::Unit<Bytes<'a>>>,
}

/// A debugging information entry.
#[derive(Clone, Copy, PartialEq)]
pub struct Die {
    unit: usize,
    offset: UnitOffset,
    tag: DwTag,
}

fn bytes(data: &[u8], endian: Endian) -> Bytes<'_> {
    Bytes::new(data, if endian == Endian::Big { RunTimeEndian::Big } else { RunTimeEndian::Little })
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
            Ok::<_, ()>(bytes(index.map_or(&[], |index| &sections.0[index]), image.elf.endian))
        };
        let file = gimli::Dwarf::load(section).ok()?;
        let (mut headers, mut units) = (file.units(), Vec::new());
        while let Ok(Some(header)) = headers.next() {
            // gimli computes with the address size unchecked.
            if usize::from(header.address_size()) == image.elf.word_size() {
                units.extend(file.unit(header).ok());
            }
        }
        (!units.is_empty()).then_some(Dwarf { image, regs, is_kernel, file, units })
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
                let within = |(index, unit): (usize, &gimli::Unit<Bytes>)| {
                    Some((index, offset.to_unit_offset(&unit.header)?))
                };
                let (unit, offset) = self.units.iter().enumerate().find_map(within)?;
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
        self.file.attr_string(&self.units[unit], value).map_or(b"", |text| text.slice())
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
                let mut list = self.file.attr_ranges(&self.units[die.unit], list).ok()??;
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
