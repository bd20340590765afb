//! Follows the running kernel's modules, of which no record tells.
//!
//! They are looked at before each batch, whose samples are from the time since the last look. So a module
//! that has gone keeps its addresses and names for one more batch, and where another has taken its
//! place, that batch's samples go to neither.

use super::{unbracketed, KernelSymbols};
use crate::event::DsoId;
use crate::files::{Files, LoadedModule};
use crate::machine::{Machine, Unnamed};
use crate::symbols::kallsyms::Kallsyms;
use crate::symbols::{Identity, Span};
use std::ops::Range;

#[derive(Default)]
pub struct Modules {
    /// For those that have gone since the last batch.
    pub earlier_list: Option<Kallsyms>,
    /// `None` before the first look.
    loaded: Option<Vec<LoadedModule>>,
    /// Since the list was read.
    have_changed: bool,
    /// Those that wait for the next batch to get their addresses.
    successors: Vec<(DsoId, Range<u64>)>,
}

impl Modules {
    pub fn are_none(&self) -> bool {
        self.loaded.iter().all(Vec::is_empty)
    }

    /// Notes which have gone, and maps those that have come.
    pub fn compare(&mut self, machine: &mut Machine, files: &dyn Files) {
        let now = files.loaded_modules();
        let before = self.loaded.take();
        // At first, records have mapped them all.
        let known = before.as_ref().unwrap_or(&now);
        self.have_changed |= *known != now;
        for gone in known.iter().filter(|module| !now.iter().any(|other| module.is_still(other))) {
            for span in machine.modules().clone().spans() {
                let dso = &mut machine.dsos[DsoId(span.value)];
                if !dso.is_unloaded && unbracketed(machine.names.get(dso.label)) == gone.name {
                    dso.is_unloaded = true;
                    if dso.unnamed == Unnamed::Unread {
                        (dso.unnamed, dso.identity) =
                            (Unnamed::Unloaded, Identity::from_build_id(&gone.build_id));
                    }
                }
            }
            // Another build may come back under the same name, at the same address.
            machine.dsos.keep_keys_of(&|_, dso| !dso.is_unloaded);
        }
        for (index, new) in
            now.iter().enumerate().filter(|(_, module)| !known.iter().any(|other| other.is_still(module)))
        {
            // Its size includes data, which may lie elsewhere.
            let next = now.get(index + 1).map_or(u64::MAX, |next| next.base);
            let addresses = files.module_text(new)..new.base.saturating_add(new.size).min(next);
            if addresses.start != 0 && !addresses.is_empty() {
                let dso = machine.module(&new.name, addresses.start);
                self.place(machine, dso, addresses);
            }
        }
        self.loaded = Some(now);
    }

    fn place(&mut self, machine: &mut Machine, dso: DsoId, addresses: Range<u64>) {
        let is_in_the_way = |span: &Span<u32>| {
            span.start < addresses.end
                && addresses.start < span.end
                && machine.dsos[DsoId(span.value)].is_unloaded
        };
        if self.successors.iter().any(|waiting| waiting.0 == dso)
            || machine.modules().spans().any(is_in_the_way)
        {
            machine.vacate(addresses.clone());
            self.successors.push((dso, addresses));
        } else {
            machine.map_module(dso, addresses);
        }
    }
}

impl KernelSymbols {
    /// Call it before each batch.
    pub fn follow(&mut self, machine: &mut Machine, files: &dyn Files, wants_names: bool) {
        #[cfg(feature = "bpf")]
        self.programs.follow(machine, files);
        // A change that was seen in the middle of the last batch concerns this one's samples too.
        let is_change_late = self.modules.have_changed;
        if !is_change_late {
            self.complete_change(machine, files);
        }
        let is_first_look = self.modules.loaded.is_none();
        self.modules.compare(machine, files);
        let have_changed = std::mem::take(&mut self.modules.have_changed) && self.kallsyms.is_none();
        if have_changed {
            (self.modules.earlier_list, self.has_read_list, self.unread) =
                (self.list.take().filter(|_| !is_change_late), false, None);
            machine.frames.cache.clear();
        }
        // A module under development may be gone by the time that its first sample is read.
        let is_volatile = self.modules.loaded.iter().flatten().any(|module| module.is_out_of_tree);
        if wants_names && is_volatile && (is_first_look || have_changed) {
            self.read_running(machine, files, u64::MAX);
        }
    }

    /// No samples wait that are from before it.
    fn complete_change(&mut self, machine: &mut Machine, files: &dyn Files) {
        self.modules.earlier_list = None;
        for span in machine.modules().clone().spans() {
            if machine.dsos[DsoId(span.value)].is_unloaded {
                machine.vacate(span.start..span.end);
            }
        }
        if !self.modules.successors.is_empty() {
            self.modules.successors.drain(..).for_each(|(dso, addresses)| machine.map_module(dso, addresses));
            self.map_listed(machine, files, false);
        }
    }

    /// Gives each module the extent of its functions. What else the list has holds only while it `is_new`.
    #[inline(never)]
    pub(super) fn map_listed(&mut self, machine: &mut Machine, files: &dyn Files, is_new: bool) {
        let Some(list) = &self.list else { return };
        #[cfg(feature = "bpf")]
        if is_new && list.has_module(b"bpf") {
            self.programs.note_listed(files);
        }
        self.from_running_list.retain(|&dso| !is_new || machine.dsos[dso].is_unloaded);
        for extent in list.extents.spans() {
            let (name, addresses) = (list.module(extent.value), extent.start..extent.end);
            let base = match self.modules.loaded.iter().flatten().find(|module| module.name == name) {
                Some(module) => files.module_text(module),
                // Trampolines are listed like modules, and have no base.
                None if is_new && name.starts_with(b"__builtin__") => extent.start,
                None if is_new && name == b"bpf" => {
                    machine.map_unknown_bpf(addresses);
                    continue;
                }
                None => continue,
            };
            let dso = machine.module(name, base);
            self.modules.place(machine, dso, addresses);
            self.from_running_list.push(dso);
        }
    }
}
