//! Writes the part of the machine's state that a sample needs, the first time that one does. So a stream
//! can start anywhere, and pays only for what is hit from there on.

use super::checkpoint::{write_change, write_mapping, Change, Emit};
use super::{DsoKind, Machine};
use crate::event::{Body, DsoId, FrameId, Mode};
use crate::hash::Interner;
use std::ops::Range;

/// What has been written. It holds until garbage is collected.
#[derive(Default)]
pub struct Introductions {
    known: Interner<u32>,
    functions: Vec<bool>,
    /// The last address's space and mapping.
    recent: (u32, Range<u64>),
}

impl Introductions {
    fn is_new(&mut self, key: &[u32]) -> bool {
        let count = self.known.count();
        self.known.intern(key) as usize == count
    }

    /// A thread's name, and its process's.
    pub fn thread(&mut self, machine: &Machine, pid: u32, tid: u32, emit: Emit) {
        for tid in [pid, tid] {
            let name = machine.tasks.describe(tid).filter(|&(owner, name)| owner == pid && !name.is_empty());
            // Later changes, and forks, are in the stream.
            if let Some((_, name)) = name.filter(|_| self.is_new(&[pid, tid])) {
                emit(Body::Comm { pid, tid, name, is_exec: false });
            }
        }
    }

    /// The mapping that holds an address, and its file. `space` is that of the process or the kernel.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn address(
        &mut self,
        machine: &mut Machine,
        (pid, space): (u32, u32),
        mode: Mode,
        address: u64,
        emit: Emit,
    ) {
        if self.recent.0 == space && self.recent.1.contains(&address) {
            return;
        }
        let (addresses, dso, bias) = match mode {
            Mode::User => match machine.tasks.find(pid, address) {
                Some(span) => (span.start..span.end, span.value.dso, span.value.bias),
                None => return,
            },
            _ => match machine.modules.find(address) {
                Some(span) => (span.start..span.end, DsoId(span.value), machine.dsos[DsoId(span.value)].base),
                None => return self.file(machine, super::KERNEL, emit),
            },
        };
        if self.is_new(&[space, dso.0, addresses.start as u32, (addresses.start >> 32) as u32]) {
            let pid = if mode == Mode::User { pid } else { super::checkpoint::NO_PROCESS };
            write_mapping(machine, pid, addresses.clone(), dso, bias, emit);
            self.file(machine, dso, emit);
        }
        // A change of the kernel's mappings does not change its space.
        self.recent = (if mode == Mode::User { space } else { 0 }, addresses);
    }

    fn file(&mut self, machine: &Machine, dso: DsoId, emit: Emit) {
        if machine.dsos[dso].is_described && self.is_new(&[dso.0]) {
            write_change(machine, &Change::Dso(dso), emit);
        }
    }

    /// Call it after [`Introductions::address`].
    #[cfg_attr(board_build, optimize(speed))]
    pub fn function(&mut self, machine: &Machine, frame: FrameId, emit: Emit) {
        if self.functions.len() <= frame.index() {
            self.functions.resize(machine.frames.count(), false);
        }
        if !std::mem::replace(&mut self.functions[frame], true) {
            self.file(machine, machine.frames[frame].dso, emit);
            if machine.frames[frame].end != 0 {
                write_change(machine, &Change::Function(frame), emit);
            }
        }
    }
}

impl Machine {
    /// Where functions are introduced as they are hit, only those that can replace others need be told at once.
    pub fn keep_replacing_changes(&mut self) {
        let (frames, dsos) = (&self.frames, &self.dsos);
        self.changes.iter_mut().for_each(|changes| {
            changes.retain(|change| match *change {
                Change::Function(frame) => {
                    !matches!(dsos[frames[frame].dso].kind, DsoKind::File | DsoKind::Kernel)
                }
                _ => true,
            })
        });
    }
}
