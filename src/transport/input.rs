//! Where a recording comes from: a file, standard input or a TCP connection.
//!
//! A stream may never end by itself, as when its board hangs. A signal or a dead peer then ends it as
//! if it had been closed, so that all that arrived is still used.

use super::tcp;
use crate::message::{Cause, Result};
use crate::sys::net::{self, DEAD_AFTER_SECONDS};
use crate::sys::{self, signals, Watch, SECOND};
use crate::text::Escaped;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;

/// Ctrl-C reaches a recorder at the head of a pipeline too, which gets this long to send its end.
const GRACE: u64 = SECOND;
/// eprof's recorder sends something every second.
const SUSPECT_SILENCE: u64 = 10 * SECOND;
/// The peer's kernel may answer for ever while its programs hang.
const FINAL_SILENCE: u64 = 2 * DEAD_AFTER_SECONDS as u64 * SECOND;

pub struct Input {
    file: File,
    pub name: String,
    /// Only of a regular file or a block device.
    metadata: Option<std::fs::Metadata>,
    is_connection: bool,
    /// Whether silence means that the sender is in trouble.
    pub expects_heartbeat: Cell<bool>,
    last_arrival: Cell<u64>,
    has_warned: Cell<bool>,
    stop_seen: Cell<Option<u64>>,
    /// Once the grace is over, how much of what had arrived is still to be read.
    bytes_left: Cell<Option<usize>>,
    early_end: Cell<Option<&'static str>>,
}

impl Input {
    /// `path` may also be `-` or `tcp://[ADDRESS]:PORT`. `remedy` is for a file that cannot be opened.
    pub fn open(path: &Path, remedy: &str) -> Result<Input> {
        let mut name = Escaped::path(path).to_string();
        let is_connection = name.starts_with("tcp://");
        let file = match (path.as_os_str().as_bytes(), name.strip_prefix("tcp://")) {
            (b"-", _) if io::stdin().is_terminal() => {
                return Err(usage!("standard input is a terminal; pipe a recording into `-i -`"))
            }
            (b"-", _) => {
                name = "standard input".to_owned();
                io::stdin().as_fd().try_clone_to_owned().map(File::from)
            }
            (_, Some(address)) => Ok(tcp::accept(address)?),
            _ => File::open(path),
        };
        let explain = |error| failure!("cannot open {name}: {}{remedy}", Cause(&error));
        let file = file.map_err(explain)?;
        let metadata = file.metadata().map_err(explain)?;
        if metadata.is_dir() {
            return Err(failure!("{name} is a folder, not a recording\nName the file in it; a tree of symbols goes with --sysroot."));
        }
        let metadata =
            Some(metadata).filter(|metadata| metadata.is_file() || metadata.file_type().is_block_device());
        Ok(Input { metadata, is_connection, ..Input::of_stream(file, name) })
    }

    #[inline(always)]
    pub fn of_stream(file: File, name: String) -> Input {
        Input {
            file,
            name,
            metadata: None,
            is_connection: false,
            expects_heartbeat: Cell::new(false),
            last_arrival: Cell::new(sys::now()),
            has_warned: Cell::new(false),
            stop_seen: Cell::new(None),
            bytes_left: Cell::new(None),
            early_end: Cell::new(None),
        }
    }

    pub fn fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub fn is_stream(&self) -> bool {
        self.metadata.is_none()
    }

    pub fn is_same_file(&self, path: &Path) -> bool {
        let inode = |file: &std::fs::Metadata| (file.dev(), file.ino());
        self.metadata
            .as_ref()
            .is_some_and(|own| std::fs::metadata(path).is_ok_and(|other| inode(own) == inode(&other)))
    }

    /// Reads a regular file by offset, without moving its position.
    pub fn read_at(&self, offset: u64, size: u64) -> Option<Vec<u8>> {
        let length = self.metadata.as_ref()?.len();
        let mut bytes =
            vec![0; offset.checked_add(size).filter(|&end| end <= length).map(|_| size as usize)?];
        self.file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    }

    /// The length of a regular file or a block device.
    #[cfg(feature = "flight")]
    pub fn length(&self) -> Option<u64> {
        use std::io::{Seek, SeekFrom};
        let mut file = &self.file;
        let position = file.stream_position().ok().filter(|_| !self.is_stream())?;
        let length = file.seek(SeekFrom::End(0)).ok();
        file.seek(SeekFrom::Start(position)).ok().and(length)
    }

    #[cfg(feature = "flight")]
    pub fn read_some_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.read_at(buffer, offset)
    }

    /// Why a stream was given up before its sender closed it.
    pub fn early_end(&self) -> Option<&'static str> {
        self.early_end.get()
    }

    /// Call it when nothing is there to read. Returns whether to give the stream up.
    pub fn check_silence(&self) -> bool {
        let silence = sys::now() - self.last_arrival.get();
        if !self.expects_heartbeat.get() || silence < SUSPECT_SILENCE {
            return false;
        }
        if !self.has_warned.replace(true) {
            note!(
                "nothing has come for {} s: the board may hang, or the link be down; Ctrl-C shows what came",
                silence / SECOND
            );
        }
        let is_final = self.is_connection && silence >= FINAL_SILENCE;
        if is_final {
            self.early_end.set(Some("its recorder has sent nothing for a minute"));
        }
        is_final
    }

    /// How many bytes a read may take without blocking. Zero ends the stream.
    fn wait(&self) -> usize {
        loop {
            let now = sys::now();
            let stop_seen = self.stop_seen.get().or((signals::stop_requests() > 0).then_some(now));
            self.stop_seen.set(stop_seen);
            if stop_seen.is_some_and(|seen| now >= seen + GRACE) && self.bytes_left.get().is_none() {
                self.bytes_left.set(Some(net::unread_bytes(self.fd()).unwrap_or(0)));
            }
            if let Some(left) = self.bytes_left.get() {
                if left == 0 {
                    self.early_end.set(Some("a signal ended it"));
                }
                return left;
            }
            let mut watch = [Watch::readable(self.fd())];
            sys::poll(&mut watch, 0);
            if !watch[0].is_ready() {
                if self.check_silence() {
                    return 0;
                }
                sys::poll(&mut watch, stop_seen.unwrap_or(now) + GRACE);
            }
            if watch[0].is_ready() {
                return usize::MAX;
            }
        }
    }

    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.is_stream() {
            return (&self.file).read(buffer);
        }
        let length = self.wait().min(buffer.len());
        let count = match (length != 0).then(|| (&self.file).read(&mut buffer[..length])) {
            Some(Err(error))
                if matches!(
                    error.raw_os_error(),
                    Some(libc::ETIMEDOUT | libc::EHOSTUNREACH | libc::ENETUNREACH)
                ) =>
            {
                self.early_end.set(Some("its sender no longer answers: the board is down, or the link"));
                0
            }
            result => result.unwrap_or(Ok(0))?,
        };
        self.bytes_left.set(self.bytes_left.get().map(|left| left - count));
        self.last_arrival.set(sys::now());
        self.has_warned.set(false);
        Ok(count)
    }
}
