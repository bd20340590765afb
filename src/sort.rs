//! The one sort for pairs of a key and a value. Built for size, the standard library has only
//! heapsort, which gains nothing from input that is nearly in order, as a few rings' records are.

/// A narrower value would only be padded to the same size.
pub type Pair = (u64, u64);

/// More runs than this take longer to merge than to sort by bytes, as a program's symbols do.
const MOST_RUNS: usize = 64;

/// By key; equal ones stay in order. It merges rising runs until one is left.
#[cfg_attr(board_build, optimize(speed))]
pub fn sort_pairs(pairs: &mut Vec<Pair>) {
    #[inline(always)]
    fn is_in_order(a: &Pair, b: &Pair) -> bool {
        a.0 <= b.0
    }
    #[inline(always)]
    fn split_run(pairs: &[Pair]) -> (&[Pair], &[Pair]) {
        let mut end = pairs.len().min(1);
        while end < pairs.len() && is_in_order(&pairs[end - 1], &pairs[end]) {
            end += 1;
        }
        (&pairs[..end], &pairs[end..])
    }
    let (mut runs, mut rest) = (0, &pairs[..]);
    while !rest.is_empty() && runs <= MOST_RUNS {
        (runs, rest) = (runs + 1, split_run(rest).1);
    }
    if runs > MOST_RUNS {
        return sort_by_bytes(pairs);
    }
    let mut merged = Vec::new();
    while !split_run(pairs).1.is_empty() {
        merged.clear();
        merged.reserve(pairs.len());
        let mut rest = &pairs[..];
        while !rest.is_empty() {
            let (mut left, mut right);
            (left, rest) = split_run(rest);
            (right, rest) = split_run(rest);
            while let ([a, after_a @ ..], [b, after_b @ ..]) = (left, right) {
                let smaller;
                (smaller, left, right) =
                    if is_in_order(a, b) { (a, after_a, right) } else { (b, left, after_b) };
                merged.push(*smaller);
            }
            merged.extend_from_slice(left);
            merged.extend_from_slice(right);
        }
        std::mem::swap(pairs, &mut merged);
    }
}

/// Indices of `weights`, from the largest down; equal ones stay in order.
pub fn by_falling(weights: &mut dyn Iterator<Item = u64>) -> impl Iterator<Item = usize> {
    let mut order: Vec<Pair> = weights.map(|weight| !weight).zip(0..).collect();
    sort_pairs(&mut order);
    order.into_iter().map(|(_, index)| index as usize)
}

/// One pass for each byte in which the keys differ, from the lowest up.
#[inline(never)]
#[cfg_attr(board_build, optimize(speed))]
fn sort_by_bytes(pairs: &mut Vec<Pair>) {
    let mut sorted = vec![(0, 0); pairs.len()];
    let differing = pairs.iter().fold(0, |bits, pair| bits | (pair.0 ^ pairs[0].0));
    for byte in 0..8 {
        let digit = |key: &u64| usize::from(key.to_le_bytes()[byte]);
        if digit(&differing) == 0 {
            continue;
        }
        let (mut places, mut next) = ([0; 256], 0);
        pairs.iter().for_each(|pair| places[digit(&pair.0)] += 1);
        places.iter_mut().for_each(|place| next += std::mem::replace(place, next));
        for pair in pairs.iter() {
            let place = &mut places[digit(&pair.0)];
            sorted[*place] = *pair;
            *place += 1;
        }
        std::mem::swap(pairs, &mut sorted);
    }
}

#[test]
fn agrees_with_the_standard_sort() {
    for seed in 0..300 {
        let mut random = crate::testing::Random(seed);
        let mut pairs: Vec<Pair> =
            (0..seed).map(|_| (random.below(20) << 30 | random.below(2) << 63, random.below(4))).collect();
        let mut expected = pairs.clone();
        expected.sort_by_key(|pair| pair.0);
        sort_pairs(&mut pairs);
        assert_eq!(pairs, expected);
    }
}
