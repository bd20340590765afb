//! Finds a mapped file by its inode, once its process has ended and its path leads elsewhere.
//!
//! That path counts from a root that is no longer known, as after `chroot`, `pivot_root` or a bind mount
//! in another namespace, or the file has been renamed or unlinked.

use super::live::{relative, Located, Mapped, Missing};
use super::{open_regular, read_small};
use crate::sys::{self, SECOND};
use crate::text::{base_name, lines, parse_number, words};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Of CPU time, all searches together may take this, and one part in [`SHARE`] of the time since the first.
const ALLOWANCE: u64 = SECOND;
const SHARE: u64 = 50;
/// One search ends after this long, as on slow flash.
const PATIENCE: u64 = 2 * SECOND;
const MOST_WAITING_FOLDERS: usize = 4096;
const MOST_LEVELS: usize = 64;
const MOST_ROOTS: usize = 8;
/// These never give an inode's number to a later file.
const COUNTING: [&[u8]; 6] = [b"tmpfs", b"rootfs", b"ramfs", b"ubifs", b"jffs2", b"btrfs"];

#[derive(Default)]
pub struct Search {
    /// Those that led to earlier files.
    roots: Vec<PathBuf>,
    /// When the first search began, and the CPU time of all.
    began: u64,
    spent: u64,
}

struct Mount {
    point: PathBuf,
    /// It shows all of its file system.
    is_whole: bool,
    reuses_inodes: bool,
}

/// Those of one device, from the text of `mountinfo`.
fn mounts_of(device: &[u8], text: &[u8]) -> Vec<Mount> {
    let parse = |line| {
        let mut fields = words(line).skip(2);
        let (root, point) =
            fields.next().filter(|found| *found == device).and(fields.next().zip(fields.next()))?;
        let kind = fields.skip_while(|field| *field != b"-").nth(1)?;
        // White space and backslashes are written as `\040` and its like.
        let mut parts = point.split(|&byte| byte == b'\\');
        let mut point = parts.next()?.to_vec();
        for part in parts {
            point.push(parse_number(part.get(..3)?, 8)? as u8);
            point.extend_from_slice(&part[3..]);
        }
        let point = std::ffi::OsString::from_vec(point).into();
        Some(Mount { point, is_whole: root == b"/", reuses_inodes: !COUNTING.contains(&kind) })
    };
    lines(text).filter_map(parse).collect()
}

/// One file's search.
struct Attempt<'a> {
    mapped: &'a Mapped<'a>,
    /// Its path, from whatever root.
    path: &'a Path,
    mounts: &'a [Mount],
    /// On the monotonic clock, and on that of CPU time.
    deadlines: (u64, u64),
    /// No folder was passed over.
    is_complete: bool,
}

