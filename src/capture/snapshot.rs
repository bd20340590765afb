//! Records for what was there before sampling began: the kernel, its modules and the processes.

use super::procfs::{self, Stat};

use crate::event::{Body, Mmap, Mode};
use crate::files::{self, for_each_line};
use crate::message::{Cause, Result};
use crate::sys::{self, ARCH};

pub type Emit<'a> = &'a mut dyn FnMut(Body) -> Result<()>;

/// The kernel's record is perf's: its name says which symbol lies at its offset.
pub fn kernel(emit: Emit) -> Result<()> {
    let (landmark, start) = files::first_landmark().unwrap_or(("_text", 0));
    let name = format!("[kernel.kallsyms]{landmark}");
    let top = if ARCH.word_size() == 4 && start < 1 << 32 { u32::MAX.into() } else { u64::MAX };
    let kernel = Mmap { mode: Mode::Kernel, pid: u32::MAX, ..Mmap::default() };
    emit(Body::Mmap(Mmap { start, length: top - start, offset: start, path: name.as_bytes(), ..kernel }))?;
    for module in files::loaded_modules() {
        let (name, start) = ([b"[", &module.name[..], b"]"].concat(), module.text_address());
        if let Some(before) =
            start.checked_sub(module.base).filter(|&before| start != 0 && before < module.size)
        {
            emit(Body::Mmap(Mmap { start, length: module.size - before, path: &name, ..kernel }))?;
        }
    }
    Ok(())
}

/// With `replaces`, a reader forgets the mappings that it knew for the process.
pub fn process(pid: i32, replaces: bool, emit: Emit) -> Result<()> {
    let Some(leader) = Stat::read(pid, pid) else { return Ok(()) };
    // One that is ending shows no mappings, and its last samples may still be to come.
    let replaces = replaces && (!leader.is_exiting || leader.threads > 1);
    emit(Body::Comm { pid: pid as u32, tid: pid as u32, name: &leader.comm, is_exec: replaces })?;
    let mut mapped_by = pid;
    let others = if leader.threads > 1 { procfs::threads(pid) } else { Vec::new() };
    for tid in others.into_iter().filter(|&tid| tid != pid) {
        let name = files::read_small(&format!("/proc/{pid}/task/{tid}/comm"));
        if let Some(name) = name.strip_suffix(b"\n") {
            emit(Body::Comm { pid: pid as u32, tid: tid as u32, name, is_exec: false })?;
            // A leader that has exited shows no mappings.
            mapped_by = if leader.has_exited() { tid } else { pid };
        }
    }
    if leader.is_kernel_thread {
        return Ok(());
    }
    let mut outcome = Ok(());
    let mut add = |line: &[u8]| {
        if let Some(map) = procfs::parse_code_mapping(line) {
            outcome = emit(Body::Mmap(Mmap { pid: pid as u32, tid: pid as u32, ..map }));
        }
        outcome.is_ok()
    };
    let path = format!("/proc/{mapped_by}/maps");
    match std::fs::File::open(&path).and_then(|mut maps| for_each_line(&mut maps, &mut add)) {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            verbose!("process {pid} will have no names: cannot read {path}: {}", Cause(&error));
            if sys::process::user_id() != 0 {
                note_once!(
                    "some running processes will have no names: only root may read their maps; -v lists them"
                );
            }
        }
        Err(error) => files::note_failure(path.as_ref(), &error),
        Ok(()) => {}
    }
    outcome
}
