//! Full-screen mode, undone on every way out: return, panic, fatal signal and suspension.

use super::signals;
use nix::sys::signal::{SigHandler, Signal};
use nix::sys::termios;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::OnceLock;

/// The alternate screen, no cursor, no wrapping. A VT100 ignores the first two.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l";
/// The cursor goes to the last line first, for a terminal that has only one screen.
const LEAVE: &[u8] = b"\x1b[m\x1b[999H\x1b[K\x1b[?7h\x1b[?25h\x1b[?1049l";

/// The keyboard, with its mode before and during the full screen.
static MODES: OnceLock<(RawFd, [libc::termios; 2])> = OnceLock::new();
static IS_FULL_SCREEN: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    keyboard: Option<File>,
}

impl Terminal {
    /// Keys come from standard input, or from `/dev/tty` where that is something else.
    pub fn enter() -> Terminal {
        let keyboard = match io::stdin().is_terminal() {
            true => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            false => File::open("/dev/tty"),
        };
        let keyboard = keyboard.ok();
        if let Some((keyboard, before)) =
            keyboard.as_ref().and_then(|file| Some((file, termios::tcgetattr(file).ok()?)))
        {
            let before = libc::termios::from(before);
            let mut raw = before;
            // A bare serial console controls no process, so its Ctrl-C must come as a key.
            let signal_keys = if nix::unistd::tcgetpgrp(keyboard).is_err() { libc::ISIG } else { 0 };
            raw.c_lflag &= !(libc::ICANON | libc::ECHO | signal_keys);
            raw.c_iflag &= !(libc::INLCR | libc::IGNCR);
            (raw.c_cc[libc::VMIN], raw.c_cc[libc::VTIME]) = (1, 0);
            MODES.get_or_init(|| (keyboard.as_raw_fd(), [before, raw]));
        }
        signals::set(Signal::SIGTSTP, SigHandler::Handler(on_suspend));
        // On the boards a panic is a trap, which `crash` handles.
        if !cfg!(board_build) {
            let report_panic = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                switch(false);
                report_panic(panic);
            }));
        }
        switch(true);
        Terminal { keyboard }
    }

    /// Negative without a keyboard.
    pub fn keyboard_fd(&self) -> RawFd {
        self.keyboard.as_ref().map_or(-1, File::as_raw_fd)
    }

    /// Call it when the keyboard is ready. Empty means that the terminal has gone.
    pub fn read_keys<'a>(&self, buffer: &'a mut [u8]) -> &'a [u8] {
        let count = self.keyboard.as_ref().and_then(|mut keyboard| keyboard.read(buffer).ok());
        &buffer[..count.unwrap_or(0)]
    }

    /// Columns and rows. A serial console reports none, and is taken for a VT100.
    pub fn size(&self) -> (usize, usize) {
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the kernel fills in one `winsize`.
        unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size) };
        match (size.ws_col, size.ws_row) {
            (0, _) | (_, 0) => (80, 24),
            (columns, rows) => (columns.into(), rows.into()),
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        switch(false);
    }
}

/// Async-signal-safe. Returns whether the screen was full before.
fn switch(to_full_screen: bool) -> bool {
    let was_full_screen = IS_FULL_SCREEN.swap(to_full_screen, SeqCst);
    if was_full_screen != to_full_screen {
        let codes = if to_full_screen { ENTER } else { LEAVE };
        if let Some((keyboard, modes)) = MODES.get() {
            // SAFETY: it only reads a static `termios`.
            unsafe { libc::tcsetattr(*keyboard, libc::TCSANOW, &modes[usize::from(to_full_screen)]) };
        }
        // SAFETY: it only reads a constant, of that length.
        unsafe { libc::write(libc::STDOUT_FILENO, codes.as_ptr().cast(), codes.len()) };
    }
    was_full_screen
}

pub(super) fn leave_full_screen() {
    switch(false);
}

extern "C" fn on_suspend(_: libc::c_int) {
    let was_full_screen = switch(false);
    // Unlike SIGSTOP, the default SIGTSTP does nothing where no shell could resume us.
    signals::set(Signal::SIGTSTP, SigHandler::SigDfl);
    let _ = nix::sys::signal::SigSet::from(Signal::SIGTSTP).thread_unblock();
    let _ = nix::sys::signal::raise(Signal::SIGTSTP);
    signals::set(Signal::SIGTSTP, SigHandler::Handler(on_suspend));
    switch(was_full_screen);
    signals::request_redraw();
}
