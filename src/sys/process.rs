//! Starting and ending a workload, and eprof's own scheduling and limits.

use super::crash::COMMAND;
use super::{checked, signals};
use crate::message::Cause;
use nix::fcntl::OFlag;
use nix::sys::resource::{getrlimit, Resource};
use nix::sys::signal::Signal;
use nix::unistd::{self, ForkResult, Pid};
use std::ffi::CString;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

/// What eprof needs beside its events' descriptors: for the output, `/proc` and the files with names.
pub const SPARE_DESCRIPTORS: usize = 14;

/// What becomes of a workload's standard streams.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Streams {
    #[default]
    Shared,
    /// Standard output carries a recording.
    OutputToError,
    /// The terminal shows a full screen, so streams that lead there lead nowhere.
    OffTerminal,
    /// Standard output and standard error both lead to this descriptor.
    #[cfg(feature = "checks")]
    Into(std::os::fd::RawFd),
}

/// A child that waits before its `exec`, so that events can be attached to it first.
pub struct Child {
    pub pid: i32,
    /// The child runs when a byte arrives here, and exits when it is closed without one.
    gate: Option<File>,
    exec_error: File,
}

impl Child {
    /// Call it before any thread is started.
    pub fn prepare(words: &[CString], streams: Streams) -> io::Result<Child> {
        let (gate_read, gate_write) = unistd::pipe2(OFlag::O_CLOEXEC)?;
        let (error_read, error_write) = unistd::pipe2(OFlag::O_CLOEXEC)?;
        let argv: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
        let nowhere = (streams == Streams::OffTerminal)
            .then(|| File::options().read(true).write(true).open("/dev/null"))
            .and_then(|opened| {
                opened
                    .inspect_err(|error| {
                        note!("the command may draw over the screen: cannot open /dev/null: {}", Cause(error))
                    })
                    .ok()
            });
        let on_terminal = [io::stdin().is_terminal(), io::stdout().is_terminal(), io::stderr().is_terminal()];
        // SAFETY: the child makes only async-signal-safe calls until it executes or exits.
        if let ForkResult::Parent { child } = unsafe { unistd::fork() }? {
            COMMAND.store(child.as_raw(), SeqCst);
            if let Some(inherited) = super::memory::prefer_as_oom_victim() {
                if let Err(error) = std::fs::write(format!("/proc/{child}/oom_score_adj"), inherited) {
                    note!("if memory runs out, the command is as likely to be killed as eprof: cannot reset its oom_score_adj: {}", Cause(&error));
                }
            }
            return Ok(Child {
                pid: child.as_raw(),
                gate: Some(gate_write.into()),
                exec_error: error_read.into(),
            });
        }
        drop(gate_write);
        signals::restore_all();
        for (stream, is_terminal) in (0..).zip(on_terminal) {
            let replacement = match streams {
                Streams::OutputToError if stream == 1 => Some(2),
                Streams::OffTerminal if is_terminal => nowhere.as_ref().map(File::as_raw_fd),
                #[cfg(feature = "checks")]
                Streams::Into(fd) if stream != 0 => Some(fd),
                _ => None,
            };
            // SAFETY: it replaces a standard stream, which no value owns.
            replacement.map(|replacement| unsafe { libc::dup2(replacement, stream) });
        }
        if File::from(gate_read).read_exact(&mut [0]).is_ok() {
            // SAFETY: `argv` ends in a null pointer, and its strings live in `words`.
            unsafe { libc::execvp(argv[0], argv.as_ptr()) };
            let _ = unistd::write(&error_write, &nix::errno::Errno::last_raw().to_ne_bytes());
        }
        // SAFETY: it runs none of the parent's exit handlers.
        unsafe { libc::_exit(127) }
    }

    /// Lets the child go, and waits for the outcome of its `exec`.
    pub fn start(&mut self) -> io::Result<()> {
        if let Some(mut gate) = self.gate.take() {
            // If a signal has ended the child, its status says so.
            let _ = gate.write_all(b"!");
        }
        let mut errno = [0; 4];
        match self.exec_error.read_exact(&mut errno) {
            Ok(()) => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(errno))),
            Err(_) => Ok(()),
        }
    }

    /// The status as a shell reports it, once the child has ended. It is given only once.
    pub fn reap(&self) -> Option<u8> {
        #[cfg(feature = "poll")]
        if self.is_alive() {
            return None;
        }
        let mut status = 0;
        // SAFETY: the kernel writes one `int`. nix's wrapper has no status for a real-time signal.
        let status = match unsafe { libc::waitpid(self.pid, &mut status, libc::WNOHANG) } {
            0 => None,
            ..0 => u8::try_from(TAKEN_STATUS.load(SeqCst)).ok(),
            _ => Some(as_in_shell(status)),
        };
        status.inspect(|_| COMMAND.store(0, SeqCst))
    }

    /// `waitpid` would take a stop that the tracing thread waits for.
    #[cfg(feature = "poll")]
    fn is_alive(&self) -> bool {
        const ONLY_LOOK: libc::c_int = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: a `siginfo_t` may be zero, and the kernel writes one.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, self.pid as _, &mut info, ONLY_LOOK) == 0
                && !matches!(info.si_code, libc::CLD_EXITED | libc::CLD_KILLED | libc::CLD_DUMPED)
        }
    }
}

fn as_in_shell(status: libc::c_int) -> u8 {
    match libc::WIFEXITED(status) {
        true => libc::WEXITSTATUS(status) as u8,
        false => 128 + libc::WTERMSIG(status) as u8,
    }
}

/// The command's status if another has reaped it: the kernel, since `SIGCHLD` was ignored when it ended, or the
/// tracing thread. Negative while that may be about to store it.
static TAKEN_STATUS: AtomicI32 = AtomicI32::new(1);

