//! A target's mappings and memory. No record tells of a change, so they are read again when one shows.

use super::records::Records;
use crate::capture::procfs::{self, Stat, Usage};
use crate::capture::waiting;
use crate::event::{Body, Mmap};
use crate::files::read_small;
use crate::sys::{self, SECOND};
use crate::text::lines;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// A change of size leads to a new reading, as long as that takes under this part of the time.
const MOST_READING: u64 = 200;
/// A library may be replaced by one of the same size.
const LONGEST_TRUSTED: u64 = 2 * SECOND;

#[derive(Default)]
pub struct AddressSpace {
    /// It reads nothing once the process has executed another program.
    memory: Option<File>,
    /// The mappings that may be read, and whether each holds code.
    readable: Vec<(Range<u64>, bool)>,
    /// The lines of the code's mappings, as they were written.
    code: Vec<u8>,
    usage: Usage,
    /// When it was read, and how long that took.
    read_at: u64,
    cost: u64,
}

impl AddressSpace {
    /// Reads it again if `usage` shows that it may have changed.
    pub fn refresh(&mut self, (pid, tid): (i32, i32), usage: &Usage, records: &mut Records) {
        let age = records.time.saturating_sub(self.read_at);
        let is_new_program = usage.program != self.usage.program;
        let may_have_changed = usage.size != self.usage.size || age > LONGEST_TRUSTED;
        if is_new_program || may_have_changed && age > MOST_READING * self.cost {
            self.read((pid, tid), records);
        }
    }

    /// Fills `buffer` from a stopped thread's stack, and reads the mappings again if the thread shows that they
    /// have changed. Returns how many bytes it got.
    pub fn copy_stack(
        &mut self,
        ids: (i32, i32),
        [pc, sp]: [u64; 2],
        buffer: &mut [u8],
        records: &mut Records,
    ) -> usize {
        let (bytes, is_in_code) = (self.copy(sp, buffer), self.mapping(pc).is_some_and(|mapping| mapping.1));
        // Code may run where none is mapped, such as a page of the kernel's helpers.
        if bytes != 0 && (is_in_code || records.time.saturating_sub(self.read_at) < 10 * self.cost) {
            return bytes;
        }
        self.read(ids, records);
        self.copy(sp, buffer)
    }

    fn read(&mut self, (pid, tid): (i32, i32), records: &mut Records) {
        let started = sys::now();
        let Some(stat) = Stat::read(pid, tid) else { return };
        let is_alive = self.readable.first().is_some_and(|first| self.copy(first.0.start, &mut [0]) != 0);
        if !is_alive || stat.usage.program != self.usage.program {
            if self.read_at != 0 && tid == pid {
                records.write(Body::Comm {
                    pid: pid as u32,
                    tid: pid as u32,
                    name: &stat.comm,
                    is_exec: true,
                });
            }
            (self.memory, self.code) = (File::open(format!("/proc/{tid}/mem")).ok(), Vec::new());
        }
        let (maps, mut code) = (read_small(&format!("/proc/{tid}/maps")), Vec::new());
        self.readable.clear();
        for line in lines(&maps) {
            let is_code = procfs::parse_code_mapping(line).is_some();
            self.readable.extend(waiting::readable_range(line).map(|range| (range, is_code)));
            if is_code {
                code.extend_from_slice(line);
                code.push(b'\n');
            }
        }
        if code != self.code {
            for map in lines(&code).filter_map(procfs::parse_code_mapping) {
                records.write(Body::Mmap(Mmap { pid: pid as u32, tid: pid as u32, ..map }));
            }
        }
        (self.code, self.usage, self.read_at, self.cost) =
            (code, stat.usage, records.time, sys::now() - started);
    }

    fn mapping(&self, address: u64) -> Option<&(Range<u64>, bool)> {
        self.readable.iter().find(|mapping| mapping.0.contains(&address))
    }

    /// Fills `buffer` as far as the mapping goes. Returns how far that is.
    pub fn copy(&self, address: u64, buffer: &mut [u8]) -> usize {
        let size =
            self.mapping(address).map_or(0, |mapping| mapping.0.end - address).min(buffer.len() as u64);
        let memory = self.memory.as_ref().filter(|_| size != 0);
        memory.and_then(|memory| memory.read_at(&mut buffer[..size as usize], address).ok()).unwrap_or(0)
    }
}
