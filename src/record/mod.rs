//! Writes a recording: rewrites samples, and adds their names.

#[cfg(feature = "flight")]
mod blocks;
mod recorder;
#[cfg(feature = "flight")]
mod ring;
mod spool;
#[cfg(test)]
mod tests;

pub use recorder::{Content, Recorder};
#[cfg(feature = "flight")]
pub use ring::{Keep, Ring, Snapshots};
pub use spool::{write_failure, Spool, Totals};
