//! The one map from address ranges to values: for the kernel, its modules and every process.
//!
//! A small map is one sorted vector. A larger one is a B-tree of such vectors, whose nodes its clones
//! share: an insertion moves or copies only the nodes on its way, in whatever order spans come and
//! however often a process forks.

use std::ops::Range;
use std::rc::Rc;

/// A node with more entries is split in two.
const MOST_ENTRIES: usize = 32;

/// `start..end`, never empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span<T> {
    pub start: u64,
    pub end: u64,
    pub value: T,
}

/// Always sorted and free of overlaps. A value must not depend on where its span starts, because a
/// later span may cut it: keep a bias in it, not an offset.
#[derive(Clone, Debug)]
pub struct AddressMap<T> {
    /// Only a leaf has spans, and only a leaf has no children.
    spans: Vec<Span<T>>,
    children: Vec<Child<T>>,
}

/// Never empty.
#[derive(Clone, Debug)]
struct Child<T> {
    /// That of its last span.
    end: u64,
    /// Of its spans.
    count: usize,
    node: Rc<AddressMap<T>>,
}

impl<T> Default for AddressMap<T> {
    fn default() -> Self {
        AddressMap { spans: Vec::new(), children: Vec::new() }
    }
}

impl<T: Copy> AddressMap<T> {
    /// Cuts, splits or replaces whatever `start..end` overlaps.
    pub fn insert(&mut self, start: u64, end: u64, value: T) {
        if start >= end {
            return;
        }
        self.replace(start, end, Some(value));
        if self.is_overfull() {
            let root = Rc::new(std::mem::take(self));
            self.children.insert(0, Child { end: 0, count: 0, node: root });
            self.rebalance(0);
        }
    }

    pub fn find(&self, address: u64) -> Option<&Span<T>> {
        self.first_from(address).filter(|span| span.start <= address)
    }

    /// The span that holds `address`, or else the next above it.
    pub fn first_from(&self, address: u64) -> Option<&Span<T>> {
        self.split_at(address).1.first()
    }

    /// The free addresses around one that no span holds.
    pub fn gap_around(&self, address: u64) -> Range<u64> {
        let (end_below, above) = self.split_at(address);
        end_below..above.first().map_or(u64::MAX, |span| span.start)
    }

    /// Of its spans.
    pub fn count(&self) -> usize {
        self.children.iter().fold(self.spans.len(), |count, child| count + child.count)
    }

    /// In rising order.
    pub fn spans(&self) -> impl Iterator<Item = &Span<T>> {
        let (mut rest_of_leaf, mut passed): (&[Span<T>], u64) = (&[], 0);
        std::iter::from_fn(move || {
            if rest_of_leaf.is_empty() {
                rest_of_leaf = self.split_at(passed).1;
            }
            let (span, rest) = rest_of_leaf.split_first()?;
            (rest_of_leaf, passed) = (rest, span.end);
            Some(span)
        })
    }

    /// The end of the last span that lies wholly below `address`, and the spans that follow it as far
    /// as one leaf holds them.
    fn split_at(&self, address: u64) -> (u64, &[Span<T>]) {
        let (mut node, mut end_below) = (self, 0);
        loop {
            let (below, above) = node.children.split_at(node.children_below(address));
            end_below = below.last().map_or(end_below, |child| child.end);
            let Some(child) = above.first() else { break };
            node = &child.node;
        }
        let (below, above) = node.spans.split_at(node.spans_below(address));
        (below.last().map_or(end_below, |span| span.end), above)
    }

    fn spans_below(&self, address: u64) -> usize {
        self.spans.partition_point(|span| span.end <= address)
    }

    fn children_below(&self, address: u64) -> usize {
        self.children.partition_point(|child| child.end <= address)
    }

    /// Without a value it only clears `start..end`, and the node must then reach beyond `end`, so that
    /// it is not left empty.
    fn replace(&mut self, start: u64, end: u64, value: Option<T>) {
        let Some(last) = self.children.len().checked_sub(1) else {
            return self.replace_in_leaf(start, end, value);
        };
        let (first, beyond) = (self.children_below(start).min(last), self.children_below(end));
        // The first child takes the new span, so it stays even if all that it held is covered.
        let next = first + usize::from(value.is_some());
        if next <= beyond {
            self.children.drain(next..beyond);
            if next < self.children.len() {
                self.replace_in_child(next, start, end, None);
            }
        }
        if value.is_some() {
            self.replace_in_child(first, start, end, value);
        }
    }

    fn replace_in_child(&mut self, index: usize, start: u64, end: u64, value: Option<T>) {
        Rc::make_mut(&mut self.children[index].node).replace(start, end, value);
        self.rebalance(index);
    }

    fn replace_in_leaf(&mut self, start: u64, end: u64, value: Option<T>) {
        let mut first = self.spans_below(start);
        if let Some(below) = self.spans.get_mut(first).filter(|span| span.start < start) {
            let remainder = Span { start, ..*below };
            below.end = start;
            first += 1;
            if remainder.end > end {
                self.spans.insert(first, remainder);
            }
        }
        self.spans.drain(first..self.spans_below(end));
        if let Some(above) = self.spans.get_mut(first) {
            above.start = above.start.max(end);
        }
        if let Some(value) = value {
            self.spans.insert(first, Span { start, end, value });
        }
    }

    fn is_overfull(&self) -> bool {
        self.spans.len() + self.children.len() > MOST_ENTRIES
    }

