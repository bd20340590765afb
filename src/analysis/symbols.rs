//! The functions that a user has named.

use super::filter::is_listed;
use crate::event::{FrameId, NameId};
use crate::machine::Machine;
use crate::symbols::{demangle, without_clone_suffix};
use crate::text::is_bracket;
use std::cell::RefCell;

#[derive(Default)]
pub struct Symbols {
    patterns: Vec<Vec<u8>>,
    /// By frame, since a name takes long to demangle.
    verdicts: RefCell<Vec<Option<bool>>>,
}

impl Symbols {
    /// Adds a list of names or patterns. A comma inside brackets belongs to its C++ or Rust name.
    pub fn add(&mut self, list: &[u8]) {
        let (mut start, mut depth) = (0, 0u32);
        for at in 0..=list.len() {
            match list.get(at) {
                Some(b'<' | b'>') if !is_bracket(list, at) => {}
                Some(b'(' | b'<') => depth += 1,
                Some(b')' | b'>') => depth = depth.saturating_sub(1),
                Some(&byte) if byte != b',' || depth != 0 => {}
                _ => {
                    self.patterns.push(list[start..at].trim_ascii().to_vec());
                    start = at + 1;
                }
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Call it when frames are given out again.
    pub(super) fn forget_frames(&mut self) {
        self.verdicts.get_mut().clear();
    }

    /// A function goes by any name that a view shows for it, by its symbol, and by that of its original if
    /// the compiler has cloned it.
    pub(super) fn has(&self, machine: &Machine, frame: FrameId) -> bool {
        let mut verdicts = self.verdicts.borrow_mut();
        verdicts.resize(machine.frames.count(), None);
        *verdicts[frame.index()].get_or_insert_with(|| {
            let (name, lists) = (machine.frames[frame].name, |name: &[u8]| is_listed(&self.patterns, name));
            let symbol = machine.names.get(name);
            lists(machine.symbol(frame).as_bytes())
                || match name {
                    NameId::NONE => lists(machine.label(frame).as_bytes()),
                    _ => lists(symbol) || lists(demangle(without_clone_suffix(symbol)).as_bytes()),
                }
        })
    }
}

#[test]
fn a_list_is_split_outside_brackets() {
    let split = |list: &str| {
        let mut symbols = Symbols::default();
        symbols.add(list.as_bytes());
        symbols.patterns.iter().map(|name| crate::text::escape(name)).collect::<Vec<_>>()
    };
    assert_eq!(split("a, map<int, pair<a, b>>::find,c*"), ["a", "map<int, pair<a, b>>::find", "c*"]);
    assert_eq!(
        split("operator<<,operator<,operator->,v<a, b>::operator>"),
        ["operator<<", "operator<", "operator->", "v<a, b>::operator>"]
    );
    assert_eq!(split("vector<a, b>::at,operator<"), ["vector<a, b>::at", "operator<"]);
}
