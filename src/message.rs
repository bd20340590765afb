//! Errors, and the other lines that eprof writes on standard error.

use std::cell::RefCell;
use std::fmt;
use std::io;
use std::sync::atomic::{AtomicU8, Ordering};

pub type Result<T> = std::result::Result<T, Error>;

/// Why a command ends early. The text names what failed, the cause and the remedy.
#[derive(Debug, PartialEq)]
pub struct Error(Box<(u8, String)>);

/// An [`Error`] that exits with status 1.
macro_rules! failure {
    ($($text:tt)*) => { $crate::message::Error::new(1, format_args!($($text)*)) };
}

/// An [`Error`] for wrong usage, which exits with status 2.
macro_rules! usage {
    ($($text:tt)*) => { $crate::message::Error::new(2, format_args!($($text)*)) };
}

/// A line that is always shown: eprof does something other than what was asked.
macro_rules! note {
    ($($text:tt)*) => { $crate::message::say(0, format_args!($($text)*)) };
}

/// A [`note!`] for something that may happen many times, of which the first tells all.
macro_rules! note_once {
    ($($text:tt)*) => {{
        static WAS_SAID: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
        if cfg!(test) || !WAS_SAID.swap(true, std::sync::atomic::Ordering::Relaxed) {
            note!($($text)*)
        }
    }};
}

/// A line for `-v`: what was chosen.
macro_rules! verbose {
    ($($text:tt)*) => { $crate::message::say(1, format_args!($($text)*)) };
}

/// A line for `-vv`: what was tried.
macro_rules! debug {
    ($($text:tt)*) => { $crate::message::say(2, format_args!($($text)*)) };
}

impl Error {
    #[cold]
    #[inline(never)]
    pub fn new(status: u8, text: fmt::Arguments) -> Error {
        Error(Box::new((status, fmt::format(text))))
    }

    /// A failure to write a viewer's output. A reader that has left, such as `head`, is no failure.
    pub fn writing(error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Error::new(0, format_args!("")),
            _ => failure!("cannot write the output: {}", Cause(&error)),
        }
    }

    pub fn status(&self) -> u8 {
        self.0 .0
    }

    /// Prints the error and returns the exit status.
    pub fn report(self) -> u8 {
        release();
        if self.status() != 0 {
            note!("{self}");
        }
        self.status()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0 .1)
    }
}

/// An I/O error in the C library's words, without Rust's "(os error 2)".
pub struct Cause<'a>(pub &'a io::Error);

impl fmt::Display for Cause<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let text = self.0.to_string();
        out.write_str(
            if self.0.raw_os_error().is_some() { text.split('(').next().unwrap_or("") } else { &text }
                .trim_end(),
        )
    }
}

static VERBOSITY: AtomicU8 = AtomicU8::new(0);
const MOST_HELD_BYTES: usize = 64 << 10;

thread_local! {
    /// Only the main thread speaks.
    static HELD: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub fn set_verbosity(level: u8) {
    VERBOSITY.store(level, Ordering::Relaxed);
}

pub fn verbosity() -> u8 {
    VERBOSITY.load(Ordering::Relaxed)
}

#[inline(never)]
pub fn say(level: u8, text: fmt::Arguments) {
    if level > verbosity() {
        return;
    }
    let line = format!("eprof: {text}\n");
    HELD.with_borrow_mut(|held| match held {
        Some(held) if held.len() < MOST_HELD_BYTES => held.push_str(&line),
        Some(_) => {}
        None => write_stderr(&line),
    });
}

/// Another program's lines, as they are.
#[cfg(feature = "pc")]
pub fn pass_on(text: &[u8]) {
    HELD.with_borrow_mut(|held| match held {
        Some(held) if held.len() < MOST_HELD_BYTES => held.push_str(&String::from_utf8_lossy(text)),
        Some(_) => {}
        None => _ = crate::sys::write_all(libc::STDERR_FILENO, text),
    });
}

/// Keeps lines back until [`release`], because they would be drawn over a full screen and lost.
pub fn hold() {
    HELD.set(Some(String::new()));
}

/// The last line that is being held back.
pub fn last_held() -> Option<String> {
    HELD.with_borrow(|held| {
        let last = crate::text::lines(held.as_ref()?.as_bytes().trim_ascii()).last();
        last.filter(|line| !line.is_empty()).map(crate::text::escape)
    })
}

/// Ends [`hold`], and returns the lines instead of printing them.
pub fn take_held() -> String {
    HELD.take().unwrap_or_default()
}

pub fn release() {
    write_stderr(&take_held());
}

/// Unlike `eprint!`, this survives a standard error that went away with the ssh link.
fn write_stderr(text: &str) {
    if cfg!(test) {
        eprint!("{text}");
    } else {
        // There is nowhere left to report a failure.
        let _ = crate::sys::write_all(libc::STDERR_FILENO, text.as_bytes());
    }
}
