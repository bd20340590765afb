//! From `HOST:PORT` to addresses, and what TCP knows of its peer.

use super::checked;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::RawFd;

/// A peer that answers nothing for about this long is dead.
pub const DEAD_AFTER_SECONDS: u32 = 30;

/// The C library's resolver is a twentieth of eprof-min, which does without.
pub fn resolve(address: &str) -> io::Result<Vec<SocketAddr>> {
    let on_loopback =
        || Some((Ipv4Addr::LOCALHOST, address.strip_prefix("localhost:")?.parse().ok()?).into());
    match address.parse().ok().or_else(on_loopback) {
        Some(address) => Ok(vec![address]),
        None if cfg!(feature = "resolver") => {
            std::net::ToSocketAddrs::to_socket_addrs(address).map(Iterator::collect)
        }
        None => {
            Err(io::Error::other("eprof-min takes only numeric addresses; the full eprof looks names up"))
        }
    }
}

/// Has the kernel probe a silent peer, and fail reads and writes with `ETIMEDOUT` if it is dead.
pub fn keep_alive(socket: RawFd) -> io::Result<()> {
    const PROBES: u32 = 5;
    let interval = DEAD_AFTER_SECONDS / (PROBES + 1);
    for (level, option, value) in [
        (libc::SOL_SOCKET, libc::SO_KEEPALIVE, 1),
        (libc::IPPROTO_TCP, libc::TCP_KEEPIDLE, interval),
        (libc::IPPROTO_TCP, libc::TCP_KEEPINTVL, interval),
        (libc::IPPROTO_TCP, libc::TCP_KEEPCNT, PROBES),
    ] {
        // SAFETY: the kernel reads one 32-bit value.
        checked(unsafe { libc::setsockopt(socket, level, option, (&raw const value).cast(), 4) })?;
    }
    Ok(())
}

/// Whether the peer has stopped acknowledging what is sent; keep-alive probes stop while that is so.
/// `None` for anything but a TCP socket.
pub fn is_peer_dead(socket: RawFd) -> Option<bool> {
    // The start of `struct tcp_info`, up to `tcpi_last_ack_recv`.
    let mut info = [0u32; 15];
    let mut size = size_of_val(&info) as libc::socklen_t;
    // SAFETY: the kernel writes at most `size` bytes.
    let result = unsafe {
        libc::getsockopt(socket, libc::IPPROTO_TCP, libc::TCP_INFO, info.as_mut_ptr().cast(), &mut size)
    };
    let ([_, _, retransmits, probes], ms_since_ack) = (info[0].to_ne_bytes(), info[14]);
    // A live peer that takes nothing is probed too, at long intervals, but it answers each probe.
    (result == 0).then_some((retransmits > 1 || probes > 1) && ms_since_ack > DEAD_AFTER_SECONDS * 1000)
}

/// Reads and forgets what the peer has sent, without waiting. False once it has closed its side.
pub fn discard_input(socket: RawFd) -> io::Result<bool> {
    const MOST_BYTES: usize = 16 << 20;
    let flags = libc::MSG_DONTWAIT | libc::MSG_TRUNC;
    // SAFETY: with `MSG_TRUNC`, TCP copies nothing.
    match checked(unsafe { libc::recv(socket, std::ptr::null_mut(), MOST_BYTES, flags) }) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
        result => result.map(|count| count > 0),
    }
}

pub fn end_output(socket: RawFd) -> io::Result<()> {
    // SAFETY: it takes no pointer.
    checked(unsafe { libc::shutdown(socket, libc::SHUT_WR) }).map(drop)
}

fn queued_bytes(fd: RawFd, request: u32) -> io::Result<usize> {
    let mut count: libc::c_int = 0;
    // SAFETY: for both requests the kernel writes one `int`.
    checked(unsafe { libc::ioctl(fd, request as _, &mut count) }).map(|_| count as usize)
}

/// What a socket has taken, and its peer has not acknowledged.
pub fn unacknowledged_bytes(socket: RawFd) -> io::Result<usize> {
    queued_bytes(socket, libc::TIOCOUTQ as _)
}

/// What has arrived in a socket, pipe or terminal.
pub fn unread_bytes(fd: RawFd) -> io::Result<usize> {
    queued_bytes(fd, libc::FIONREAD as _)
}

/// Fails if the connection has been reset or has timed out.
pub fn take_error(socket: RawFd) -> io::Result<()> {
    let (mut errno, mut size): (libc::c_int, libc::socklen_t) = (0, 4);
    // SAFETY: the kernel writes one `int`.
    checked(unsafe {
        libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_ERROR, (&raw mut errno).cast(), &mut size)
    })?;
    match errno {
        0 => Ok(()),
        _ => Err(io::Error::from_raw_os_error(errno)),
    }
}
