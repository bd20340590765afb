//! Finds and opens ELF files, kallsyms and sysroots.

#[cfg(any(feature = "tracing", feature = "pc"))]
pub mod dwarf;
mod file_time;
mod finder;
mod host;
mod kernel;
pub mod live;
mod open;
mod reopen;
#[cfg(feature = "search")]
mod search;
#[cfg(feature = "pc")]
pub mod split_dwarf;
mod sysroot;
#[cfg(test)]
mod tests;

use file_time::ClockHistory;
use finder::Finder;
pub use finder::{Found, Wanted};
pub use host::{Files, Host};
#[cfg(feature = "bpf")]
pub use kernel::BpfFunction;
pub use kernel::{first_landmark, loaded_modules, KallsymsError, LoadedModule, UnreadKallsyms};
#[cfg(feature = "tracing")]
pub use open::split_compressed_module;
pub use open::{for_each_line, note_failure, open_elf, open_regular, read_small};
pub use reopen::Trail;
