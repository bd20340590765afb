//! A file's sections, as gimli takes them.

use crate::arch::Endian;
use gimli::{RunTimeEndian, SectionId};

pub type Bytes<'a> = gimli::EndianSlice<'a, RunTimeEndian>;

pub fn bytes(data: &[u8], endian: Endian) -> Bytes<'_> {
    Bytes::new(data, if endian == Endian::Big { RunTimeEndian::Big } else { RunTimeEndian::Little })
}

/// The one instance of gimli's loader.
#[inline(never)]
pub fn load_dwarf<'a>(section: &dyn Fn(SectionId) -> &'a [u8], endian: Endian) -> gimli::Dwarf<Bytes<'a>> {
    let Ok(dwarf) = gimli::Dwarf::load(|id| Ok::<_, std::convert::Infallible>(bytes(section(id), endian)));
    dwarf
}
