//! Who started what: the processes as a tree, with their lives and their CPU time.

use super::filter::is_listed;
use super::{Filter, Run, Selection};
use crate::event::{Body, Note, Record, Sample};
use crate::hash::{Interner, Map};
use crate::message::Result;
use crate::sys::memory;
use crate::text::percent;

const MOST_PROCESSES: usize = 1 << 22;
/// The memory budget is looked at after this many new processes.
const BUDGET_STEP: usize = 4096;
/// Siblings that live for at least this part of the recording are merged only if their commands are equal.
const LONG_LIFE: u64 = 50;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Process {
    pid: u32,
    /// Its place in [`Processes::all`], if the fork was seen.
    parent: u32,
    /// That of one which was running before.
    parent_pid: u32,
    /// In [`Processes::texts`].
    name: u32,
    command: u32,
    /// Zero if it lies outside the recording.
    start: u64,
    end: u64,
    own: u64,
}

#[derive(Default)]
pub struct Processes {
    all: Vec<Process>,
    /// The latest of each ID.
    by_pid: Map<u64, u32>,
    texts: Interner<u8>,
    /// The one whose samples count.
    pub event: usize,
}

/// One process, or like siblings, whose times are then sums.
pub struct ProcessRow<'a> {
    pub depth: usize,
    pub count: usize,
    /// The first one's.
    pub pid: u32,
    pub name: &'a [u8],
    /// With NULs between its words. Empty unless it is known, and the same for all.
    pub command: &'a [u8],
    /// The earliest, from the recording's start; `None` if that came later.
    pub start: Option<u64>,
    /// Within the recording.
    pub life: u64,
    /// Whether the recording holds each one's start and end.
    pub is_whole: bool,
    pub own: u64,
    pub with_descendants: u64,
}

impl Processes {
    fn add(&mut self, process: Process) -> usize {
        self.by_pid.insert(process.pid.into(), self.all.len() as u32);
        self.all.push(process);
        self.all.len() - 1
    }

    fn find(&mut self, pid: u32) -> usize {
        self.by_pid.get(&pid.into()).map(|&index| index as usize).unwrap_or_else(|| {
            let empty = self.texts.intern(b"");
            self.add(Process {
                pid,
                parent: NONE,
                parent_pid: NONE,
                name: empty,
                command: empty,
                start: 0,
                end: 0,
                own: 0,
            })
        })
    }

    /// Takes every record but samples, after `run` has.
    pub(super) fn see(&mut self, record: &Record, run: &Run) -> Result<()> {
        let (time, count) = (record.time, self.all.len());
        match record.body {
            Body::Attr { .. } => {
                self.event = run.events.iter().position(|event| event.attr.counts_cpu_work()).unwrap_or(0)
            }
            // perf makes up such a record, without a time, for each process that is running already.
            Body::Fork { task, copies_maps } if task.pid == task.tid && (time == 0 || !copies_maps) => {
                let index = self.find(task.pid);
                self.all[index].parent_pid = task.parent_pid;
            }
            Body::Fork { task, .. } if task.pid == task.tid => {
                let (parent, command) = (self.find(task.parent_pid), self.texts.intern(b""));
                let (pid, name) = (task.pid, self.all[parent].name);
                let parent = parent as u32;
                let process =
                    Process { pid, parent, parent_pid: NONE, name, command, start: time, end: 0, own: 0 };
                // What is read from `/proc` can overtake the record of the fork.
                match self.by_pid.get(&pid.into()).map(|&index| &mut self.all[index as usize]) {
                    Some(early @ Process { parent: NONE, end: 0, own: 0, .. }) => *early = process,
                    _ => _ = self.add(process),
                }
            }
            Body::Comm { pid, tid, name, is_exec } if pid == tid => {
                let (index, name, empty) = (self.find(pid), self.texts.intern(name), self.texts.intern(b""));
                let process = &mut self.all[index];
                // A recorder's command is there before the recording, but not as that program.
                if is_exec && process.start == 0 && process.name != name {
                    process.start = time;
                }
                if is_exec {
                    (process.command, process.end) = (empty, 0);
                }
                process.name = name;
            }
            // A process lives until the last of its threads ends, which need not be the first.
            Body::Exit(task) => {
                let index = self.find(task.pid);
                if task.pid == task.tid || self.all[index].end != 0 {
                    self.all[index].end = time;
                }
            }
            Body::Note(Note::Process { pid, parent_pid, command }) => {
                let (index, command) = (self.find(pid), self.texts.intern(command));
                let process = &mut self.all[index];
                (process.command, process.parent_pid) = (command, process.parent_pid.min(parent_pid));
            }
            _ => {}
        }
        let is_step = self.all.len() / BUDGET_STEP != count / BUDGET_STEP;
        if is_step && (count >= MOST_PROCESSES - 2 || !memory::has_room(2 * size_of_val(&self.all[..]))) {
            return Err(failure!(
                "a tree of over {count} processes is too large: the limit is {MOST_PROCESSES}, or what memory allows\nRecord for less time, or report on a PC."
            ));
        }
        Ok(())
    }

