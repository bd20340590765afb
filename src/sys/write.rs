//! Every write to an output. It waits for a slow reader for as long as it takes, until a signal asks
//! eprof to stop.

use super::{checked, held, now, poll, signals, Watch, SECOND};
use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// After a signal, a reader that takes nothing for this long is given up.
const PATIENCE: u64 = 3 * SECOND;

/// Standard error often leads to the same stalled reader, which is not waited for twice.
static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);

/// Times a wait that a signal may end.
#[derive(Default)]
pub struct Patience {
    since: Option<u64>,
}

impl Patience {
    /// Call it while there is no progress. Fails once it is time to give up.
    pub fn check(&mut self) -> io::Result<()> {
        let has_run_out = match signals::stop_requests() {
            0 => false,
            1 if !HAS_GIVEN_UP.load(Relaxed) => now() >= *self.since.get_or_insert(now()) + PATIENCE,
            _ => true,
        };
        HAS_GIVEN_UP.fetch_or(has_run_out, Relaxed);
        match has_run_out {
            true => Err(io::Error::other("asked to stop, and the other end takes no more")),
            false => Ok(()),
        }
    }
}

/// Writes some of `bytes`. `while_waiting` is called about once a second, and may end the wait.
pub fn write_some(
    fd: RawFd,
    bytes: &[u8],
    while_waiting: &mut dyn FnMut() -> io::Result<()>,
) -> io::Result<usize> {
    held::close_all();
    let mut patience = Patience::default();
    let (mut watch, mut has_blocked) = ([Watch::writable(fd)], false);
    loop {
        let is_stopping = signals::stop_requests() > 0;
        if is_stopping || has_blocked {
            poll(&mut watch, 0);
            if !watch[0].is_ready() {
                patience.check().and_then(|()| while_waiting())?;
                poll(&mut watch, now() + SECOND);
                continue;
            }
        }
        // A ready pipe takes this much without blocking.
        let length = if is_stopping { bytes.len().min(4096) } else { bytes.len() };
        // SAFETY: the kernel reads at most the slice's length.
        match checked(unsafe { libc::write(fd, bytes.as_ptr().cast(), length) }) {
            Ok(0) if length != 0 => return Err(io::Error::from_raw_os_error(libc::ENOSPC)),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINTR | libc::EAGAIN)) => {
                has_blocked = true;
                patience.check()?;
            }
            result => return result.map(|count| count as usize),
        }
    }
}

pub fn write_all(fd: RawFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[write_some(fd, bytes, &mut || Ok(()))?..];
    }
    Ok(())
}
