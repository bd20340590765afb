//! Which of a process's pages are in memory, by `/proc/PID/pagemap`. Reading it changes nothing.

use crate::sys::{self, ENDIAN};
use std::fs::File;
use std::os::unix::fs::FileExt;

/// So many entries are read at once.
const WINDOW: u64 = 64;

pub fn is_there() -> bool {
    std::fs::metadata("/proc/self/pagemap").is_ok()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Page {
    /// Or a file's, or shared memory.
    Absent,
    /// The page of zeros, or one that a fork has not copied yet.
    Shared,
    Own,
    /// The process has ended.
    Unknown,
}

pub trait Pages {
    fn page(&mut self, pid: u32, number: u64) -> Page;
}

pub struct Pagemap {
    pid: u32,
    file: Option<File>,
    /// The first page of the entries, and how many bytes of them were read.
    window: (u64, usize),
    entries: [u8; 8 * WINDOW as usize],
    tells_sharing: bool,
}

impl Pagemap {
    pub fn new() -> Pagemap {
        let tells_sharing = sys::machine::version() >= (4, 2);
        Pagemap {
            pid: 0,
            file: None,
            window: (u64::MAX, 0),
            entries: [0; 8 * WINDOW as usize],
            tells_sharing,
        }
    }

    fn open(&mut self, tid: i32, first: u64) {
        self.file = File::open(format!("/proc/{tid}/pagemap")).ok();
        self.read(first);
    }

    fn read(&mut self, first: u64) {
        let read = self.file.as_ref().and_then(|file| file.read_at(&mut self.entries, 8 * first).ok());
        self.window = (first, read.unwrap_or(0));
    }
}

impl Pages for Pagemap {
    fn page(&mut self, pid: u32, number: u64) -> Page {
        const PRESENT: u8 = 0x80;
        const SWAPPED: u8 = 0x40;
        const FILE: u8 = 0x20;
        const EXCLUSIVE: u8 = 1;
        let first = number / WINDOW * WINDOW;
        if std::mem::replace(&mut self.pid, pid) != pid {
            self.open(pid as i32, first);
            if let Some(tid) =
                (self.window.1 == 0).then(|| crate::capture::procfs::other_thread(pid as i32)).flatten()
            {
                self.open(tid, first);
            }
        } else if self.window.0 != first {
            self.read(first);
        }
        let entry = ENDIAN.u64(&self.entries[..self.window.1], 8 * (number - first) as usize);
        match entry.map(|entry| (entry >> 56) as u8) {
            None => Page::Unknown,
            Some(bits) if bits & FILE != 0 || bits & (PRESENT | SWAPPED) == 0 => Page::Absent,
            Some(bits) if bits & (SWAPPED | EXCLUSIVE) == 0 && self.tells_sharing => Page::Shared,
            Some(_) => Page::Own,
        }
    }
}
