//! Gets a DSO its identity, symbols and unwind tables, each only when first needed.

#[cfg(feature = "pc")]
pub(super) mod code;
mod identify;
mod kernel_code;
mod reasons;

use super::jit::JitMap;
use super::kernel::KernelSymbols;
use super::{Detail, Sources};
use crate::event::{fact, DsoId, FrameId};
use crate::files::live::Stamp;
use crate::files::{Files, Found, Trail, Wanted};
use crate::machine::{DsoKind, Fate, Machine, Place, Unnamed};
use crate::symbols::elf::{self, address_of};
use crate::symbols::{Identity, SymbolTable};
use crate::sys::memory;
use crate::text::{escape, Escaped};
use crate::unwind::Tables;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// A smaller symbol table is read whatever the memory budget says.
const SMALL_TABLE_BYTES: u64 = 128 << 10;

/// What has been read for one DSO.
#[derive(Default)]
struct Loaded {
    is_identified: bool,
    is_loaded: bool,
    /// The search's outcome, and the files until `tables` takes them.
    found: Found,
    stamp: Option<Stamp>,
    trail: Trail,
    symbols: SymbolTable,
    /// For kernel code: an address less this is the one in `symbols`.
    shift: u64,
    tables: Option<Tables>,
    #[cfg(feature = "bounds")]
    bounds: crate::unwind::Bounds,
    /// Whether it is eprof itself.
    #[cfg(feature = "bounds")]
    is_own: Option<bool>,
    jit: Option<JitMap>,
    #[cfg(feature = "pc")]
    lines: super::lines::Lines,
}

/// By DSO. Most are never hit, and have nothing.
#[derive(Default)]
struct AllLoaded(Vec<Option<Box<Loaded>>>);

impl AllLoaded {
    fn get(&self, dso: DsoId) -> Option<&Loaded> {
        self.0.get(dso.index())?.as_deref()
    }

    #[inline(never)]
    fn of(&mut self, dso: DsoId) -> &mut Loaded {
        if self.0.len() <= dso.index() {
            self.0.resize_with(dso.index() + 1, || None);
        }
        self.0[dso].get_or_insert_with(Box::default)
    }
}

pub struct Loader {
    pub detail: Detail,
    /// Stacks are unwound at report time, for which `.debug_frame` is worth looking for.
    pub has_raw_stacks: bool,
    /// Of the running machine's files, since [`Loader::unload`].
    pub bytes_loaded: usize,
    files: Box<dyn Files>,
    #[cfg(feature = "flight")]
    named_elsewhere: Range<u64>,
    #[cfg(feature = "pc")]
    fetch: Option<super::Fetch>,
    loaded: AllLoaded,
    kernel: KernelSymbols,
    /// Those whose maps are followed.
    jits: Vec<DsoId>,
}

impl Loader {
    pub fn new(sources: Sources, detail: Detail) -> Loader {
        let (has_raw_stacks, bytes_loaded, loaded, jits) = Default::default();
        Loader {
            detail,
            has_raw_stacks,
            bytes_loaded,
            files: sources.files,
            #[cfg(feature = "flight")]
            named_elsewhere: sources.named_elsewhere,
            #[cfg(feature = "pc")]
            fetch: sources.fetch,
            loaded,
            kernel: KernelSymbols::new(sources.vmlinux, sources.kallsyms),
            jits,
        }
    }

    /// Returns whether a file could not be read during the last batch.
    pub fn begin_batch(&mut self, machine: &mut Machine) -> bool {
        self.follow_kernel(machine);
        self.jits.retain(|&dso| {
            let DsoKind::Jit(pid) = machine.dsos[dso].kind else { return false };
            let is_current = machine.tasks.jit(pid).is_some_and(|current| *current == Some(dso));
            if let Some(jit) = self.loaded.of(dso).jit.as_mut().filter(|_| is_current) {
                // It is opened each time, so that it is never held.
                jit.read_new_lines(machine, dso, self.files.open_jit_map(pid));
            }
            is_current
        });
        self.files.begin_batch()
    }

    /// `fates` is by DSO. A retired one keeps the names that it has, and gets no more.
    pub fn unload(&mut self, fates: &[Fate]) {
        for (loaded, fate) in self.loaded.0.iter_mut().zip(fates) {
            match (fate, loaded) {
                (Fate::Freed, loaded) => *loaded = None,
                (Fate::Retired, Some(loaded)) => {
                    **loaded = Loaded { is_identified: true, is_loaded: true, ..Loaded::default() }
                }
                _ => {}
            }
        }
        self.jits.retain(|dso| fates[dso.index()] == Fate::Live);
        self.bytes_loaded = 0;
    }

