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
            // Beyond ASCII, a character's column is the terminal's secret.
            let (mut start, mut end) = (0, line.len());
            if has_same_style && line.is_ascii() && shown.is_ascii() {
                start = line.bytes().zip(shown.bytes()).take_while(|(new, old)| new == old).count();
                if line.len() == shown.len() {
                    end -= line
                        .bytes()
                        .rev()
                        .zip(shown.bytes().rev())
                        .take_while(|(new, old)| new == old)
                        .count();
                }
            }
            let (on, off) = if is_highlighted { ("\x1b[7m", "\x1b[m") } else { ("", "") };
            let leaves_a_tail = line.len() < shown.len() || !line.is_ascii() || !shown.is_ascii();
            let erase = if leaves_a_tail { "\x1b[K" } else { "" };
            let _ = write!(codes, "\x1b[{};{}H{erase}{on}{}{off}", row + 1, start + 1, &line[start..end]);
            *shown = line;
        }
        self.highlighted = highlighted;
        codes
    }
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
}
