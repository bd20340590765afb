//! Folded stacks: the thread's name, the frames from the root down, and a count of samples.

use super::profile::Profile;
use super::rows::{by_falling, Filter};
use super::tree::CUT_LABEL;
use crate::hash::Interner;
use crate::text::escape;
use std::io::{self, Write};

/// What a name in a stack stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Thread,
    Cut,
    User,
    Kernel,
}

/// The distinct stacks, each from its thread down to its leaf. They hold numbers and not names, whose
/// length would multiply their depth.
#[derive(Default)]
pub struct Stacks {
    pub labels: Interner<u32>,
    pub counts: Vec<u64>,
}

impl Stacks {
    /// Stacks are merged where `number` gives their names the same numbers.
    pub fn new(
        profile: &Profile,
        event: usize,
        filter: &Filter,
        number: &mut dyn FnMut(Role, &str) -> u32,
    ) -> Stacks {
        const UNKNOWN: u32 = u32::MAX;
        let model = &profile.model;
        let (mut stacks, mut stack) = (Stacks::default(), Vec::new());
        let mut by_frame = vec![UNKNOWN; model.frames.len()];
        for (_, entry) in profile.entries(event).filter(|(_, entry)| filter.takes_leaf(model, entry)) {
            stack.clear();
            stack.push(number(Role::Thread, &escape(model.processes.comm(entry.comm))));
            if entry.cut.is_some() {
                stack.push(number(Role::Cut, CUT_LABEL));
            }
            for &frame in entry.frames.iter().rev() {
                let label = &mut by_frame[frame as usize];
                if *label == UNKNOWN {
                    let is_kernel = model.dso(model.frame(frame).dso).is_kernel();
                    *label = number(if is_kernel { Role::Kernel } else { Role::User }, &model.label(frame));
                }
                stack.push(*label);
            }
            let index = stacks.labels.intern(&stack) as usize;
            if index == stacks.counts.len() {
                stacks.counts.push(0);
            }
            // Idle time that gave no samples counts as the samples that it would have given.
            stacks.counts[index] += match entry.count.samples {
                0 => entry.count.weight / model.events[event].attr.period.max(1),
                samples => samples + u64::from(entry.count.thinned_out),
            };
        }
        stacks
    }
}

pub fn folded(profile: &Profile, event: usize, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    let mut names = Interner::<u8>::default();
    let stacks = Stacks::new(profile, event, filter, &mut |role, name| {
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
