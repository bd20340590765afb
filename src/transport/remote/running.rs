//! A command on the board, whose output is read as a stream.

use super::{Link, Piece};
use crate::message::{self, Result};
use crate::sys::{self, signals, SECOND};
use crate::text::Escaped;
use std::io::{self, IsTerminal, Read};

/// A board that has been asked to stop, and sends nothing for this long, is given up.
const PATIENCE: u64 = 15 * SECOND;

pub struct Ending {
    pub status: u8,
    pub damaged_bytes: u64,
}

pub struct Running<'a> {
    link: &'a mut dyn Link,
    wants_stop: &'a dyn Fn() -> bool,
    /// Zeros stand for what was damaged, so that what follows keeps its place. Otherwise a line says so.
    pub fills_gaps: bool,
    is_finishing: bool,
    unread: io::Cursor<Vec<u8>>,
    /// When it last sent something, or was not asked to stop.
    last_seen: u64,
    /// When they were first seen, and how many they were. One more gives up on the board.
    first_signals: (u64, u32),
    damaged_bytes: u64,
    outcome: Option<Result<u8>>,
}

impl<'a> Running<'a> {
    pub(super) fn start(
        link: &'a mut dyn Link,
        command: &str,
        wants_stop: &'a dyn Fn() -> bool,
    ) -> Result<Running<'a>> {
        debug!("on {}: {command}", link.name());
        link.start(command)?;
        let (first_signals, fills_gaps, is_finishing, unread, damaged_bytes, outcome) = Default::default();
        Ok(Running {
            link,
            first_signals,
            wants_stop,
            fills_gaps,
            is_finishing,
            unread,
            last_seen: sys::now(),
            damaged_bytes,
            outcome,
        })
    }

    fn advance(&mut self) -> Vec<u8> {
        let wants_stop = self.is_finishing || signals::stop_requests() > 0 || (self.wants_stop)();
        let piece = self.link.next(wants_stop);
        if !wants_stop || !self.is_finishing && !matches!(piece, Ok(Piece::Nothing)) {
            self.last_seen = sys::now();
        }
        // `timeout` sends its signal twice at once.
        let (first_seen, requests) = &mut self.first_signals;
        if *requests == 0 || sys::now() - *first_seen < SECOND / 2 {
            *first_seen = if *requests == 0 { sys::now() } else { *first_seen };
            *requests = signals::stop_requests();
        }
        if signals::stop_requests() > (*requests).max(1) || sys::now() - self.last_seen > PATIENCE {
            let name = self.link.name();
            self.outcome = Some(Err(failure!(
                "{name} has not confirmed the stop; if it is alive, eprof ends there within a minute"
            )));
        }
        match piece {
            Ok(Piece::Output(bytes)) => return bytes,
            Ok(Piece::Gap(count)) => {
                self.damaged_bytes += count as u64;
                return if self.fills_gaps { vec![0; count] } else { gap_mark(count) };
            }
            Ok(Piece::Exit(status)) => self.outcome = Some(Ok(status)),
            Ok(Piece::Nothing) => {}
            Err(error) => self.outcome = Some(Err(error)),
        }
        Vec::new()
    }

    /// Stops it if it still runs.
    pub fn finish(mut self) -> Result<Ending> {
        self.is_finishing = true;
        loop {
            match self.outcome {
                Some(outcome) => {
                    return outcome.map(|status| Ending { status, damaged_bytes: self.damaged_bytes })
                }
                None => _ = self.advance(),
            }
        }
    }

    /// Passes on all of its output as text.
    pub fn show(&mut self) -> Result<()> {
        let mut bytes = [0; 4096];
        while let Ok(count @ 1..) = self.read(&mut bytes) {
            let text = for_stream(&bytes[..count], io::stdout().is_terminal());
            sys::write_all(libc::STDOUT_FILENO, &text).map_err(message::Error::writing)?;
        }
        Ok(())
    }
}

/// It never fails: [`Running::finish`] tells why it ended.
impl Read for Running<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.unread.read(buffer)?;
            if count != 0 || self.outcome.is_some() || buffer.is_empty() {
                return Ok(count);
            }
            self.unread = io::Cursor::new(self.advance());
        }
    }
}

pub(super) fn gap_mark(count: usize) -> Vec<u8> {
    format!("\n[{count} bytes were damaged on the line]\n").into()
}

/// A board must not be able to steer the PC's terminal.
fn for_stream(bytes: &[u8], is_terminal: bool) -> Vec<u8> {
    if !is_terminal {
        return bytes.to_vec();
    }
    let mut text = String::new();
    for piece in bytes.split_inclusive(|byte| b"\t\n\r".contains(byte)) {
        let (plain, spacing) =
            piece.split_at(piece.len() - usize::from(b"\t\n\r".contains(&piece[piece.len() - 1])));
        Escaped(plain).push_to(&mut text);
        text.extend(spacing.iter().filter(|&&byte| byte != b'\r').map(|&byte| char::from(byte)));
    }
    text.into()
}

/// What the board writes on standard error.
pub(super) fn show_messages(bytes: &[u8]) {
    message::pass_on(&for_stream(bytes, io::stderr().is_terminal()));
}

#[test]
fn a_terminal_gets_only_text() {
    assert_eq!(for_stream("a\tb\r\n\x1b]0;x\x07é\n".as_bytes(), true), "a\tb\n\\x1b]0;x\\x07é\n".as_bytes());
    assert_eq!(for_stream(b"\x1b\0\r", false), b"\x1b\0\r");
}
