//! The source files that debug information names.

use super::open_regular;
use super::sysroot::{below, roots_in};
use crate::message::Cause;
use crate::text::{escape, Escaped};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const MOST_BYTES: u64 = 64 << 20;
const TAB: usize = 8;

#[derive(Default)]
pub struct SourceFinder {
    /// Pairs of the folder in which something was built, and where that is here.
    pub prefixes: Vec<(PathBuf, PathBuf)>,
    pub sysroots: Vec<PathBuf>,
}

pub struct SourceText {
    /// Safe to print.
    pub lines: Vec<String>,
    /// In seconds since 1970.
    pub modified: i64,
}

/// Compilers end a line at LF, CRLF and CR alike.
fn lines_of(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let expanded = |line: &str| {
        let cells = line.split('\t').map(|cell| escape(cell.as_bytes()));
        cells
            .reduce(|line, cell| line.clone() + &" ".repeat(TAB - line.chars().count() % TAB) + &cell)
            .unwrap_or_default()
    };
    text.split(['\n', '\r'])
        .map(|line| expanded(&line.trim_end().chars().take(400).collect::<String>()))
        .collect()
}

impl SourceFinder {
    /// The error has its remedy. A path that is not trusted is looked for only in the user's folders.
    pub fn read(&self, path: &Path, is_trusted: bool) -> Result<SourceText, String> {
        let moved = self.prefixes.iter().filter_map(|(old, new)| {
            let rest = path.strip_prefix(old).ok()?;
            if is_trusted {
                Some(new.join(rest))
            } else {
                below(new, rest.as_os_str().as_bytes())
            }
        });
        let mut places: Vec<PathBuf> = moved.chain(is_trusted.then(|| path.to_owned())).collect();
        let roots = self.sysroots.iter().flat_map(|sysroot| roots_in(sysroot));
        places.extend(roots.filter_map(|root| below(&root, path.as_os_str().as_bytes())));
        let place = places.iter().find(|place| place.exists()).or(places.first()).ok_or_else(|| {
            format!(
                "the board's program names {}, which is read only below --source-prefix OLD=NEW",
                Escaped::path(path)
            )
        })?;
        let read = || {
            let (file, mut bytes) = (open_regular(place)?, Vec::new());
            let metadata = file.metadata()?;
            if metadata.len() > MOST_BYTES {
                return Err(std::io::Error::other("it is larger than 64 MiB"));
            }
            file.take(MOST_BYTES).read_to_end(&mut bytes)?;
            Ok(SourceText { lines: lines_of(&bytes), modified: metadata.mtime() })
        };
        read().map_err(|error| {
            format!(
                "cannot read {}: {}; if it was built elsewhere, use --source-prefix OLD=NEW",
                Escaped::path(place),
                Cause(&error)
            )
        })
    }
}

#[test]
fn a_boards_path_stays_in_the_users_folders() {
    let scratch = crate::testing::Scratch::new();
    let (private, sources) = (scratch.path().join("private"), scratch.path().join("sources"));
    std::fs::create_dir(&sources).and_then(|()| std::fs::write(&private, "x")).unwrap();
    std::fs::write(sources.join("app.c"), "y").unwrap();
    let finder = SourceFinder { prefixes: vec![("/build".into(), sources)], sysroots: Vec::new() };
    let is_read = |is_trusted| {
        [&private, Path::new("/build/../private"), Path::new("/build/app.c")]
            .map(|path| finder.read(path, is_trusted).is_ok())
    };
    assert_eq!((is_read(true), is_read(false)), ([true; 3], [false, false, true]));
}

#[test]
fn lines_are_counted_as_a_compiler_counts_them() {
    assert_eq!(
        lines_of(b"\xef\xbb\xbfa\r\n\tb\tc \rd\x1b\xe9\n"),
        ["a", "        b       c", "d\\x1b\u{fffd}", ""]
    );
}
