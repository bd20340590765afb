//! The names of symbols, files and source lines, as the target gave them: not demangled, and not safe
//! to print.

use crate::event::NameId;
use crate::hash::Interner;

pub struct Names(Interner<u8>);

impl Default for Names {
    fn default() -> Names {
        let mut names = Names(Interner::default());
        names.intern(b"");
        names
    }
}

impl Names {
    pub fn intern(&mut self, name: &[u8]) -> NameId {
        NameId(self.0.intern(name))
    }

    pub fn get(&self, id: NameId) -> &[u8] {
        self.0.get(id.0)
    }

    #[cfg(test)]
    pub fn count(&self) -> usize {
        self.0.count()
    }
}
