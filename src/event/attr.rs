//! What an event counts, and what its samples hold: `perf_event_attr`.

pub mod kind {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const CACHE: u32 = 3;
    pub const RAW: u32 = 4;
}

/// Bits of `sample_type`.
pub mod field {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const IDENTIFIER: u64 = 1 << 16;
}

/// Bits of `read_format`.
pub mod read_format {
    pub const TIME_ENABLED: u64 = 1 << 0;
    pub const TIME_RUNNING: u64 = 1 << 1;
    pub const ID: u64 = 1 << 2;
    pub const GROUP: u64 = 1 << 3;
    pub const LOST: u64 = 1 << 4;
}

/// The bit-fields, numbered as a little-endian compiler lays them out.
pub mod flag {
    pub const DISABLED: u64 = 1 << 0;
    pub const INHERIT: u64 = 1 << 1;
    pub const EXCLUDE_USER: u64 = 1 << 4;
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const EXCLUDE_HV: u64 = 1 << 6;
    pub const EXCLUDE_IDLE: u64 = 1 << 7;
    pub const MMAP: u64 = 1 << 8;
    pub const COMM: u64 = 1 << 9;
    pub const FREQ: u64 = 1 << 10;
    pub const ENABLE_ON_EXEC: u64 = 1 << 12;
    pub const TASK: u64 = 1 << 13;
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub const EXCLUDE_GUEST: u64 = 1 << 20;
    pub const EXCLUDE_CALLCHAIN_KERNEL: u64 = 1 << 21;
    pub const EXCLUDE_CALLCHAIN_USER: u64 = 1 << 22;
    pub const MMAP2: u64 = 1 << 23;
    pub const COMM_EXEC: u64 = 1 << 24;
    /// We only ever ask for `CLOCK_MONOTONIC`.
    pub const USE_CLOCKID: u64 = 1 << 25;
    #[cfg(feature = "pmu")]
    pub const CONTEXT_SWITCH: u64 = 1 << 26;
    pub const KSYMBOL: u64 = 1 << 29;

    /// These ask for the records of tasks and their mappings.
    pub const TRACKING: u64 = MMAP | MMAP2 | COMM | COMM_EXEC | TASK | KSYMBOL;
    /// Newer kernels refuse a plain user the kernel's frames, even where there can be none.
    pub const USER_ONLY: u64 = EXCLUDE_KERNEL | EXCLUDE_HV | EXCLUDE_CALLCHAIN_KERNEL;
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attr {
    pub kind: u32,
    pub config: u64,
    /// `config1` and `config2`, which only an event that is named through its PMU sets.
    pub more_config: [u64; if cfg!(feature = "pmu") { 2 } else { 0 }],
    /// The frequency instead, with [`flag::FREQ`].
    pub period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub flags: u64,
    pub precise: u8,
    pub wakeup: u32,
    pub branch_sample_type: u64,
    pub user_registers: u64,
    pub user_stack_bytes: u32,
}

impl Attr {
    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// Whether it counts all the while that a task runs, as a clock or the PMU does.
    pub fn counts_cpu_work(&self) -> bool {
        self.is_clock() || !matches!(self.kind, kind::SOFTWARE | kind::TRACEPOINT)
    }

    /// Its `period`, were it sampled so many times less often.
    #[inline(never)]
    pub fn slowed_period(&self, times: u32) -> u64 {
        match self.has(flag::FREQ) {
            true => self.period / u64::from(times),
            false => self.period.saturating_mul(times.into()),
        }
    }

    pub fn samples(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }
}
