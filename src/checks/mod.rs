//! What `eprof doctor` and `eprof test` try on the running kernel.

pub mod abilities;
mod runner;
mod table;
#[cfg(test)]
mod tests;

pub use runner::{run_inside, try_subtest, Verdict, INSIDE};
pub use table::{select, Subtest};
