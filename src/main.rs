//! eprof: a profiler and tracer for small Linux boards. `docs/architecture.md` is the map.
// eprof-min uses only part of the tables and helpers that the commands share.
#![cfg_attr(not(feature = "board"), allow(dead_code))]
// The boards are built for size, except for the functions that each sample passes through. Where
// that leaves room, `roomy` adds those of the unwinder.
#![cfg_attr(board_build, feature(optimize_attribute))]

#[macro_use]
mod message;

#[cfg(feature = "bpf")]
#[macro_use]
mod embedded;

mod analysis;
mod arch;
#[cfg(feature = "bpf")]
mod bpf;
mod capture;
#[cfg(feature = "checks")]
mod checks;
mod cmd;
mod event;
mod files;
mod format;
mod glob;
mod hash;
#[cfg(test)]
mod layers;
mod machine;
mod probe;
mod record;
mod resolve;
mod sort;
mod symbols;
#[allow(unsafe_code)]
mod sys;
#[cfg(test)]
mod testing;
mod text;
mod transport;
mod unwind;
mod view;

use std::process::ExitCode;

fn main() -> ExitCode {
    sys::crash::handle(|notes| symbols::elf::build_id_in_notes(notes, sys::ENDIAN));
    sys::memory::prefer_as_oom_victim();
    ExitCode::from(cmd::run(std::env::args_os().skip(1).collect()).unwrap_or_else(message::Error::report))
}
