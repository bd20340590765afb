//! The vocabulary of the pipeline: timed records, samples with their weights, and the one loop that
//! carries them from a source to a sink. Nothing here knows a file format.

pub mod attr;
mod count;
pub mod event_names;
mod facts;
mod ids;
#[cfg(feature = "memory")]
pub mod memory;
mod note;
mod packed;
mod pipeline;
mod record;
mod sample;
#[cfg(feature = "tracing")]
pub mod syscall;
pub mod tracepoint;
#[cfg(feature = "waits")]
pub mod wait;

pub use crate::sys::{MILLISECOND, SECOND};
pub use attr::Attr;
pub use count::Count;
pub use facts::{fact, Facts};
pub use ids::{CommId, DsoId, EntryId, FileNumber, FrameId, NameId, ThreadId};
#[cfg(feature = "flight")]
pub use note::Clocks;
pub use note::{Note, Status, CLOCK_TICK};
pub use packed::{PackedLayout, PackedSamples};
#[cfg(feature = "flight")]
pub use pipeline::one_by_one;
pub use pipeline::{run, Consumer, Demand, End, Sink, Source};
pub use record::{Body, Inode, Mmap, Mode, Record, Task};
pub use sample::{Sample, CONTEXT_KERNEL, CONTEXT_USER, LOWEST_CONTEXT};
#[cfg(feature = "poll")]
pub use {
    note::Polling,
    sample::{Unseen, UserState},
};
