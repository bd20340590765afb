//! The kernel's messages about devices, among them that a CPU came online.

use super::checked;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

pub struct Uevents(OwnedFd);

impl Uevents {
    pub fn open() -> std::io::Result<Uevents> {
        const KERNELS_GROUP: u32 = 1;
        let kind = libc::SOCK_DGRAM | libc::SOCK_CLOEXEC;
        // SAFETY: a new descriptor has no other owner. All zeros are a valid address, which `bind` only reads.
        unsafe {
            let socket = checked(libc::socket(libc::AF_NETLINK, kind, libc::NETLINK_KOBJECT_UEVENT))?;
            let (socket, mut address) =
                (OwnedFd::from_raw_fd(socket), std::mem::zeroed::<libc::sockaddr_nl>());
            (address.nl_family, address.nl_groups) = (libc::AF_NETLINK as _, KERNELS_GROUP);
            checked(libc::bind(socket.as_raw_fd(), (&raw const address).cast(), size_of_val(&address) as _))?;
            Ok(Uevents(socket))
        }
    }

    /// Waits for the next message, and gives its start. It is empty if messages were dropped.
    pub fn receive<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        match nix::unistd::read(&self.0, buffer) {
            Err(nix::Error::ENOBUFS | nix::Error::EINTR) => Some(&[]),
            read => Some(&buffer[..read.ok()?]),
        }
    }
}
