//! Calls, errors and latency, for each system call.

use crate::arch::syscalls::Syscall;
use crate::sort::by_falling;
use crate::text::mul_div;

pub struct Row {
    pub syscall: Syscall,
    pub calls: u64,
    pub errors: u64,
    /// How many of the calls were seen from entry to exit. The times are of those.
    timed: u64,
    pub total: u64,
    pub shortest: u64,
    pub longest: u64,
}

impl Row {
    pub fn mean(&self) -> u64 {
        mul_div(self.total, 1, self.timed)
    }
}

/// Sorted by [`key`].
#[derive(Default)]
pub struct Summary(Vec<Row>);

/// A call through `socketcall` counts with the direct one. One without a name has only its number.
fn key(syscall: &Syscall) -> (u32, &'static str) {
    (if syscall.name.is_empty() { syscall.number } else { 0 }, syscall.name)
}

impl Summary {
    pub fn add(&mut self, syscall: &Syscall, has_failed: bool, duration: Option<u64>) {
        let index =
            self.0.binary_search_by_key(&key(syscall), |row| key(&row.syscall)).unwrap_or_else(|index| {
                let row = Row {
                    syscall: *syscall,
                    calls: 0,
                    errors: 0,
                    timed: 0,
                    total: 0,
                    shortest: 0,
                    longest: 0,
                };
                self.0.insert(index, row);
                index
            });
        let row = &mut self.0[index];
        row.calls += 1;
        row.errors += u64::from(has_failed);
        if let Some(duration) = duration {
            row.shortest = if row.timed == 0 { duration } else { row.shortest.min(duration) };
            (row.timed, row.total, row.longest) =
                (row.timed + 1, row.total + duration, row.longest.max(duration));
        }
    }

    /// The calls that took the most time come first.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        by_falling(&mut self.0.iter().map(|row| row.total)).map(|index| &self.0[index])
    }
}
