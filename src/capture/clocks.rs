//! Holds the samples' clock against the wall clock and that of the kernel's log.

use crate::event::attr::{field, flag, kind};
use crate::event::{Attr, Clocks, MILLISECOND, SECOND};
use crate::sys::perf::{EventFd, Kernel, Slot};
use crate::sys::{self, Ring, ENDIAN};

/// The log's clock drifts by well under a millisecond in this time.
const INTERVAL: u64 = 10 * SECOND;
/// A larger change of the wall clock against the monotonic one means that it was set.
const STEP: u64 = 20 * MILLISECOND;

/// No call reads the log's clock. But it is also that of an event which names none, and such an event
/// gets a record whenever this thread names itself.
pub struct ClockReader {
    log: Option<(Ring, EventFd)>,
    last: Option<Clocks>,
}

impl ClockReader {
    pub fn new(kernel: &'static dyn Kernel) -> ClockReader {
        let flags = flag::COMM | flag::SAMPLE_ID_ALL | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV;
        let attr = Attr { kind: kind::SOFTWARE, sample_type: field::TIME, flags, ..Attr::default() };
        let event = EventFd::open(kernel, &attr.encode(ENDIAN), Slot { tid: 0, cpu: -1 }, 0);
        let log = event.and_then(|event| Ok((kernel.map(event.fd, 1)?, event)));
        let log = log.inspect_err(|error| {
            note!("cannot read the clock of the kernel's log: {}", crate::message::Cause(error))
        });
        ClockReader { log: log.ok(), last: None }
    }

    /// `None` while the last reading still holds.
    #[inline(never)]
    pub fn read(&mut self) -> Option<Clocks> {
        let (monotonic, wall) = (sys::now(), sys::wall_clock());
        let holds = |last: Clocks| {
            let passed = monotonic - last.monotonic;
            passed < INTERVAL && wall.abs_diff(last.wall + passed) < STEP
        };
        if self.last.is_some_and(holds) {
            return None;
        }
        let mut log = 0;
        if let Some((ring, _)) = &mut self.log {
            sys::process::rename_self();
            ring.drain(&mut |parts| {
                let records = parts.concat();
                log = ENDIAN.u64(&records, records.len().saturating_sub(8)).unwrap_or(0);
            });
        }
        Some(*self.last.insert(Clocks { monotonic, wall, log }))
    }
}
