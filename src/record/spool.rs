//! Gathers records into writes, and keeps the recording within its size limit.

use crate::arch::{Endian, Writer};
use crate::data::record::{kind, take_record};
use crate::data::{to_little_endian, Decoder, Note};
use crate::message::{Cause, Error, Result};
use crate::sys::ENDIAN;
use crate::transport::Output;
use std::io::{self, Write};

const FLUSH_BYTES: usize = 16 << 10;
/// From this size on, one more write costs less than a copy.
const UNBUFFERED_BYTES: usize = 8 << 10;
const END_NOTE_BYTES: u64 = 32;

pub struct Spool {
    pub output: Output,
    /// In the output or on the way there.
    pub samples: u64,
    /// The size limit is reached, and nothing more is taken.
    pub is_full: bool,
    most_bytes: u64,
    /// What is added here must be committed.
    pub(super) buffer: Vec<u8>,
    /// The buffer is looked at when it grows beyond this.
    mark: usize,
    has_failed: bool,
    swapper: Option<Decoder>,
}

impl Spool {
    pub(super) fn new(output: Output, most_bytes: u64, swaps: bool) -> Spool {
        let (mut buffer, swapper) = (Vec::new(), swaps.then(|| Decoder::new(ENDIAN)));
        Writer::new(&mut buffer, ENDIAN).stream_header();
        Spool { output, samples: 0, is_full: false, most_bytes, buffer, mark: 0, has_failed: false, swapper }
    }

    pub(super) fn out(&mut self) -> Writer<'_> {
        Writer::new(&mut self.buffer, ENDIAN)
    }

    /// Sends all that is buffered.
    pub fn end_round(&mut self) -> Result<()> {
        let start = self.buffer.len();
        self.out().finished_round();
        self.commit(start)?;
        self.flush()?;
        self.output.flush().map_err(|error| self.explain(&error, self.samples))
    }

    pub(super) fn finish(&mut self, lost: u64) -> Result<()> {
        let end = Note::End { samples: self.samples, lost };
        self.out().note(&end);
        self.flush()?;
        let name = self.output.name.clone();
        self.output.close().map_err(|error| {
            failure!(
                "the end of the recording may not have reached {name}: {}; what did can be read",
                cause(&error)
            )
        })
    }

    fn explain(&self, error: &io::Error, saved_samples: u64) -> Error {
        let is_full = matches!(error.raw_os_error(), Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG));
        let remedy = if is_full { "\nLower -F, set --max-size, or stream with `-o -`." } else { "" };
        let Output { name, written, .. } = &self.output;
        failure!("cannot write to {name}: {}; {saved_samples} samples in {written} bytes were written, and can be read{remedy}", cause(error))
    }

    /// Takes back what was added from `start` on, if it passes the size limit.
    #[inline(never)]
    pub(super) fn commit(&mut self, start: usize) -> Result<()> {
        self.is_full |= self.buffer.len() as u64 > self.room();
        if self.is_full {
            self.samples -= count_samples(&self.buffer[start..]);
            self.buffer.truncate(start);
        }
        if self.buffer.len() >= FLUSH_BYTES {
            self.flush()?;
        }
        self.mark = if self.is_full { 0 } else { self.room().min(FLUSH_BYTES as u64) as usize };
        Ok(())
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.buffer);
        let result = self.send(&buffer);
        buffer.clear();
        (self.buffer, self.mark) = (buffer, 0);
        result
    }

    /// Writes the last of the records that `samples` counts.
    fn send(&mut self, records: &[u8]) -> Result<()> {
        if self.has_failed {
            return Ok(());
        }
        let before = self.output.written;
        // The board's own order is known when it is built, and most boards need none of this.
        let swapper = self.swapper.as_mut().filter(|_| ENDIAN == Endian::Big);
        let swapped = swapper.map(|decoder| to_little_endian(records, decoder));
        self.output.write_all(swapped.as_deref().unwrap_or(records)).map_err(|error| {
            self.has_failed = true;
            let saved = count_samples(&records[..(self.output.written - before) as usize]);
            self.explain(&error, self.samples - count_samples(records) + saved)
        })
    }

    fn room(&self) -> u64 {
        self.most_bytes.saturating_sub(self.output.written + END_NOTE_BYTES)
    }

    /// Commits records of which one is a sample.
    #[inline(always)]
    pub(super) fn commit_sample(&mut self, start: usize) -> Result<()> {
        self.samples += 1;
        if self.buffer.len() > self.mark {
            return self.commit(start);
        }
        Ok(())
    }

    /// Takes as many samples of `size` bytes as the limit allows.
    #[inline(never)]
    pub(super) fn copy_samples(&mut self, mut records: &[u8], size: usize) -> Result<()> {
        let fits = !self.is_full && (self.buffer.len() + records.len()) as u64 <= self.room();
        if fits && records.len() >= UNBUFFERED_BYTES {
            self.flush()?;
            self.samples += (records.len() / size) as u64;
            return self.send(records);
        }
        while !records.is_empty() && !self.is_full {
            let (start, room) = (self.buffer.len(), self.mark.saturating_sub(self.buffer.len()));
            let (piece, rest) = records.split_at(records.len().min((room / size).max(1) * size));
            self.buffer.extend_from_slice(piece);
            (self.samples, records) = (self.samples + (piece.len() / size) as u64, rest);
            self.commit(start)?;
        }
        Ok(())
    }
}

fn cause(error: &io::Error) -> String {
    match error.raw_os_error() {
        Some(libc::EPIPE | libc::ECONNRESET) => "the other end closed the link".into(),
        Some(libc::ETIMEDOUT) => "the other end no longer answers".into(),
        _ => Cause(error).to_string(),
    }
}

fn count_samples(mut records: &[u8]) -> u64 {
    std::iter::from_fn(|| take_record(&mut records, ENDIAN))
        .filter(|(header, _)| header.kind == kind::SAMPLE)
        .count() as u64
}
