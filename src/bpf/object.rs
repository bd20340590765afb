//! Reads a BPF object, and refuses what could not be loaded as its author meant it.

use super::code::{op, Code, INSTRUCTION_SIZE};
use crate::arch::{Cursor, Endian};
use crate::message::{Error, Result};
use crate::symbols::elf::{Elf, ElfSymbol, Section, Symtab};
use crate::sys::bpf::MapShape;
use crate::text::{escape, until_nul};
use object::elf;
use std::ffi::CString;

/// A jump reaches no further, and each exit becomes one.
const MOST_INSTRUCTIONS: usize = 32_000;

pub struct Object {
    /// For messages.
    pub name: String,
    pub license: CString,
    pub maps: Vec<MapDefinition>,
    /// At least one.
    pub programs: Vec<Program>,
}

pub struct MapDefinition {
    pub name: String,
    /// In the section `maps`.
    offset: u64,
    pub shape: MapShape,
}

pub struct Program {
    pub name: String,
    pub section: String,
    pub code: Code,
    /// Indexes of an instruction and of the map that it takes.
    pub map_uses: Vec<(usize, usize)>,
}

struct Reader<'a> {
    name: &'a str,
    file: &'a Elf,
    symtab: Symtab,
    maps: Vec<MapDefinition>,
}

fn malformed(name: &str, part: &str) -> Error {
    failure!("{name} is malformed: its {part} cannot be read\nCopy or compile it again.")
}

impl Object {
    /// One that is in memory, for this machine.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Object> {
        let file = Elf::parse(Box::new(bytes)).ok_or_else(|| malformed(name, "header"))?;
        Object::parse(name, &file, crate::sys::ENDIAN)
    }

    /// `endian` is that of the kernel which is to load it.
    pub fn parse(name: &str, file: &Elf, endian: Endian) -> Result<Object> {
        let target = if endian == Endian::Big { "bpfeb" } else { "bpfel" };
        let mismatch = match () {
            () if file.machine != elf::EM_BPF || file.kind != elf::ET_REL || !file.is_64 => {
                "is not a BPF object"
            }
            () if file.endian != endian => "has the wrong byte order for this machine",
            () => "",
        };
        if !mismatch.is_empty() {
            return Err(failure!("{name} {mismatch}\nCompile it with `clang -O2 -target {target} -c`."));
        }
        if file.section(".maps").is_some() {
            return Err(failure!(
                "{name} defines maps with BTF, in `.maps`\nUse a struct bpf_map_def in `maps`."
            ));
        }
        let symtab = file.symtab().ok_or_else(|| malformed(name, "symbol table"))?;
        let mut reader = Reader { name, file, symtab, maps: Vec::new() };
        reader.read_maps().ok_or_else(|| malformed(name, "maps"))?;
        let mut programs = Vec::new();
        for (index, section) in file.sections.iter().enumerate() {
            if section.is_code() && section.size != 0 && file.section_name(section) != b".text" {
                programs.push(reader.program(index, section)?);
            }
        }
        if programs.is_empty() {
            return Err(failure!(
                "{name} has no program\nPut the function in a section that names its probe."
            ));
        }
        let license =
            CString::new(until_nul(&file.data_of("license").unwrap_or_default())).unwrap_or_default();
        Ok(Object { name: name.into(), license, maps: reader.maps, programs })
    }
}

impl Reader<'_> {
    /// The name of the section that defines a symbol.
    fn home(&self, symbol: &ElfSymbol) -> &[u8] {
        match self.file.sections.get(usize::from(symbol.section)) {
            Some(section) if symbol.section != elf::SHN_UNDEF => self.file.section_name(section),
            _ => b"*UND*",
        }
    }

    fn read_maps(&mut self) -> Option<()> {
        let bytes = self.file.data_of("maps").unwrap_or_default();
        for index in 0..self.symtab.len() {
            let symbol = self.symtab.get(index)?;
            if symbol.kind == elf::STT_OBJECT && self.home(&symbol) == b"maps" {
                let mut fields = Cursor::new(&bytes, self.file.endian);
                fields.take(symbol.value)?;
                fields.rest = fields.take(symbol.size)?;
                let shape = MapShape {
                    kind: fields.u32()?,
                    key_size: fields.u32()?,
                    value_size: fields.u32()?,
                    entries: fields.u32()?,
                    flags: fields.u32().unwrap_or(0),
                };
                self.maps.push(MapDefinition {
                    name: escape(self.symtab.name(&symbol)),
                    offset: symbol.value,
                    shape,
                });
            }
        }
        Some(())
    }

    fn program(&self, index: usize, section: &Section) -> Result<Program> {
        let (file, object) = (self.file, self.name);
        let bytes = file.section_data(section).filter(|bytes| bytes.len() % INSTRUCTION_SIZE == 0);
        let code = Code { bytes: bytes.ok_or_else(|| malformed(object, "code"))?, endian: file.endian };
        let section = escape(file.section_name(section));
        let mut functions =
            self.symtab.iter().filter(|s| s.kind == elf::STT_FUNC && usize::from(s.section) == index);
        let (Some(function), None, ..=MOST_INSTRUCTIONS) = (functions.next(), functions.next(), code.len())
        else {
            return Err(failure!(
                "{object}: section `{section}` must hold one function, of at most 32000 instructions"
            ));
        };
        let mut program =
            Program { name: escape(self.symtab.name(&function)), section, code, map_uses: Vec::new() };
        let damaged = || malformed(object, "relocations");
        for table in &file.sections {
            if matches!(table.kind, elf::SHT_REL | elf::SHT_RELA) && table.info as usize == index {
                let entries =
                    file.section_data(table).filter(|_| table.kind == elf::SHT_REL).ok_or_else(damaged)?;
                for entry in entries.chunks(size_of::<elf::Rel64<object::Endianness>>()) {
                    let symbol =
                        file.endian.u64(entry, 8).and_then(|info| self.symtab.get((info >> 32) as usize));
                    let symbol = symbol.ok_or_else(damaged)?;
                    self.check_is_map(&program, &symbol)?;
                    program.map_uses.push(self.map_use(&program.code, entry, &symbol).ok_or_else(damaged)?);
                }
            }
        }
        Ok(program)
    }

    fn check_is_map(&self, program: &Program, symbol: &ElfSymbol) -> Result<()> {
        let home = self.home(symbol);
        if home == b"maps" {
            return Ok(());
        }
        // What is `static` is reached through its section's symbol, which has no name.
        let name = Some(self.symtab.name(symbol)).filter(|name| !name.is_empty()).unwrap_or(home);
        Err(failure!(
            "{}: program `{}` has a relocation to `{}` in section `{}`, which is not a map\n\
             Keep variables in a map or on the stack, and inline every function.",
            self.name,
            program.name,
            escape(name),
            escape(home)
        ))
    }

    fn map_use(&self, code: &Code, entry: &[u8], symbol: &ElfSymbol) -> Option<(usize, usize)> {
        let at = usize::try_from(code.endian.u64(entry, 0)?).ok().filter(|at| at % INSTRUCTION_SIZE == 0)?;
        let wide_move =
            code.bytes.get(at..)?.get(..2 * INSTRUCTION_SIZE).filter(|bytes| bytes[0] == op::MOVE_WIDE)?;
        let offset = symbol.value.checked_add(code.endian.u32(wide_move, 4)?.into())?;
        Some((at / INSTRUCTION_SIZE, self.maps.iter().position(|map| map.offset == offset)?))
    }
}
