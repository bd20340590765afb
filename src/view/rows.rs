//! Groups a profile's entries into rows by the sort keys, and lays the rows out as perf does.

use super::profile::{Entry, Profile, ThreadKeys};
use crate::hash::Interner;
use crate::model::{CommId, DsoId, FrameId, Model, NO_NAME};
use crate::text::{escape, find, percent};
use std::fmt::Write;

/// In characters. A row keeps no more of a cell than this, since many rows can share one huge name.
const WIDEST_COLUMN: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum SortKey {
    Comm,
    Pid,
    Tid,
    Cpu,
    Dso,
    Symbol,
    SourceLine,
}

/// Each key's name and its column's title, in the order of the variants.
const SORT_KEYS: [(SortKey, &str, &str); 7] = [
    (SortKey::Comm, "comm", "Command"),
    (SortKey::Pid, "pid", "Pid:Command"),
    (SortKey::Tid, "tid", "Tid:Command"),
    (SortKey::Cpu, "cpu", "CPU"),
    (SortKey::Dso, "dso", "Shared Object"),
    (SortKey::Symbol, "sym", "Symbol"),
    (SortKey::SourceLine, "srcline", "Source:Line"),
];

impl SortKey {
    pub const DEFAULT: [SortKey; 3] = [SortKey::Comm, SortKey::Dso, SortKey::Symbol];

    pub fn from_name(name: &str) -> Option<SortKey> {
        SORT_KEYS.iter().find(|key| key.1 == if name == "symbol" { "sym" } else { name }).map(|key| key.0)
    }

    fn title(self) -> &'static str {
        SORT_KEYS[self as usize].2
    }

    pub fn thread_keys(keys: &[SortKey]) -> ThreadKeys {
        ThreadKeys {
            pid: keys.contains(&SortKey::Pid),
            tid: keys.contains(&SortKey::Tid),
            cpu: keys.contains(&SortKey::Cpu),
        }
    }
}

/// Which rows are shown. Their shares stay those of the whole.
#[derive(Default)]
pub struct Filter {
    pub comms: Vec<Vec<u8>>,
    pub dsos: Vec<Vec<u8>>,
    /// Part of any column.
    pub text: Vec<u8>,
    /// In millionths of a percent.
    pub least_share: u64,
}

impl Filter {
    pub fn takes_leaf(&self, model: &Model, entry: &Entry) -> bool {
        self.takes(model, entry.comm, model.frame(entry.frames[0]).dso)
    }

    pub fn takes(&self, model: &Model, comm: CommId, dso: DsoId) -> bool {
        let dso = model.dso(dso);
        let lists =
            |list: &[Vec<u8>], name: &[u8]| list.is_empty() || list.iter().any(|listed| listed == name);
        lists(&self.comms, model.processes.comm(comm))
            && (lists(&self.dsos, model.names.get(dso.label)) || lists(&self.dsos, model.names.get(dso.path)))
    }
}

/// Numbers frames so that those of one function share a number, whatever their line or mapping.
#[derive(Default)]
pub struct Functions {
    keys: Interner<u32>,
    /// One more than the number, by frame.
    known: Vec<u32>,
}

impl Functions {
    #[cfg_attr(board_build, optimize(speed))]
    pub fn of(&mut self, model: &Model, id: FrameId) -> u32 {
        if !(model.has_twin_frames || model.detail.lines || model.detail.inlines) {
            return id;
        }
        if self.known.is_empty() {
            self.known = vec![0; model.frames.len()];
        }
        if self.known[id as usize] == 0 {
            let frame = model.frame(id);
            let start = if frame.outer.is_some() { u64::MAX } else { frame.start };
            self.known[id as usize] = 1 + self.keys.intern(&[
                model.dso(frame.dso).path,
                frame.name,
                start as u32,
                (start >> 32) as u32,
            ]);
        }
        self.known[id as usize] - 1
    }
}

/// Where a row stands in an entry's stack: the entry, and its innermost and outermost place there.
pub type Member = (u32, u16, u16);

#[derive(Default)]
pub struct Row {
    /// One entry and frame of the row, from which its cells are made.
    pub entry: u32,
    pub frame: FrameId,
    pub own: u64,
    pub with_children: u64,
    pub samples: u64,
    /// One more than the index of its last member.
    last_member: u32,
    pub cells: Vec<String>,
}

