//! Follows every path from what may be a function's entry, to see how far it reaches and whether it is one.

use super::marks::{Bits, Marks};
use crate::arch::registers::Registers;
use crate::unwind::emulator::{Emulator, Flow};
use crate::unwind::isa::skim::{Seen, Skimmer, WIDEST};
use crate::unwind::rule::Value;
use crate::unwind::text::Text;
use std::ops::Range;

/// For one stretch of code. True code takes fewer than one for each of its bytes.
const MOST_INSTRUCTIONS: u64 = 200_000;
const MOST_PATHS: usize = 192;

#[derive(Default)]
pub struct Body {
    /// Of the last instruction that was reached.
    pub end: u64,
    /// It returns or makes a tail call, with the stack as it found it.
    pub returns: bool,
    /// It calls, having saved its return address.
    pub saves_link: bool,
    /// It does what only works within a frame that other code has opened.
    pub is_no_entry: bool,
    pub closes_frame: bool,
    /// It jumps into the middle of the function before it.
    pub joins_previous: bool,
    /// With its frame open, so that the cases cannot pass for functions.
    pub has_switch: bool,
    /// Parts of it that were not reached may pass for functions.
    pub is_incomplete: bool,
    /// Targets beyond `end` of jumps that may be tail calls.
    pub jumps: Vec<u64>,
}

pub struct Walker<'a, 'b> {
    pub text: &'a mut Text<'b>,
    pub marks: &'a Marks,
    /// No function runs past its end.
    pub stretch: Range<u64>,
    pub mode: u64,
    skimmer: &'static Skimmer,
    regs: &'static Registers,
    budget: u32,
    visited: Bits,
    /// The piece of code that is being followed, as far as the current run has got.
    reached: Range<u64>,
    /// The current run, as between two functions.
    began_with_padding: bool,
    previous: Range<u64>,
    body: Body,
    /// The paths of the current run, which ends at calls.
    paths: Vec<Emulator>,
    /// Where further runs begin: after calls, and at jumps that may be tail calls.
    after_calls: Vec<Emulator>,
    after_jumps: Vec<Emulator>,
}

impl<'a, 'b> Walker<'a, 'b> {
    pub fn new(
        text: &'a mut Text<'b>,
        skimmer: &'static Skimmer,
        regs: &'static Registers,
        marks: &'a Marks,
        stretch: Range<u64>,
        mode: u64,
    ) -> Self {
        let (reached, began_with_padding, previous, body, paths, after_calls, after_jumps) =
            Default::default();
        let budget = (2 * (stretch.end - stretch.start) + 256).min(MOST_INSTRUCTIONS) as u32;
        let visited = Bits::new(&stretch);
        Walker {
            text,
            marks,
            stretch,
            mode,
            skimmer,
            regs,
            budget,
            visited,
            reached,
            began_with_padding,
            previous,
            body,
            paths,
            after_calls,
            after_jumps,
        }
    }

    pub fn follow(&mut self, start: u64, previous: &Range<u64>) -> Body {
        (self.previous, self.body.end) = (previous.clone(), start);
        let (mut next, mut furthest) = (Some(Emulator::new(self.regs, start | self.mode)), start);
        while let Some(first) = next {
            let waiting = self.after_calls.len();
            self.reached = start..self.body.end;
            self.began_with_padding = self.skim(first.pc).1 == Seen::Padding;
            self.paths.push(first);
            let mut is_sound = true;
            while let Some(mut cpu) = self.paths.pop() {
                is_sound &= self.follow_path(&mut cpu).is_some();
            }
            furthest = furthest.max(self.reached.end);
            if is_sound {
                self.body.end = self.reached.end;
            } else {
                self.after_calls.truncate(waiting);
                self.body.is_incomplete = true;
            }
            next = self.after_calls.pop().or_else(|| {
                let inside = self.after_jumps.iter().position(|cpu| cpu.pc & !1 < self.body.end)?;
                Some(self.after_jumps.swap_remove(inside))
            });
        }
        self.visited.clear(start..furthest);
        self.body.jumps = self.after_jumps.drain(..).map(|cpu| cpu.pc & !1).collect();
        self.body.is_no_entry |= self.budget == 0;
        std::mem::take(&mut self.body)
    }

    fn has_room(&mut self) -> bool {
        let has_room = self.paths.len() + self.after_calls.len() + self.after_jumps.len() < MOST_PATHS;
        self.body.has_switch |= !has_room;
        has_room
    }

    /// How far the stack pointer is above where it was at the start.
    fn height(&self, cpu: &Emulator) -> Option<i32> {
        match cpu.get(self.regs.sp) {
            Value::Reg(base, height) if base == self.regs.sp => Some(height),
            _ => None,
        }
    }

    fn is_as_at_entry(&self, cpu: &Emulator) -> bool {
        self.height(cpu) == Some(0) && cpu.link() == Value::Reg(self.regs.link, 0)
    }

