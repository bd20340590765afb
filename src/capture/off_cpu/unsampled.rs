//! One thread's waits that got no stack. Their time goes to the next wait of like length that gets one, so
//! a rare long wait is never drowned by many short ones, and the thread's total stays exact.

/// In nanoseconds, about 2 ms. Shorter waits are alike within a factor of four, and longer ones within 1.5.
pub const LONG: u64 = 1 << 21;

#[derive(Clone, Copy)]
struct Class {
    /// It grows with the length, and is odd if the thread was preempted. That of a long wait is over 64.
    key: u8,
    /// Since the last that got a stack.
    count: u32,
    time: i64,
    /// What the weights so far fall short of the true sum. It may be negative.
    shortfall: i64,
}

#[derive(Default)]
pub struct Unsampled(Vec<Class>);

impl Unsampled {
    #[inline(always)]
    fn class(&mut self, length: u64, is_preempted: bool) -> &mut Class {
        let bits = (u64::BITS - length.leading_zeros()) as u8;
        let class = if length < LONG { bits / 2 } else { bits * 2 - 3 + (length >> (bits - 2)) as u8 % 2 };
        let key = class << 1 | u8::from(is_preempted);
        let index = self.0.iter().position(|class| class.key == key).unwrap_or_else(|| {
            self.0.push(Class { key, count: 0, time: 0, shortfall: 0 });
            self.0.len() - 1
        });
        &mut self.0[index]
    }

    #[cfg_attr(board_build, optimize(speed))]
    pub fn add(&mut self, length: u64, is_preempted: bool) {
        let class = self.class(length, is_preempted);
        class.count = class.count.saturating_add(1);
        class.time += length as i64;
    }

    /// The time that a wait with a stack stands for.
    pub fn weigh(&mut self, length: u64, is_preempted: bool) -> u64 {
        let class = self.class(length, is_preempted);
        if class.count == 0 {
            return length;
        }
        // Lengths differ within a class, so the weight must follow this one's own. Part of the earlier
        // shortfall goes with it, whatever its length, and keeps that small.
        let length = length as i64;
        let weight = (length * (i64::from(class.count) + 1) + class.shortfall / 8).max(length);
        class.shortfall += class.time + length - weight;
        (class.count, class.time) = (0, 0);
        weight as u64
    }

    /// The time of the long waits in which it was blocked. With `takes`, they are then gone.
    #[inline(never)]
    pub fn long_blocked(&mut self, takes: bool) -> u64 {
        let mut sum = 0;
        for class in self.0.iter_mut().filter(|class| class.key > 64 && class.key & 1 == 0) {
            sum += class.time;
            if takes {
                (class.count, class.time) = (0, 0);
            }
        }
        sum as u64
    }

    /// From now on, only a wait of like length can stand for the long ones so far.
    pub fn set_aside(&mut self) {
        for class in self.0.iter_mut().filter(|class| class.key > 64) {
            (class.shortfall, class.count, class.time) = (class.shortfall + class.time, 0, 0);
        }
    }

    /// Takes what no stack stands for: the time blocked, and the time preempted.
    pub fn take_rest(&mut self) -> [u64; 2] {
        let mut sums = [0; 2];
        self.0.drain(..).for_each(|class| sums[usize::from(class.key & 1)] += class.time + class.shortfall);
        sums.map(|sum| sum.max(0) as u64)
    }
}

#[test]
fn sampled_waits_keep_the_true_shares_and_the_total() {
    let lengths = [1_100_000, 3_300_000, 20_000, 20_000, 90_000_000];
    let (mut unsampled, mut random) = (Unsampled::default(), crate::testing::Random(1));
    let (mut truth, mut weights) = ([0u64; 5], [0u64; 5]);
    for turn in 0..400_000 {
        let place = if turn % 200 == 0 { 4 } else { random.next() as usize % 4 };
        truth[place] += lengths[place];
        match turn % 7 {
            0 => weights[place] += unsampled.weigh(lengths[place], false),
            _ => unsampled.add(lengths[place], false),
        }
    }
    let (total, rest) = (truth.iter().sum::<u64>(), unsampled.take_rest());
    assert!((weights.iter().sum::<u64>() + rest[0]).abs_diff(total) < total / 1000 && rest[1] == 0);
    for (weight, truth) in weights.iter().zip(truth) {
        assert!(weight.abs_diff(truth) < total / 50, "{weights:?}");
    }
}

#[test]
fn a_long_wait_stands_only_for_those_of_its_own_length() {
    let (mut unsampled, lengths) = (Unsampled::default(), [50_000_000, 30_000_000, 20_000_000]);
    (0..12).for_each(|_| lengths.iter().for_each(|&length| unsampled.add(length, false)));
    assert_eq!(unsampled.weigh(lengths[1], false), 13 * lengths[1]);
    unsampled.add(LONG - 1, false);
    unsampled.add(LONG, true);
    assert_eq!(unsampled.long_blocked(true), 12 * (lengths[0] + lengths[2]));
    assert_eq!(unsampled.take_rest(), [LONG - 1, LONG]);
    unsampled.add(LONG, false);
    unsampled.set_aside();
    assert_eq!((unsampled.long_blocked(true), unsampled.take_rest()), (0, [LONG, 0]));
}
