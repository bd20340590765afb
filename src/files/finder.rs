//! Finds the files that hold the code and the symbols of one build, and takes no other build's.

use super::open::try_elf;
use super::open_regular;
use super::sysroot::{below, roots_in, Tree};
use crate::arch::Abi;
use crate::symbols::elf::Elf;
use crate::symbols::{Identity, Verdict};
use crate::text::{base_name, hex, Escaped};
use std::fs::File;
use std::path::{Path, PathBuf};

pub struct Wanted<'a> {
    /// On the device; `vmlinux` for the kernel and `NAME.ko` for a module.
    pub path: &'a [u8],
    pub identity: &'a Identity,
    pub arch: Abi,
    /// A symbol table is not enough to stop looking.
    pub needs_dwarf: bool,
    /// The root of the machine that ran it, if that is this one.
    pub local_root: Option<PathBuf>,
}

#[derive(Default)]
pub struct Found {
    /// What was known, and what the first file found has added to that.
    pub identity: Identity,
    pub code: Option<Elf>,
    /// Another file, with more symbols than `code`.
    pub debug: Option<Elf>,
    /// Where the best symbols are; empty if that is the file that the caller gave.
    pub origin: String,
    pub is_by_name_alone: bool,
    /// A file of the right name and another build.
    pub rejected: Option<String>,
}

#[derive(Default)]
pub struct Finder {
    sysroots: Vec<PathBuf>,
    tree: Option<Tree>,
}

fn richness(file: Option<&Elf>) -> u8 {
    file.map_or(0, |file| u8::from(file.has_symtab()) + u8::from(file.section(".debug_info").is_some()))
}

struct Search<'a> {
    wanted: &'a Wanted<'a>,
    found: Found,
}

impl Search<'_> {
    fn best(&self) -> u8 {
        richness(self.found.code.as_ref()).max(richness(self.found.debug.as_ref()))
    }

    fn is_done(&self) -> bool {
        self.found.code.is_some() && self.best() > u8::from(self.wanted.needs_dwarf)
    }

    /// `has_name` says that it is where, or is called what, the wanted file would be.
    #[inline(never)]
    fn consider(&mut self, path: &Path, has_name: bool, is_debug_link: bool) {
        let Some(file) = (!self.is_done()).then(|| try_elf(path)).flatten() else {
            return;
        };
        if !self.wanted.arch.runs(file.arch) {
            return;
        }
        let (is_richer, has_code) = (richness(Some(&file)) > self.best(), file.has_code());
        let found = &mut self.found;
        let verdict = match is_debug_link && !found.identity.is_linked_to(&file) {
            true => Verdict::Differs,
            false => found.identity.judge(&file),
        };
        match verdict {
            Verdict::Same => {}
            Verdict::Unknown if has_name => {
                found.is_by_name_alone |= is_richer || found.identity.segments.is_empty()
            }
            _ => {
                found.rejected = found.rejected.take().or(has_name.then(|| Escaped::path(path).to_string()));
                return;
            }
        }
        if is_richer || (has_code && found.code.is_none() && found.debug.is_none()) {
            found.origin = Escaped::path(path).to_string();
        }
        if has_code && found.code.is_none() {
            // From here on, whatever else is found must belong to this file.
            found.identity = Identity::of(&file);
            found.code = Some(file);
        } else if is_richer {
            found.debug = Some(file);
        }
    }

    fn look_below(&mut self, root: &Path, parts: &[&[u8]], is_debug_link: bool) {
        if let Some(path) = (!self.is_done()).then(|| below(root, &parts.concat())).flatten() {
            self.consider(&path, true, is_debug_link);
        }
    }

    /// Where GDB, Debian and Yocto keep a file's symbols.
    #[inline(never)]
    fn look_for_debug_files(&mut self, root: &Path) {
        let path = self.wanted.path;
        let folder = &path[..path.len() - base_name(path).len()];
        let link = self.found.identity.debug_link.clone().map(|(name, _)| name);
        let name = link.as_deref().unwrap_or(base_name(path));
        self.look_below(root, &[folder, b".debug/", name], link.is_some());
        self.look_below(root, &[b"/usr/lib/debug/", folder, name], link.is_some());
        if name != base_name(path) {
            self.look_below(root, &[folder, name], true);
        }
        self.look_below(root, &[b"/usr/lib/debug/", path, b".debug"], false);
        let id = hex(&self.found.identity.build_id);
        if let Some((first, rest)) = id.as_bytes().split_at_checked(2) {
            for folder in [&b"/usr/lib/debug"[..], b""] {
                self.look_below(root, &[folder, b"/.build-id/", first, b"/", rest, b".debug"], false);
            }
        }
    }
}

