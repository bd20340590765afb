//! A recording, from a file or a stream, as a source of records.

use crate::arch::Endian;
use crate::event::{self, Consumer, End, Sink, Source};
use crate::format::reader::{ReadAt, Reader};
use crate::message::Result;
use crate::sys::{self, signals, Watch, SECOND};
use crate::transport::Input;
use std::io;
use std::path::Path;
use std::rc::Rc;

pub struct Recording {
    reader: Reader,
    input: Rc<Input>,
    /// Whether a read would bring bytes or the end.
    is_ready: bool,
}

struct Shared(Rc<Input>);

impl io::Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

/// Takes all that there is, and shows nothing until the end.
struct Reading<'a>(&'a mut dyn Sink);

impl Consumer for Reading<'_> {
    fn sink(&mut self) -> &mut dyn Sink {
        self.0
    }
}

impl Recording {
    /// Waits for the recording's first bytes. From then on a signal ends a stream, and not eprof.
    pub fn open(input: Input) -> Result<Recording> {
        let input = Rc::new(input);
        let seekable = input.clone();
        let read_at = (!input.is_stream())
            .then(|| -> ReadAt { Box::new(move |offset, size| seekable.read_at(offset, size)) });
        let reader = Reader::open(Box::new(Shared(input.clone())), read_at, input.name.clone())?;
        if input.is_stream() {
            signals::catch()?;
        }
        Ok(Recording { reader, input, is_ready: true })
    }

    pub fn read_all(&mut self, sink: &mut dyn Sink) -> Result<End> {
        let end = event::run(self, &mut Reading(sink))?;
        // A signal that ended a stream has done its work. The next one ends eprof.
        signals::release();
        Ok(end)
    }

    pub fn endian(&self) -> Endian {
        self.reader.endian()
    }

    /// Each kind of record, by name, and how many there were.
    pub fn counts(&self) -> Vec<(String, u64)> {
        self.reader.counts()
    }

    pub fn is_same_file(&self, path: &Path) -> bool {
        self.input.is_same_file(path)
    }
}

impl Source for Recording {
    fn start(&mut self, _: &mut dyn Sink) -> Result<()> {
        Ok(())
    }

    fn wait(&mut self, until: u64, other: &mut Watch) {
        // Waiting closes the files with names, which a plain read of a file has no reason to do.
        if !self.input.is_stream() && until == u64::MAX {
            return self.is_ready = true;
        }
        // A stream that a signal has ended is read to that end.
        let is_due = self.is_ready || signals::stop_requests() > 0;
        let mut watches = [Watch::readable(self.input.fd()), *other, Watch::readable(signals::wake_fd())];
        sys::poll(&mut watches, if is_due { 0 } else { until.min(sys::now() + SECOND) });
        *other = watches[1];
        if watches[2].is_ready() {
            signals::clear_wakes();
        }
        self.is_ready = is_due || watches[0].is_ready() || self.input.check_silence();
    }

    fn deliver(&mut self, sink: &mut dyn Sink, _: bool) -> Result<Option<End>> {
        if !self.input.is_stream() && signals::stop_requests() > 0 {
            return Ok(Some(End::Signal));
        }
        if !std::mem::take(&mut self.is_ready) {
            return Ok(None);
        }
        let end = self.reader.read_some(sink)?;
        self.input.expects_heartbeat.set(self.reader.is_ours());
        Ok(end.map(|end| match self.input.early_end() {
            Some(cause) => {
                End::Cut(format!("{} is cut short: {cause}; all complete samples are used", self.input.name))
            }
            None => end,
        }))
    }

    fn stop(&mut self, _: &mut dyn Sink) -> Result<()> {
        Ok(())
    }
}
