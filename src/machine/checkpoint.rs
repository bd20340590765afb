//! Writes the machine's state as the records that would lead to it: all of it, or what has changed.

use super::dso::{ANONYMOUS, VECTORS};
use super::{DsoKind, Machine};
use crate::event::{Body, DsoId, FileNumber, FrameId, Mmap, Mode, NameId, Note};
use crate::symbols::MOST_NAME_BYTES;
use std::ops::Range;

pub type Emit<'a> = &'a mut dyn FnMut(Body);

/// The kernel's records belong to no process.
pub const NO_PROCESS: u32 = u32::MAX;

pub enum Change {
    Dso(DsoId),
    Function(FrameId),
    Module(DsoId, Range<u64>),
    Freed(FileNumber),
}

pub fn write_change(machine: &Machine, change: &Change, emit: Emit) {
    match *change {
        Change::Dso(dso) => write_dso(machine, dso, emit),
        Change::Function(frame) => {
            let frame = &machine.frames[frame];
            write_function(machine, frame.dso, frame.start..frame.end, frame.name, emit)
        }
        Change::Module(dso, ref addresses) => {
            write_mapping(machine, NO_PROCESS, addresses.clone(), dso, machine.dsos[dso].base, emit)
        }
        Change::Freed(file) => emit(Body::Note(Note::Forget(file))),
    }
}

pub fn write_all(machine: &Machine, emit: Emit) {
    machine.run.checkpoint(emit);
    for (&path, &build_id) in &machine.build_ids {
        let (path, build_id) = (machine.names.get(NameId(path as u32)), machine.names.get(NameId(build_id)));
        emit(Body::BuildId { is_kernel: false, path, build_id });
    }
    if let Some((addresses, offset, path)) = &machine.kernel_image {
        let (start, length, offset) = (addresses.start, addresses.end - addresses.start, *offset);
        emit(Body::Mmap(Mmap {
            mode: Mode::Kernel,
            pid: NO_PROCESS,
            start,
            length,
            offset,
            path,
            ..Mmap::default()
        }));
    }

    let mut is_mapped = vec![false; machine.dsos.count()];
    is_mapped[..=VECTORS.index()].fill(true);
    for module in machine.modules.spans() {
        write_change(machine, &Change::Module(DsoId(module.value), module.start..module.end), emit);
        is_mapped[DsoId(module.value)] = true;
    }
    machine.tasks.for_each_thread(&mut |pid, tid, name| emit(Body::Comm { pid, tid, name, is_exec: false }));
    machine.tasks.for_each_process(&mut |pid, mappings, jit| {
        for span in mappings.spans() {
            write_mapping(machine, pid, span.start..span.end, span.value.dso, span.value.bias, emit);
            is_mapped[span.value.dso] = true;
        }
        jit.inspect(|&jit| is_mapped[jit] = true);
    });
    machine.tasks.for_each_exit(&mut |task| emit(Body::Exit(task)));

    // perf's recordings hold no names: whoever reads the rest finds them as this machine did.
    if !machine.run.is_ours() {
        return;
    }
    // A file's names are written once, so those that nothing maps now are needed when something does.
    // An empty mapping introduces the file and maps nothing.
    for dso in machine.dsos.keyed().filter(|&dso| !machine.dsos[dso].kind.is_jit()) {
        if !std::mem::replace(&mut is_mapped[dso], true) {
            let base = machine.dsos[dso].base;
            write_mapping(machine, NO_PROCESS, base..base, dso, base, emit);
        }
    }
    for dso in DsoId::up_to(machine.dsos.count()).filter(|&dso| is_mapped[dso]) {
        if machine.dsos[dso].is_described {
            write_dso(machine, dso, emit);
        }
        machine
            .frames
            .for_each_function(dso, &mut |offsets, name| write_function(machine, dso, offsets, name, emit));
    }
}

/// An address less `bias` is its offset in the DSO.
pub fn write_mapping(machine: &Machine, pid: u32, addresses: Range<u64>, id: DsoId, bias: u64, emit: Emit) {
    let dso = &machine.dsos[id];
    let (mode, tid) = if dso.is_kernel() { (Mode::Kernel, 0) } else { (Mode::User, pid) };
    emit(Body::Mmap(Mmap {
        mode,
        pid,
        tid,
        start: addresses.start,
        length: addresses.end - addresses.start,
        offset: if id == ANONYMOUS { 0 } else { addresses.start.wrapping_sub(bias) },
        inode: dso.inode,
        is_shared: false,
        file: dso.number,
        build_id: if machine.run.is_ours() { &[] } else { &dso.identity.build_id },
        path: machine.names.get(dso.path),
    }))
}

fn write_dso(machine: &Machine, id: DsoId, emit: Emit) {
    let dso = &machine.dsos[id];
    let (file, jit_pid) = (dso.number, if let DsoKind::Jit(pid) = dso.kind { pid } else { 0 });
    emit(Body::Note(Note::File {
        file,
        jit_pid,
        unnamed_code: dso.unnamed as u32,
        identity: &dso.identity.encode(),
    }));
    emit(Body::BuildId {
        is_kernel: dso.is_kernel(),
        path: machine.names.get(dso.path),
        build_id: &dso.identity.build_id,
    });
    if !dso.image.is_empty() {
        emit(Body::Note(Note::Image { file, bytes: &dso.image }));
    }
}

fn write_function(machine: &Machine, dso: DsoId, offsets: Range<u64>, name: NameId, emit: Emit) {
    let (name, size) = (machine.names.get(name), (offsets.end - offsets.start).min(u32::MAX.into()) as u32);
    let name = &name[..name.len().min(MOST_NAME_BYTES)];
    emit(Body::Note(Note::Symbol { file: machine.dsos[dso].number, start: offsets.start, size, name }))
}
