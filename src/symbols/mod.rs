//! From an address to a name. Everything here takes bytes and does no I/O of its own.

mod address_map;
mod demangle;
pub mod elf;
mod identity;
pub mod kallsyms;
mod table;

pub use address_map::{AddressMap, Span};
pub use demangle::demangle;
#[cfg(feature = "tracing")]
pub use demangle::demangle_in_full;
#[cfg(feature = "explore")]
pub use demangle::without_clone_suffix;
pub use identity::{Identity, Verdict};
pub use table::{SymbolTable, MOST_NAME_BYTES, MOST_SYMBOLS};
