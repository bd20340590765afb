//! A chunk's header, and the search for chunks among bytes that may hold anything.

use super::{TOO_NEW, VERSION};
use crate::arch::{Cursor, Endian, Writer};
use crate::hash::crc32;
use std::io::{self, Read};

pub const MAGIC: &[u8; 4] = b"EPRZ";
pub const HEADER_BYTES: usize = 44;
/// Before and after compression. Only a head with thousands of tracepoints comes near it.
pub const MOST_BYTES: u32 = 16 << 20;
const READ_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Default)]
pub struct Header {
    /// It begins a block, and holds what a plain recording begins with.
    pub is_head: bool,
    /// Zeros that follow the payload.
    pub padding: u16,
    /// Tells this recording's chunks from those that an earlier one left.
    pub run: u32,
    /// How many bytes of chunks, and how many samples, came before it. The second wraps around.
    pub position: u64,
    pub samples: u32,
    /// From the recording's start, in [`super::TIME_UNIT`]s.
    pub time: u32,
    pub stored_bytes: u32,
    pub plain_bytes: u32,
    pub checksum: u32,
}

impl Header {
    pub fn write(&self, out: &mut Vec<u8>) {
        let start = out.len();
        let mut out = Writer::new(out, Endian::Little);
        out.bytes(MAGIC).bytes(&[VERSION, self.is_head.into()]).u16(self.padding).u64(self.position);
        for field in [self.run, self.samples, self.time, self.stored_bytes, self.plain_bytes, self.checksum] {
            out.u32(field);
        }
        out.u32(crc32(0, &out.out[start..]));
    }

    /// The header at the start of `bytes`, and its version.
    pub fn parse(bytes: &[u8]) -> Option<(Header, u8)> {
        let mut fields = Cursor::new(bytes.strip_prefix(MAGIC)?, Endian::Little);
        let version = fields.u8()?;
        let header = Header {
            is_head: fields.u8()? != 0,
            padding: fields.u16()?,
            position: fields.u64()?,
            run: fields.u32()?,
            samples: fields.u32()?,
            time: fields.u32()?,
            stored_bytes: fields.u32()?,
            plain_bytes: fields.u32()?,
            checksum: fields.u32()?,
        };
        let is_sound = fields.u32()? == crc32(0, &bytes[..HEADER_BYTES - 4])
            && header.stored_bytes.max(header.plain_bytes) <= MOST_BYTES;
        is_sound.then_some((header, version))
    }

    /// The position of the chunk that follows.
    pub fn end(&self) -> u64 {
        self.position
            .saturating_add((HEADER_BYTES as u32 + self.stored_bytes + u32::from(self.padding)).into())
    }
}

pub struct Scanner<'a> {
    source: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    /// The last chunk's payload, which may be cut short. The search goes on behind it.
    payload: std::ops::Range<usize>,
    /// How many bytes of the source came before the buffer.
    dropped: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(source: Box<dyn Read + 'a>) -> Self {
        Scanner { source, buffer: Vec::new(), payload: 0..0, dropped: 0 }
    }

    /// False if the source ends before so many bytes lie ahead.
    fn fill(&mut self, count: usize) -> io::Result<bool> {
        while self.buffer.len() - self.payload.end < count {
            self.dropped += self.payload.end as u64;
            self.buffer.drain(..std::mem::take(&mut self.payload).end);
            let known = self.buffer.len();
            self.buffer.resize(known + READ_BYTES, 0);
            let read = self.source.read(&mut self.buffer[known..]);
            self.buffer.truncate(known + *read.as_ref().unwrap_or(&0));
            if read? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The next header whose own checksum holds.
    pub fn next(&mut self) -> io::Result<Option<Header>> {
        while self.fill(HEADER_BYTES)? {
            let rest = &self.buffer[self.payload.end..];
            let Some((header, version)) = Header::parse(rest) else {
                self.payload.end += memchr::memchr(MAGIC[0], &rest[1..]).map_or(rest.len(), |at| at + 1);
                continue;
            };
            if version > VERSION {
                return Err(io::Error::other(TOO_NEW));
            }
            let size = HEADER_BYTES + header.stored_bytes as usize;
            self.fill(size)?;
            self.payload = self.payload.end + HEADER_BYTES..self.buffer.len().min(self.payload.end + size);
            return Ok(Some(header));
        }
        Ok(None)
    }

    pub fn payload(&self) -> &[u8] {
        &self.buffer[self.payload.clone()]
    }

    /// Where in the source the last payload ends.
    pub fn offset(&self) -> u64 {
        self.dropped + self.payload.end as u64
    }
}
