//! A kernel for tests. No board has big and little cores, and none runs Linux 3.10.

use super::perf::{Control, Kernel, Slot};
use super::{Ring, Watch, ENDIAN, MILLISECOND};
use crate::arch::Writer;
use crate::event::attr::{kind::SOFTWARE, read_format, Attr};
use crate::format::record::kind;
use nix::sys::memfd::{memfd_create, MFdFlags};

use std::cell::Cell;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Mutex;

pub struct Fake {
    /// The `errno` with which an event is refused, if it is.
    pub refuse: fn(&Attr, Slot, u32) -> Option<i32>,
    /// Whether an open event leaves a sample in its ring.
    pub fires: bool,
    /// The `errno` with which events refuse to be enabled, if they do.
    pub enable_error: Option<i32>,
    /// Above 1, counters are multiplexed.
    pub enabled_per_running: u64,
    /// With big and little cores, the percent of a task's time that it runs on each CPU. The first CPU has
    /// the first PMU.
    pub mixed_cores: &'static [u64],
    pub page_size: usize,
    pub most_locked_pages: usize,
    pub settings: &'static [(&'static str, i64)],
    /// Every event that was opened; its descriptor is its index.
    pub opened: Mutex<Vec<(Attr, Slot)>>,
    /// Those whose CPU has gone offline.
    pub ended: Mutex<Vec<RawFd>>,
    /// Each one that was set.
    pub periods: Mutex<Vec<u64>>,
    /// The kernel's side of every ring that was mapped.
    pub rings: Mutex<Vec<Ring>>,
}

impl Fake {
    pub fn new(refuse: fn(&Attr, Slot, u32) -> Option<i32>) -> Fake {
        Fake {
            refuse,
            fires: true,
            enable_error: None,
            enabled_per_running: 1,
            mixed_cores: &[],
            page_size: 4096,
            most_locked_pages: 1024,
            settings: &[],
            opened: Mutex::default(),
            ended: Mutex::default(),
            periods: Mutex::default(),
            rings: Mutex::default(),
        }
    }

    /// Writes records into each ring, and waits until eprof has taken them.
    pub fn emit(&self, records: &[Vec<u8>]) {
        let mut rings = self.rings.lock().unwrap();
        rings.iter_mut().zip(records).for_each(|(ring, records)| ring.write(records));
        while !rings.iter().all(Ring::is_empty) {
            std::thread::yield_now();
        }
    }

    /// With mixed cores, the percent of its task's time for which an event counts.
    fn percent_running(&self, event: RawFd) -> Option<u64> {
        let (attr, slot) = self.opened.lock().unwrap()[event as usize];
        let is_on_one_cpu = slot.tid >= 0 && (slot.cpu >= 0 || attr.kind != SOFTWARE);
        self.mixed_cores.get(slot.cpu.max(0) as usize).copied().filter(|_| is_on_one_cpu)
    }

    pub fn leak(self) -> &'static Fake {
        Box::leak(Box::new(self))
    }
}

impl Kernel for Fake {
    fn open(&self, attr: &[u8; 128], slot: Slot, flags: u32) -> io::Result<RawFd> {
        let attr = Attr::parse(attr, ENDIAN).unwrap();
        if let Some(errno) = (self.refuse)(&attr, slot, flags) {
            return Err(io::Error::from_raw_os_error(errno));
        }
        let mut opened = self.opened.lock().unwrap();
        opened.push((attr, slot));
        Ok(opened.len() as RawFd - 1)
    }

    fn close(&self, _: RawFd) {}

    fn control(&self, _: RawFd, control: &Control) -> io::Result<()> {
        if let Control::Period(&period) = control {
            if self.setting("perf_event_max_sample_rate").is_some_and(|most| period > most as u64) {
                return Err(io::Error::from_raw_os_error(libc::EINVAL));
            }
            self.periods.lock().unwrap().push(period);
        }
        let errno = self.enable_error.filter(|_| matches!(control, Control::Enable));
        errno.map_or(Ok(()), |errno| Err(io::Error::from_raw_os_error(errno)))
    }

    fn read(&self, event: RawFd, values: &mut [u64]) -> io::Result<()> {
        values.fill(100 + event as u64);
        let counts_losses =
            self.opened.lock().unwrap()[event as usize].0.read_format & read_format::LOST != 0;
        match values {
            [_, enabled, _id, lost] if counts_losses => {
                let has_ended = self.ended.lock().unwrap().contains(&event);
                (*enabled, *lost) = (if has_ended { 0 } else { super::now() }, 0)
            }
            [count, enabled, running] => {
                // A task runs for 1,000 ns, and has ten events in each.
                if let Some(percent) = self.percent_running(event) {
                    let is_counter = self.opened.lock().unwrap()[event as usize].0.kind != SOFTWARE;
                    *running = 10 * percent / if is_counter { self.enabled_per_running } else { 1 };
                    (*count, *enabled) = (if is_counter { 10 * *running } else { 0 }, 1000);
                } else {
                    *enabled *= self.enabled_per_running
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn map(&self, event: RawFd, pages: usize) -> io::Result<Ring> {
        if pages > self.most_locked_pages {
            return Err(io::Error::from_raw_os_error(libc::EPERM));
        }
        let memory = std::fs::File::from(memfd_create(c"ring", MFdFlags::MFD_CLOEXEC)?);
        memory.set_len(((1 + pages) * self.page_size) as u64)?;
        let map = || Ring::map(Some(memory.as_raw_fd()), self.page_size, pages);
        let mut ring = map()?;
        self.rings.lock().unwrap().push(map()?);
        if self.fires && self.percent_running(event) != Some(0) {
            let mut record = Vec::new();
            let mut out = Writer::new(&mut record, ENDIAN);
            let start = out.begin_record(kind::SAMPLE, 0);
            out.u64(0x1000).end_record(start, &[]);
            ring.write(&record);
        }
        Ok(ring)
    }

    fn wait(&self, _: &mut [Watch], deadline: u64) {
        super::poll(&mut [], deadline.min(super::now() + MILLISECOND / 10))
    }

    fn page_size(&self) -> usize {
        self.page_size
    }

    fn setting(&self, name: &str) -> Option<i64> {
        self.settings.iter().find(|setting| setting.0 == name).map(|setting| setting.1)
    }

    fn has_mixed_cores(&self) -> bool {
        !self.mixed_cores.is_empty()
    }
}

thread_local! {
    static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) };
static BUDGET: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The largest allocation that this thread has asked for since the last call.
pub fn take_largest_allocation() -> usize {
    LARGEST_ALLOCATION.take()
}

pub(super) fn see_allocation(size: usize) {
    LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(size));
}

/// For this thread, the memory budget is this, and all of it is free.
pub fn set_budget(bytes: Option<usize>) {
    BUDGET.set(bytes);
}

pub(super) fn budget() -> Option<usize> {
    BUDGET.get()
}
