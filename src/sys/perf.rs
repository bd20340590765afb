//! `perf_event_open` and what goes with it, behind the seam that tests replace.

use super::{checked, Ring, Watch};
use nix::sys::ioctl::ioctl_num_type;
use nix::{request_code_none, request_code_write};
use std::ffi::CStr;
use std::io;
use std::os::fd::RawFd;

/// `PERF_FLAG_FD_CLOEXEC`, from Linux 3.14.
pub const CLOSE_ON_EXEC: u32 = 8;

/// It has a folder for each PMU.
pub const PMU_FOLDER: &str = "/sys/bus/event_source/devices";

/// What an event watches. -1 stands for any.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    pub tid: i32,
    pub cpu: i32,
}

pub enum Control<'a> {
    Enable,
    Disable,
    /// Send records to another event's ring.
    Redirect(RawFd),
    Filter(&'a CStr),
    /// Or the frequency, for an event that has one. What tasks have inherited already keeps its own.
    Period(&'a u64),
    /// Run this BPF program at the event's tracepoint.
    #[cfg(feature = "bpf")]
    Program(RawFd),
}

pub trait Kernel: Sync {
    /// `attr` is a `perf_event_attr` in this machine's byte order.
    fn open(&self, attr: &[u8; 128], slot: Slot, flags: u32) -> io::Result<RawFd>;
    fn close(&self, event: RawFd);
    fn control(&self, event: RawFd, control: &Control) -> io::Result<()>;
    /// Reads the counter and what `read_format` adds to it.
    fn read(&self, event: RawFd, values: &mut [u64]) -> io::Result<()>;
    /// `pages` is a power of two, and does not count the header page.
    fn map(&self, event: RawFd, pages: usize) -> io::Result<Ring>;
    /// [`super::poll`] for events.
    fn wait(&self, events: &mut [Watch], deadline: u64);
    fn page_size(&self) -> usize;
    /// A number in `/proc/sys/kernel/`.
    fn setting(&self, name: &str) -> Option<i64>;
    /// Whether big and little cores have a PMU each.
    fn has_mixed_cores(&self) -> bool;
}

#[derive(Default)]
pub struct Reading {
    pub count: u64,
    /// For how long, in nanoseconds.
    pub enabled: u64,
    pub id: u64,
    /// Zero before Linux 6.0.
    pub lost: u64,
}

/// An open event, closed when dropped.
pub struct EventFd {
    kernel: &'static dyn Kernel,
    pub fd: RawFd,
}

impl EventFd {
    pub fn open(
        kernel: &'static dyn Kernel,
        attr: &[u8; 128],
        slot: Slot,
        flags: u32,
    ) -> io::Result<EventFd> {
        kernel.open(attr, slot, flags).map(|fd| EventFd { kernel, fd })
    }

    pub fn control(&self, control: &Control) -> io::Result<()> {
        self.kernel.control(self.fd, control)
    }

    pub fn read(&self, values: &mut [u64]) -> io::Result<()> {
        self.kernel.read(self.fd, values)
    }

    /// For an event that was opened to sample.
    pub fn reading(&self) -> io::Result<Reading> {
        let mut values = [0; 4];
        self.read(&mut values)?;
        let [count, enabled, id, lost] = values;
        Ok(Reading { count, enabled, id, lost })
    }
}

impl Drop for EventFd {
    fn drop(&mut self) {
        self.kernel.close(self.fd);
    }
}

/// Each architecture encodes the direction in its own way, and `SET_FILTER` holds the size of a pointer.
pub(super) const fn request(control: &Control) -> ioctl_num_type {
    match control {
        Control::Enable => request_code_none!(b'$', 0),
        Control::Disable => request_code_none!(b'$', 1),
        Control::Period(_) => request_code_write!(b'$', 4, size_of::<u64>()),
        Control::Redirect(_) => request_code_none!(b'$', 5),
        Control::Filter(_) => request_code_write!(b'$', 6, size_of::<usize>()),
        #[cfg(feature = "bpf")]
        Control::Program(_) => request_code_write!(b'$', 8, size_of::<u32>()),
    }
}

pub struct Linux;

impl Kernel for Linux {
    fn open(&self, attr: &[u8; 128], slot: Slot, flags: u32) -> io::Result<RawFd> {
        // The kernel writes its own size into an attribute that it finds too large.
        let mut attr = *attr;
        let (tid, cpu, no_group) =
            (libc::c_long::from(slot.tid), libc::c_long::from(slot.cpu), -1 as libc::c_long);
        // SAFETY: the kernel touches only the attribute, which is as long as it says.
        let fd = unsafe {
            libc::syscall(
                libc::SYS_perf_event_open,
                attr.as_mut_ptr(),
                tid,
                cpu,
                no_group,
                libc::c_ulong::from(flags),
            )
        };
        checked(fd).map(|fd| fd as RawFd)
    }

    fn close(&self, event: RawFd) {
        let _ = nix::unistd::close(event);
    }

    fn control(&self, event: RawFd, control: &Control) -> io::Result<()> {
        let argument = match control {
            Control::Enable | Control::Disable => 0,
            Control::Redirect(other) => *other as usize,
            Control::Period(period) => std::ptr::from_ref(*period) as usize,
            Control::Filter(text) => text.as_ptr() as usize,
            #[cfg(feature = "bpf")]
            Control::Program(program) => *program as usize,
        };
        // SAFETY: a pointer is to a C string or a number, which the kernel only reads.
        checked(unsafe { libc::ioctl(event, request(control), argument) }).map(drop)
    }

    fn read(&self, event: RawFd, values: &mut [u64]) -> io::Result<()> {
        // SAFETY: the kernel writes at most the slice's length, and any bits make a `u64`.
        checked(unsafe { libc::read(event, values.as_mut_ptr().cast(), size_of_val(values)) }).map(drop)
    }

    fn map(&self, event: RawFd, pages: usize) -> io::Result<Ring> {
        Ring::map(Some(event), self.page_size(), pages)
    }

    fn wait(&self, events: &mut [Watch], deadline: u64) {
        super::poll(events, deadline)
    }

    fn page_size(&self) -> usize {
        nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)
            .ok()
            .flatten()
            .map_or(4096, |size| size as usize)
    }

    fn setting(&self, name: &str) -> Option<i64> {
        let mut buffer = [0; 32];
        let text = super::memory::read_start(&format!("/proc/sys/kernel/{name}"), &mut buffer)?;
        std::str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
    }

    fn has_mixed_cores(&self) -> bool {
        super::MAY_MIX_CORES && core_pmus(PMU_FOLDER.as_ref()) > 1
    }
}

pub fn core_pmus(folder: &std::path::Path) -> usize {
    // Before Linux 4.9, only their names tell ARM's.
    let is_for_cores = |pmu: &std::fs::DirEntry| {
        pmu.file_name().as_encoded_bytes().starts_with(b"armv") || pmu.path().join("cpus").exists()
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().filter(is_for_cores).count()
}

// nix's numbers, against those of each board's headers.
#[cfg(board_build)]
const _: () = assert!(matches!(
    (
        request(&Control::Enable) as u32,
        request(&Control::Filter(c"")) as u32,
        cfg!(any(target_arch = "powerpc", target_arch = "mips")),
        size_of::<usize>()
    ),
    (0x2000_2400, 0x8004_2406, true, 4) | (0x2400, 0x4004_2406, false, 4) | (0x2400, 0x4008_2406, false, 8)
));
