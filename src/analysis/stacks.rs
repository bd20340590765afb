//! A profile's whole stacks, for the formats that list them.

use super::profile::{Entry, Sum};
use super::{Filter, Profiler, CUT_LABEL};
use crate::event::attr::{field, flag};
#[cfg(feature = "pc")]
use crate::event::{DsoId, FrameId};
use crate::hash::Interner;
use crate::text::escape;

/// What a name in a stack stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Thread,
    Cut,
    User,
    Kernel,
}

/// How stacks are put together.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// A stack begins with its process's name, and not with its thread's.
    pub merges_threads: bool,
    /// It goes from the leaf to the thread.
    pub is_reversed: bool,
}

/// The distinct stacks, each from its thread down to its leaf. They hold numbers and not names, whose
/// length would multiply their depth.
#[derive(Default)]
pub struct Stacks {
    pub labels: Interner<u32>,
    /// In proportion to the weights.
    pub counts: Vec<u64>,
    /// Whether the counts are samples. Where those differ in weight by more than a whole factor, as with
    /// `cycles`, they are events. Those of waits are microseconds.
    #[cfg_attr(not(feature = "pc"), allow(dead_code))]
    pub are_samples: bool,
}

impl Profiler {
    fn entries_passing<'a>(&'a self, event: usize, filter: &'a Filter) -> impl Iterator<Item = Entry<'a>> {
        self.profile.entries(event).filter(|entry| filter.takes_leaf(self.machine(), entry))
    }

    /// Whether anything of the event passes the filter.
    pub fn has_samples(&self, event: usize, filter: &Filter) -> bool {
        self.entries_passing(event, filter).any(|entry| entry.sum.samples != 0 || entry.sum.weight != 0)
    }

    /// The weight of an ordinary sample, if there is such a thing.
    fn sample_weight(&self, event: usize) -> Option<u64> {
        let attr = &self.run().events.get(event)?.attr;
        if self.run().has_waits(event) || self.run().has_bytes(event) {
            return None;
        }
        if !attr.samples(field::PERIOD) {
            return Some(if attr.has(flag::FREQ) { 1 } else { attr.period });
        }
        let mut common = None;
        let is_common = self.profile.entries(event).filter(|entry| entry.sum.samples != 0).all(
            |Entry { sum, .. }| {
                let count = sum.samples + u64::from(sum.thinned_out);
                common.get_or_insert(sum.weight / count).checked_mul(count) == Some(sum.weight)
            },
        );
        common.filter(|_| is_common)
    }
}

/// What is less than a sample of weight `unit` goes to the next sum, so that the counts add up to the whole.
fn in_samples(sum: &Sum, unit: u64, remainder: &mut u64) -> u64 {
    let weight = sum.weight.saturating_add(*remainder);
    *remainder = weight.checked_rem(unit).unwrap_or(0);
    weight.checked_div(unit).unwrap_or(sum.samples)
}

impl Stacks {
    /// Stacks are merged where `number` gives their names the same numbers.
    pub fn new(
        profiler: &Profiler,
        event: usize,
        filter: &Filter,
        shape: Shape,
        number: &mut dyn FnMut(Role, &str) -> u32,
    ) -> Stacks {
        const UNKNOWN: u32 = u32::MAX;
        let (machine, unit) = (profiler.machine(), profiler.sample_weight(event));
        let (mut stacks, mut stack) =
            (Stacks { are_samples: unit.is_some(), ..Stacks::default() }, Vec::new());
        let (mut by_frame, mut remainder) = (vec![UNKNOWN; machine.frames.count()], 0u64);
        for entry in profiler.entries_passing(event, filter) {
            stack.clear();
            let is_merged = cfg!(feature = "explore") && shape.merges_threads;
            let comm = if is_merged { entry.thread.process_comm } else { entry.thread.comm };
            stack.push(number(Role::Thread, &escape(machine.tasks.comm(comm))));
            if entry.cut.is_some() {
                stack.push(number(Role::Cut, CUT_LABEL));
            }
            for frame in entry.frames().rev() {
                let label = &mut by_frame[frame];
                if *label == UNKNOWN {
                    let role = if machine.dso_of(frame).is_kernel() { Role::Kernel } else { Role::User };
                    *label = number(role, &machine.label(frame));
                }
                stack.push(*label);
            }
            if cfg!(feature = "explore") && shape.is_reversed {
                stack.reverse();
            }
            let index = stacks.labels.intern(&stack) as usize;
            if index == stacks.counts.len() {
                stacks.counts.push(0);
            }
            let count = in_samples(
                &entry.sum,
                unit.unwrap_or(if machine.run.has_waits(event) { 1000 } else { 1 }),
                &mut remainder,
            );
            stacks.counts[index] = stacks.counts[index].saturating_add(count);
        }
        stacks
    }
}

/// One thread's samples with one stack. Its texts are safe to print.
#[cfg(feature = "pc")]
pub struct ThreadStack {
    pub process: String,
    pub pid: i32,
    pub thread: String,
    /// Leaf first. `None` is the mark of a cut.
    pub frames: Vec<Option<FrameId>>,
    /// With those that were thinned out. Where samples have one period, they are in proportion to the weight.
    pub samples: u64,
    pub weight: u64,
}

/// A frame, and the file that it lies in. Its texts are safe to print.
#[cfg(feature = "pc")]
pub struct Function {
    pub mangled_name: String,
    pub offsets: std::ops::Range<u64>,
    pub dso: DsoId,
    pub path: String,
    pub build_id: Vec<u8>,
    pub is_kernel: bool,
}

#[cfg(feature = "pc")]
impl Profiler {
    pub fn thread_stacks<'a>(
        &'a self,
        event: usize,
        filter: &'a Filter,
    ) -> impl Iterator<Item = ThreadStack> + 'a {
        let comm = |comm| escape(self.machine().tasks.comm(comm));
        let (unit, mut remainder) = (self.sample_weight(event), 0);
        self.entries_passing(event, filter).map(move |entry| ThreadStack {
            process: comm(entry.thread.process_comm),
            pid: entry.thread.pid as i32,
            thread: comm(entry.thread.comm),
            frames: entry.frames().map(Some).chain(entry.cut.map(|_| None)).collect(),
            samples: match unit {
                Some(unit) => in_samples(&entry.sum, unit, &mut remainder),
                None => entry.sum.samples + u64::from(entry.sum.thinned_out),
            },
            weight: entry.sum.weight,
        })
    }

    /// What one sample of the event is meant to weigh; zero if that varies.
    pub fn nominal_period(&self, event: usize) -> u64 {
        match self.run().events[event].attr {
            attr if !attr.has(flag::FREQ) => attr.period,
            attr if attr.is_clock() => crate::event::SECOND / attr.period.max(1),
            _ => 0,
        }
    }

    pub fn function(&self, id: FrameId) -> Function {
        let machine = self.machine();
        let (frame, dso) = (&machine.frames[id], machine.dso_of(id));
        Function {
            mangled_name: escape(machine.names.get(frame.name)),
            offsets: frame.start..frame.end,
            dso: frame.dso,
            path: escape(machine.names.get(dso.path)),
            build_id: dso.identity.build_id.clone(),
            is_kernel: dso.is_kernel(),
        }
    }
}
