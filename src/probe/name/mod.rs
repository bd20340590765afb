//! Holds a function's name as the user wrote it against the names of symbols.

mod syntax;
#[cfg(test)]
mod tests;

pub use syntax::{event_name, event_stem, scan};

use super::definition::is_name_byte;
use crate::symbols::{demangle, demangle_in_full};
use crate::text::{escape, find};
use syntax::{key, nesting};

/// How well a function fits a name. Only those that fit best are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// Its outer namespaces or classes were left out.
    Tail,
    /// Template arguments or the namespaces of types were left out.
    Abridged,
    /// But for spaces and the like.
    Same,
    Literal,
}

/// The ways to write one function. Both are safe to print.
#[derive(Clone)]
pub struct Spelling {
    /// As a report has it.
    pub short: String,
    /// With C++'s parameters or Rust's hash.
    pub full: String,
}

pub fn is_mangled(symbol: &[u8]) -> bool {
    matches!(symbol, [b'_', b'Z' | b'R', ..])
}

/// A symbol, and what the compiler added to it for a copy or a piece, such as `.isra.0`.
pub fn split_copy(symbol: &[u8]) -> (&[u8], &[u8]) {
    // In Rust's older mangling a path may hold dots, and ends in a hash and `E`.
    let from = if is_mangled(symbol) {
        find(symbol, b"17h").filter(|_| find(symbol, b"..").is_some())
    } else {
        None
    };
    let from = from.unwrap_or(0);
    symbol.split_at(memchr::memchr(b'.', &symbol[from..]).map_or(symbol.len(), |dot| from + dot))
}

/// Whether `symbol` is the function that `copy` was made from, or another copy of it.
pub fn is_sibling(copy: &str, symbol: &[u8]) -> bool {
    symbol != copy.as_bytes() && split_copy(symbol).0 == split_copy(copy.as_bytes()).0
}

impl Spelling {
    pub fn plain(text: String) -> Spelling {
        Spelling { full: text.clone(), short: text }
    }

    pub fn of(symbol: &[u8]) -> Spelling {
        if !is_mangled(symbol) {
            return Spelling::plain(escape(symbol));
        }
        let (function, copy) = split_copy(symbol);
        // LLVM renames a local function that it moves to another unit. It is no copy.
        let copy = escape(&copy[..find(copy, b".llvm.").unwrap_or(copy.len())]);
        Spelling { short: demangle(function) + &copy, full: demangle_in_full(function) + &copy }
    }
}

pub struct Name<'a> {
    text: &'a str,
    key: Vec<u8>,
    /// It starts with `::`.
    is_global: bool,
    /// The function's own name, without its scopes.
    word: &'a [u8],
    /// A mangled name holds that word as it is.
    has_word_in_symbol: bool,
}

