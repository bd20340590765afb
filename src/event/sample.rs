//! A sample. Its event's attribute says which fields it has.

use super::Mode;

/// Entries of a call chain that say whose addresses follow.
pub const CONTEXT_KERNEL: u64 = -128i64 as u64;
pub const CONTEXT_USER: u64 = -512i64 as u64;
pub const LOWEST_CONTEXT: u64 = -4095i64 as u64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Sample<'a> {
    /// Index of its event.
    pub event: usize,
    pub mode: Mode,
    /// The recorder's code for why the stack is cut; zero if it is not.
    pub cut_code: u8,
    pub ip: u64,
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    /// Of the data, for a page fault.
    #[cfg(feature = "memory")]
    pub address: u64,
    /// Zero where it was not recorded, as with a single CPU.
    pub cpu: u32,
    /// How many events the kernel counted for it.
    pub period: u64,
    /// How many it stands for: its period, and that of the samples that were thinned out for it.
    pub weight: u64,
    /// How many those are.
    pub thinned_out: u32,
    /// 64-bit entries, in the recording's byte order.
    pub chain: &'a [u8],
    pub raw: &'a [u8],
    pub user: UserState<'a>,
}

/// The user-space registers and stack, if they were sampled and the thread has any.
#[derive(Clone, Copy, Debug, Default)]
pub struct UserState<'a> {
    pub is_32_bit: bool,
    pub registers: &'a [u8],
    pub stack: &'a [u8],
}

/// In a polled run, the address of a sample that has none. Its mode is [`Mode::Other`].
#[cfg(feature = "poll")]
#[derive(Clone, Copy)]
pub enum Unseen {
    UserSpace = 1,
    ShortLived = 2,
}

#[cfg(feature = "poll")]
impl Unseen {
    /// In the order of their addresses.
    pub const LABELS: [&str; 2] = ["[user space]", "[short-lived processes]"];
}
