//! Which of a profile's rows are shown. Their shares stay those of the whole.

use super::profile::{Entry, Thread, ThreadKeys};
#[cfg(feature = "explore")]
use super::symbols::Symbols;
use super::SortKey;
use crate::event::{DsoId, FrameId};
use crate::machine::Machine;

#[derive(Default)]
pub struct Filter {
    /// Those of threads or of their processes.
    pub comms: Vec<Vec<u8>>,
    pub dsos: Vec<Vec<u8>>,
    /// Part of any column, in either case.
    pub text: Vec<u8>,
    /// In millionths of a percent.
    pub least_share: u64,
    #[cfg(feature = "memory")]
    pub least_weight: u64,
    #[cfg(feature = "explore")]
    pub symbols: Symbols,
    #[cfg(feature = "explore")]
    pub pids: Vec<i32>,
    #[cfg(feature = "explore")]
    pub tids: Vec<i32>,
    #[cfg(feature = "explore")]
    pub zooms: Vec<Zoom>,
}

/// What `top` has zoomed into. The names are exact.
#[cfg(feature = "explore")]
#[derive(Clone, PartialEq)]
pub enum Zoom {
    Pid(u32),
    /// Every process of this name.
    Process(Vec<u8>),
    Dso(Vec<u8>),
}

/// Brackets alone make no pattern, since names such as `[kernel]` have them.
pub(super) fn is_listed(list: &[Vec<u8>], name: &[u8]) -> bool {
    let is_pattern =
        |listed: &[u8]| cfg!(feature = "explore") && listed.iter().any(|byte| b"*?".contains(byte));
    list.iter().any(|listed| listed == name || is_pattern(listed) && crate::glob::glob_matches(listed, name))
}

impl Filter {
    /// A row with less is left out.
    pub fn least_weight(&self) -> u64 {
        #[cfg(feature = "memory")]
        return self.least_weight;
        #[cfg(not(feature = "memory"))]
        0
    }

    /// What a profile must keep apart, for rows with these keys and for this filter.
    pub fn thread_keys(&self, keys: &[SortKey]) -> ThreadKeys {
        let needed = ThreadKeys {
            pid: keys.contains(&SortKey::Pid),
            tid: keys.contains(&SortKey::Tid),
            cpu: keys.contains(&SortKey::Cpu),
            process_comm: cfg!(feature = "explore") && !self.comms.is_empty(),
        };
        #[cfg(feature = "explore")]
        let needed = ThreadKeys {
            pid: needed.pid || !self.pids.is_empty(),
            tid: needed.tid || !self.tids.is_empty(),
            ..needed
        };
        needed
    }

    /// Whether each thread and frame passes.
    pub(super) fn takes_all(&self) -> bool {
        #[cfg(feature = "explore")]
        if !(self.symbols.is_empty() && self.pids.is_empty() && self.tids.is_empty() && self.zooms.is_empty())
        {
            return false;
        }
        self.comms.is_empty() && self.dsos.is_empty()
    }

    pub(super) fn takes_leaf(&self, machine: &Machine, entry: &Entry) -> bool {
        self.takes(machine, &entry.thread, entry.frame(0))
    }

    pub(super) fn takes(&self, machine: &Machine, thread: &Thread, frame: FrameId) -> bool {
        #[cfg(feature = "explore")]
        if !self.symbols.is_empty() && !self.symbols.has(machine, frame) {
            return false;
        }
        self.takes_place(machine, thread, machine.frames[frame].dso)
    }

    /// The part of [`Filter::takes`] that needs no function's name.
    pub(super) fn takes_place(&self, machine: &Machine, thread: &Thread, dso: DsoId) -> bool {
        let (label, path) =
            (machine.names.get(machine.dsos[dso].label), machine.names.get(machine.dsos[dso].path));
        #[cfg(feature = "explore")]
        if self.zooms.iter().any(|zoom| matches!(zoom, Zoom::Dso(name) if name != label)) {
            return false;
        }
        self.takes_thread(machine, thread)
            && (self.dsos.is_empty() || is_listed(&self.dsos, label) || is_listed(&self.dsos, path))
    }

    pub(super) fn takes_thread(&self, machine: &Machine, thread: &Thread) -> bool {
        let process = machine.tasks.comm(thread.process_comm);
        #[cfg(feature = "explore")]
        {
            let lists = |ids: &[i32], id: u32| ids.is_empty() || ids.contains(&(id as i32));
            let is_inside = |zoom: &Zoom| match zoom {
                Zoom::Pid(pid) => *pid == thread.pid,
                Zoom::Process(name) => name == process,
                Zoom::Dso(_) => true,
            };
            if !(lists(&self.pids, thread.pid)
                && lists(&self.tids, thread.tid)
                && self.zooms.iter().all(is_inside))
            {
                return false;
            }
        }
        self.comms.is_empty()
            || is_listed(&self.comms, machine.tasks.comm(thread.comm))
            || cfg!(feature = "explore") && is_listed(&self.comms, process)
    }

    pub(super) fn takes_cell(&self, cell: &str) -> bool {
        self.text.is_empty()
            || cell.as_bytes().windows(self.text.len()).any(|part| part.eq_ignore_ascii_case(&self.text))
    }
}
