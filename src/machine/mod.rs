//! The profiled machine as its records describe it: tasks, their maps, and the names so far. It does no
//! I/O. `resolve` adds the names that it finds, and [`Machine::checkpoint`] writes all of it out.

mod cache;
mod checkpoint;
mod dso;
mod frames;
mod garbage;
#[cfg(feature = "flight")]
mod introductions;
mod kernel_code;
mod names;
mod run;
mod tasks;
#[cfg(test)]
mod tests;
mod unnamed;

pub use dso::{Dso, DsoKind, Dsos, KERNEL};
pub use frames::{Frame, Frames};
pub use garbage::Fate;
#[cfg(feature = "flight")]
pub use introductions::Introductions;
pub use names::Names;
pub use run::{EventInfo, Run};
pub use tasks::{Context, Tasks};
pub use unnamed::Unnamed;

use crate::arch::Endian;
use crate::event::attr::flag;
use crate::event::{Body, DsoId, FrameId, Mmap, Mode, NameId, Note, Record};
use crate::hash::Map;
use crate::symbols::{demangle, AddressMap, Identity};
use crate::text::Escaped;
use checkpoint::{Change, Emit};
use dso::{ANONYMOUS, UNMAPPED, VECTORS};
use garbage::Growth;
use std::ops::Range;
use tasks::Mapping;

/// Stands for all of a DSO's code whose functions are not known.
const UNNAMED_LABEL: &str = "[unnamed]";

/// Where the records come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// This machine, as it runs.
    Live,
    Recording,
}

/// Where an address lies.
#[derive(Clone)]
pub struct Place {
    pub dso: DsoId,
    pub offset: u64,
    pub pid: u32,
    /// The mapping's addresses.
    pub mapped: Range<u64>,
}

/// Whether the file behind a DSO is no longer the one that a new mapping names.
pub type IsStale<'a> = &'a dyn Fn(DsoId, &Mmap) -> bool;

pub struct Machine {
    pub run: Run,
    pub tasks: Tasks,
    pub names: Names,
    pub dsos: Dsos,
    pub frames: Frames,
    origin: Origin,
    /// Any other kernel address belongs to the kernel itself.
    /// The numbers of their DSOs: each further type of map would cost a board 3 KiB.
    modules: AddressMap<u32>,
    /// The record for the kernel's image: its addresses, its offset and its path.
    kernel_image: Option<(Range<u64>, u64, Vec<u8>)>,
    /// perf's table of build IDs, by path.
    build_ids: Map<u64, u32>,
    /// What was learnt since [`Machine::write_changes`], if [`Machine::log_changes`] asked for that.
    changes: Option<Vec<Change>>,
    growth: Growth,
}

impl Machine {
    pub fn new(endian: Endian, origin: Origin) -> Machine {
        let (tasks, mut names, frames, modules, kernel_image, build_ids, changes, growth) =
            Default::default();
        let (run, dsos) = (Run::new(endian), Dsos::new(&mut names));
        Machine { run, tasks, names, dsos, frames, origin, modules, kernel_image, build_ids, changes, growth }
    }

    pub fn is_live(&self) -> bool {
        self.origin == Origin::Live
    }

    /// Whether files are told apart by the numbers of eprof's recording, and not by path and inode.
    fn reads_file_numbers(&self) -> bool {
        self.run.is_ours() && !self.is_live()
    }

    /// Takes in everything but samples. For a mapping, returns what it maps.
    pub fn apply(&mut self, record: &Record, is_stale: IsStale) -> Option<DsoId> {
        self.run.apply(&record.body);
        match record.body {
            Body::Mmap(ref map) => return Some(self.map(map, record.time, is_stale)),
            Body::Comm { pid, tid, name, is_exec } => {
                let comm = self.tasks.comm_id(name);
                self.tasks.rename(pid, tid, comm, is_exec);
            }
            Body::Fork { task, copies_maps } => self.tasks.fork(task, copies_maps),
            Body::Exit(task) => self.tasks.exit(task.tid),
            // An interpreted BPF program has no length, and lies at the interpreter. perf would end the kernel there.
            Body::KernelCode { start, length: length @ 1.., is_bpf, name } if !self.reads_file_numbers() => {
                self.set_generated_code(start..start.saturating_add(length.into()), is_bpf, name)
            }
            // Our own notes say the same of each file, not just of each path.
            Body::BuildId { path, build_id, .. } if !self.run.is_ours() => {
                let (path, build_id) = (self.names.intern(path).0.into(), self.names.intern(build_id).0);
                // Two builds ran under one path, and no record says which is which: match neither.
                if self.build_ids.insert(path, build_id).is_some_and(|earlier| earlier != build_id) {
                    self.build_ids.insert(path, self.names.intern(b"?").0);
                }
            }
            #[cfg(feature = "flight")]
            Body::Note(Note::Gap { .. }) => self.tasks.forget_all(),
            Body::Note(ref note) if self.reads_file_numbers() => self.read_file_note(note),
            _ => {}
        }
        None
    }

