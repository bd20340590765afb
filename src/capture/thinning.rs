//! Chooses the samples that stand for those that are left out.

/// Keeps one sample of each run of so many. Its place in the run varies, or else all could be of one CPU,
/// where two take turns.
#[derive(Default)]
pub struct Thinning {
    seen: u32,
}

impl Thinning {
    #[inline(never)]
    pub fn keeps_next(&mut self, one_in: u32) -> bool {
        self.seen = self.seen.wrapping_add(1);
        // The fractions of the golden ratio's multiples spread more evenly than random ones.
        let fraction = (self.seen / one_in).wrapping_mul(0x9e37_79b1);
        self.seen % one_in == ((u64::from(fraction) * u64::from(one_in)) >> 32) as u32
    }
}

#[test]
fn cpus_that_take_turns_keep_their_shares() {
    for (cpus, one_in) in [(2, 2), (2, 4), (2, 16), (4, 4), (3, 6), (2, 1)] {
        let (mut thinning, mut kept) = (Thinning::default(), vec![0u32; cpus]);
        for cpu in (0..cpus).cycle().take(1000 * cpus * one_in as usize) {
            kept[cpu] += u32::from(thinning.keeps_next(one_in));
        }
        assert!(kept.iter().all(|count| count.abs_diff(1000) <= 20), "{cpus} {one_in} {kept:?}");
        assert!(kept.iter().sum::<u32>().abs_diff(1000 * cpus as u32) <= 1);
    }
}
