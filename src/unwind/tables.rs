//! The unwind tables of one ELF file.

#[cfg(feature = "dwarf")]
use super::cfi::Cfi;
use super::isa;
use super::rule::{PcKind, Rule, Step};
use crate::symbols::elf::Elf;
use std::cell::OnceCell;
use std::ops::Range;

/// A table in a format of one architecture. It holds only between prologue and epilogue, where calls are.
pub trait IsaTable {
    /// The function around a link-time address, where the table bounds exactly one.
    fn function_bounds(&self, address: u64) -> Option<Range<u64>>;
    fn covers(&self, address: u64) -> bool;
    fn step(&self, file: &Elf, address: u64) -> Option<Step>;
}

/// The file's own tables are read on first use: a back chain seldom needs them.
pub struct Tables {
    file: Elf,
    isa_table: OnceCell<Option<Box<dyn IsaTable>>>,
    #[cfg(feature = "dwarf")]
    eh_frame: OnceCell<Option<Cfi>>,
    #[cfg(feature = "dwarf")]
    debug_frame: Option<Cfi>,
}

impl Tables {
    pub fn load(file: Elf, debug: Option<&Elf>) -> Tables {
        #[cfg(not(feature = "dwarf"))]
        let _ = debug;
        Tables {
            #[cfg(feature = "dwarf")]
            debug_frame: Cfi::debug_frame(debug.unwrap_or(&file)),
            #[cfg(feature = "dwarf")]
            eh_frame: OnceCell::new(),
            isa_table: OnceCell::new(),
            file,
        }
    }

    pub fn elf(&self) -> &Elf {
        &self.file
    }

    fn isa_table(&self) -> Option<&dyn IsaTable> {
        self.isa_table.get_or_init(|| (isa::backend(self.file.arch)?.tables.load_own)(&self.file)).as_deref()
    }

    #[cfg(feature = "dwarf")]
    fn cfi(&self) -> impl Iterator<Item = &Cfi> {
        self.eh_frame.get_or_init(|| Cfi::eh_frame(&self.file)).iter().chain(&self.debug_frame)
    }

    /// The function around a link-time address, where the tables bound exactly one.
    #[inline(never)]
    pub fn function_bounds(&self, address: u64) -> Option<Range<u64>> {
        #[cfg(feature = "dwarf")]
        if let Some(bounds) = self.cfi().find_map(|cfi| cfi.function_bounds(address)) {
            return Some(bounds);
        }
        self.isa_table()?.function_bounds(address)
    }

    pub(super) fn covers(&self, address: u64) -> bool {
        self.rule(address, PcKind::ReturnAddress).is_some()
            || self.isa_table().is_some_and(|table| table.covers(address))
    }

    pub(super) fn rule(&self, address: u64, pc_kind: PcKind) -> Option<Rule> {
        #[cfg(feature = "dwarf")]
        if let Some(rule) = self.cfi().find_map(|cfi| cfi.rule(address)) {
            return Some(rule);
        }
        self.isa_table()
            .filter(|_| pc_kind == PcKind::ReturnAddress)?
            .step(&self.file, address)
            .map(Rule::Step)
    }
}