    fn load(&mut self, machine: &mut Machine, place: &Place) -> &mut Loaded {
        let loaded = self.loaded.of(place.dso);
        loaded.trail.set((place.pid, place.mapped.start, place.mapped.end));
        if !std::mem::replace(&mut loaded.is_loaded, true)
            && machine.dsos[place.dso].kind != DsoKind::Unmapped
        {
            self.identify(machine, place);
            let dso = &mut machine.dsos[place.dso];
            match dso.kind {
                DsoKind::Kernel | DsoKind::Module => self.load_kernel_code(machine, place.dso),
                DsoKind::Jit(pid) => self.load_jit(machine, place.dso, pid),
                DsoKind::File => self.load_file(machine, place),
                DsoKind::Memory if dso.identity != Identity::default() => self.load_file(machine, place),
                _ => dso.unnamed = Unnamed::BetweenSymbols,
            }
            machine.mark_described(place.dso);
        }
        self.loaded.of(place.dso)
    }

    /// This machine's root, if the recording was made here.
    fn local_root(&self, machine: &Machine) -> Option<PathBuf> {
        // A board may claim any name.
        #[cfg(feature = "pc")]
        if self.fetch.is_some() {
            return None;
        }
        let here = self.files.uname();
        let facts = [(fact::HOSTNAME, here.host), (fact::RELEASE, here.release), (fact::ARCH, here.arch)];
        facts.iter().all(|(key, value)| machine.run.facts.get(key) == escape(value)).then(|| "/".into())
    }

    fn load_file(&mut self, machine: &mut Machine, place: &Place) {
        let is_replaced = machine.dsos[place.dso].unnamed.is_lost();
        // Without an identity, whatever has the path now may be what replaced the file.
        if machine.run.is_ours() && is_replaced && self.files.places().is_empty() {
            return;
        }
        let local_root = match machine.is_live() {
            _ if is_replaced => None,
            true => Some(self.files.root_of(place.pid)),
            false => self.local_root(machine),
        };
        let found = self.find_files(
            machine,
            place.dso,
            machine.names.get(machine.dsos[place.dso].path),
            local_root,
            None,
        );
        let dso = &mut machine.dsos[place.dso];
        // A debug file alone is of use only with the segments that the board recorded.
        if found.code.is_some() {
            dso.identity = found.identity.clone();
        }
        if !dso.identity.segments.is_empty() {
            self.read_symbols(machine, place.dso);
        }
    }

    #[inline(never)]
    fn load_jit(&mut self, machine: &mut Machine, id: DsoId, pid: u32) {
        let dso = &machine.dsos[id];
        let file = if machine.is_live() {
            self.jits.push(id);
            self.files.open_jit_map(pid)
        } else {
            // For a recording of ours the board has looked already, and this machine's map may be another process's.
            let local_root = self
                .local_root(machine)
                .filter(|_| !machine.run.is_ours() || dso.unnamed == Unnamed::LeftOut);
            self.files.open_plain(machine.names.get(dso.path), local_root.as_ref())
        };
        if !matches!(dso.unnamed, Unnamed::BetweenSymbols | Unnamed::LeftOut) {
            machine.dsos[id].unnamed = Unnamed::NoJitMap;
        }
        self.loaded.of(id).jit.insert(JitMap::default()).read_new_lines(machine, id, file);
    }

    fn find_files(
        &mut self,
        machine: &Machine,
        id: DsoId,
        path: &[u8],
        local_root: Option<PathBuf>,
        named: Option<&Path>,
    ) -> &Found {
        let needs_dwarf = self.detail.needs_dwarf() || self.has_raw_stacks;
        let wanted = Wanted {
            path,
            identity: &machine.dsos[id].identity,
            arch: machine.run.abi,
            needs_dwarf,
            local_root,
        };
        let found = &mut self.loaded.of(id).found;
        *found = self.files.find(&wanted, found.code.take(), named);
        found
    }

    /// Fills the table from the files that were found, if any were.
    fn read_symbols(&mut self, machine: &mut Machine, id: DsoId) {
        let (is_live, loaded, dso) = (machine.is_live(), self.loaded.of(id), &mut machine.dsos[id]);
        let Found { code, debug, origin, is_by_name_alone, .. } = &loaded.found;
        let Some(file) = code.as_ref().or(debug.as_ref()) else { return };
        let (path, debug) = (Escaped(machine.names.get(dso.path)), debug.as_ref());
        let has_symtab = debug.unwrap_or(file).has_symtab();
        #[cfg(feature = "pc")]
        let packed = (!has_symtab).then(|| file.debug_data()).flatten();
        #[cfg(feature = "pc")]
        let (debug, has_symtab) = (packed.as_ref().or(debug), has_symtab || packed.is_some());
        let cost = elf::symtab_cost(debug.unwrap_or(file));
        let is_too_large =
            cost > SMALL_TABLE_BYTES && !memory::has_room(cost.try_into().unwrap_or(usize::MAX));
        if is_too_large {
            note!(
                "the symbols of {path} are not read: they would take {} KiB, {}",
                cost >> 10,
                memory::too_much()
            );
        }
        let has_symtab = has_symtab && !is_too_large;
        loaded.symbols = elf::functions(file, debug, !is_too_large);
        if is_live && !dso.is_kernel() {
            // The unwind tables are read later, and are seldom more than this.
            self.bytes_loaded += loaded.symbols.bytes() + (file.size() / 16).min(1 << 20) as usize;
        }
        dso.has_file = true;
        dso.unnamed = match has_symtab {
            true => Unnamed::BetweenSymbols,
            false if is_too_large => Unnamed::TooLarge,
            false => Unnamed::Stripped,
        };
        if *is_by_name_alone {
            note!(
                "{origin} is taken for {path} by name alone: the recording has nothing to check it against"
            );
        }
        let (table, origin) = (
            if has_symtab { ".symtab" } else { ".dynsym" },
            if origin.is_empty() { "the file" } else { origin },
        );
        verbose!("{path}: {} functions from the {table} of {origin}", loaded.symbols.count());
        #[cfg(feature = "pc")]
        if self.detail.needs_dwarf() {
            loaded.lines.load(loaded.found.debug.as_ref().unwrap_or(file), path.0, &loaded.found.origin);
        }
    }

