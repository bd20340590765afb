//! Draws an analysis as text, a screen, a picture or another tool's file. It computes no number.

#[cfg(feature = "pc")]
mod annotation;
mod clocks;
mod counts;
#[cfg(feature = "pc")]
pub mod diff;
#[cfg(feature = "pc")]
mod firefox;
mod folded;
#[cfg(feature = "memory")]
mod growth;
#[cfg(feature = "pc")]
mod growth_plot;
mod header;
#[cfg(feature = "explore")]
mod json;
#[cfg(feature = "waits")]
pub mod latency;
#[cfg(feature = "pc")]
mod pprof;
#[cfg(feature = "explore")]
mod processes;
mod report;
mod screen;
mod script;
#[cfg(feature = "pc")]
mod svg;
mod table;
#[cfg(test)]
mod tests;
#[cfg(feature = "pc")]
mod timeline;
mod top;
#[cfg(feature = "tracing")]
pub mod trace;
mod tree;

#[cfg(feature = "pc")]
pub use annotation::annotation_lines;
pub use counts::{counter_rows, counter_table, INTERVAL_HEADING};
#[cfg(feature = "pc")]
pub use firefox::firefox;
pub use folded::folded;
#[cfg(feature = "memory")]
pub use growth::growth_text;
#[cfg(feature = "pc")]
pub use growth_plot::growth_plot;
pub use header::{describe, remarks};
#[cfg(feature = "explore")]
pub use json::report_json;
#[cfg(feature = "pc")]
pub use pprof::pprof;
#[cfg(feature = "explore")]
pub use processes::{process_tree, process_tree_json};
#[cfg(feature = "pc")]
pub use report::why_unnamed;
pub use report::{record_counts, report, Layout};
pub use screen::Screen;
pub use script::{Fields, Script};
#[cfg(feature = "pc")]
pub use svg::{flame_graph, FlameStyle};
#[cfg(feature = "pc")]
pub use timeline::timeline;
pub use top::{Reaction, Top};
