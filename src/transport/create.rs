//! The one way to open a path for output. eprof runs as root, often in folders that anyone can
//! write to, so it follows no link of another user and writes into nothing that is theirs.
//!
//! The path is walked one part at a time, by descriptor, so that nothing can be swapped between the
//! check and the write.

use crate::sys::process::user_id;
use crate::sys::signals;
use crate::text::{parse_number, Escaped};
use nix::fcntl::{openat, readlinkat, renameat, AtFlags, OFlag, AT_FDCWD};
use nix::sys::stat::Mode;
use nix::unistd::{faccessat, unlinkat, AccessFlags, UnlinkatFlags};
use std::ffi::{CStr, CString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

const MOST_LINKS: usize = 40;

/// What becomes of a file that has the name already, and who may read a new one.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    /// It is renamed to `NAME.old`, and so is a link to it. Only the owner can read the new one.
    KeepAsOld,
    /// Only the owner can read a new one.
    OverwritePrivately,
    /// The umask decides.
    Overwrite,
}

/// A name in a folder, and what has that name now.
pub struct Entry {
    folder: File,
    /// nix would convert any other type with code of its own for each call.
    name: CString,
    found: Option<Metadata>,
    /// It is `/proc/PID/fd/N`, which only the kernel can follow.
    pub is_descriptor: bool,
}

/// The user that eprof runs as, root, and whoever started it through `sudo`.
fn is_trusted(owner: u32) -> bool {
    let sudo = || parse_number(std::env::var_os("SUDO_UID")?.as_bytes(), 10);
    owner == 0 || owner == user_id() || user_id() == 0 && sudo() == Some(owner.into())
}

fn refusal(name: &CStr, what: &str, owner: u32) -> io::Error {
    let name = Escaped(name.to_bytes());
    io::Error::other(format!(
        "{name} is a {what} of user {owner}, who could have planted it\nRemove it, or choose another name."
    ))
}

fn c_string(name: Vec<u8>) -> io::Result<CString> {
    CString::new(name).map_err(|_| io::Error::from_raw_os_error(libc::EINVAL))
}

fn open_in(folder: BorrowedFd, name: &CStr, flags: OFlag, mode: u32) -> io::Result<File> {
    let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NOCTTY | OFlag::O_LARGEFILE;
    Ok(openat(folder, name, flags, Mode::from_bits_truncate(mode))?.into())
}

/// The first part comes last. That of an absolute path is `/`, which opens the root from any folder.
fn push_parts(pending: &mut Vec<Vec<u8>>, path: &[u8]) {
    pending.extend(path.ends_with(b"/").then(|| b".".to_vec()));
    pending.extend(path.rsplit(|&byte| byte == b'/').filter(|part| !part.is_empty()).map(<[u8]>::to_vec));
    pending.extend(path.starts_with(b"/").then(|| b"/".to_vec()));
}

fn is_in_proc(file: &Metadata) -> bool {
    std::fs::metadata("/proc/self").is_ok_and(|proc| proc.dev() == file.dev())
}

impl Entry {
    #[inline(never)]
    pub fn find(path: &Path, existing: Existing) -> io::Result<Entry> {
        if existing == Existing::KeepAsOld {
            let last = Entry::walk(path, false)?;
            let leads_to_stream = std::fs::metadata(path).is_ok_and(|target| !target.is_file());
            if !leads_to_stream || last.is_descriptor {
                return last.checked();
            }
        }
        Entry::walk(path, true)?.checked()
    }

    /// Only if nothing has it mounted or otherwise claimed.
    #[cfg(feature = "flight")]
    pub fn open_device(path: &Path) -> io::Result<File> {
        let entry = Entry::walk(path, true)?;
        let device =
            open_in(entry.folder.as_fd(), &entry.name, OFlag::O_RDWR | OFlag::O_EXCL | OFlag::O_NOFOLLOW, 0);
        match device {
            Err(error) if error.raw_os_error() == Some(libc::EBUSY) => {
                Err(io::Error::other("it is mounted, or another eprof records there"))
            }
            Ok(device) if !device.metadata()?.file_type().is_block_device() => {
                Err(io::Error::other("it was replaced while it was being opened"))
            }
            opened => opened,
        }
    }

