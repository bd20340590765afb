//! Records become answers. Every number that a view shows is worked out here, from the samples' weights.

mod call_tree;
mod counts;
mod coverage;
#[cfg(feature = "pc")]
pub mod flame;

mod listing;
mod load;
mod profile;
mod profiler;
mod shortcomings;
mod stacks;
#[cfg(feature = "tracing")]
pub mod syscalls;
mod table;
#[cfg(test)]
pub mod tests;

pub use crate::machine::{EventInfo, Run};
pub use call_tree::{Branch, Order};
pub use counts::Counts;
pub use coverage::Unsampled;
pub use listing::{Listing, Location, SamplePrinter, SampleView};
pub use load::Load;
pub use profile::ThreadKeys;
pub use profiler::{Profiler, Settings};
pub use shortcomings::{shortcomings, Shortcoming};
#[cfg(feature = "pc")]
pub use stacks::Function;
pub use stacks::{Role, Stacks};
pub use table::{Filter, Row, SortKey, Table, WIDEST_CELL};

/// The root that a stack gets when its true one was not reached.
pub const CUT_LABEL: &str = "[cut]";
