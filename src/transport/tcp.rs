//! TCP connections that notice a dead peer, and that close without losing their tail.

use crate::message::{Cause, Result};
use crate::sys::net::{self, DEAD_AFTER_SECONDS};
use crate::sys::{self, signals, Patience, MILLISECOND, SECOND};
use crate::text::Escaped;
use std::fs::File;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::time::Duration;

/// The standard library's `connect` goes on after a signal, so it gets this long at a time.
const ATTEMPT_SECONDS: u32 = 3;
/// How long a peer that has acknowledged everything gets to close its side.
const LINGER: u64 = SECOND;

/// What follows `tcp://`, if it has the form `HOST:PORT`.
#[inline(never)]
pub fn checked_address(address: &str) -> Result<&str> {
    match memchr::memrchr(b':', address.as_bytes()) {
        Some(colon @ 1..) if address[colon + 1..].parse::<u16>().is_ok() => Ok(address),
        _ => Err(usage!("tcp://{} is not of the form tcp://HOST:PORT", Escaped(address.as_bytes()))),
    }
}

fn watched(stream: TcpStream) -> io::Result<File> {
    net::keep_alive(stream.as_raw_fd())?;
    Ok(OwnedFd::from(stream).into())
}

fn connect_to(address: &SocketAddr) -> io::Result<TcpStream> {
    for _ in 0..DEAD_AFTER_SECONDS / ATTEMPT_SECONDS {
        match TcpStream::connect_timeout(address, Duration::from_secs(ATTEMPT_SECONDS.into())) {
            _ if signals::stop_requests() > 0 => return Err(io::Error::other("asked to stop")),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {}
            result => return result,
        }
    }
    Err(io::Error::from_raw_os_error(libc::ETIMEDOUT))
}

/// Writes to it do not block, so that the peer can be watched while it takes nothing.
#[inline(never)]
pub fn connect(address: &str) -> io::Result<File> {
    let mut stream = Err(io::Error::from_raw_os_error(libc::EADDRNOTAVAIL));
    for address in net::resolve(address)? {
        stream = stream.or_else(|_| connect_to(&address));
    }
    let stream = stream?;
    stream.set_nonblocking(true)?;
    watched(stream)
}

/// Waits for one connection. Without an address, only this machine can make it.
pub fn accept(address: &str) -> Result<File> {
    let address = match address.strip_prefix(':').unwrap_or(address).parse::<u16>() {
        Ok(port) => format!("127.0.0.1:{port}"),
        Err(_) => checked_address(address)?.to_owned(),
    };
    let explain = |error: io::Error| failure!("cannot listen on {address}: {}", Cause(&error));
    let listener = net::resolve(&address).and_then(|found| TcpListener::bind(&found[..])).map_err(explain)?;
    let host = &address[..memchr::memrchr(b':', address.as_bytes()).unwrap_or(0)];
    note!("waiting for a stream on tcp://{host}:{}", listener.local_addr().map_err(explain)?.port());
    listener.accept().and_then(|(stream, _)| watched(stream)).map_err(explain)
}

/// Fails if the peer is dead. What it has sent is discarded, since it may wait for that to be read.
/// Returns whether it may send more.
pub fn check_peer(socket: RawFd) -> io::Result<bool> {
    match net::is_peer_dead(socket) {
        Some(true) => Err(io::Error::from_raw_os_error(libc::ETIMEDOUT)),
        _ => net::discard_input(socket),
    }
}

/// Waits until the peer has all that was written. Closing earlier could lose the rest: the kernel
/// resets a connection that is closed with unread input, or that gets some afterwards.
pub fn finish(socket: RawFd, is_shared: bool) -> io::Result<()> {
    if !is_shared {
        // It fails if the peer has reset the connection, which is reported below.
        let _ = net::end_output(socket);
    }
    let (mut patience, mut waiting, mut progressed) = (Patience::default(), usize::MAX, 0);
    loop {
        let is_open = check_peer(socket)?;
        let before = std::mem::replace(&mut waiting, net::unacknowledged_bytes(socket)?);
        if waiting < before {
            (patience, progressed) = (Patience::default(), sys::now());
        }
        if waiting == 0 && (is_shared || !is_open || sys::now() >= progressed + LINGER) {
            return Ok(());
        }
        if waiting != 0 {
            net::take_error(socket).and_then(|()| patience.check())?;
        }
        sys::poll(&mut [], sys::now() + 10 * MILLISECOND);
    }
}
