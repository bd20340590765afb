//! The one map from address ranges to values: for the kernel, its modules and every process.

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
    spans: Vec<Span<T>>,
}

impl<T> Default for AddressMap<T> {
    fn default() -> Self {
        AddressMap { spans: Vec::new() }
    }
}

impl<T: Copy> AddressMap<T> {
    /// Cuts, splits or replaces whatever `start..end` overlaps.
    pub fn insert(&mut self, start: u64, end: u64, value: T) {
        if start >= end {
            return;
        }
        let mut first = self.spans.partition_point(|span| span.end <= start);
        if let Some(below) = self.spans.get_mut(first).filter(|span| span.start < start) {
            let remainder = Span { start, ..*below };
            below.end = start;
            first += 1;
            if remainder.end > end {
                self.spans.insert(first, remainder);
            }
        }
        let covered = self.spans[first..].partition_point(|span| span.end <= end);
        self.spans.drain(first..first + covered);
        if let Some(above) = self.spans.get_mut(first) {
            above.start = above.start.max(end);
        }
        self.spans.insert(first, Span { start, end, value });
    }

    pub fn find(&self, address: u64) -> Option<&Span<T>> {
        let candidate = self.spans.partition_point(|span| span.end <= address);
        self.spans.get(candidate).filter(|span| span.start <= address)
    }

    /// The free addresses around one that no span holds.
    pub fn gap_around(&self, address: u64) -> std::ops::Range<u64> {
        let (below, above) = self.spans.split_at(self.spans.partition_point(|span| span.end <= address));
        below.last().map_or(0, |span| span.end)..above.first().map_or(u64::MAX, |span| span.start)
    }

    pub fn count(&self) -> usize {
        self.spans.len()
    }

    pub fn spans(&self) -> impl Iterator<Item = &Span<T>> {
        self.spans.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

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
                assert!(map.spans().all(|span| span.start < span.end), "seed {seed}");
                assert!(map.spans.windows(2).all(|pair| pair[0].end <= pair[1].start), "seed {seed}");
            }
        }
    }
}
