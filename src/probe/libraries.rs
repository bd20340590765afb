//! What a file takes from libraries, and the versions of what it gives.

use super::image::Image;
use super::name::{Fit, Name};
use crate::arch::Cursor;
use crate::files::open_elf;
use crate::symbols::elf::{Elf, Symtab};
use crate::text::{escape, find, until_nul, Escaped};
use object::elf;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const USUAL_FOLDERS: &[u8] = b"/lib:/usr/lib:/lib64:/usr/lib64:/usr/local/lib";
/// Bounds each walk along a table of versions.
const MOST_VERSIONS: usize = 1024;

fn string(symbols: &Symtab, offset: u64) -> &[u8] {
    until_nul(symbols.names.get(offset as usize..).unwrap_or_default())
}

#[inline(never)]
fn field(file: &Elf, address: u64, offset: u64, size: u64) -> Option<u64> {
    Some(file.endian.uint(&file.read_address(address.wrapping_add(offset), size)?))
}

/// Of the dynamic symbol with this index.
fn version_number(file: &Elf, index: usize) -> Option<u64> {
    Some(field(file, file.dynamic(elf::DT_VERSYM)?, 2 * index as u64, 2)? & u64::from(elf::VERSYM_VERSION))
}

/// The entry of a linked list whose 16 bits at `offset` are `number`. The distance to the next is at `link`.
fn entry_numbered(file: &Elf, mut entry: u64, offset: u64, number: u64, link: u64) -> Option<u64> {
    for _ in 0..MOST_VERSIONS {
        if field(file, entry, offset, 2)? == number {
            return Some(entry);
        }
        entry = entry.wrapping_add(field(file, entry, link, 4).filter(|&distance| distance != 0)?);
    }
    None
}

/// The offset of the name of the library that was linked for a symbol, if the symbol has a version.
fn library_of_version(file: &Elf, index: usize) -> Option<u64> {
    let (number, mut library) = (version_number(file, index)?, file.dynamic(elf::DT_VERNEED)?);
    for _ in 0..MOST_VERSIONS {
        if entry_numbered(file, library.wrapping_add(field(file, library, 8, 4)?), 6, number, 12).is_some() {
            return field(file, library, 4, 4);
        }
        library = library.wrapping_add(field(file, library, 12, 4).filter(|&distance| distance != 0)?);
    }
    None
}

impl Image {
    /// The address of `name@version`.
    pub fn versioned(&self, name: &Name, version: &str) -> Option<u64> {
        let (file, symbols) = (&self.elf, self.elf.dynsym()?);
        let is_wanted = |index| {
            let entry =
                entry_numbered(file, file.dynamic(elf::DT_VERDEF)?, 4, version_number(file, index)?, 16)?;
            Some(string(&symbols, field(file, entry, field(file, entry, 12, 4)?, 4)?) == version.as_bytes())
        };
        let found = symbols.iter().enumerate().find(|(index, symbol)| {
            symbol.section != elf::SHN_UNDEF
                && name.fit_of_symbol(symbols.name(symbol)) != Fit::No
                && is_wanted(*index) == Some(true)
        });
        Some(file.arch.facts().instructions.address(found?.1.value))
    }

    /// If a function that the file imports fits at least as well as `least`: how well, and the words
    /// that say which file to probe.
    pub fn import(&self, name: &Name, least: Fit) -> Option<(Fit, String)> {
        let (symbols, mut best, mut found) = (self.elf.dynsym()?, Fit::No, (0, &b""[..]));
        for (index, symbol) in symbols.iter().enumerate() {
            let is_code = matches!(symbol.kind, elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE);
            if symbol.section == elf::SHN_UNDEF && is_code && symbol.name != 0 {
                let fit = name.fit_of_symbol(symbols.name(&symbol));
                if fit > best {
                    (best, found) = (fit, (index, symbols.name(&symbol)));
                }
            }
        }
        if best < least.max(Fit::Tail) {
            return None;
        }
        let mut libraries = self.dynamic_strings(&symbols, elf::DT_NEEDED);
        if let Some(path) = self.library_with(found.1, &symbols, &libraries) {
            return Some((best, format!("a library: probe it there, with -x {}", Escaped::path(&path))));
        }
        if let Some(library) = library_of_version(&self.elf, found.0) {
            libraries = vec![string(&symbols, library)];
        }
        let names = libraries.iter().fold(String::new(), |text, name| text + " " + &escape(name));
        Some((
            best,
            match libraries.len() {
                1 => format!("the library{names}: give that file's path to -x"),
                _ => format!("a library: give -x the path of the one that has it; it is linked with{names}"),
            },
        ))
    }

