//! One function as an ELF file of its own.
//!
//! A disassembler that is given the real file fails where that is stripped of its mapping symbols or its
//! section headers, or is compressed. This file says all that eprof knows.

use super::Elf;
use crate::arch::Writer;
use object::elf;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Code,
    /// Code in the architecture's compressed mode.
    Compressed,
    Data,
}

pub struct Excerpt {
    pub start: u64,
    pub bytes: Vec<u8>,
    /// Where each begins, in rising order from `start`.
    pub regions: Vec<(u64, Content)>,
    /// Those that mark plain and compressed code; empty if there are none.
    pub mapping_symbols: [&'static str; 2],
    /// `st_other` of a function in the compressed mode.
    pub compressed_other: u8,
    pub needs_gnu_objdump: bool,
}

/// The places of the sections.
const TEXT: u16 = 1;
const STRINGS: u16 = 3;

struct Section {
    name: u32,
    kind: u32,
    bytes: Vec<u8>,
}

fn word(out: &mut Writer, is_64: bool, value: u64) {
    match is_64 {
        true => out.u64(value),
        false => out.u32(value as u32),
    };
}

impl Excerpt {
    pub fn spans(&self) -> impl Iterator<Item = (Range<u64>, Content)> + '_ {
        let ends =
            self.regions.iter().skip(1).map(|region| region.0).chain([self.start + self.bytes.len() as u64]);
        self.regions.iter().zip(ends).map(|(&(start, content), end)| (start..end, content))
    }

    pub fn bytes_in(&self, addresses: &Range<u64>) -> &[u8] {
        &self.bytes[(addresses.start - self.start) as usize..(addresses.end - self.start) as usize]
    }

    /// A disassembler starts anew at each function, so each region of code is one.
    fn symbols(&self, original: &Elf, add_name: &mut dyn FnMut(&[u8]) -> u32) -> Vec<u8> {
        let mut table = Vec::new();
        let mut out = Writer::new(&mut table, original.endian);
        let mut add = |name, value: u64, kind: u8, other: u8, section: u16| match original.is_64 {
            true => _ = out.u32(name).bytes(&[kind, other]).u16(section).u64(value).u64(0),
            false => _ = out.u32(name).u32(value as u32).u32(0).bytes(&[kind, other]).u16(section),
        };
        add(0, 0, 0, 0, 0);
        let (function, marks) = (add_name(b"f"), self.mapping_symbols.map(|name| add_name(name.as_bytes())));
        for &(start, content) in self.regions.iter().filter(|region| region.1 != Content::Data) {
            let is_compressed = content == Content::Compressed;
            let other = if is_compressed { self.compressed_other } else { 0 };
            add(function, start | u64::from(is_compressed && other == 0), elf::STT_FUNC, other, TEXT);
            if !self.mapping_symbols[0].is_empty() {
                add(marks[usize::from(is_compressed)], start, elf::STT_NOTYPE, 0, TEXT);
            }
        }
        table
    }

    /// It is of the same kind as `original`, whose attributes tell which instructions there are.
    pub fn to_elf(&self, original: &Elf) -> Vec<u8> {
        let mut strings = vec![0];
        let mut add_name = |name: &[u8]| {
            strings.extend(name.iter().chain(&[0]));
            (strings.len() - name.len() - 1) as u32
        };
        // Constants could pass for the start of an instruction that runs on into the code.
        let mut code = self.bytes.clone();
        for (data, _) in self.spans().filter(|span| span.1 == Content::Data) {
            code[(data.start - self.start) as usize..(data.end - self.start) as usize].fill(0);
        }
        let mut sections = vec![
            Section { name: 0, kind: elf::SHT_NULL, bytes: Vec::new() },
            Section { name: add_name(b".text"), kind: elf::SHT_PROGBITS, bytes: code },
            Section {
                name: add_name(b".symtab"),
                kind: elf::SHT_SYMTAB,
                bytes: self.symbols(original, &mut add_name),
            },
            Section { name: add_name(b".strtab"), kind: elf::SHT_STRTAB, bytes: Vec::new() },
        ];
        let attributes = original
            .sections
            .iter()
            .filter(|section| original.section_name(section).ends_with(b".attributes"));
        for section in attributes.filter(|section| section.size < 64 << 10).take(2) {
            let bytes = original.section_data(section).unwrap_or_default();
            sections.push(Section {
                name: add_name(original.section_name(section)),
                kind: section.kind,
                bytes,
            });
        }
        sections[usize::from(STRINGS)].bytes = strings;

        let is_64 = original.is_64;
        let (header_size, section_size, symbol_size) = if is_64 { (64, 64, 24) } else { (52, 40, 16) };
        let mut file = Vec::new();
        let mut out = Writer::new(&mut file, original.endian);
        let is_big = original.endian == crate::arch::Endian::Big;
        out.bytes(&elf::ELFMAG)
            .bytes(&[1 + u8::from(is_64), 1 + u8::from(is_big), elf::EV_CURRENT])
            .bytes(&[0; 9]);
        out.u16(elf::ET_EXEC).u16(original.machine).u32(elf::EV_CURRENT.into());
        [self.start, 0, 64].into_iter().for_each(|value| word(&mut out, is_64, value));
        out.u32(original.flags)
            .u16(header_size)
            .u32(0)
            .u16(section_size)
            .u16(sections.len() as u16)
            .u16(STRINGS);
        out.out.resize(64, 0);
        let mut offset = (64 + sections.len() * usize::from(section_size)) as u64;
        for section in &sections {
            let size = section.bytes.len() as u64;
            let (flags, address, link, entry_size) = match section.kind {
                elf::SHT_PROGBITS => (elf::SHF_ALLOC | elf::SHF_EXECINSTR, self.start, 0, 0),
                elf::SHT_SYMTAB => (0, 0, STRINGS, symbol_size),
                _ => (0, 0, 0, 0),
            };
            out.u32(section.name).u32(section.kind);
            let place = if section.kind == elf::SHT_NULL { 0 } else { offset };
            [flags.into(), address, place, size].into_iter().for_each(|value| word(&mut out, is_64, value));
            // Every symbol is local.
            out.u32(link.into()).u32(size.checked_div(entry_size).unwrap_or(0) as u32);
            [0, entry_size].into_iter().for_each(|value| word(&mut out, is_64, value));
            offset += size.next_multiple_of(8);
        }
        for section in &sections {
            file.extend_from_slice(&section.bytes);
            file.resize(file.len().next_multiple_of(8), 0);
        }
        file
    }
}
