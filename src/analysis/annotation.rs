//! A function's weight, by instruction and by source line.

use super::{Profiler, Row, Table};
use crate::event::FrameId;
pub use crate::resolve::{Disassembler, Disassembly, SourceLine};
use std::collections::{BTreeMap, HashMap};

/// The samples whose leaf is in one function.
pub struct Hits {
    function: FrameId,
    /// Safe to print.
    pub name: String,
    pub file: String,
    pub samples: u64,
    pub weight: u64,
    by_offset: BTreeMap<u64, u64>,
}

impl Hits {
    /// Those of the row's heaviest function. `None` if the row has no samples of its own. The profile must
    /// have a frame for each address.
    pub fn of_row(table: &Table, row: &Row) -> Option<Hits> {
        let (profile, machine) = (&table.profiler.profile, table.profiler.machine());
        let mut functions: Vec<Hits> = Vec::new();
        let mut known = HashMap::new();
        let members = table.members(row).into_iter().filter(|member| member.1 == 0);
        for entry in members.map(|member| profile.entry(member.0)).filter(|entry| entry.sum.samples != 0) {
            let function = machine.frames.with_outer(entry.frame(0)).last()?;
            let (frame, dso) = (&machine.frames[function], machine.dso_of(function));
            // Two builds may have run under one path.
            let index = *known
                .entry((dso.path.0, &dso.identity.build_id, frame.start, frame.name.0))
                .or_insert_with(|| {
                    let (name, file) =
                        (machine.label(function), crate::text::escape(machine.names.get(dso.label)));
                    functions.push(Hits {
                        function,
                        name,
                        file,
                        samples: 0,
                        weight: 0,
                        by_offset: BTreeMap::new(),
                    });
                    functions.len() - 1
                });
            let hits = &mut functions[index];
            (hits.samples, hits.weight) =
                (hits.samples + entry.sum.samples, hits.weight.saturating_add(entry.sum.weight));
            let weight = hits.by_offset.entry(frame.place).or_default();
            *weight = weight.saturating_add(entry.sum.weight);
        }
        functions.into_iter().max_by_key(|hits| hits.weight)
    }

    pub fn disassemble(&self, profiler: &mut Profiler, disassembler: &mut Disassembler) -> Disassembly {
        let are_exact = !profiler.selection().is_some_and(|selection| selection.drops_callees());
        let sampled: Vec<u64> = self.by_offset.keys().copied().collect();
        let mut disassembly =
            disassembler.disassemble(&mut profiler.resolver, self.function, &sampled, are_exact);
        // Bit 0 may be the mode's.
        let is_start = |offset: u64| {
            [offset, offset & !1]
                .iter()
                .any(|start| disassembly.instructions.binary_search_by_key(start, |line| line.offset).is_ok())
        };
        if are_exact && !sampled.into_iter().all(is_start) {
            disassembly.remarks.push(
                "Some samples lie inside these instructions, so the code that ran differs from them."
                    .to_owned(),
            );
        }
        disassembly
    }

    /// Each instruction's. A partial disassembly lacks those that were first sampled after it was made.
    pub fn weights(&self, disassembly: &Disassembly) -> Vec<u64> {
        let lines = &disassembly.instructions;
        let mut weights = vec![0u64; lines.len()];
        for (&offset, &weight) in &self.by_offset {
            let index = lines.partition_point(|line| line.offset <= offset).checked_sub(1);
            if let Some(index) = index.filter(|&index| disassembly.is_whole || lines[index].offset == offset)
            {
                weights[index] = weights[index].saturating_add(weight);
            }
        }
        weights
    }
}

/// The source lines that have any weight, from the heaviest down.
pub fn hottest_lines<'a>(disassembly: &'a Disassembly, weights: &[u64]) -> Vec<(&'a SourceLine, u64)> {
    let mut by_line = BTreeMap::new();
    for (instruction, &weight) in
        disassembly.instructions.iter().zip(weights).filter(|(_, &weight)| weight != 0)
    {
        if let Some(line) = &instruction.source {
            let sum = &mut by_line.entry((&line.file, line.number)).or_insert((line, 0u64)).1;
            *sum = sum.saturating_add(weight);
        }
    }
    let mut lines: Vec<_> = by_line.into_values().collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.1));
    lines
}
