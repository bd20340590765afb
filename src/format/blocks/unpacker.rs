//! Turns chunks back into one plain recording, which is whole whatever was missing among them.

use super::chunk::{Header, Scanner};
use super::samples::SampleReader;
use crate::arch::{Cursor, Endian, Writer};
use crate::event::Note;
use crate::format::record::{kind, HEADER_SIZE, MAGIC};
use crate::hash::crc32;
use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

/// What the plain recording does not show.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Findings {
    /// How many stretches were left out as damaged, and the samples that they are known to have held.
    pub gaps: u32,
    pub missing_samples: u64,
    /// Its recorder wrote its end, or it is a snapshot.
    pub is_closed: bool,
}

/// Which of a source's chunks are wanted.
#[derive(Clone, Copy)]
pub struct Extent {
    /// By default that of the first.
    pub run: Option<u32>,
    /// Nothing is missing if the first has another position than zero.
    pub has_wrapped: bool,
    /// Of the oldest block.
    pub first_time: u32,
    /// The recorder may be writing further ones over the oldest.
    pub end: u64,
}

impl Extent {
    pub const ALL: Extent = Extent { run: None, has_wrapped: false, first_time: 0, end: u64::MAX };
}

pub struct Unpacker<'a> {
    scanner: Scanner<'a>,
    extent: Extent,
    findings: Rc<Cell<Findings>>,
    /// Where the next chunk belongs; `None` if it may be anywhere.
    position: Option<u64>,
    /// All of the block so far was read.
    is_in_block: bool,
    is_after_gap: bool,
    /// Known from the first head.
    endian: Option<Endian>,
    samples: SampleReader,
    /// What the next chunk should say of the samples before it, and how many were passed on.
    samples_before: u32,
    samples_passed: u64,
    has_ended: bool,
    /// Each with the number of bytes that are used up.
    coded: (Vec<u8>, usize),
    plain: (Vec<u8>, usize),
}

impl<'a> Unpacker<'a> {
    pub fn new(source: Box<dyn Read + 'a>, extent: Extent, findings: Rc<Cell<Findings>>) -> Self {
        Unpacker {
            scanner: Scanner::new(source),
            extent,
            findings,
            position: (!extent.has_wrapped).then_some(0),
            is_in_block: false,
            is_after_gap: false,
            endian: None,
            samples: SampleReader::default(),
            samples_before: 0,
            samples_passed: 0,
            has_ended: false,
            coded: Default::default(),
            plain: Default::default(),
        }
    }

    fn lose_block(&mut self) {
        (self.is_in_block, self.is_after_gap, self.coded) = (false, true, Default::default());
    }

    fn write_note(&mut self, note: &Note) {
        self.endian.inspect(|&endian| Writer::new(&mut self.plain.0, endian).note(note));
    }

    fn close_gap(&mut self, samples_before: u32) {
        if std::mem::take(&mut self.is_after_gap) {
            let samples = self.endian.map_or(0, |_| samples_before.wrapping_sub(self.samples_before).into());
            let Findings { gaps, missing_samples, is_closed } = self.findings.get();
            let (gaps, missing_samples) = (gaps.saturating_add(1), missing_samples.saturating_add(samples));
            self.findings.set(Findings { gaps, missing_samples, is_closed });
            self.write_note(&Note::Gap { samples });
        }
        self.samples_before = samples_before;
    }

    fn end(&mut self, lost: u64) {
        self.close_gap(self.samples_before);
        self.write_note(&Note::End { samples: self.samples_passed, lost });
        self.has_ended = true;
    }

    fn take_chunk(&mut self, header: Header) {
        let is_stale = self.position.is_some_and(|position| header.position < position);
        if *self.extent.run.get_or_insert(header.run) != header.run
            || is_stale
            || header.position >= self.extent.end
        {
            return;
        }
        if self.position.replace(header.end()).is_some_and(|position| header.position != position) {
            self.lose_block();
        }
        if header.is_head && header.time < self.extent.first_time {
            return self.is_after_gap = false;
        }
        if !header.is_head && !self.is_in_block {
            return;
        }
        let stored = Some(self.scanner.payload()).filter(|stored| crc32(0, stored) == header.checksum);
        // LZ4 packs no byte into less than a 255th.
        let size = header.plain_bytes.min(header.stored_bytes.saturating_mul(255)) as usize;
        let Some(plain) = stored.and_then(|stored| lz4_flex::block::decompress(stored, size).ok()) else {
            return self.lose_block();
        };
        if !header.is_head {
            return self.coded = (plain, 0);
        }
        self.close_gap(header.samples);
        (self.is_in_block, self.samples) = (true, SampleReader::default());
        if self.endian.is_none() {
            let is_little = plain.starts_with(&MAGIC.to_le_bytes());
            (self.endian, self.plain.0) = (Some(if is_little { Endian::Little } else { Endian::Big }), plain);
        }
    }

    fn take_record(&mut self, endian: Endian) {
        let (mut coded, start) = (Cursor::new(&self.coded.0[self.coded.1..], endian), self.plain.0.len());
        let read = self.samples.read(&mut coded, &mut self.plain.0);
        self.coded.1 = self.coded.0.len() - coded.rest.len();
        match read {
            Some(kind::SAMPLE) => {
                self.samples_before = self.samples_before.wrapping_add(1);
                self.samples_passed += 1;
            }
            Some(kind::NOTE) => {
                let body = Cursor::new(&self.plain.0[start + HEADER_SIZE..], endian);
                if let Ok(Some(Note::End { lost, .. })) = Note::parse(body) {
                    self.plain.0.truncate(start);
                    self.findings.set(Findings { is_closed: true, ..self.findings.get() });
                    self.end(lost);
                }
            }
            Some(_) => {}
            None => {
                self.plain.0.truncate(start);
                self.lose_block();
            }
        }
    }
}

impl Read for Unpacker<'_> {
    /// It waits for a chunk only when it has nothing else to give.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.plain.1 == self.plain.0.len() {
            self.plain.0.clear();
            self.plain.1 = 0;
            while self.plain.0.len() < buffer.len() && !self.has_ended {
                match self.endian {
                    Some(endian) if self.coded.1 < self.coded.0.len() => self.take_record(endian),
                    _ if !self.plain.0.is_empty() => break,
                    _ => match self.scanner.next()? {
                        Some(header) => self.take_chunk(header),
                        None => self.end(0),
                    },
                }
            }
        }
        let count = (&self.plain.0[self.plain.1..]).read(buffer)?;
        self.plain.1 += count;
        Ok(count)
    }
}
