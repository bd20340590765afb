//! What has no name and which stacks are cut, by file, with the remedies.

use super::Profiler;
use crate::event::{DsoId, EntryId, NameId};
use crate::hash::Interner;
use crate::machine::Machine;
use crate::resolve::Cut;
use crate::sort::by_falling;
use crate::text::escape;

pub struct Shortcoming {
    pub samples: u64,
    /// All samples, with the shortcoming or not.
    pub total: u64,
    /// Each file's samples, its path, and the cause with its remedy. The largest comes first.
    pub causes: Vec<(u64, String, String)>,
}

/// Samples by what they have in common, which is a file and the code of a cause.
#[derive(Default)]
struct Tally {
    keys: Interner<u32>,
    /// Each key's samples, and one DSO that it stands for.
    counts: Vec<(u64, DsoId)>,
}

impl Tally {
    fn add(&mut self, machine: &Machine, dso: DsoId, cause: u32, samples: u64) {
        let index = self.keys.intern(&[machine.dsos[dso].path.0, cause]) as usize;
        if index == self.counts.len() {
            self.counts.push((0, dso));
        }
        self.counts[index].0 += samples;
    }

    fn explained(
        &self,
        total: u64,
        machine: &Machine,
        explain: &dyn Fn(DsoId, u32) -> String,
    ) -> Shortcoming {
        let mut shortcoming = Shortcoming { samples: 0, total, causes: Vec::new() };
        for index in by_falling(&mut self.counts.iter().map(|count| count.0)) {
            let (samples, dso) = self.counts[index];
            let path = escape(machine.names.get(machine.dsos[dso].path));
            shortcoming.samples += samples;
            shortcoming.causes.push((samples, path, explain(dso, self.keys.get(index as u32)[1])));
        }
        shortcoming
    }
}

/// Of these entries: the cut stacks, and the unnamed leaves.
pub fn shortcomings(profiler: &Profiler, entries: &mut dyn Iterator<Item = EntryId>) -> [Shortcoming; 2] {
    let machine = profiler.machine();
    let (mut unnamed, mut cut, mut total) = (Tally::default(), Tally::default(), 0);
    for entry in entries.map(|id| profiler.profile.entry(id)) {
        total += entry.sum.samples;
        let (leaf, outermost) =
            (&machine.frames[entry.frame(0)], &machine.frames[entry.frame(entry.depth() - 1)]);
        if leaf.name == NameId::NONE {
            unnamed.add(machine, leaf.dso, machine.dsos[leaf.dso].unnamed as u32, entry.sum.samples);
        }
        if let Some(reason) = entry.cut {
            cut.add(machine, outermost.dso, reason.code().into(), entry.sum.samples);
        }
    }
    let explain_cut = |_, code| {
        Cut::from_code(code as u8)
            .map_or(String::new(), |cut| format!("{}; {}", cut.reason(), cut.remedy(machine.run.abi)))
    };
    [
        cut.explained(total, machine, &explain_cut),
        unnamed.explained(total, machine, &|dso, _| profiler.resolver.explain(dso)),
    ]
}
