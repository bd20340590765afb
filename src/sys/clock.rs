//! Clocks. A board's date may be anything, and may change at any time, so durations come from the
//! monotonic clock alone.

use nix::time::{clock_gettime, ClockId};

pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1_000_000_000;

fn nanoseconds(clock: ClockId) -> u64 {
    clock_gettime(clock).map_or(0, |time| time.tv_sec() as u64 * SECOND + time.tv_nsec() as u64)
}

/// Nanoseconds on the monotonic clock.
pub fn now() -> u64 {
    nanoseconds(ClockId::CLOCK_MONOTONIC)
}

/// Nanoseconds of CPU time that eprof has used.
pub fn own_cpu_time() -> u64 {
    nanoseconds(ClockId::CLOCK_PROCESS_CPUTIME_ID)
}

/// The same for any process; zero if it is gone, or the kernel has no such clocks.
#[cfg(feature = "poll")]
pub fn cpu_time_of(pid: i32) -> u64 {
    const SCHEDULED_TIME: i32 = 2;
    nanoseconds(ClockId::from_raw(!pid << 3 | SCHEDULED_TIME))
}

/// Nanoseconds since 1970. On 32-bit boards the `libc` crate's `time_t` ends in 2038, so the kernel is
/// asked directly. One without the 64-bit call, before Linux 5.1, cannot pass that year itself.
pub fn wall_clock() -> u64 {
    const CLOCK_GETTIME64: libc::c_long = if cfg!(target_arch = "mips") { 4403 } else { 403 };
    let mut time = [0u64; 2];
    let clock = libc::c_long::from(libc::CLOCK_REALTIME);
    // SAFETY: the kernel writes two 64-bit values.
    match size_of::<usize>() == 4 && unsafe { libc::syscall(CLOCK_GETTIME64, clock, &mut time) } == 0 {
        true => time[0] * SECOND + time[1],
        false => nanoseconds(ClockId::CLOCK_REALTIME),
    }
}
