//! The kernel's code that comes and goes: modules, and what the kernel generates.

use super::checkpoint::Change;
use super::{DsoKind, Machine, Unnamed};
use crate::event::{DsoId, Mmap, Mode};
use crate::symbols::AddressMap;
use std::ops::Range;

impl Machine {
    /// The values are those of DSOs.
    pub fn modules(&self) -> &AddressMap<u32> {
        &self.modules
    }

    /// A module, or code that the kernel lists like one, whose `.text` begins at `base`. It is not mapped.
    pub fn module(&mut self, name: &[u8], base: u64) -> DsoId {
        let path = [b"[", name, b"]"].concat();
        let map = Mmap { mode: Mode::Kernel, start: base, path: &path, ..Mmap::default() };
        self.dso_for(DsoKind::Module, &map, &|_, _| false)
    }

    /// It replaces whatever it overlaps.
    pub fn map_module(&mut self, dso: DsoId, addresses: Range<u64>) {
        self.modules.insert(addresses.start, addresses.end, dso.0);
        self.frames.cache.clear();
        self.log(Change::Module(dso, addresses));
    }

    /// For code that has no file, and that no list names.
    fn map_fileless(&mut self, name: &[u8], unnamed: Unnamed, addresses: Range<u64>) -> DsoId {
        let dso = self.module(name, 0);
        self.map_module(dso, addresses);
        if std::mem::replace(&mut self.dsos[dso].unnamed, unnamed) != unnamed {
            self.mark_described(dso);
        }
        dso
    }

    /// What lay there is gone, or may be.
    pub fn vacate(&mut self, addresses: Range<u64>) {
        self.map_fileless(b"reused", Unnamed::Reused, addresses);
    }

    /// Without a name, the code has been removed.
    #[inline(never)]
    pub fn set_generated_code(&mut self, addresses: Range<u64>, is_bpf: bool, name: &[u8]) {
        if name.is_empty() {
            return self.vacate(addresses);
        }
        let dso = self.map_fileless(
            match is_bpf {
                true => b"bpf",
                false if self.run.is_polled() => b"kernel",
                false => b"generated",
            },
            Unnamed::Generated,
            addresses.clone(),
        );
        self.add_function(dso, addresses, name);
    }

    /// BPF programs by kallsyms, which gives no sizes and does not say when they change. Where any is
    /// known better, its addresses may lie among these.
    pub fn map_unknown_bpf(&mut self, addresses: Range<u64>) {
        let dso = self.module(b"bpf", 0);
        if !self.frames.has_named(dso) {
            self.map_fileless(b"bpf", Unnamed::Generated, addresses);
        }
    }
}
