//! Groups a profile's entries into rows by the sort keys.

use super::profile::Thread;
use super::{Filter, Profiler};
use crate::event::{EntryId, FrameId, NameId};
use crate::hash::Interner;
use crate::machine::Machine;
use crate::sort::by_falling;
use crate::text::{escape, percent, Decimal};

/// In characters. A row keeps no more of a cell than this, since many rows can share one huge name.
pub const WIDEST_CELL: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum SortKey {
    Comm,
    Pid,
    Tid,
    Cpu,
    Dso,
    Symbol,
    SymbolOffset,
    SourceLine,
    #[cfg(feature = "waits")]
    Waker,
}

/// Each key's name and its column's title, in the order of the variants.
const SORT_KEYS: &[(SortKey, &str, &str)] = &[
    (SortKey::Comm, "comm", "Command"),
    (SortKey::Pid, "pid", "Pid:Command"),
    (SortKey::Tid, "tid", "Tid:Command"),
    (SortKey::Cpu, "cpu", "CPU"),
    (SortKey::Dso, "dso", "Shared Object"),
    (SortKey::Symbol, "sym", "Symbol"),
    (SortKey::SymbolOffset, "symoff", "Symbol Offset"),
    (SortKey::SourceLine, "srcline", "Source:Line"),
    #[cfg(feature = "waits")]
    (SortKey::Waker, "waker", "Woken by"),
];

impl SortKey {
    pub const DEFAULT: [SortKey; 3] = [SortKey::Comm, SortKey::Dso, SortKey::Symbol];

    pub fn from_name(name: &str) -> Option<SortKey> {
        SORT_KEYS.iter().find(|key| key.1 == if name == "symbol" { "sym" } else { name }).map(|key| key.0)
    }

    pub fn title(self) -> &'static str {
        SORT_KEYS[self as usize].2
    }

    #[cfg(feature = "explore")]
    pub fn name(self) -> &'static str {
        SORT_KEYS[self as usize].1
    }
}

/// Where a row stands in an entry's stack: the entry, and its innermost and outermost place there.
pub(super) type Member = (EntryId, u16, u16);

#[derive(Default)]
pub struct Row {
    /// One entry and frame of the row, from which its cells are made.
    entry: EntryId,
    frame: FrameId,
    pub own: u64,
    pub with_children: u64,
    pub samples: u64,
    /// One more than the index of its last member.
    last_member: u32,
    /// One for each key, safe to print.
    pub cells: Vec<String>,
}

pub struct Table<'a> {
    pub profiler: &'a Profiler,
    pub keys: &'a [SortKey],
    /// Whether rows are also counted where they are callers.
    pub has_children: bool,
    pub total: u64,
    /// Whether the weights are nanoseconds that can be shown as such.
    pub has_seconds: bool,
    /// Or bytes.
    pub has_bytes: bool,
    /// Largest first.
    pub rows: Vec<Row>,
    /// What tells functions apart: a path, a name and an offset. Empty while each frame is one of its own.
    functions: Interner<u32>,
    /// By frame, one more than its number there.
    function_of_frame: Vec<u32>,
    has_twin_frames: bool,
    /// Scratch space for [`super::Branch::children`].
    pub(super) branch_of_function: Vec<u32>,
    /// Those of all rows, each with the link to the one before it in its row.
    members: Vec<(Member, u32)>,
}

/// A power of two, or zero, that the `most` largest weights reach. It saves sorting the many small ones.
fn floor_of_largest(weights: &mut dyn Iterator<Item = u64>, most: usize) -> u64 {
    let (mut by_zeros, mut reached) = ([0; 65], 0);
    weights.for_each(|weight| by_zeros[weight.leading_zeros() as usize] += 1);
    let zeros = by_zeros.iter().position(|count| {
        reached += count;
        reached >= most
    });
    zeros.and_then(|zeros| (1u64 << 63).checked_shr(zeros as u32)).unwrap_or(0)
}

