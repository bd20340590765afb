//! Turns one screen into the next with as few bytes as a VT100 needs: the link may be 9,600 baud.

use std::fmt::Write;

#[derive(Default)]
pub struct Screen {
    shown: Vec<String>,
    highlighted: Option<usize>,
    size: (usize, usize),
}

impl Screen {
    /// The next [`Screen::update`] draws everything.
    pub fn forget(&mut self) {
        self.size = (0, 0);
    }

    /// `size` is columns and rows.
    pub fn update(&mut self, lines: &[String], highlighted: Option<usize>, size: (usize, usize)) -> String {
        let mut codes = String::new();
        if self.size != size {
            *self = Screen { shown: vec![String::new(); size.1], highlighted: None, size };
            codes.push_str("\x1b[H\x1b[2J");
        }
        for (row, shown) in self.shown.iter_mut().enumerate() {
            let line: String =
                lines.get(row).map_or("", |line| line.trim_end()).chars().take(size.0).collect();
            let is_highlighted = highlighted == Some(row);
            let has_same_style = is_highlighted == (self.highlighted == Some(row));
            if line == *shown && has_same_style {
                continue;
            }
            let (on, off) = if is_highlighted { ("\x1b[7m", "\x1b[m") } else { ("", "") };
            // Beyond ASCII, a character's column is the terminal's secret.
            let _ = match has_same_style && line.is_ascii() && shown.is_ascii() {
                true => {
                    let start = line.bytes().zip(shown.bytes()).take_while(|(new, old)| new == old).count();
                    let changes = changes(&line.as_bytes()[start..], &shown.as_bytes()[start..]);
                    // A terminal may erase in the colours that are set.
                    let erase = if line.len() < shown.len() { "\x1b[K" } else { "" };
                    write!(codes, "\x1b[{};{}H{on}{changes}{off}{erase}", row + 1, start + 1)
                }
                false => write!(codes, "\x1b[{};1H\x1b[K{on}{line}{off}", row + 1),
            };
            *shown = line;
        }
        self.highlighted = highlighted;
        codes
    }
}

/// Turns `old` into `new`, moving over the longer runs that they share. If `new` is the shorter, it
/// leaves the cursor at its end.
fn changes(new: &[u8], old: &[u8]) -> String {
    const MOVE_BYTES: usize = "\x1b[9C".len();
    let (mut codes, mut written) = (String::new(), 0);
    for at in 0..new.len() + usize::from(new.len() < old.len()) {
        if new.get(at) == old.get(at) {
            continue;
        }
        if at - written > MOVE_BYTES {
            let _ = write!(codes, "\x1b[{}C", at - written);
            written = at;
        }
        new[written..new.len().min(at + 1)].iter().for_each(|&byte| codes.push(byte.into()));
        written = at + 1;
    }
    codes
}

#[test]
fn only_changes_are_sent() {
    let mut screen = Screen::default();
    let mut update = |lines: &[&str]| {
        screen.update(&lines.iter().map(|line| line.to_string()).collect::<Vec<_>>(), None, (12, 3))
    };
    assert_eq!(
        update(&["10.00% read and more", "9% write"]),
        "\x1b[H\x1b[2J\x1b[1;1H10.00% read \x1b[2;1H9% write"
    );
    assert_eq!(update(&["10.00% read and more", "9% write"]), "");
    assert_eq!(update(&["12.50% read and more", "9% w"]), "\x1b[1;2H2.5\x1b[2;5H\x1b[K");
    assert_eq!(update(&["22.50% reap", "8% writing"]), "\x1b[1;1H2\x1b[9Cp\x1b[K\x1b[2;1H8% writing");
    assert_eq!(update(&["32.50% r", "8% writing"]), "\x1b[1;1H3\x1b[7C\x1b[K");
}
