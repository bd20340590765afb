//! Records to bytes and back: perf.data, and the notes that eprof adds to it.

mod attr;
#[cfg(feature = "flight")]
pub mod blocks;
mod decoder;
mod encoder;
pub mod features;
mod note;
pub mod reader;
pub mod record;
mod sample;
mod sorter;
mod swap;
mod throttling;

pub use attr::{ATTR_SIZE, SMALLEST_ATTR};
pub use decoder::Decoder;
pub use encoder::Encoder;
use note::ends_with_end_note;
pub use sample::take_packed;
pub use sorter::Sorter;
use swap::to_little_endian;

/// Where `record` writes and the others read, unless told otherwise.
pub const DEFAULT_FILE: &str = "perf.data";
