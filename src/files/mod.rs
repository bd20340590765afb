//! Finds and opens ELF files, kallsyms and sysroots, and for `annotate` sources and an objdump.

#[cfg(any(feature = "tracing", feature = "pc"))]
pub mod dwarf;
mod file_time;
mod finder;
mod host;
mod kernel;
#[cfg(feature = "bpf")]
mod kernel_lookup;
pub mod live;
#[cfg(feature = "pc")]
mod objdump;
mod open;
mod reopen;
#[cfg(feature = "search")]
mod search;
#[cfg(feature = "pc")]
mod source_text;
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
#[cfg(feature = "bpf")]
pub use kernel_lookup::Answer;
#[cfg(feature = "pc")]
pub use objdump::Objdump;
#[cfg(feature = "tracing")]
pub use open::split_compressed_module;
pub use open::{for_each_line, link_target, note_failure, open_elf, open_regular, read_small};
pub use reopen::Trail;
#[cfg(feature = "pc")]
pub use source_text::{SourceFinder, SourceText};
