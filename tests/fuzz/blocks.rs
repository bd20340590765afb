//! Reads any bytes as a ring, as a stream of chunks, and as the payload of a chunk whose checksums hold.
#![no_main]
// eprof is a program and no library, so its lower layers are compiled in here, and mostly unused.
#![allow(dead_code, unused_imports, unused_macros, unexpected_cfgs)]

#[macro_use]
#[path = "../../src/message.rs"]
mod message;
#[path = "../../src/arch/mod.rs"]
mod arch;
#[path = "../../src/event/mod.rs"]
mod event;
#[path = "../../src/format/mod.rs"]
mod format;
#[path = "../../src/hash.rs"]
mod hash;
#[path = "../../src/sort.rs"]
mod sort;
#[path = "../../src/sys/mod.rs"]
mod sys;
#[path = "../../src/text.rs"]
mod text;

use format::blocks::Header;
use std::io::{self, Read};

/// A few bytes of a block can stand for very many samples.
const MOST_READ: u64 = 16 << 20;

fn unpack(bytes: Vec<u8>, is_ring: bool) {
    let (stream, length) = (Box::new(io::Cursor::new(bytes.clone())), bytes.len() as u64);
    let read_at = move |buffer: &mut [u8], offset: u64| (&bytes[offset.min(length) as usize..]).read(buffer);
    let ring = is_ring.then(|| (std::rc::Rc::new(read_at) as format::blocks::Source, length));
    if let Ok(plain) = format::blocks::open(stream, ring, false, Default::default()) {
        let _ = io::copy(&mut plain.take(MOST_READ), &mut io::sink());
    }
}

/// A block whose second chunk holds `coded`. No fuzzer guesses a checksum.
fn block_of(coded: &[u8]) -> Vec<u8> {
    let (mut out, mut position) = (Vec::new(), 0);
    for (is_head, plain) in [(true, &b"PERFILE2"[..]), (false, coded)] {
        let stored = lz4_flex::block::compress(plain);
        let (stored_bytes, plain_bytes) = (stored.len() as u32, plain.len() as u32);
        let checksum = hash::crc32(0, &stored);
        let header = Header { is_head, position, stored_bytes, plain_bytes, checksum, ..Header::default() };
        header.write(&mut out);
        out.extend_from_slice(&stored);
        position = header.end();
    }
    out
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    unpack(bytes.to_vec(), true);
    unpack(bytes.to_vec(), false);
    unpack(block_of(bytes), false);
});
