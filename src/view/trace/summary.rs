//! The table of calls, errors and latency.

use super::call::{push_fixed, push_name};
use crate::analysis::syscalls::Summary;

pub fn push_table(out: &mut String, summary: &Summary) {
    out.push_str(
        "\nsyscall                       calls    errors    total ms      min ms      avg ms      max ms\n",
    );
    for row in summary.rows() {
        let start = out.len();
        push_name(out, &row.syscall);
        out.push(' ');
        push_fixed(out, row.calls, 0, (start + 35).saturating_sub(out.len()));
        push_fixed(out, row.errors, 0, 10);
        for time in [row.total, row.shortest, row.mean(), row.longest] {
            out.push(' ');
            push_fixed(out, time / 1000, 3, 11);
        }
        out.push('\n');
    }
}
