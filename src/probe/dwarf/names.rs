//! The names of functions, with their namespaces and classes.

use super::{Die, Dwarf, Site, MOST_LINKS};
use crate::probe::name::{is_mangled, Fit, Name, Spelling};
use crate::text::escape;
use gimli::constants as dw;

/// C's editions, whose names have no scopes.
const FLAT_LANGUAGES: [u64; 6] = [0x01, 0x02, 0x0c, 0x1d, 0x2c, 0x3e];

/// What compilers use before DWARF 4.
const EARLY_LINKAGE_NAME: gimli::DwAt = gimli::DwAt(0x2007);

impl<'a> Dwarf<'a> {
    /// The entry that all copies of a function lead to.
    pub(super) fn first_origin(&self, mut die: Die) -> Die {
        for _ in 0..MOST_LINKS {
            let Some(origin) = self.origin(die) else { break };
            die = origin;
        }
        die
    }

    /// Empty in C, and for what GCC keeps within one unit of C++.
    pub(super) fn symbol(&self, function: Die) -> &'a [u8] {
        match self.text(function, dw::DW_AT_linkage_name) {
            b"" => self.text(function, EARLY_LINKAGE_NAME),
            symbol => symbol,
        }
    }

    fn spelling(&self, function: Die) -> Spelling {
        let symbol = self.symbol(function);
        if is_mangled(symbol) {
            return Spelling::of(symbol);
        }
        let (origin, mut path, mut text) = (self.first_origin(function), Vec::new(), String::new());
        let root = self.root(origin.unit);
        if !FLAT_LANGUAGES.contains(&self.number(root, dw::DW_AT_language).unwrap_or(1)) {
            self.walk(root, &mut |die, depth| {
                if die.offset <= origin.offset {
                    path.truncate(depth - 1);
                    path.push(die);
                }
            });
            path.pop();
        }
        for scope in path {
            match self.name(scope) {
                b"" if scope.tag == dw::DW_TAG_namespace => text.push_str("(anonymous namespace)::"),
                b"" => {}
                name => text = text + &escape(name) + "::",
            }
        }
        Spelling::plain(text + &escape(self.name(function)))
    }

    pub(super) fn fit(&self, function: Die, name: &Name) -> Fit {
        let symbol = self.symbol(function);
        if is_mangled(symbol) {
            name.fit_of_symbol(symbol)
        } else {
            name.fit(&self.spelling(function))
        }
    }

    pub fn is_same_function(&self, one: &Site, other: &Site) -> bool {
        let origin = |site: &Site| site.function().map(|function| self.first_origin(function));
        origin(one) == origin(other)
    }

    /// Of the function that a site enters.
    pub fn spelling_at(&self, site: &Site) -> Option<Spelling> {
        Some(self.spelling(site.function()?))
    }
}
