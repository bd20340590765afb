//! The files and the memory behind the mappings of a running process.

use super::reopen::Reopening;
use super::{link_target, note_failure, open_regular, read_small, ClockHistory, Trail};
use crate::event::Inode;
use crate::symbols::elf::Elf;
use crate::sys;
use crate::text::{lines, parse_number, words};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Changes when a file is written to, or when its inode goes to another file.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stamp(u64, i64, i64);

impl Stamp {
    pub(super) fn of(file: &Metadata) -> Stamp {
        Stamp(file.size(), file.mtime(), file.mtime_nsec())
    }
}

/// One mapping of a file, as the kernel described it.
pub struct Mapped<'a> {
    pub pid: u32,
    pub addresses: Range<u64>,
    pub path: &'a [u8],
    pub inode: Inode,
    /// That of the inode; zero if it is not known.
    #[cfg_attr(not(feature = "search"), allow(dead_code))]
    pub generation: u32,
    /// When it was mapped, on the monotonic clock; zero if that is not known.
    pub time: u64,
}

/// Why a mapped file cannot be had. The process cannot lead to it either.
pub enum Missing {
    /// It was written to since, or its file system no longer has it.
    Replaced,
    /// Another file, or none, is at its path here.
    NotFound,
    /// Its file system is not mounted here.
    #[cfg_attr(not(feature = "search"), allow(dead_code))]
    Unmounted,
    Unreadable,
}

/// A name that leads to the inode of a mapped file.
pub struct Located {
    pub name: PathBuf,
    pub metadata: Metadata,
    /// It has been renamed or unlinked, and its inode cannot have gone to another file.
    pub has_moved: bool,
}

/// The names that may lead to a mapped file: its path below the process's root, its path here, the
/// mapping's link, and the program's link.
pub(super) fn names_of_mapping(pid: u32, addresses: Range<u64>, path: &Path) -> [PathBuf; 4] {
    [
        Path::new(&format!("/proc/{pid}/root")).join(relative(path)),
        path.to_owned(),
        link(pid, addresses),
        format!("/proc/{pid}/exe").into(),
    ]
}

/// `path` as it is joined to a root. `Path::strip_prefix` would cost a board 500 bytes.
pub(super) fn relative(path: &Path) -> &Path {
    let bytes = path.as_os_str().as_bytes();
    OsStr::from_bytes(&bytes[bytes.iter().take_while(|&&byte| byte == b'/').count()..]).as_ref()
}

/// It exists for as long as the process has the mapping.
fn link(pid: u32, addresses: Range<u64>) -> PathBuf {
    format!("/proc/{pid}/map_files/{:x}-{:x}", addresses.start, addresses.end).into()
}