    fn walk(path: &Path, follows_last: bool) -> io::Result<Entry> {
        let mut pending = Vec::new();
        push_parts(&mut pending, path.as_os_str().as_bytes());
        let (mut folder, mut links) = (None::<File>, 0);
        while let Some(name) = pending.pop() {
            let (name, is_last) = (c_string(name)?, pending.is_empty());
            let here = match folder.take() {
                Some(folder) => folder,
                None => {
                    open_in(AT_FDCWD, if name.to_bytes() == b"/" { c"/" } else { c"." }, OFlag::O_PATH, 0)?
                }
            };
            let mut entry = match open_in(here.as_fd(), &name, OFlag::O_PATH | OFlag::O_NOFOLLOW, 0) {
                Err(error) if is_last && error.kind() == io::ErrorKind::NotFound => {
                    return Ok(Entry { folder: here, name, found: None, is_descriptor: false });
                }
                opened => opened?,
            };
            let mut found = entry.metadata()?;
            let is_descriptor = found.is_symlink() && is_in_proc(&found);
            if found.is_symlink() && (follows_last || !is_last || is_descriptor) {
                if !is_trusted(found.uid()) {
                    return Err(refusal(&name, "symbolic link", found.uid()));
                }
                links += 1;
                if links > MOST_LINKS {
                    return Err(io::Error::from_raw_os_error(libc::ELOOP));
                }
                if !is_descriptor {
                    push_parts(&mut pending, &readlinkat(&entry, c"")?.into_vec());
                    folder = Some(here);
                    continue;
                }
                entry = open_in(here.as_fd(), &name, OFlag::O_PATH, 0)?;
                found = entry.metadata()?;
            }
            if is_last {
                return Ok(Entry { folder: here, name, found: Some(found), is_descriptor });
            }
            folder = Some(entry);
        }
        Err(io::Error::from_raw_os_error(libc::ENOENT))
    }

    fn checked(self) -> io::Result<Entry> {
        match &self.found {
            Some(found) if found.is_dir() => Err(io::Error::from_raw_os_error(libc::EISDIR)),
            Some(found) if found.file_type().is_block_device() => {
                Err(io::Error::other("it is a block device; give a file, or record with --keep"))
            }
            Some(found) if found.file_type().is_fifo() && !self.is_descriptor && !is_trusted(found.uid()) => {
                Err(refusal(&self.name, "FIFO", found.uid()))
            }
            _ => Ok(self),
        }
    }

    /// Fails where [`Entry::open`] would for want of permission, and changes nothing.
    pub fn check_writable(&self) -> io::Result<()> {
        let name = if self.found.is_some() { &*self.name } else { c"." };
        Ok(faccessat(&self.folder, name, AccessFlags::W_OK, AtFlags::empty())?)
    }

    /// A file that is overwritten keeps its content until the caller cuts it.
    #[inline(never)]
    pub fn open(&self, existing: Existing) -> io::Result<File> {
        let (folder, name) = (self.folder.as_fd(), &*self.name);
        match &self.found {
            Some(found) if self.is_descriptor || !found.is_file() && !found.is_symlink() => {
                return self.open_found(found)
            }
            Some(found) if existing == Existing::KeepAsOld && found.len() != 0 => {
                renameat(folder, name, folder, &*c_string([name.to_bytes(), b".old"].concat())?)?
            }
            // Its owner could read it, and its other names may be those of any file.
            Some(found) if existing == Existing::KeepAsOld || Entry::must_replace(found, existing) => {
                unlinkat(folder, name, UnlinkatFlags::NoRemoveDir)?
            }
            Some(found) => return self.open_found(found),
            None => {}
        }
        let mode = if existing == Existing::Overwrite { 0o666 } else { 0o600 };
        open_in(folder, name, OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL, mode)
    }

    /// Without privilege, the file's own permissions say who may overwrite it.
    fn must_replace(file: &Metadata, existing: Existing) -> bool {
        let is_shared = !is_trusted(file.uid()) || file.nlink() > 1;
        is_shared && (user_id() == 0 || existing == Existing::OverwritePrivately)
    }

    fn open_found(&self, expected: &Metadata) -> io::Result<File> {
        let flags = OFlag::O_WRONLY | if self.is_descriptor { OFlag::O_APPEND } else { OFlag::O_NOFOLLOW };
        let file = loop {
            // A FIFO blocks here until it has a reader.
            match open_in(self.folder.as_fd(), &self.name, flags, 0) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                    if signals::stop_requests() > 0 {
                        return Err(io::Error::other("asked to stop before it had a reader"));
                    }
                }
                opened => break opened?,
            }
        };
        let opened = file.metadata()?;
        match (opened.dev(), opened.ino()) == (expected.dev(), expected.ino()) {
            true => Ok(file),
            false => Err(io::Error::other("it was replaced while it was being opened")),
        }
    }

    /// Forces the name to storage.
    pub fn sync(&self) -> io::Result<()> {
        open_in(self.folder.as_fd(), c".", OFlag::O_RDONLY, 0)?.sync_all()
    }
}