    pub fn named_function(&mut self, machine: &mut Machine, place: &Place) -> Option<FrameId> {
        if let Some(frame) = machine.frames.named_at(place.dso, place.offset) {
            return Some(frame);
        }
        let address = self.link_address(machine, place);
        let (loaded, dso) = (self.loaded.get(place.dso)?, &machine.dsos[place.dso]);
        let listed;
        let (offsets, name) = match dso.kind {
            DsoKind::Vectors => {
                let helpers = machine.run.abi.facts().kernel.vectors?.helpers;
                let (offsets, name) = helpers.iter().find(|(offsets, _)| offsets.contains(&place.offset))?;
                (offsets.clone(), name.as_bytes())
            }
            DsoKind::Jit(_) => loaded.jit.as_ref()?.function(place.offset)?,
            DsoKind::Kernel | DsoKind::Module if !dso.has_file => {
                listed = self.kernel.function(machine, place)?;
                (offsets(place, listed.0, listed.1.addresses.clone()), &listed.1.name[..])
            }
            _ => {
                let symbol = loaded.symbols.find(address?)?;
                (offsets(place, address?, symbol.start..symbol.end), symbol.name)
            }
        };
        machine.add_function(place.dso, offsets, name)
    }

    /// The address that the file's symbols and tables know this place by.
    pub fn link_address(&mut self, machine: &mut Machine, place: &Place) -> Option<u64> {
        let shift = self.load(machine, place).shift;
        match &machine.dsos[place.dso] {
            dso if dso.is_kernel() => Some(place.offset.wrapping_sub(shift)),
            dso => address_of(&dso.identity.segments, place.offset),
        }
    }

    pub fn tables(&mut self, machine: &mut Machine, place: &Place) -> Option<&Tables> {
        let loaded = self.load(machine, place);
        if let Some(file) = loaded.found.code.take().filter(|_| !machine.dsos[place.dso].is_kernel()) {
            loaded.tables = Some(Tables::load(file, loaded.found.debug.take().as_ref()));
        }
        loaded.tables.as_ref()
    }

    /// The offsets of the function around a place, by the unwind tables or else by the code.
    pub fn function_bounds(&mut self, machine: &mut Machine, place: &Place) -> Option<Range<u64>> {
        let address = self.link_address(machine, place).filter(|_| !self.detail.skips_bounds)?;
        let bounds = self.tables(machine, place)?.function_bounds(address);
        #[cfg(feature = "bounds")]
        let bounds = bounds.or_else(|| {
            // The search through eprof's own code would cost more than the samples that it explains.
            let Loaded { bounds, tables, symbols, is_own, .. } = self.loaded.of(place.dso);
            let build_id = &machine.dsos[place.dso].identity.build_id;
            let is_own = *is_own.get_or_insert_with(|| crate::sys::crash::is_own_build_id(build_id))
                || machine.is_live() && place.pid == std::process::id();
            (!is_own).then_some(())?;
            let file = tables.as_ref().filter(|_| memory::has_room(crate::unwind::Bounds::MOST_BYTES))?.elf();
            bounds.function(file, symbols.gap_around(address), address)
        });
        Some(offsets(place, address, bounds?))
    }

    /// `function` as it is, or a frame with the line and the inlined functions that were asked for.
    #[cfg(feature = "pc")]
    pub fn add_detail(&mut self, machine: &mut Machine, function: FrameId, place: &Place) -> FrameId {
        if !self.detail.needs_dwarf() {
            return function;
        }
        let (address, detail) = (self.link_address(machine, place), self.detail);
        self.loaded.of(place.dso).lines.frame(
            machine,
            &mut *self.files,
            detail,
            function,
            place.offset,
            address,
        )
    }
}

/// The offsets of the link-time `addresses`, of which `address` is at `place`.
fn offsets(place: &Place, address: u64, addresses: Range<u64>) -> Range<u64> {
    place.offset.saturating_sub(address.wrapping_sub(addresses.start))
        ..place.offset.saturating_add(addresses.end.wrapping_sub(address))
}
