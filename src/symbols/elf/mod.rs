//! ELF files of either class and byte order, read piece by piece. No length in the file is
//! believed before it is held against the file's own.

#[cfg(feature = "pc")]
mod excerpt;
mod functions;
mod plt;
mod symtab;

#[cfg(feature = "pc")]
pub use excerpt::{Content, Excerpt};
pub use functions::{functions, symtab_cost};
pub use symtab::{ElfSymbol, Symtab};

use crate::arch::{Abi, Cursor, Endian};
use crate::text::until_nul;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{elf, pod, Endianness};
use std::ops::Range;

/// No single piece of a file, packed or unpacked, may be larger.
pub const MOST_PIECE_BYTES: u64 = 1 << 30;

/// Bytes that can be read at any offset. A read may fail at any time: files shrink.
pub trait Source {
    fn size(&self) -> u64;
    /// Fills all of `buffer`, or returns false.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> bool;
}

impl Source for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> bool {
        let piece = usize::try_from(offset).ok().and_then(|offset| self.get(offset..)?.get(..buffer.len()));
        piece.map(|piece| buffer.copy_from_slice(piece)).is_some()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
}

impl Segment {
    pub fn is_code(&self) -> bool {
        self.kind == elf::PT_LOAD && self.flags & elf::PF_X != 0
    }
}