impl<'a> Table<'a> {
    /// Of one event's entries. Only the first `most` rows that pass the filter are named.
    pub fn new(
        profiler: &'a Profiler,
        entries: &[EntryId],
        keys: &'a [SortKey],
        has_children: bool,
        filter: &Filter,
        most: usize,
    ) -> Table<'a> {
        let machine = profiler.machine();
        let mut table = Table {
            profiler,
            keys,
            has_children,
            total: 0,
            has_seconds: entries
                .first()
                .is_some_and(|&first| profiler.has_seconds(profiler.profile.entry(first).thread.event)),
            has_bytes: entries
                .first()
                .is_some_and(|&first| profiler.run().has_bytes(profiler.profile.entry(first).thread.event)),
            rows: Vec::new(),
            functions: Interner::default(),
            function_of_frame: Vec::new(),
            branch_of_function: Vec::new(),
            has_twin_frames: machine.dsos.has_twins()
                || machine.frames.has_twins()
                || profiler.resolver.detail().needs_dwarf(),
            members: Vec::with_capacity(entries.len()),
        };
        #[cfg(feature = "explore")]
        if let (Some(selection), Some(&first)) = (&profiler.selection, entries.first()) {
            table.total = selection.weight_elsewhere(profiler.profile.entry(first).thread.event);
        }
        let mut rows = table.group(entries, filter);
        let weight = |row: &Row| if has_children { row.with_children } else { row.own };
        if filter.text.is_empty() && most < rows.len() {
            let least = floor_of_largest(&mut rows.iter().map(weight), most);
            rows.retain(|row| weight(row) >= least);
        }
        for index in by_falling(&mut rows.iter().map(weight)) {
            if table.rows.len() == most
                || percent(weight(&rows[index]), table.total, 0).value < filter.least_share
                || weight(&rows[index]) < filter.least_weight()
            {
                break;
            }
            let mut row = std::mem::take(&mut rows[index]);
            row.cells = keys.iter().map(|&key| table.cell(key, &row)).collect();
            if row.cells.iter().any(|cell| filter.takes_cell(cell)) {
                for cell in row.cells.iter_mut().filter(|cell| cell.len() > WIDEST_CELL) {
                    *cell = format!("{cell:.WIDEST_CELL$}");
                }
                table.rows.push(row);
            }
        }
        table
    }

    /// In percent of the event's whole weight.
    pub fn share(&self, weight: u64) -> Decimal {
        percent(weight, self.total, 2)
    }

    /// A number that all frames of one function share, whatever their line or mapping.
    #[cfg_attr(board_build, optimize(speed))]
    pub(super) fn function_of(&mut self, id: FrameId) -> u32 {
        if !self.has_twin_frames {
            return id.0;
        }
        let machine = self.profiler.machine();
        if self.function_of_frame.is_empty() {
            self.function_of_frame = vec![0; machine.frames.count()];
        }
        if self.function_of_frame[id] == 0 {
            let frame = &machine.frames[id];
            let start = if frame.outer.is_some() { u64::MAX } else { frame.start };
            let key = [machine.dso_of(id).path.0, frame.name.0, start as u32, (start >> 32) as u32];
            self.function_of_frame[id] = 1 + self.functions.intern(&key);
        }
        self.function_of_frame[id] - 1
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn group(&mut self, entries: &[EntryId], filter: &Filter) -> Vec<Row> {
        let (profile, machine) = (&self.profiler.profile, self.profiler.machine());
        let expected = entries.len().min(2 * machine.frames.count());
        let (mut row_keys, mut rows) =
            (Interner::<u32>::with_room(expected), Vec::<Row>::with_capacity(expected));
        let mut key = vec![0; 2 * self.keys.len()];
        let takes_all = filter.takes_all();
        for &index in entries {
            let entry = profile.entry(index);
            self.total = self.total.saturating_add(entry.sum.weight);
            for place in 0..if self.has_children { entry.depth().min(u16::MAX.into()) as u16 } else { 1 } {
                let frame = entry.frame(place.into());
                if !takes_all && !filter.takes(machine, &entry.thread, frame) {
                    continue;
                }
                for column in 0..self.keys.len() {
                    (key[2 * column], key[2 * column + 1]) = match self.keys[column] {
                        SortKey::Comm => (entry.thread.comm.0, 0),
                        SortKey::Pid => (entry.thread.pid, entry.thread.process_comm.0),
                        SortKey::Tid => (entry.thread.tid, entry.thread.comm.0),
                        SortKey::Cpu => (entry.thread.cpu, 0),
                        SortKey::Dso => (machine.dso_of(frame).label.0, 0),
                        SortKey::Symbol => (self.function_of(frame), 0),
                        SortKey::SymbolOffset => {
                            let place = machine.frames[frame].place;
                            (self.function_of(frame), (place ^ place >> 32) as u32)
                        }
                        SortKey::SourceLine => (machine.frames[frame].line.0, 0),
                        #[cfg(feature = "waits")]
                        SortKey::Waker => (entry.thread.waker.0, 0),
                    };
                }
                let row = row_keys.intern(&key) as usize;
                if row == rows.len() {
                    rows.push(Row { entry: index, frame, ..Row::default() });
                }
                let row = &mut rows[row];
                match self.members.get_mut((row.last_member as usize).wrapping_sub(1)) {
                    // A recursive function counts once.
                    Some((member, _)) if member.0 == index => member.2 = place,
                    _ => {
                        row.with_children = row.with_children.saturating_add(entry.sum.weight);
                        self.members.push(((index, place, place), row.last_member));
                        row.last_member = self.members.len() as u32;
                    }
                }
                if place == 0 {
                    row.own = row.own.saturating_add(entry.sum.weight);
                    row.samples += entry.sum.samples;
                }
            }
        }
        rows
    }

    /// In the order of their entries.
    pub(super) fn members(&self, row: &Row) -> Vec<Member> {
        let (mut members, mut link) = (Vec::new(), row.last_member);
        while let Some(&(member, before)) = self.members.get((link as usize).wrapping_sub(1)) {
            members.push(member);
            link = before;
        }
        members.reverse();
        members
    }

    /// The process and the file that most of a row's weight is in. Rows with IDs lead to that one process.
    #[cfg(feature = "explore")]
    pub fn zooms(&self, row: &Row) -> Option<[super::Zoom; 2]> {
        use super::Zoom;
        let (profile, machine) = (&self.profiler.profile, self.profiler.machine());
        let (entry, place, _) =
            self.members(row).into_iter().max_by_key(|member| profile.entry(member.0).sum.weight)?;
        let entry = profile.entry(entry);
        let process = match self.keys.iter().any(|key| matches!(key, SortKey::Pid | SortKey::Tid)) {
            true => Zoom::Pid(entry.thread.pid),
            false => Zoom::Process(machine.tasks.comm(entry.thread.process_comm).to_vec()),
        };
        Some([
            process,
            Zoom::Dso(machine.names.get(machine.dso_of(entry.frame(place.into())).label).to_vec()),
        ])
    }

    /// Whole, however long.
    pub fn cell(&self, key: SortKey, row: &Row) -> String {
        key.cell(self.profiler.machine(), &self.profiler.profile.entry(row.entry).thread, row.frame)
    }
}

