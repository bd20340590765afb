//! The table of calls, errors and latency.

use super::call::{push_fixed, push_name};
use crate::arch::syscalls::Syscall;
use crate::text::mul_div;

struct Row {
    syscall: Syscall,
    calls: u64,
    errors: u64,
    /// How many of the calls were seen from entry to exit. The times are of those.
    timed: u64,
    total: u64,
    shortest: u64,
    longest: u64,
}

/// Sorted by [`key`].
#[derive(Default)]
pub struct Summary(Vec<Row>);

/// A process of another word size has the same numbers for other calls.
fn key(syscall: &Syscall) -> (u32, bool) {
    (syscall.number, syscall.name.is_empty())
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
    pub fn push_to(&self, out: &mut String) {
        let mut order: Vec<_> = self.0.iter().enumerate().map(|(index, row)| (!row.total, index)).collect();
        order.sort_unstable();
        out.push_str("\nsyscall                       calls    errors    total ms      min ms      avg ms      max ms\n");
        for (_, index) in order {
            let (row, start) = (&self.0[index], out.len());
            push_name(out, &row.syscall);
            out.push(' ');
            push_fixed(out, row.calls, 0, (start + 35).saturating_sub(out.len()));
            push_fixed(out, row.errors, 0, 10);
            for time in [row.total, row.shortest, mul_div(row.total, 1, row.timed), row.longest] {
                out.push(' ');
                push_fixed(out, time / 1000, 3, 11);
            }
            out.push('\n');
        }
    }
}
