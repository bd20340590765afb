//! The things that code lives in, which perf calls DSOs: files, the kernel, modules and anonymous memory.

use super::{Names, Unnamed};
use crate::event::{DsoId, FileNumber, Inode, Mmap, Mode, NameId};
use crate::hash::{Interner, Map};
use crate::symbols::Identity;
use crate::text::base_name;
use std::ops::{Index, IndexMut};

/// These four have the same number in every recording.
pub const KERNEL: DsoId = DsoId(0);
pub(super) const UNMAPPED: DsoId = DsoId(1);
/// All anonymous code, until a sample gives its process a DSO of its own.
pub(super) const ANONYMOUS: DsoId = DsoId(2);
pub(super) const VECTORS: DsoId = DsoId(3);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum DsoKind {
    /// Offsets in the kernel and its modules are addresses, and so are a JIT's.
    Kernel,
    Module,
    /// The anonymous code of this process.
    Jit(u32),
    File,
    /// Code that the kernel maps into processes, such as the vDSO.
    Memory,
    /// The kernel's page of helpers, which is no ELF file.
    Vectors,
    #[default]
    Unmapped,
}

/// Whether the path of the kernel's record names `_text` or `_stext`, if it names either.
pub(super) fn landmark_is_text(path: &[u8]) -> Option<bool> {
    let is_text = path.ends_with(b"]_text");
    (is_text || path.ends_with(b"]_stext")).then_some(is_text)
}

impl DsoKind {
    /// Anonymous memory is [`DsoKind::Unmapped`] here.
    pub(super) fn of_mapping(mode: Mode, path: &[u8], is_shared: bool) -> DsoKind {
        const ANONYMOUS: [&[u8]; 7] =
            [b"//anon", b"[heap]", b"[stack", b"[anon", b"/dev/zero", b"/anon_hugepage", b"/SYSV"];
        match (mode, path) {
            (Mode::Kernel, _)
                if landmark_is_text(path).is_some() || path.starts_with(b"[kernel.kallsyms") =>
            {
                DsoKind::Kernel
            }
            (Mode::Kernel, _) => DsoKind::Module,
            (Mode::Other, _) | (_, b"") => DsoKind::Unmapped,
            _ if ANONYMOUS.iter().any(|prefix| path.starts_with(prefix)) => DsoKind::Unmapped,
            // A JIT shares such a file between two mappings. A loader maps a program privately.
            _ if is_shared && path.starts_with(b"/memfd:") => DsoKind::Unmapped,
            (_, b"[vectors]") => DsoKind::Vectors,
            (_, [b'[', ..]) => DsoKind::Memory,
            _ => DsoKind::File,
        }
    }

    /// A module's is `[na_me]`, also from perf's `/lib/modules/…/na-me.ko.xz`.
    pub(super) fn label_for(self, path: &[u8]) -> Vec<u8> {
        let name = base_name(path);
        match crate::text::find(name, b".ko").filter(|_| self == DsoKind::Module) {
            Some(end) => {
                let bracketed = b"[".iter().chain(&name[..end]).chain(b"]");
                bracketed.map(|&byte| if byte == b'-' { b'_' } else { byte }).collect()
            }
            None => name.to_vec(),
        }
    }

    pub fn is_jit(self) -> bool {
        matches!(self, DsoKind::Jit(_))
    }
}

#[derive(Default)]
pub struct Dso {
    pub kind: DsoKind,
    pub number: FileNumber,
    pub path: NameId,
    /// As a row shows it.
    pub label: NameId,
    pub inode: Inode,
    /// That of the inode, on the running machine; zero if it is not known.
    pub generation: u32,
    /// Where a module's `.text` begins.
    pub base: u64,
    /// A module that the running kernel no longer has.
    pub is_unloaded: bool,
    pub identity: Identity,
    /// Why an address in it may have no name.
    pub unnamed: Unnamed,
    /// Whether a file of this build was found here. What the board said of its names then no longer holds.
    pub has_file: bool,
    /// The bytes of a [`DsoKind::Memory`].
    pub image: Vec<u8>,
    /// When it was last mapped, on the monotonic clock; zero if that is not known.
    pub mapped_at: u64,
    pub(super) is_described: bool,
    #[cfg(feature = "flight")]
    noted_code: Option<u32>,
    /// Since garbage was last collected.
    pub(super) was_mapped_lately: bool,
}

impl Dso {
    pub fn is_kernel(&self) -> bool {
        matches!(self.kind, DsoKind::Kernel | DsoKind::Module)
    }

    pub(super) fn see_mapping(&mut self, time: u64) {
        (self.mapped_at, self.was_mapped_lately) = (time, true);
    }

    /// Takes in a recording's note.
    pub(super) fn describe(&mut self, unnamed_code: u32, identity: &[u8]) {
        // A ring's blocks repeat it, and what was found out here in between still holds.
        #[cfg(feature = "flight")]
        if self.noted_code.replace(unnamed_code) == Some(unnamed_code) && self.identity.encode() == identity {
            return;
        }
        (self.identity, self.is_described) = (Identity::decode(identity).unwrap_or_default(), true);
        if !self.has_file {
            self.unnamed = Unnamed::from_code(unnamed_code);
        }
    }
}

