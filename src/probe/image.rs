//! An ELF file to be probed: its symbols, at the addresses that its debug information uses.

use super::name::Spelling;
use crate::arch::{Cursor, Endian};
use crate::message::Result;
use crate::symbols::elf::{Elf, ElfSymbol, Symtab};
use crate::text::Escaped;
use object::elf;
use std::path::{Path, PathBuf};

pub struct Image {
    pub elf: Elf,
    /// The path as given, for messages.
    pub name: String,
    pub path: PathBuf,
    /// Where to look for its libraries and its split DWARF.
    pub sysroots: Vec<PathBuf>,
    symtab: Option<Symtab>,
    /// A module's sections all start at 0, so each gets an address here. Empty for other files.
    section_starts: Vec<u64>,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    /// Without its version.
    pub name: &'a [u8],
    pub start: u64,
    pub size: u64,
    /// `STT_*`.
    pub kind: u8,
    /// Its code is in the compressed mode, such as Thumb.
    pub has_mode_bit: bool,
    pub is_local: bool,
    pub section: u16,
}

impl Symbol<'_> {
    pub fn is_function(&self) -> bool {
        matches!(self.kind, elf::STT_FUNC | elf::STT_GNU_IFUNC)
    }

    /// For a message. It is also a name that probes just this function.
    pub fn text(&self) -> String {
        Spelling::of(self.name).full
    }
}

impl Image {
    pub fn open(path: &Path, sysroots: &[PathBuf]) -> Result<Image> {
        let (elf, name) = (crate::files::open_elf(path)?, Escaped::path(path).to_string());
        let mut section_starts = Vec::new();
        let mut next = 0x1000u64;
        for section in elf.sections.iter().filter(|_| elf.kind == elf::ET_REL) {
            let is_loaded = section.flags & u64::from(elf::SHF_ALLOC) != 0;
            section_starts.push(if is_loaded { next } else { 0 });
            next = next.wrapping_add(if is_loaded { (section.size | 15).wrapping_add(17) } else { 0 });
        }
        let symtab = elf.symtab().or_else(|| elf.dynsym());
        Ok(Image { symtab, elf, name, path: path.into(), sysroots: sysroots.into(), section_starts })
    }

    fn address(&self, symbol: &ElfSymbol) -> u64 {
        symbol.value.wrapping_add(self.section_starts.get(usize::from(symbol.section)).copied().unwrap_or(0))
    }

    /// The defined symbols that `wanted` accepts.
    pub fn symbols(&self, wanted: &dyn Fn(&Symbol) -> bool) -> Vec<Symbol<'_>> {
        let mut found = Vec::new();
        let Some(symtab) = &self.symtab else { return found };
        for raw in symtab.iter().filter(|raw| raw.section != elf::SHN_UNDEF) {
            let name = symtab.name(&raw);
            let name = &name[..memchr::memchr(b'@', name).unwrap_or(name.len())];
            let (start, is_local) = (self.address(&raw), raw.binding == elf::STB_LOCAL);
            let mut symbol = Symbol {
                name,
                start,
                size: raw.size,
                kind: raw.kind,
                has_mode_bit: false,
                is_local,
                section: raw.section,
            };
            let facts = self.elf.arch.facts();
            if facts.instructions.has_mode_bit && symbol.is_function() {
                (symbol.start, symbol.has_mode_bit) =
                    (start & !1, start & 1 == 1 || raw.other & facts.elf.mode_flag != 0);
            }
            if wanted(&symbol) {
                found.push(symbol);
            }
        }
        found
    }

    pub fn function_at(&self, address: u64) -> Option<Symbol<'_>> {
        let holds =
            |symbol: &Symbol| symbol.is_function() && address.wrapping_sub(symbol.start) < symbol.size.max(1);
        self.symbols(&holds).pop()
    }

    pub fn is_exported(&self, address: u64) -> bool {
        let exports = |table: Symtab| {
            table
                .iter()
                .any(|s| s.section != elf::SHN_UNDEF && s.binding != elf::STB_LOCAL && s.value == address)
        };
        self.elf.dynsym().is_some_and(exports)
    }

    /// A section's bytes, with a module's relocations applied. Empty if it is absent or unreadable.
    pub fn debug_section(&self, name: &str) -> Vec<u8> {
        let sections = &self.elf.sections;
        let read = || {
            let index =
                sections.iter().position(|section| self.elf.section_name(section) == name.as_bytes())?;
            let mut bytes = self.elf.section_data(&sections[index])?;
            for table in sections.iter().filter(|s| self.elf.kind == elf::ET_REL && s.info as usize == index)
            {
                if matches!(table.kind, elf::SHT_REL | elf::SHT_RELA) {
                    self.relocate(&mut bytes, &self.elf.section_data(table)?, table.kind == elf::SHT_RELA)?;
                }
            }
            Some(bytes)
        };
        read().unwrap_or_default()
    }

    /// Fails at any relocation but an absolute one, since a section that is half done would mislead.
    fn relocate(&self, bytes: &mut [u8], table: &[u8], has_addend: bool) -> Option<()> {
        let (endian, word) = (self.elf.endian, self.elf.word_size());
        let absolute = self.elf.arch.facts().tracing.map_or(&[][..], |facts| facts.absolute_relocations);
        let mut cursor = Cursor::new(table, endian);
        while !cursor.rest.is_empty() {
            let (at, info) = (cursor.uint(word)?, cursor.uint(word)?);
            let (symbol, kind) =
                if word == 8 { (info >> 32, info as u32) } else { (info >> 8, info as u32 & 0xff) };
            let size = match kind {
                0 => 0,
                _ => usize::from(absolute.iter().find(|known| known.0 == kind)?.1),
            };
            let place = bytes.get_mut(at.try_into().ok()?..)?.get_mut(..size)?;
            let addend = if has_addend { cursor.uint(word)? } else { endian.uint(place) };
            let value = self.address(&self.symtab.as_ref()?.get(symbol as usize)?).wrapping_add(addend);
            place.copy_from_slice(&value.to_le_bytes()[..size]);
            if endian == Endian::Big {
                place.reverse();
            }
        }
        Some(())
    }
}