impl Finder {
    pub fn new(sysroots: Vec<PathBuf>) -> Finder {
        Finder { sysroots, tree: None }
    }

    /// The sysroots, for a message; empty if there is none.
    pub fn places(&self) -> String {
        self.sysroots.iter().fold(String::new(), |text, root| {
            format!("{text}{}{}", if text.is_empty() { "" } else { ", " }, Escaped::path(root))
        })
    }

    fn roots(&self, local_root: Option<&PathBuf>) -> Vec<PathBuf> {
        self.sysroots.iter().flat_map(|sysroot| roots_in(sysroot)).chain(local_root.cloned()).collect()
    }

    /// Any regular file at a device path, such as a JIT's map.
    pub fn open_plain(&self, path: &[u8], local_root: Option<&PathBuf>) -> Option<File> {
        self.roots(local_root).iter().find_map(|root| open_regular(&below(root, path)?).ok())
    }

    /// The files of this name anywhere in the sysroots.
    #[cfg(feature = "pc")]
    pub fn named(&mut self, wanted: &[u8]) -> Vec<PathBuf> {
        if self.sysroots.is_empty() {
            return Vec::new();
        }
        self.tree.get_or_insert_with(|| Tree::walk(&self.sysroots)).named(&|name| name == wanted)
    }

    /// `code` is the file itself, where the caller has it already. `named` is one that the user gave.
    pub fn find(&mut self, wanted: &Wanted, code: Option<Elf>, named: Option<&Path>) -> Found {
        let mut search =
            Search { wanted, found: Found { identity: wanted.identity.clone(), code, ..Found::default() } };
        if let Some(named) = named {
            search.consider(named, true, false);
            return Found { is_by_name_alone: false, ..search.found };
        }
        let roots = self.roots(wanted.local_root.as_ref());
        // The file that the caller has is the local one.
        let others = roots.len() - usize::from(wanted.local_root.is_some() && search.found.code.is_some());
        roots[..others].iter().for_each(|root| search.look_below(root, &[wanted.path], false));
        roots.iter().for_each(|root| search.look_for_debug_files(root));
        if search.is_done() || self.sysroots.is_empty() {
            return search.found;
        }

        let tree = self.tree.get_or_insert_with(|| Tree::walk(&self.sysroots));
        let named = tree.named(&|name| is_name_of(name, base_name(wanted.path)));
        // With nothing to go by but the name, two builds of that name leave no way to choose.
        let is_blind = search.found.identity.build_id.is_empty() && search.found.identity.code.is_none();
        if is_blind && are_several_builds(&named, wanted.arch) {
            note!(
                "the sysroot has several builds of {}, and the recording does not say which ran",
                Escaped(wanted.path)
            );
            return search.found;
        }
        named.iter().for_each(|path| search.consider(path, true, false));
        let identity = &search.found.identity;
        if !search.is_done() && (!identity.build_id.is_empty() || identity.code.is_some()) {
            tree.resembling(identity).iter().for_each(|path| search.consider(path, false, false));
        }
        search.found
    }
}

fn is_name_of(name: &[u8], wanted: &[u8]) -> bool {
    let name = name.strip_suffix(b".debug").or(name.strip_suffix(b".dbg")).unwrap_or(name);
    #[cfg(feature = "pc")]
    let name = super::open::split_compressed_module(name).map_or(name, |(plain, _)| plain);
    // The kernel turns the dashes of a module's file name into underscores.
    let is_alike =
        |(a, b): (&u8, &u8)| a == b || (wanted.ends_with(b".ko") && b"-_".contains(a) && b"-_".contains(b));
    (name.len() == wanted.len() && name.iter().zip(wanted).all(is_alike))
        || (wanted == b"vmlinux" && name.starts_with(b"vmlinux-"))
}

fn are_several_builds(paths: &[PathBuf], arch: Abi) -> bool {
    let mut files =
        paths.iter().filter_map(|path| try_elf(path)).filter(|file| arch.runs(file.arch) && file.has_code());
    files
        .next()
        .map(|first| Identity::of(&first))
        .is_some_and(|first| files.any(|other| first.judge(&other) == Verdict::Differs))
}