    /// Takes note of a way out, to the return address `link`.
    fn leave(&mut self, cpu: &Emulator, link: Value) {
        let closes_frame =
            self.height(cpu).is_some_and(|height| height > 0) || matches!(link, Value::Load(..));
        // A function with a frame may have lost track of it, as after `alloca`.
        if closes_frame && !self.has_saved_link(cpu) {
            (self.body.closes_frame, self.body.is_no_entry) = (true, true);
        }
        self.body.returns |= self.height(cpu) == Some(0) && link == Value::Reg(self.regs.link, 0);
    }

    fn has_saved_link(&self, cpu: &Emulator) -> bool {
        cpu.stored().any(|value| value == Value::Reg(self.regs.link, 0))
    }

    fn skim(&mut self, at: u64) -> (u8, Seen) {
        let code: [u8; WIDEST] =
            std::array::from_fn(|index| self.text.byte((at & !1).wrapping_add(index as u64)).unwrap_or(0));
        let (found, seen) = (self.skimmer.skim)(&code, at | self.mode);
        (found.end as u8, seen)
    }

    /// Whether one of the first few instructions saves the return address.
    pub fn opens_frame(&mut self, mut at: u64) -> bool {
        (0..4).any(|_| {
            let (length, seen) = self.skim(at);
            at = at.wrapping_add(length.into());
            seen == Seen::SavesLink
        })
    }

    fn may_return(&mut self, call: u64, next: u64) -> bool {
        let callee = if let (_, Seen::Call(callee)) = self.skim(call) { callee } else { None };
        self.marks.may_return(callee, next & !1)
    }

    /// Otherwise a jump out of the stretch may lead to a cold part of the function, or to a shared epilogue.
    fn is_tail_call(&self, target: u64) -> bool {
        let is_outside = !(self.reached.start..self.stretch.end).contains(&target);
        self.marks.is_called(target) || target == self.reached.start || is_outside && self.began_with_padding
    }

    /// Whether a jump stays within what may be this function. One that does not is taken note of.
    fn stays(&mut self, cpu: &Emulator, target: u64) -> bool {
        let stays =
            target & 1 == self.mode && (self.reached.start..self.stretch.end).contains(&(target & !1));
        if !stays {
            self.body.joins_previous |= self.previous.start < target & !1 && target < self.previous.end;
            self.leave(cpu, cpu.link());
        }
        stays
    }

    /// `None` if the path has run on past a call that never returns, into another function.
    fn follow_path(&mut self, cpu: &mut Emulator) -> Option<()> {
        // Both outcomes of a condition run through the same instructions.
        while cpu.pc < self.stretch.end && (cpu.assumed.is_some() || !self.visited.has(cpu.pc)) {
            let at = cpu.pc;
            self.visited.set(at);
            let flow = self.budget.checked_sub(1).and_then(|left| {
                self.budget = left;
                (self.skimmer.execute)(self.text, cpu)
            });
            self.reached.end = self.reached.end.max(cpu.pc & !1).min(self.stretch.end);
            match flow.unwrap_or(Flow::Stop) {
                _ if cpu.is_lost => return None,
                Flow::Next => {}
                Flow::Call => {
                    let has_saved_link = self.has_saved_link(cpu);
                    self.body.saves_link |= has_saved_link;
                    self.body.is_no_entry |= !has_saved_link;
                    cpu.finish_call();
                    if self.may_return(at, cpu.pc) && self.has_room() {
                        self.after_calls.push(cpu.clone());
                    }
                    break;
                }
                // A tail call needs the return address.
                Flow::Jump(target) if cpu.link() == Value::Stale && self.is_tail_call(target & !1) => {
                    return None
                }
                Flow::Jump(target) if self.stays(cpu, target) => {
                    (cpu.pc, cpu.assumed) = (target, None);
                    if target & !1 >= self.reached.end && self.is_as_at_entry(cpu) {
                        self.body.returns = true;
                        self.after_jumps.push(cpu.clone());
                        break;
                    }
                }
                Flow::Branch(target) => {
                    if self.stays(cpu, target) && !self.visited.has(target) && self.has_room() {
                        let mut side = cpu.clone();
                        side.pc = target;
                        self.paths.push(side);
                    }
                }
                Flow::Fork(condition) => {
                    cpu.assumed = Some(condition);
                    if self.has_room() {
                        self.paths.push(cpu.clone());
                    }
                    cpu.assumed = Some(condition ^ 1);
                }
                Flow::Return(Value::Stale) => return None,
                Flow::MayReturn if cpu.link() == Value::Stale => return None,
                Flow::MayReturn => self.leave(cpu, cpu.link()),
                Flow::Return(link) => {
                    self.leave(cpu, link);
                    break;
                }
                flow @ (Flow::Switch(_) | Flow::Indirect) => {
                    let is_frameless = self.height(cpu).is_some_and(|height| height >= 0);
                    self.body.has_switch |= !is_frameless;
                    self.body.is_incomplete |= is_frameless;
                    match flow {
                        Flow::Switch(target) if self.stays(cpu, target) => {
                            (cpu.pc, cpu.assumed) = (target, None)
                        }
                        _ => {
                            self.leave(cpu, cpu.link());
                            break;
                        }
                    }
                }
                Flow::Jump(_) | Flow::Stop => break,
            }
        }
        Some(())
    }
}
