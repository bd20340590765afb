//! The processes' command lines and parents, which no record of the kernel holds.

use super::procfs::Stat;
use super::snapshot::Emit;
use crate::event::{Body, Note};
use crate::files::read_small;
use crate::message::Result;
use crate::sys::{self, MILLISECOND, SECOND};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

/// The rest of a command line is left out.
const MOST_BYTES: usize = 512;
/// A process that ends within a batch is sought among this many of the latest.
const RECENT: usize = 64;
/// While a command starts programs, batches are this short, so that more of those are seen alive.
const SHORT_BATCH: u64 = 200 * MILLISECOND;
const CALM_AFTER: u64 = 2 * SECOND;

struct Named {
    pid: u32,
    name: Vec<u8>,
    /// It has mapped a program since. A kernel thread never does, and has no command line.
    has_program: bool,
}

pub struct CommandLines {
    /// The processes that got a name in this batch.
    named: Vec<Named>,
    /// Zero if there is none.
    workload_pid: u32,
    /// Known however soon it ends. Empty once it is written, or no longer true.
    workload_command: Vec<u8>,
    workload_execs: u32,
    short_batches_until: u64,
}

impl CommandLines {
    pub fn new(workload_pid: Option<i32>, words: &[OsString]) -> CommandLines {
        let mut workload_command = Vec::new();
        for word in words {
            workload_command.extend_from_slice(word.as_bytes());
            workload_command.push(0);
        }
        let workload_pid = workload_pid.unwrap_or(0) as u32;
        CommandLines {
            named: Vec::new(),
            workload_pid,
            workload_command,
            workload_execs: 0,
            short_batches_until: u64::MAX,
        }
    }

    /// When the next batch should be delivered.
    pub fn next_look(&self) -> u64 {
        let now = sys::now();
        match self.workload_pid != 0 && now < self.short_batches_until {
            true => now + SHORT_BATCH,
            false => u64::MAX,
        }
    }

    pub fn see(&mut self, body: &Body) {
        let (pid, name) = match *body {
            Body::Comm { pid, tid, name, is_exec } if pid == tid => {
                match is_exec {
                    true if pid == self.workload_pid => self.workload_execs += 1,
                    true => self.short_batches_until = sys::now() + CALM_AFTER,
                    false => {}
                }
                (pid, Some((name, is_exec)))
            }
            Body::Exit(task) if task.pid == task.tid => (task.pid, None),
            Body::Mmap(ref map) => {
                self.named.last_mut().into_iter().for_each(|named| named.has_program |= named.pid == map.pid);
                return;
            }
            _ => return,
        };
        let age = self.named.iter().rev().take(RECENT).position(|named| named.pid == pid);
        let had_program = age.is_some_and(|age| self.named.remove(self.named.len() - 1 - age).has_program);
        if let Some((name, is_exec)) = name {
            self.named.push(Named { pid, name: name.to_vec(), has_program: is_exec || had_program });
        }
    }

    /// Call it after each batch.
    pub fn write(&mut self, emit: Emit) -> Result<()> {
        let mut write = |pid, parent_pid, command: &[u8]| {
            let command = command.strip_suffix(b"\0").unwrap_or(command);
            emit(Body::Note(Note::Process {
                pid,
                parent_pid,
                command: &command[..command.len().min(MOST_BYTES)],
            }))
        };
        if self.short_batches_until == u64::MAX {
            self.short_batches_until = 0;
        }
        if self.workload_execs != 0 {
            let command = std::mem::take(&mut self.workload_command);
            if self.workload_execs == 1 && !command.is_empty() {
                self.named.retain(|named| named.pid != self.workload_pid);
                write(self.workload_pid, std::process::id(), &command)?;
            }
        }
        for Named { pid, name, .. } in self.named.drain(..).filter(|named| named.has_program) {
            let command = read_small(&format!("/proc/{pid}/cmdline"));
            // With another name, it is another program by now.
            let stat = (!command.is_empty()).then(|| Stat::read(pid as i32, pid as i32)).flatten();
            if let Some(stat) = stat.filter(|stat| stat.comm == name) {
                write(pid, stat.parent as u32, &command)?;
            }
        }
        Ok(())
    }
}

#[test]
fn only_a_process_that_still_is_that_program_gets_its_command_line() {
    let pid = std::process::id();
    let name = Stat::read(pid as i32, pid as i32).unwrap().comm;
    let written = |bodies: &[Body]| {
        let (mut lines, mut notes) =
            (CommandLines::new(Some(i32::MAX), &["a b".into(), "c".into()]), Vec::new());
        bodies.iter().for_each(|body| lines.see(body));
        let mut keep = |body: Body| {
            let Body::Note(Note::Process { command, .. }) = body else { panic!() };
            notes.push(command.to_vec());
            Ok(())
        };
        lines.write(&mut keep).unwrap();
        notes
    };
    let exec = |pid, name| Body::Comm { pid, tid: pid, name, is_exec: true };
    assert!(written(&[exec(pid, b"sh"), exec(pid, &name)])[0]
        .starts_with(std::env::args().next().unwrap().as_bytes()));
    assert!(written(&[exec(pid, b"another")]).is_empty());
    let workload = exec(i32::MAX as u32, b"a b");
    assert_eq!(written(&[workload]), [b"a b\0c"]);
    assert!(written(&[workload, workload]).is_empty());
}
