//! What happens on a fault, or a signal that eprof does not take as a request to stop: it restores the
//! terminal, says where it was, ends its command and has its probes removed. On the boards a panic is
//! such a fault.

use super::{signals, terminal};
use nix::sys::signal::{SigHandler, SigSet, Signal};
use std::fmt::Write;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};
use std::sync::OnceLock;

/// The first word after `eprof` in the process that cleans up. The signal's number follows.
pub const CLEAN_UP: &std::ffi::CStr = c"(clean up)";

pub(super) const FAULTS: [Signal; 7] = [
    Signal::SIGILL,
    Signal::SIGTRAP,
    Signal::SIGABRT,
    Signal::SIGBUS,
    Signal::SIGFPE,
    Signal::SIGSEGV,
    Signal::SIGSYS,
];
const OTHERS: [Signal; 9] = [
    Signal::SIGQUIT,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGXCPU,
    Signal::SIGVTALRM,
    Signal::SIGPROF,
    Signal::SIGIO,
    Signal::SIGPWR,
];

/// Finds the build ID in a run of ELF notes.
pub type FindBuildId = fn(&[u8]) -> Option<&[u8]>;

static FIND_BUILD_ID: OnceLock<FindBuildId> = OnceLock::new();
/// How many probes this process has in the kernel.
pub static PROBES: AtomicU32 = AtomicU32::new(0);
/// The ID of the command that eprof runs, until it is reaped; or else 0.
pub(super) static COMMAND: AtomicI32 = AtomicI32::new(0);

pub fn handle(find_build_id: FindBuildId) {
    FIND_BUILD_ID.get_or_init(|| find_build_id);
    for signal in FAULTS {
        signals::set(signal, SigHandler::SigAction(on_fault));
    }
    for signal in OTHERS {
        signals::set_unless_ignored(signal, SigHandler::Handler(on_fatal));
    }
}

/// The address of the instruction that was running, from the kernel's `ucontext`.
///
/// # Safety
/// `context` is what the kernel gave a signal handler.
unsafe fn instruction(context: *const usize) -> Option<usize> {
    // SAFETY: the caller's promise. Each index is that of the program counter, in words.
    unsafe {
        Some(match () {
            () if cfg!(target_arch = "arm") => *context.add(23),
            () if cfg!(target_arch = "powerpc") => *(*context.add(12) as *const usize).add(32),
            () if cfg!(target_arch = "s390x") => *context.add(6),
            () if cfg!(target_arch = "x86_64") => *context.add(21),
            () if cfg!(target_arch = "aarch64") => *context.add(55),
            () if cfg!(target_arch = "riscv64") => *context.add(22),
            // It takes 64 bits.
            () if cfg!(target_arch = "mips") => *context.add(8 + usize::from(cfg!(target_endian = "big"))),
            () => return None,
        })
    }
}

/// How far eprof lies from its link-time addresses, and its build ID.
type Image = (usize, &'static [u8]);

unsafe extern "C" fn read_image(info: *mut libc::dl_phdr_info, _: usize, image: *mut libc::c_void) -> i32 {
    // SAFETY: the C library describes the program first, whose headers and notes stay mapped.
    // `image` is the one that `own_image` passed.
    unsafe {
        let (info, image) = (&*info, &mut *image.cast::<Image>());
        image.0 = info.dlpi_addr as usize;
        for header in std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) {
            if header.p_type == libc::PT_NOTE {
                let start = (image.0 + header.p_vaddr as usize) as *const u8;
                let notes = std::slice::from_raw_parts(start, header.p_memsz as usize);
                image.1 = FIND_BUILD_ID.get().and_then(|find| find(notes)).unwrap_or(image.1);
            }
        }
    }
    1
}

fn own_image() -> Image {
    let mut image: Image = (0, &[]);
    // SAFETY: `read_image` gets the type that it expects.
    unsafe { libc::dl_iterate_phdr(Some(read_image), (&raw mut image).cast()) };
    image
}

pub fn is_own_build_id(build_id: &[u8]) -> bool {
    !build_id.is_empty() && build_id == own_image().1
}

/// It allocates nothing: the fault may have come from the allocator.
extern "C" fn on_fault(signal: libc::c_int, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    begin_dying();
    let image = own_image();
    // SAFETY: both pointers are the kernel's.
    let address = unsafe { instruction(context.cast()).unwrap_or((*info).si_addr() as usize) };
    // The longest build ID fits.
    let mut text = heapless::String::<384>::new();
    let _ = write!(
        text,
        "eprof: crashed with signal {signal} at {:#x}, build ID ",
        address.wrapping_sub(image.0)
    );
    image.1.iter().for_each(|byte| _ = write!(text, "{byte:02x}"));
    let _ = text.push_str(if image.1.is_empty() { "none" } else { "" });
    let _ = text.push_str(
        "\nThis is a bug; report it with these lines. `addr2line -fe eprof.debug ADDRESS` names the place.\n",
    );
    // SAFETY: it only reads the text.
    unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
    die(signal)
}

extern "C" fn on_fatal(signal: libc::c_int) {
    if signal == libc::SIGALRM && signals::stop_requests() > 0 {
        return signals::interrupt_soon();
    }
    begin_dying();
    die(signal)
}

fn begin_dying() {
    static IS_DYING: AtomicBool = AtomicBool::new(false);
    // Both threads may run into one fault. The first ends the process.
    while IS_DYING.swap(true, SeqCst) {
        nix::unistd::pause();
    }
    // Neither a stalled terminal nor a stalled standard error may keep the process alive.
    signals::request_stop();
    let _ = SigSet::from(Signal::SIGALRM).thread_unblock();
    terminal::leave_full_screen();
    if let pid @ 1.. = COMMAND.load(SeqCst) {
        // Nothing more can be done about a failure.
        let _ = super::process::terminate(pid, false);
    }
}

/// The kernel keeps a probe while an event's descriptor or ring refers to it, in any thread. Executing
/// eprof anew lets go of them all, and that process removes the probes.
fn die(signal: libc::c_int) -> ! {
    if PROBES.load(SeqCst) != 0 {
        let number = [b'0' + signal as u8 / 10, b'0' + signal as u8 % 10, 0];
        let argv = [c"eprof".as_ptr(), CLEAN_UP.as_ptr(), number.as_ptr().cast(), std::ptr::null()];
        // SAFETY: both are async-signal-safe, and `argv` is a list of C strings that ends in null.
        unsafe {
            libc::alarm(0);
            libc::execv(c"/proc/self/exe".as_ptr(), argv.as_ptr());
        }
    }
    die_of(signal)
}

/// Ends the process as the signal would have without a handler.
pub fn die_of(signal: i32) -> ! {
    // SAFETY: all are async-signal-safe, and take no pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        let _ = SigSet::all().thread_unblock();
        libc::_exit(128 + signal)
    }
}
