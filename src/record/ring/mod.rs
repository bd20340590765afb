//! Writes chunks round and round a fixed room, so that the newest are kept.

mod place;
mod snapshot;
#[cfg(test)]
mod tests;

pub use snapshot::Snapshots;

use crate::format::blocks::{Label, LABEL_BYTES};
use crate::sys::{self, SECOND};
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

/// What `--keep` and its flags ask for.
#[derive(Clone, Copy, Default)]
pub struct Keep {
    /// The whole file's, or that of one ring on a device.
    pub bytes: u64,
    /// Zero unless a time was given.
    pub time: u64,
    pub syncs: bool,
    /// A device may hold anything.
    pub is_forced: bool,
}

impl Keep {
    /// The longest that a block lasts, which is also the most that a damaged one costs.
    pub fn block_time(&self) -> u64 {
        match self.time {
            0 => 30 * SECOND,
            time => (time / 4).min(30 * SECOND),
        }
    }
}

pub struct Ring {
    file: File,
    pub name: String,
    pub is_device: bool,
    pub is_in_memory: bool,
    keep: Keep,
    label: Label,
    /// Where the label lies in the file.
    base: u64,
    /// From behind the label: where the next write goes, and how far any has reached.
    head: Cell<u64>,
    used: Cell<u64>,
    pass_began: Cell<u64>,
}

impl Ring {
    pub fn run(&self) -> u32 {
        self.label.run
    }

    fn start(&self) -> u64 {
        self.base + LABEL_BYTES
    }

    /// A chunk of an earlier pass must not stay behind the last of this one.
    fn wrap(&self) -> io::Result<()> {
        let (head, now) = (self.head.replace(0), sys::now());
        self.file.write_all_at(&vec![0; (self.used.get() - head) as usize], self.start() + head)?;
        let pass = now - self.pass_began.replace(now);
        if pass < self.keep.time {
            note_once!(
                "{} holds only about {} s at this rate; give --keep a size, or lower -F",
                self.name,
                pass / SECOND
            );
        }
        Ok(())
    }
}

/// Each write is one or more whole chunks, and lies in one piece.
impl Write for &Ring {
    fn write(&mut self, chunks: &[u8]) -> io::Result<usize> {
        let length = chunks.len() as u64;
        if length > self.label.size / 2 {
            return Err(io::Error::other("--keep is too small for these events"));
        }
        if self.head.get() + length > self.label.size {
            self.wrap()?;
        }
        self.file.write_all_at(chunks, self.start() + self.head.get())?;
        self.head.set(self.head.get() + length);
        self.used.set(self.used.get().max(self.head.get()));
        Ok(chunks.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.keep.syncs {
            true => self.file.sync_data(),
            false => Ok(()),
        }
    }
}
