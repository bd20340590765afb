//! Names the BPF programs of which no record tells: those that were loaded before sampling began, or by
//! a process that is not watched. The kernel is first asked for them when an address has no other owner,
//! and from then on before each batch.

use super::KernelSymbols;
use crate::event::DsoId;
use crate::files::{BpfFunction, Files};
use crate::machine::{Machine, Unnamed};
use crate::symbols::kallsyms::Kallsyms;
use std::ops::Range;

#[derive(Default)]
pub struct Programs {
    has_asked: bool,
    /// `None` if the kernel does not tell.
    loaded: Option<Vec<BpfFunction>>,
    /// Since the last batch. This batch may still have their samples.
    gone: Vec<BpfFunction>,
    /// The IDs of the programs that were named from here, not by a record.
    named: Vec<u32>,
    /// The newest program that kallsyms had when it was read. IDs only grow.
    last_listed: u32,
}

fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

/// The function that the machine has at an address.
fn generated_at(machine: &Machine, address: u64) -> Option<Range<u64>> {
    let dso = DsoId(machine.modules().find(address)?.value);
    let frame = &machine.frames[machine.frames.named_at(dso, address)?];
    Some(frame.start..frame.end)
}

impl Programs {
    pub fn follow(&mut self, machine: &mut Machine, files: &dyn Files) {
        let Some(before) = self.loaded.take() else { return };
        let now = files.bpf_functions(&before).unwrap_or_default();
        if !self.gone.is_empty() || now != before {
            machine.frames.cache.clear();
        }
        let vacate = |machine: &mut Machine, function: &BpfFunction| {
            if generated_at(machine, function.addresses.start).as_ref() == Some(&function.addresses) {
                machine.vacate(function.addresses.clone());
            }
        };
        for function in std::mem::take(&mut self.gone) {
            vacate(machine, &function);
            self.named.retain(|&id| id != function.program);
        }
        self.gone = before.into_iter().filter(|function| !now.contains(function)).collect();
        // Where a record told of a program, one will tell of its end too.
        for function in self.gone.iter().filter(|function| self.named.contains(&function.program)) {
            if now.iter().any(|new| overlap(&new.addresses, &function.addresses)) {
                vacate(machine, function);
            }
        }
        self.loaded = Some(now);
    }

    /// Call it when kallsyms has just been read.
    pub fn note_listed(&mut self, files: &dyn Files) {
        let loaded = files.bpf_functions(&[]).unwrap_or_default();
        self.last_listed = loaded.last().map_or(0, |function| function.program);
    }
}

impl KernelSymbols {
    /// A record has told of the end of the code at `start`, so what lies there from now on is another's.
    pub fn end_bpf_program(&mut self, start: u64) {
        for function in self.programs.gone.iter_mut().filter(|function| function.addresses.start == start) {
            function.addresses = 0..0;
        }
    }

    pub fn name_bpf_program(&mut self, machine: &mut Machine, files: &dyn Files, address: u64) {
        let Some(list) = self.list.as_ref().filter(|list| !list.has_passed(address)) else { return };
        if list.find(address).is_none_or(|function| function.module == b"bpf") {
            self.programs.name(machine, files, Some(list), address);
        }
    }
}

impl Programs {
    #[inline(never)]
    pub fn name(&mut self, machine: &mut Machine, files: &dyn Files, list: Option<&Kallsyms>, address: u64) {
        if !std::mem::replace(&mut self.has_asked, true) {
            self.loaded = files.bpf_functions(&[]);
        }
        let all = || self.loaded.iter().flatten().chain(&self.gone);
        let Some(function) = all().find(|function| function.addresses.contains(&address)) else { return };
        let addresses = function.addresses.clone();
        let is_named = |at: u64| {
            generated_at(machine, at).is_some()
                && machine
                    .modules()
                    .find(at)
                    .is_some_and(|span| machine.dsos[DsoId(span.value)].unnamed == Unnamed::Generated)
        };
        if is_named(address) {
            return;
        }
        if all().any(|other| other != function && overlap(&other.addresses, &addresses)) {
            return machine.vacate(address..address + 1);
        }
        // Only kallsyms has a name in full. A later program may have the place and the tag of one that it lists.
        let list = list.filter(|_| function.program <= self.last_listed);
        let listed = list.and_then(|list| list.find(addresses.start)).map(|listed| listed.name);
        let name = listed.filter(|name| name.starts_with(function.prefix.as_bytes()));
        let name = name.unwrap_or_else(|| [function.prefix.as_bytes(), &function.short_name].concat());
        self.named.push(function.program);
        machine.set_generated_code(addresses, true, &name);
    }
}
