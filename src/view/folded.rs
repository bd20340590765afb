//! Folded stacks: the thread's name, the frames from the root down, and a count of samples.

use super::profile::Profile;
use super::rows::Filter;
use super::tree::CUT_LABEL;
use crate::hash::Interner;
use crate::text::escape;
use std::fmt::Write;

/// `kernel_mark` follows the name of each kernel function.
pub fn folded(profile: &Profile, event: usize, filter: &Filter, kernel_mark: &str) -> String {
    let model = &profile.model;
    let (mut stacks, mut counts) = (Interner::<u8>::default(), Vec::new());
    let mut labels = vec![String::new(); model.frames.len()];
    for (_, entry) in profile.entries(event).filter(|(_, entry)| filter.takes_leaf(model, entry)) {
        let mut line: String = escape(model.processes.comm(entry.comm))
            .chars()
            .map(|c| if " ;".contains(c) { '_' } else { c })
            .collect();
        if entry.cut.is_some() {
            line = line + ";" + CUT_LABEL;
        }
        for &frame in entry.frames.iter().rev() {
            let label = &mut labels[frame as usize];
            if label.is_empty() {
                *label = without_separators(&model.label(frame));
                label.push_str(if model.dso(model.frame(frame).dso).is_kernel() { kernel_mark } else { "" });
            }
            line = line + ";" + label;
        }
        let index = stacks.intern(line.as_bytes()) as usize;
        counts.resize(counts.len().max(index + 1), 0);
        // Idle time that gave no samples counts as the samples that it would have given.
        counts[index] += match entry.count.samples {
            0 => entry.count.weight / model.events[event].attr.period.max(1),
            samples => samples + u64::from(entry.count.unseen),
        };
    }
    let mut text = String::new();
    for index in super::rows::by_falling(&mut counts.iter().copied()) {
        let _ = writeln!(text, "{} {}", String::from_utf8_lossy(stacks.get(index as u32)), counts[index]);
    }
    text
}

/// A semicolon would split the frame, a last word of digits would read as a count, and `_[k]` as a kind.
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
            } else if Some(at) == last_space {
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
}
