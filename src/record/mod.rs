//! Writes a recording: rewrites samples, and adds their names.

#[cfg(feature = "flight")]
mod blocks;
#[cfg(feature = "pc")]
mod kernel_names;
mod recorder;
#[cfg(feature = "flight")]
mod ring;
mod spool;
#[cfg(test)]
mod tests;

#[cfg(feature = "pc")]
pub use kernel_names::KernelNames;
pub use recorder::{Content, Recorder};
#[cfg(feature = "flight")]
pub use ring::{Keep, Ring, Snapshots};
pub use spool::{write_failure, Spool, Totals};
