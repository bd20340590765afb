//! The command that eprof runs and watches.

use super::procfs::{self, Stat};
use crate::message::{Cause, Error, Result};
use crate::sys::process::{self, Child, Streams};
use crate::sys::{self, MILLISECOND, SECOND};
use crate::text::Escaped;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Dropping it ends the command, and all that the command started.
pub struct Workload {
    child: Child,
    name: String,
    status: Option<u8>,
}

impl Workload {
    /// Forks a child that waits for [`Workload::start`]. A command that is plainly missing fails here,
    /// before any output is replaced.
    pub fn prepare(words: &[OsString], streams: Streams) -> Result<Workload> {
        let name = Escaped(words[0].as_bytes()).to_string();
        check_exists(&words[0], &name)?;
        let words: Vec<CString> =
            words.iter().filter_map(|word| CString::new(word.as_bytes()).ok()).collect();
        let child = Child::prepare(&words, streams)
            .map_err(|error| failure!("cannot start {name}: {}", Cause(&error)))?;
        Ok(Workload { child, name, status: None })
    }

    pub fn pid(&self) -> i32 {
        self.child.pid
    }

    pub fn start(&mut self) -> Result<()> {
        self.child.start().map_err(|error| match error.raw_os_error() {
            Some(libc::ENOENT) => Error::new(
                NOT_FOUND,
                format_args!("cannot run {}: its interpreter or dynamic loader is missing", self.name),
            ),
            _ => Error::new(NOT_EXECUTABLE, format_args!("cannot run {}: {}", self.name, Cause(&error))),
        })
    }

    /// Its exit status, once it has ended.
    pub fn status(&mut self) -> Option<u8> {
        self.status = self.status.or_else(|| self.child.reap());
        self.status
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        if self.status().is_some() {
            return;
        }
        let mut family = procfs::with_descendants(vec![self.pid()]);
        family.retain(|&(pid, _)| pid != self.pid());
        for by_force in [false, true] {
            if self.status().is_none() {
                terminate(self.pid(), by_force);
            }
            family.iter().for_each(|&(pid, _)| terminate(pid, by_force));
            let give_up = sys::now() + 2 * SECOND;
            while sys::now() < give_up {
                family.retain(|&(pid, started)| {
                    Stat::read(pid, pid).is_some_and(|stat| stat.start_time == started && !stat.has_exited())
                });
                if self.status().is_some() && family.is_empty() {
                    return;
                }
                sys::poll(&mut [], sys::now() + 10 * MILLISECOND);
            }
        }
    }
}

fn terminate(pid: i32, by_force: bool) {
    if let Err(error) = process::terminate(pid, by_force) {
        note_once!("process {pid} of the command goes on: cannot end it: {}", Cause(&error));
    }
}

fn check_exists(command: &OsStr, name: &str) -> Result<()> {
    let search = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/bin:/usr/bin".into());
    let folders = if command.as_bytes().contains(&b'/') { b"" } else { search.as_bytes() };
    let mut exists = false;
    for folder in folders.split(|&byte| byte == b':') {
        let path = Path::new(OsStr::from_bytes(folder)).join(command);
        if process::can_execute(&path) {
            return Ok(());
        }
        exists |= path.exists() && !command.is_empty();
    }
    Err(match exists {
        true => Error::new(NOT_EXECUTABLE, format_args!("cannot run {name}: it is not an executable file")),
        false => Error::new(NOT_FOUND, format_args!("cannot run {name}: not found")),
    })
}
