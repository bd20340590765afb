//! The functions that `-F` lists, each under a name that adds it.

use super::name::{scan, Spelling};
use crate::glob::glob_matches;
use crate::text::escape;
use std::fmt::Write;

/// Ends each field of a row, and sorts before any text.
const END: u8 = 0;

pub struct Listing<'a> {
    pattern: &'a [u8],
    is_demangled: bool,
    /// Also those that cannot be probed.
    lists_all: bool,
    /// Each has a name, the name that tells it from its overloads, and an address if only that tells
    /// it from others, or `!` if it cannot be probed.
    rows: Vec<Vec<u8>>,
}

impl<'a> Listing<'a> {
    pub fn new(pattern: &'a str, is_demangled: bool, lists_all: bool) -> Listing<'a> {
        Listing { pattern: pattern.as_bytes(), is_demangled, lists_all, rows: Vec::new() }
    }

    /// With an `address`, functions of one name are probed one by one, and else all together.
    pub(super) fn add(&mut self, symbol: &[u8], address: Option<u64>, can_be_probed: &dyn Fn() -> bool) {
        let pattern = self.pattern;
        let is_wanted = |name: &[u8]| pattern.is_empty() || pattern == name || glob_matches(pattern, name);
        let Spelling { short, full } = Spelling::of(symbol);
        // Only a pattern for the short name is sure to bring all of the overloads.
        let name = if is_wanted(short.as_bytes()) { &short } else { &full };
        if symbol.is_empty() || !is_wanted(name.as_bytes()) && !is_wanted(symbol) {
            return;
        }
        let raw = escape(symbol);
        let mut row = String::new();
        for name in if self.is_demangled { [name, &full] } else { [&raw, &raw] } {
            let is_plain = scan([name, " a"].concat().as_bytes()).0 == name.len() && !name.starts_with("0x");
            let quote = if is_plain || name.contains('"') { "" } else { "\"" };
            let _ =
                write!(row, "{quote}{}{quote}\0", if is_plain || !name.contains('"') { name } else { &raw });
        }
        match address {
            _ if !self.lists_all && !can_be_probed() => row.push('!'),
            Some(address) => _ = write!(row, "@{address:#x}"),
            None => {}
        }
        self.rows.push(row.into_bytes());
    }

    /// The lines, and how many functions were left out.
    pub(super) fn finish(mut self) -> (String, usize) {
        fn field(row: &[u8], index: usize) -> &[u8] {
            row.split(|&byte| byte == END).nth(index).unwrap_or_default()
        }
        self.rows.sort_unstable();
        self.rows.dedup();
        let (mut text, mut left_out) = (String::new(), 0);
        for overloads in self.rows.chunk_by(|a, b| field(a, 0) == field(b, 0)) {
            for copies in overloads.chunk_by(|a, b| field(a, 1) == field(b, 1)) {
                for row in copies {
                    let address = if copies.len() > 1 { field(row, 2) } else { b"" };
                    if field(row, 2) == b"!" || copies.len() > 1 && matches!(address, b"" | b"@0x0") {
                        left_out += 1;
                        continue;
                    }
                    let name = field(row, usize::from(copies.len() < overloads.len()));
                    let _ = writeln!(text, "{}{}", escape(name), escape(address));
                }
            }
        }
        (text, left_out)
    }
}
