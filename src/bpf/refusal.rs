//! Why the kernel refused a map or a program.

use crate::message::{Cause, Error};
use crate::sys::bpf::Refusal;
use crate::text::{escape, find, lines};

const SHOWN_LINES: usize = 6;

/// What `EPERM` can mean depends on the user and the kernel.
pub struct Environment<'a> {
    pub is_root: bool,
    /// As `uname -r` prints it.
    pub release: &'a [u8],
}

impl Environment<'_> {
    fn is_older_than(&self, major: u16, minor: u16) -> bool {
        crate::sys::machine::version_in(self.release) < (major, minor)
    }

    /// `log` is the verifier's, and `None` for a map.
    pub fn explain(&self, what: &str, refusal: &Refusal, log: Option<&[u8]>) -> Error {
        let text = log.unwrap_or_default().trim_ascii();
        let cause = match refusal.error.raw_os_error().unwrap_or(0) {
            libc::ENOSYS | libc::EINVAL if self.is_older_than(5, 5) => {
                return failure!("cannot load {what}: this kernel is too old; BPF in eprof needs Linux 5.5")
            }
            libc::ENOSYS => "this kernel has no bpf(2) (ENOSYS)\nRebuild it with CONFIG_BPF_SYSCALL=y.",
            libc::E2BIG if log.is_some() => "it is too complex for the verifier (E2BIG)\nGive it fewer loops and branches.",
            libc::EPERM if !self.is_root => "not permitted (EPERM)\nRun eprof as root.",
            libc::EPERM if refusal.is_locking_limited && self.is_older_than(5, 11) => {
                "it exceeds the limit on locked memory (EPERM)\nRaise `ulimit -l`."
            }
            libc::EPERM => "not permitted (EPERM)\nA container, a security module or a missing CAP_BPF forbids it.",
            libc::EINVAL if log.is_some() && text.is_empty() => {
                "this kernel has no BPF for tracing (EINVAL)\nRebuild it with CONFIG_BPF_EVENTS=y."
            }
            _ if find(text, b"GPL").is_some() => {
                "the kernel lets only GPL-compatible programs read memory\nName the licence in a section `license`."
            }
            libc::EACCES | libc::EINVAL if !text.is_empty() => "the verifier rejects it",
            _ => &Cause(&refusal.error).to_string(),
        };
        let mut end = String::new();
        if !text.is_empty() {
            end.push_str("\nThe verifier's log, which -v shows whole, ends:");
            for line in lines(text).skip(lines(text).count().saturating_sub(SHOWN_LINES)) {
                end = end + "\n  " + &escape(line);
            }
        }
        failure!("cannot load {what}: {cause}{end}")
    }
}
