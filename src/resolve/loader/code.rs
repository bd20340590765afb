//! The files that hold a DSO's instructions and source lines.

use super::kernel_code::{file_name, shift_of};
use super::Loader;
use crate::event::DsoId;
use crate::files::dwarf::Bytes;
use crate::files::Wanted;
use crate::machine::{DsoKind, Machine, KERNEL};
use crate::resolve::lines::line_tables;
use crate::symbols::elf::{self, address_of, Elf, Symtab};
use crate::symbols::SymbolTable;
use crate::text::Escaped;

pub struct CodeFile {
    pub elf: Elf,
    /// The fullest there is.
    pub symtab: Option<Symtab>,
    pub functions: SymbolTable,
    pub lines: Option<addr2line::Context<Bytes<'static>>>,
    /// Where the symbols are, safe to print.
    pub origin: String,
    pub is_by_name_alone: bool,
    /// Its symbols came from the board, so neither `origin` nor the names of its sources are paths here.
    pub is_fetched: bool,
    /// For kernel code: an address less this is the file's.
    shift: Option<u64>,
}

impl CodeFile {
    /// The link-time address of one of the DSO's offsets.
    pub fn address(&self, offset: u64) -> Option<u64> {
        self.shift
            .map_or_else(|| address_of(&self.elf.segments, offset), |shift| Some(offset.wrapping_sub(shift)))
    }
}

impl Loader {
    /// The error has its remedy.
    pub fn code_file(&mut self, machine: &Machine, id: DsoId) -> Result<CodeFile, String> {
        let dso = &machine.dsos[id];
        let path =
            if dso.is_kernel() { file_name(machine, id) } else { machine.names.get(dso.path).to_vec() };
        let name = Escaped(&path);
        if matches!(dso.kind, DsoKind::Jit(_) | DsoKind::Vectors | DsoKind::Unmapped)
            || dso.unnamed == crate::machine::Unnamed::Generated
        {
            return Err("this code lies in no file".to_owned());
        }
        if dso.unnamed.is_lost() && dso.identity.build_id.is_empty() {
            return Err(format!("nothing says which build of {name} ran: {}", dso.unnamed.reason()));
        }
        let local_root = self.local_root(machine).filter(|_| !dso.is_kernel());
        let wanted = Wanted {
            path: &path,
            identity: &dso.identity,
            arch: machine.run.abi,
            needs_dwarf: true,
            local_root,
        };
        let named = self.kernel.vmlinux().filter(|_| id == KERNEL);
        let mut is_fetched = false;
        let mut found = self.files.find(&wanted, Elf::parse(Box::new(dso.image.clone())), named.as_deref());
        if let Some(fetch) = self.fetch.as_mut().filter(|_| found.code.is_none() && dso.kind == DsoKind::File)
        {
            let copy = fetch(&path)
                .map_err(|error| format!("{error}; give the tree that holds it with --sysroot"))?;
            let code = self.files.find(&wanted, None, Some(&copy)).code;
            let code = code.ok_or_else(|| {
                format!("the board's {name} is no longer the build that ran; give that one with --sysroot")
            })?;
            found = self.files.find(&wanted, Some(code), None);
            is_fetched = found.origin.is_empty();
            if is_fetched {
                found.origin = format!("the board's {name}");
            }
        }
        let Some(file) = found.code else {
            return Err(match (found.rejected, dso.kind) {
                (Some(other), _) => format!("{other} is not the build of {name} that ran; give that one"),
                (None, DsoKind::Kernel) => {
                    "the kernel's instructions are in its vmlinux; give that with -k".to_owned()
                }
                (None, DsoKind::Memory) => {
                    format!("only `eprof record --call-graph dwarf` keeps the code of {name}")
                }
                (None, _) => format!("{name} is not found; give the tree that holds it with --sysroot"),
            });
        };
        let full = found.debug.as_ref().unwrap_or(&file);
        let symtab = full.symtab().or_else(|| file.dynsym());
        let shift = match dso.is_kernel() {
            true => Some(symtab.as_ref().and_then(|symtab| shift_of(machine, id, symtab)).ok_or_else(|| {
                format!("the recording does not say where {name} was loaded; record as root, with kernel.kptr_restrict=0")
            })?),
            false => None,
        };
        Ok(CodeFile {
            functions: elf::functions(&file, found.debug.as_ref(), true),
            lines: line_tables(full),
            elf: file,
            symtab,
            origin: found.origin,
            is_by_name_alone: found.is_by_name_alone,
            is_fetched,
            shift,
        })
    }
}
