//! Names for anonymous code, from the `/tmp/perf-PID.map` that a JIT writes.

use super::dso::UNMAPPED;
use super::{DsoId, Gap, Kind, Model, NameId, News};
use crate::files::{for_each_line, live};
use crate::symbols::{AddressMap, MOST_SYMBOLS};
use crate::text::parse_number;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

pub struct Jit {
    pub dso: DsoId,
    pid: u32,
    /// How much of the file has been read, in whole lines.
    position: u64,
    /// Later lines win.
    functions: AddressMap<NameId>,
}

impl Jit {
    pub fn renumber_names(&mut self, renumber: &mut dyn FnMut(&mut NameId)) {
        for &(mut function) in std::mem::take(&mut self.functions).spans() {
            renumber(&mut function.value);
            self.functions.insert(function.start, function.end, function.value);
        }
    }
}

/// `START SIZE name`, in hexadecimal with or without `0x`.
fn parse_line(line: &[u8]) -> Option<(Range<u64>, &[u8])> {
    let mut rest = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii();
    let mut number = || {
        let (digits, after) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace)?);
        rest = after.trim_ascii_start();
        parse_number(digits.strip_prefix(b"0x").unwrap_or(digits), 16)
    };
    let (start, size) = (number()?, number()?);
    (size != 0).then_some((start..start.checked_add(size)?, rest))
}

impl Model {
    pub(super) fn jit_of(&mut self, pid: u32) -> DsoId {
        match self.processes.jit(pid) {
            None => UNMAPPED,
            Some(&mut Some(dso)) => dso,
            Some(None) => {
                let (path, label) = (format!("/tmp/perf-{pid}.map"), format!("[JIT] tid {pid}"));
                let dso = self.add_dso(Kind::Jit(pid), path.as_bytes(), label.as_bytes());
                self.processes.jit(pid).map(|slot| *slot.insert(dso)).unwrap_or(dso)
            }
        }
    }

    pub(super) fn load_jit(&mut self, dso: DsoId, pid: u32) {
        // For a recording of ours the board has looked already, and this machine's map may be another process's.
        let local_root = self.local_root().filter(|_| !self.is_ours || self.dso(dso).gap == Gap::LeftOut);
        let file = (!self.is_live)
            .then(|| self.finder.open_plain(self.names.get(self.dso(dso).path), local_root.as_ref()))
            .flatten();
        if self.dso(dso).gap != Gap::BetweenSymbols {
            self.dsos[dso as usize].gap = Gap::NoJitMap;
        }
        let mut jit = Jit { dso, pid, position: 0, functions: AddressMap::default() };
        self.read_jit_map(&mut jit, file);
        self.jits.push(jit);
    }

    pub(super) fn jit_function(&self, dso: DsoId, address: u64) -> Option<(Range<u64>, NameId)> {
        let function = self.jits.iter().rev().find(|jit| jit.dso == dso)?.functions.find(address)?;
        Some((function.start..function.end, function.value))
    }

    pub(super) fn refresh_jits(&mut self) {
        let mut jits = std::mem::take(&mut self.jits);
        jits.retain(|jit| self.processes.jit(jit.pid).is_some_and(|dso| *dso == Some(jit.dso)));
        jits.iter_mut().for_each(|jit| _ = self.read_jit_map(jit, None));
        self.jits = jits;
    }

    /// Reads the lines that are new. A running process's map is opened each time, so that it is never held.
    fn read_jit_map(&mut self, jit: &mut Jit, file: Option<File>) -> Option<()> {
        const MOST_BYTES: u64 = 1 << 30;
        let mut file = if self.is_live { live::open_jit_map(jit.pid) } else { file }?;
        let size = file.metadata().ok()?.len().min(MOST_BYTES);
        let fresh = size.checked_sub(jit.position).filter(|&fresh| fresh > 0)?;
        file.seek(SeekFrom::Start(jit.position)).ok()?;
        if std::mem::replace(&mut self.dsos[jit.dso as usize].gap, Gap::BetweenSymbols) != Gap::BetweenSymbols
        {
            verbose!("JIT symbols: {}", crate::text::Escaped(self.names.get(self.dso(jit.dso).path)));
            self.tell(News::File(jit.dso));
        }
        let mut add = |line: &[u8]| {
            let end = jit.position + line.len() as u64 + 1;
            // The JIT may be in the middle of its last line.
            if end > size && self.is_live {
                return false;
            }
            jit.position = end;
            if let Some((addresses, name)) = parse_line(line) {
                jit.functions.insert(addresses.start, addresses.end, self.names.intern(name));
                if self.is_live {
                    self.growth.bytes += super::garbage::JIT_FUNCTION_BYTES;
                    self.forget_functions(jit.dso, addresses);
                }
            }
            let has_room = crate::sys::memory::has_room(0) || jit.position < 64 << 10;
            if !has_room {
                note_once!("JIT code will lack names: they would take over half of the available memory");
            }
            has_room && jit.functions.count() < MOST_SYMBOLS
        };
        for_each_line(&mut file.take(fresh), &mut add).ok()
    }
}