    /// Splits a child that has changed, if it must, and brings its end and count up to date.
    fn rebalance(&mut self, index: usize) {
        let node = Rc::make_mut(&mut self.children[index].node);
        if node.is_overfull() {
            let upper = AddressMap {
                spans: node.spans.split_off(node.spans.len() / 2),
                children: node.children.split_off(node.children.len() / 2),
            };
            // Where spans come in order, this half is never added to again.
            node.spans.shrink_to_fit();
            self.children.insert(index + 1, Child { end: 0, count: 0, node: Rc::new(upper) });
            self.rebalance(index + 1);
        }
        let child = &mut self.children[index];
        (child.end, child.count) = (child.node.split_at(u64::MAX).0, child.node.count());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;
    use std::collections::HashSet;

    fn assert_is_sound(map: &AddressMap<u64>) {
        let spans: Vec<_> = map.spans().collect();
        assert_eq!(spans.len(), map.count());
        assert!(spans.iter().all(|span| span.start < span.end));
        assert!(spans.windows(2).all(|pair| pair[0].end <= pair[1].start));
        assert!(!map.is_overfull() && (map.spans.is_empty() || map.children.is_empty()));
        for child in &map.children {
            assert_eq!(child.node.spans().last().map(|span| span.end), Some(child.end));
            assert_is_sound(&child.node);
        }
    }

    fn height(map: &AddressMap<u64>) -> usize {
        1 + map.children.iter().map(|child| height(&child.node)).max().unwrap_or(0)
    }

    /// Those that are not in `seen` yet.
    fn entries_held(map: &AddressMap<u64>, seen: &mut HashSet<*const AddressMap<u64>>) -> usize {
        let unseen: Vec<_> =
            map.children.iter().filter(|child| seen.insert(Rc::as_ptr(&child.node))).collect();
        let below: usize = unseen.iter().map(|child| entries_held(&child.node, seen)).sum();
        map.spans.len() + map.children.len() + below
    }

    #[test]
    fn agrees_with_one_value_per_address() {
        const SIZE: u64 = 64;
        for seed in 0..300 {
            let mut random = Random(seed);
            let base = [0, 0xffff_ffe0, u64::MAX - SIZE][seed as usize % 3];
            let mut map = AddressMap::default();
            let mut naive = [None; SIZE as usize + 1];
            for value in 0..40 {
                let start = random.below(SIZE);
                let end = (start + random.below(1 + seed % SIZE)).min(SIZE);
                map.insert(base + start, base + end, value);
                naive[start as usize..end as usize].fill(Some(value));

                for (address, expected) in naive.iter().enumerate() {
                    assert_eq!(
                        map.find(base + address as u64).map(|span| span.value),
                        *expected,
                        "seed {seed}"
                    );
                }
                assert_is_sound(&map);
            }
        }
    }

    #[test]
    fn large_maps_and_their_clones_each_agree_with_one_value_per_address() {
        const SIZE: u64 = 6000;
        for seed in 0..6 {
            let mut random = Random(seed);
            let base = [0, u64::MAX - SIZE][seed as usize % 2];
            let (mut map, mut naive) = (AddressMap::default(), vec![None; SIZE as usize + 1]);
            let mut clones = Vec::new();
            for value in 0..6000 {
                let longest = match random.below(1000) {
                    0 => SIZE,
                    1..=5 => 200,
                    _ => 4,
                };
                let start = random.below(SIZE);
                let end = (start + random.below(longest)).min(SIZE);
                map.insert(base + start, base + end, value);
                naive[start as usize..end as usize].fill(Some(value));
                if longest == SIZE || value % 500 == 0 {
                    clones.push((map.clone(), naive.clone()));
                }
            }
            assert!(height(&map) >= 3, "seed {seed}");
            for (map, naive) in &clones {
                assert_is_sound(map);
                for (address, expected) in (base..=base + SIZE).zip(naive) {
                    assert_eq!(map.find(address).map(|span| span.value), *expected, "seed {seed}");
                }
                let starts = map.spans().map(|span| span.start).chain([u64::MAX]);
                for (start, end) in [0].into_iter().chain(map.spans().map(|span| span.end)).zip(starts) {
                    assert!(start == end || map.gap_around(start + (end - start) / 2) == (start..end));
                }
            }
        }
    }

    #[test]
    fn no_order_of_insertion_makes_a_long_vector_or_a_tall_tree() {
        const COUNT: u64 = 20_000;
        let orders: [fn(u64) -> u64; 3] = [|step| step, |step| COUNT - step, |step| step * 7919 % COUNT];
        for order in orders {
            let mut map = AddressMap::default();
            (0..COUNT).map(order).for_each(|place| map.insert(2 * place, 2 * place + 1, place));
            assert_is_sound(&map);
            assert_eq!(map.count(), COUNT as usize);
            assert!(height(&map) <= 4);
        }
    }

    #[test]
    fn a_changed_clone_shares_all_but_a_few_nodes() {
        let (mut random, mut original) = (Random(1), AddressMap::default());
        (0..20_000).for_each(|place| original.insert(2 * place, 2 * place + 1, place));
        let (mut seen, mut clones) = (HashSet::new(), vec![original]);
        entries_held(&clones[0], &mut seen);
        for value in 0..500 {
            let mut clone = clones[random.below(clones.len() as u64) as usize].clone();
            let start = random.below(40_000);
            clone.insert(start, start + [1, 10_000][value as usize % 2], value);
            assert!(entries_held(&clone, &mut seen) <= 2 * height(&clone) * MOST_ENTRIES);
            clones.push(clone);
        }
    }
}