    fn map(&mut self, map: &Mmap, time: u64, is_stale: IsStale) -> DsoId {
        let end = map.start.saturating_add(map.length);
        let path = map.path.strip_suffix(b" (deleted)").unwrap_or(map.path);
        let is_shared = if self.reads_file_numbers() { map.file.0 == ANONYMOUS.0 } else { map.is_shared };
        let (dso, bias) = match DsoKind::of_mapping(map.mode, path, is_shared) {
            DsoKind::Unmapped if map.mode == Mode::User => (ANONYMOUS, 0),
            DsoKind::Unmapped => return UNMAPPED,
            DsoKind::Vectors => return VECTORS,
            DsoKind::Kernel => {
                if self.kernel_image.is_none() || dso::landmark_is_text(path).is_some() {
                    self.kernel_image = Some((map.start..end, map.offset, path.to_vec()));
                }
                return KERNEL;
            }
            kind => {
                let dso = self.dso_for(kind, &Mmap { path, ..*map }, is_stale);
                let is_monotonic =
                    self.run.events.first().is_some_and(|event| event.attr.has(flag::USE_CLOCKID));
                // Before Linux 4.1 it is known only to have come after the recorder last looked.
                let earliest = || self.run.status.map_or(0, |status| status.clock);
                let time = if is_monotonic || time == 0 { time } else { earliest() };
                self.dsos[dso].see_mapping(time);
                (dso, map.start.wrapping_sub(if kind == DsoKind::Memory { 0 } else { map.offset }))
            }
        };
        if map.mode == Mode::Kernel {
            self.modules.insert(map.start, end, dso.0);
            self.frames.cache.clear();
        } else {
            self.tasks.map(map.pid, map.start, end, Mapping { dso, bias });
        }
        dso
    }

    fn dso_for(&mut self, kind: DsoKind, map: &Mmap, is_stale: IsStale) -> DsoId {
        // A module's offset counts from its base only in our own records.
        let base = map.start.wrapping_sub(if self.run.is_ours() { map.offset } else { 0 });
        let key = match self.reads_file_numbers() {
            true => map.file.0,
            false => self.dsos.key_of(kind, map, base, &mut self.names),
        };
        if let Some(known) =
            self.dsos.by_key(key).filter(|&known| self.dsos[known].kind == kind && !is_stale(known, map))
        {
            return known;
        }
        let id = self.add_dso(kind, map.path, &kind.label_for(map.path));
        let dso = &mut self.dsos[id];
        (dso.inode, dso.base, dso.identity) = (map.inode, base, Identity::from_build_id(map.build_id));
        dso.generation = map.file.0;
        self.dsos.set_key(key, id, self.reads_file_numbers());
        id
    }

    fn add_dso(&mut self, kind: DsoKind, path: &[u8], label: &[u8]) -> DsoId {
        if self.is_live() || kind.is_jit() {
            self.growth.add(garbage::DSO_BYTES);
        }
        self.dsos.add(kind, self.names.intern(path), self.names.intern(label))
    }

    fn jit_of(&mut self, pid: u32) -> DsoId {
        match self.tasks.jit(pid) {
            None => UNMAPPED,
            Some(&mut Some(dso)) => dso,
            Some(None) => {
                let (path, label) = (format!("/tmp/perf-{pid}.map"), format!("[JIT] tid {pid}"));
                let dso = self.add_dso(DsoKind::Jit(pid), path.as_bytes(), label.as_bytes());
                self.tasks.jit(pid).map_or(dso, |slot| *slot.insert(dso))
            }
        }
    }

