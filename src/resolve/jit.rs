//! Names for anonymous code, from the `/tmp/perf-PID.map` that a JIT writes.

use crate::event::DsoId;
use crate::files::for_each_line;
use crate::hash::Interner;
use crate::machine::{Machine, Unnamed};
use crate::message::Cause;
use crate::symbols::{AddressMap, MOST_SYMBOLS};
use crate::sys::memory;
use crate::text::{parse_number, Escaped};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

const MOST_MAP_BYTES: u64 = 1 << 30;
/// This much of a map is read whatever the memory budget says.
const SMALL_MAP_BYTES: u64 = 64 << 10;
/// Fewer names than this, of functions that were replaced, are not worth freeing.
const FEW_NAMES: usize = 1024;

#[derive(Default)]
pub struct JitMap {
    /// How much of the file has been read, in whole lines.
    position: u64,
    /// Later lines win.
    functions: AddressMap<u32>,
    names: Interner<u8>,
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

impl JitMap {
    pub fn function(&self, address: u64) -> Option<(Range<u64>, &[u8])> {
        self.functions
            .find(address)
            .map(|function| (function.start..function.end, self.names.get(function.value)))
    }

    #[inline(never)]
    pub fn read_new_lines(&mut self, machine: &mut Machine, dso: DsoId, file: Option<File>) {
        let (Some(mut file), is_live) = (file, machine.is_live()) else { return };
        let size = file.metadata().map_or(0, |file| file.len().min(MOST_MAP_BYTES));
        let (start, path) = (self.position, machine.dsos[dso].path);
        if size <= start {
            return;
        }
        if std::mem::replace(&mut machine.dsos[dso].unnamed, Unnamed::BetweenSymbols)
            != Unnamed::BetweenSymbols
        {
            verbose!("JIT symbols: {}", Escaped(machine.names.get(path)));
            machine.mark_described(dso);
        }
        let mut add = |line: &[u8]| {
            let end = self.position + line.len() as u64 + 1;
            // The JIT may be in the middle of its last line.
            if end > size && is_live {
                return false;
            }
            self.position = end;
            if let Some((addresses, name)) = parse_line(line) {
                self.add(addresses.clone(), name);
                if is_live {
                    machine.frames.forget_functions(dso, addresses);
                    machine.frames.forget_any_address(dso);
                }
            }
            let has_room = self.position < SMALL_MAP_BYTES || memory::has_room(0);
            if !has_room {
                note_once!("JIT code will lack names: they would take {}", memory::too_much());
            }
            has_room && self.functions.count() < MOST_SYMBOLS
        };
        let read = file
            .seek(SeekFrom::Start(start))
            .and_then(|_| for_each_line(&mut file.take(size - start), &mut add));
        if let Err(error) = read {
            note_once!(
                "JIT code will lack names: cannot read {}: {}",
                Escaped(machine.names.get(path)),
                Cause(&error)
            );
        }
    }

    fn add(&mut self, addresses: Range<u64>, name: &[u8]) {
        self.functions.insert(addresses.start, addresses.end, self.names.intern(name));
        if self.names.count() > FEW_NAMES + 2 * self.functions.count() {
            let old = std::mem::replace(self, JitMap { position: self.position, ..JitMap::default() });
            old.functions.spans().for_each(|span| self.add(span.start..span.end, old.names.get(span.value)));
        }
    }
}

#[test]
fn the_names_of_replaced_functions_are_freed() {
    let mut map = JitMap::default();
    (0..20_000).for_each(|n| map.add(n % 10 * 16..n % 10 * 16 + 16, format!("compiled{n}").as_bytes()));
    assert_eq!(map.function(3 * 16 + 5), Some((48..64, &b"compiled19993"[..])));
    assert!(map.names.count() < 2 * FEW_NAMES);
}
