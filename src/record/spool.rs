//! Gathers encoded records into writes, and keeps the recording within its size limit.

use crate::event::{Body, Note, PackedSamples, Record};
#[cfg(feature = "flight")]
use crate::format::blocks::Packer;
use crate::format::Encoder;
use crate::message::{Cause, Error, Result};
use crate::sys;
use std::io::{self, Write};

const FLUSH_BYTES: usize = 16 << 10;
/// From this size on, one more write costs less than a copy.
const UNBUFFERED_BYTES: usize = 8 << 10;

/// What a recording holds so far.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    /// In the output or on the way there.
    pub samples: u64,
    pub written_bytes: u64,
    /// The size limit is reached, and nothing more is taken.
    pub is_full: bool,
    /// The output cannot be written to any more.
    pub has_failed: bool,
    /// Samples were lost while the output was slow.
    pub has_lost_to_link: bool,
}

pub struct Spool<'a> {
    output: &'a mut dyn Write,
    name: &'a str,
    most_bytes: u64,
    pub(super) totals: Totals,
    /// What is added to its buffer must be committed.
    pub(super) encoder: Encoder,
    #[cfg(feature = "flight")]
    pub(super) packer: Option<Packer>,
    /// The buffer is sent when it has this much.
    flush_bytes: usize,
    /// The output keeps only the newest part.
    is_ring: bool,
    /// The buffer is looked at when it grows beyond this.
    mark: usize,
    /// Before the last status and since: when that stretch began, and how long writes slept in it.
    waits: [(u64, u64); 2],
}

/// Why a write failed, in a user's words.
pub fn write_failure(error: &io::Error) -> String {
    match error.raw_os_error() {
        Some(libc::EPIPE | libc::ECONNRESET) => "the other end closed the link".into(),
        Some(libc::ETIMEDOUT) => "the other end no longer answers".into(),
        _ => Cause(error).to_string(),
    }
}

