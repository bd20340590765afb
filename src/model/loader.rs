//! Gets a DSO its identity, symbols and unwind tables, each only when first needed.

use super::frames::Place;
use super::{DsoId, Gap, Kind, Model, News};
use crate::event::{fact, Mode};
use crate::files::live::{self, Mapped, Missing};
use crate::files::{self, Found, Identity, Wanted};
use crate::symbols::elf::{self, Elf};
use crate::sys;
use crate::text::{escape, Escaped};
use crate::unwind::Tables;
use std::path::{Path, PathBuf};

impl Model {
    /// For `--no-symbols`: makes sure that the recording can tell which build was at an address.
    /// Returns the addresses around it for which that now holds too.
    pub fn identify_only(&mut self, pid: u32, mode: Mode, address: u64) -> std::ops::Range<u64> {
        let place = self.locate(pid, mode, address);
        if !self.dso(place.dso).is_identified {
            self.identify(&place);
            self.dsos[place.dso as usize].found.code = None;
            if self.dso(place.dso).kind != Kind::Unmapped {
                self.tell(News::File(place.dso));
            }
        }
        place.mapped
    }

    /// For a raw stack, which may lead anywhere: does the same for all that a process has mapped.
    pub fn identify_all(&mut self, pid: u32) {
        for span in self.processes.mappings(pid).spans() {
            let dso = self.dso(span.value.dso);
            if !dso.is_identified && dso.kind != Kind::Unmapped {
                let place = self.locate(pid, Mode::User, span.start);
                self.identify(&place);
                self.tell(News::File(place.dso));
            }
        }
    }

    /// On the running machine, opens the very file that is mapped.
    fn identify(&mut self, place: &Place) {
        let dso = &mut self.dsos[place.dso as usize];
        if std::mem::replace(&mut dso.is_identified, true) {
            return;
        }
        let (path, inode) = (self.names.get(dso.path), dso.inode);
        let mapped = Mapped {
            pid: place.pid,
            addresses: place.mapped.clone(),
            path,
            device: (inode.major, inode.minor),
            inode: inode.number,
            time: dso.mapped_at,
        };
        match dso.kind {
            _ if !self.is_live => {
                if let Some(&build_id) =
                    self.build_ids.get(&dso.path.into()).filter(|_| dso.identity.build_id.is_empty())
                {
                    dso.identity = Identity::from_build_id(self.names.get(build_id));
                }
            }
            Kind::Kernel => dso.identity = Identity::from_build_id(&files::kernel_build_id(b"")),
            Kind::Module => {
                dso.identity = Identity::from_build_id(&files::kernel_build_id(unbracketed(path)))
            }
            Kind::Memory | Kind::Vectors => dso.image = mapped.copy_memory().unwrap_or_default(),
            Kind::File => match mapped.open(&mut self.clock, &dso.trail) {
                Ok((file, stamp)) => (dso.found.code, dso.stamp) = (Some(file), Some(stamp)),
                Err(Missing::Replaced) => dso.gap = Gap::Replaced,
                Err(Missing::Unreadable) => (dso.gap, dso.stamp) = (Gap::Unreadable, mapped.stamp()),
            },
            Kind::Jit(_) | Kind::Unmapped => {}
        }
        if !dso.image.is_empty() {
            dso.found.code = Elf::parse(Box::new(dso.image.clone()));
        }
        if let Some(file) = &dso.found.code {
            dso.identity = Identity::of(file);
        }
    }

    pub(super) fn load(&mut self, place: &Place) {
        self.dso(place.dso).trail.set((place.pid, place.mapped.start, place.mapped.end));
        if std::mem::replace(&mut self.dsos[place.dso as usize].is_loaded, true) {
            return;
        }
        self.identify(place);
        match self.dso(place.dso).kind {
            Kind::Kernel | Kind::Module => self.load_kernel_code(place.dso),
            Kind::Jit(pid) => self.load_jit(place.dso, pid),
            Kind::File => self.load_file(place),
            Kind::Memory if self.dso(place.dso).identity != Identity::default() => self.load_file(place),
            Kind::Memory | Kind::Vectors => self.dsos[place.dso as usize].gap = Gap::BetweenSymbols,
            Kind::Unmapped => return,
        }
        self.tell(News::File(place.dso));
    }

    /// This machine's root, if the recording was made here.
    pub(super) fn local_root(&self) -> Option<PathBuf> {
        let here = sys::machine::names();
        let facts = [(fact::HOSTNAME, here.host), (fact::RELEASE, here.release), (fact::ARCH, here.arch)];
        facts.iter().all(|(key, value)| self.facts.get(key) == escape(value)).then(|| "/".into())
    }

