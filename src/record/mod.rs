//! Writes a recording: rewrites samples, adds their names, and owns the output.

mod output;
mod recorder;
mod spool;

pub use output::{Destination, Output};
pub use recorder::{Content, Recorder};
pub use spool::Spool;
