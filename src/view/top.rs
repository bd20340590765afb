//! What `eprof top` shows, and what its keys do.

use super::header::{remarks, top_lines};
use super::table::Columns;
use super::tree::TreeBudget;
use crate::analysis::{Filter, Order, Profiler, SortKey, Table};
use crate::event::Status;
use crate::message;
use crate::text::Escaped;

const SORTS: [&[SortKey]; 7] = [
    &SortKey::DEFAULT,
    &[SortKey::Dso, SortKey::Symbol],
    &[SortKey::Comm],
    &[SortKey::Pid],
    &[SortKey::Tid],
    &[SortKey::Dso],
    &[SortKey::Cpu, SortKey::Comm],
];

const HELP: &str = "\
s         sort by the next set of columns
/         show only rows that hold a text; Esc clears it
p, Space  pause and resume
Up, Down  choose a row (also k, j)
Enter     show the row's callers (with -g), and go back
c         count callees' time too (with -g)
e         show the next event
Ctrl-L    draw the screen again
h, ?      this help
q         quit

Counts halve at each refresh, so shares are those of the last few.";

#[derive(Default, PartialEq)]
enum Page {
    #[default]
    Rows,
    Help,
    /// Those of the row with these cells.
    Callers(Vec<String>),
}

#[derive(PartialEq)]
pub enum Reaction {
    Update,
    Repaint,
    Quit,
}

#[derive(Default)]
pub struct Top {
    pub keys: Vec<SortKey>,
    pub filter: Filter,
    /// Why no more samples will come; empty while they do.
    pub ending: String,
    pub is_paused: bool,
    shows_children: bool,
    event: usize,
    page: Page,
    is_typing: bool,
    /// The chosen row, or how far a tree is scrolled.
    cursor: usize,
    chosen: Option<Vec<String>>,
    /// Columns do not narrow again, since each change sends the whole table anew.
    columns: Columns,
    /// The statuses that the header's rates lie between.
    statuses: [Option<Status>; 2],
}

impl Top {
    pub fn new(keys: Vec<SortKey>, filter: Filter) -> Top {
        Top { keys, filter, ..Top::default() }
    }

    /// Starts a new interval for the header's rates, if the board has reported since the last.
    pub fn begin_interval(&mut self, profile: &Profiler) {
        if profile.run().status != self.statuses[1] {
            self.statuses = [self.statuses[1].or(profile.run().first_status), profile.run().status];
        }
    }

    fn header(&self, profile: &Profiler) -> Vec<String> {
        top_lines(profile, self.statuses[0])
    }

    fn why_empty(&self, profile: &Profiler, event: usize, has_entries: bool) -> String {
        match profile.sample_counts().get(event) {
            _ if has_entries => "No row passes the filter.",
            None => "No samples yet: the stream has not named its event.",
            Some(0) => "No samples yet: the target has not run on a CPU, or the event has not fired.",
            _ => "No recent samples: the target is asleep, or the event has stopped firing.",
        }
        .to_owned()
    }

    /// One screen as plain text, with at most `most` rows for each event.
    pub fn plain(&self, profile: &Profiler, most: usize) -> String {
        let mut lines = self.header(profile);
        let events = &profile.run().events;
        for (event, entries) in profile.entries_by_event().iter().enumerate() {
            let table = Table::new(profile, entries, &self.keys, false, &self.filter, most);
            lines.push(if events.len() > 1 { format!("\n{}:", events[event].name) } else { String::new() });
            lines.append(&mut Columns::default().lines(&table, usize::MAX));
            if table.rows.is_empty() {
                lines.push(self.why_empty(profile, event, !entries.is_empty()));
            }
        }
        lines.extend(remarks(profile).lines().map(str::to_owned));
        lines.extend((!self.ending.is_empty()).then(|| self.ending.clone()));
        lines.iter().fold(String::new(), |text, line| text + line + "\n") + "\n"
    }

