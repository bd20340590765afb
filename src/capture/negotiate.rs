//! Opens one event on every slot, giving up only what the kernel refuses, and explains a refusal.

use super::event::Event;
use super::procfs;
use super::target::Scope;
use crate::event::attr::{field, flag, kind, read_format};
use crate::event::Attr;
use crate::message::{Cause, Error};
use crate::sys::perf::{Control, EventFd, Kernel, Slot, CLOSE_ON_EXEC};
use crate::sys::{process, ENDIAN};
use crate::text::Escaped;
use std::io;

/// What each step back in time lacks: Linux 5.0, 4.0, 3.15, 3.13 and 3.11.
const OLDER_KERNELS: [(u64, u32); 6] = [
    (0, CLOSE_ON_EXEC),
    (flag::KSYMBOL, CLOSE_ON_EXEC),
    (flag::KSYMBOL | flag::USE_CLOCKID, CLOSE_ON_EXEC),
    (flag::KSYMBOL | flag::USE_CLOCKID | flag::COMM_EXEC, CLOSE_ON_EXEC),
    (flag::KSYMBOL | flag::USE_CLOCKID | flag::COMM_EXEC | flag::MMAP2, CLOSE_ON_EXEC),
    (flag::KSYMBOL | flag::USE_CLOCKID | flag::COMM_EXEC | flag::MMAP2, 0),
];

pub struct Opened {
    /// As the kernel accepted it.
    pub attr: Attr,
    pub fds: Vec<(Slot, EventFd)>,
}

pub struct Refusal {
    pub error: io::Error,
    pub slot: Slot,
    /// The event opened, but its filter was refused.
    pub is_filter: bool,
}

impl Refusal {
    pub fn errno(&self) -> i32 {
        self.error.raw_os_error().unwrap_or(0)
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.errno(), libc::EACCES | libc::EPERM)
    }

    /// The hardware or the kernel has no such event, or cannot use it this way.
    pub fn is_unsupported(&self) -> bool {
        !self.is_filter
            && matches!(
                self.errno(),
                libc::ENOENT | libc::ENODEV | libc::ENXIO | libc::EOPNOTSUPP | libc::EINVAL
            )
    }

    #[inline(never)]
    pub fn explain(&self, kernel: &dyn Kernel, event: &Event) -> Error {
        let (name, cause, tid) = (event.name(), Cause(&self.error), self.slot.tid);
        if let Some(filter) = event.filter.as_ref().filter(|_| self.is_filter) {
            let fields = event.format.iter().flat_map(|format| &format.fields);
            let fields = fields.fold(String::new(), |text, field| text + " " + &field.name);
            return failure!(
                "the kernel refuses the filter `{}` for {name}: {cause}\nIts fields are:{fields}",
                Escaped(filter.as_bytes())
            );
        }
        #[cfg(feature = "pmu")]
        if let Some(named) = event.named.as_ref().filter(|_| self.is_unsupported()) {
            if named.is_uncore {
                return failure!("cannot open {name}: its PMU counts for the whole chip, knows no tasks and gives no samples\nUse `eprof stat -a`.");
            } else if event.is_absent_from(self.slot.cpu) {
                return failure!(
                    "cannot open {name}: CPU {} does not have its PMU\nLeave out -C.",
                    self.slot.cpu
                );
            }
        }
        #[cfg(feature = "waits")]
        if event.attr.has(flag::CONTEXT_SWITCH) && self.errno() == libc::EINVAL {
            return failure!("this kernel has no switch records, which came with Linux 4.3\n`record -g -e context-switches -c 1` shows where threads wait, but not for how long.");
        }
        let is_hardware = !matches!(event.attr.kind, kind::SOFTWARE | kind::TRACEPOINT);
        match (self.errno(), kernel.setting("perf_event_paranoid")) {
            (libc::ENOSYS, None) => failure!("this kernel has no perf_event_open (ENOSYS)\nRebuild it with CONFIG_PERF_EVENTS=y."),
            (libc::EACCES | libc::EPERM, _) if tid > 0 && process::user_id() != 0 && procfs::owner(tid) != Some(process::user_id()) => {
                failure!("cannot watch {tid}: it belongs to another user\nRun eprof as that user, or as root.")
            }
            (libc::EACCES | libc::EPERM, Some(level)) if level > allowing_level(&event.attr, tid) && process::user_id() != 0 => failure!(
                "cannot open {name}: kernel.perf_event_paranoid is {level}\nRun eprof as root, or `sysctl kernel.perf_event_paranoid={}`.",
                allowing_level(&event.attr, tid)
            ),
            (libc::EACCES | libc::EPERM | libc::ENOSYS, _) => failure!(
                "cannot open {name}: {cause}\nA container's seccomp profile, a security module or a missing CAP_PERFMON forbids \
                 perf_event_open; run eprof as root on the host."
            ),
            (libc::ESRCH, _) => failure!("thread {tid} has exited"),
            (libc::EMFILE, _) => failure!("cannot open {name}: {cause}; each thread takes one per CPU\nRaise `ulimit -n`, or use -a."),
            (libc::EBUSY, _) => failure!("cannot open {name}: another program holds the PMU\nStop it, or use -e cpu-clock."),
            (libc::EOPNOTSUPP, _) if is_hardware => {
                failure!("cannot open {name}: the PMU cannot sample it, or not with these modifiers (EOPNOTSUPP)\nUse -e cpu-clock.")
            }
            _ if is_hardware && self.is_unsupported() => {
                failure!("cannot open {name}: this CPU has no such counter, or the kernel no driver for its PMU ({cause})\nUse -e cpu-clock.")
            }
            _ => failure!("cannot open {name}: {cause}\n-vv shows what was tried."),
        }
    }
}

