//! Finds and opens ELF files, kallsyms and sysroots.

mod file_time;
mod finder;
mod identity;
mod kernel;
pub mod live;
mod open;
mod reopen;
mod sysroot;
#[cfg(test)]
mod tests;

pub use file_time::ClockHistory;
pub use finder::{Finder, Found, Wanted};
pub use identity::Identity;
pub use kernel::{
    first_landmark, kernel_build_id, loaded_modules, KallsymsError, LoadedModule, UnreadKallsyms,
};
pub use open::{for_each_line, note_failure, open_elf, open_regular, read_small};
pub use reopen::{take_failed_reopening, Trail};