    fn load_file(&mut self, place: &Place) {
        let dso = self.dso(place.dso);
        // Without an identity, whatever has the path now may be what replaced the file.
        if self.is_ours && dso.gap == Gap::Replaced && self.finder.places().is_empty() {
            return;
        }
        let local_root = match self.is_live {
            _ if dso.gap == Gap::Replaced => None,
            true => Some(live::root_of(place.pid)),
            false => self.local_root(),
        };
        let path = self.names.get(dso.path).to_vec();
        self.find_files(place.dso, &path, local_root, None);
        let dso = &mut self.dsos[place.dso as usize];
        // A debug file alone is of use only with the segments that the board recorded.
        if dso.found.code.is_some() {
            dso.identity = dso.found.identity.clone();
        }
        if !dso.identity.segments.is_empty() {
            self.read_symbols(place.dso);
        }
    }

    pub(super) fn find_files(
        &mut self,
        id: DsoId,
        path: &[u8],
        local_root: Option<PathBuf>,
        named: Option<&Path>,
    ) {
        let needs_dwarf = self.detail.lines || self.detail.inlines || self.unwinding.has_raw_stacks;
        let dso = &mut self.dsos[id as usize];
        let wanted = Wanted { path, identity: &dso.identity, arch: self.arch, needs_dwarf, local_root };
        dso.found = self.finder.find(&wanted, dso.found.code.take(), named);
    }

    /// Fills the table from the files that were found, if any were.
    pub(super) fn read_symbols(&mut self, id: DsoId) {
        let dso = &mut self.dsos[id as usize];
        let Found { code, debug, origin, is_by_name_alone, .. } = &dso.found;
        let Some(file) = code.as_ref().or(debug.as_ref()) else { return };
        let (path, debug) = (Escaped(self.names.get(dso.path)), debug.as_ref());
        let has_symtab = debug.unwrap_or(file).has_symtab();
        #[cfg(feature = "pc")]
        let packed = (!has_symtab).then(|| file.debug_data()).flatten();
        #[cfg(feature = "pc")]
        let (debug, has_symtab) = (packed.as_ref().or(debug), has_symtab || packed.is_some());
        let cost = elf::symtab_cost(debug.unwrap_or(file));

        let is_too_large = cost > 128 << 10 && !sys::memory::has_room(cost.try_into().unwrap_or(usize::MAX));
        if is_too_large {
            note!("the symbols of {path} are not read: they would take {} KiB, over half of the available memory", cost >> 10);
        }
        let has_symtab = has_symtab && !is_too_large;
        dso.table = elf::functions(file, debug, !is_too_large);
        self.growth.bytes += if self.is_live && !dso.is_kernel() { dso.table.bytes() } else { 0 };
        dso.has_file = true;
        dso.gap = match has_symtab {
            true => Gap::BetweenSymbols,
            false if is_too_large => Gap::TooLarge,
            false => Gap::Stripped,
        };
        if *is_by_name_alone {
            note!(
                "{origin} is taken for {path} by name alone: the recording has nothing to check it against"
            );
        }
        let table = if has_symtab { ".symtab" } else { ".dynsym" };
        verbose!(
            "{path}: {} functions from the {table} of {}",
            dso.table.count(),
            if origin.is_empty() { "the file" } else { origin }
        );
        #[cfg(feature = "pc")]
        if self.detail.lines || self.detail.inlines {
            dso.lines.load(dso.found.debug.as_ref().unwrap_or(file));
        }
    }

    pub(super) fn tables(&mut self, place: &Place) -> Option<&Tables> {
        self.load(place);
        let dso = &mut self.dsos[place.dso as usize];
        if let Some(file) = dso.found.code.take().filter(|_| !matches!(dso.kind, Kind::Kernel | Kind::Module))
        {
            // The unwind tables are read later, and are seldom larger than this.
            self.growth.bytes += if self.is_live { (file.size() / 16).min(1 << 20) as usize } else { 0 };
            dso.tables = Some(Tables::load(file, dso.found.debug.take().as_ref()));
        }
        dso.tables.as_ref()
    }

    /// Why some addresses of a DSO have no name, and what to do about it.
    pub fn explain(&self, id: DsoId) -> String {
        let dso = self.dso(id);
        let (reason, places) = (dso.gap.reason(), self.finder.places());
        match &dso.found.rejected {
            Some(other) if dso.gap.wants_file() || dso.is_kernel() && !dso.has_file => {
                let mark = if dso.identity.build_id.is_empty() { "code" } else { "build ID" };
                format!("{reason}, and the {mark} differs in {other}; give the build that ran")
            }
            _ if !dso.gap.wants_file() || places.is_empty() => format!("{reason}; {}", dso.gap.remedy(dso.kind == Kind::Kernel)),
            _ if dso.has_file => format!("{reason}, and an unstripped copy is not found in {places}; add its build tree with --sysroot"),
            _ => format!("{reason}, and not found in {places}; add the tree that holds it with --sysroot"),
        }
    }
}

/// `name` of `[name]`.
pub(super) fn unbracketed(label: &[u8]) -> &[u8] {
    label.strip_prefix(b"[").and_then(|name| name.strip_suffix(b"]")).unwrap_or(label)
}
