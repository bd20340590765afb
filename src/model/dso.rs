//! The things that code lives in: files, the kernel, modules and anonymous memory.

use super::garbage::{DSO_BYTES, JIT_FUNCTION_BYTES};
use super::processes::Mapping;
use super::{FrameId, Gap, Model, NameId, NO_NAME};
use crate::event::attr::flag;
use crate::event::{Inode, Mmap, Mode, Note};
use crate::files::live::{Mapped, Stamp};
use crate::files::{Found, Identity, Trail};
use crate::symbols::{AddressMap, SymbolTable};
use crate::text::base_name;
use crate::unwind::Tables;
use std::collections::BTreeMap;

pub type DsoId = u32;

pub const KERNEL: DsoId = 0;
pub const UNMAPPED: DsoId = 1;
/// All anonymous code, until a sample gives its process a DSO of its own.
pub const ANONYMOUS: DsoId = 2;
pub const VECTORS: DsoId = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    /// Offsets in the kernel and its modules are addresses, and so are a JIT's.
    Kernel,
    Module,
    Jit(u32),
    File,
    /// Code that the kernel maps into processes.
    Memory,
    /// ARM's page of helpers, which is no ELF file.
    Vectors,
    #[default]
    Unmapped,
}

#[derive(Default)]
pub struct Dso {
    pub kind: Kind,
    /// What a recording calls it. Unlike its ID, this is never given out again.
    pub number: u32,
    pub path: NameId,
    /// As a row shows it.
    pub label: NameId,
    /// Where a module's `.text` begins.
    pub base: u64,
    pub identity: Identity,
    /// Why an address in it may have no name.
    pub gap: Gap,
    /// The bytes of a [`Kind::Memory`].
    pub image: Vec<u8>,
    /// The search's outcome, and the files until `tables` takes them.
    pub(super) found: Found,
    pub(super) inode: Inode,
    /// When it was last mapped before it was opened, on the monotonic clock; zero if unknown.
    pub(super) mapped_at: u64,
    pub(super) stamp: Option<Stamp>,
    pub(super) trail: Trail,
    pub(super) was_mapped_lately: bool,
    pub(super) is_identified: bool,
    pub(super) is_loaded: bool,
    /// A module whose extent was taken from the running kernel's own list.
    pub(super) is_from_running_list: bool,
    /// Whether a file of this build was found.
    pub(super) has_file: bool,
    pub(super) table: SymbolTable,
    /// For kernel code: an address less this is the one in `table`.
    pub(super) shift: u64,
    pub(super) tables: Option<Tables>,
    /// The functions that were hit or recorded, by their first offset. They never overlap.
    pub(super) named: BTreeMap<u64, FrameId>,
    pub(super) unnamed: BTreeMap<u64, FrameId>,
    /// Functions of which the recording knows only the bounds.
    /// The values are all `NO_NAME`: a map of another type would cost a board 3 KiB of code.
    pub(super) bounds: AddressMap<NameId>,
    #[cfg(feature = "pc")]
    pub(super) lines: super::lines::Lines,
}

impl Dso {
    pub fn is_kernel(&self) -> bool {
        matches!(self.kind, Kind::Kernel | Kind::Module)
    }
}

fn is_anonymous(path: &[u8]) -> bool {
    const PREFIXES: [&[u8]; 8] =
        [b"//anon", b"[heap]", b"[stack", b"[anon", b"/dev/zero", b"/anon_hugepage", b"/SYSV", b"/memfd:"];
    path.is_empty() || PREFIXES.iter().any(|prefix| path.starts_with(prefix))
}

/// From `[name]`, or from perf's `/lib/modules/…/na-me.ko.xz`.
fn module_label(path: &[u8]) -> Vec<u8> {
    let name = base_name(path);
    match crate::text::find(name, b".ko") {
        Some(end) => b"["
            .iter()
            .chain(&name[..end])
            .chain(b"]")
            .map(|&byte| if byte == b'-' { b'_' } else { byte })
            .collect(),
        None => name.to_vec(),
    }
}

impl Model {
    pub(super) fn add_fixed_dsos(&mut self) {
        self.add_dso(Kind::Kernel, b"[kernel.kallsyms]", b"[kernel]");
        self.add_dso(Kind::Unmapped, b"[unknown]", b"[unknown]");
        self.add_dso(Kind::Unmapped, b"//anon", b"[anon]");
        self.add_dso(Kind::Vectors, b"[vectors]", b"[vectors]");
        self.dsos[UNMAPPED as usize].gap = Gap::Unmapped;
    }

    pub(super) fn add_dso(&mut self, kind: Kind, path: &[u8], label: &[u8]) -> DsoId {
        let (path, label) = (self.names.intern(path), self.names.intern(label));
        self.is_dso_path.resize(self.is_dso_path.len().max(path as usize + 1), false);
        let is_twin = std::mem::replace(&mut self.is_dso_path[path as usize], true);
        self.has_twin_frames |= is_twin || matches!(kind, Kind::Jit(_));
        let id = self.spare_dsos.pop().unwrap_or_else(|| {
            self.dsos.push(Dso::default());
            self.dsos.len() as DsoId - 1
        });
        self.dsos[id as usize] = Dso { kind, number: self.next_number, path, label, ..Dso::default() };
        self.next_number = self.next_number.wrapping_add(1);
        if self.is_live || matches!(kind, Kind::Jit(_)) {
            self.growth.bytes += DSO_BYTES;
        }
        id
    }