    /// `name` is what the machine calls the sample's process.
    pub(super) fn count(&mut self, sample: &Sample, name: &[u8], weight: u64) {
        if sample.event == self.event {
            let index = self.find(sample.pid);
            if self.texts.get(self.all[index].name).is_empty() {
                self.all[index].name = self.texts.intern(name);
            }
            self.all[index].own = self.all[index].own.saturating_add(weight);
        }
    }

    pub fn weight(&self) -> u64 {
        self.all.iter().fold(0, |sum, process| sum.saturating_add(process.own))
    }

    /// Each process's parent, which never is its own descendant.
    fn parents(&self) -> Vec<u32> {
        let mut before = Map::<u64, u32>::default();
        for (process, index) in self.all.iter().zip(0..).filter(|(process, _)| process.parent == NONE) {
            before.insert(process.pid.into(), index);
        }
        let parent = |process: &Process| match process.parent {
            // The kernel names the idle task as the parent of those that have none.
            NONE if process.parent_pid != 0 => {
                before.get(&process.parent_pid.into()).copied().unwrap_or(NONE)
            }
            parent => parent,
        };
        let mut parents: Vec<u32> = self.all.iter().map(parent).collect();
        let mut reached_from = vec![NONE; parents.len()];
        for start in 0..parents.len() as u32 {
            let mut at = start as usize;
            while reached_from[at] == NONE && parents[at] != NONE {
                reached_from[at] = start;
                at = parents[at] as usize;
            }
            if reached_from[at] == start {
                parents[at] = NONE;
            }
        }
        parents
    }

    /// Gives the rows from the top down. `total` is what shares are of.
    pub fn for_each_row(
        &self,
        selection: &Selection,
        filter: &Filter,
        total: u64,
        each: &mut dyn FnMut(ProcessRow) -> std::io::Result<()>,
    ) -> std::io::Result<()> {
        let tree = Tree::new(self, selection, filter);
        let (first, last) = selection.span().into_inner();
        let mut pending = Vec::new();
        tree.push_groups(&tree.roots, 0, &mut pending);
        while let Some((depth, group)) = pending.pop() {
            let one = &self.all[group[0] as usize];
            let mut row = ProcessRow {
                depth,
                count: group.len(),
                pid: one.pid,
                name: self.texts.get(one.name),
                command: self.texts.get(one.command),
                start: Some(u64::MAX),
                life: 0,
                is_whole: true,
                own: 0,
                with_descendants: 0,
            };
            let mut children = Vec::new();
            for &index in &group {
                let process = &self.all[index as usize];
                row.start = row.start.min((process.start != 0).then(|| process.start.saturating_sub(first)));
                row.life = row.life.saturating_add(tree.life(process));
                row.is_whole &= process.start != 0 && process.end != 0;
                row.own = row.own.saturating_add(process.own);
                row.with_descendants = row.with_descendants.saturating_add(tree.totals[index as usize]);
                row.command = if process.command == one.command { row.command } else { b"" };
                children.extend_from_slice(&tree.children[index as usize]);
            }
            let shares = [percent(row.with_descendants, total, 0), percent(row.life, last - first, 0)];
            if shares.iter().any(|share| share.value >= filter.least_share) {
                each(row)?;
                tree.push_groups(&children, depth + 1, &mut pending);
            }
        }
        Ok(())
    }
}

