//! Opening and reading files whose names came from outside.

use super::reopen::Reopening;
use crate::message::{Cause, Result};
use crate::symbols::elf::Elf;
use crate::text::Escaped;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Opens nothing but a regular file: merely opening a device can start a watchdog, and a FIFO blocks.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let regular = |metadata: fs::Metadata| match metadata.is_file() {
        true => Ok(()),
        false => {
            Err(io::Error::from_raw_os_error(if metadata.is_dir() { libc::EISDIR } else { libc::ENODEV }))
        }
    };
    regular(fs::metadata(path)?)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    regular(file.metadata()?)?;
    Ok(file)
}

/// Says why a file could not be read, unless it is absent or forbidden: callers expect those, and have
/// their own words for them.
#[inline(never)]
pub fn note_failure(path: &Path, error: &io::Error) {
    let (path, cause) = (Escaped::path(path), Cause(error));
    match error.raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE) => {
            note_once!("names will be missing: cannot open {path}: {cause}; raise `ulimit -n`")
        }
        Some(libc::ENOMEM | libc::EIO | libc::ESTALE | libc::EOVERFLOW | libc::EUCLEAN | libc::EBADMSG) => {
            note_once!("names may be missing: cannot read {path}: {cause}; -vv lists further files")
        }
        _ => {}
    }
    debug!("cannot read {path}: {cause}");
}

/// The name of a compressed module, as its plain name and the rest.
pub fn split_compressed_module(name: &[u8]) -> Option<(&[u8], &[u8])> {
    let (plain, extension) = name.split_at(memchr::memrchr(b'.', name)?);
    (plain.ends_with(b".ko") && matches!(extension, b".gz" | b".xz" | b".zst")).then_some((plain, extension))
}

fn parse_elf(file: File, path: &Path) -> Option<Elf> {
    #[cfg(feature = "pc")]
    if let Some((_, extension)) = split_compressed_module(path.as_os_str().as_encoded_bytes()) {
        return Elf::unpacked(file, extension);
    }
    Reopening::elf(file, path, None)
}

/// `None` for a file that cannot be read, or is no ELF file.
pub(super) fn try_elf(path: &Path) -> Option<Elf> {
    let file = open_regular(path).inspect_err(|error| note_failure(path, error)).ok()?;
    parse_elf(file, path)
}

/// Opens an ELF file that the user named.
pub fn open_elf(path: &Path) -> Result<Elf> {
    let name = Escaped::path(path);
    let file = open_regular(path).map_err(|error| failure!("cannot open {name}: {}", Cause(&error)))?;
    if cfg!(all(feature = "tracing", not(feature = "pc")))
        && split_compressed_module(path.as_os_str().as_encoded_bytes()).is_some()
    {
        return Err(failure!(
            "{name} is compressed, and only the PC's build of eprof unpacks it\nUnpack it, or give the loaded module's name."
        ));
    }
    parse_elf(file, path).ok_or_else(|| failure!("{name} is not an ELF file"))
}

/// Where a link in `/proc` leads; empty if it cannot be read.
pub fn link_target(path: &str) -> Vec<u8> {
    std::fs::read_link(path).unwrap_or_default().into_os_string().into_encoded_bytes()
}

/// The start of a file in `/proc` or `/sys`; empty if it cannot be read.
pub fn read_small(path: &str) -> Vec<u8> {
    let (mut bytes, mut piece) = (Vec::new(), [0; 1024]);
    let Ok(mut file) = File::open(path).inspect_err(|error| note_failure(path.as_ref(), error)) else {
        return bytes;
    };
    while bytes.len() < 1 << 20 {
        match file.read(&mut piece) {
            Ok(count @ 1..) => bytes.extend_from_slice(&piece[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) => break,
            Err(error) => {
                note_failure(path.as_ref(), &error);
                break;
            }
        }
    }
    bytes
}

/// Streams runs of whole lines through a fixed buffer. Lines end at LF, or at CR in a file that has no
/// LF, which then becomes one; a line that outgrows the buffer is skipped. If `each` stops it by
/// returning false, the result is what was read beyond that run.
pub fn for_each_run_of_lines(
    input: &mut dyn Read,
    each: &mut dyn FnMut(&[u8]) -> bool,
) -> io::Result<Option<Vec<u8>>> {
    let mut buffer = [0; 8192];
    let (mut held, mut skipping, mut newline) = (0, false, None);
    loop {
        let filled = match input.read(&mut buffer[held..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => held + read?,
        };
        let (at_end, is_full, text) = (filled == held, filled == buffer.len(), &mut buffer[..filled]);
        newline = newline.or_else(|| memchr::memchr(b'\n', text).map(|_| b'\n'));
        if newline.is_none() && (at_end || is_full) {
            newline = memchr::memchr(b'\r', text).map(|_| b'\r');
        }
        if newline == Some(b'\r') {
            text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        let end = if at_end { filled } else { memchr::memrchr(b'\n', text).map_or(0, |last| last + 1) };
        if end > 0 {
            let skipped = std::mem::take(&mut skipping)
                .then(|| memchr::memchr(b'\n', text).map_or(end, |last| last + 1));
            if !each(&text[skipped.unwrap_or(0)..end]) {
                return Ok(Some(text[end..].to_vec()));
            }
        }
        if at_end {
            return Ok(None);
        }
        skipping |= is_full && end == 0;
        held = if skipping { 0 } else { filled - end };
        buffer.copy_within(filled - held..filled, 0);
    }
}

/// The same line by line, without the line ends.
pub fn for_each_line(input: &mut dyn Read, each: &mut dyn FnMut(&[u8]) -> bool) -> io::Result<()> {
    let mut split = |mut run: &[u8]| {
        while !run.is_empty() {
            let (line, rest) = run.split_at(memchr::memchr(b'\n', run).unwrap_or(run.len()));
            if !each(line) {
                return false;
            }
            run = rest.get(1..).unwrap_or(b"");
        }
        true
    };
    for_each_run_of_lines(input, &mut split).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<String> {
        let mut lines = Vec::new();
        let mut keep = |line: &[u8]| {
            lines.push(String::from_utf8_lossy(line).into_owned());
            true
        };
        for_each_line(&mut text.as_bytes(), &mut keep).unwrap();
        lines
    }

    #[test]
    fn lines_survive_the_buffers_end() {
        let expected: Vec<String> = (0..5000).map(|n| format!("line {n}")).collect();
        assert_eq!(lines(&expected.join("\n")), expected);
        assert_eq!(lines(&expected.join("\r")), expected);
        assert_eq!(lines(&format!("a\n{}\nb\n", "x".repeat(20_000))), ["a", "b"]);
    }

    #[test]
    fn opens_no_device_or_folder() {
        assert!(open_regular(Path::new("/dev/zero")).is_err());
        assert!(open_regular(Path::new("/")).is_err());
    }
}