    /// Otherwise the key of a DSO is its number in the recording that is being read.
    pub(super) fn has_own_keys(&self) -> bool {
        self.is_live || !self.is_ours
    }

    pub fn dso(&self, id: DsoId) -> &Dso {
        &self.dsos[id as usize]
    }

    /// Enters a mapping, and returns what it maps. In our recordings that number stands for the file.
    pub fn map(&mut self, map: &Mmap, time: u64) -> DsoId {
        let end = map.start.saturating_add(map.length);
        let path = map.path.strip_suffix(b" (deleted)").unwrap_or(map.path);
        let kind = match (map.mode, path) {
            (Mode::Other, _) => return UNMAPPED,
            (Mode::Kernel, _) if self.kernel.take_image(map) => return KERNEL,
            (Mode::Kernel, _) => Kind::Module,
            _ if is_anonymous(path) => {
                self.processes.map(map.pid, map.start, end, Mapping { dso: ANONYMOUS, bias: 0 });
                return ANONYMOUS;
            }
            (_, b"[vectors]") => return VECTORS,
            (_, [b'[', ..]) => Kind::Memory,
            _ => Kind::File,
        };
        let dso = self.dso_for(kind, &Mmap { path, ..*map });
        self.dsos[dso as usize].was_mapped_lately = true;
        if self.events.first().is_some_and(|event| event.attr.has(flag::USE_CLOCKID)) {
            self.dsos[dso as usize].mapped_at = time;
        }
        match kind {
            Kind::Module => {
                self.kernel.modules.insert(map.start, end, dso);
                self.cache.clear();
            }
            Kind::Memory => self.processes.map(map.pid, map.start, end, Mapping { dso, bias: map.start }),
            _ => self.processes.map(
                map.pid,
                map.start,
                end,
                Mapping { dso, bias: map.start.wrapping_sub(map.offset) },
            ),
        }
        dso
    }

    pub(super) fn dso_for(&mut self, kind: Kind, map: &Mmap) -> DsoId {
        let Inode { major, minor, number } = map.inode;
        let (path, build_id) = (self.names.intern(map.path), self.names.intern(map.build_id));
        // A module's offset counts from its base only in our own records.
        let base = map.start.wrapping_sub(if self.is_ours { map.offset } else { 0 });
        let key = u64::from(match kind {
            _ if !self.has_own_keys() => map.file.0,
            Kind::Module => self.dso_keys.intern(&[path, NO_NAME, base as u32, (base >> 32) as u32]),
            // A 32-bit process has another vDSO than a 64-bit one.
            Kind::Memory => self.dso_keys.intern(&[path, NO_NAME, u32::from(map.start >> 32 == 0)]),
            _ => self.dso_keys.intern(&[path, build_id, major, minor, number as u32, (number >> 32) as u32]),
        });
        if let Some(&known) = self.dso_by_key.get(&key) {
            let dso = self.dso(known);
            // Copying a new build over a program leaves its path and inode as they were.
            let addresses = map.start..map.start.saturating_add(map.length);
            let mapped = Mapped {
                pid: map.pid,
                addresses,
                path: map.path,
                device: (major, minor),
                inode: number,
                time: 0,
            };
            let is_worth_checking = self.is_live && kind == Kind::File && dso.is_identified;
            if dso.kind == kind
                && !(is_worth_checking && mapped.stamp().is_some_and(|now| Some(now) != dso.stamp))
            {
                return known;
            }
        }
        let label = if kind == Kind::Module { module_label(map.path) } else { base_name(map.path).to_vec() };
        let id = self.add_dso(kind, map.path, &label);
        let dso = &mut self.dsos[id as usize];
        (dso.inode, dso.base, dso.identity) = (map.inode, base, Identity::from_build_id(map.build_id));
        self.dso_by_key.insert(key, id);
        id
    }

    pub(super) fn read_file_note(&mut self, note: &Note) {
        if self.has_own_keys() {
            return;
        }
        if let Note::Forget(file) = *note {
            self.growth.bytes += self.dso_by_key.remove(&file.0.into()).map_or(0, |_| DSO_BYTES);
        }
        let (Note::File { file, .. } | Note::Symbol { file, .. } | Note::Image { file, .. }) = *note else {
            return;
        };
        let file = file.0;
        if let Note::File { jit_pid: pid @ 1.., .. } = *note {
            let dso = self.jit_of(pid);
            self.dso_by_key.insert(file.into(), dso);
        }
        let Some(id) = self.dso_by_key.get(&file.into()).copied().or((file <= VECTORS).then_some(file))
        else {
            return;
        };
        let dso = &mut self.dsos[id as usize];
        match *note {
            Note::File { unnamed_code: gap, identity, .. } => {
                dso.identity = Identity::decode(identity).unwrap_or_default();
                dso.gap = if dso.has_file { dso.gap } else { Gap::from_code(gap) };
            }
            Note::Image { bytes, .. } => dso.image = bytes.to_vec(),
            Note::Symbol { start, size, name: b"", .. } => {
                dso.bounds.insert(start, start.saturating_add(size.into()), NO_NAME)
            }
            Note::Symbol { start, size, name, .. } => {
                let name = self.names.intern(name);
                self.growth.bytes +=
                    if matches!(self.dso(id).kind, Kind::Jit(_)) { JIT_FUNCTION_BYTES } else { 0 };
                self.add_function(id, start..start.saturating_add(size.into()), name);
            }
            _ => {}
        }
    }
}
