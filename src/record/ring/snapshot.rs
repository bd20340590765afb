//! Copies a ring to a file of its own, a step at a time, while the recording goes on.

use super::Ring;
use crate::format::blocks::Label;
use crate::message::{Cause, Result};
use crate::text::{parse_number, Escaped};
use crate::transport::{Destination, Existing, Output};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// More than the recorder writes between two steps, so that the copy stays ahead of it.
const STEP_BYTES: u64 = 256 << 10;
const PIECE_BYTES: u64 = 16 << 10;
const INFIX: &str = ".snapshot-";

struct Copy {
    output: Output,
    number: u64,
    /// What is left of the ring, from the oldest byte on.
    parts: [Range<u64>; 2],
}

pub struct Snapshots {
    /// Their names are this, [`INFIX`] and a number that only grows, since a board's date may not.
    stem: PathBuf,
    most: u64,
    copy: Option<Copy>,
}

impl Snapshots {
    pub fn new(stem: PathBuf, most: u64) -> Snapshots {
        Snapshots { stem, most, copy: None }
    }

    pub fn check_writable(&self) -> Result<()> {
        Destination::File(self.path(1)).check(Existing::OverwritePrivately)
    }

    pub fn is_copying(&self) -> bool {
        self.copy.is_some()
    }

    fn path(&self, number: u64) -> PathBuf {
        let mut path = self.stem.clone().into_os_string();
        path.push(format!("{INFIX}{number}"));
        path.into()
    }

    fn numbers(&self) -> Vec<u64> {
        let path = self.path(0);
        let name = crate::text::base_name(path.as_os_str().as_bytes());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let entries = std::fs::read_dir(folder).into_iter().flatten().map_while(io::Result::ok);
        let number = |entry: std::fs::DirEntry| {
            parse_number(entry.file_name().as_bytes().strip_prefix(&name[..name.len() - 1])?, 10)
        };
        entries.filter_map(number).collect()
    }

    /// A snapshot that fails costs only itself.
    pub fn begin(&mut self, ring: &Ring, reason: &str) {
        let number = self.numbers().into_iter().max().unwrap_or(0).saturating_add(1);
        let mut output = match Output::open(&Destination::File(self.path(number)), Existing::KeepAsOld, true)
        {
            Ok(output) => output,
            Err(error) => return note!("no snapshot for {reason}: {error}"),
        };
        note!("writing {} for {reason}", output.name);
        let label = Label { is_snapshot: true, second_half: 0, ..ring.label };
        let written = match output.safe_size().is_some_and(|safe| safe < ring.used.get()) {
            true => Err(io::Error::other("it is in memory, and too little of that is left")),
            false => output.write_all(&label.encode()),
        };
        self.copy =
            Some(Copy { output, number, parts: [ring.head.get()..ring.used.get(), 0..ring.head.get()] });
        self.conclude(written.map(|()| false));
    }

    pub fn step(&mut self, ring: &Ring) {
        if let Some(copy) = &mut self.copy {
            let outcome = copy.step(ring);
            self.conclude(outcome);
        }
    }

    fn conclude(&mut self, is_done: io::Result<bool>) {
        let Some(Copy { output, number, .. }) = self.copy.take_if(|_| !matches!(is_done, Ok(false))) else {
            return;
        };
        let unwanted = match is_done {
            Ok(_) => {
                self.numbers().into_iter().filter(|&old| old.saturating_add(self.most) <= number).collect()
            }
            Err(error) => {
                note!("cannot write {}: {}; the recording goes on", output.name, Cause(&error));
                vec![number]
            }
        };
        for path in unwanted.into_iter().map(|number| self.path(number)) {
            if let Err(error) = std::fs::remove_file(&path) {
                note!("cannot remove {}: {}", Escaped::path(&path), Cause(&error));
            }
        }
    }
}

impl Copy {
    /// True when all is copied.
    fn step(&mut self, ring: &Ring) -> io::Result<bool> {
        let mut piece = Vec::new();
        for _ in 0..STEP_BYTES / PIECE_BYTES {
            let Some(part) = self.parts.iter_mut().find(|part| !part.is_empty()) else {
                return self.output.close().map(|()| true);
            };
            piece.resize((part.end - part.start).min(PIECE_BYTES) as usize, 0);
            ring.file.read_exact_at(&mut piece, ring.start() + part.start)?;
            self.output.write_all(&piece)?;
            part.start += piece.len() as u64;
        }
        Ok(false)
    }
}
