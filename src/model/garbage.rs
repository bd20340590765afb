//! Forgets the files and JIT code of processes that are gone, so that memory does not grow with time.
//!
//! A DSO that no live process maps is retired: it loses its tables, and a later mapping of its file gets
//! a new one. Once no frame of it is in use either, its place is given out again.

use super::dso::VECTORS;
use super::{Dso, DsoId, FrameId, Kind, Model, NameId, News};
use crate::hash::Interner;
use crate::sys::memory;

/// About what a DSO, with its names and a few frames, takes beside its tables.
pub const DSO_BYTES: usize = 4 << 10;
/// The same for a function of a JIT, which the next at its address replaces.
pub const JIT_FUNCTION_BYTES: usize = 128;
/// Collecting is worth it after this much growth, or a tenth of it when memory is short.
const WORTHWHILE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Growth {
    /// Added since the last collection, in what may become garbage.
    pub bytes: usize,
    /// What that collection had to look through. Waiting for as much keeps the time linear.
    scanned: usize,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Use {
    None,
    /// By frames, or by a process that has just exited.
    Past,
    Live,
}

impl Model {
    /// With detail, other frames and caches refer to frames, and none can go.
    pub fn has_garbage(&self) -> bool {
        let bytes = self.growth.bytes.saturating_sub(self.growth.scanned);
        let is_worthwhile = || bytes >= WORTHWHILE_BYTES || !memory::has_room(WORTHWHILE_BYTES);
        bytes >= WORTHWHILE_BYTES / 10 && !self.detail.lines && !self.detail.inlines && is_worthwhile()
    }

    /// `is_used` says by frame whether the caller still refers to it. Those keep their numbers.
    pub fn collect_garbage(&mut self, mut is_used: Vec<bool>) {
        is_used.resize(self.frames.len(), false);
        let (mut uses, mut scanned) = (vec![Use::None; self.dsos.len()], self.frames.len());
        let mut raise = |dso: DsoId, to: Use| {
            if uses[dso as usize] < to {
                uses[dso as usize] = to;
            }
        };
        self.processes.for_each_dso(&mut |dso, is_live| {
            scanned += 1;
            raise(dso, if is_live { Use::Live } else { Use::Past });
        });
        self.frames
            .iter()
            .zip(&is_used)
            .filter(|frame| *frame.1)
            .for_each(|(frame, _)| raise(frame.dso, Use::Past));
        self.kernel.modules.spans().for_each(|module| raise(module.value, Use::Live));
        for &id in self.dso_by_key.values() {
            // A recording gives a file's names only once.
            let dso = &self.dsos[id as usize];
            if dso.kind == Kind::Module || !self.is_live && !matches!(dso.kind, Kind::Jit(_)) {
                raise(id, Use::Live);
            }
        }

        for id in VECTORS + 1..self.dsos.len() as DsoId {
            let dso = &mut self.dsos[id as usize];
            // A program that a script runs again and again is not loaded again and again.
            if std::mem::take(&mut dso.was_mapped_lately) {
                uses[id as usize] = Use::Live;
            }
            match uses[id as usize] {
                Use::Live => {}
                Use::Past => dso.retire(),
                Use::None if dso.kind == Kind::Unmapped => {}
                Use::None => {
                    let number = std::mem::take(dso).number;
                    self.spare_dsos.push(id);
                    self.tell(News::Forgotten(number));
                }
            }
        }
        self.dso_by_key.retain(|_, id| uses[*id as usize] == Use::Live || *id <= VECTORS);
        self.jits.retain(|jit| uses[jit.dso as usize] == Use::Live);

        for dso in &self.dsos {
            dso.named.values().chain(dso.unnamed.values()).for_each(|&frame| is_used[frame as usize] = true);
        }
        self.spare_frames.clear();
        for (id, frame) in self.frames.iter_mut().enumerate().filter(|(id, _)| !is_used[*id]) {
            *frame = Default::default();
            self.spare_frames.push(id as FrameId);
        }
        self.renumber_names();
        self.cache.clear();
        self.unwinding.forget_code();
        self.growth = Growth { bytes: 0, scanned: 32 * scanned };
    }

    fn renumber_names(&mut self) {
        let (old, mut names) = (std::mem::take(&mut self.names), Interner::default());
        names.intern(b"");
        let mut renumber = |name: &mut NameId| *name = names.intern(old.get(*name));
        self.frames.iter_mut().for_each(|frame| renumber(&mut frame.name));
        self.is_dso_path.clear();
        for dso in &mut self.dsos {
            renumber(&mut dso.path);
            renumber(&mut dso.label);
            self.is_dso_path.resize(self.is_dso_path.len().max(dso.path as usize + 1), false);
            self.is_dso_path[dso.path as usize] = true;
        }
        self.jits.iter_mut().for_each(|jit| jit.renumber_names(&mut renumber));
        for (path, mut build_id) in std::mem::take(&mut self.build_ids) {
            let mut path = path as NameId;
            renumber(&mut path);
            renumber(&mut build_id);
            self.build_ids.insert(path.into(), build_id);
        }
        // A key begins with two names.
        if self.has_own_keys() {
            let keys = std::mem::take(&mut self.dso_keys);
            for (key, dso) in std::mem::take(&mut self.dso_by_key) {
                let mut key = keys.get(key as u32).to_vec();
                key[..2].iter_mut().for_each(&mut renumber);
                self.dso_by_key.insert(self.dso_keys.intern(&key).into(), dso);
            }
        }
        self.names = names;
    }
}

impl Dso {
    fn retire(&mut self) {
        (self.table, self.tables, self.found.code, self.found.debug, self.image) = Default::default();
        self.is_loaded |= self.is_identified;
    }
}