    fn dynamic_strings<'s>(&self, symbols: &'s Symtab, tag: u32) -> Vec<&'s [u8]> {
        let (file, mut strings) = (&self.elf, Vec::new());
        let table = file.segment(elf::PT_DYNAMIC).and_then(|table| file.read(table.offset, table.file_size));
        let mut cursor = Cursor::new(table.as_deref().unwrap_or_default(), file.endian);
        while let (Some(found @ 1..), Some(value)) =
            (cursor.uint(file.word_size()), cursor.uint(file.word_size()))
        {
            strings.extend((found == u64::from(tag)).then(|| string(symbols, value)));
        }
        strings
    }

    /// The first of `libraries` that defines `symbol`, looked for as the loader would. Any folder above
    /// the program may be the root of its file system.
    fn library_with(&self, symbol: &[u8], symbols: &Symtab, libraries: &[&[u8]]) -> Option<PathBuf> {
        let path = |parts: &[&[u8]]| PathBuf::from(OsStr::from_bytes(&parts.concat()));
        let program = self.path.canonicalize().ok()?;
        let origin = program.parent()?.as_os_str().as_bytes();
        let variable = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let mut lists = self.dynamic_strings(symbols, elf::DT_RPATH);
        lists.push(variable.as_bytes());
        lists.append(&mut self.dynamic_strings(symbols, elf::DT_RUNPATH));
        lists.push(USUAL_FOLDERS);
        let loader =
            self.elf.segment(elf::PT_INTERP).and_then(|name| self.elf.read(name.offset, name.file_size));

        let defines = |candidate: PathBuf| {
            let library = open_elf(&candidate).ok().filter(|library| library.arch == self.elf.arch)?;
            library.dynsym()?.find(symbol).map(|_| candidate)
        };
        let in_folder = |folder: &Path, library: &[u8]| {
            let library = OsStr::from_bytes(library);
            defines(folder.join(library)).or_else(|| {
                // Debian has a folder for each architecture.
                let mut inner = std::fs::read_dir(folder).ok()?.map_while(|entry| Some(entry.ok()?.path()));
                inner.find_map(|inner| {
                    find(inner.file_name()?.as_bytes(), b"-linux-").and_then(|_| defines(inner.join(library)))
                })
            })
        };
        for root in self.sysroots.iter().map(PathBuf::as_path).chain(program.ancestors().skip(1)) {
            let root = root.as_os_str().as_bytes();
            let root = root.strip_suffix(b"/").unwrap_or(root);
            for library in libraries {
                for folder in
                    lists.join(&b':').split(|&byte| byte == b':').filter(|folder| !folder.is_empty())
                {
                    let folder = match folder.strip_prefix(b"$ORIGIN").or(folder.strip_prefix(b"${ORIGIN}")) {
                        Some(rest) => path(&[origin, rest]),
                        None => path(&[root, folder]),
                    };
                    if let Some(found) = in_folder(&folder, library) {
                        return Some(found);
                    }
                }
            }
            // musl's loader is its C library.
            if let Some(found) = loader.as_ref().and_then(|loader| defines(path(&[root, until_nul(loader)])))
            {
                return Some(found);
            }
        }
        None
    }
}