impl<'a> Name<'a> {
    pub fn new(text: &'a str) -> Name<'a> {
        let local = text.strip_prefix("::");
        let text = local.unwrap_or(text);
        let word = scan(text.as_bytes()).1;
        let has_word_in_symbol =
            word != b"operator" && !text.starts_with("std::") && text.is_ascii() && !text.contains(' ');
        Name { text, key: key(text.as_bytes()), is_global: local.is_some(), word, has_word_in_symbol }
    }

    /// A quick test for a name in DWARF, which is false only if the function cannot fit.
    pub fn may_be_in(&self, name: &[u8]) -> bool {
        find(name, self.word).is_some()
    }

    pub fn fit_of_symbol(&self, symbol: &[u8]) -> Fit {
        if symbol == self.text.as_bytes() {
            Fit::Literal
        } else if is_mangled(symbol) && (!self.has_word_in_symbol || self.may_be_in(symbol))
            || self.text.contains('\\')
        {
            self.fit(&Spelling::of(symbol))
        } else {
            Fit::No
        }
    }

    pub fn fit(&self, spelling: &Spelling) -> Fit {
        let mut best = Fit::No;
        let of_type = without_impl(spelling.short.as_bytes());
        for (text, most) in [
            (spelling.short.as_bytes(), Fit::Literal),
            (spelling.full.as_bytes(), Fit::Literal),
            (&of_type, Fit::Abridged),
        ] {
            let key = key(text);
            let fit = match () {
                () if text.is_empty() => Fit::No,
                () if text == self.text.as_bytes() => Fit::Literal,
                () if key == self.key => Fit::Same,
                () if self.abridges(&key, false) => Fit::Abridged,
                () if !self.is_global && self.abridges(&key, true) => Fit::Tail,
                () => Fit::No,
            };
            best = best.max(fit.min(most));
        }
        best
    }

    /// Whether a symbol is worth offering when none fits: it has the same word in another scope, or
    /// with other parameters.
    pub fn resembles(&self, symbol: &[u8]) -> bool {
        is_mangled(symbol)
            && (self.word == b"operator" || self.may_be_in(symbol))
            && scan(Spelling::of(symbol).short.as_bytes()).1 == self.word
    }

    /// Whether this is `key` with parts left out. It follows every way at once, so it never backtracks.
    fn abridges(&self, key: &[u8], may_start_late: bool) -> bool {
        let mut places = vec![0];
        for index in 0..=self.key.len() {
            let (before, next) = (self.key[..index].last(), self.key.get(index));
            let starts_path = before.map_or(may_start_late, |&byte| b"(<,& ".contains(&byte));
            let mut done = 0;
            while let Some(&at) = places.get(done) {
                done += 1;
                for later in [after_scope(key, at).filter(|_| starts_path), after_detail(key, at)] {
                    places.extend(later.filter(|later| !places.contains(later)));
                }
            }
            let Some(next) = next else { break };
            places.retain_mut(|at| {
                *at += 1;
                key.get(*at - 1) == Some(next)
            });
        }
        places.contains(&key.len())
    }
}

/// Where `stop` first stands outside any bracket that opens from `from` on, or else the end of the
/// bracket around `from`.
#[inline(never)]
fn outside_brackets(text: &[u8], from: usize, stop: &dyn Fn(&[u8]) -> bool) -> usize {
    let mut depth = 0;
    for at in from..text.len() {
        let step = nesting(text, at);
        if depth == 0 && (step < 0 || stop(&text[at..])) {
            return at;
        }
        depth += step;
    }
    text.len()
}

/// The end of the namespace or class that starts here, with its `::`.
fn after_scope(key: &[u8], at: usize) -> Option<usize> {
    let end = outside_brackets(key, at, &|rest| b":,*& ".contains(&rest[0]));
    key[end..].starts_with(b"::").then_some(end + 2)
}

/// The end of what starts here and is often not written: template arguments, those that the standard
/// library has defaults for, and what follows the parameters.
fn after_detail(key: &[u8], at: usize) -> Option<usize> {
    let (before, rest) = (*key[..at].last()?, &key[at..]);
    if rest.starts_with(b"<") && (is_name_byte(before) || before < b' ') {
        Some(key.len().min(outside_brackets(key, at + 1, &|_| false) + 1))
    } else if rest.starts_with(b",std::") {
        Some(outside_brackets(key, at, &|_| false)).filter(|&end| key.get(end) == Some(&b'>'))
    } else {
        (before == b')' && !rest.iter().any(|byte| b":.)>".contains(byte))).then_some(key.len())
    }
}

/// `Type::method` for Rust's `<Type as Trait>::method`, `<Type>::method` and
/// `module::<impl Trait for Type>::method`. Empty for any other name.
fn without_impl(name: &[u8]) -> Vec<u8> {
    let start = find(name, b"::<impl ").map(|at| at + 8).or(name.starts_with(b"<").then_some(1));
    let Some(start) = start else { return Vec::new() };
    let end = outside_brackets(name, start, &|_| false);
    let (name, method) = name.split_at(end);
    let middle =
        outside_brackets(name, start, &|rest| rest.starts_with(b" as ") || rest.starts_with(b" for "));
    let own_type = name[middle..].strip_prefix(b" for ").unwrap_or(&name[start..middle]);
    [own_type, method.get(1..).unwrap_or_default()].concat()
}
