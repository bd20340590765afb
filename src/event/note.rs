//! What eprof's recordings say beyond perf's records.

use super::FileNumber;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Note<'a> {
    /// The machine and the run, as lines of `key=value`.
    Facts(&'a [u8]),
    /// What the board found out about a file. `jit_pid` is nonzero for a process's anonymous code.
    File {
        file: FileNumber,
        jit_pid: u32,
        /// Why some of its addresses may have no name.
        unnamed_code: u32,
        identity: &'a [u8],
    },
    /// A function, by file offset or kernel address. Without a name, only its bounds are known.
    Symbol {
        file: FileNumber,
        start: u64,
        size: u32,
        name: &'a [u8],
    },
    Status(Status),
    End {
        samples: u64,
        lost: u64,
    },
    /// From here on one sample in this many is kept, and stands for them all.
    Thinning {
        one_in: u32,
        /// The recorder was mostly waiting for its output, and not for a CPU.
        is_link_slow: bool,
    },
    /// From here on the only event is sampled this many times less often than its attribute says.
    Slowdown(u32),
    /// What `/proc` said of a process. It holds until the process executes another program.
    #[cfg(feature = "explore")]
    Process {
        pid: u32,
        parent_pid: u32,
        /// With NULs between its words.
        command: &'a [u8],
    },
    #[cfg(feature = "flight")]
    Clocks(Clocks),
    /// A damaged block is left out here, with so many samples. Nothing is known of the tasks after it.
    #[cfg(feature = "flight")]
    Gap {
        samples: u64,
    },
    #[cfg(feature = "poll")]
    Polling(Polling),
    #[cfg(feature = "memory")]
    Memory(super::memory::Accounts<'a>),
    /// Pairs of a block's ID and the bytes that are left of it. The time is as in [`super::memory::Block`].
    #[cfg(feature = "memory")]
    Released {
        time: u32,
        blocks: &'a [u8],
    },
    /// Nothing that follows refers to the file with this number.
    Forget(FileNumber),
    /// Code that has no file, such as the vDSO.
    Image {
        file: FileNumber,
        bytes: &'a [u8],
    },
}

/// One moment on three clocks, in nanoseconds.
#[cfg(feature = "flight")]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clocks {
    pub monotonic: u64,
    /// Since 1970.
    pub wall: u64,
    /// That of the kernel's log, which drifts from the monotonic clock; zero if it is not known.
    pub log: u64,
}

#[cfg(feature = "flight")]
impl Clocks {
    /// `by` wraps around for an earlier moment.
    pub fn shifted(self, by: u64) -> Clocks {
        let shift = |time: u64| time.saturating_add_signed(by as i64);
        let log = if self.log == 0 { 0 } else { shift(self.log) };
        Clocks { monotonic: shift(self.monotonic), wall: shift(self.wall), log }
    }
}

/// What polling has done so far.
#[cfg(feature = "poll")]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Polling {
    pub stops: u64,
    /// In nanoseconds, for all of them and for the longest.
    pub stopped: u64,
    pub longest_stop: u64,
    /// For a whole machine: the program that has lately used most time, or zero.
    pub busiest_pid: u32,
}

#[cfg(feature = "poll")]
impl Polling {
    pub fn add_stop(&mut self, length: u64) {
        (self.stops, self.stopped) = (self.stops + 1, self.stopped + length);
        self.longest_stop = self.longest_stop.max(length);
    }
}

/// What `/proc/stat` counts in.
pub const CLOCK_TICK: u64 = 10 * super::MILLISECOND;

/// The board's counters, of which only differences mean anything. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Status {
    /// How long sampling has run, up to the last sample before this note.
    pub elapsed: u64,
    /// When the counters below were read, on the monotonic clock.
    pub clock: u64,
    pub own_cpu: u64,
    pub own_kib: u32,
    pub forks: u32,
    /// Clock ticks spent in user space, the kernel, interrupts and idle.
    pub ticks: [u32; 4],
    /// The time of the CPUs that are sampled as a whole, and the part that the kernel calls idle.
    pub cpu_time: u64,
    pub idle_time: u64,
    /// What the first event has counted for the targets, with or without a sample.
    pub counted: u64,
    /// How often a sampled CPU went offline or came online.
    pub hotplugs: u32,
}
