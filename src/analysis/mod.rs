//! Records become answers. Every number that a view shows is worked out here, from the samples' weights.

#[cfg(feature = "pc")]
pub mod annotation;
mod call_tree;
mod chains;
mod counts;
mod coverage;
#[cfg(feature = "pc")]
pub mod diff;
mod filter;
#[cfg(feature = "pc")]
pub mod flame;
#[cfg(feature = "memory")]
mod growth;
#[cfg(feature = "memory")]
mod held;
#[cfg(feature = "waits")]
pub mod latency;
mod listing;
mod load;
#[cfg(feature = "explore")]
mod processes;
mod profile;
mod profiler;
#[cfg(feature = "waits")]
mod scheduler;
#[cfg(feature = "explore")]
mod selected;
#[cfg(feature = "explore")]
mod selection;
mod shortcomings;
mod stacks;
#[cfg(feature = "explore")]
mod symbols;
#[cfg(feature = "tracing")]
pub mod syscalls;
mod table;
#[cfg(test)]
pub mod tests;
#[cfg(feature = "pc")]
pub mod timeline;
#[cfg(feature = "waits")]
mod waits;

pub use crate::machine::{EventInfo, Run};
pub use call_tree::{Branch, Order};
pub use counts::Counts;
pub use coverage::Unsampled;
pub use filter::Filter;
#[cfg(feature = "explore")]
pub use filter::Zoom;
#[cfg(feature = "memory")]
pub use growth::{GrowthRow, GrowthTable};
pub use listing::{Listing, Location, SamplePrinter, SampleView};
pub use load::Load;
#[cfg(feature = "explore")]
pub use processes::ProcessRow;
pub use profile::ThreadKeys;
pub use profiler::{Profiler, Settings};
#[cfg(feature = "explore")]
pub use selection::{Selection, TimeRange};
pub use shortcomings::{shortcomings, Shortcoming};
#[cfg(feature = "pc")]
pub use stacks::Function;
pub use stacks::{Role, Shape, Stacks};
pub use table::{Row, SortKey, Table, WIDEST_CELL};
#[cfg(feature = "waits")]
pub use waits::Clock;

/// The root that a stack gets when its true one was not reached.
pub const CUT_LABEL: &str = "[cut]";
