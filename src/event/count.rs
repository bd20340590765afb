//! A counter's reading.

use crate::text::mul_div;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub value: u64,
    /// Nanoseconds for which it should have counted, and for which it had a place in the PMU.
    pub enabled: u64,
    pub running: u64,
}

impl Count {
    pub fn add(&mut self, other: Count) {
        self.value = self.value.saturating_add(other.value);
        self.enabled = self.enabled.saturating_add(other.enabled);
        self.running = self.running.saturating_add(other.running);
    }

    pub fn since(self, earlier: Count) -> Count {
        Count {
            value: self.value.saturating_sub(earlier.value),
            enabled: self.enabled.saturating_sub(earlier.enabled),
            running: self.running.saturating_sub(earlier.running),
        }
    }

    /// What it would have counted with a place all the time.
    pub fn scaled(self) -> u64 {
        mul_div(self.value, self.enabled, self.running)
    }
}
