//! Chooses the boxes of a flame graph, so that it stays small enough for a browser.

use super::Stacks;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// With names. Each may carry one more, for what is left out above it.
pub const MOST_BOXES: usize = 20_000;
pub const MOST_LEVELS: usize = 1000;
/// Of the names of all boxes.
const MOST_NAME_BYTES: usize = 4 << 20;
/// A box below this part of the whole would be a tenth of a pixel wide.
const NARROWEST_BOX: u64 = 10_000;
/// One box. The first is the root.
#[derive(Clone, Copy, Default)]
pub struct Node {
    pub parent: usize,
    /// `None` for the calls that are left out.
    pub label: Option<u32>,
    pub count: u64,
    /// The part of `count` whose stacks end here.
    pub own: u64,
}

/// A box that may be drawn. The widest is the greatest, and of those the lowest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    count: u64,
    level: Reverse<usize>,
    parent: usize,
    label: u32,
    stacks: Vec<u32>,
}

/// Takes the widest boxes that fit the limits. The rest of a box's callees become one box, so that every
/// count stays true.
pub fn choose_boxes(stacks: &Stacks, bytes_by_label: &[usize]) -> Vec<Node> {
    let count_of =
        |some: &[u32]| some.iter().map(|&stack| stacks.counts[stack as usize]).fold(0, u64::saturating_add);
    let all: Vec<u32> = (0..stacks.counts.len() as u32).collect();
    let (total, mut name_bytes) = (count_of(&all), 0);
    let mut nodes: Vec<Node> = Vec::new();
    let mut candidates =
        BinaryHeap::from([Candidate { count: total, level: Reverse(0), parent: 0, label: 0, stacks: all }]);
    while let Some(Candidate { count, level: Reverse(level), parent, label, stacks: mut through }) =
        candidates.pop().filter(|_| nodes.len() < MOST_BOXES)
    {
        let bytes = if level == 0 { 0 } else { bytes_by_label[label as usize] };
        if name_bytes + bytes > MOST_NAME_BYTES {
            continue;
        }
        name_bytes += bytes;
        let mut node = Node { parent, label: Some(label), count, own: 0 };
        let callee = |stack: &u32| stacks.labels.get(*stack).get(level).copied();
        through.sort_by_cached_key(callee);
        for group in through.chunk_by(|a, b| callee(a) == callee(b)) {
            let count = count_of(group);
            match callee(&group[0]) {
                None => node.own = count,
                Some(label) if level < MOST_LEVELS && count >= total.div_ceil(NARROWEST_BOX) => {
                    let (level, parent) = (Reverse(level + 1), nodes.len());
                    candidates.push(Candidate { count, level, parent, label, stacks: group.to_vec() });
                }
                Some(_) => {}
            }
        }
        nodes.push(node);
    }
    let mut omitted: Vec<u64> = nodes.iter().map(|node| node.count.saturating_sub(node.own)).collect();
    nodes[1..].iter().for_each(|node| omitted[node.parent] = omitted[node.parent].saturating_sub(node.count));
    let omitted = omitted.into_iter().enumerate().filter(|&(_, count)| count != 0);
    nodes.extend(omitted.map(|(parent, count)| Node { parent, label: None, count, own: count }));
    nodes
}