/// The highest `perf_event_paranoid` that lets a plain user open this.
fn allowing_level(attr: &Attr, tid: i32) -> i64 {
    match () {
        () if attr.kind == kind::TRACEPOINT => -1,
        () if tid < 0 => 0,
        () if attr.has(flag::EXCLUDE_USER) => 1,
        () => 2,
    }
}

/// Opens `event`, with the rest of its attribute from `attr`, on all of `slots`. The first slot settles
/// the attribute. Compare the result's with what was asked to see what had to go.
pub fn open(
    kernel: &'static dyn Kernel,
    event: &Event,
    attr: Attr,
    scope: &Scope,
    slots: &[(Slot, bool)],
) -> Result<Opened, Refusal> {
    let mut settled = None;
    let mut fds = Vec::new();
    let mut last_refusal = None;
    // Those that have the PMU come first.
    let in_turn = (0..=u8::from(!event.cpus().is_empty())).flat_map(|turn| {
        slots.iter().filter(move |(slot, _)| u8::from(event.is_absent_from(slot.cpu)) == turn)
    });
    for &(slot, inherits) in in_turn {
        let inherit = |attr: Attr| Attr {
            flags: attr.flags & !flag::INHERIT | if inherits { flag::INHERIT } else { 0 },
            ..attr
        };
        let fd = match settled {
            Some((attr, flags)) if event.is_absent_from(slot.cpu) => {
                attempt(kernel, &stand_in(inherit(attr)), slot, flags)
            }
            Some((attr, flags)) => attempt(kernel, &inherit(attr), slot, flags),
            None => settle(kernel, inherit(attr), event.precision_may_drop, slot).map(|(fd, attr, flags)| {
                settled = Some((attr, flags));
                fd
            }),
        };
        match fd.map_err(|error| Refusal { error, slot, is_filter: false }) {
            Ok(fd) => {
                if let Some(filter) = &event.filter {
                    fd.control(&Control::Filter(filter)).map_err(|error| Refusal {
                        error,
                        slot,
                        is_filter: true,
                    })?;
                }
                fds.push((slot, fd));
            }
            Err(refusal) if refusal.errno() == libc::ESRCH => last_refusal = Some(refusal),
            Err(refusal) if refusal.is_denied() && scope.is_best_effort && settled.is_some() => {
                verbose!("leaving out thread {}: {}", slot.tid, Cause(&refusal.error))
            }
            Err(_) if scope.offline_cpus.contains(&slot.cpu) && slot.tid >= 0 && settled.is_some() => {}
            Err(refusal) => return Err(refusal),
        }
    }
    match (settled, last_refusal) {
        (None, Some(refusal)) => Err(refusal),
        _ => Ok(Opened { attr: settled.map_or(attr, |(attr, _)| attr), fds }),
    }
}

/// For a CPU that lacks the event's PMU. It gives no sample, but has a ring, tracks tasks and counts time.
pub fn stand_in(attr: Attr) -> Attr {
    Attr { kind: kind::SOFTWARE, config: crate::event::event_names::DUMMY, precise: 0, ..attr }
}

