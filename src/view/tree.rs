//! The call tree under a row, drawn as perf draws it.

use super::rows::{by_falling, Member, Row, Table};
use crate::hash::Interner;
use crate::model::FrameId;
use crate::text::percent;

/// The root that a stack gets when its true one was not reached.
pub const CUT_LABEL: &str = "[cut]";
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
    entry: u32,
    /// A place in its frames; one beyond the last is the mark of a cut.
    place: Option<u32>,
}

struct Branch {
    /// `None` for the mark of a cut.
    frame: Option<FrameId>,
    weight: u64,
    onward: Vec<Path>,
}

impl Table<'_> {
    /// Nothing for a row without samples, as that of idle time is.
    pub fn tree(&mut self, row: &Row, order: Order, indent: &str, lines: &mut Vec<String>) {
        let members = self.members(row);
        if members.iter().all(|member| self.profile.entry(member.0).count.samples == 0) {
            return;
        }
        let start = |(entry, innermost, outermost): Member| {
            let stack = self.profile.entry(entry);
            let root = stack.frames.len() as u32 - u32::from(stack.cut.is_none());
            // As in perf, a leaf shows how it was reached, and a caller what it led to.
            let place = match order {
                Order::Callee => innermost.into(),
                Order::Caller if innermost == 0 => root,
                Order::Caller => outermost.into(),
            };
            Path { entry, place: Some(place) }
        };
        let paths: Vec<Path> = members.into_iter().map(start).collect();
        let branches = self.branches(&paths, order);
        if let [only] = &branches[..] {
            if only.weight == row.with_children {
                lines.push(format!("{indent}|"));
                return self.draw(only, order, format!("{indent}---"), &format!("{indent}   "), lines);
            }
        }
        self.fan_out(&branches, order, indent, lines);
    }

    /// The next step of each path, grouped by function, largest first.
    fn branches(&mut self, paths: &[Path], order: Order) -> Vec<Branch> {
        let (mut known, mut branches) = (Interner::<u32>::default(), Vec::<Branch>::new());
        for path in paths {
            let entry = self.profile.entry(path.entry);
            let end = entry.frames.len() as u32 + u32::from(entry.cut.is_some());
            let Some(place) = path.place.filter(|&place| place < end) else { continue };
            let frame = entry.frames.get(place as usize).copied();
            let index = known
                .intern(&[frame.map_or(u32::MAX, |frame| self.functions.of(&self.profile.model, frame))])
                as usize;
            if index == branches.len() {
                branches.push(Branch { frame, weight: 0, onward: Vec::new() });
            }
            branches[index].weight = branches[index].weight.saturating_add(entry.count.weight);
            let place = if order == Order::Callee { Some(place + 1) } else { place.checked_sub(1) };
            branches[index].onward.push(Path { place, ..*path });
        }
        let order = by_falling(&mut branches.iter().map(|branch| branch.weight));
        let take =
            |index: usize| Branch { onward: std::mem::take(&mut branches[index].onward), ..branches[index] };
        order.map(take).take_while(|branch| branch.weight >= self.total / SMALLEST_BRANCH).collect()
    }

    fn fan_out(&mut self, branches: &[Branch], order: Order, indent: &str, lines: &mut Vec<String>) {
        for (index, branch) in branches.iter().enumerate() {
            let stem = if index + 1 == branches.len() { ' ' } else { '|' };
            lines.push(format!("{indent}|"));
            let head = format!("{indent}{stem}--{}%--", percent(branch.weight, self.total, 2));
            self.draw(branch, order, head, &format!("{indent}{stem}          "), lines);
        }
    }

    /// Draws a branch for as long as all its weight goes one way, and then its forks.
    fn draw(&mut self, branch: &Branch, order: Order, head: String, indent: &str, lines: &mut Vec<String>) {
        let model = &self.profile.model;
        let label = |frame: Option<FrameId>| frame.map_or(CUT_LABEL.to_owned(), |frame| model.label(frame));
        lines.push(head + &label(branch.frame));
        let mut next = self.branches(&branch.onward, order);
        while let Some(only) = next.first().filter(|first| first.weight == branch.weight) {
            lines.push(format!("{indent}{}", label(only.frame)));
            next = self.branches(&only.onward, order);
        }
        // Deeper forks would only be a staircase of spaces.
        if indent.len() < 2000 {
            self.fan_out(&next, order, indent, lines);
        }
    }
}
