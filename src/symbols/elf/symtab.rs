//! The raw symbol tables of an ELF file.

use super::Elf;
use crate::symbols::MOST_SYMBOLS;
use crate::text::until_nul;
use object::read::elf::Sym;
use object::{elf, pod, Endianness};

#[derive(Clone, Copy, Debug, Default)]
pub struct ElfSymbol {
    /// Offset in [`Symtab::names`].
    pub name: u32,
    /// As in the file: on ARM, bit 0 marks a Thumb function.
    pub value: u64,
    pub size: u64,
    /// `STT_*`.
    pub kind: u8,
    /// `STB_*`.
    pub binding: u8,
    /// `st_other`.
    pub other: u8,
    pub section: u16,
}

pub struct Symtab {
    entries: Vec<u8>,
    pub names: Vec<u8>,
    is_64: bool,
    endian: Endianness,
}

impl Symtab {
    pub fn len(&self) -> usize {
        self.entries.len() / entry_size(self.is_64)
    }

    #[cfg_attr(board_build, optimize(speed))]
    pub fn get(&self, index: usize) -> Option<ElfSymbol> {
        #[inline(always)]
        fn decode<S: Sym<Endian = Endianness>>(bytes: &[u8], e: Endianness) -> Option<ElfSymbol> {
            let (symbol, _) = pod::from_bytes::<S>(bytes).ok()?;
            Some(ElfSymbol {
                name: symbol.st_name(e),
                value: symbol.st_value(e).into(),
                size: symbol.st_size(e).into(),
                kind: symbol.st_type(),
                binding: symbol.st_bind(),
                other: symbol.st_other(),
                section: symbol.st_shndx(e),
            })
        }
        let bytes = self.entries.get(index.checked_mul(entry_size(self.is_64))?..)?;
        match self.is_64 {
            true => decode::<elf::Sym64<Endianness>>(bytes, self.endian),
            false => decode::<elf::Sym32<Endianness>>(bytes, self.endian),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = ElfSymbol> + '_ {
        (0..self.len()).map_while(|index| self.get(index))
    }

    pub fn name(&self, symbol: &ElfSymbol) -> &[u8] {
        until_nul(self.names.get(symbol.name as usize..).unwrap_or(b""))
    }

    /// The first defined symbol of that name.
    pub fn find(&self, name: &[u8]) -> Option<ElfSymbol> {
        self.iter().find(|symbol| symbol.section != elf::SHN_UNDEF && self.name(symbol) == name)
    }
}

fn entry_size(is_64: bool) -> usize {
    match is_64 {
        true => size_of::<elf::Sym64<Endianness>>(),
        false => size_of::<elf::Sym32<Endianness>>(),
    }
}

impl Elf {
    pub fn symtab(&self) -> Option<Symtab> {
        self.table_in_section(elf::SHT_SYMTAB)
    }

    /// `.dynsym`, found through `PT_DYNAMIC` where section headers were stripped.
    pub fn dynsym(&self) -> Option<Symtab> {
        self.table_in_section(elf::SHT_DYNSYM).or_else(|| {
            let size = self.dynamic_symbol_count()?.checked_mul(entry_size(self.is_64) as u64)?;
            let entries = self.read_address(self.dynamic(elf::DT_SYMTAB)?, size)?;
            self.table(
                entries,
                self.read_address(self.dynamic(elf::DT_STRTAB)?, self.dynamic(elf::DT_STRSZ)?)?,
            )
        })
    }

    fn table_in_section(&self, kind: u32) -> Option<Symtab> {
        let section = self.sections.iter().find(|section| section.kind == kind)?;
        self.table(self.section_data(section)?, self.section_data(self.sections.get(section.link as usize)?)?)
    }

    fn table(&self, entries: Vec<u8>, names: Vec<u8>) -> Option<Symtab> {
        let table = Symtab { entries, names, is_64: self.is_64, endian: self.endianness() };
        if table.len() > MOST_SYMBOLS {
            note!("a file with {} symbols is not read: the limit is {MOST_SYMBOLS}", table.len());
            return None;
        }
        Some(table)
    }

    /// Only the hash tables tell how long `.dynsym` is.
    fn dynamic_symbol_count(&self) -> Option<u64> {
        let word = |address: u64| self.endian.u32(&self.read_address(address, 4)?, 0).map(u64::from);
        let Some(table) = self.dynamic(elf::DT_GNU_HASH) else {
            // The second entry is the count. Wide entries are big-endian.
            let count_at = if self.arch.facts().elf.has_wide_hash { 12 } else { 4 };
            return word(self.dynamic(elf::DT_HASH)?.checked_add(count_at)?);
        };
        let header = self.read_address(table, 16)?;
        let field = |index: usize| self.endian.u32(&header, 4 * index).map(u64::from);
        let (bucket_count, first_hashed) = (field(0)?, field(1)?);
        let buckets_at = table.checked_add(16 + field(2)? * self.word_size() as u64)?;
        let buckets = self.read_address(buckets_at, 4 * bucket_count)?;
        let last_chain = buckets.chunks(4).map(|bucket| self.endian.uint(bucket)).max()?;
        let Some(skipped) = last_chain.checked_sub(first_hashed) else { return Some(first_hashed) };
        // Bit 0 of a hash ends its chain, and the chain that starts last ends the table.
        let chain_at = buckets_at.checked_add(4 * (bucket_count + skipped))?;
        for link in 0..4096 {
            if word(chain_at.checked_add(4 * link)?)? & 1 == 1 {
                return Some(last_chain + link + 1);
            }
        }
        None
    }
}
