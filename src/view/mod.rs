//! Counts and samples as text, screens and pictures.

mod counts;
mod folded;
#[cfg(test)]
mod growth_tests;
mod header;
#[cfg(feature = "pc")]
mod pprof;
mod profile;
mod report;
mod rows;
mod screen;
mod script;
#[cfg(feature = "pc")]
mod svg;
#[cfg(test)]
mod tests;
mod top;
#[cfg(feature = "tracing")]
pub mod trace;
mod tree;

pub use counts::{Counts, INTERVAL_HEADING};
pub use folded::folded;
pub use header::describe;
#[cfg(feature = "pc")]
pub use pprof::pprof;
pub use profile::{Profile, ThreadKeys};
pub use report::{record_counts, report, Layout};
pub use rows::{Filter, SortKey};
pub use screen::Screen;
pub use script::{Fields, Script};
#[cfg(feature = "pc")]
pub use svg::flame_graph;
pub use top::{Reaction, Top};
pub use tree::Order;
