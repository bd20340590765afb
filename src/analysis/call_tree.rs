//! The call tree under a row, worked out one level at a time.

use super::table::{Member, Row, Table};
use crate::event::{EntryId, FrameId};
use crate::sort::by_falling;

/// Branches below this part of the whole are left out.
const SMALLEST_BRANCH: u64 = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Callers above their callees.
    Caller,
    /// From the function out to its callers.
    Callee,
}

/// What is left of one entry's way through the tree.
#[derive(Clone, Copy)]
struct Path {
    entry: EntryId,
    /// A place in its frames; one beyond the last is the mark of a cut.
    place: Option<u32>,
}

pub struct Branch {
    /// `None` for the mark of a cut.
    pub frame: Option<FrameId>,
    pub weight: u64,
    order: Order,
    onward: Vec<Path>,
}

impl Branch {
    /// The first level of a row's tree. `None` for a row without samples, as that of idle time is.
    pub fn roots(table: &mut Table, row: &Row, order: Order) -> Option<Vec<Branch>> {
        let (members, profile) = (table.members(row), &table.profiler.profile);
        members.iter().find(|member| profile.entry(member.0).sum.samples != 0)?;
        let start = |(entry, innermost, outermost): Member| {
            let stack = profile.entry(entry);
            let root = stack.depth() as u32 - u32::from(stack.cut.is_none());
            // As in perf, a leaf shows how it was reached, and a caller what it led to.
            let place = match order {
                Order::Callee => innermost.into(),
                Order::Caller if innermost == 0 => root,
                Order::Caller => outermost.into(),
            };
            Path { entry, place: Some(place) }
        };
        let onward = members.into_iter().map(start).collect();
        Some(Branch { frame: None, weight: row.with_children, order, onward }.children(table))
    }

    /// The next step of each path, grouped by function, largest first.
    #[cfg_attr(roomy, optimize(speed))]
    pub fn children(&self, table: &mut Table) -> Vec<Branch> {
        const NOWHERE: u32 = u32::MAX;
        let (mut branches, order) = (Vec::<(usize, Option<FrameId>, u64)>::new(), self.order);
        // By function, and last for the mark of a cut.
        let mut branch_of = std::mem::take(&mut table.branch_of_function);
        let cut = table.profiler.machine().frames.count();
        branch_of.resize(cut + 1, NOWHERE);
        let mut steps = Vec::with_capacity(self.onward.len());
        for path in &self.onward {
            let entry = table.profiler.profile.entry(path.entry);
            let end = entry.depth() as u32 + u32::from(entry.cut.is_some());
            let Some(place) = path.place.filter(|&place| place < end) else { continue };
            let frame = ((place as usize) < entry.depth()).then(|| entry.frame(place as usize));
            let function = frame.map_or(cut, |frame| table.function_of(frame) as usize);
            if branch_of[function] == NOWHERE {
                branch_of[function] = branches.len() as u32;
                branches.push((function, frame, 0));
            }
            let weight = &mut branches[branch_of[function] as usize].2;
            *weight = weight.saturating_add(entry.sum.weight);
            let place = if order == Order::Callee { Some(place + 1) } else { place.checked_sub(1) };
            steps.push((function as u32, Path { place, ..*path }));
        }
        // Most are too small to be shown, and get neither a place in the order nor their paths.
        branches.iter().for_each(|branch| branch_of[branch.0] = NOWHERE);
        branches.retain(|branch| branch.2 >= table.total / SMALLEST_BRANCH);
        let mut shown = Vec::new();
        for index in by_falling(&mut branches.iter().map(|branch| branch.2)) {
            let (function, frame, weight) = branches[index];
            branch_of[function] = shown.len() as u32;
            shown.push(Branch { frame, weight, order, onward: Vec::new() });
        }
        for (function, path) in steps {
            if let Some(branch) = shown.get_mut(branch_of[function as usize] as usize) {
                branch.onward.push(path);
            }
        }
        branches.iter().for_each(|branch| branch_of[branch.0] = NOWHERE);
        table.branch_of_function = branch_of;
        shown
    }
}
