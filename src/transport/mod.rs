//! Bytes to and from a file, a pipe, a TCP connection or a board's shell.

mod create;
#[cfg(feature = "flight")]
pub mod frame;
mod input;
mod output;
#[cfg(feature = "pc")]
pub mod remote;
mod tcp;
#[cfg(test)]
mod tests;

pub use create::Existing;
pub use input::Input;
#[cfg(feature = "flight")]
pub use output::open_device;
pub use output::{Destination, Output};
pub use tcp::checked_address;
