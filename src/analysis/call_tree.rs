//! The call tree under a row, worked out one level at a time.

use super::table::{Member, Row, Table};
use crate::event::{EntryId, FrameId};
use crate::hash::Interner;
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
    pub fn children(&self, table: &mut Table) -> Vec<Branch> {
        let (mut known, mut branches, order) = (Interner::<u32>::default(), Vec::<Branch>::new(), self.order);
        for path in &self.onward {
            let entry = table.profiler.profile.entry(path.entry);
            let end = entry.depth() as u32 + u32::from(entry.cut.is_some());
            let Some(place) = path.place.filter(|&place| place < end) else { continue };
            let frame = ((place as usize) < entry.depth()).then(|| entry.frame(place as usize));
            let index = known.intern(&[frame.map_or(u32::MAX, |frame| table.function_of(frame))]) as usize;
            if index == branches.len() {
                branches.push(Branch { frame, weight: 0, order, onward: Vec::new() });
            }
            branches[index].weight = branches[index].weight.saturating_add(entry.sum.weight);
            let place = if order == Order::Callee { Some(place + 1) } else { place.checked_sub(1) };
            branches[index].onward.push(Path { place, ..*path });
        }
        let largest_first = by_falling(&mut branches.iter().map(|branch| branch.weight));
        let take =
            |index: usize| Branch { onward: std::mem::take(&mut branches[index].onward), ..branches[index] };
        largest_first.map(take).take_while(|branch| branch.weight >= table.total / SMALLEST_BRANCH).collect()
    }
}
