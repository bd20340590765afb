//! Where a recording, a report or a trace goes: a file, a standard stream or a TCP connection.

use super::create::{Entry, Existing};
use super::tcp;
use crate::message::{Cause, Error, Result};
use crate::sys::{self, memory, net};
use crate::text::Escaped;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq)]
pub enum Destination {
    File(PathBuf),
    StandardOutput,
    StandardError,
    /// `HOST:PORT`.
    Tcp(String),
}

impl Destination {
    /// A small root file system may lack the links in `/dev`, and a socket cannot be opened through them.
    pub fn from_path(path: &Path) -> Destination {
        match path.as_os_str().as_bytes() {
            b"-" | b"/dev/stdout" => Destination::StandardOutput,
            b"/dev/stderr" => Destination::StandardError,
            _ => Destination::File(path.to_owned()),
        }
    }

    /// Fails now if [`Output::open`] would, and changes nothing.
    pub fn check(&self, existing: Existing) -> Result<()> {
        let Destination::File(path) = self else { return Ok(()) };
        Entry::find(path, existing)
            .and_then(|entry| entry.check_writable())
            .map_err(|error| cannot_create(path, &error))
    }
}

#[cfg(feature = "flight")]
pub fn open_device(path: &Path) -> io::Result<File> {
    Entry::open_device(path)
}

fn cannot_create(path: &Path, error: &io::Error) -> Error {
    let remedy = match error.raw_os_error() {
        Some(libc::EROFS | libc::EACCES | libc::EPERM | libc::ENOSPC) => {
            "\nUse a writable folder, as in `-o /tmp/FILE`, or stream it with `-o -`."
        }
        _ => "",
    };
    failure!("cannot create {}: {}{remedy}", Escaped::path(path), Cause(error))
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A regular file that eprof opened by its name.
    OwnFile,
    /// One that it inherited, which may hold what others wrote.
    SharedFile,
    Connection,
    /// A pipe, a device or an inherited socket.
    Stream,
}

pub struct Output {
    file: File,
    kind: Kind,
    pub name: String,

    /// Whether each flush also goes to storage.
    syncs: bool,
}

impl Output {
    pub fn open(destination: &Destination, existing: Existing, syncs: bool) -> Result<Output> {
        let inherit = |stream: BorrowedFd, name: &str| {
            let copy = stream
                .try_clone_to_owned()
                .map_err(|error| failure!("cannot use {name}: {}", Cause(&error)))?;
            Ok((File::from(copy), name.to_owned(), Kind::SharedFile))
        };
        let (file, name, mut kind) = match destination {
            Destination::File(path) => {
                let explain = |error| cannot_create(path, &error);
                let entry = Entry::find(path, existing).map_err(explain)?;
                let file = entry.open(existing).map_err(explain)?;
                if let Some(Err(error)) = (syncs && !entry.is_descriptor).then(|| entry.sync()) {
                    note!(
                        "the file's name may not survive a reset: cannot sync its folder: {}",
                        Cause(&error)
                    );
                }
                (
                    file,
                    Escaped::path(path).to_string(),
                    if entry.is_descriptor { Kind::SharedFile } else { Kind::OwnFile },
                )
            }
            Destination::StandardOutput => inherit(io::stdout().as_fd(), "standard output")?,
            Destination::StandardError => inherit(io::stderr().as_fd(), "standard error")?,
            Destination::Tcp(address) => {
                let name = format!("tcp://{}", Escaped(address.as_bytes()));
                let socket = tcp::connect(address).map_err(|error| {
                    failure!("cannot connect to {name}: {}\nStart `eprof report -i tcp://ADDRESS:PORT` or `eprof top -i …` there first.", Cause(&error))
                })?;
                (socket, name, Kind::Connection)
            }
        };
        let is_regular = file.metadata().is_ok_and(|file| file.is_file());
        if !is_regular && kind != Kind::Connection {
            kind = Kind::Stream;
        }
        if syncs && !is_regular {
            note!("--sync does nothing here: {name} is not a file");
        }
        Ok(Output { file, kind, name, syncs: syncs && is_regular })
    }

    /// Removes what a file held. Until then, a command that cannot start has cost nothing.
    pub fn truncate(&mut self) -> Result<()> {
        let result = if self.kind == Kind::OwnFile { self.file.set_len(0) } else { Ok(()) };
        result.map_err(|error| failure!("cannot overwrite {}: {}", self.name, Cause(&error)))
    }

    /// For writing at offsets.
    #[cfg(feature = "flight")]
    pub fn into_own_file(self) -> Result<File> {
        (self.kind == Kind::OwnFile)
            .then_some(self.file)
            .ok_or_else(|| usage!("give the file's own name, not {}", self.name))
    }

    pub fn fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub fn is_terminal(&self) -> bool {
        self.file.is_terminal()
    }

    /// For a file that takes up memory, the size at which it should end: half of the memory budget, and so a
    /// quarter of what is available.
    pub fn safe_size(&self) -> Option<u64> {
        let is_in_memory =
            matches!(self.kind, Kind::OwnFile | Kind::SharedFile) && sys::machine::is_in_memory(&self.file);
        let size = is_in_memory.then(memory::budget)? as u64 / 2;
        verbose!("{} is in memory, so it ends at {} KiB; --max-size changes that", self.name, size >> 10);
        Some(size)
    }

    fn check_peer(&self) -> io::Result<()> {
        match self.kind {
            Kind::Connection => tcp::check_peer(self.fd()).map(drop),
            _ => Ok(()),
        }
    }

    /// Fails unless all that was written has reached its file system or the TCP peer.
    pub fn close(&mut self) -> io::Result<()> {
        self.flush()?;
        match self.kind {
            // A network file system reports a failed write when any descriptor of the file is closed.
            Kind::OwnFile => Ok(nix::unistd::close(self.file.try_clone()?.into_raw_fd())?),
            Kind::Connection => tcp::finish(self.fd(), false),
            Kind::Stream if net::is_peer_dead(self.fd()).is_some() => tcp::finish(self.fd(), true),
            _ => Ok(()),
        }
    }
}

/// Unbuffered.
impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        sys::write_some(self.fd(), bytes, &mut || self.check_peer())
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.syncs {
            true => self.file.sync_data(),
            false => self.check_peer(),
        }
    }
}
