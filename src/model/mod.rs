//! The profiled machine as its records describe it: processes and their maps over time. Here a
//! sample becomes named frames.

mod cache;
mod dso;
mod frames;
mod gap;
mod garbage;
mod idle;
mod jit;
mod kernel;
#[cfg(feature = "pc")]
mod lines;
mod loader;
mod processes;
mod stack;
#[cfg(test)]
mod tests;

pub use dso::{Dso, DsoId, Kind};
pub use frames::{Frame, FrameId};
pub use gap::Gap;
pub use processes::{CommId, Context};
pub use stack::Stack;

use crate::arch::{Abi, Endian};
use crate::event::attr::{field, kind};

use crate::event::tracepoint::TracingData;
use crate::event::{fact, Attr, Body, Facts, Note, Record, Status};
use crate::files::{self, ClockHistory, Finder};
use crate::hash::{Interner, Map};
use crate::text::escape;
use std::path::PathBuf;

/// An index into [`Model::names`].
pub type NameId = u32;
/// The empty name.
pub const NO_NAME: NameId = 0;

/// Where names may come from, beyond the recording or the running machine.
#[derive(Default)]
pub struct Sources {
    pub sysroots: Vec<PathBuf>,
    pub vmlinux: Option<PathBuf>,
    pub kallsyms: Option<PathBuf>,
}

/// How much more than its function is to be known of an address.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    pub lines: bool,
    pub inlines: bool,
}

pub struct Event {
    pub attr: Attr,
    pub name: String,
}

/// What the model has learnt from the running machine, and a recording must be told.
pub enum News {
    File(DsoId),
    Function(FrameId),
    /// The file with this number.
    Forgotten(u32),
    Module {
        start: u64,
        end: u64,
        dso: DsoId,
    },
}

pub struct Model {
    pub facts: Facts,
    pub arch: Abi,
    pub endian: Endian,
    pub events: Vec<Event>,
    pub tracing: Option<TracingData>,
    pub first_status: Option<Status>,
    pub status: Option<Status>,
    /// As the target gave them: not demangled, and not safe to print.
    pub names: Interner<u8>,
    pub dsos: Vec<Dso>,
    pub frames: Vec<Frame>,
    /// Frames that were forgotten, whose numbers are given out again.
    spare_frames: Vec<FrameId>,
    spare_dsos: Vec<DsoId>,
    /// The number of the next DSO.
    next_number: u32,
    growth: garbage::Growth,
    /// Whether two frames may be one function of one path.
    pub has_twin_frames: bool,
    /// By name.
    is_dso_path: Vec<bool>,
    pub idle: idle::IdleClock,

    pub was_thinned: bool,
    pub detail: Detail,
    /// Collected only if it is `Some`.
    pub news: Option<Vec<News>>,
    /// Whether the records come from this machine, as it runs.
    is_live: bool,
    /// Whether the recording is eprof's, which numbers its files.
    is_ours: bool,
    is_unwound: bool,
    lost: [u64; 2],
    finder: Finder,
    clock: ClockHistory,
    pub processes: processes::Processes,
    kernel: kernel::Kernel,
    /// What tells files apart. In our recordings a file's number does, and takes the place of a key's.
    dso_keys: Interner<u32>,
    dso_by_key: Map<u64, DsoId>,
    /// perf's table of build IDs, by path.
    build_ids: Map<u64, u32>,
    jits: Vec<jit::Jit>,
    cache: cache::Cache,
    unwinding: stack::Unwinding,
}

impl Model {
    pub fn new(sources: Sources, endian: Endian, is_live: bool) -> Model {
        let mut model = Model {
            facts: Facts::default(),
            arch: Abi::UNKNOWN,
            endian,
            events: Vec::new(),
            tracing: None,
            first_status: None,
            status: None,
            names: Interner::default(),
            dsos: Vec::new(),
            frames: Vec::new(),
            spare_frames: Vec::new(),
            spare_dsos: Vec::new(),
            next_number: 0,
            growth: garbage::Growth::default(),
            has_twin_frames: false,
            is_dso_path: Vec::new(),
            idle: idle::IdleClock::default(),

            was_thinned: false,
            detail: Detail::default(),
            news: None,
            is_live,
            is_ours: false,
            is_unwound: false,
            lost: [0; 2],
            finder: Finder::new(sources.sysroots),
            clock: ClockHistory::default(),
            processes: processes::Processes::default(),
            kernel: kernel::Kernel::new(sources.vmlinux, sources.kallsyms),
            dso_keys: Interner::default(),
            dso_by_key: Map::default(),
            build_ids: Map::default(),
            jits: Vec::new(),
            cache: cache::Cache::default(),
            unwinding: stack::Unwinding::default(),
        };
        model.names.intern(b"");
        model.add_fixed_dsos();
        model
    }

