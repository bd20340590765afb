//! The one sort for pairs of a key and an index. Built for size, the standard library has only
//! heapsort, which gains nothing from input that is nearly in order, as a few rings' records are.

pub type Pair = (u64, usize);

/// Merges rising runs until one is left.
#[cfg_attr(board_build, optimize(speed))]
pub fn sort_pairs(pairs: &mut Vec<Pair>) {
    #[inline(always)]
    fn is_in_order(a: &Pair, b: &Pair) -> bool {
        a.0 < b.0 || (a.0 == b.0 && a.1 <= b.1)
    }
    #[inline(always)]
    fn split_run(pairs: &[Pair]) -> (&[Pair], &[Pair]) {
        let mut end = pairs.len().min(1);
        while end < pairs.len() && is_in_order(&pairs[end - 1], &pairs[end]) {
            end += 1;
        }
        (&pairs[..end], &pairs[end..])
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

#[test]
fn agrees_with_the_standard_sort() {
    for seed in 0..300 {
        let mut random = crate::testing::Random(seed);
        let mut pairs: Vec<Pair> =
            (0..seed).map(|_| (random.below(20) << 30, random.below(4) as usize)).collect();
        let mut expected = pairs.clone();
        expected.sort();
        sort_pairs(&mut pairs);
        assert_eq!(pairs, expected);
    }
}
