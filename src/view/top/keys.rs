//! What `eprof top`'s keys do.

use super::{Page, Top};
use crate::analysis::SortKey;
use crate::view::table::Columns;

const SORTS: [&[SortKey]; 7] = [
    &SortKey::DEFAULT,
    &[SortKey::Dso, SortKey::Symbol],
    &[SortKey::Comm],
    &[SortKey::Pid],
    &[SortKey::Tid],
    &[SortKey::Dso],
    &[SortKey::Cpu, SortKey::Comm],
];

const ESCAPE: u8 = 0x1b;
/// Ctrl-B and Ctrl-F, as in `less`.
pub(super) const PAGE_UP: u8 = 0x02;
pub(super) const PAGE_DOWN: u8 = 0x06;

pub(super) const HELP: [&str; 4] = [
    "\
s         sort by the next set of columns
/         show only rows that hold a text; Esc clears it
p, Space  pause and resume
Up, Down  choose a row (also k, j)
Enter     show the row's callers (with -g), and go back",
    match cfg!(feature = "pc") {
        true => "a         show the row's instructions and source lines",
        false => "",
    },
    match cfg!(feature = "explore") {
        true => {
            "\
t, d      zoom into the row's process or file; Esc zooms out
PgUp, PgDn, Home, End, Left, Right  scroll"
        }
        false => "",
    },
    "\
c         count callees' time too (with -g)
e         show the next event
Ctrl-L    draw the screen again
h, ?      this help
q         quit

Counts halve at each refresh, so shares are those of the last few.",
];

#[derive(PartialEq)]
pub enum Reaction {
    Update,
    Repaint,
    Quit,
}

/// The plain key that does what a terminal's sequence stands for.
fn key_of(sequence: &[u8]) -> Option<u8> {
    Some(match sequence {
        [.., b'A'] => b'k',
        [.., b'B'] => b'j',
        _ if !cfg!(feature = "explore") => return None,
        [.., b'C'] => b'>',
        [.., b'D'] => b'<',
        [.., b'H'] | b"1~" | b"7~" => b'g',
        [.., b'F'] | b"4~" | b"8~" => b'G',
        b"5~" => PAGE_UP,
        b"6~" => PAGE_DOWN,
        _ => return None,
    })
}

impl Top {
    /// Handles the bytes of one read from the keyboard.
    pub fn press(&mut self, mut bytes: &[u8], events: usize) -> Reaction {
        let mut reaction = Reaction::Update;
        while let [first, rest @ ..] = bytes {
            let mut key = *first;
            bytes = rest;
            // An arrow key is a sequence that ends in a letter.
            if let (ESCAPE, [b'[' | b'O', sequence @ ..]) = (key, rest) {
                let end =
                    sequence.iter().position(|&byte| byte >= b'@').map_or(sequence.len(), |last| last + 1);
                bytes = &sequence[end..];
                let Some(plain) = key_of(&sequence[..end]).filter(|_| !self.is_typing) else { continue };
                key = plain;
            }
            match key {
                0x03 => return Reaction::Quit,
                0x0c => reaction = Reaction::Repaint,
                _ if self.is_typing => self.type_filter(key),
                b'q' | b'Q' => return Reaction::Quit,
                #[cfg(feature = "explore")]
                _ if self.navigate(key) => {}
                _ => self.command(key, events),
            }
        }
        reaction
    }

    fn type_filter(&mut self, key: u8) {
        match key {
            b'\r' | b'\n' => self.is_typing = false,
            ESCAPE => (self.is_typing, self.filter.text) = (false, Vec::new()),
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
            #[cfg(feature = "pc")]
            b'a' if is_on_rows => self.chosen.take().map_or(Page::Rows, Page::Code),
            _ => Page::Rows,
        };
        match key {
            b's' => {
                let next = SORTS.iter().position(|keys| **keys == self.keys).map_or(0, |current| current + 1);
                (self.keys, self.columns) = (SORTS[next % SORTS.len()].to_vec(), Columns::default());
            }
            b'/' => (self.is_typing, self.filter.text) = (true, Vec::new()),
            ESCAPE if is_on_rows => self.filter.text.clear(),
            b'c' => self.shows_children ^= true,
            b'e' => self.event = (self.event + 1) % events.max(1),
            _ => {}
        }
        (self.page, self.cursor) = (page, 0);
        #[cfg(feature = "explore")]
        {
            self.navigation.sideways = 0;
        }
    }
}
