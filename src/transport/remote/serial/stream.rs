//! Follows a running command's frames, and keeps its relay from giving up.

use super::{Serial, Shown};
use crate::message::Result;
use crate::sys::{self, MILLISECOND, SECOND};
use crate::transport::frame::{self, Frame};
use crate::transport::remote::running::{gap_mark, show_messages};
use crate::transport::remote::Piece;

const HEARTBEAT: u64 = 10 * SECOND;
/// The relay sends a line each second. Nothing is typed at a board that has not for this long.
const RECENT: u64 = 3 * SECOND;
const SUSPECT_SILENCE: u64 = 10 * SECOND;
const FINAL_SILENCE: u64 = 60 * SECOND;
const LARGEST_GAP: u32 = 1 << 20;

#[derive(Default)]
pub struct Stream {
    /// By channel, how many bytes have come or are known to be lost.
    offsets: [u32; 3],
    last_frame: u64,
    last_typed: u64,
    has_warned: bool,
}

impl Stream {
    pub fn begin() -> Stream {
        Stream { last_frame: sys::now(), last_typed: sys::now(), ..Stream::default() }
    }

    pub fn has_begun(&self) -> bool {
        self.last_frame != 0
    }

    pub fn has_fallen_silent(&self) -> bool {
        self.has_begun() && sys::now() - self.last_frame >= SUSPECT_SILENCE
    }
}

impl Serial {
    fn take_frame(&mut self, frame: Frame) -> Piece {
        let Stream { offsets, last_frame, has_warned, .. } = &mut self.stream;
        (*last_frame, *has_warned) = (sys::now(), false);
        let is_status = frame.channel == frame::STATUS;
        // A status has the offset of the output, whose last frame may be lost.
        let channel = if is_status { frame::OUTPUT } else { frame.channel };
        let offset = &mut offsets[usize::from(channel)];
        let gap = frame.offset.wrapping_sub(*offset);
        if gap != 0 {
            *offset = frame.offset;
            self.lines.shown.push_front(Shown::Frame(frame));
            let count = gap.min(LARGEST_GAP) as usize;
            if channel == frame::OUTPUT {
                return Piece::Gap(count);
            }
            show_messages(&gap_mark(count));
        } else if !is_status {
            *offset = offset.wrapping_add(frame.payload.len() as u32);
            if channel == frame::OUTPUT {
                return Piece::Output(frame.payload);
            }
            show_messages(&frame.payload);
            return Piece::Output(Vec::new());
        }
        Piece::Nothing
    }

    fn watch_silence(&mut self, wants_stop: bool) -> Result<()> {
        let (now, name) = (sys::now(), &self.port.name);
        let silence = now - self.stream.last_frame;
        if silence >= FINAL_SILENCE {
            self.is_in_loop = false;
            return Err(failure!("nothing has come from {name} for a minute: the board hangs or is off"));
        }
        if silence >= SUSPECT_SILENCE && !std::mem::replace(&mut self.stream.has_warned, true) {
            note!("nothing has come for {} s: the board may hang; Ctrl-C shows what came", silence / SECOND);
        }
        if silence < RECENT && now - self.stream.last_typed >= if wants_stop { SECOND } else { HEARTBEAT } {
            self.stream.last_typed = now;
            self.port.write(if wants_stop { b"\x11#\r" } else { b"\x11\r" })?;
        }
        Ok(())
    }

    pub(super) fn next_piece(&mut self, wants_stop: bool) -> Result<Piece> {
        self.watch_silence(wants_stop)?;
        Ok(match self.receive(sys::now() + 100 * MILLISECOND)? {
            Some(Shown::Frame(frame))
                if frame.channel == frame::STATUS && frame.offset == self.stream.offsets[1] =>
            {
                (self.stream.last_frame, self.stream.has_warned) = (sys::now(), false);
                frame.payload.first().map_or(Piece::Nothing, |&status| Piece::Exit(status))
            }
            Some(Shown::Frame(frame)) => self.take_frame(frame),
            Some(Shown::Text(line)) => {
                self.reply_in(&line).map_or(Piece::Nothing, |status| Piece::Exit(status.parse().unwrap_or(1)))
            }
            None => Piece::Nothing,
        })
    }
}
