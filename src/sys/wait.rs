//! Waiting for descriptors.

use super::{now, MILLISECOND};
use std::os::fd::RawFd;

/// A descriptor to wait for. A negative one is never ready.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Watch(libc::pollfd);

impl Watch {
    pub const NONE: Watch = Watch(libc::pollfd { fd: -1, events: 0, revents: 0 });

    pub fn readable(fd: RawFd) -> Watch {
        Watch(libc::pollfd { fd, events: libc::POLLIN, revents: 0 })
    }

    pub fn writable(fd: RawFd) -> Watch {
        Watch(libc::pollfd { fd, events: libc::POLLOUT, revents: 0 })
    }

    /// Ready only when the other end has gone.
    pub fn closing(fd: RawFd) -> Watch {
        Watch(libc::pollfd { fd, events: 0, revents: 0 })
    }

    pub fn is_ready(&self) -> bool {
        self.0.revents != 0
    }

    pub fn is_closed(&self) -> bool {
        self.0.revents & (libc::POLLHUP | libc::POLLERR | libc::POLLNVAL) != 0
    }
}

/// Waits until one is ready, a signal comes or [`now`] reaches `deadline`.
pub fn poll(watches: &mut [Watch], deadline: u64) {
    let timeout = deadline.saturating_sub(now()).div_ceil(MILLISECOND).try_into().unwrap_or(-1);
    super::held::close_all();
    watches.iter_mut().for_each(|watch| watch.0.revents = 0);
    // SAFETY: a `Watch` is a `pollfd`, and the count is the slice's.
    unsafe { libc::poll(watches.as_mut_ptr().cast(), watches.len() as _, timeout) };
}