pub struct Table<'a> {
    pub profile: &'a Profile,
    pub keys: &'a [SortKey],
    pub shows_children: bool,
    pub shows_samples: bool,
    pub total: u64,
    /// Largest first.
    pub rows: Vec<Row>,
    pub functions: Functions,
    /// Those of all rows, each with the link to the one before it in its row.
    members: Vec<(Member, u32)>,
}

/// Indices of `weights`, from the largest down; equal ones stay in order.
pub fn by_falling(weights: &mut dyn Iterator<Item = u64>) -> impl Iterator<Item = usize> {
    let mut order: Vec<(u64, usize)> = weights.map(|weight| !weight).zip(0..).collect();
    crate::sort::sort_pairs(&mut order);
    order.into_iter().map(|(_, index)| index)
}

/// The indices of each event's entries, found in one pass. There is a list even before the first event.
pub fn entries_by_event(profile: &Profile) -> Vec<Vec<u32>> {
    let mut entries = Vec::new();
    entries.resize_with(profile.model.events.len().max(1), Vec::new);
    (0..profile.entry_count() as u32).for_each(|index| entries[profile.entry(index).event].push(index));
    entries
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
    /// Only the first `most` rows that pass the filter are named.
    pub fn new(
        profile: &'a Profile,
        event: usize,
        keys: &'a [SortKey],
        shows_children: bool,
        filter: &Filter,
        most: usize,
    ) -> Table<'a> {
        let entries = entries_by_event(profile);
        Table::of_entries(
            profile,
            entries.get(event).map_or(&[], Vec::as_slice),
            keys,
            shows_children,
            filter,
            most,
        )
    }

    /// The same for a caller that knows the event's entries, in time that does not grow with those of others.
    pub fn of_entries(
        profile: &'a Profile,
        entries: &[u32],
        keys: &'a [SortKey],
        shows_children: bool,
        filter: &Filter,
        most: usize,
    ) -> Table<'a> {
        let mut table = Table {
            profile,
            keys,
            shows_children,
            shows_samples: false,
            total: 0,
            rows: Vec::new(),
            functions: Functions::default(),
            members: Vec::with_capacity(entries.len()),
        };
        let mut rows = table.group(entries, filter);
        let weight = |row: &Row| if shows_children { row.with_children } else { row.own };
        if filter.text.is_empty() && most < rows.len() {
            let least = floor_of_largest(&mut rows.iter().map(weight), most);
            rows.retain(|row| weight(row) >= least);
        }
        for index in by_falling(&mut rows.iter().map(weight)) {
            if table.rows.len() == most
                || percent(weight(&rows[index]), table.total, 0).value < filter.least_share
            {
                break;
            }
            let mut row = std::mem::take(&mut rows[index]);
            row.cells = keys.iter().map(|&key| table.cell(key, &row)).collect();
            if row.cells.iter().any(|cell| find(cell.as_bytes(), &filter.text).is_some()) {
                for cell in row.cells.iter_mut().filter(|cell| cell.len() > WIDEST_COLUMN) {
                    *cell = format!("{cell:.WIDEST_COLUMN$}");
                }
                table.rows.push(row);
            }
        }
        table
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn group(&mut self, entries: &[u32], filter: &Filter) -> Vec<Row> {
        let (profile, model) = (self.profile, &self.profile.model);
        let expected = entries.len().min(2 * model.frames.len());
        let (mut row_keys, mut rows) =
            (Interner::<u32>::with_room(expected), Vec::<Row>::with_capacity(expected));
        let mut key = vec![0; 2 * self.keys.len()];
        let takes_all = filter.comms.is_empty() && filter.dsos.is_empty();
        for &index in entries {
            let entry = profile.entry(index);
            self.total = self.total.saturating_add(entry.count.weight);
            for place in
                0..if self.shows_children { entry.frames.len().min(u16::MAX.into()) as u16 } else { 1 }
            {
                let frame = entry.frames[place as usize];
                if !takes_all && !filter.takes(model, entry.comm, model.frame(frame).dso) {
                    continue;
                }
                for column in 0..self.keys.len() {
                    (key[2 * column], key[2 * column + 1]) = match self.keys[column] {
                        SortKey::Comm => (entry.comm, 0),
                        SortKey::Pid => (entry.pid, entry.process_comm),
                        SortKey::Tid => (entry.tid, entry.comm),
                        SortKey::Cpu => (entry.cpu, 0),
                        SortKey::Dso => (model.dso(model.frame(frame).dso).label, 0),
                        SortKey::Symbol => (self.functions.of(model, frame), 0),
                        SortKey::SourceLine => (model.frame(frame).line, 0),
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
                        row.with_children = row.with_children.saturating_add(entry.count.weight);
                        self.members.push(((index, place, place), row.last_member));
                        row.last_member = self.members.len() as u32;
                    }
                }
                if place == 0 {
                    row.own = row.own.saturating_add(entry.count.weight);
                    row.samples += entry.count.samples;
                }
            }
        }
        rows
    }

    /// In the order of their entries.
    pub fn members(&self, row: &Row) -> Vec<Member> {
        let (mut members, mut link) = (Vec::new(), row.last_member);
        while let Some(&(member, before)) = self.members.get((link as usize).wrapping_sub(1)) {
            members.push(member);
            link = before;
        }
        members.reverse();
        members
    }

    fn cell(&self, key: SortKey, row: &Row) -> String {
        let (model, entry) = (&self.profile.model, self.profile.entry(row.entry));
        let frame = model.frame(row.frame);
        let (name, comm) = (|name| escape(model.names.get(name)), |comm| escape(model.processes.comm(comm)));
        match key {
            SortKey::Comm => comm(entry.comm),
            SortKey::Pid => format!("{:7}:{}", entry.pid as i32, comm(entry.process_comm)),
            SortKey::Tid => format!("{:7}:{}", entry.tid as i32, comm(entry.comm)),
            SortKey::Cpu if entry.cpu != u32::MAX && model.knows_cpu(entry.event) => {
                format!("{:03}", entry.cpu)
            }
            SortKey::Cpu => "any".to_owned(),
            SortKey::Dso => name(model.dso(frame.dso).label),
            SortKey::Symbol => format!(
                "[{}] {}",
                if model.dso(frame.dso).is_kernel() { 'k' } else { '.' },
                model.symbol(frame)
            ),
            SortKey::SourceLine if frame.line == NO_NAME => "??:0".to_owned(),
            SortKey::SourceLine => name(frame.line),
        }
    }

    /// Widens `widths` to the titles and cells, but those of cells to no more than `widest`.
    pub fn fit(&self, widest: usize, widths: &mut Vec<usize>) {
        widths.resize(self.keys.len(), 0);
        for (column, width) in widths.iter_mut().enumerate() {
            let cells = self.rows.iter().map(|row| row.cells[column].chars().count());
            *width = cells.fold(*width, usize::max).min(widest).max(self.keys[column].title().len());
        }
    }

    /// The line of a row, or that of the titles. Cells but the last are cut to their `widths`.
    pub fn line(&self, row: Option<&Row>, widths: &[usize]) -> String {
        let share = |weight| format!("{}%", percent(weight, self.total, 2));
        let figures: [&dyn std::fmt::Display; 3] = match row {
            Some(row) => [&share(row.with_children), &share(row.own), &row.samples],
            None => [&"Children", if self.shows_children { &"Self" } else { &"Overhead" }, &"Samples"],
        };
        let mut line = String::new();
        for (figure, is_shown) in figures.iter().zip([self.shows_children, true, self.shows_samples]) {
            if is_shown {
                let _ = write!(line, "{figure:>8}  ");
            }
        }
        for (column, &width) in widths.iter().enumerate() {
            let cell = row.map_or(self.keys[column].title(), |row| &row.cells[column]);
            // A width beyond 16 bits would make the formatter panic.
            let width = width.min(WIDEST_COLUMN);
            let _ = match row {
                _ if column + 1 < widths.len() => write!(line, "{cell:width$.width$}  "),
                Some(row) if cell.len() >= WIDEST_COLUMN => {
                    line.write_str(&self.cell(self.keys[column], row))
                }
                _ => line.write_str(cell),
            };
        }
        line
    }

    /// The line of titles and then one for each row, with `widths` as [`Table::fit`] leaves them.
    pub fn lines(&self, widest: usize, widths: &mut Vec<usize>) -> Vec<String> {
        self.fit(widest, widths);
        let mut lines = vec![self.line(None, widths)];
        self.rows.iter().for_each(|row| lines.push(self.line(Some(row), widths)));
        lines
    }
}