#[cfg(feature = "poll")]
pub(super) fn note_traced(tid: i32) {
    if tid == COMMAND.load(SeqCst) {
        TAKEN_STATUS.store(-1, SeqCst);
    }
}

#[cfg(feature = "poll")]
pub(super) fn note_reaped(tid: i32, status: libc::c_int) {
    if tid == COMMAND.load(SeqCst) {
        TAKEN_STATUS.store(as_in_shell(status).into(), SeqCst);
        signals::wake();
    }
}

/// A process that has gone already is no failure.
pub fn terminate(pid: i32, by_force: bool) -> io::Result<()> {
    match nix::sys::signal::kill(Pid::from_raw(pid), if by_force { Signal::SIGKILL } else { Signal::SIGTERM })
    {
        Err(nix::Error::ESRCH) => Ok(()),
        result => Ok(result?),
    }
}

pub fn can_execute(path: &std::path::Path) -> bool {
    unistd::access(path, unistd::AccessFlags::X_OK).is_ok() && !path.is_dir()
}

pub fn user_id() -> u32 {
    unistd::geteuid().as_raw()
}

/// Moves the calling thread, and threads that it starts later, to `SCHED_FIFO`.
pub fn set_realtime(priority: i32) -> io::Result<()> {
    // SAFETY: the kernel's `sched_param` is one `int`, which it only reads. musl's wrapper is a stub.
    checked(unsafe {
        libc::syscall(libc::SYS_sched_setscheduler, 0usize, libc::SCHED_FIFO as usize, &priority)
    })
    .map(drop)
}

/// Gives the calling thread the name that it has, which makes the kernel write a `COMM` record.
#[cfg(feature = "flight")]
pub fn rename_self() {
    let mut name = [0u8; 16];
    // SAFETY: the kernel writes at most 16 bytes, the last a NUL, and then reads them. nix's `get_name` lends
    // its buffer as a constant, and so gives the empty name where the optimizer takes it at its word.
    unsafe {
        if libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) == 0 {
            libc::prctl(libc::PR_SET_NAME, name.as_ptr());
        }
    }
}

/// Gives a command that starts from now on no input, and with `takes_outputs` a pipe for each output.
/// Returns what was standard output, and where each standard stream can be read.
#[cfg(feature = "flight")]
pub fn divert_streams(takes_outputs: bool) -> io::Result<(OwnedFd, [Option<File>; 3])> {
    use std::os::fd::AsFd;
    /// What waits in a pipe must cross a console before the command's end can.
    const PIPE_BYTES: libc::c_int = 8 << 10;
    let (input, output) =
        (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    let mut streams = [Some(input.into()), None, None];
    for (stream, readable) in (0..if takes_outputs { 3 } else { 1 }).zip(&mut streams) {
        let (read, write) = unistd::pipe2(OFlag::O_CLOEXEC)?;
        // SAFETY: neither takes a pointer, and the second replaces a standard stream, which no value owns.
        checked(unsafe {
            libc::fcntl(write.as_raw_fd(), libc::F_SETPIPE_SZ, PIPE_BYTES);
            libc::dup2(if stream == 0 { &read } else { &write }.as_raw_fd(), stream)
        })?;
        readable.get_or_insert(read.into());
    }
    Ok((output, streams))
}

/// musl's `setrlimit` has 3 KiB of code for kernels before 2.6.36, which lack this call.
pub(super) fn set_limit(resource: Resource, soft: libc::rlim_t, hard: libc::rlim_t) -> nix::Result<()> {
    let limit = libc::rlimit { rlim_cur: soft, rlim_max: hard };
    // SAFETY: the kernel reads `limit`, and is asked to write nothing.
    nix::Error::result(unsafe { libc::prlimit(0, resource as _, &limit, std::ptr::null_mut()) }).map(drop)
}

/// Each thread that is watched takes one descriptor per CPU and event.
pub fn allow_open_files(count: usize) {
    let wanted = count as libc::rlim_t + 1024;
    if let Some((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE).ok().filter(|&(soft, _)| soft < wanted) {
        // If both fail, opening the events does, with the remedy.
        let _ = set_limit(Resource::RLIMIT_NOFILE, wanted, hard.max(wanted))
            .or_else(|_| set_limit(Resource::RLIMIT_NOFILE, hard, hard));
    }
}

/// Keeps [`SPARE_DESCRIPTORS`] from the events, for as long as the result lives. Signals must be caught.
pub fn reserve_descriptors() -> io::Result<Vec<OwnedFd>> {
    // SAFETY: the pipe is never closed.
    let any = unsafe { BorrowedFd::borrow_raw(signals::wake_fd()) };
    (0..SPARE_DESCRIPTORS).map(|_| any.try_clone_to_owned()).collect()
}

/// Nanoseconds that the children reaped so far spent in user space and in the kernel.
pub fn childrens_cpu_times() -> [u64; 2] {
    let usage = usage(libc::RUSAGE_CHILDREN);
    [0, 2].map(|at| usage[at] as u64 * super::SECOND + usage[at + 1] as u64 * 1000)
}

/// How often the calling thread has given up its CPU to wait for something.
pub fn own_sleeps() -> libc::c_long {
    usage(libc::RUSAGE_THREAD)[16]
}

/// The kernel's `rusage` is 18 `long`s, whatever the C library's `time_t` is.
fn usage(of: libc::c_int) -> [libc::c_long; 18] {
    let mut usage = [0; 18];
    // SAFETY: the kernel writes one `rusage`.
    unsafe { libc::syscall(libc::SYS_getrusage, of as libc::c_long, usage.as_mut_ptr()) };
    usage
}
