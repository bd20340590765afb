//! A recording, from a file or a stream, as a source of records.

use crate::arch::Endian;
use crate::event::{self, Consumer, End, Sink, Source};
use crate::format::reader::{self, ReadAt, Reader};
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

#[cfg(feature = "flight")]
fn by_offset(input: Rc<Input>) -> crate::format::blocks::Source {
    Rc::new(move |buffer, offset| input.read_some_at(buffer, offset))
}

/// `DEVICE.old` is no file, and stands for the older ring on that device, or in a copy of it.
#[cfg(feature = "flight")]
fn device_of_earlier_ring(path: &Path) -> Option<&Path> {
    use std::os::unix::ffi::OsStrExt;
    let device = Path::new(std::ffi::OsStr::from_bytes(path.as_os_str().as_bytes().strip_suffix(b".old")?));
    let found = device.metadata().ok().filter(|_| !path.exists())?;
    let has_halves = || {
        let label = crate::format::blocks::Label::read(&by_offset(Rc::new(Input::open(device, "").ok()?)), 0);
        Some(label.ok()??.second_half != 0)
    };
    let is_device = std::os::unix::fs::FileTypeExt::is_block_device(&found.file_type());
    (is_device || found.is_file() && has_halves()?).then_some(device)
}

/// The latest time of any sample.
#[cfg(feature = "flight")]
struct LastTime(u64);

#[cfg(feature = "flight")]
impl Sink for LastTime {
    fn record(&mut self, record: &event::Record) -> Result<()> {
        if matches!(record.body, event::Body::Sample(_)) {
            self.0 = self.0.max(record.time);
        }
        Ok(())
    }
}

#[cfg(feature = "flight")]
impl Recording {
    pub fn last_time(mut self) -> Result<u64> {
        let mut last = LastTime(0);
        self.read_all(&mut last).map(|_| last.0)
    }

    pub fn is_in_blocks(&self) -> bool {
        self.reader.is_in_blocks()
    }

    pub fn copy_plain(&mut self, out: &mut dyn io::Write) -> Result<End> {
        self.reader.copy_plain(out)
    }
}

impl Recording {
    /// Waits for the recording's first bytes. From then on a signal ends a stream, and not eprof.
    /// `remedy` is for a file that cannot be opened.
    pub fn at(path: &Path, remedy: &str) -> Result<Recording> {
        #[cfg(feature = "flight")]
        let device = device_of_earlier_ring(path);
        #[cfg(feature = "flight")]
        let path = device.unwrap_or(path);
        #[cfg(not(feature = "flight"))]
        let device = None::<&Path>;
        Recording::read(Input::open(path, remedy)?, device.is_some())
    }

    #[cfg(feature = "pc")]
    pub fn of(input: Input) -> Result<Recording> {
        Recording::read(input, false)
    }

    /// `wants_earlier` picks the older of a device's rings.
    #[cfg_attr(not(feature = "flight"), allow(unused_variables))]
    fn read(input: Input, wants_earlier: bool) -> Result<Recording> {
        let input = Rc::new(input);
        let seekable = input.clone();
        let read_at = (!input.is_stream())
            .then(|| -> ReadAt { Box::new(move |offset, size| seekable.read_at(offset, size)) });
        #[cfg_attr(not(feature = "flight"), allow(unused_mut))]
        let mut bytes = reader::Input::new(Box::new(Shared(input.clone())), input.name.clone());
        #[cfg(feature = "flight")]
        {
            bytes.name += if wants_earlier { ".old" } else { "" };
            bytes.container.wants_earlier = wants_earlier;
            bytes.container.seekable = input.length().map(|length| (by_offset(input.clone()), length));
        }
        let reader = Reader::of(bytes, read_at)?;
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