    #[inline(never)]
    fn read_file_note(&mut self, note: &Note) {
        let (Note::File { file, .. }
        | Note::Symbol { file, .. }
        | Note::Image { file, .. }
        | Note::Forget(file)) = *note
        else {
            return;
        };
        if let Note::File { jit_pid: pid @ 1.., .. } = *note {
            let dso = self.jit_of(pid);
            if dso == UNMAPPED {
                return;
            }
            self.dsos.set_key(file.0, dso, true);
        }
        let Some(id) = self.dsos.by_key(file.0).or(Some(DsoId(file.0)).filter(|&id| id <= VECTORS)) else {
            return;
        };
        match *note {
            Note::File { unnamed_code, identity, .. } => self.dsos[id].describe(unnamed_code, identity),
            Note::Image { bytes, .. } => self.dsos[id].image = bytes.to_vec(),
            Note::Symbol { start, size, name: b"", .. } => {
                self.frames.add_bounds(id, start..start.saturating_add(size.into()))
            }
            Note::Symbol { start, size, name, .. } => {
                let end = start.saturating_add(size.into());
                let known = self.frames.named_at(id, start).map(|frame| &self.frames[frame]);
                // Each block of a ring names its functions anew.
                if !cfg!(feature = "flight")
                    || !known.is_some_and(|known| {
                        (known.start, known.end, self.names.get(known.name)) == (start, end, name)
                    })
                {
                    self.add_function(id, start..end, name);
                }
            }
            _ => {
                self.dsos.remove_key(file.0);
                self.growth.add(garbage::DSO_BYTES);
            }
        }
    }

    #[cfg_attr(board_build, optimize(speed))]
    pub fn locate(&mut self, pid: u32, mode: Mode, address: u64) -> Place {
        let place = |dso, offset, mapped| Place { dso, offset, pid, mapped };
        match (mode, if mode == Mode::User { self.tasks.find(pid, address) } else { None }) {
            (Mode::Kernel, _) => match self.modules.find(address) {
                Some(module) => place(DsoId(module.value), address, module.start..module.end),
                None => place(KERNEL, address, self.modules.gap_around(address)),
            },
            (Mode::User, Some(span)) if span.value.dso == ANONYMOUS => {
                place(self.jit_of(pid), address, span.start..span.end)
            }
            (Mode::User, Some(span)) => {
                place(span.value.dso, address.wrapping_sub(span.value.bias), span.start..span.end)
            }
            (Mode::User, None) => match self.run.abi.facts().kernel.vectors.map(|page| &page.addresses) {
                Some(page) if page.contains(&address) => place(VECTORS, address - page.start, page.clone()),
                // Where there is such a page, a return probe's hit has a mode that the kernel never set.
                Some(_)
                    if self
                        .kernel_landmark()
                        .is_some_and(|(_, base)| address.wrapping_sub(base) < 64 << 20) =>
                {
                    place(KERNEL, address, 0..0)
                }
                _ => place(UNMAPPED, address, 0..0),
            },
            _ => place(UNMAPPED, address, 0..0),
        }
    }

    /// Of [`Machine::locate`], the part that each frame of each sample needs, and only for code that is no JIT's.
    #[inline(always)]
    pub fn file_offset(&mut self, pid: u32, address: u64) -> Option<(DsoId, u64)> {
        let mapping = self.tasks.find(pid, address)?.value;
        (mapping.dso != ANONYMOUS).then_some((mapping.dso, address.wrapping_sub(mapping.bias)))
    }

    /// Whether [`Machine::locate`] finds a mapping for a user's address.
    pub fn is_mapped(&mut self, pid: u32, address: u64) -> bool {
        self.tasks.find(pid, address).is_some()
            || self.run.abi.facts().kernel.vectors.is_some_and(|page| page.addresses.contains(&address))
    }

    /// Whether the recorded base of the kernel is `_text` rather than `_stext`, and its address.
    pub fn kernel_landmark(&self) -> Option<(bool, u64)> {
        let (_, address, path) = self.kernel_image.as_ref()?;
        dso::landmark_is_text(path).zip(Some(*address).filter(|&address| address != 0))
    }

    /// What perf's table says of a DSO's path.
    pub fn recorded_build_id(&self, dso: DsoId) -> Option<&[u8]> {
        self.build_ids.get(&self.dsos[dso].path.0.into()).map(|&id| self.names.get(NameId(id)))
    }