impl Mapped<'_> {
    /// A name that leads to the very file that is mapped, whatever the process's root.
    pub(super) fn locate(&self) -> Result<Located, Missing> {
        let path = Path::new(OsStr::from_bytes(self.path));
        let mapping = link(self.pid, self.addresses.clone());
        let mut missing = Missing::NotFound;
        let candidates = names_of_mapping(self.pid, self.addresses.clone(), path);
        for (candidate, is_link) in candidates.into_iter().zip([false, false, true, true]) {
            match fs::metadata(&candidate) {
                Ok(file) if self.inode.number == 0 && !is_link || self.is_inode_of(&candidate, &file) => {
                    return Ok(Located { name: candidate, metadata: file, has_moved: false })
                }
                // Some overlay and network file systems give a mapping other numbers than `stat`.
                Ok(file)
                    if candidate == mapping
                        && fs::read_link(&mapping).is_ok_and(|link| link == path)
                        && libc::major(file.dev()) == 0 =>
                {
                    return Ok(Located { name: candidate, metadata: file, has_moved: false });
                }
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied && candidate == path => {
                    missing = Missing::Unreadable
                }
                Err(error) => note_failure(&candidate, &error),
                Ok(_) => {}
            }
        }
        Err(missing)
    }

    /// Overlays and subvolumes report a device of their own, with major number zero. So does each tmpfs,
    /// and all of those count their inodes from one.
    pub(super) fn is_inode_of(&self, name: &Path, file: &Metadata) -> bool {
        let device = (libc::major(file.dev()), libc::minor(file.dev()));
        let is_layer =
            || device.0 == 0 && open_regular(name).is_ok_and(|file| !sys::machine::is_in_memory(&file));
        file.ino() == self.inode.number && (device == (self.inode.major, self.inode.minor) || is_layer())
    }

    pub fn open(
        &self,
        located: Located,
        clock: &mut ClockHistory,
        trail: &Trail,
    ) -> Result<(Elf, Stamp), Missing> {
        let Located { name, metadata, has_moved } = located;
        // A program that has exited may have been overwritten before its samples were read. `cp -p` hides
        // that from the time of the contents, but a move changes the inode's time too.
        clock.observe();
        let changed = match has_moved {
            true => (metadata.mtime(), metadata.mtime_nsec()),
            false => (metadata.ctime(), metadata.ctime_nsec()),
        };
        let has_changed = self.time != 0 && clock.is_after(changed, self.time);
        if has_changed && fs::symlink_metadata(link(self.pid, self.addresses.clone())).is_err() {
            return Err(Missing::Replaced);
        }
        let open = |name: &Path| open_regular(name).inspect_err(|error| note_failure(name, error)).ok();
        // The name may lead through a process that has just ended.
        let file = open(&name).or_else(|| open(&self.locate().ok()?.name));
        let mapping = (OsStr::from_bytes(self.path).into(), trail.clone());
        let file = file.and_then(|file| Reopening::elf(file, &name, Some(mapping)));
        Ok((file.ok_or(Missing::Unreadable)?, Stamp::of(&metadata)))
    }

    pub fn stamp(&self) -> Option<Stamp> {
        self.locate().ok().map(|located| Stamp::of(&located.metadata))
    }

    /// A copy of code that the kernel provides, such as the vDSO. It is the same in all processes of
    /// one word size, so eprof's own serves for one that has exited or may not be read.
    pub fn copy_memory(&self) -> Option<Vec<u8>> {
        const LARGEST: u64 = 60 << 10;
        let read = |pid: &str, start: u64| {
            let mut bytes = vec![0; (self.addresses.end - self.addresses.start).min(LARGEST) as usize];
            let count = File::open(format!("/proc/{pid}/mem")).ok()?.read_at(&mut bytes, start).ok()?;
            bytes.truncate(count);
            (count != 0).then_some(bytes)
        };
        let find_in = |pid: &str| {
            let maps = read_small(&format!("/proc/{pid}/maps"));
            let line = lines(&maps).find(|line| line.ends_with(self.path))?;
            parse_number(&line[..memchr::memchr(b'-', line)?], 16)
        };
        let is_like = |start: &u64| (*start >> 32 == 0) == (self.addresses.start >> 32 == 0);
        ["self", &self.pid.to_string()].into_iter().find_map(|pid| read(pid, find_in(pid).filter(is_like)?))
    }
}

/// The folder that a process sees as `/`, or ours if it has gone. A name below `/proc` ends with the
/// process, so it is given only for one that sees other files than we do.
pub fn root_of(pid: u32) -> PathBuf {
    let has_our_mounts = link_target(&format!("/proc/{pid}/ns/mnt")) == link_target("/proc/self/ns/mnt");
    let root = format!("/proc/{pid}/root");
    let target = link_target(&root);
    if target.is_empty() || has_our_mounts && target == b"/" {
        return "/".into();
    }
    root.into()
}

/// The symbol map that a JIT writes, by the process's own root and its own idea of its ID.
pub fn open_jit_map(pid: u32) -> Option<File> {
    let status = read_small(&format!("/proc/{pid}/status"));
    let inner = lines(&status)
        .find(|line| line.starts_with(b"NSpid:"))
        .and_then(|line| parse_number(words(line).last()?, 10));
    let name = format!("/tmp/perf-{}.map", inner.unwrap_or(pid.into()));
    let file = open_regular(&super::sysroot::below(&root_of(pid), name.as_bytes())?).ok()?;
    // Anyone can write in /tmp, and so could put names into another's profile.
    let (owner, user) =
        (file.metadata().ok()?.uid(), fs::metadata(format!("/proc/{pid}")).map(|process| process.uid()));
    (owner == 0 || owner == user.unwrap_or(sys::process::user_id())).then_some(file)
}
