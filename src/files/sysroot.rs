//! Paths below a root, and one search of a whole build tree.

use super::open::{split_compressed_module, try_elf};
use crate::message::Cause;
use crate::symbols::Identity;
use crate::text::{find, Escaped};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Where Buildroot's `output/` and a Yocto work folder keep files at their device paths.
const INNER_ROOTS: [&str; 6] = ["staging", "target", "rootfs", "rootfs-dbg", "image", "package"];

/// The file that `path` names for a system whose `/` is `root`. As there, neither `..` nor a
/// symbolic link leads above it.
pub(super) fn below(root: &Path, path: &[u8]) -> Option<PathBuf> {
    let parts = |path: &[u8]| path.rsplit(|&byte| byte == b'/').map(<[u8]>::to_vec).collect::<Vec<_>>();
    let (mut resolved, mut depth, mut links_left, mut pending) = (root.to_owned(), 0, 40, parts(path));
    while let Some(part) = pending.pop() {
        match &part[..] {
            b"" | b"." => {}
            b".." if depth == 0 => {}
            b".." => depth -= usize::from(resolved.pop()),
            name => {
                resolved.push(OsStr::from_bytes(name));
                depth += 1;
                if fs::symlink_metadata(&resolved).ok()?.is_symlink() {
                    links_left = u32::checked_sub(links_left, 1)?;
                    let target = fs::read_link(&resolved).ok()?.into_os_string().into_vec();
                    pending.append(&mut parts(&target));
                    if target.starts_with(b"/") {
                        (resolved, depth) = (root.to_owned(), 0);
                    } else {
                        pending.push(b"..".to_vec());
                    }
                }
            }
        }
    }
    Some(resolved)
}

/// `sysroot` itself, and the root file systems in it.
pub(super) fn roots_in(sysroot: &Path) -> Vec<PathBuf> {
    let mut roots = vec![sysroot.to_owned()];
    roots.extend(INNER_ROOTS.iter().map(|inner| sysroot.join(inner)).filter(|root| root.is_dir()));
    roots
}

/// Every file of some trees that could hold code or symbols.
#[derive(Default)]
pub(super) struct Tree {
    files: Vec<PathBuf>,
    /// Each file's build ID, and the place and size of its `.text`. Read only when names do not help.
    marks: Vec<(Vec<u8>, u64, u64)>,
}

impl Tree {
    pub fn walk(sysroots: &[PathBuf]) -> Tree {
        let mut tree = Tree::default();
        let mut folders: Vec<PathBuf> =
            sysroots.iter().rev().filter(|sysroot| *sysroot != Path::new("/")).cloned().collect();
        while let Some(folder) = folders.pop() {
            let failed = |error: &std::io::Error| {
                note_once!(
                    "part of the sysroot is not searched: cannot read {}: {}",
                    Escaped::path(&folder),
                    Cause(error)
                )
            };
            for entry in fs::read_dir(&folder)
                .inspect_err(failed)
                .into_iter()
                .flatten()
                .map_while(|entry| entry.inspect_err(failed).ok())
            {
                let name = entry.file_name();
                let name = name.as_bytes();
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() && name != b".git" && !name.starts_with(b"linux-headers-") => {
                        folders.push(entry.path())
                    }
                    Ok(kind) if kind.is_file() && may_hold_code(name, &entry) => {
                        tree.files.push(entry.path())
                    }
                    _ => {}
                }
            }
        }
        verbose!("searched the sysroot: {} files may hold symbols", tree.files.len());
        tree
    }

    pub fn named(&self, is_wanted: &dyn Fn(&[u8]) -> bool) -> Vec<PathBuf> {
        self.files
            .iter()
            .filter(|path| path.file_name().is_some_and(|name| is_wanted(name.as_bytes())))
            .cloned()
            .collect()
    }

    /// Those of any name that may be this build, such as `busybox_unstripped`.
    pub fn resembling(&mut self, identity: &Identity) -> Vec<PathBuf> {
        for path in &self.files[self.marks.len()..] {
            // To unpack all of a distribution's modules would take minutes. Their names find them.
            let is_packed =
                cfg!(feature = "pc") && split_compressed_module(path.as_os_str().as_bytes()).is_some();
            let file = if is_packed { None } else { try_elf(path) };
            let text = file
                .as_ref()
                .and_then(|file| file.section(".text"))
                .map_or((0, 0), |text| (text.address, text.size));
            self.marks.push((file.map_or(Vec::new(), |file| file.build_id()), text.0, text.1));
        }
        let resembles = |(build_id, address, size): &(Vec<u8>, u64, u64)| {
            identity.has_build_id(build_id)
                || identity.code.is_some_and(|code| (code.address, code.size) == (*address, *size))
        };
        self.files
            .iter()
            .zip(&self.marks)
            .filter(|(_, mark)| resembles(mark))
            .map(|(path, _)| path.clone())
            .collect()
    }
}

/// Most of a build tree is source, which its name gives away without a system call.
fn may_hold_code(name: &[u8], entry: &fs::DirEntry) -> bool {
    let extension = memchr::memrchr(b'.', name).map_or(&b""[..], |dot| &name[dot + 1..]);
    match extension {
        b"c" | b"h" | b"o" | b"a" | b"d" | b"S" | b"cc" | b"cpp" | b"cmd" | b"py" | b"sh" | b"txt"
        | b"rst" | b"dts" | b"yaml" => false,
        b"" | b"debug" | b"dbg" | b"ko" => true,
        b"dwo" | b"dwp" if cfg!(feature = "pc") => true,
        _ if cfg!(feature = "pc") && split_compressed_module(name).is_some() => true,
        _ if name.starts_with(b"vmlinux") || find(name, b".so").is_some() => true,
        _ => entry.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0),
    }
}
