//! Finds the place for a new ring, so that it destroys neither a stranger's data nor the evidence of the
//! last boot.

use super::{Keep, Ring};
use crate::format::blocks::{Label, Source, LABEL_BYTES, TIME_UNIT};
use crate::message::{Cause, Result};
use crate::sys::{self, memory, SECOND};
use crate::text::Escaped;
use crate::transport::{open_device, Destination, Existing, Output};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::Path;
use std::rc::Rc;

/// File systems, partition tables and volume managers all leave a mark within this much of the start.
const MARKED_BYTES: u64 = 1 << 20;

/// A ring's label, and whether it holds a chunk.
fn recorded(file: &File, offset: u64) -> io::Result<Option<(Label, bool)>> {
    let file = file.try_clone()?;
    let source: Source = Rc::new(move |buffer: &mut [u8], offset| file.read_at(buffer, offset));
    let Some(label) = Label::read(&source, offset)? else { return Ok(None) };
    Ok(Some((label, label.has_chunks(source, offset)?)))
}

/// Whether a new run should take the place of the newer ring, and not of the older.
fn spares_older(newer: Option<(Label, bool)>, older: Option<(Label, bool)>, boot: u32, name: &str) -> bool {
    match (newer, older) {
        (Some((_, false)), _) => true,
        (Some((newer, true)), Some((older, true))) if newer.boot == boot && older.boot != boot => {
            note!("replacing this boot's ring in {name}, so that {name}.old keeps the last boot's");
            true
        }
        _ => false,
    }
}

/// Erased flash reads as ones.
fn is_blank(device: &File, start: u64, length: u64) -> io::Result<bool> {
    let mut page = vec![0; LABEL_BYTES as usize];
    for offset in (0..length / LABEL_BYTES).map(|page| start + page * LABEL_BYTES) {
        device.read_exact_at(&mut page, offset)?;
        if !matches!(page[0], 0 | 0xff) || page.iter().any(|&byte| byte != page[0]) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Fills in where the rings lie, and returns the offset of the new one.
pub(super) fn choose_half(mut device: &File, name: &str, keep: &Keep, label: &mut Label) -> io::Result<u64> {
    let half = device.seek(SeekFrom::End(0))? / 2 / LABEL_BYTES * LABEL_BYTES;
    if keep.bytes > half {
        let (wanted, most) = (keep.bytes >> 10, half >> 10);
        return Err(io::Error::other(format!(
            "it must hold two rings of {wanted} KiB, this boot's and the last\nUse --keep {most}K or less."
        )));
    }
    let [first, second] = [recorded(device, 0)?, recorded(device, half)?];
    let is_ours = first.or(second).is_some_and(|(label, _)| label.second_half == half);
    let may_be_used = is_ours
        || keep.is_forced
        || is_blank(device, 0, keep.bytes.max(MARKED_BYTES).min(half))?
            && is_blank(device, half, keep.bytes)?;
    if !may_be_used {
        return Err(io::Error::other(
            "it holds something other than a ring of eprof's\nCheck the name. --force overwrites what is there.",
        ));
    }
    let generation = |ring: Option<(Label, bool)>| ring.map_or(0, |(label, _)| label.generation);
    (label.second_half, label.generation) =
        (half, generation(first).max(generation(second)).saturating_add(1));
    let is_second_newer = generation(second) > generation(first);
    let (newer, older) = if is_second_newer { (second, first) } else { (first, second) };
    Ok(if is_ours && is_second_newer == spares_older(newer, older, label.boot, name) { half } else { 0 })
}

fn create_file(path: &Path, name: &str, keep: &Keep, boot: u32) -> Result<File> {
    let destination = Destination::File(path.to_owned());
    destination.check(Existing::KeepAsOld)?;
    let open = |path: &Path| path.is_file().then(|| File::open(path).ok())?;
    if open(path).is_some_and(|file| !sys::machine::lock(&file)) {
        return Err(failure!("another eprof records to {name}; stop that first, or choose another name"));
    }
    if !path.exists() && path.parent() == Some("/dev".as_ref()) {
        return Err(failure!("there is no device {name}; is its driver loaded?"));
    }
    let ring_in = |path: &Path| recorded(&open(path)?, 0).ok()?;
    let mut old = path.as_os_str().to_owned();
    old.push(".old");
    if spares_older(ring_in(path), ring_in(old.as_ref()), boot, name) {
        std::fs::remove_file(path).map_err(|error| failure!("cannot replace {name}: {}", Cause(&error)))?;
    }
    Output::open(&destination, Existing::KeepAsOld, keep.syncs)?
        .into_own_file()
        .inspect(|file| _ = sys::machine::lock(file))
}

impl Ring {
    #[inline(never)]
    pub fn open(path: &Path, keep: Keep, boot: u32) -> Result<Ring> {
        let name = Escaped::path(path).to_string();
        let explain = |error: io::Error| failure!("cannot keep a ring in {name}: {}", Cause(&error));
        let kind = std::fs::metadata(path).map(|found| found.file_type());
        let is_device = kind.as_ref().is_ok_and(FileTypeExt::is_block_device);
        if !is_device && kind.is_ok_and(|kind| !kind.is_file() && !kind.is_dir()) {
            return Err(usage!(
                "--keep needs a file or a block device, and {name} is neither; -z compresses a stream"
            ));
        }
        let mut label = Label {
            // No clock need be set, so both count.
            run: boot ^ (sys::now() ^ sys::wall_clock() >> 16) as u32,
            boot,
            // A block ends with the first status after its time.
            kept_time: match keep.time {
                0 => u32::MAX,
                time => ((time + keep.block_time() + SECOND) / TIME_UNIT) as u32,
            },
            size: keep.bytes - LABEL_BYTES,
            ..Label::default()
        };
        let file = if is_device {
            open_device(path).map_err(explain)?
        } else {
            create_file(path, &name, &keep, boot)?
        };
        let base =
            if is_device { choose_half(&file, &name, &keep, &mut label).map_err(explain)? } else { 0 };
        let is_in_memory = !is_device && sys::machine::is_in_memory(&file);
        let kib = keep.bytes >> 10;
        if is_in_memory && keep.bytes > memory::budget() as u64 {
            return Err(failure!(
                "{name} is in memory, and {kib} KiB would take {}\nLower --keep.",
                memory::too_much()
            ));
        }
        // Even a ring that cannot start must be known as empty, so that the next start spares the older one.
        file.write_all_at(&label.encode(), base).map_err(explain)?;
        if !is_device && sys::machine::reserve(&file, keep.bytes).is_err() {
            let _ = file.set_len(LABEL_BYTES);
            return Err(failure!("cannot keep a ring in {name}: there is no room for {kib} KiB\nLower --keep; the last ring and each snapshot take as much again."));
        }
        let (head, used, pass_began) = (0.into(), 0.into(), sys::now().into());
        Ok(Ring { file, name, is_device, is_in_memory, keep, label, base, head, used, pass_began })
    }
}
