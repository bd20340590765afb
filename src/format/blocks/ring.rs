//! A ring: a label, and then chunks that begin again behind it when the room is used up. A device holds two.

use super::chunk::{Header, Scanner, HEADER_BYTES, MAGIC as CHUNK_MAGIC};
use super::unpacker::{Extent, Findings, Unpacker};
use super::{TOO_NEW, VERSION};
use crate::arch::{Cursor, Endian, Writer};
use crate::hash::crc32;
use std::cell::Cell;
use std::io::{self, Read};
use std::ops::Range;
use std::rc::Rc;

const MAGIC: &[u8; 8] = b"EPRFRING";
pub const LABEL_BYTES: u64 = 4096;

/// Reads at an offset, as `pread` does.
pub type Source = Rc<dyn Fn(&mut [u8], u64) -> io::Result<usize>>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Label {
    pub is_snapshot: bool,
    pub run: u32,
    /// Tells the boots of a machine apart.
    pub boot: u32,
    /// On a device, one more than that of the other ring.
    pub generation: u32,
    /// A block that began this long before the end is no longer shown, in [`super::TIME_UNIT`]s.
    pub kept_time: u32,
    /// The room for chunks.
    pub size: u64,
    /// On a device, where the second ring's label lies; otherwise zero.
    pub second_half: u64,
}

impl Label {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut out = Writer::new(&mut bytes, Endian::Little);
        out.bytes(MAGIC).bytes(&[VERSION, self.is_snapshot.into(), 0, 0]).u32(self.run).u32(self.boot);
        out.u32(self.generation).u32(self.kept_time).u64(self.size).u64(self.second_half);
        out.out.resize(LABEL_BYTES as usize - 4, 0);
        out.u32(crc32(0, out.out));
        bytes
    }

    /// The label at an offset, if it is sound.
    pub fn read(source: &Source, offset: u64) -> io::Result<Option<Label>> {
        let mut label = vec![0; LABEL_BYTES as usize];
        source(&mut label, offset)?;
        let (fields, checksum) = label.split_at(label.len() - 4);
        if !fields.starts_with(MAGIC) || checksum != crc32(0, fields).to_le_bytes() {
            return Ok(None);
        }
        if fields[8] > VERSION {
            return Err(io::Error::other(TOO_NEW));
        }
        let mut rest = Cursor::new(&fields[12..], Endian::Little);
        let mut parse = || {
            Some(Label {
                is_snapshot: fields[9] != 0,
                run: rest.u32()?,
                boot: rest.u32()?,
                generation: rest.u32()?,
                kept_time: rest.u32()?,
                size: rest.u64()?,
                second_half: rest.u64()?,
            })
        };
        Ok(parse())
    }

    /// Whether its run has written anything. The first chunk alone would not tell, since a cut may tear that.
    pub fn has_chunks(&self, source: Source, offset: u64) -> io::Result<bool> {
        const SEARCHED_BYTES: u64 = 1 << 20;
        let start = offset + LABEL_BYTES;
        let mut scanner =
            Scanner::new(Box::new(Parts(source, [start..start + self.size.min(SEARCHED_BYTES), 0..0])));
        while let Some(header) = scanner.next()? {
            if header.run == self.run {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Some ranges of a source, one after the other.
struct Parts(Source, [Range<u64>; 2]);

impl Read for Parts {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        for part in &mut self.1 {
            let length = part.end.saturating_sub(part.start).min(buffer.len() as u64) as usize;
            let count = if length == 0 { 0 } else { self.0(&mut buffer[..length], part.start)? };
            if count != 0 {
                part.start += count as u64;
                return Ok(count);
            }
            part.end = 0;
        }
        Ok(0)
    }
}

/// Whether a recording that begins so is in blocks, and if so whether it may be a ring. Its start may be
/// damaged, or lie behind a login banner.
pub fn is_container(start: &[u8]) -> Option<bool> {
    if start.starts_with(MAGIC) {
        return Some(true);
    }
    let first =
        memchr::memchr_iter(CHUNK_MAGIC[0], start).find_map(|at| Some((at, Header::parse(&start[at..])?)));
    first.map(|(at, _)| at as u64 >= LABEL_BYTES && start[..at].iter().any(|byte| matches!(byte, 0 | 0xff)))
}

/// The plain recording in a stream of chunks, or else in a ring. `wants_earlier` picks a device's older one.
pub fn open(
    stream: Box<dyn Read>,
    ring: Option<(Source, u64)>,
    wants_earlier: bool,
    findings: Rc<Cell<Findings>>,
) -> io::Result<Box<dyn Read>> {
    let Some((source, length)) = ring else {
        return Ok(Box::new(Unpacker::new(stream, Extent::ALL, findings)));
    };
    let first = Label::read(&source, 0)?;
    let second_half =
        first.map_or(length / 2 / LABEL_BYTES * LABEL_BYTES, |label| label.second_half).min(length);
    let second = if second_half == 0 { None } else { Label::read(&source, second_half)? };
    let is_second_newer =
        second.is_some_and(|second| first.is_none_or(|first| second.generation > first.generation));
    if wants_earlier && second.is_none() && first.is_none_or(|first| first.second_half == 0) {
        return Err(io::Error::other("there is no such file, and no earlier ring beside the newest"));
    }
    if first.is_none() && second.is_some() {
        note_once!("one of the two rings has lost its label, and is taken for the older");
    }
    if !wants_earlier && second.is_some() {
        note_once!("reading the newer of two rings; add .old to the name for the other");
    }
    let (label, start, end) = match is_second_newer != wants_earlier {
        true => (second, second_half + LABEL_BYTES, length),
        false => (first, LABEL_BYTES, if second.is_some() { second_half } else { length }),
    };
    let end = label.map_or(end, |label| end.min(start.saturating_add(label.size)));

    // The oldest chunk lies behind the newest.
    let mut scanner = Scanner::new(Box::new(Parts(source.clone(), [start..end, 0..0])));
    let (mut run, mut newest, mut seam) = (label.map(|label| label.run), Header::default(), 0);
    let mut has_wrapped = false;
    while let Some(header) = scanner.next()? {
        if *run.get_or_insert(header.run) == header.run && header.position >= newest.position {
            (newest, seam) = (header, scanner.offset());
            has_wrapped = header.position > seam - (scanner.payload().len() + HEADER_BYTES) as u64;
        }
    }
    let extent = Extent {
        run,
        has_wrapped,
        first_time: newest.time.saturating_sub(label.map_or(u32::MAX, |label| label.kept_time)),
        end: newest.end(),
    };
    let is_closed = label.is_some_and(|label| label.is_snapshot);
    findings.set(Findings { is_closed, gaps: label.is_none().into(), missing_samples: 0 });
    Ok(Box::new(Unpacker::new(
        Box::new(Parts(source, [start + seam..end, start..start + seam])),
        extent,
        findings,
    )))
}
