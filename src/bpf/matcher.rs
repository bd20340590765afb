//! A filter inside the binary, with which eprof can try BPF on a board that has no object file.

use super::object::Object;
use super::Filter;
use crate::arch::Writer;
use crate::message::Result;
use crate::sys::ENDIAN;
use crate::text::find;

const NAME: &str = "matcher.o";

fn bytes() -> Vec<u8> {
    prebuilt!("matcher.o")
}

/// Filters `probe`, which is written as a filter's section is. A hit is kept if the error flag and the
/// three arguments are `wanted`. Arguments that the probe lacks, or that cannot be read, are 0.
pub fn keep_only(probe: &str, wanted: [i64; 4]) -> Result<Vec<Filter>> {
    let mut object = Object::from_bytes(NAME, bytes())?;
    object.programs[0].section = probe.into();
    let mut value = Vec::new();
    for number in wanted {
        Writer::new(&mut value, ENDIAN).u64(number as u64);
    }
    Filter::install(object, None, &|loaded| loaded.set("wanted", 0, &value))
}

/// Runs the checker, and nothing else, on the filter. With `spoiled`, its program `matches` finds its
/// symbol `wanted` in the section `.bss`, which the checker must refuse.
pub fn check(spoiled: bool) -> Result<()> {
    let mut bytes = bytes();
    if let Some(at) = find(&bytes, b"maps\0").filter(|_| spoiled) {
        bytes[at..at + 4].copy_from_slice(b".bss");
    }
    Object::from_bytes(NAME, bytes).map(drop)
}
