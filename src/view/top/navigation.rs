//! `eprof top`'s zoom, and its scrolling by pages and sideways.

use super::keys::{PAGE_DOWN, PAGE_UP};
use super::{Page, Top};
use crate::analysis::{SortKey, Zoom};
use crate::text::Escaped;
use crate::view::table::Columns;

/// The characters of one step sideways, where there are no columns to go by.
pub(super) const STRIDE: usize = 16;

#[derive(Default)]
pub(super) struct Navigation {
    /// How many steps it has gone to the right.
    pub sideways: usize,
    pub page_rows: usize,
    /// The chosen row's process and file.
    pub chosen: Option<[Zoom; 2]>,
    /// For each zoom, the sort keys and the chosen row before it.
    before: Vec<(Vec<SortKey>, usize)>,
}

impl Navigation {
    /// Scrolls what follows the first `fixed` characters of each line, as far as the longest needs it.
    /// `offset` gives the characters that are out of sight after one or more steps.
    pub fn scroll(
        &mut self,
        lines: &mut [String],
        fixed: usize,
        columns: usize,
        offset: &dyn Fn(usize) -> usize,
    ) {
        let longest = lines.iter().map(|line| line.chars().count()).max().unwrap_or(0);
        let hidden = |steps| if steps == 0 { 0 } else { offset(steps) };
        while self.sideways != 0 && hidden(self.sideways - 1) + columns >= longest {
            self.sideways -= 1;
        }
        let hidden = fixed..fixed + hidden(self.sideways);
        for line in lines.iter_mut().filter(|_| !hidden.is_empty()) {
            let is_kept = |(column, _): &(usize, char)| !hidden.contains(column);
            *line = line.chars().enumerate().filter(is_kept).map(|(_, letter)| letter).collect();
        }
    }
}

impl Top {
    /// False if the key means something else.
    pub(super) fn navigate(&mut self, key: u8) -> bool {
        let Navigation { sideways, page_rows, .. } = self.navigation;
        match key {
            b'>' => self.navigation.sideways += 1,
            b'<' => self.navigation.sideways = sideways.saturating_sub(1),
            PAGE_UP => self.cursor = self.cursor.saturating_sub(page_rows),
            PAGE_DOWN => self.cursor += page_rows,
            b'g' => self.cursor = 0,
            b'G' => self.cursor = usize::MAX / 2,
            b't' | b'd' if self.page == Page::Rows => self.zoom(usize::from(key == b'd')),
            0x1b if self.page == Page::Rows
                && self.filter.text.is_empty()
                && !self.filter.zooms.is_empty() =>
            {
                self.zoom_out(self.filter.zooms.len() - 1)
            }
            _ => return false,
        }
        true
    }

    /// As in perf, the key that zoomed in also zooms out.
    fn zoom(&mut self, kind: usize) {
        let is_alike = |zoom: &Zoom| usize::from(matches!(zoom, Zoom::Dso(_))) == kind;
        if let Some(level) = self.filter.zooms.iter().position(is_alike) {
            return self.zoom_out(level);
        }
        let Some(zooms) = self.navigation.chosen.take() else { return };
        self.filter.zooms.push(zooms[kind].clone());
        self.navigation.before.push((self.keys.clone(), std::mem::take(&mut self.cursor)));
        if !self
            .keys
            .iter()
            .any(|key| matches!(key, SortKey::Symbol | SortKey::SymbolOffset | SortKey::SourceLine))
        {
            (self.keys, self.columns) = (SortKey::DEFAULT.to_vec(), Columns::default());
        }
    }

    fn zoom_out(&mut self, level: usize) {
        self.filter.zooms.remove(level);
        let (keys, cursor) = self.navigation.before.remove(level);
        match self.navigation.before.get_mut(level) {
            Some(inner) => *inner = (keys, 0),
            None => (self.keys, self.cursor, self.columns) = (keys, cursor, Columns::default()),
        }
    }

    /// For the footer.
    pub(super) fn zoom_state(&self) -> String {
        self.filter.zooms.iter().fold(String::new(), |state, zoom| match zoom {
            Zoom::Pid(pid) => format!("{state}[process {}] ", *pid as i32),
            Zoom::Process(name) => format!("{state}[process {}] ", Escaped(name)),
            Zoom::Dso(name) => format!("{state}[file {}] ", Escaped(name)),
        })
    }
}