impl<'a> Spool<'a> {
    pub fn new(encoder: Encoder, output: &'a mut dyn Write, name: &'a str, most_bytes: u64) -> Spool<'a> {
        Spool {
            output,
            name,
            most_bytes,
            totals: Totals::default(),
            encoder,
            #[cfg(feature = "flight")]
            packer: None,
            flush_bytes: FLUSH_BYTES,
            is_ring: false,
            mark: 0,
            waits: [(sys::now(), 0); 2],
        }
    }

    /// From the start on, writes compressed blocks.
    #[cfg(feature = "flight")]
    pub fn pack(&mut self, packer: Packer, is_ring: bool) {
        // Larger chunks have less overhead, and a record of raw stack hardly shrinks.
        self.flush_bytes = packer.limits.bytes as usize;
        (self.packer, self.is_ring) = (Some(packer), is_ring);
    }

    /// Begins the next block if this one is full, or much too full if it is not a `good_moment`. Returns whether it did.
    #[cfg(feature = "flight")]
    pub(super) fn turn_block(&mut self, is_good_moment: bool) -> Result<bool> {
        let is_due = |packer: &Packer| match is_good_moment {
            _ if !packer.has_begun() => true,
            true => packer.is_block_full(sys::now()),
            false => packer.block_bytes() >= 2 * packer.limits.bytes,
        };
        if self.totals.is_full || !self.packer.as_ref().is_some_and(is_due) {
            return Ok(false);
        }
        self.send_buffer()?;
        self.packer.iter_mut().for_each(|packer| packer.begin_block(sys::now()));
        Ok(true)
    }

    pub(super) fn begin_stretch(&mut self) {
        self.waits = [self.waits[1], (sys::now(), 0)];
    }

    /// Whether the output has lately held the recorder up.
    pub(super) fn is_link_slow(&self) -> bool {
        let [(began, earlier), (_, lately)] = self.waits;
        earlier + lately > (sys::now() - began) / 3
    }

    /// What [`Spool::commit`] takes back to.
    #[inline(always)]
    pub(super) fn position(&self) -> usize {
        self.encoder.buffer.len()
    }

    /// Sends all that is buffered.
    pub(super) fn end_round(&mut self) -> Result<()> {
        let start = self.position();
        self.encoder.end_round();
        self.commit(start)?;
        self.flush()
    }

    pub(super) fn finish(&mut self, lost: u64) -> Result<()> {
        self.encoder.record(&Record::new(0, Body::Note(Note::End { samples: self.totals.samples, lost })));
        self.flush()
    }

    /// Takes back what was added from `start` on, if it passes the size limit.
    #[inline(never)]
    pub(super) fn commit(&mut self, start: usize) -> Result<()> {
        self.totals.is_full |= self.position() as u64 > self.room();
        if self.totals.is_full {
            self.totals.samples -= self.encoder.count_samples(&self.encoder.buffer[start..]);
            self.encoder.buffer.truncate(start);
        }
        if self.position() >= self.flush_bytes {
            self.send_buffer()?;
        }
        self.mark = if self.totals.is_full { 0 } else { self.room().min(self.flush_bytes as u64) as usize };
        Ok(())
    }

    /// Commits records of which one is a sample.
    #[inline(always)]
    pub(super) fn commit_sample(&mut self, start: usize) -> Result<()> {
        self.totals.samples += 1;
        if self.position() > self.mark {
            return self.commit(start);
        }
        Ok(())
    }

    /// Takes as many as the limit allows.
    #[inline(never)]
    pub(super) fn copy_samples(&mut self, samples: PackedSamples) -> Result<()> {
        let (mut records, size) = (samples.records, samples.layout.size);
        let fits = !self.totals.is_full && (self.position() + records.len()) as u64 <= self.room();
        if fits && records.len() >= UNBUFFERED_BYTES {
            self.send_buffer()?;
            self.totals.samples += (records.len() / size) as u64;
            return self.send(records);
        }
        while !records.is_empty() && !self.totals.is_full {
            let (start, room) = (self.position(), self.mark.saturating_sub(self.position()));
            let (piece, rest) = records.split_at(records.len().min((room / size).max(1) * size));
            self.encoder.buffer.extend_from_slice(piece);
            (self.totals.samples, records) = (self.totals.samples + (piece.len() / size) as u64, rest);
            self.commit(start)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.send_buffer()?;
        let flushed = if self.totals.has_failed { Ok(()) } else { self.output.flush() };
        flushed.map_err(|error| self.fail(&error, self.totals.samples))
    }

    fn send_buffer(&mut self) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.encoder.buffer);
        let result = self.send(&buffer);
        buffer.clear();
        (self.encoder.buffer, self.mark) = (buffer, 0);
        result
    }

    /// Writes the last of the records that the totals count.
    fn send(&mut self, records: &[u8]) -> Result<()> {
        let (swapped, mut sent) = (self.encoder.swapped(records), 0);
        let (bytes, packed) = (swapped.as_deref().unwrap_or(records), None::<Vec<u8>>);
        #[cfg(feature = "flight")]
        let packed = packed.or(self.packer.as_mut().map(|packer| packer.pack(bytes, sys::now())));
        let bytes = packed.as_deref().unwrap_or(bytes);
        while sent < bytes.len() && !self.totals.has_failed {
            let (began, sleeps) = (sys::now(), sys::process::own_sleeps());
            let count = self.output.write(&bytes[sent..]).map_err(|error| {
                // A part of a chunk is of no use.
                let saved = &records[..if packed.is_some() { 0 } else { sent }];
                let unsaved = self.encoder.count_samples(records) - self.encoder.count_samples(saved);
                self.fail(&error, self.totals.samples - unsaved)
            })?;
            if sys::process::own_sleeps() != sleeps {
                self.waits[1].1 += sys::now() - began;
            }
            (sent, self.totals.written_bytes) = (sent + count, self.totals.written_bytes + count as u64);
        }
        Ok(())
    }

    fn fail(&mut self, error: &io::Error, saved_samples: u64) -> Error {
        self.totals.has_failed = true;
        let is_full = matches!(error.raw_os_error(), Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG));
        let remedy = if is_full { "\nLower -F, set --max-size, or stream with `-o -`." } else { "" };
        let (name, cause, written) = (self.name, write_failure(error), self.totals.written_bytes);
        if cfg!(feature = "flight") && self.is_ring {
            return failure!("cannot write to {name}: {cause}; what the ring has kept can be read");
        }
        failure!("cannot write to {name}: {cause}; {saved_samples} samples in {written} bytes were written, and can be read{remedy}")
    }

    fn room(&self) -> u64 {
        let reserve = Encoder::END_NOTE_BYTES;
        #[cfg(feature = "flight")]
        let reserve = reserve + self.packer.as_ref().map_or(0, Packer::overhead);
        self.most_bytes.saturating_sub(self.totals.written_bytes + reserve)
    }
}
