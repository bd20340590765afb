//! eprof: a profiler and tracer for small Linux boards. `docs/architecture.md` is the map.
#![allow(dead_code, unused_imports, unused_macros)]

#[macro_use]
mod message;

mod arch;
mod cmd;
mod data;
mod files;
mod probe;
mod symbols;
#[allow(unsafe_code)]
mod sys;
#[cfg(test)]
mod testing;
mod text;
mod unwind;

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(cmd::run(std::env::args_os().skip(1).collect()).unwrap_or_else(message::Error::report))
}
