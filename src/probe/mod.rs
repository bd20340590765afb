//! Tracepoints and probe definitions, from DWARF to tracefs.
//!
//! A spec is what the user typed. A `Target` resolves it into definitions, one for each
//! place in the code, and `events` hands those to the kernel.

pub mod tracefs;

#[cfg(feature = "tracing")]
mod address;
#[cfg(feature = "tracing")]
pub mod build;
#[cfg(feature = "tracing")]
pub mod definition;
#[cfg(feature = "tracing")]
pub mod dialect;
#[cfg(feature = "tracing")]
mod dwarf;
#[cfg(feature = "tracing")]
pub mod events;
#[cfg(feature = "tracing")]
mod file_offsets;
#[cfg(feature = "tracing")]
mod image;
#[cfg(feature = "tracing")]
mod isa;
#[cfg(feature = "tracing")]
mod kernel;
#[cfg(feature = "tracing")]
mod libraries;
#[cfg(feature = "tracing")]
mod listing;
#[cfg(feature = "tracing")]
pub mod misses;
#[cfg(feature = "tracing")]
mod name;
#[cfg(feature = "tracing")]
pub mod paths;
#[cfg(feature = "tracing")]
mod resolve;
#[cfg(feature = "tracing")]
mod safety;
#[cfg(feature = "tracing")]
mod search;
#[cfg(feature = "tracing")]
mod spec;
#[cfg(feature = "tracing")]
mod target;
#[cfg(all(test, feature = "tracing"))]
mod tests;

#[cfg(feature = "tracing")]
pub use {
    definition::Definition, listing::Listing, target::check_machine, target::kernel_abi, target::Target,
};

/// The text on either side of the first `separator`, which is ASCII.
#[inline(never)]
pub fn split(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = memchr::memchr(separator, text.as_bytes())?;
    Some((&text[..at], &text[at + 1..]))
}
