//! What `eprof top` shows.

#[cfg(feature = "pc")]
mod code;
mod keys;
#[cfg(feature = "explore")]
mod navigation;

pub use keys::Reaction;

use crate::analysis::{Filter, Order, Profiler, SortKey, Table};
use crate::event::Status;
use crate::message;
use crate::text::Escaped;
use crate::view::header::{remarks, top_lines};
use crate::view::table::Columns;
use crate::view::tree::TreeBudget;

#[derive(Default, PartialEq)]
enum Page {
    #[default]
    Rows,
    Help,
    /// Those of the row with these cells.
    Callers(Vec<String>),
    /// Its instructions.
    #[cfg(feature = "pc")]
    Code(Vec<String>),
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
    #[cfg(feature = "explore")]
    navigation: navigation::Navigation,
    #[cfg(feature = "pc")]
    pub code: code::CodePage,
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
        let (events, shown) = (&profile.run().events, profile.shown_events());
        for (event, entries) in
            profile.entries_by_event().iter().enumerate().skip(shown.start).take(shown.len().max(1))
        {
            let table = Table::new(profile, entries, &self.keys, false, &self.filter, most);
            lines.push(if shown.len() > 1 { format!("\n{}:", events[event].name) } else { String::new() });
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
        self.event = Some(self.event)
            .filter(|event| profile.shown_events().contains(event))
            .unwrap_or(profile.shown_events().start);
        let entries = profile.entries_by_event().swap_remove(self.event);
        let keys = self.keys.clone();
        let mut table = Table::new(profile, &entries, &keys, self.shows_children, &self.filter, most);
        match &self.page {
            Page::Help => {
                lines.push(String::new());
                keys::HELP.iter().flat_map(|part| part.lines()).for_each(|line| lines.push(line.to_owned()));
            }
            Page::Rows => {
                self.cursor = self.cursor.min(table.rows.len().saturating_sub(1));
                self.chosen = table.rows.get(self.cursor).map(|row| row.cells.clone());
                #[cfg(feature = "explore")]
                {
                    self.navigation.chosen = table.rows.get(self.cursor).and_then(|row| table.zooms(row));
                }
                let scrolled = self.cursor.saturating_sub(room - 1);
                table.rows.drain(..scrolled);
                highlighted = self.chosen.as_ref().map(|_| lines.len() + 1 + self.cursor - scrolled);
                lines.append(&mut self.row_lines(&table, columns));
                if table.rows.is_empty() {
                    lines.push(self.why_empty(profile, self.event, !entries.is_empty()));
                }
            }
            Page::Callers(cells) => {
                table.rows.retain(|row| row.cells == *cells);
                lines.append(&mut self.row_lines(&table, columns));
                let mut tree = Vec::new();
                match table.rows.pop() {
                    _ if !profile.run().has_stacks(self.event) => {
                        tree.push("There are no callers to show: that takes -g.".to_owned())
                    }
                    Some(row) => tree = TreeBudget::default().draw(&mut table, &row, Order::Callee, "  "),
                    None => tree.push("This row has no recent samples.".to_owned()),
                }
                lines.append(&mut self.scrolled(tree, room - 1, columns, 0));
            }
            #[cfg(feature = "pc")]
            Page::Code(cells) => {
                table.rows.retain(|row| row.cells == *cells);
                let event = profile.run().events.get(self.event).map_or("", |event| &event.name);
                let code = self.code.lines(&table, event, &mut self.cursor, room + 1);
                lines.append(&mut self.scrolled(code, room + 1, columns, code::SHARE_WIDTH));
            }
        }
        #[cfg(feature = "explore")]
        {
            self.navigation.page_rows = room;
        }
        lines.resize(rows.saturating_sub(below), String::new());
        lines.extend(remarks.map(str::to_owned));
        lines.push(self.footer(profile));
        (lines, highlighted)
    }

    #[cfg(not(feature = "explore"))]
    fn row_lines(&mut self, table: &Table, columns: usize) -> Vec<String> {
        self.columns.lines(table, (columns / 5).max(15))
    }

    #[cfg(feature = "explore")]
    fn row_lines(&mut self, table: &Table, columns: usize) -> Vec<String> {
        if self.page == Page::Rows && self.navigation.sideways != 0 {
            let mut layout = Columns::default();
            let mut lines = layout.lines(table, usize::MAX);
            let offset = |step: usize| layout.offset(step - 1, navigation::STRIDE);
            self.navigation.scroll(&mut lines, Columns::figures_width(table), columns, &offset);
            return lines;
        }
        self.columns.screen_lines(table, (columns / 5).max(15), columns)
    }

    /// What is seen of a page's lines. The first `fixed` characters of each do not scroll sideways.
    #[cfg_attr(not(feature = "explore"), allow(unused_variables))]
    fn scrolled(&mut self, mut lines: Vec<String>, room: usize, columns: usize, fixed: usize) -> Vec<String> {
        self.cursor = self.cursor.min(lines.len().saturating_sub(room));
        lines.drain(..self.cursor);
        #[cfg(feature = "explore")]
        self.navigation.scroll(&mut lines, fixed, columns, &|step| step * navigation::STRIDE);
        lines
    }

    fn footer(&self, profile: &Profiler) -> String {
        let filter = Escaped(&self.filter.text);
        if self.is_typing {
            return format!("Filter: {filter}_");
        }
        #[cfg(not(feature = "explore"))]
        let mut state = String::new();
        #[cfg(feature = "explore")]
        let mut state = self.zoom_state();
        let event = profile.run().events.get(self.event).filter(|_| profile.shown_events().len() > 1);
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
            #[cfg(feature = "explore")]
            _ if !self.filter.zooms.is_empty() => state + "Esc zoom out  h help  q quit",
            _ => state + "s sort  / filter  p pause  Enter callers  h help  q quit",
        }
    }
}
