//! Folded stacks: the thread's name, the frames from the root down, and a count.

use crate::analysis::{Filter, Profiler, Role, Shape, Stacks};
use crate::hash::Interner;
use crate::sort::by_falling;
use std::io::{self, Write};

pub fn folded(
    profile: &Profiler,
    event: usize,
    filter: &Filter,
    shape: Shape,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut names = Interner::<u8>::default();
    let stacks = Stacks::new(profile, event, filter, shape, &mut |role, name| {
        let name = match role {
            Role::Thread => without_separators(
                &name.chars().map(|c| if " ;".contains(c) { '_' } else { c }).collect::<String>(),
            ),
            _ => without_separators(name),
        };
        names.intern(name.as_bytes())
    });
    for index in by_falling(&mut stacks.counts.iter().copied()) {
        let mut separator: &[u8] = b"";
        for &label in stacks.labels.get(index as u32) {
            out.write_all(std::mem::replace(&mut separator, b";"))?;
            out.write_all(names.get(label))?;
        }
        writeln!(out, " {}", stacks.counts[index])?;
    }
    Ok(())
}

/// A semicolon would split the frame, a last word of digits would read as a count, and `_[k]` as a kind.
/// Readers trim Unicode's white space too, which could lay such a word bare.
fn without_separators(label: &str) -> String {
    let label = label.trim_ascii();
    let annotation =
        label.len().checked_sub(4).filter(|&at| matches!(label.as_bytes()[at..], [b'_', b'[', _, b']']));
    let last_space = memchr::memrchr(b' ', label.as_bytes())
        .filter(|&space| label.bytes().skip(space + 1).all(|byte| matches!(byte, b'0'..=b'9' | b'.')));
    label
        .char_indices()
        .map(|(at, c)| {
            if c == ';' {
                ':'
            } else if Some(at) == last_space
                || c.is_whitespace() && (at == 0 || at + c.len_utf8() == label.len())
            {
                '_'
            } else if Some(at) == annotation {
                '-'
            } else {
                c
            }
        })
        .collect()
}

#[test]
fn a_name_stays_one_frame() {
    assert_eq!(without_separators("Ljava/lang/String;hash 2"), "Ljava/lang/String:hash_2");
    assert_eq!(without_separators("operator new"), "operator new");
    assert_eq!(without_separators("\u{2003}a 5\u{a0}"), "_a 5_");
}
