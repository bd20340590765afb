//! Gathers encoded records into writes, and keeps the recording within its size limit.

use crate::event::{Body, Note, PackedSamples, Record};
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
            mark: 0,
            waits: [(sys::now(), 0); 2],
        }
    }

    pub(super) fn begin_stretch(&mut self) {
        self.waits = [self.waits[1], (sys::now(), 0)];
    }

    /// Whether the output has lately held the recorder up. If not, and that is behind, it lacks CPU time.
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
        if self.position() >= FLUSH_BYTES {
            self.send_buffer()?;
        }
        self.mark = if self.totals.is_full { 0 } else { self.room().min(FLUSH_BYTES as u64) as usize };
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
        while sent < records.len() && !self.totals.has_failed {
            let (began, sleeps) = (sys::now(), sys::process::own_sleeps());
            let count =
                self.output.write(&swapped.as_deref().unwrap_or(records)[sent..]).map_err(|error| {
                    let unsaved =
                        self.encoder.count_samples(records) - self.encoder.count_samples(&records[..sent]);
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
        failure!("cannot write to {name}: {cause}; {saved_samples} samples in {written} bytes were written, and can be read{remedy}")
    }

    fn room(&self) -> u64 {
        self.most_bytes.saturating_sub(self.totals.written_bytes + Encoder::END_NOTE_BYTES)
    }
}
