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
#[cfg(feature = "flight")]
static WANTS_SNAPSHOT: AtomicBool = AtomicBool::new(false);
/// By number, the signals whose handling eprof has changed, and those of them that were ignored before.
static CHANGED: AtomicU32 = AtomicU32::new(0);
static WERE_IGNORED: AtomicU32 = AtomicU32::new(0);

const STOPPING: [Signal; 3] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP];

/// From here on SIGINT, SIGTERM and SIGHUP only ask for a stop. They interrupt a blocked call.
pub fn catch() -> Result<()> {
    if wake_fd() >= 0 {
        return Ok(());
    }
    let (read, write) = nix::unistd::pipe2(OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)
        .map_err(|errno| failure!("cannot make a pipe: {}", Cause(&errno.into())))?;
    PIPE[0].store(read.into_raw_fd(), SeqCst);
    PIPE[1].store(write.into_raw_fd(), SeqCst);
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGCHLD, Signal::SIGWINCH] {
        set(signal, SigHandler::Handler(on_signal));
    }
    // Under `nohup`, a hang-up is meant to change nothing.
    set_unless_ignored(Signal::SIGHUP, SigHandler::Handler(on_signal));
    // A file size limit is then an error from `write`, with a cause to report.
    set(Signal::SIGXFSZ, SigHandler::SigIgn);
    Ok(())
}

/// From here on SIGUSR2 asks for a snapshot.
#[cfg(feature = "flight")]
pub fn catch_snapshot_requests() {
    extern "C" fn on_request(_: libc::c_int) {
        WANTS_SNAPSHOT.store(true, SeqCst);
        wake();
    }
    set(Signal::SIGUSR2, SigHandler::Handler(on_request));
}

#[cfg(feature = "flight")]
pub fn take_snapshot_request() -> bool {
    WANTS_SNAPSHOT.swap(false, SeqCst)
}

/// Forgets the requests to stop, which have been served. The next one ends eprof at once.
pub fn release() {
    STOPPING.into_iter().for_each(restore);
    // SAFETY: it takes no pointer.
    unsafe { libc::alarm(0) };
    STOP_REQUESTS.store(0, SeqCst);
}

/// A program that `start` runs inherits the block, and so outlives Ctrl-C.
#[cfg(feature = "pc")]
pub fn with_interrupt_blocked<T>(start: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let before = SigSet::from(Signal::SIGINT).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let started = start();
    before.thread_set_mask()?;
    started
}

fn bit(signal: Signal) -> u32 {
    1 << signal as u32
}

fn restore(signal: Signal) {
    if CHANGED.load(SeqCst) & bit(signal) != 0 {
        let was_ignored = WERE_IGNORED.load(SeqCst) & bit(signal) != 0;
        set(signal, if was_ignored { SigHandler::SigIgn } else { SigHandler::SigDfl });
    }
}

/// For a workload, which must find every signal as eprof did. Async-signal-safe.
pub(super) fn restore_all() {
    Signal::iterator().for_each(restore);
    // Rust's start-up code ignores it.
    set(Signal::SIGPIPE, SigHandler::SigDfl);
}

pub(super) fn set_unless_ignored(signal: Signal, handler: SigHandler) {
    set(signal, handler);
    // eprof needs the alarm for itself.
    if WERE_IGNORED.load(SeqCst) & bit(signal) != 0 && signal != Signal::SIGALRM {
        restore(signal);
    }
}

pub(super) fn set(signal: Signal, handler: SigHandler) {
    let restart = matches!(signal, Signal::SIGCHLD | Signal::SIGWINCH | Signal::SIGTSTP | Signal::SIGUSR2);
    let action = SigAction::new(
        handler,
        // The standard library has set up the other stack, for an overflow of the main one.
        if restart {
            // Nothing is to be done when a child stops, which it does for each sample that is polled.
            SaFlags::SA_RESTART | SaFlags::SA_NOCLDSTOP
        } else if signal == Signal::SIGSEGV {
            SaFlags::SA_ONSTACK
        } else {
            SaFlags::empty()
        },
        SigSet::empty(),
    );
    // SAFETY: every handler in `sys` keeps to atomics and async-signal-safe calls.
    let before = unsafe { sigaction(signal, &action) };
    let is_first_change = CHANGED.fetch_or(bit(signal), SeqCst) & bit(signal) == 0;
    if is_first_change && before.is_ok_and(|before| matches!(before.handler(), SigHandler::SigIgn)) {
        WERE_IGNORED.fetch_or(bit(signal), SeqCst);
    }
}

extern "C" fn on_signal(signal: libc::c_int) {
    match signal {
        libc::SIGWINCH => request_redraw(),
        libc::SIGCHLD => wake(),
        _ => request_stop(),
    }
}

pub(super) fn request_stop() {
    STOP_REQUESTS.fetch_add(1, SeqCst);
    interrupt_soon();
    wake();
}

/// A call may block just after the request to stop was looked for. So from then on, an alarm
/// interrupts whatever blocks, once a second.
pub(super) fn interrupt_soon() {
    // SAFETY: it is async-signal-safe, and takes no pointer.
    unsafe { libc::alarm(1) };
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

/// Starts a thread that takes no signals but its own faults, so that they interrupt the main one. `std::thread` would
/// bring `printf` with it, 20 KB in all.
pub fn spawn_thread(work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    type Work = Box<dyn FnOnce() + Send>;
    extern "C" fn start(work: *mut libc::c_void) -> *mut libc::c_void {
        // SAFETY: it is the box that `spawn_thread` gave up, and only this thread has it.
        (unsafe { Box::from_raw(work.cast::<Work>()) })();
        std::ptr::null_mut()
    }
    let mut blocked = SigSet::all();
    super::crash::FAULTS.into_iter().for_each(|fault| blocked.remove(fault));
    let before = blocked.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let (mut thread, work) = (std::mem::MaybeUninit::uninit(), Box::into_raw(Box::new(work)));
    // SAFETY: `thread` is only written, and `start` takes over `work`, which is `Send` and owns its data.
    let errno = unsafe { libc::pthread_create(thread.as_mut_ptr(), std::ptr::null(), start, work.cast()) };
    before.thread_set_mask()?;
    match errno {
        0 => Ok(()),
        _ => Err(io::Error::from_raw_os_error(errno)),
    }
}
