//! Keeps eprof running on a machine that starves everything else.

use super::{checked, MILLISECOND};
use std::io;

const SCHED_DEADLINE: u32 = 6;
/// What a new thread or process starts with is the ordinary policy.
const RESET_ON_FORK: u32 = 1;
const SCHED_RESET_ON_FORK: libc::c_int = 0x4000_0000;
const PERIOD: u64 = 10 * MILLISECOND;

/// Puts a thread above every real-time priority, for at most so many percent of one CPU. The kernel enforces
/// that share, so eprof cannot starve the task that feeds a watchdog. From Linux 3.14; zero is this thread.
pub fn reserve_cpu(tid: i32, percent: u64) -> io::Result<()> {
    #[repr(C)]
    struct SchedAttr {
        size_and_policy: [u32; 2],
        flags: u64,
        nice_and_priority: [u32; 2],
        runtime_deadline_and_period: [u64; 3],
    }
    let attr = SchedAttr {
        size_and_policy: [size_of::<SchedAttr>() as u32, SCHED_DEADLINE],
        flags: RESET_ON_FORK.into(),
        nice_and_priority: [0; 2],
        runtime_deadline_and_period: [PERIOD * percent / 100, PERIOD, PERIOD],
    };
    // SAFETY: the kernel reads the structure, which is as long as it says.
    checked(unsafe { libc::syscall(libc::SYS_sched_setattr, tid as usize, &attr, 0usize) }).map(drop)
}

pub fn take_top_priority(tid: i32) -> io::Result<()> {
    let policy = (libc::SCHED_FIFO | SCHED_RESET_ON_FORK) as usize;
    // SAFETY: the kernel's `sched_param` is one `int`, which it only reads.
    checked(unsafe { libc::syscall(libc::SYS_sched_setscheduler, tid as usize, policy, &99) }).map(drop)
}

/// From Linux 4.4, only pages that were used are locked, which saves over a megabyte.
pub fn lock_memory() -> io::Result<()> {
    const MCL_ONFAULT: libc::c_int = libc::MCL_FUTURE << 1;
    // SAFETY: it takes no pointer, and changes no page's content.
    let lock =
        |flags| checked(unsafe { libc::mlockall(libc::MCL_CURRENT | libc::MCL_FUTURE | flags) }).map(drop);
    lock(MCL_ONFAULT).or_else(|_| lock(0))
}

/// Under a limit, locking all future memory would make allocations fail.
pub fn may_lock_all() -> bool {
    use nix::sys::resource::{getrlimit, Resource};
    super::process::user_id() == 0
        && super::process::set_limit(Resource::RLIMIT_MEMLOCK, libc::RLIM_INFINITY, libc::RLIM_INFINITY)
            .is_ok()
        || getrlimit(Resource::RLIMIT_MEMLOCK).is_ok_and(|(soft, _)| soft == libc::RLIM_INFINITY)
}
