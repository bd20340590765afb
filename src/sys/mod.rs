//! Every raw system call and every `unsafe`. Only this folder knows what eprof runs on.

#[cfg(target_arch = "x86_64")]
mod abi_check;
#[cfg(feature = "bpf")]
pub mod bpf;
mod clock;
pub mod crash;
#[cfg(test)]
pub mod fake;
pub mod held;
pub mod machine;
#[cfg(board_build)]
mod memcpy;
pub mod memory;
pub mod native;
pub mod net;
pub mod perf;
pub mod process;
#[cfg(feature = "poll")]
pub mod ptrace;
#[cfg(feature = "flight")]
pub mod resident;
mod ring;
pub mod signals;
pub mod terminal;
mod uevents;
mod wait;
mod write;

#[cfg(feature = "poll")]
pub use clock::cpu_time_of;
pub use clock::{now, own_cpu_time, wall_clock, MILLISECOND, SECOND};
pub use native::{ARCH, MAY_MIX_CORES};
pub use ring::Ring;
pub use uevents::Uevents;
pub use wait::{poll, Watch};
pub use write::{write_all, write_some, Patience};

use crate::arch::Endian;

pub const ENDIAN: Endian = if cfg!(target_endian = "big") { Endian::Big } else { Endian::Little };

/// The result of a call that returns a negative number and sets `errno`.
fn checked<Signed: Default + Ord>(result: Signed) -> std::io::Result<Signed> {
    match result >= Signed::default() {
        true => Ok(result),
        false => Err(std::io::Error::last_os_error()),
    }
}

/// A file that has no name, for a program that cannot read a pipe.
#[cfg(feature = "pc")]
pub fn file_in_memory(bytes: &[u8]) -> std::io::Result<std::fs::File> {
    use nix::sys::memfd::{memfd_create, MFdFlags};
    let file = std::fs::File::from(memfd_create("eprof", MFdFlags::MFD_CLOEXEC)?);
    std::os::unix::fs::FileExt::write_all_at(&file, bytes, 0)?;
    Ok(file)
}
