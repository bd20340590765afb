//! The board's end of `--ssh` and `--serial`: `eprof --relay raw|lines COMMAND...`.
//!
//! It runs the command, and ends it when the PC sends a `#`, closes the link or falls silent. With `lines`,
//! all that the command writes goes out as [`frame`]s.

use crate::capture::workload::Workload;
use crate::message::{Cause, Result};
use crate::sys::process::{self, Streams};
use crate::sys::{self, signals, Watch, SECOND};
use crate::transport::frame;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;

/// The PC sends an empty line every few seconds.
const LONGEST_SILENCE: u64 = 60 * SECOND;
/// A second signal makes eprof give up its backlog, which a console would take minutes for.
const CONSOLE_GRACE: u64 = 6 * SECOND;
/// The last line has no successor that would show its loss.
const LAST_LINES: usize = 3;
/// They empty a full pipe. What the command left running may write for ever.
const MOST_LATE_ROUNDS: usize = 400;

#[inline(never)]
pub fn run(words: &[OsString], writes_lines: bool) -> Result<u8> {
    signals::catch()?;
    let (link, streams) = process::divert_streams(writes_lines)
        .map_err(|error| failure!("cannot set up the command's streams: {}", Cause(&error)))?;
    let mut command = Workload::prepare(words, Streams::Shared)?;
    command.start()?;
    let send = |channel: usize, offset: u32, payload: &[u8]| {
        // A link that has gone is noticed by its silence.
        let _ = sys::write_all(link.as_raw_fd(), &frame::encode(channel as u8, offset, payload));
    };
    let (mut deadline, mut offsets, mut bytes) =
        (sys::now() + LONGEST_SILENCE, [0u32; 3], [0; frame::MOST_PAYLOAD_BYTES]);
    let watch = |stream: &Option<File>| Watch::readable(stream.as_ref().map_or(-1, File::as_raw_fd));
    let mut watches =
        [watch(&streams[0]), watch(&streams[1]), watch(&streams[2]), Watch::readable(signals::wake_fd())];
    let (mut late_rounds, mut is_stopping) = (0, false);
    loop {
        let status = command.status();
        sys::poll(&mut watches, if status.is_some() { 0 } else { sys::now() + SECOND });
        signals::clear_wakes();
        let mut is_idle = true;
        for (channel, stream) in streams.iter().enumerate() {
            let Some(mut stream) = stream.as_ref().filter(|_| watches[channel].is_ready()) else { continue };
            let count = stream.read(&mut bytes).unwrap_or(0);
            if channel != 0 {
                send(channel, offsets[channel], &bytes[..count]);
                (offsets[channel], is_idle) = (offsets[channel].wrapping_add(count as u32), false);
            } else if !is_stopping {
                let is_stop = count == 0 || bytes[..count].contains(&b'#');
                deadline = if is_stop { 0 } else { sys::now() + LONGEST_SILENCE };
            }
            if count == 0 {
                watches[channel] = Watch::NONE;
            }
        }
        if status.is_none() && (sys::now() >= deadline || !is_stopping && signals::stop_requests() > 0) {
            // If this fails, it has ended or is not ours to end.
            let _ = process::terminate(command.pid(), false);
            (deadline, is_stopping) =
                (sys::now() + if writes_lines { CONSOLE_GRACE } else { LONGEST_SILENCE }, true);
        }
        for _ in 0..if status.is_some() { LAST_LINES } else { 1 } {
            if is_idle && writes_lines {
                send(frame::STATUS.into(), offsets[1], status.as_slice());
            }
        }
        late_rounds += usize::from(status.is_some());
        if let Some(status) = status.filter(|_| is_idle || late_rounds == MOST_LATE_ROUNDS) {
            return Ok(status);
        }
    }
}