impl Attempt<'_> {
    fn has_time(&mut self) -> bool {
        let has_time = sys::now() < self.deadlines.0 && sys::own_cpu_time() < self.deadlines.1;
        self.is_complete &= has_time;
        has_time
    }

    /// With `has_path`, the name ends as the mapped one does, which makes up for a device that differs.
    fn try_name(&self, name: PathBuf, has_path: bool) -> Option<Located> {
        let (metadata, mapped) = (fs::metadata(&name).ok().filter(fs::Metadata::is_file)?, self.mapped);
        let is_on_device = (libc::major(metadata.dev()), libc::minor(metadata.dev()))
            == (mapped.inode.major, mapped.inode.minor);
        if !(mapped.is_inode_of(&name, &metadata) && (has_path || is_on_device)) {
            return None;
        }
        let generation = open_regular(&name).ok().and_then(|file| sys::machine::inode_generation(&file));
        let is_same = match generation.filter(|_| mapped.generation != 0) {
            Some(generation) if generation != mapped.generation => return None,
            Some(_) => true,
            None => self.mounts.iter().all(|mount| !mount.reuses_inodes) && is_on_device,
        };
        Some(Located { name, metadata, has_moved: is_same && !has_path })
    }

    fn below(&self, root: &Path) -> Option<Located> {
        self.try_name(root.join(self.path), true)
    }

    /// Through the root of any process, or else through what one runs or has open.
    fn through_processes(&mut self, by_root: bool) -> Option<Located> {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        for process in
            entries("/proc".as_ref()).filter(|entry| entry.file_name().as_bytes()[0].is_ascii_digit())
        {
            // Most processes of a small board are the kernel's own threads, which have no files.
            let program = process.path().join("exe");
            if fs::read_link(&program).is_err() {
                continue;
            }
            let folder = Some(process.path()).filter(|_| self.has_time())?;
            let found = match by_root {
                true => self.below(&folder.join("root")),
                // Following every link could wait on a network file system.
                false => entries(&folder.join("fd"))
                    .map(|entry| entry.path())
                    .chain([program])
                    .filter(|link| fs::read_link(link).is_ok_and(|target| self.is_called(&target)))
                    .find_map(|link| self.try_name(link, false)),
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }

    fn is_called(&self, target: &Path) -> bool {
        base_name(target.as_os_str().as_bytes()).starts_with(base_name(self.mapped.path))
    }

    /// Level by level, since a root is seldom deep. Gives the root too, if the file has its path below one.
    fn walk(&mut self, top: &Path, most_levels: usize) -> Option<(Located, Option<PathBuf>)> {
        if let Some(located) = self.try_name(top.to_owned(), false) {
            return Some((located, None));
        }
        let (device, mut level) = (fs::metadata(top).ok()?.dev(), vec![top.to_owned()]);
        for _ in 0..most_levels {
            for folder in std::mem::take(&mut level) {
                if let Some(located) = self.has_time().then(|| self.below(&folder))? {
                    return Some((located, Some(folder)));
                }
                let entries = fs::read_dir(&folder).inspect_err(|_| self.is_complete = false);
                for entry in entries.into_iter().flatten().flatten() {
                    if entry.ino() == self.mapped.inode.number {
                        if let Some(located) = self.try_name(entry.path(), false) {
                            return Some((located, None));
                        }
                    } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                        let is_inside = entry.metadata().is_ok_and(|inner| inner.dev() == device);
                        self.is_complete &= level.len() < MOST_WAITING_FOLDERS;
                        level.extend((is_inside && level.len() < MOST_WAITING_FOLDERS).then(|| entry.path()));
                    }
                }
            }
        }
        None
    }
}

impl Search {
    #[inline(never)]
    pub fn find(&mut self, mapped: &Mapped) -> Result<Located, Missing> {
        // Linux 3.11 gives only the path, which any number of files may have below some root.
        if mapped.inode.number == 0 {
            return Err(Missing::NotFound);
        }
        let (now, cpu_time) = (sys::now(), sys::own_cpu_time());
        self.began = if self.began == 0 { now } else { self.began };
        let left = (ALLOWANCE + (now - self.began) / SHARE).saturating_sub(self.spent);
        let (device, all_mounts) =
            (format!("{}:{}", mapped.inode.major, mapped.inode.minor), read_small("/proc/self/mountinfo"));
        let (mounts, path) =
            (mounts_of(device.as_bytes(), &all_mounts), Path::new(OsStr::from_bytes(mapped.path)));
        let mut attempt = Attempt {
            mapped,
            path: relative(path),
            mounts: &mounts,
            deadlines: (now + PATIENCE, cpu_time + left / 2),
            is_complete: !all_mounts.is_empty(),
        };
        let found = (self.roots.iter().find_map(|root| attempt.below(root)))
            .or_else(|| Some(attempt.walk(path.parent().filter(|_| !mounts.is_empty())?, 1)?.0))
            .or_else(|| attempt.through_processes(true))
            .or_else(|| attempt.through_processes(false))
            .or_else(|| {
                let (located, root) =
                    mounts.iter().find_map(|mount| attempt.walk(&mount.point, MOST_LEVELS))?;
                self.roots.truncate(MOST_ROOTS - 1);
                self.roots.splice(..0, root);
                Some(located)
            });
        self.spent += sys::own_cpu_time() - cpu_time;
        found.ok_or(match attempt.is_complete {
            true if mounts.is_empty() => Missing::Unmounted,
            true if mounts.iter().any(|mount| mount.is_whole) => Missing::Replaced,
            _ => Missing::NotFound,
        })
    }
}

#[test]
fn mounts_are_chosen_by_device() {
    let text = b"20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n21 20 0:9 / /tmp rw - tmpfs t rw\n\
        22 20 8:1 /srv /my\\040jail rw - ext4 /dev/sda1 rw\n23 20 8:1 / /bad\\9 rw - ext4 x rw\n";
    let facts = |device| -> Vec<_> {
        mounts_of(device, text)
            .into_iter()
            .map(|mount| (mount.point, mount.is_whole, mount.reuses_inodes))
            .collect()
    };
    assert_eq!(facts(b"8:1"), [("/".into(), true, true), ("/my jail".into(), false, true)]);
    assert_eq!(facts(b"0:9"), [("/tmp".into(), true, false)]);
}
