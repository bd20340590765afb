//! How far two sums of samples may differ by chance.

/// The part of all comparisons of like runs in which any row may be called a change. The bound that
/// turns it into standard deviations is loose, so the true part is about a fifth of this.
const FALSE_ALARMS: f64 = 0.05;
/// A row with fewer samples can never be called a change, so it does not raise the bar for the others.
const FEW_SAMPLES: f64 = 6.0;

/// Some samples of one recording, in the unit of the comparison.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub weight: f64,
    pub samples: f64,
    /// The sum of the squares of their weights, which is the variance of `weight`.
    pub squares: f64,
}

impl Tally {
    pub fn add(&mut self, other: Tally) {
        self.weight += other.weight;
        self.samples += other.samples;
        self.squares += other.squares;
    }
}

#[derive(Clone, Copy)]
pub struct Change {
    pub old: f64,
    pub new: f64,
    /// A change of up to this much, either way, may be chance.
    pub error: f64,
}

impl Change {
    pub fn amount(&self) -> f64 {
        self.new - self.old
    }

    pub fn is_noise(&self) -> bool {
        self.amount().abs() <= self.error
    }
}

#[derive(Clone, Copy)]
pub struct Noise {
    /// For each recording, what a sample usually weighs.
    units: [f64; 2],
    /// For each, its time without samples for each unit of time with them.
    unmeasured: [f64; 2],
    /// The part of any time that may be the recorder's own.
    overhead: f64,
    deviations: f64,
}

impl Noise {
    /// `measured` holds all samples of each recording. The more rows there are, the further some stray.
    pub fn new(measured: [Tally; 2], unmeasured: [f64; 2], overhead: f64, rows: &[[Tally; 2]]) -> Noise {
        let tested = 1 + rows.iter().filter(|[old, new]| old.samples + new.samples >= FEW_SAMPLES).count();
        let per_weight = |side: usize, value: f64| {
            if measured[side].weight > 0.0 {
                value / measured[side].weight
            } else {
                0.0
            }
        };
        Noise {
            units: [0, 1].map(|side| per_weight(side, measured[side].squares)),
            unmeasured: [0, 1].map(|side| per_weight(side, unmeasured[side])),
            overhead,
            deviations: (2.0 * (tested as f64 / FALSE_ALARMS).ln()).sqrt(),
        }
    }

    /// The part of the variance of random sampling that is left in the total of a clock. A thread that runs at a part
    /// `busy` of the clock's ticks has a binomial count. Some is always left, since no two runs are quite alike.
    pub fn left_of_variance(busy: f64) -> f64 {
        (1.0 - busy).max(0.05)
    }

    /// With `is_total`, the tallies include the time without samples.
    pub fn change(&self, tallies: [Tally; 2], is_total: bool) -> Change {
        self.change_with_variance(tallies, is_total, 1.0)
    }

    /// Where only a part `left` of the variance of random sampling applies.
    pub fn change_with_variance(&self, tallies: [Tally; 2], is_total: bool, left: f64) -> Change {
        let [old, new] = tallies;
        // A row with no samples in one recording has no variance there, so the other must say how many
        // were to be expected, had nothing changed.
        let rates: f64 = self.units.iter().filter(|&&unit| unit > 0.0).map(|unit| 1.0 / unit).sum();
        let counts: f64 = (0..2)
            .filter(|&side| self.units[side] > 0.0)
            .map(|side| tallies[side].weight / self.units[side])
            .sum();
        let expected = if rates > 0.0 { counts / rates * (self.units[0] + self.units[1]) } else { 0.0 };
        // Time without samples hides a part of each row.
        let hidden =
            if is_total { 0.0 } else { old.weight * self.unmeasured[0] + new.weight * self.unmeasured[1] };
        let chance = self.deviations * (left * expected.max(old.squares + new.squares)).sqrt();
        let error = chance + hidden + self.overhead * old.weight.min(new.weight);
        Change { old: old.weight, new: new.weight, error }
    }
}
