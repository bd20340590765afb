//! Tracepoints and probe definitions, from DWARF to tracefs.

mod glob;
pub mod tracefs;

pub use glob::glob_matches;