    /// The lines of a full screen, and which of them is highlighted.
    pub fn full(
        &mut self,
        profile: &Profiler,
        (columns, rows): (usize, usize),
    ) -> (Vec<String>, Option<usize>) {
        let mut lines = self.header(profile);
        let remarks = remarks(profile);
        let remarks = remarks.lines().take(rows / 5);
        let below = remarks.clone().count() + 1;
        let room = rows.saturating_sub(lines.len() + 1 + below).max(1);
        let (most, mut highlighted) =
            (if self.page == Page::Rows { self.cursor.max(room - 1) + 1 } else { usize::MAX }, None);
        let entries = profile.entries_by_event().swap_remove(self.event);
        let mut table = Table::new(profile, &entries, &self.keys, self.shows_children, &self.filter, most);
        match &self.page {
            Page::Help => lines.extend([""].into_iter().chain(HELP.split('\n')).map(str::to_owned)),
            Page::Rows => {
                self.cursor = self.cursor.min(table.rows.len().saturating_sub(1));
                self.chosen = table.rows.get(self.cursor).map(|row| row.cells.clone());
                let scrolled = self.cursor.saturating_sub(room - 1);
                table.rows.drain(..scrolled);
                highlighted = self.chosen.as_ref().map(|_| lines.len() + 1 + self.cursor - scrolled);
                lines.append(&mut self.columns.lines(&table, (columns / 5).max(15)));
                if table.rows.is_empty() {
                    lines.push(self.why_empty(profile, self.event, !entries.is_empty()));
                }
            }
            Page::Callers(cells) => {
                table.rows.retain(|row| row.cells == *cells);
                lines.append(&mut Columns::default().lines(&table, columns / 5));
                let mut tree = Vec::new();
                match table.rows.pop() {
                    _ if !profile.run().has_stacks(self.event) => {
                        tree.push("There are no callers to show: that takes -g.".to_owned())
                    }
                    Some(row) => tree = TreeBudget::default().draw(&mut table, &row, Order::Callee, "  "),
                    None => tree.push("This row has no recent samples.".to_owned()),
                }
                self.cursor = self.cursor.min(tree.len().saturating_sub(room - 1));
                lines.extend(tree.drain(self.cursor.min(tree.len())..));
            }
        }
        lines.resize(rows.saturating_sub(below), String::new());
        lines.extend(remarks.map(str::to_owned));
        lines.push(self.footer(profile));
        (lines, highlighted)
    }

    fn footer(&self, profile: &Profiler) -> String {
        let filter = Escaped(&self.filter.text);
        if self.is_typing {
            return format!("Filter: {filter}_");
        }
        let mut state = String::new();
        let event = profile.run().events.get(self.event).filter(|_| profile.run().events.len() > 1);
        let filter = (!self.filter.text.is_empty()).then(|| format!("filter: {filter}"));
        for part in
            [self.is_paused.then_some("paused"), event.map(|event| &event.name[..]), filter.as_deref()]
                .into_iter()
                .flatten()
        {
            state = state + "[" + part + "] ";
        }
        match message::last_held() {
            _ if !self.ending.is_empty() => format!("{state}q quit. {}", self.ending),
            Some(note) if state.is_empty() && message::verbosity() == 0 => note,
            _ if self.page != Page::Rows => state + "Enter back  q quit",
            _ => state + "s sort  / filter  p pause  Enter callers  h help  q quit",
        }
    }

    /// Handles the bytes of one read from the keyboard.
    pub fn press(&mut self, mut bytes: &[u8], events: usize) -> Reaction {
        const ESCAPE: u8 = 0x1b;
        let mut reaction = Reaction::Update;
        while let [first, rest @ ..] = bytes {
            let mut key = *first;
            bytes = rest;
            // An arrow key is a sequence that ends in a letter.
            if let (ESCAPE, [b'[' | b'O', sequence @ ..]) = (key, rest) {
                let end =
                    sequence.iter().position(|&byte| byte >= b'@').map_or(sequence.len(), |last| last + 1);
                bytes = &sequence[end..];
                key = match sequence[..end].last() {
                    Some(b'A') if !self.is_typing => b'k',
                    Some(b'B') if !self.is_typing => b'j',
                    _ => continue,
                };
            }
            match key {
                0x03 => return Reaction::Quit,
                0x0c => reaction = Reaction::Repaint,
                _ if self.is_typing => self.type_filter(key),
                b'q' | b'Q' => return Reaction::Quit,
                _ => self.command(key, events),
            }
        }
        reaction
    }

    fn type_filter(&mut self, key: u8) {
        match key {
            b'\r' | b'\n' => self.is_typing = false,
            0x1b => (self.is_typing, self.filter.text) = (false, Vec::new()),
            0x08 | 0x7f => _ = self.filter.text.pop(),
            _ => self.filter.text.push(key),
        }
    }

    fn command(&mut self, key: u8, events: usize) {
        let is_on_rows = self.page == Page::Rows;
        let page = match key {
            b'j' | b'k' => {
                return self.cursor =
                    if key == b'j' { self.cursor + 1 } else { self.cursor.saturating_sub(1) }
            }
            b'p' | b' ' => return self.is_paused ^= true,
            b'h' | b'?' if self.page != Page::Help => Page::Help,
            b'\r' | b'\n' if is_on_rows => self.chosen.take().map_or(Page::Rows, Page::Callers),
            _ => Page::Rows,
        };
        match key {
            b's' => {
                let next = SORTS.iter().position(|keys| **keys == self.keys).map_or(0, |current| current + 1);
                (self.keys, self.columns) = (SORTS[next % SORTS.len()].to_vec(), Columns::default());
            }
            b'/' => (self.is_typing, self.filter.text) = (true, Vec::new()),
            0x1b if is_on_rows => self.filter.text.clear(),
            b'c' => self.shows_children ^= true,
            b'e' => self.event = (self.event + 1) % events.max(1),
            _ => {}
        }
        (self.page, self.cursor) = (page, 0);
    }
}