fn settle(
    kernel: &'static dyn Kernel,
    mut attr: Attr,
    precision_may_drop: bool,
    slot: Slot,
) -> io::Result<(EventFd, Attr, u32)> {
    loop {
        let error = match try_older_forms(kernel, attr, precision_may_drop, slot) {
            Ok(found) => return Ok(found),
            Err(error) => error,
        };
        let may_leave_out_kernel =
            !attr.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER) && attr.kind != kind::TRACEPOINT;
        match error.raw_os_error() {
            Some(libc::EACCES | libc::EPERM) if may_leave_out_kernel => attr.flags |= flag::USER_ONLY,
            // It came with Linux 6.0.
            Some(libc::EINVAL) if attr.read_format & read_format::LOST != 0 => {
                attr.read_format &= !read_format::LOST
            }
            // User registers came to PowerPC in Linux 4.7 and to s390 in 4.15.
            Some(libc::EINVAL | libc::ENOSYS) if attr.samples(field::REGS_USER) => {
                attr.sample_type &= !(field::REGS_USER | field::STACK_USER);
                attr.flags &= !flag::EXCLUDE_CALLCHAIN_USER;
                (attr.user_registers, attr.user_stack_bytes) = (0, 0);
            }
            _ => return Err(error),
        }
    }
}

fn try_older_forms(
    kernel: &'static dyn Kernel,
    wanted: Attr,
    precision_may_drop: bool,
    slot: Slot,
) -> io::Result<(EventFd, Attr, u32)> {
    let mut error = io::Error::from_raw_os_error(libc::EINVAL);
    for (lacking, flags) in OLDER_KERNELS {
        for precise in (if precision_may_drop { 0 } else { wanted.precise }..=wanted.precise).rev() {
            let attr = Attr { flags: wanted.flags & !lacking, precise, ..wanted };
            match attempt(kernel, &attr, slot, flags) {
                Ok(fd) => return Ok((fd, attr, flags)),
                Err(refusal) => error = refusal,
            }
        }
        if error.raw_os_error() != Some(libc::EINVAL) {
            break;
        }
    }
    Err(error)
}

pub fn attempt(kernel: &'static dyn Kernel, attr: &Attr, slot: Slot, flags: u32) -> io::Result<EventFd> {
    let result = EventFd::open(kernel, &attr.encode(ENDIAN), slot, flags);
    if crate::message::verbosity() >= 2 {
        let answer = result
            .as_ref()
            .map_or_else(|error| error.to_string(), |event| format!("descriptor {}", event.fd));
        debug!(
            "perf_event_open {}: type {} config {:#x} {} {} sample_type {:#x} flags {:#x} precise_ip {} regs {:#x} stack {}, \
             pid {} cpu {} open flags {flags}: {answer}",
            attr.name(),
            attr.kind,
            attr.config,
            if attr.has(flag::FREQ) { "freq" } else { "period" },
            attr.period,
            attr.sample_type,
            attr.flags,
            attr.precise,
            attr.user_registers,
            attr.user_stack_bytes,
            slot.tid,
            slot.cpu,
        );
    }
    result
}

/// Enables or disables all, even past one that fails.
pub fn switch(fds: &[(Slot, EventFd)], is_on: bool) -> Result<(), Error> {
    let mut outcome = Ok(());
    for (_, event) in fds {
        match event.control(if is_on { &Control::Enable } else { &Control::Disable }) {
            Err(error) if error.raw_os_error() != Some(libc::ESRCH) => outcome = Err(error),
            _ => {}
        }
    }
    outcome.map_err(|error| {
let verb = if is_on { "start" } else { "stop" };
failure!("cannot {verb} an event: {}\nA security module or a seccomp profile may forbid it; see the kernel's log.", Cause(&error))
})
}

/// Says once that the kernel's share had to be left out.
#[inline(never)]
pub fn note_user_only(kernel: &dyn Kernel) {
    let level = kernel.setting("perf_event_paranoid").unwrap_or(2);
    note!("measuring user space only: kernel.perf_event_paranoid is {level}; 1, or root, adds the kernel");
}

/// Says that whole CPUs had to give way to [`Scope::own_processes`].
#[inline(never)]
pub fn note_own_processes(kernel: &dyn Kernel) {
    let level = kernel.setting("perf_event_paranoid").unwrap_or(2);
    note!("measuring only your own processes: kernel.perf_event_paranoid is {level}; 0, or root, adds the others");
}