/// The link-time address of a file offset. Only a `PT_LOAD` that holds the offset can tell.
pub fn address_of(segments: &[Segment], offset: u64) -> Option<u64> {
    let holds = |s: &&Segment| s.kind == elf::PT_LOAD && offset.wrapping_sub(s.offset) < s.file_size;
    segments.iter().find(holds).map(|s| s.address.wrapping_add(offset.wrapping_sub(s.offset)))
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Section {
    name: u32,
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub alignment: u64,
}

impl Section {
    pub fn is_code(&self) -> bool {
        let wanted = u64::from(elf::SHF_ALLOC | elf::SHF_EXECINSTR);
        self.flags & wanted == wanted
    }

    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

pub struct Elf {
    source: Box<dyn Source>,
    pub endian: Endian,
    pub is_64: bool,
    pub arch: Abi,
    pub machine: u16,
    /// `ET_EXEC`, `ET_DYN` or `ET_REL`.
    pub kind: u16,
    /// `e_flags`.
    pub flags: u32,
    pub entry: u64,
    pub segments: Vec<Segment>,
    pub sections: Vec<Section>,
    section_names: Vec<u8>,
}

impl Elf {
    /// `None` if this is no ELF file. Tables that lie outside the file count as absent.
    pub fn parse(source: Box<dyn Source>) -> Option<Elf> {
        let mut header = [0; size_of::<elf::FileHeader64<Endianness>>()];
        if !source.read_at(0, &mut header) || !header.starts_with(&elf::ELFMAG) {
            return None;
        }
        let mut file = Elf {
            source,
            endian: if header[5] == elf::ELFDATA2MSB { Endian::Big } else { Endian::Little },
            is_64: header[4] == elf::ELFCLASS64,
            arch: Abi::UNKNOWN,
            machine: 0,
            kind: 0,
            flags: 0,
            entry: 0,
            segments: Vec::new(),
            sections: Vec::new(),
            section_names: Vec::new(),
        };
        match file.is_64 {
            true => file.read_tables::<elf::FileHeader64<Endianness>>(&header)?,
            false => file.read_tables::<elf::FileHeader32<Endianness>>(&header)?,
        }
        file.arch = Abi::from_elf(file.machine, file.is_64, file.endian);
        Some(file)
    }

    fn read_tables<H: FileHeader<Endian = Endianness>>(&mut self, header: &[u8]) -> Option<()> {
        let header = H::parse(header).ok()?;
        let e = self.endianness();
        (self.machine, self.kind, self.flags, self.entry) =
            (header.e_machine(e), header.e_type(e), header.e_flags(e), header.e_entry(e).into());

        let size = u64::from(header.e_phnum(e)) * size_of::<H::ProgramHeader>() as u64;
        let table = self.read(header.e_phoff(e).into(), size).unwrap_or_default();
        for segment in pod::slice_from_all_bytes::<H::ProgramHeader>(&table).ok()? {
            self.segments.push(Segment {
                kind: segment.p_type(e),
                flags: segment.p_flags(e),
                offset: segment.p_offset(e).into(),
                address: segment.p_vaddr(e).into(),
                file_size: segment.p_filesz(e).into(),
            });
        }

        let size = u64::from(header.e_shnum(e)) * size_of::<H::SectionHeader>() as u64;
        let table = self.read(header.e_shoff(e).into(), size).unwrap_or_default();
        for section in pod::slice_from_all_bytes::<H::SectionHeader>(&table).ok()? {
            self.sections.push(Section {
                name: section.sh_name(e),
                kind: section.sh_type(e),
                flags: section.sh_flags(e).into(),
                address: section.sh_addr(e).into(),
                offset: section.sh_offset(e).into(),
                size: section.sh_size(e).into(),
                link: section.sh_link(e),
                info: section.sh_info(e),
                alignment: section.sh_addralign(e).into(),
            });
        }
        let names = self.sections.get(usize::from(header.e_shstrndx(e)));
        self.section_names = names.and_then(|names| self.section_data(names)).unwrap_or_default();
        Some(())
    }

    fn endianness(&self) -> Endianness {
        match self.endian {
            Endian::Big => Endianness::Big,
            Endian::Little => Endianness::Little,
        }
    }

    pub fn word_size(&self) -> usize {
        if self.is_64 {
            8
        } else {
            4
        }
    }

    pub fn size(&self) -> u64 {
        self.source.size()
    }

    pub fn read_into(&self, offset: u64, buffer: &mut [u8]) -> bool {
        self.source.read_at(offset, buffer)
    }

    pub fn read(&self, offset: u64, size: u64) -> Option<Vec<u8>> {
        if size > MOST_PIECE_BYTES || offset.checked_add(size)? > self.source.size() {
            return None;
        }
        if size > 1 << 20 {
            // Running out of memory below would abort.
            std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(size as usize).ok()?;
        }
        let mut bytes = vec![0; size as usize];
        self.read_into(offset, &mut bytes).then_some(bytes)
    }

    /// The file offset of a link-time address.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let holds = |s: &&Segment| s.kind == elf::PT_LOAD && address.wrapping_sub(s.address) < s.file_size;
        self.segments.iter().find(holds).map(|s| s.offset.wrapping_add(address.wrapping_sub(s.address)))
    }

    pub fn read_address(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        self.read(self.offset_of(address)?, size)
    }

    pub fn segment(&self, kind: u32) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.kind == kind)
    }

    pub fn section_name(&self, section: &Section) -> &[u8] {
        until_nul(self.section_names.get(section.name as usize..).unwrap_or(b""))
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| self.section_name(section) == name.as_bytes())
    }

    /// A section's bytes. Only the PC's build unpacks a compressed one.
    pub fn section_data(&self, section: &Section) -> Option<Vec<u8>> {
        if section.kind == elf::SHT_NOBITS {
            return None;
        }
        let bytes = self.read(section.offset, section.size)?;
        if section.flags & u64::from(elf::SHF_COMPRESSED) == 0 {
            return Some(bytes);
        }
        #[cfg(feature = "pc")]
        {
            let packed = bytes.get(3 * self.word_size()..)?;
            match self.endian.u32(&bytes, 0)? {
                elf::ELFCOMPRESS_ZLIB => unpack(&mut flate2::bufread::ZlibDecoder::new(packed)),
                elf::ELFCOMPRESS_ZSTD => unpack(&mut ruzstd::StreamingDecoder::new(packed).ok()?),
                _ => None,
            }
        }
        #[cfg(not(feature = "pc"))]
        None
    }

    pub fn data_of(&self, section_name: &str) -> Option<Vec<u8>> {
        self.section_data(self.section(section_name)?)
    }

    pub fn has_symtab(&self) -> bool {
        self.sections.iter().any(|section| section.kind == elf::SHT_SYMTAB)
    }

    /// False for a separate debug file, whose code sections are hollow and whose offsets mean nothing.
    pub fn has_code(&self) -> bool {
        !self.sections.iter().any(|section| {
            section.is_code() && section.kind == elf::SHT_NOBITS && self.section_name(section) == b".text"
        })
    }

    /// Empty if there is none.
    pub fn build_id(&self) -> Vec<u8> {
        let sections = self.sections.iter().filter(|s| s.kind == elf::SHT_NOTE).map(|s| (s.offset, s.size));
        let segments =
            self.segments.iter().filter(|s| s.kind == elf::PT_NOTE).map(|s| (s.offset, s.file_size));
        let mut notes =
            sections.chain(segments).take(32).filter_map(|(at, size)| self.read(at, size.min(64 << 10)));
        notes.find_map(|notes| build_id_in_notes(&notes, self.endian).map(<[u8]>::to_vec)).unwrap_or_default()
    }

    /// The name and CRC-32 of the separate debug file.
    pub fn debug_link(&self) -> Option<(Vec<u8>, u32)> {
        let link = self.data_of(".gnu_debuglink")?;
        let name = until_nul(&link);
        Some((name.to_vec(), self.endian.u32(&link, (name.len() + 1).next_multiple_of(4))?))
    }

    /// The small ELF file of symbols that `.gnu_debugdata` holds, packed with xz.
    #[cfg(feature = "pc")]
    pub fn debug_data(&self) -> Option<Elf> {
        let packed = self.data_of(".gnu_debugdata")?;
        Elf::parse(Box::new(unpack(&mut lzma_rust2::XzReader::new(&packed[..], false))?))
    }

    /// A whole file that is packed as its name's `extension` says.
    #[cfg(feature = "pc")]
    pub fn unpacked(file: std::fs::File, extension: &[u8]) -> Option<Elf> {
        let packed = std::io::BufReader::new(file);
        Elf::parse(Box::new(match extension {
            b".gz" => unpack(&mut flate2::bufread::GzDecoder::new(packed)),
            b".xz" => unpack(&mut lzma_rust2::XzReader::new(packed, false)),
            _ => unpack(&mut ruzstd::StreamingDecoder::new(packed).ok()?),
        }?))
    }

    /// The value of a tag in `PT_DYNAMIC`.
    pub fn dynamic(&self, tag: u32) -> Option<u64> {
        let segment = self.segment(elf::PT_DYNAMIC)?;
        let table = self.read(segment.offset, segment.file_size.min(64 << 10))?;
        let mut cursor = Cursor::new(&table, self.endian);
        loop {
            match (cursor.uint(self.word_size())?, cursor.uint(self.word_size())?) {
                (0, _) => return None,
                (found, value) if found == u64::from(tag) => return Some(value),
                _ => {}
            }
        }
    }
}

#[cfg(feature = "pc")]
fn unpack(packed: &mut dyn std::io::Read) -> Option<Vec<u8>> {
    use std::io::Read;
    let mut bytes = Vec::new();
    packed.take(MOST_PIECE_BYTES + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() as u64 <= MOST_PIECE_BYTES).then_some(bytes)
}

/// Finds the GNU build ID in a run of ELF notes, such as `/sys/kernel/notes`.
pub fn build_id_in_notes(notes: &[u8], endian: Endian) -> Option<&[u8]> {
    let mut cursor = Cursor::new(notes, endian);
    loop {
        let (name_size, size, kind) = (u64::from(cursor.u32()?), u64::from(cursor.u32()?), cursor.u32()?);
        let name = cursor.take(name_size.next_multiple_of(4))?;
        let content = cursor.take(size)?;
        if kind == elf::NT_GNU_BUILD_ID && name == b"GNU\0" && size <= 64 {
            return Some(content);
        }
        cursor.take(size.next_multiple_of(4) - size)?;
    }
}