/// The processes that are shown. Its vectors go by their places.
struct Tree<'a> {
    processes: &'a Processes,
    selection: &'a Selection,
    roots: Vec<u32>,
    children: Vec<Vec<u32>>,
    totals: Vec<u64>,
}

impl<'a> Tree<'a> {
    fn new(processes: &'a Processes, selection: &'a Selection, filter: &Filter) -> Tree<'a> {
        let (all, parents) = (&processes.all, processes.parents());
        let mut tree = Tree {
            processes,
            selection,
            roots: Vec::new(),
            children: Vec::new(),
            totals: vec![0; all.len()],
        };
        tree.children.resize_with(all.len(), Vec::new);
        let mut downwards = Vec::new();
        for (&parent, index) in parents.iter().zip(0..) {
            tree.children.get_mut(parent as usize).unwrap_or(&mut downwards).push(index);
        }
        let mut is_chosen = vec![false; all.len()];
        for next in 0..all.len() {
            let index = downwards[next] as usize;
            let is_below_chosen = is_chosen.get(parents[index] as usize) == Some(&true);
            is_chosen[index] = is_below_chosen
                || (filter.comms.is_empty()
                    || is_listed(&filter.comms, processes.texts.get(all[index].name)))
                    && (filter.pids.is_empty() || filter.pids.contains(&(all[index].pid as i32)));
            if is_chosen[index] && !is_below_chosen {
                tree.roots.push(index as u32);
            }
            downwards.extend_from_slice(&tree.children[index]);
        }
        // One that was there all along and did nothing is shown only as an ancestor.
        let mut is_shown = vec![false; all.len()];
        for index in downwards.into_iter().rev().map(|index| index as usize) {
            let process = &all[index];
            tree.children[index].retain(|&child| is_shown[child as usize]);
            let below = tree.children[index].iter().map(|&child| tree.totals[child as usize]);
            tree.totals[index] = below.fold(process.own, u64::saturating_add);
            is_shown[index] = process.own != 0
                || !tree.children[index].is_empty()
                || process.start != 0 && selection.overlap(tree.lifetime(process)).is_some();
        }
        tree.roots.retain(|&root| is_shown[root as usize]);
        tree
    }

    fn lifetime(&self, process: &Process) -> std::ops::RangeInclusive<u64> {
        let (first, last) = self.selection.span().into_inner();
        process.start.max(first)..=if process.end == 0 { last } else { process.end }
    }

    fn life(&self, process: &Process) -> u64 {
        let (start, end) = self.lifetime(process).into_inner();
        end.saturating_sub(start)
    }

    /// Merges like siblings, and pushes the groups so that the earliest is popped first.
    fn push_groups(&self, siblings: &[u32], depth: usize, pending: &mut Vec<(usize, Vec<u32>)>) {
        let (first, last) = self.selection.span().into_inner();
        let mut by_start =
            siblings.iter().map(|&index| (self.processes.all[index as usize].start, index.into())).collect();
        crate::sort::sort_pairs(&mut by_start);
        let (mut kinds, base) = (Interner::<u32>::default(), pending.len());
        for (_, index) in by_start {
            let index = index as usize;
            let process = &self.processes.all[index];
            let is_long = self.life(process) >= (last - first) / LONG_LIFE;
            let is_known = !self.processes.texts.get(process.command).is_empty();
            let group = base
                + kinds.intern(&[process.name, if is_long && is_known { process.command } else { NONE }])
                    as usize;
            if group == pending.len() {
                pending.push((depth, Vec::new()));
            }
            pending[group].1.push(index as u32);
        }
        pending[base..].reverse();
    }
}
