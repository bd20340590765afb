//! Draws an analysis as text, a screen, a picture or another tool's file. It computes no number.

mod counts;
mod folded;
mod header;
#[cfg(feature = "pc")]
mod pprof;
mod report;
mod screen;
mod script;
#[cfg(feature = "pc")]
mod svg;
mod table;
#[cfg(test)]
mod tests;
mod top;
#[cfg(feature = "tracing")]
pub mod trace;
mod tree;

pub use counts::{counter_rows, counter_table, INTERVAL_HEADING};
pub use folded::folded;
pub use header::{describe, remarks};
#[cfg(feature = "pc")]
pub use pprof::pprof;
pub use report::{record_counts, report, Layout};
pub use screen::Screen;
pub use script::{Fields, Script};
#[cfg(feature = "pc")]
pub use svg::flame_graph;
pub use top::{Reaction, Top};
