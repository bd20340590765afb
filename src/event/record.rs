//! What a source tells a sink.

use super::{Attr, FileNumber, Note, Sample};

#[derive(Debug)]
pub struct Record<'a> {
    /// Nanoseconds on the samples' clock. A record that has no time of its own has that of the one before.
    pub time: u64,
    pub body: Body<'a>,
    /// The running kernel's bytes for it, which a recorder copies for speed. Empty from any other source.
    pub encoded: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn new(time: u64, body: Body<'a>) -> Record<'a> {
        Record { time, body, encoded: &[] }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    Sample(&'a Sample<'a>),
    Mmap(Mmap<'a>),
    Comm {
        pid: u32,
        tid: u32,
        name: &'a [u8],
        is_exec: bool,
    },
    Fork {
        task: Task,
        copies_maps: bool,
    },
    Exit(Task),
    /// A thread leaves its CPU, or gets it.
    #[cfg(feature = "waits")]
    Switch {
        tid: u32,
        cpu: u32,
        is_out: bool,
        /// It leaves, and could run on. Never set before Linux 4.17.
        is_preempted: bool,
    },
    /// Code that the kernel has generated, such as a BPF program's. Without a name, it has been removed.
    KernelCode {
        start: u64,
        length: u32,
        is_bpf: bool,
        name: &'a [u8],
    },
    /// Records that did not fit the ring or our queue.
    Lost(u64),
    /// The hardware's losses, or perf's closing repeat of the `Lost` total.
    LostSamples(u64),
    /// For so many nanoseconds the kernel took no sample of a running thread, to keep within its rate limit.
    Throttled(u64),
    /// The next event, with the IDs that the running kernel gave it. Samples refer to events by their order.
    Attr {
        attr: Attr,
        ids: &'a [u64],
    },
    EventName {
        event: usize,
        name: &'a [u8],
    },
    /// One of [`super::fact`], from perf's feature sections.
    Fact {
        key: &'a str,
        value: &'a [u8],
    },
    /// That of whatever is mapped from this path.
    BuildId {
        is_kernel: bool,
        path: &'a [u8],
        build_id: &'a [u8],
    },
    /// What [`super::tracepoint::TracingData`] parses.
    TracingData(&'a [u8]),
    Note(Note<'a>),
    Other,
}

/// Whose addresses these are, by the kernel's numbers. They cannot be told by value: on s390x the ranges overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    Kernel = 1,
    User = 2,
    /// A hypervisor or a guest, of which we have no map.
    #[default]
    Other,
}

impl Mode {
    /// From the `misc` field of a record's header.
    #[inline(always)]
    pub fn of(misc: u16) -> Mode {
        match misc & 7 {
            1 => Mode::Kernel,
            2 => Mode::User,
            _ => Mode::Other,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Inode {
    pub major: u32,
    pub minor: u32,
    /// Zero where the kernel is too old to tell.
    pub number: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mmap<'a> {
    pub mode: Mode,
    pub pid: u32,
    pub tid: u32,
    pub start: u64,
    pub length: u64,
    pub offset: u64,
    pub inode: Inode,
    pub is_shared: bool,
    /// In eprof's recordings. From the kernel it is the inode's generation, if that is known.
    pub file: FileNumber,
    pub build_id: &'a [u8],
    pub path: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Task {
    pub pid: u32,
    pub parent_pid: u32,
    pub tid: u32,
    pub parent_tid: u32,
}
