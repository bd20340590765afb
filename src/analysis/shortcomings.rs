//! What has no name and which stacks are cut, by file, with the remedies.

use super::Profiler;
use crate::event::{fact, DsoId, EntryId, NameId};
use crate::hash::Interner;
use crate::machine::{DsoKind, Machine, Run};
use crate::resolve::{Circumstances, Cut};
use crate::sort::by_falling;
use crate::text::{escape, parse_number};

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

/// Whether `-g` got no user registers where this was recorded, or would get none.
fn lacks_registers(run: &Run) -> bool {
    let mut numbers = run.facts.get(fact::RELEASE).as_bytes().split(|byte| !byte.is_ascii_digit());
    let mut number =
        || numbers.next().and_then(|digits| parse_number(digits, 10)).map_or(u8::MAX, |n| n as u8);
    (number(), number()) < run.abi.facts().kernel.user_registers_since
        || run.abi.registers().is_none()
        || !run.facts.get(fact::NO_REGISTERS).is_empty()
}

/// Of these entries: the cut stacks, and the unnamed leaves.
pub fn shortcomings(profiler: &Profiler, entries: &mut dyn Iterator<Item = EntryId>) -> [Shortcoming; 2] {
    let machine = profiler.machine();
    let (mut unnamed, mut cut, mut total) = (Tally::default(), Tally::default(), 0);
    for entry in entries.map(|id| profiler.profile.entry(id)) {
        total += entry.sum.samples;
        let leaf = entry.frame(0);
        #[cfg(feature = "waits")]
        let leaf = profiler.waits.function_of(leaf);
        let (leaf, outermost) = (&machine.frames[leaf], &machine.frames[entry.frame(entry.depth() - 1)]);
        if leaf.name == NameId::NONE {
            unnamed.add(machine, leaf.dso, machine.dsos[leaf.dso].unnamed as u32, entry.sum.samples);
        }
        if let Some(reason) = entry.cut {
            cut.add(machine, outermost.dso, reason.code().into(), entry.sum.samples);
        }
    }
    let explain_cut = |dso, code| {
        let circumstances = Circumstances {
            abi: machine.run.abi,
            lacks_registers: lacks_registers(&machine.run),
            is_unwound: machine.run.is_unwound(),
            has_no_file: matches!(machine.dsos[dso].kind, DsoKind::Jit(_) | DsoKind::Unmapped),
        };
        Cut::from_code(code as u8)
            .map_or(String::new(), |cut| format!("{}; {}", cut.reason(), cut.remedy(circumstances)))
    };
    [
        cut.explained(total, machine, &explain_cut),
        unnamed.explained(total, machine, &|dso, _| profiler.resolver.explain(dso)),
    ]
}

#[test]
fn old_kernels_lack_registers() {
    use crate::event::{Body, Note, Record};
    let lacks = |facts: &str| {
        let mut resolver = crate::testing::resolver(crate::arch::Endian::Little);
        resolver.apply(&Record::new(0, Body::Note(Note::Facts(facts.as_bytes()))));
        lacks_registers(&resolver.machine.run)
    };
    assert!(lacks("arch=armv7l\nos release=3.10.108\n") && !lacks("arch=armv7l\nos release=3.13.0-rc1\n"));
    assert!(lacks("arch=ppc\nos release=4.4.1\n") && !lacks("arch=ppc\nos release=4.19.0\n"));
    assert!(lacks("arch=s390x\nos release=6.12.0\nno registers=yes\n") && !lacks("arch=s390x\n"));
}
