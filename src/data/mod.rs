//! perf.data records and tracepoint formats: parsing, encoding and time order.

pub mod attr;
mod count;
mod decoder;
pub mod event_names;
pub mod features;
mod note;
mod order;
mod plain;
pub mod reader;
pub mod record;
mod sample;
mod swap;
#[cfg(feature = "tracing")]
pub mod syscall_events;
pub mod tracepoint;

pub use attr::Attr;
pub use count::Count;
pub use decoder::Decoder;
use note::ends_with_end_note;
pub use note::{fact, Facts, Note, Status};
pub use order::Sorter;
pub use plain::{PlainLayout, PlainSamples};
pub use record::{Inode, Item, Mmap, Mode, Task};
pub use sample::{Sample, CONTEXT_KERNEL, CONTEXT_USER, LOWEST_CONTEXT};
pub use swap::to_little_endian;

use crate::message::Result;

/// Where `record` writes and the others read, unless told otherwise.
pub const DEFAULT_FILE: &str = "perf.data";

/// The far end of the pipeline. It gets each record, and what the record says, in time order.
pub trait Sink {
    fn sample(&mut self, record: &[u8], sample: &Sample) -> Result<()>;

    /// The same for many. A sink that runs on a board does better than this.
    fn plain_samples(&mut self, mut samples: PlainSamples) -> Result<()> {
        let mut sample = Sample::default();
        while let Some(record) = samples.next_into(&mut sample) {
            self.sample(record, &sample)?;
        }
        Ok(())
    }

    /// Never called with a sample. `record` is empty for what the file form keeps outside records.
    fn other(&mut self, record: &[u8], item: &Item) -> Result<()>;

    /// On the running machine, called before each batch of records.
    fn begin_batch(&mut self) {}
}