    /// It replaces whatever it overlaps: a JIT reuses addresses.
    pub fn add_function(&mut self, dso: DsoId, offsets: Range<u64>, name: &[u8]) -> Option<FrameId> {
        let frame = self.frames.add_function(dso, offsets, self.names.intern(name))?;
        if self.dsos[dso].kind.is_jit() || self.dsos[dso].unnamed == Unnamed::Generated {
            self.growth.add(garbage::JIT_FUNCTION_BYTES);
        }
        self.log(Change::Function(frame));
        Some(frame)
    }

    /// The frame for a function that has bounds and no name.
    pub fn unnamed_function(&mut self, dso: DsoId, offsets: Range<u64>) -> FrameId {
        let (frame, is_new) = self.frames.unnamed(dso, offsets);
        if is_new {
            self.log(Change::Function(frame));
        }
        frame
    }

    /// Call it when the identity of a DSO is settled, or the reason for its unnamed addresses changes.
    pub fn mark_described(&mut self, dso: DsoId) {
        self.dsos[dso].is_described = true;
        self.log(Change::Dso(dso));
    }

    /// The name to show, safe for a terminal: the function's, or else its offset.
    pub fn symbol(&self, id: FrameId) -> String {
        let frame = &self.frames[id];
        match (frame.name, frame.outer) {
            (NameId::NONE, _) if frame.end == 0 => UNNAMED_LABEL.to_owned(),
            (NameId::NONE, _) => self.address(frame.start),
            (name, None) => demangle(self.names.get(name)),
            (name, Some(_)) => demangle(self.names.get(name)) + " (inlined)",
        }
    }

    /// The same for a single address: how far into the function it is, or else its own offset.
    pub fn symbol_and_offset(&self, id: FrameId) -> String {
        match self.frames[id] {
            Frame { name: NameId::NONE, place, .. } => self.address(place),
            Frame { end: 0, .. } => self.symbol(id),
            Frame { start, place, .. } => format!("{}+{:#x}", self.symbol(id), place.wrapping_sub(start)),
        }
    }

    fn address(&self, offset: u64) -> String {
        format!("{:#01$x}", offset, 2 + 2 * self.run.abi.word_size())
    }

    /// [`Machine::symbol`] where no column tells the file.
    pub fn label(&self, id: FrameId) -> String {
        let file = Escaped(self.names.get(self.dso_of(id).label));
        match self.frames[id] {
            Frame { name: NameId::NONE, end: 0, .. } => format!("{file}+{UNNAMED_LABEL}"),
            Frame { name: NameId::NONE, start, .. } => format!("{file}+{start:#x}"),
            _ => self.symbol(id),
        }
    }

    /// A frame that stands for no code, in a DSO of the same name unless one is given.
    pub fn add_placeholder(&mut self, name: &str, dso: Option<DsoId>) -> FrameId {
        let name = self.names.intern(name.as_bytes());
        let dso = dso.unwrap_or_else(|| self.dsos.add(DsoKind::Unmapped, name, name));
        self.frames.add(Frame { dso, name, ..Frame::default() })
    }

    #[inline(always)]
    pub fn dso_of(&self, frame: FrameId) -> &Dso {
        &self.dsos[self.frames[frame].dso]
    }

    /// Writes records that bring a new machine to this one's state, so that a stream can start here.
    #[allow(dead_code, reason = "no command starts a stream late yet")]
    pub fn checkpoint(&self, emit: Emit) {
        checkpoint::write_all(self, emit)
    }

    /// From now on, remembers what it learns from other sources than records.
    pub fn log_changes(&mut self) {
        self.changes = Some(Vec::new());
    }

    fn log(&mut self, change: Change) {
        if let Some(changes) = &mut self.changes {
            changes.push(change);
        }
    }

    #[inline(always)]
    pub fn has_changes(&self) -> bool {
        matches!(&self.changes, Some(changes) if !changes.is_empty())
    }

    /// Writes records for what it has learnt since the last call.
    pub fn write_changes(&mut self, emit: Emit) {
        self.changes.iter().flatten().for_each(|change| checkpoint::write_change(self, change, emit));
        self.changes.iter_mut().for_each(Vec::clear);
    }
}
