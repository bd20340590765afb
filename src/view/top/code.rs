//! The page of `eprof top` that shows a row's instructions.

use super::{Page, Top};
use crate::analysis::annotation::{Disassembler, Disassembly, Hits};
use crate::analysis::{Profiler, Table};
use crate::view::annotation::annotation_lines;
pub(super) use crate::view::annotation::SHARE_WIDTH;

#[derive(Default)]
pub struct CodePage {
    pub disassembler: Disassembler,
    /// That of the function with this name. Only the shares change while it is shown.
    shown: Option<(String, Disassembly)>,
    is_placed: bool,
}

impl CodePage {
    /// Of the table's one row. The first time, it scrolls to the hottest instruction.
    pub(super) fn lines(
        &mut self,
        table: &Table,
        event: &str,
        cursor: &mut usize,
        room: usize,
    ) -> Vec<String> {
        let hits = table.rows.first().and_then(|row| Hits::of_row(table, row));
        let Some((hits, (_, disassembly))) =
            hits.zip(self.shown.as_ref()).filter(|(hits, shown)| hits.name == shown.0)
        else {
            return vec!["This row has no recent samples of its own.".to_owned()];
        };
        let (lines, hottest) = annotation_lines(&hits, disassembly, event, table.total);
        if !std::mem::replace(&mut self.is_placed, true) && hottest + 3 > room {
            *cursor = hottest.saturating_sub(room / 2);
        }
        lines
    }
}

impl Top {
    /// Call it after each key. It reads the files and runs the disassembler, if that page was opened.
    pub fn read_code(&mut self, profile: &mut Profiler) {
        let Page::Code(cells) = &self.page else { return self.code.shown = None };
        if self.code.shown.is_some() {
            return;
        }
        let entries = profile.entries_by_event().swap_remove(self.event);
        let table = Table::new(profile, &entries, &self.keys, self.shows_children, &self.filter, usize::MAX);
        let hits =
            table.rows.iter().find(|row| row.cells == *cells).and_then(|row| Hits::of_row(&table, row));
        self.code.shown =
            hits.map(|hits| (hits.name.clone(), hits.disassemble(profile, &mut self.code.disassembler)));
        self.code.is_placed = false;
    }
}
