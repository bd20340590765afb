//! Why a thread cannot be stopped.

use crate::capture::procfs::{self, Stat};
use crate::capture::target::Scope;
use crate::files::read_small;
use crate::message::{Cause, Error, Result};
use crate::sys::{self, process};
use crate::text::{number_after, parse_number, Escaped};
use std::io;

fn yama_level() -> u64 {
    parse_number(read_small("/proc/sys/kernel/yama/ptrace_scope").trim_ascii(), 10).unwrap_or(0)
}

fn yama(level: u64) -> Error {
    let remedy = match level {
        3.. => "Only a reboot lowers it.",
        _ => "Run eprof as root, or `sysctl kernel.yama.ptrace_scope=0`.",
    };
    failure!("Yama forbids stopping threads: kernel.yama.ptrace_scope is {level}\n{remedy}")
}

/// Whether eprof may stop a command of its own.
pub fn check_machine() -> Result<()> {
    match yama_level() {
        _ if sys::ARCH.register_sets().is_empty() => {
            Err(failure!("eprof cannot read this architecture's registers"))
        }
        level @ 2.. if level > 2 || process::user_id() != 0 => Err(yama(level)),
        _ => Ok(()),
    }
}

fn debugger(tid: i32) -> Option<Error> {
    let tracer = number_after(&read_small(&format!("/proc/{tid}/status")), b"TracerPid:")? as i32;
    let (name, pid) = (Stat::read(tracer, tracer)?.comm, procfs::process_of(tid)?);
    Some(failure!(
        "cannot stop process {pid}: {} (thread {tracer}) is tracing it\nDetach that, or use -a, which stops nothing.",
        Escaped(&name)
    ))
}

/// Opening a thread's memory takes the same right as stopping it, and does nothing to it.
fn denial(tid: i32) -> Option<Error> {
    let error = std::fs::File::open(format!("/proc/{tid}/mem")).err()?;
    (error.kind() == io::ErrorKind::PermissionDenied).then_some(())?;
    let pid = procfs::process_of(tid)?;
    Some(match yama_level() {
        level @ 1.. if procfs::owner(tid) == Some(process::user_id()) => yama(level),
        _ => {
            failure!("cannot stop process {pid}: it is another user's, or has privileges\nRun eprof as root.")
        }
    })
}

pub fn check(scope: &Scope) -> Result<()> {
    check_machine()?;
    scope
        .threads
        .iter()
        .find_map(|thread| debugger(thread.tid).or_else(|| denial(thread.tid)))
        .map_or(Ok(()), Err)
}

/// `None` if the thread was only ending, or was held by another tracer for a moment.
pub fn explain(tid: i32, error: &io::Error) -> Option<Error> {
    match error.raw_os_error()? {
        libc::ESRCH => None,
        libc::EPERM => debugger(tid).or_else(|| denial(tid)).or_else(|| {
            let is_filtered = number_after(&read_small("/proc/self/status"), b"Seccomp:").unwrap_or(0) != 0;
            is_filtered.then(|| failure!("cannot stop threads: a seccomp profile forbids ptrace"))
        }),
        _ => Some(failure!("cannot stop threads with ptrace: {}", Cause(error))),
    }
}