impl SortKey {
    pub(super) fn cell(self, machine: &Machine, thread: &Thread, id: FrameId) -> String {
        let frame = &machine.frames[id];
        let (name, comm) = (|name| escape(machine.names.get(name)), |comm| escape(machine.tasks.comm(comm)));
        match self {
            SortKey::Comm => comm(thread.comm),
            SortKey::Pid => format!("{:7}:{}", thread.pid as i32, comm(thread.process_comm)),
            SortKey::Tid => format!("{:7}:{}", thread.tid as i32, comm(thread.comm)),
            SortKey::Cpu if thread.cpu != u32::MAX && machine.run.knows_cpu(thread.event) => {
                format!("{:03}", thread.cpu)
            }
            SortKey::Cpu => "any".to_owned(),
            SortKey::Dso => name(machine.dsos[frame.dso].label),
            SortKey::Symbol | SortKey::SymbolOffset => format!(
                "[{}] {}",
                if machine.dsos[frame.dso].is_kernel() { 'k' } else { '.' },
                if self == SortKey::Symbol { machine.symbol(id) } else { machine.symbol_and_offset(id) }
            ),
            SortKey::SourceLine if frame.line == NameId::NONE => "??:0".to_owned(),
            SortKey::SourceLine => name(frame.line),
            #[cfg(feature = "waits")]
            SortKey::Waker => comm(thread.waker),
        }
    }
}
