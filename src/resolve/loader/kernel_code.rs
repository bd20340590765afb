//! Names for the kernel and its modules: from kallsyms where that will do, or else from their files.

use super::Loader;
use crate::event::attr::flag;
use crate::event::DsoId;
use crate::machine::{Machine, Unnamed, KERNEL};
use crate::resolve::kernel::{shift_from, unbracketed};
use crate::symbols::elf::Symtab;
use crate::text::Escaped;

pub(super) fn file_name(machine: &Machine, id: DsoId) -> Vec<u8> {
    match id {
        KERNEL => b"vmlinux".to_vec(),
        _ => [unbracketed(machine.names.get(machine.dsos[id].label)), b".ko"].concat(),
    }
}

/// An address less this is the one in the file that has these symbols.
pub(super) fn shift_of(machine: &Machine, id: DsoId, symtab: &Symtab) -> Option<u64> {
    let address = |name: &[u8]| symtab.find(name).map(|symbol| symbol.value);
    let is_fixed = !machine.run.abi.facts().kernel.moves_at_boot;
    match id {
        KERNEL => shift_from(machine, address(b"_text"), address(b"_stext")).or(is_fixed.then_some(0)),
        _ => Some(machine.dsos[id].base).filter(|&base| base != 0),
    }
}

impl Loader {
    /// Catches up with the running kernel's code that came or went without a record.
    pub fn follow_kernel(&mut self, machine: &mut Machine) {
        if !machine.run.is_polled()
            && !machine.run.events.iter().all(|event| event.attr.has(flag::EXCLUDE_KERNEL))
        {
            self.kernel.follow(machine, &*self.files, !self.detail.skips_bounds);
        }
    }

    #[cfg(feature = "bpf")]
    pub fn end_bpf_program(&mut self, start: u64) {
        self.kernel.end_bpf_program(start)
    }

    pub fn read_running_kernel(&mut self, machine: &mut Machine, address: u64) {
        #[cfg(feature = "flight")]
        if self.named_elsewhere.contains(&address) || machine.run.is_polled() {
            return;
        }
        #[cfg(feature = "bpf")]
        if self.kernel.ask_running(machine, &*self.files, address) {
            return;
        }
        self.kernel.read_running(machine, &*self.files, address);
        #[cfg(feature = "bpf")]
        self.kernel.name_bpf_program(machine, &*self.files, address);
    }

    pub(super) fn load_kernel_code(&mut self, machine: &mut Machine, id: DsoId) {
        if matches!(machine.dsos[id].unnamed, Unnamed::Generated | Unnamed::Reused) {
            return;
        }
        let is_image = id == KERNEL;
        if !machine.is_live() {
            self.kernel.read_for_recording(machine, &*self.files, self.local_root(machine).is_some());
        }
        let (named, dso) = (self.kernel.vmlinux().filter(|_| is_image), &mut machine.dsos[id]);
        let name = unbracketed(machine.names.get(dso.label));
        let is_listed = match is_image {
            true => self.kernel.names_image(),
            false => self.kernel.list_for(dso).is_some_and(|list| list.has_module(name)),
        };
        if is_listed || dso.unnamed == Unnamed::Unread {
            dso.unnamed = if is_listed { Unnamed::BetweenSymbols } else { self.kernel.why_no_list() };
        }
        if is_listed && named.is_none() && !(is_image && self.detail.needs_dwarf()) {
            return;
        }

        let found = self.find_files(machine, id, &file_name(machine, id), None, named.as_deref());
        let file = found.debug.as_ref().or(found.code.as_ref());
        if let Some(named) = named.filter(|_| file.is_none()) {
            let mark = if found.rejected.is_some() { "build ID" } else { "architecture" };
            note!(
                "{} is not used: its {mark} differs from that of the kernel that ran",
                Escaped::path(&named)
            );
        }
        let Some(symtab) = file.and_then(|file| file.symtab()) else { return };
        let Some(shift) = shift_of(machine, id, &symtab) else {
            return machine.dsos[id].unnamed = Unnamed::NoKernelBase;
        };
        self.read_symbols(machine, id);
        let loaded = self.loaded.of(id);
        loaded.shift = shift;
        if is_image {
            self.kernel.source = format!("{} ({})", loaded.found.origin, loaded.symbols.count());
        }
    }
}
