//! From `HOST:PORT` to addresses.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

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
