//! Writes a recording: rewrites samples, and adds their names.

mod recorder;
mod spool;
#[cfg(test)]
mod tests;

pub use recorder::{Content, Recorder};
pub use spool::{write_failure, Spool, Totals};
