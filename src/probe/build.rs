//! Ties a definition to the build that it was resolved against. In any other, its offsets would give
//! wrong values or corrupt the code.

use super::definition::{Definition, Point};
use super::spec::checked_words;
use super::target;
use crate::files::{open_elf, read_small};
use crate::message::Result;
use crate::symbols::elf::{build_id_in_notes, Elf};
use crate::sys;
use crate::text::{find, hex};
use object::elf;

/// The kernel ignores a line from its `#` on.
const MARK: &str = " # build ";

/// The build ID, or else a hash of what is loaded, which `strip` leaves alone.
pub(super) fn identity(file: &Elf) -> String {
    let id = file.build_id();
    if !id.is_empty() {
        return hex(&id);
    }
    let (header, entry) = if file.is_64 { (64, 56) } else { (52, 32) };
    let headers_end = header + entry * file.segments.len() as u64;
    let mut hash = 0xcbf2_9ce4_8422_2325u64;
    for segment in file.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD) {
        let (mut at, end) =
            (segment.offset.max(headers_end), segment.offset.saturating_add(segment.file_size));
        while let Some(piece) = file.read(at, end.saturating_sub(at).min(64 << 10)).filter(|p| !p.is_empty())
        {
            at += piece.len() as u64;
            hash =
                piece.iter().fold(hash, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        }
    }
    format!("fnv-{hash:016x}")
}

/// Of the running kernel, or of one of its modules.
pub(super) fn running(module: &str) -> Result<String> {
    let path = match module {
        "" => "/sys/kernel/notes".into(),
        _ => format!("/sys/module/{module}/notes/.note.gnu.build-id"),
    };
    build_id_in_notes(&read_small(&path), sys::ENDIAN).map(hex).ok_or_else(|| match module {
        _ if std::fs::metadata("/sys/kernel").is_err() => {
            failure!("cannot read {path}: sysfs is not mounted; run `mount -t sysfs none /sys`")
        }
        "" => failure!("cannot tell which kernel is running: {path} has no build ID"),
        _ => failure!("the module {module} is not loaded, or has no build ID in {path}"),
    })
}

/// Refuses unless what `point` names on this machine is the build `expected`.
pub fn check(point: &Point, expected: &str) -> Result<()> {
    let (what, found) = match point {
        Point::File { path, .. } => {
            let file = open_elf(path.as_ref())?;
            target::check_machine(path, file.arch, target::kernel_abi())?;
            (&path[..], identity(&file))
        }
        Point::Kernel { module, .. } if module.is_empty() => ("the running kernel", running("")?),
        Point::Kernel { module, .. } => (&module[..], running(module)?),
    };
    if found != expected {
        return Err(failure!(
            "the probe was made for another build: {what} is {found}, not {expected}; \
             resolve it against the file that this one was made from"
        ));
    }
    Ok(())
}

/// A line of `eprof probe -D`.
pub fn portable(definition: &Definition, build: &str) -> String {
    format!("{definition}{MARK}{build}\n")
}

/// Reads such a line, if it was made for what is on this machine.
pub fn load(line: &str) -> Result<Definition> {
    let unmarked = || failure!("it names no build: make it with `eprof probe -D`");
    let (text, build) = line.split_at(find(line.as_bytes(), MARK.as_bytes()).ok_or_else(unmarked)?);
    let (words, build) = (checked_words(text)?, checked_words(&build[MARK.len()..])?);
    // Before the arguments, whose registers mean nothing if this is the wrong board.
    if let Some(point) = words.get(1).and_then(|point| Point::parse(point)) {
        check(&point, build.first().ok_or_else(unmarked)?)?;
    }
    Definition::parse(&words, target::regs_of(target::kernel_abi())?)
}