    /// Newer perf states its losses a second time when it ends.
    pub fn lost(&self) -> u64 {
        match self.is_ours {
            true => self.lost[0].saturating_add(self.lost[1]),
            false => self.lost[0].max(self.lost[1]),
        }
    }

    /// eprof leaves the CPU out only where it can be no other than the first.
    pub fn knows_cpu(&self, event: usize) -> bool {
        self.is_ours || self.events[event].attr.samples(field::CPU)
    }

    /// Takes in everything but samples.
    pub fn apply(&mut self, record: &Record) {
        match record.body {
            Body::Mmap(ref map) => _ = self.map(map, record.time),
            Body::Comm { pid, tid, name, is_exec } => {
                let comm = self.processes.comm_id(name);
                self.processes.rename(pid, tid, comm, is_exec);
            }
            Body::Fork { task, copies_maps } => self.processes.fork(task, copies_maps),
            Body::Exit(task) => self.processes.exit(task.tid),
            Body::Lost(count) => {
                self.lost[0] = self.lost[0].saturating_add(count);
                self.idle.lose(count);
            }
            Body::LostSamples(count) => self.lost[1] = self.lost[1].saturating_add(count),
            Body::Attr { attr, .. } => {
                if attr.samples(field::READ)
                    && !self.events.iter().any(|event| event.attr.samples(field::READ))
                {
                    note!("the counters that are read in each sample are not shown: samples weigh by their own event's period");
                }
                self.idle.offer(
                    self.events.len(),
                    &attr,
                    self.facts.get(fact::WHOLE_CPUS).parse().unwrap_or(0),
                );
                self.events.push(Event { name: attr.name(), attr });
            }
            Body::EventName { event, name } => self.name_event(event, name),
            Body::Fact { key, value } => {
                self.facts.set(key, value);
                self.arch = Abi::from_uname(self.facts.get(fact::ARCH).as_bytes(), self.endian);
            }
            // Our own notes say the same of each file, not just of each path.
            Body::BuildId { .. } if self.is_ours => {}
            Body::BuildId { path, build_id, .. } => {
                let (path, build_id) = (self.names.intern(path).into(), self.names.intern(build_id));
                // Two builds ran under one path, and no record says which is which: match neither.
                if self.build_ids.insert(path, build_id).is_some_and(|earlier| earlier != build_id) {
                    self.build_ids.insert(path, self.names.intern(b"?"));
                }
            }
            Body::TracingData(bytes) => {
                self.tracing = TracingData::parse(bytes);
                for event in self.events.iter_mut().filter(|event| event.attr.kind == kind::TRACEPOINT) {
                    if let Some(format) =
                        self.tracing.as_ref().and_then(|tracing| tracing.format(event.attr.config))
                    {
                        event.name = format.full_name();
                    }
                }
            }
            Body::Note(Note::Facts(text)) => {
                self.facts.read(text);
                self.is_ours = true;
                self.is_unwound = !self.facts.get(fact::UNWOUND).is_empty();
                self.arch = Abi::from_uname(self.facts.get(fact::ARCH).as_bytes(), self.endian);
            }
            Body::Note(Note::Status(status)) => {
                (self.first_status, self.status) = (self.first_status.or(Some(status)), Some(status));
                self.idle.settle(status.elapsed);
            }
            Body::Note(Note::Thinning(one_in)) => self.was_thinned |= one_in > 1,
            Body::Note(ref note) => self.read_file_note(note),
            Body::Sample(_) | Body::Other => {}
        }
    }

    /// On the running machine, catches up with what changes without a record: modules and JIT maps.
    /// It belongs before each batch of samples.
    pub fn refresh(&mut self) {
        self.clock.observe();
        // The unwinder remembers what it could not read.
        if files::take_failed_reopening() {
            self.unwinding.forget_code();
        }
        self.refresh_modules();
        self.refresh_jits();
    }

    fn name_event(&mut self, event: usize, name: &[u8]) {
        if let Some(event) = self.events.get_mut(event).filter(|_| !name.is_empty()) {
            event.name = escape(name);
        }
    }

    fn tell(&mut self, news: News) {
        if let Some(all) = &mut self.news {
            all.push(news);
        }
    }
}
