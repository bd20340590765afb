//! Bytes to and from a file, a pipe or a TCP connection.

mod create;
mod input;
mod output;
mod tcp;
#[cfg(test)]
mod tests;

pub use create::Existing;
pub use input::Input;
#[cfg(feature = "flight")]
pub use output::open_device;
pub use output::{Destination, Output};
pub use tcp::checked_address;
