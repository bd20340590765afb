//! Reads what `record -z` and `--keep` wrote as if it were a plain recording.

use super::{Input, Reader};
use crate::event::End;
use crate::format::blocks::{self, Findings, Source};
use crate::message::{Cause, Error, Result};
use std::cell::Cell;
use std::io::{Read, Write};
use std::rc::Rc;

#[derive(Default)]
pub struct Container {
    /// The input by offset, and its length, unless it is a stream.
    pub seekable: Option<(Source, u64)>,
    /// Of a device's two rings.
    pub wants_earlier: bool,
    findings: Option<Rc<Cell<Findings>>>,
}

impl Container {
    pub fn is_open(&self) -> bool {
        self.findings.is_some()
    }

    pub(super) fn warning(&self, name: &str) -> Option<String> {
        let Findings { gaps, missing_samples, is_closed } = self.findings.as_ref()?.get();
        let unclosed = match is_closed {
            true => "",
            false => "was not closed: its recorder still runs, or was killed, or the board was reset",
        };
        Some(match gaps {
            0 if is_closed => return None,
            0 => format!("{name} {unclosed}"),
            _ => format!(
                "{name} is torn or damaged in {gaps} place(s); the rest of each such block is left out, with {missing_samples} or more samples{}{unclosed}",
                if is_closed { "" } else { "\nIt " }
            ),
        })
    }
}

impl Reader {
    pub fn is_in_blocks(&self) -> bool {
        self.input.container.is_open()
    }

    /// In place of reading its records.
    pub fn copy_plain(&mut self, out: &mut dyn Write) -> Result<End> {
        let input = &mut self.input;
        while input.fill(1) {
            out.write_all(input.available()).map_err(Error::writing)?;
            input.consume(input.available().len());
        }
        match &input.failure {
            Some(failure) => Err(failure!("cannot read all of {}: {failure}", input.name)),
            None => Ok(input.end()),
        }
    }
}

impl Input {
    /// Whether what has been read so far turned out to be in blocks, which are unpacked from now on.
    pub(super) fn open_container(&mut self) -> Result<bool> {
        let Some(is_ring) = blocks::is_container(self.available()).filter(|_| !self.container.is_open())
        else {
            return Ok(false);
        };
        let seekable = self.container.seekable.take().filter(|_| !self.is_packed);
        let ring = match seekable {
            _ if !is_ring => None,
            Some(seekable) => Some(seekable),
            // Its oldest part may come last.
            None => {
                self.fill(u64::MAX);
                if self.failure.is_some() {
                    return Ok(false);
                }
                let bytes = self.available().to_vec();
                let length = bytes.len() as u64;
                let read_at = move |buffer: &mut [u8], offset: u64| {
                    (&bytes[offset.min(length) as usize..]).read(buffer)
                };
                Some((Rc::new(read_at) as Source, length))
            }
        };
        let findings = self.container.findings.insert(Rc::default()).clone();
        let plain = blocks::open(self.take_source(), ring, self.container.wants_earlier, findings)
            .map_err(|error| failure!("cannot read {}: {}", self.name, Cause(&error)))?;
        self.read_unpacked(plain);
        Ok(true)
    }
}
