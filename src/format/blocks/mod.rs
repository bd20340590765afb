//! The container of `record -z` and `--keep`: a plain recording as compressed blocks that each stand alone.
//!
//! A block grows by chunks, each with a checksum. `docs/recording-format.md` has the layouts.

mod chunk;
mod packer;
mod ring;
mod samples;
#[cfg(test)]
pub mod tests;
mod unpacker;

#[cfg(fuzzing)]
pub use chunk::Header;
pub use packer::{BlockLimits, Packer};
pub use ring::{is_container, open, Label, Source, LABEL_BYTES};
pub use unpacker::Findings;

/// The plain recording in a stream of chunks.
#[cfg(feature = "pc")]
pub fn unpack<'a>(stream: Box<dyn std::io::Read + 'a>) -> Box<dyn std::io::Read + 'a> {
    Box::new(unpacker::Unpacker::new(stream, unpacker::Extent::ALL, Default::default()))
}

/// What a chunk's time counts in.
pub const TIME_UNIT: u64 = 100 * crate::event::MILLISECOND;

const VERSION: u8 = 1;
const TOO_NEW: &str = "its format is newer than this eprof; use the eprof that recorded it, or a later one";