#[derive(Default)]
pub struct Dsos {
    all: Vec<Dso>,
    /// Places in `all` that were freed.
    spare: Vec<DsoId>,
    next_number: u32,
    /// What tells files apart where no recording numbers them. Each begins with two names.
    keys: Interner<u32>,
    /// By such a key, or by the number in a recording.
    by_key: Map<u64, u32>,
    /// By name.
    is_path: Vec<bool>,
    has_twins: bool,
}

impl Index<DsoId> for Dsos {
    type Output = Dso;

    #[inline(always)]
    fn index(&self, id: DsoId) -> &Dso {
        &self.all[id]
    }
}

impl IndexMut<DsoId> for Dsos {
    fn index_mut(&mut self, id: DsoId) -> &mut Dso {
        &mut self.all[id]
    }
}

impl Dsos {
    pub(super) fn new(names: &mut Names) -> Dsos {
        let mut dsos = Dsos::default();
        for (kind, path, label) in [
            (DsoKind::Kernel, "[kernel.kallsyms]", "[kernel]"),
            (DsoKind::Unmapped, "[unknown]", "[unknown]"),
            (DsoKind::Unmapped, "//anon", "[anon]"),
            (DsoKind::Vectors, "[vectors]", "[vectors]"),
        ] {
            dsos.add(kind, names.intern(path.as_bytes()), names.intern(label.as_bytes()));
        }
        dsos[UNMAPPED].unnamed = Unnamed::Unmapped;
        dsos
    }

    /// Every ID is below it.
    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// Whether two may have one path.
    pub fn has_twins(&self) -> bool {
        self.has_twins
    }

    pub(super) fn add(&mut self, kind: DsoKind, path: NameId, label: NameId) -> DsoId {
        self.has_twins |= self.mark_path(path) || kind.is_jit();
        let id = self.spare.pop().unwrap_or_else(|| {
            self.all.push(Dso::default());
            DsoId(self.all.len() as u32 - 1)
        });
        self.all[id] = Dso { kind, number: FileNumber(self.next_number), path, label, ..Dso::default() };
        self.next_number = self.next_number.wrapping_add(1);
        id
    }

    /// Returns whether it was marked before.
    fn mark_path(&mut self, path: NameId) -> bool {
        self.is_path.resize(self.is_path.len().max(path.index() + 1), false);
        std::mem::replace(&mut self.is_path[path], true)
    }

    pub(super) fn free(&mut self, id: DsoId) {
        self.all[id] = Dso::default();
        self.spare.push(id);
    }

    pub(super) fn key_of(&mut self, kind: DsoKind, map: &Mmap, base: u64, names: &mut Names) -> u32 {
        let (Inode { major, minor, number }, path) = (map.inode, names.intern(map.path).0);
        match kind {
            DsoKind::Module => self.keys.intern(&[path, path, base as u32, (base >> 32) as u32]),
            // A 32-bit process has another vDSO than a 64-bit one.
            DsoKind::Memory => self.keys.intern(&[path, path, u32::from(map.start >> 32 == 0)]),
            _ => {
                let build_id = names.intern(map.build_id).0;
                self.keys.intern(&[path, build_id, major, minor, number as u32, (number >> 32) as u32])
            }
        }
    }

    pub(super) fn by_key(&self, key: u32) -> Option<DsoId> {
        self.by_key.get(&key.into()).copied().map(DsoId)
    }

    pub(super) fn set_key(&mut self, key: u32, id: DsoId, is_file_number: bool) {
        self.by_key.insert(key.into(), id.0);
        if is_file_number && id > VECTORS {
            self.all[id].number = FileNumber(key);
        }
    }

    pub(super) fn remove_key(&mut self, key: u32) {
        self.by_key.remove(&key.into());
    }

    /// Those that a new mapping can still lead to.
    pub(super) fn keyed(&self) -> impl Iterator<Item = DsoId> + '_ {
        self.by_key.values().copied().map(DsoId)
    }

    /// A new mapping of any other's file gets a new DSO.
    pub fn keep_keys_of(&mut self, is_kept: &dyn Fn(DsoId, &Dso) -> bool) {
        self.by_key.retain(|_, &mut id| is_kept(DsoId(id), &self.all[id as usize]));
    }

    pub(super) fn renumber_names(&mut self, renumber: &mut dyn FnMut(NameId) -> NameId, has_own_keys: bool) {
        self.is_path.clear();
        for id in DsoId::up_to(self.count()) {
            let dso = &mut self.all[id];
            (dso.path, dso.label) = (renumber(dso.path), renumber(dso.label));
            self.mark_path(self.all[id].path);
        }
        if has_own_keys {
            let keys = std::mem::take(&mut self.keys);
            for (&key, &id) in &std::mem::take(&mut self.by_key) {
                let mut key = keys.get(key as u32).to_vec();
                key[..2].iter_mut().for_each(|name| *name = renumber(NameId(*name)).0);
                self.by_key.insert(self.keys.intern(&key).into(), id);
            }
        }
    }
}
