//! Rust and C++ names as their authors wrote them.

use crate::text::{escape, Escaped};
use std::fmt::{self, Write};

/// A short mangled name can expand without bound, so the demangler is stopped here.
const MOST_DEMANGLED_BYTES: usize = 8 << 10;

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MOST_DEMANGLED_BYTES {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

/// The name to show: demangled where possible, without C++ parameters as in perf, and escaped.
pub fn demangle(name: &[u8]) -> String {
    spell(name, false)
}

/// The same with what tells overloads and instances apart: C++'s parameters, and Rust's hash.
#[cfg(feature = "tracing")]
pub fn demangle_in_full(name: &[u8]) -> String {
    spell(name, true)
}

#[cfg(feature = "explore")]
/// The symbol of the function that a compiler has made this copy or part of.
pub fn without_clone_suffix(name: &[u8]) -> &[u8] {
    const SUFFIXES: &str = "isra constprop part cold lto_priv localalias llvm __uniq specialized";
    let is_suffix = |word: &[u8]| {
        !word.is_empty() && word.iter().all(u8::is_ascii_digit)
            || SUFFIXES.split(' ').any(|known| known.as_bytes() == word)
    };
    let mut plain = name;
    while let Some(dot) = memchr::memrchr(b'.', plain).filter(|&dot| dot != 0 && is_suffix(&plain[dot + 1..]))
    {
        plain = &plain[..dot];
    }
    plain
}

fn spell(name: &[u8], in_full: bool) -> String {
    // `@plt` and symbol versions follow the mangled part.
    let (mangled, suffix) = name.split_at(memchr::memchr(b'@', name).unwrap_or(name.len()));
    let mut shown = match mangled {
        [b'_', b'Z' | b'R', ..] => {
            rust(mangled, in_full).or_else(|| cpp(mangled, in_full)).map(|text| escape(text.as_bytes()))
        }
        _ => None,
    }
    .unwrap_or_else(|| escape(mangled));
    Escaped(suffix).push_to(&mut shown);
    shown
}

fn rust(name: &[u8], in_full: bool) -> Option<String> {
    let mut out = Bounded(String::new());
    let name = rustc_demangle::try_demangle(std::str::from_utf8(name).ok()?).ok()?;
    if in_full { write!(out, "{name}") } else { write!(out, "{name:#}") }.ok()?;
    Some(out.0)
}

#[cfg(feature = "cpp")]
fn cpp(name: &[u8], in_full: bool) -> Option<String> {
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let options = if in_full { options } else { options.no_params() };
    let mut out = Bounded(String::new());
    cpp_demangle::Symbol::new(name).ok()?.structured_demangle(&mut out, &options).ok()?;
    Some(out.0)
}

#[cfg(not(feature = "cpp"))]
fn cpp(_: &[u8], _: bool) -> Option<String> {
    static SAID: std::sync::Once = std::sync::Once::new();
    SAID.call_once(|| note!("C++ names stay mangled in eprof-min; the full eprof demangles them"));
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rust_names_lose_their_hash() {
        assert_eq!(demangle(b"_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle(b"_RNvCs1234_5crate4spin"), "crate::spin");
    }

    #[test]
    #[cfg(feature = "cpp")]
    fn cpp_names_lose_their_parameters() {
        assert_eq!(demangle(b"_ZN5shape6Circle4areaEi"), "shape::Circle::area");
        assert_eq!(demangle(b"_Znwm@plt"), "operator new@plt");
    }

    #[test]
    #[cfg(feature = "explore")]
    fn clones_go_by_their_originals_name() {
        for name in ["f", "f.isra.0", "f.constprop.3.isra.0", "f.part.12.cold", "f.llvm.8123", "f.7"] {
            assert_eq!(without_clone_suffix(name.as_bytes()), b"f", "{name}");
        }
        for name in ["main.main", "_ZN1a4b..c17h0123456789abcdefE", ".7", "f."] {
            assert_eq!(without_clone_suffix(name.as_bytes()), name.as_bytes());
        }
    }

    #[test]
    fn other_names_are_only_escaped() {
        assert_eq!(demangle(b"_Z\x1b"), r"_Z\x1b");
        assert_eq!(demangle(b"memcpy@plt"), "memcpy@plt");
    }
}
