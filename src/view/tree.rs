//! The call tree under a row, drawn as perf draws it.

use crate::analysis::{Branch, Order, Row, Table, CUT_LABEL};

/// Stands for calls that are left out to keep a tree or a picture small.
pub const OMITTED_LABEL: &str = "[...]";
/// For all the trees of a report. Each row's tree can repeat most of every stack, so without a limit
/// they grow with the square of the stacks' depth.
pub const MOST_TREE_BYTES: usize = 16 << 20;
/// A tree takes at most this part of the bytes that are left, so that later rows get some too.
const PART_FOR_ONE_TREE: usize = 16;
/// Deeper forks would only be a staircase of spaces.
const MOST_INDENT: usize = 2000;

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

impl TreeBudget {
    /// A tree that is too large loses depth and not breadth, so every share that it shows stays true.
    pub fn draw(&mut self, table: &mut Table, row: &Row, order: Order, indent: &str) -> Vec<String> {
        let Some(roots) = Branch::roots(table, row, order) else { return Vec::new() };
        let (room, mut most_depth) = (self.bytes / PART_FOR_ONE_TREE, usize::MAX);
        while most_depth > 0 {
            let mut drawing =
                Drawing { table, most_depth, room, lines: Vec::new(), reached: 0, has_omissions: false };
            if drawing.root(&roots, row.with_children, indent).is_some() {
                // Attempts that failed are paid for too, or their time would have no bound.
                self.bytes -= if most_depth == usize::MAX { room - drawing.room } else { room };
                self.shortened += usize::from(drawing.has_omissions);
                return drawing.lines;
            }
            most_depth = drawing.reached / 2;
        }
        self.bytes -= room;
        self.shortened += 1;
        vec![format!("{indent}{OMITTED_LABEL}")]
    }
}

/// One attempt to draw a tree within a size. Its methods give `None` when there is no more room.
struct Drawing<'a, 'b> {
    table: &'a mut Table<'b>,
    most_depth: usize,
    room: usize,
    lines: Vec<String>,
    /// The greatest depth that was drawn.
    reached: usize,
    has_omissions: bool,
}

impl Drawing<'_, '_> {
    fn push(&mut self, line: String) -> Option<()> {
        self.room = self.room.checked_sub(line.len() + 1)?;
        self.lines.push(line);
        Some(())
    }

    fn label(&self, branch: &Branch) -> String {
        branch.frame.map_or(CUT_LABEL.to_owned(), |frame| self.table.profiler.label(frame))
    }

    fn root(&mut self, branches: &[Branch], weight: u64, indent: &str) -> Option<()> {
        match branches {
            [only] if only.weight == weight => {
                self.push(format!("{indent}|"))?;
                self.branch(only, 1, format!("{indent}---"), &format!("{indent}   "))
            }
            _ => self.fan_out(branches, 1, indent),
        }
    }

    fn fan_out(&mut self, branches: &[Branch], depth: usize, indent: &str) -> Option<()> {
        for (index, branch) in branches.iter().enumerate() {
            let stem = if index + 1 == branches.len() { ' ' } else { '|' };
            self.push(format!("{indent}|"))?;
            let head = format!("{indent}{stem}--{}%--", self.table.share(branch.weight));
            self.branch(branch, depth, head, &format!("{indent}{stem}          "))?;
        }
        Some(())
    }

    /// Draws a branch for as long as all its weight goes one way, and then its forks.
    fn branch(&mut self, branch: &Branch, mut depth: usize, head: String, indent: &str) -> Option<()> {
        let (mut line, mut next) = (head + &self.label(branch), branch.children(self.table));
        loop {
            self.reached = self.reached.max(depth);
            self.push(line)?;
            let Some(first) = next.first() else { return Some(()) };
            let forks = first.weight != branch.weight;
            if depth == self.most_depth || forks && indent.len() >= MOST_INDENT {
                self.has_omissions = true;
                return self.push(format!("{indent}{OMITTED_LABEL}"));
            }
            depth += 1;
            if forks {
                return self.fan_out(&next, depth, indent);
            }
            line = format!("{indent}{}", self.label(first));
            next = first.children(self.table);
        }
    }
}
