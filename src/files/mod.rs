//! Finds and opens ELF files, kallsyms and sysroots.

mod open;

pub use open::{for_each_line, open_elf, open_regular, read_small};
