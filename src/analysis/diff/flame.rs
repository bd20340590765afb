//! The boxes of a differential flame graph: those of the new recording, each with its change.

use super::noise::{Change, Tally};
use super::Comparison;
use crate::analysis::flame::{choose_boxes, Node};
use crate::analysis::{Stacks, CUT_LABEL};
use crate::hash::Interner;
use std::collections::HashMap;

pub struct FlameDiff {
    pub names: Vec<String>,
    pub nodes: Vec<Node>,
    /// Each node's, with its callees.
    pub changes: Vec<Change>,
}

impl Comparison<'_> {
    /// Each stack of a recording, from its root down, by the numbers in `names`. Threads are merged, since
    /// their names may differ between builds.
    fn for_each_stack(&self, side: usize, names: &mut Interner<u8>, each: &mut dyn FnMut(&[u32], Tally)) {
        let (machine, filter, scale) =
            (self.sides[side].profiler.machine(), self.sides[side].filter, self.scale(side));
        let (mut by_frame, mut stack) = (vec![None; machine.frames.count()], Vec::new());
        for entry in self.sides[side].entries().filter(|entry| filter.takes_leaf(machine, entry)) {
            stack.clear();
            stack.extend(entry.cut.map(|_| names.intern(CUT_LABEL.as_bytes())));
            stack.extend(entry.frames().rev().map(|frame| {
                *by_frame[frame].get_or_insert_with(|| {
                    names.intern(self.matching.function(side, machine, frame, false).as_bytes())
                })
            }));
            each(&stack, self.tally(side, &entry, scale));
        }
    }

    /// A node's count is the new amount in `unit`s.
    pub fn flame(&self, unit: f64) -> FlameDiff {
        let (mut names, mut stacks) = (Interner::<u8>::default(), Stacks::default());
        self.for_each_stack(1, &mut names, &mut |stack, tally| {
            let index = stacks.labels.intern(stack) as usize;
            stacks.counts.resize(stacks.counts.len().max(index + 1), 0);
            stacks.counts[index] = stacks.counts[index].saturating_add((tally.weight / unit).ceil() as u64);
        });
        let name = |number| String::from_utf8_lossy(names.get(number)).into_owned();
        let texts: Vec<String> = (0..names.count() as u32).map(name).collect();
        let nodes = choose_boxes(&stacks, &texts.iter().map(String::len).collect::<Vec<_>>());
        let children: HashMap<_, _> = nodes
            .iter()
            .enumerate()
            .skip(1)
            .map(|(index, node)| ((node.parent, node.label), index))
            .collect();
        let mut tallies = vec![[Tally::default(); 2]; nodes.len()];
        for side in [0, 1] {
            self.for_each_stack(side, &mut names, &mut |stack, tally| {
                let mut node = 0;
                tallies[node][side].add(tally);
                for &label in stack {
                    let Some(&child) = children.get(&(node, Some(label))) else { break };
                    node = child;
                    tallies[node][side].add(tally);
                }
            });
        }
        let changes = tallies.into_iter().map(|tallies| self.noise.change(tallies, false)).collect();
        FlameDiff { names: texts, nodes, changes }
    }
}
