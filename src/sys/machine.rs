//! Questions about this machine that `/proc` does not answer.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;

pub struct Names {
    pub host: Vec<u8>,
    pub release: Vec<u8>,
    pub arch: Vec<u8>,
}

pub fn names() -> Names {
    let name = nix::sys::utsname::uname().ok();
    let part = |pick: fn(&nix::sys::utsname::UtsName) -> &std::ffi::OsStr| {
        name.as_ref().map_or(Vec::new(), |name| pick(name).as_bytes().to_vec())
    };
    let arch = part(|name| name.machine());
    // A 64-bit kernel says so to a process that runs under `linux32`.
    let is_disguised = cfg!(any(target_arch = "arm", target_arch = "aarch64")) && arch.starts_with(b"armv8");
    Names {
        host: part(|name| name.nodename()),
        release: part(|name| name.release()),
        arch: if is_disguised { b"aarch64".to_vec() } else { arch },
    }
}

/// The first two numbers of a kernel's release.
pub type Version = (u16, u16);

pub fn version_in(release: &[u8]) -> Version {
    let mut numbers = release.split(|byte| !byte.is_ascii_digit());
    let mut next =
        || numbers.next().and_then(|digits| crate::text::parse_number(digits, 10)).unwrap_or(0) as u16;
    (next(), next())
}

/// Of the running kernel.
pub fn version() -> Version {
    version_in(&names().release)
}

/// Whether what is written to `file` takes up memory: tmpfs, or the ramfs of an initramfs.
pub fn is_in_memory(file: &File) -> bool {
    bytes_in_memory(file).is_some()
}

/// If so, what its file system holds. That is zero for ramfs, and for a tmpfs without a limit.
pub fn bytes_in_memory(file: &File) -> Option<u64> {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    let mut info = std::mem::MaybeUninit::<libc::statfs>::zeroed();
    // SAFETY: the kernel fills in the structure, for which all zeros are valid too.
    let info = unsafe {
        libc::fstatfs(std::os::fd::AsRawFd::as_raw_fd(file), info.as_mut_ptr());
        info.assume_init()
    };
    #[allow(clippy::unnecessary_cast, reason = "the types differ between architectures")]
    let bytes = (info.f_blocks as u64).saturating_sub(info.f_bfree as u64).wrapping_mul(info.f_bsize as u64);
    matches!(info.f_type as u32, TMPFS | RAMFS).then_some(bytes)
}

/// Sets room aside for a file, and leaves its length as it is. It fails only for want of room, since many
/// file systems for flash cannot do this.
#[cfg(feature = "flight")]
pub fn reserve(file: &File, bytes: u64) -> nix::Result<()> {
    use nix::errno::Errno::{EDQUOT, EFBIG, ENOSPC};
    match nix::fcntl::fallocate(file, nix::fcntl::FallocateFlags::FALLOC_FL_KEEP_SIZE, 0, bytes as _) {
        Err(error @ (ENOSPC | EDQUOT | EFBIG)) => Err(error),
        _ => Ok(()),
    }
}

/// Takes a file until it is closed. False only if another process has it.
#[cfg(feature = "flight")]
pub fn lock(file: &File) -> bool {
    // SAFETY: it takes no pointer.
    let locked = super::checked(unsafe {
        libc::flock(std::os::fd::AsRawFd::as_raw_fd(file), libc::LOCK_EX | libc::LOCK_NB)
    });
    !locked.is_err_and(|error| error.raw_os_error() == Some(libc::EWOULDBLOCK))
}

/// What tells a file from an earlier one with the same inode number, where the file system has that.
#[cfg(feature = "search")]
pub fn inode_generation(file: &std::fs::File) -> Option<u32> {
    // The request names a `long`, and file systems write an `int` at its start.
    let mut generation = [0u32; 2];
    let request = nix::request_code_read!(b'v', 1, size_of::<libc::c_long>());
    // SAFETY: the kernel writes at most a `long`, for which there is room.
    let result =
        unsafe { libc::ioctl(std::os::fd::AsRawFd::as_raw_fd(file), request, generation.as_mut_ptr()) };
    (result == 0).then_some(generation[0])
}
