//! Tells a function's instructions from its constants, and their mode, for a disassembler.

use super::bounds::FileSpace;
use super::isa;
use super::text::{CodeCache, Text};
use crate::symbols::elf::{Content, Elf, Excerpt, Symtab};
use object::elf::{ET_REL, STT_FUNC};
use std::ops::Range;

/// Of an architecture with a compressed mode, whose compilers put constants amid the code.
pub struct MixedCode {
    /// Those that mark plain and compressed code; empty if it has none.
    pub mapping_symbols: [&'static str; 2],
    /// `st_other` of a function in the compressed mode.
    pub compressed_other: u8,
    /// LLVM would take that mode for the plain one.
    pub needs_gnu_objdump: bool,
    /// From an instruction's address, with the mode bit if its source gave one.
    pub is_compressed: fn(&mut Text, u64) -> bool,
    /// The size of the instruction at an address with its mode bit, and the constants that it reads. The
    /// last argument is the address of the instruction before it.
    pub constants: Constants,
}

type Constants = fn(&mut Text, u64, u64) -> Option<(u64, Range<u64>)>;

/// What `$a`, `$d` and their like say of these addresses.
fn mapped(
    symtab: &Symtab,
    section: Option<u16>,
    addresses: &Range<u64>,
    compressed: &str,
) -> Vec<(u64, Content)> {
    let mut regions = Vec::new();
    for symbol in symtab
        .iter()
        .filter(|symbol| symbol.value < addresses.end && section.is_none_or(|text| text == symbol.section))
    {
        regions.push(match symtab.name(&symbol) {
            [b'$', b'd'] | [b'$', b'd', b'.', ..] => (symbol.value, Content::Data),
            name @ [b'$', ..] if !compressed.is_empty() && name.starts_with(compressed.as_bytes()) => {
                (symbol.value, Content::Compressed)
            }
            [b'$', ..] => (symbol.value, Content::Code),
            _ => continue,
        });
    }
    regions.sort_by_key(|&(start, content)| (start, content != Content::Data));
    regions.drain(..regions.partition_point(|region| region.0 <= addresses.start).saturating_sub(1));
    // A function begins with an instruction. Otherwise its own symbols were removed.
    match regions.first_mut().filter(|first| first.0 <= addresses.start && first.1 != Content::Data) {
        Some(first) => first.0 = addresses.start,
        None => regions.clear(),
    }
    regions
}

/// For each byte, whether GCC's symbols for MIPS16 put it in a pool, which may hold a constant that nothing loads.
fn pooled(symtab: Option<&Symtab>, addresses: &Range<u64>) -> Vec<bool> {
    let mut marks = Vec::new();
    if let Some(symtab) = symtab {
        for symbol in symtab.iter().filter(|symbol| addresses.contains(&symbol.value)) {
            let name = symtab.name(&symbol);
            let begins = name.starts_with(b"__pool_");
            marks.extend((begins || name.starts_with(b"__pend_")).then_some((symbol.value, begins)));
        }
    }
    marks.sort_unstable();
    let mut is_data = Vec::new();
    let mut is_in_pool = false;
    for (address, begins) in marks.into_iter().chain([(addresses.end, false)]) {
        is_data.resize((address - addresses.start) as usize, is_in_pool);
        is_in_pool = begins;
    }
    is_data
}

/// Follows the instructions, and steps over what they load. Compilers put constants after their users.
fn swept(
    mixed: &MixedCode,
    text: &mut Text,
    addresses: &Range<u64>,
    code: Content,
    mut is_data: Vec<bool>,
) -> Vec<(u64, Content)> {
    let mode_bit = u64::from(code == Content::Compressed);
    let mut regions = Vec::new();
    let (mut at, mut before) = (addresses.start, 0);
    while at < addresses.end {
        let content = if is_data[(at - addresses.start) as usize] { Content::Data } else { code };
        if regions.last().is_none_or(|&(_, last)| last != content) {
            regions.push((at, content));
        }
        let instruction =
            (content != Content::Data).then(|| (mixed.constants)(text, at | mode_bit, before)).flatten();
        let (size, constants) = instruction.unwrap_or((2, 0..0));
        for address in constants.start.max(at + size)..constants.end.min(addresses.end) {
            is_data[(address - addresses.start) as usize] = true;
        }
        (before, at) = (at | mode_bit, at.saturating_add(size));
    }
    regions
}

impl Excerpt {
    /// The function at these link-time addresses; `None` if `file` has no bytes for it. `symtab` is the
    /// fullest table there is, and `sampled` holds addresses at which instructions begin.
    pub fn of(
        file: &Elf,
        symtab: Option<&Symtab>,
        addresses: Range<u64>,
        sampled: &[u64],
    ) -> Option<Excerpt> {
        let size = addresses.end.checked_sub(addresses.start)?;
        // A module's addresses count from its `.text`.
        let text = file.sections.iter().position(|section| file.section_name(section) == b".text");
        let (bytes, section) = match text.filter(|_| file.kind == ET_REL) {
            Some(index) if addresses.end > file.sections[index].size => return None,
            Some(index) => (
                file.read(file.sections[index].offset.checked_add(addresses.start)?, size)?,
                Some(index as u16),
            ),
            None => (file.read_address(addresses.start, size)?, None),
        };
        let mixed = isa::mixed_code(file.arch);
        let mapping_symbols = mixed.map_or([""; 2], |mixed| mixed.mapping_symbols);
        let mut regions =
            symtab.map_or(Vec::new(), |symtab| mapped(symtab, section, &addresses, mapping_symbols[1]));
        if let Some(mixed) = mixed.filter(|_| regions.is_empty()) {
            let (mut space, mut lines) = (FileSpace(file), CodeCache::default());
            let text = &mut Text::new(file.arch, &mut space, &mut lines);
            let symbol = symtab.and_then(|symtab| {
                symtab.iter().find(|symbol| {
                    symbol.kind == STT_FUNC && symbol.section != 0 && symbol.value & !1 == addresses.start
                })
            });
            let is_compressed = match symbol {
                Some(symbol) => symbol.value & 1 == 1 || symbol.other & file.arch.facts().elf.mode_flag != 0,
                None => {
                    let voters = if sampled.is_empty() { &[addresses.start] } else { sampled };
                    2 * voters.iter().filter(|&&address| (mixed.is_compressed)(text, address)).count()
                        > voters.len()
                }
            };
            regions = swept(
                mixed,
                text,
                &addresses,
                if is_compressed { Content::Compressed } else { Content::Code },
                pooled(symtab, &addresses),
            );
        }
        if regions.is_empty() {
            regions.push((addresses.start, Content::Code));
        }
        let has_compressed = regions.iter().any(|region| region.1 == Content::Compressed);
        Some(Excerpt {
            start: addresses.start,
            bytes,
            regions,
            mapping_symbols,
            compressed_other: mixed.map_or(0, |mixed| mixed.compressed_other),
            needs_gnu_objdump: has_compressed && mixed.is_some_and(|mixed| mixed.needs_gnu_objdump),
        })
    }
}
