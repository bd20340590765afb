//! Keeps the names of each board's kernel on the PC, one file for each boot.
//!
//! Only the kernel's own code is kept, which cannot change within a boot. The board names its modules itself.

use super::save;
use crate::message::{Cause, Result};
use crate::record::KernelNames;
use crate::transport::remote::Board;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

const MOST_BYTES: usize = 64 << 20;
const MOST_FILES: usize = 16;
/// The rest is start-up code, data and modules, and takes the kernel as long again to write.
const READ_OWN_CODE: &str = "sh -c 'sed \"/ _etext\\$/q\" /proc/kallsyms 2>/dev/null'";

fn folder() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(
        absolute("XDG_CACHE_HOME")
            .or_else(|| Some(absolute("HOME")?.join(".cache")))?
            .join("eprof/kernel-names"),
    )
}

fn keep(folder: &Path, path: &Path, text: &[u8]) -> Result<()> {
    let explain = |error| failure!("{}", Cause(&error));
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(explain)?;
    let entries = folder.read_dir().map_err(explain)?.flatten();
    let mut files: Vec<_> =
        entries.filter_map(|entry| Some((entry.metadata().ok()?.mtime(), entry.path()))).collect();
    files.sort();
    files
        .iter()
        .rev()
        .skip(MOST_FILES - 1)
        .try_for_each(|(_, old)| std::fs::remove_file(old))
        .map_err(explain)?;
    // Half a list would give its last name to all that follows.
    let new = path.with_extension(std::process::id().to_string());
    save(&new, text)?;
    std::fs::rename(&new, path).map_err(explain)
}

/// `None` if the board must name its kernel itself.
pub fn names(board: &mut Board) -> Result<Option<KernelNames>> {
    let Some(folder) = folder() else { return Ok(None) };
    let path = folder.join(&board.boot_digest);
    if let Some(names) = std::fs::read(&path).ok().and_then(|text| KernelNames::new(&text)) {
        verbose!("the kernel's names are those kept from this boot of {}", board.name());
        return Ok(Some(names));
    }
    // Through a console the list would take minutes.
    let text = if board.can_lose_bytes() { None } else { board.output_of(READ_OWN_CODE, MOST_BYTES)? };
    let Some((names, text)) = text.and_then(|text| Some((KernelNames::new(&text)?, text))) else {
        return Ok(None);
    };
    if let Err(error) = keep(&folder, &path, &text) {
        note!(
            "the kernel's names are fetched each time: cannot keep them in {}: {error}",
            crate::text::Escaped::path(&folder)
        );
    }
    Ok(Some(names))
}
