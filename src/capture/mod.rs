//! Opens events on the running kernel, with every fallback, and yields their records.

mod batch;
#[cfg(feature = "waits")]
mod brake;
#[cfg(feature = "tracing")]
pub mod carriers;
#[cfg(feature = "flight")]
mod clocks;
#[cfg(feature = "explore")]
mod command_lines;
#[cfg(feature = "bpf")]
mod contents;
pub mod counters;
mod cpus;
mod delivery;
pub mod event;
mod facts;
mod family;
mod governor;
mod hotplug;
mod lost_exits;
#[cfg(feature = "memory")]
mod memory;
pub mod negotiate;
#[cfg(feature = "waits")]
mod off_cpu;
#[cfg(feature = "pmu")]
pub mod pmu;
#[cfg(feature = "poll")]
pub mod poll;
pub mod procfs;
mod queue;
mod rings;
mod sampler;
#[cfg(feature = "waits")]
mod scheduler;
mod session;
mod snapshot;
#[cfg(feature = "tracing")]
pub mod syscalls;
pub mod target;
mod thinning;
#[cfg(feature = "flight")]
pub mod triggers;
#[cfg(feature = "tracing")]
pub mod waiting;

#[cfg(test)]
mod tests;
pub mod workload;

pub use event::{Rate, Sampling, Stacks};
#[cfg(feature = "memory")]
pub use memory::MemorySource;
#[cfg(feature = "checks")]
pub use sampler::Sampler;
pub use session::{Options, Session};
