//! Finds and opens ELF files, kallsyms and sysroots.

mod finder;
mod identity;
mod kernel;
pub mod live;
mod open;
mod sysroot;
#[cfg(test)]
mod tests;

pub use finder::{Finder, Found, Wanted};
pub use identity::Identity;
pub use kernel::{
    available_memory, first_landmark, kernel_build_id, loaded_modules, KallsymsError, LoadedModule,
    UnreadKallsyms,
};
pub use open::{for_each_line, open_elf, open_regular, read_small};
