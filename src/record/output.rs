//! Where a recording goes: a file, standard output or a TCP connection.

use crate::message::{Cause, Error, Result};
use crate::sys::{self, signals, Watch, SECOND};
use crate::text::Escaped;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// After a signal, a reader that takes nothing for this long is given up.
const PATIENCE: u64 = 3 * SECOND;

#[derive(Debug, PartialEq)]
pub enum Destination {
    File(PathBuf),
    StandardOutput,
    /// `HOST:PORT`.
    Tcp(String),
}

pub struct Output {
    file: File,
    pub name: String,
    pub written: u64,
    /// Whether each flush also goes to storage.
    syncs: bool,
}

impl Output {
    /// Refuses a terminal. It comes before any other work, since it is the commonest mistake.
    pub fn check(destination: &Destination) -> Result<()> {
        if *destination == Destination::StandardOutput && io::stdout().is_terminal() {
            return Err(usage!("a recording is binary, and standard output is a terminal\nRedirect it, or use `ssh` without -t."));
        }
        Ok(())
    }

    pub fn open(destination: &Destination, syncs: bool) -> Result<Output> {
        let (file, name) = match destination {
            Destination::File(path) => (create(path)?, Escaped::path(path).to_string()),
            Destination::StandardOutput => {
                let copy = io::stdout().as_fd().try_clone_to_owned();
                (
                    copy.map_err(|error| failure!("cannot use standard output: {}", Cause(&error)))?.into(),
                    "standard output".into(),
                )
            }
            Destination::Tcp(address) => {
                let name = format!("tcp://{}", Escaped(address.as_bytes()));
                let stream = sys::net::resolve(address).and_then(|found| TcpStream::connect(&found[..])).map_err(|error| {
                    failure!("cannot connect to {name}: {}\nStart `eprof report -i tcp://ADDRESS:PORT` or `eprof top -i …` there first.", Cause(&error))
                })?;
                (OwnedFd::from(stream).into(), name)
            }
        };
        let is_regular = file.metadata().is_ok_and(|file| file.is_file());
        if syncs && !is_regular {
            note!("--sync does nothing here: {name} is not a file");
        }
        if let (Destination::File(path), true) = (destination, syncs) {
            // The file's name must reach storage too.
            let _ = File::open(path.with_file_name(".")).and_then(|folder| folder.sync_all());
        }
        Ok(Output { file, name, written: 0, syncs: syncs && is_regular })
    }

    pub fn is_in_memory(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.is_file()) && sys::machine::is_in_memory(&self.file)
    }

    /// After an error, `written` tells how far it got.
    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut piece = bytes;
            if signals::stop_requests() > 0 {
                let mut watch = [Watch::writable(self.file.as_raw_fd())];
                let give_up = sys::now() + if signals::stop_requests() > 1 { 0 } else { PATIENCE };
                while !watch[0].is_ready() {
                    sys::poll(&mut watch, give_up);
                    if !watch[0].is_ready() && (sys::now() >= give_up || signals::stop_requests() > 1) {
                        return Err(io::ErrorKind::TimedOut.into());
                    }
                }
                // A ready pipe takes this much without blocking.
                piece = &bytes[..bytes.len().min(4096)];
            }
            match self.file.write(piece) {
                Ok(0) => return Err(io::Error::from_raw_os_error(libc::ENOSPC)),
                Ok(count) => (bytes, self.written) = (&bytes[count..], self.written + count as u64),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    sys::poll(&mut [Watch::writable(self.file.as_raw_fd())], u64::MAX)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        match self.syncs {
            true => self.file.sync_data(),
            false => Ok(()),
        }
    }

    pub fn explain(&self, error: &io::Error, saved_samples: u64) -> Error {
        let cause = Cause(error).to_string();
        let (cause, remedy) = match error.raw_os_error() {
            Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG) => {
                (&cause[..], "\nLower -F, set --max-size, or stream with `-o -`.")
            }
            Some(libc::EPIPE | libc::ECONNRESET) => ("the other end closed the link", ""),
            None => ("asked to stop, and the other end takes no more", ""),
            _ => (&cause[..], ""),
        };
        failure!("cannot write to {}: {cause}; {saved_samples} samples in {} bytes were written, and can be read{remedy}", self.name, self.written)
    }
}

/// Never writes into an existing file: it is kept, and may be a link that another user planted.
fn create(path: &Path) -> Result<File> {
    let name = Escaped::path(path);
    let explain = |error: io::Error| match error.raw_os_error() {
        Some(libc::EROFS | libc::EACCES | libc::EPERM | libc::ENOSPC) => {
            failure!(
                "cannot create {name}: {}\nUse `-o /tmp/perf.data`, or stream it with `-o -`.",
                Cause(&error)
            )
        }
        _ => failure!("cannot create {name}: {}", Cause(&error)),
    };
    let is_descriptor =
        path.starts_with("/proc") || path.starts_with("/dev/fd") || path == Path::new("/dev/stderr");
    match fs::metadata(path) {
        Ok(found) if found.file_type().is_block_device() => {
            return Err(failure!("{name} is a block device; give a file"))
        }
        Ok(found) if !found.is_file() || is_descriptor => {
            let file =
                File::options().write(true).custom_flags(libc::O_NOCTTY).open(path).map_err(explain)?;
            if file.is_terminal() {
                return Err(usage!("{name} is a terminal, which may alter a recording\nAfter `stty raw` on it, use `-o - | cat >{name}`."));
            }
            return Ok(file);
        }
        _ => {}
    }
    if let Ok(existing) = fs::symlink_metadata(path) {
        let mut old = path.as_os_str().to_owned();
        old.push(".old");
        if existing.len() == 0 { fs::remove_file(path) } else { fs::rename(path, old) }.map_err(explain)?;
    }
    File::options().write(true).create_new(true).mode(0o600).open(path).map_err(explain)
}
