//! Forgets the files and JIT code of processes that are gone, so that memory does not grow with time.
//!
//! A DSO that no live process maps is retired: a later mapping of its file gets a new one. Once no frame
//! of it is in use either, it is freed.

use super::checkpoint::Change;
use super::dso::VECTORS;
use super::{DsoKind, Machine, Names};
use crate::event::{DsoId, FrameId, NameId};

/// About what a DSO, with its names and a few frames, takes beside its tables.
pub const DSO_BYTES: usize = 4 << 10;
/// The same for a function of a JIT, which the next at its address replaces.
pub const JIT_FUNCTION_BYTES: usize = 128;

#[derive(Default)]
pub struct Growth {
    /// Added since the last collection, in what may become garbage.
    bytes: usize,
    /// What that collection had to look through. Waiting for as much keeps the time linear.
    scanned_bytes: usize,
}

impl Growth {
    pub fn add(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
    }
}

/// What has become of a DSO.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Fate {
    Freed,
    /// Only frames refer to it, or a process that has just exited.
    Retired,
    Live,
}

impl Machine {
    /// At most about this much would be freed. `elsewhere` is what the caller has loaded for DSOs.
    pub fn possible_garbage(&self, elsewhere: usize) -> usize {
        self.growth.bytes.saturating_add(elsewhere).saturating_sub(self.growth.scanned_bytes)
    }

    /// `is_used` says by frame whether the caller still refers to it. Those keep their IDs, but names get
    /// new ones. Returns each DSO's fate.
    pub fn collect_garbage(&mut self, mut is_used: Vec<bool>) -> Vec<Fate> {
        is_used.resize(self.frames.count(), false);
        let (mut fates, mut scanned) = (vec![Fate::Freed; self.dsos.count()], self.frames.count());
        let mut raise = |dso: DsoId, fate: Fate| {
            scanned += 1;
            if fates[dso] < fate {
                fates[dso] = fate;
            }
        };
        self.tasks
            .for_each_dso(&mut |dso, is_live| raise(dso, if is_live { Fate::Live } else { Fate::Retired }));
        for frame in FrameId::up_to(is_used.len()).filter(|&frame| is_used[frame]) {
            raise(self.frames[frame].dso, Fate::Retired);
        }
        self.modules.spans().for_each(|module| raise(DsoId(module.value), Fate::Live));
        for id in self.dsos.keyed() {
            // A recording gives a file's names only once.
            let kind = self.dsos[id].kind;
            if kind == DsoKind::Module || !self.is_live() && !kind.is_jit() {
                raise(id, Fate::Live);
            }
        }

        for id in DsoId::up_to(self.dsos.count()) {
            // A program that a script runs again and again is not loaded again and again.
            if std::mem::take(&mut self.dsos[id].was_mapped_lately) || id <= VECTORS {
                fates[id] = Fate::Live;
            }
            if fates[id] == Fate::Freed && self.dsos[id].kind != DsoKind::Unmapped {
                self.log(Change::Freed(self.dsos[id].number));
                self.dsos.free(id);
                self.frames.forget_dso(id);
            }
        }
        self.dsos.keep_keys_of(&|id, _| fates[id] == Fate::Live);

        let (old, mut names) = (std::mem::take(&mut self.names), Names::default());
        let mut renumber = |name: NameId| names.intern(old.get(name));
        self.frames.sweep(is_used, &mut renumber);
        self.dsos.renumber_names(&mut renumber, !self.reads_file_numbers());
        for (&path, &build_id) in &std::mem::take(&mut self.build_ids) {
            self.build_ids.insert(renumber(NameId(path as u32)).0.into(), renumber(NameId(build_id)).0);
        }
        (self.names, self.growth) = (names, Growth { bytes: 0, scanned_bytes: 32 * scanned });
        fates
    }
}
