//! Finds a board's build on the PC.

use crate::message::{Cause, Result};
use crate::text::Escaped;
use std::path::{Path, PathBuf};

/// Several times the largest build.
const MOST_BYTES: u64 = 16 << 20;

/// As in `dist/`, in a release's folder, and as `make install` leaves them.
fn usual_folders() -> Vec<PathBuf> {
    let own = std::env::current_exe().unwrap_or_default();
    let mut above = own.ancestors().skip(1);
    let (Some(beside), Some(prefix)) = (above.next(), above.next()) else { return Vec::new() };
    vec![prefix.to_owned(), beside.join("share/eprof"), prefix.join("share/eprof")]
}

/// `given` may also be the program itself.
pub fn read(build: &str, given: Option<&Path>) -> Result<Vec<u8>> {
    let folders = given.map_or_else(usual_folders, |given| vec![given.to_owned()]);
    let mut candidates =
        folders.iter().map(|folder| folder.join(build).join("eprof")).chain(given.map(Path::to_owned));
    let Some(path) = candidates
        .find(|path| path.metadata().is_ok_and(|found| found.is_file() && found.len() <= MOST_BYTES))
    else {
        let places: Vec<String> = folders.iter().map(|folder| Escaped::path(folder).to_string()).collect();
        return Err(failure!(
            "the board needs the build {build}/eprof, which is not in {}\nMake it with `make dist BOARD={build}` in eprof's source, and give that dist/ with --builds.",
            places.join(" or ")
        ));
    };
    verbose!("the board's build: {}", Escaped::path(&path));
    std::fs::read(&path).map_err(|error| failure!("cannot read {}: {}", Escaped::path(&path), Cause(&error)))
}
