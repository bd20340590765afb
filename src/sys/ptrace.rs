//! Stopping a thread for a moment. It is traced only from [`interrupt`] to [`Stop::release`], and the kernel
//! releases it if eprof dies. All calls must come from one thread, which has no children.

use super::{checked, process, signals};
use libc::{c_int, c_long};
use nix::errno::Errno;
use nix::sys::signal::{SigHandler, SigSet, Signal};
use std::io;

const PEEK_USER: c_long = 3;
const DETACH: c_long = 17;
const GET_REGISTERS: c_long = 0x4204;
const SET_REGISTERS: c_long = 0x4205;
const SEIZE: c_long = 0x4206;
const INTERRUPT: c_long = 0x4207;
const GET_MASK: c_long = 0x420a;
const SET_MASK: c_long = 0x420b;

/// # Safety
/// `data` must point to what the request reads or writes, if it does either.
unsafe fn request(request: c_long, tid: i32, address: usize, data: usize) -> io::Result<c_long> {
    checked(libc::syscall(libc::SYS_ptrace, request, tid as c_long, address, data))
}

/// The thread stops when it next runs, and [`wait`] then reports it.
pub fn interrupt(tid: i32) -> io::Result<()> {
    // SAFETY: neither request takes a pointer.
    unsafe {
        request(SEIZE, tid, 0, 0)?;
        process::note_traced(tid);
        // It fails only for a thread that has ended, which `wait` reports too.
        let _ = request(INTERRUPT, tid, 0, 0);
    }
    Ok(())
}

pub struct Stop {
    /// That of the process instead, if the thread has executed a program meanwhile.
    pub tid: i32,
    /// The signal that it was about to take, or zero.
    pub signal: c_int,
}

pub enum Report {
    Stopped(Stop),
    Ended(i32),
    TimedOut,
    NothingTraced,
}

/// Waits for any traced thread, or for the [`Alarm`].
pub fn wait() -> Report {
    const OWN_TRACEES: c_int = libc::__WALL | libc::__WNOTHREAD;
    let (mut tid, mut status) = (-1, 0);
    // SAFETY: a `siginfo_t` may be zero, the kernel writes one, and after `waitid` it is that of a child.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        // To take a stop is to take its signal, which would then die with eprof. Before Linux 4.7 there is no
        // other way to see a thread's.
        if libc::waitid(libc::P_ALL, 0, &mut info, libc::WEXITED | libc::WNOWAIT | OWN_TRACEES) == 0 {
            tid = info.si_pid();
            if info.si_code == libc::CLD_TRAPPED {
                return stopped(tid, info.si_status());
            }
        }
    }
    if tid > 0 || Errno::last() == Errno::EINVAL {
        // SAFETY: the kernel writes one `int`.
        tid = unsafe { libc::waitpid(tid, &mut status, OWN_TRACEES) };
    }
    match tid {
        ..0 if Errno::last() == Errno::EINTR => Report::TimedOut,
        ..0 => Report::NothingTraced,
        _ if libc::WIFSTOPPED(status) => stopped(tid, status >> 8),
        _ => {
            process::note_reaped(tid, status);
            Report::Ended(tid)
        }
    }
}

/// Our own stop, and one of job control, have an event's number above the signal.
fn stopped(tid: i32, code: c_int) -> Report {
    Report::Stopped(Stop { tid, signal: if code >> 8 == 0 { code } else { 0 } })
}

impl Stop {
    /// Reads or sets the general registers. Returns how many bytes they take, or zero.
    pub fn transfer_registers(&self, bytes: &mut [u8], sets: bool) -> usize {
        const PRSTATUS: usize = 1;
        let mut vector = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let kind = if sets { SET_REGISTERS } else { GET_REGISTERS };
        // SAFETY: the kernel uses at most the vector's bytes, and writes its length.
        let outcome = unsafe { request(kind, self.tid, PRSTATUS, &raw mut vector as usize) };
        outcome.map_or(0, |_| vector.iov_len)
    }

    /// A call such as `epoll_pwait` lends the thread another mask of signals. This gives it its own back at once,
    /// or a signal could run its handler before the call is restarted. It does nothing before Linux 5.0.
    pub fn restore_signal_mask(&self) {
        const BYTES: usize = if cfg!(target_arch = "mips") { 16 } else { 8 };
        let mut mask = [0u64; 2];
        // SAFETY: the kernel writes, and then reads, one set of signals.
        let _ = unsafe {
            request(GET_MASK, self.tid, BYTES, &raw mut mask as usize)
                .and_then(|_| request(SET_MASK, self.tid, BYTES, &raw mut mask as usize))
        };
    }

    /// Zero if it cannot be read.
    pub fn user_word(&self, address: usize) -> usize {
        let mut word = 0usize;
        // SAFETY: the kernel writes one word.
        let _ = unsafe { request(PEEK_USER, self.tid, address, &raw mut word as usize) };
        word
    }

    /// The thread goes on, or stays stopped if job control wants that. False if it is being killed, and then
    /// [`wait`] reports it once more.
    pub fn release(self) -> bool {
        // SAFETY: it takes no pointer.
        unsafe { request(DETACH, self.tid, 0, self.signal as usize) }.is_ok()
    }
}

/// Ends the calling thread's [`wait`] for one that does not get to run.
pub struct Alarm(c_int);

impl Alarm {
    pub fn new() -> Alarm {
        #[repr(C)]
        struct SigEvent(usize, [c_int; 3], [c_int; 12]);
        extern "C" fn interrupt_wait(_: c_int) {}
        signals::set(Signal::SIGVTALRM, SigHandler::Handler(interrupt_wait));
        let _ = SigSet::from(Signal::SIGVTALRM).thread_unblock();
        let mut id = -1;
        // SAFETY: the kernel reads one `sigevent` of 64 bytes, and writes one `int`. Without timers, `wait`
        // only takes longer.
        unsafe {
            let tid = libc::syscall(libc::SYS_gettid) as c_int;
            let event = SigEvent(0, [libc::SIGVTALRM, libc::SIGEV_THREAD_ID, tid], [0; 12]);
            libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC as c_long, &event, &mut id);
        }
        Alarm(id)
    }

    /// It rings once, after less than a second.
    pub fn set(&self, nanoseconds: u64) {
        let times: [c_long; 4] = [0, 0, 0, nanoseconds as c_long];
        // SAFETY: the kernel reads one `itimerspec` of `long`s, and is asked to write nothing.
        unsafe { libc::syscall(libc::SYS_timer_settime, self.0 as c_long, 0usize, &times, 0usize) };
    }
}
