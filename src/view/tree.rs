//! The call tree under a row, drawn as perf draws it.

use super::rows::{by_falling, Member, Row, Table};
use crate::hash::Interner;
use crate::model::FrameId;
use crate::text::percent;

/// The root that a stack gets when its true one was not reached.
pub const CUT_LABEL: &str = "[cut]";
/// Branches below this part of the whole are left out.
const SMALLEST_BRANCH: u64 = 200;
/// Stands for calls that are left out to keep a tree or a picture small.
pub const OMITTED_LABEL: &str = "[...]";
/// For all the trees of a report. Each row's tree can repeat most of every stack, so without a limit
/// they grow with the square of the stacks' depth.
pub const MOST_TREE_BYTES: usize = 16 << 20;
/// A tree takes at most this part of the bytes that are left, so that later rows get some too.
const PART_FOR_ONE_TREE: usize = 16;
/// Deeper forks would only be a staircase of spaces.
const MOST_INDENT: usize = 2000;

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

/// What the trees of one report share.
pub struct TreeBudget {
    bytes: usize,
    /// How many lost their deepest calls, or were left out whole.
    pub shortened: usize,
}

impl Default for TreeBudget {
    fn default() -> Self {
        TreeBudget { bytes: MOST_TREE_BYTES, shortened: 0 }
    }
}

/// One attempt to draw a tree within a size.
struct Drawing {
    order: Order,
    most_depth: usize,
    room: usize,
    lines: Vec<String>,
    /// The greatest depth that was drawn.
    reached: usize,
    has_omissions: bool,
}

impl Drawing {
    /// `None` if there is no room for it.
    fn push(&mut self, line: String) -> Option<()> {
        self.room = self.room.checked_sub(line.len() + 1)?;
        self.lines.push(line);
        Some(())
    }
}

impl Table<'_> {
    /// Nothing for a row without samples, as that of idle time is.
    pub fn tree(&mut self, row: &Row, order: Order, indent: &str, lines: &mut Vec<String>) {
        lines.append(&mut self.tree_within(&mut TreeBudget::default(), row, order, indent));
    }

    /// A tree that is too large loses depth and not breadth, so every share that it shows stays true.
    pub fn tree_within(
        &mut self,
        budget: &mut TreeBudget,
        row: &Row,
        order: Order,
        indent: &str,
    ) -> Vec<String> {
        let members = self.members(row);
        if members.iter().all(|member| self.profile.entry(member.0).count.samples == 0) {
            return Vec::new();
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
        let (room, mut most_depth) = (budget.bytes / PART_FOR_ONE_TREE, usize::MAX);
        while most_depth > 0 {
            let mut drawing =
                Drawing { order, most_depth, room, lines: Vec::new(), reached: 0, has_omissions: false };
            if self.draw_root(&branches, row.with_children, indent, &mut drawing).is_some() {
                // Attempts that failed are paid for too, or their time would have no bound.
                budget.bytes -= if most_depth == usize::MAX { room - drawing.room } else { room };
                budget.shortened += usize::from(drawing.has_omissions);
                return drawing.lines;
            }
            most_depth = drawing.reached / 2;
        }
        budget.bytes -= room;
        budget.shortened += 1;
        vec![format!("{indent}{OMITTED_LABEL}")]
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

    fn draw_root(
        &mut self,
        branches: &[Branch],
        weight: u64,
        indent: &str,
        drawing: &mut Drawing,
    ) -> Option<()> {
        match branches {
            [only] if only.weight == weight => {
                drawing.push(format!("{indent}|"))?;
                self.draw(only, 1, format!("{indent}---"), &format!("{indent}   "), drawing)
            }
            _ => self.fan_out(branches, 1, indent, drawing),
        }
    }

    fn fan_out(
        &mut self,
        branches: &[Branch],
        depth: usize,
        indent: &str,
        drawing: &mut Drawing,
    ) -> Option<()> {
        for (index, branch) in branches.iter().enumerate() {
            let stem = if index + 1 == branches.len() { ' ' } else { '|' };
            drawing.push(format!("{indent}|"))?;
            let head = format!("{indent}{stem}--{}%--", percent(branch.weight, self.total, 2));
            self.draw(branch, depth, head, &format!("{indent}{stem}          "), drawing)?;
        }
        Some(())
    }

    /// Draws a branch for as long as all its weight goes one way, and then its forks.
    fn draw(
        &mut self,
        branch: &Branch,
        mut depth: usize,
        head: String,
        indent: &str,
        drawing: &mut Drawing,
    ) -> Option<()> {
        let model = &self.profile.model;
        let label = |frame: Option<FrameId>| frame.map_or(CUT_LABEL.to_owned(), |frame| model.label(frame));
        let (mut line, mut next) =
            (head + &label(branch.frame), self.branches(&branch.onward, drawing.order));
        loop {
            drawing.reached = drawing.reached.max(depth);
            drawing.push(line)?;
            let Some(first) = next.first() else { return Some(()) };
            let forks = first.weight != branch.weight;
            if depth == drawing.most_depth || forks && indent.len() >= MOST_INDENT {
                drawing.has_omissions = true;
                return drawing.push(format!("{indent}{OMITTED_LABEL}"));
            }
            depth += 1;
            if forks {
                return self.fan_out(&next, depth, indent, drawing);
            }
            line = format!("{indent}{}", label(first.frame));
            next = self.branches(&first.onward, drawing.order);
        }
    }
}
