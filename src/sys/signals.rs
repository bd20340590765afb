//! Signals become a byte in a pipe, which the main loop waits on beside everything else.

use crate::message::{Cause, Result};
use nix::fcntl::OFlag;
use nix::sys::signal::{sigaction, SaFlags, SigAction, SigHandler, SigSet, SigmaskHow, Signal};
use std::io;
use std::os::fd::{IntoRawFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};

static PIPE: [AtomicI32; 2] = [AtomicI32::new(-1), AtomicI32::new(-1)];
static STOP_REQUESTS: AtomicU32 = AtomicU32::new(0);
static NEEDS_REDRAW: AtomicBool = AtomicBool::new(false);

/// From here on SIGINT, SIGTERM and SIGHUP only ask for a stop. They interrupt a blocked call.
pub fn catch() -> Result<()> {
    if wake_fd() >= 0 {
        return Ok(());
    }
    let (read, write) = nix::unistd::pipe2(OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)
        .map_err(|errno| failure!("cannot make a pipe: {}", Cause(&errno.into())))?;
    PIPE[0].store(read.into_raw_fd(), SeqCst);
    PIPE[1].store(write.into_raw_fd(), SeqCst);
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGCHLD, Signal::SIGWINCH] {
        // Under `nohup`, a hang-up is meant to change nothing.
        if matches!(
            (signal, set(signal, SigHandler::Handler(on_signal))),
            (Signal::SIGHUP, Some(SigHandler::SigIgn))
        ) {
            set(signal, SigHandler::SigIgn);
        }
    }
    // A file size limit is then an error from `write`, with a cause to report.
    set(Signal::SIGXFSZ, SigHandler::SigIgn);
    Ok(())
}

/// Returns the handler that was there before.
pub(super) fn set(signal: Signal, handler: SigHandler) -> Option<SigHandler> {
    let restart = matches!(signal, Signal::SIGCHLD | Signal::SIGWINCH | Signal::SIGTSTP);
    let action = SigAction::new(
        handler,
        if restart { SaFlags::SA_RESTART } else { SaFlags::empty() },
        SigSet::empty(),
    );
    // SAFETY: every handler in `sys` keeps to atomics and async-signal-safe calls.
    unsafe { sigaction(signal, &action) }.ok().map(|before| before.handler())
}

extern "C" fn on_signal(signal: libc::c_int) {
    match signal {
        libc::SIGWINCH => request_redraw(),
        libc::SIGCHLD => wake(),
        _ => request_stop(),
    }
}

pub fn request_stop() {
    STOP_REQUESTS.fetch_add(1, SeqCst);
    wake();
}

pub(super) fn request_redraw() {
    NEEDS_REDRAW.store(true, SeqCst);
    wake();
}

/// Makes [`wake_fd`] readable. Any thread or handler may call it.
pub fn wake() {
    let errno = nix::errno::Errno::last_raw();
    // SAFETY: one byte is read from a live constant. A full pipe is as good as a written byte.
    unsafe { libc::write(PIPE[1].load(SeqCst), b"!".as_ptr().cast(), 1) };
    nix::errno::Errno::set_raw(errno);
}

pub fn wake_fd() -> RawFd {
    PIPE[0].load(SeqCst)
}

pub fn clear_wakes() {
    let mut bytes = [0u8; 256];
    // SAFETY: the kernel writes at most the buffer's length.
    unsafe { libc::read(wake_fd(), bytes.as_mut_ptr().cast(), bytes.len()) };
}

pub fn stop_requests() -> u32 {
    STOP_REQUESTS.load(SeqCst)
}

/// Whether the window changed size, or eprof was suspended, since the last call.
pub fn take_redraw() -> bool {
    NEEDS_REDRAW.swap(false, SeqCst)
}

/// Starts a thread that takes no signals, so that they interrupt the main one. `std::thread` would
/// bring `printf` with it, 20 KB in all.
pub fn spawn_thread(work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    type Work = Box<dyn FnOnce() + Send>;
    extern "C" fn start(work: *mut libc::c_void) -> *mut libc::c_void {
        // SAFETY: it is the box that `spawn_thread` gave up, and only this thread has it.
        (unsafe { Box::from_raw(work.cast::<Work>()) })();
        std::ptr::null_mut()
    }
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let (mut thread, work) = (std::mem::MaybeUninit::uninit(), Box::into_raw(Box::new(work)));
    // SAFETY: `thread` is only written, and `start` takes over `work`, which is `Send` and owns its data.
    let errno = unsafe { libc::pthread_create(thread.as_mut_ptr(), std::ptr::null(), start, work.cast()) };
    before.thread_set_mask()?;
    match errno {
        0 => Ok(()),
        _ => Err(io::Error::from_raw_os_error(errno)),
    }
}
