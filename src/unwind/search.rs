//! Finds a frame's layout by following the instructions: on to a return, or from the prologue.
//!
//! A compiler keeps one layout at each instruction however it is reached, so any one path tells it.
//! The only false paths go on past a call that never returns. So the path with the fewest calls is
//! taken, and one that uses the link register after a call without restoring it is dropped.

use super::emulator::{Emulator, Flow};
use super::isa::{Decoder, Prologue};
use super::rule::{PcKind, Rule, Step, Value};
use super::text::Text;
use crate::arch::registers::Registers;
use std::ops::Range;

const MOST_INSTRUCTIONS: u32 = 12_000;
const MOST_PATHS: usize = 96;
/// How far back a prologue is looked for, where no symbol tells the function's start.
const MOST_BYTES_BACK: u64 = 32 << 10;
/// Stack adjustments for variable arguments come at most this far before the link register is saved.
const LEAD_IN_BYTES: u64 = 16;
/// From a `switch`'s test of its range to the end of its jump.
const DISPATCH_BYTES: u64 = 32;
const VISITED_WORDS: usize = 1024;

pub struct Site {
    pub regs: &'static Registers,
    pub decoder: Option<&'static Decoder>,
    /// With the mode bit.
    pub pc: u64,
    pub pc_kind: PcKind,
    pub function: Option<Range<u64>>,
}

impl Site {
    /// The rule where the frame registers hold the caller's values.
    pub fn frameless(&self, sp: Value, pc: Value) -> Rule {
        Rule::Step(Step { sp, pc, frame: self.regs.frame.map(|register| Value::Reg(register, 0)) })
    }

    fn has_second_stack_pointer(&self, text: &mut Text) -> bool {
        self.decoder.is_some_and(|decoder| (decoder.has_second_stack_pointer)(text, self.pc))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Return,
    /// A return, or a call from a frame that is laid out as at the site.
    ReturnOrCall,
    Site,
}

/// A call that is made with the stack as it is at the site.
#[derive(Clone, Copy)]
pub struct SameFrame {
    pub return_address: u64,
    /// The frame registers at the call.
    pub frame: [Value; 2],
}

/// What a walk met, besides its goal.
#[derive(Clone, Copy, Default)]
struct Findings {
    call: bool,
    /// The first call came after the link register was saved, so the walk began before that.
    saved_link: bool,
    /// Some path could not be followed.
    is_incomplete: bool,
    /// The layout at a `switch`, which its cases share.
    at_switch: Option<Step>,
    /// What `Goal::ReturnOrCall` stopped at.
    same_frame: Option<SameFrame>,
}

#[derive(Default)]
pub struct Search {
    paths: Vec<Emulator>,
    after_calls: Vec<Emulator>,
    /// One bit for each two bytes of code. Addresses that share a bit only cost a path.
    visited: Vec<u32>,
    /// The first and the last of its words that are not zero. Most walks are short, and only these are cleared.
    marked: (usize, usize),
    /// Instructions left for this site.
    budget: u32,
    past_calls: bool,
    findings: Findings,
}

impl Search {
    /// Follows the code a short way, to a return or to a call whose rule serves the site too. Many
    /// sites share that rule, so this spares most of the long searches.
    pub fn nearby(&mut self, text: &mut Text, site: &Site) -> Result<Step, Option<SameFrame>> {
        if site.has_second_stack_pointer(text) {
            return Err(None);
        }
        (self.budget, self.past_calls) = (MOST_INSTRUCTIONS / 8, false);
        self.walk(text, site, Emulator::new(site.regs, site.pc), Goal::ReturnOrCall)
            .ok_or(self.findings.same_frame)
    }

    /// Follows the code on to a return.
    pub fn forward(&mut self, text: &mut Text, site: &Site, past_calls: bool) -> Option<Step> {
        let mut cpu = Emulator::new(site.regs, site.pc);
        self.budget = if past_calls { MOST_INSTRUCTIONS / 4 } else { 48 };
        if site.pc_kind == PcKind::ReturnAddress {
            cpu.finish_call();
            if !may_resume(text, site, site.pc) {
                return None;
            }
        }
        self.findings = Findings::default();
        if site.pc_kind == PcKind::Interrupted && site.has_second_stack_pointer(text) {
            return None;
        }
        self.past_calls = past_calls;
        self.walk(text, site, cpu, Goal::Return)
    }

    /// Follows the code from the function's start. It serves where `forward` has just failed.
    pub fn backward(&mut self, text: &mut Text, site: &Site) -> Option<Step> {
        let is_calling = site.pc_kind == PcKind::ReturnAddress;
        let is_before_prologue = !is_calling && self.findings.saved_link;
        let may_be_frameless = is_before_prologue || !is_calling && !self.findings.call;
        let (decoder, instructions) = (site.decoder?, &text.abi.facts().instructions);
        let mode_bit = site.pc & u64::from(instructions.has_mode_bit);
        (self.budget, self.past_calls) = (MOST_INSTRUCTIONS, !is_before_prologue || site.function.is_some());
        if let Some(function) = &site.function {
            let step = self.walk(text, site, Emulator::new(site.regs, function.start | mode_bit), Goal::Site);
            return step.or(self.findings.at_switch.filter(|_| is_calling));
        }
        let stride: u64 = if site.pc & 1 == 1 { 2 } else { instructions.alignment.into() };
        let lowest =
            site.pc.saturating_sub(if is_before_prologue { 2 * LEAD_IN_BYTES } else { MOST_BYTES_BACK });
        let mut end = site.pc;
        for passed in 0..4 {
            // Back to where the link register is saved, then through each start from just before that.
            let mut save = end;
            let found = loop {
                match save
                    .checked_sub(stride)
                    .filter(|&at| at >= lowest)
                    .map(|at| (at, (decoder.prologue)(text, at)))
                {
                    Some((at, Some(Prologue::SavesLink))) => break Some(at),
                    Some((at, Some(_))) => save = at,
                    _ => break None,
                }
            };
            let first = found.map_or(save, |at| at.saturating_sub(LEAD_IN_BYTES));
            let mut is_ruled_out = true;
            for start in (first..end).step_by(stride as usize) {
                if matches!((decoder.prologue)(text, start), None | Some(Prologue::No)) {
                    continue;
                }
                if let Some(step) = self.walk(text, site, Emulator::new(site.regs, start), Goal::Site) {
                    return Some(step);
                }
                // The cases of a `switch` do not lie beyond another function.
                let may_be_case = passed == 0 && is_calling && found.is_some_and(|save| start <= save);
                if may_be_case && self.findings.at_switch.is_some() {
                    return self.findings.at_switch;
                }
                is_ruled_out &= !self.findings.is_incomplete;
                // Later adjustments are this prologue's if it has unexplored paths, or the site calls.
                if found == Some(start) && (is_calling || !is_ruled_out) {
                    break;
                }
            }
            if !is_calling && !is_ruled_out && !is_before_prologue {
                return None;
            }
            if may_be_frameless {
                return Emulator::new(site.regs, site.pc).step_to_entry();
            }
            end = found?;
        }
        None
    }

    #[cfg_attr(roomy, inline(always))]
    fn is_new(&mut self, pc: u64) -> bool {
        let index = (pc as usize >> 6) % VISITED_WORDS;
        self.marked = (self.marked.0.min(index), self.marked.1.max(index));
        let (word, bit) = (&mut self.visited[index], 1 << (pc >> 1 & 31));
        let is_new = *word & bit == 0;
        *word |= bit;
        is_new
    }

    fn defer(&mut self, cpu: &Emulator, after_call: bool) -> Option<&mut Emulator> {
        let list = if after_call { &mut self.after_calls } else { &mut self.paths };
        if list.len() == MOST_PATHS {
            self.findings.is_incomplete = true;
            return None;
        }
        list.push(cpu.clone());
        list.last_mut()
    }

    #[cfg_attr(roomy, optimize(speed))]
    fn walk(&mut self, text: &mut Text, site: &Site, start: Emulator, goal: Goal) -> Option<Step> {
        self.visited.resize(VISITED_WORDS, 0);
        let (first, last) = std::mem::replace(&mut self.marked, (VISITED_WORDS, 0));
        self.visited[first.min(last)..=last].fill(0);
        self.findings = Findings::default();
        self.paths.clear();
        self.after_calls.clear();
        self.paths.push(start);
        loop {
            let Some(mut cpu) = self.paths.pop() else {
                if self.after_calls.is_empty() {
                    return None;
                }
                std::mem::swap(&mut self.paths, &mut self.after_calls);
                continue;
            };
            let step = self.follow(text, site, &mut cpu, goal);
            if step.is_some() || self.findings.same_frame.is_some() {
                return step;
            }
        }
    }

    /// Follows one path to its end, and leaves its side paths for later.
    #[cfg_attr(roomy, optimize(speed))]
    fn follow(&mut self, text: &mut Text, site: &Site, cpu: &mut Emulator, goal: Goal) -> Option<Step> {
        let decoder = site.decoder?;
        let returning = |cpu: &Emulator, pc| {
            // It was saved by way of one register, and is read back by way of another.
            let is_unwritten = decoder.saves_after_opening
                && matches!(pc, Value::Load(..))
                && cpu.stored().any(|value| value == Value::Reg(site.regs.link, 0));
            let may_be_next_function = cpu.took_default && pc == Value::Reg(site.regs.link, 0);
            cpu.step_by_returning(pc).filter(|_| goal != Goal::Site && !is_unwritten && !may_be_next_function)
        };
        // The end of the last branch whose other way was deferred.
        let mut after_branch = 0;
        loop {
            if goal == Goal::Site && cpu.pc == site.pc && site.pc_kind == PcKind::Interrupted {
                let step = cpu.step_to_entry();
                self.findings.is_incomplete |= step.is_none();
                return step;
            }
            // Both outcomes of a condition run through the same instructions.
            if cpu.assumed.is_none() && !self.is_new(cpu.pc) {
                return None;
            }
            let sp_before = cpu.get(site.regs.sp);
            let flow = self.budget.checked_sub(1).and_then(|left| {
                self.budget = left;
                (decoder.execute)(text, cpu)
            });
            self.findings.is_incomplete |= flow.is_none();
            cpu.has_moved_stack |= cpu.get(site.regs.sp) != Value::Reg(site.regs.sp, 0);
            if let Value::Reg(base, height) = cpu.get(site.regs.sp) {
                cpu.highest_stack = cpu.highest_stack.max(if base == site.regs.sp { height } else { 0 });
            }
            cpu.is_lost |=
                decoder.saves_after_opening && goal == Goal::Site && cpu.has_opened_second_frame(sp_before);
            match flow.filter(|_| !cpu.is_lost)? {
                Flow::Next => {}
                Flow::Call if goal == Goal::ReturnOrCall => {
                    let frame = site.regs.frame.map(|register| cpu.get(register));
                    self.findings.same_frame =
                        cpu.is_in_body(decoder).then_some(SameFrame { return_address: cpu.pc, frame });
                    return None;
                }
                Flow::Call => {
                    if !std::mem::replace(&mut self.findings.call, true) {
                        self.findings.saved_link = cpu.has_saved_link(decoder);
                    }
                    cpu.finish_call();
                    if goal == Goal::Site && cpu.pc == site.pc && site.pc_kind == PcKind::ReturnAddress {
                        return cpu.step_to_entry();
                    }
                    if self.past_calls && may_resume(text, site, cpu.pc) {
                        self.defer(cpu, true);
                    }
                    return None;
                }
                // A tail call leads away from the site.
                Flow::Jump(target) if goal == Goal::Site && target.abs_diff(site.pc) > MOST_BYTES_BACK => {
                    return None
                }
                // An epilogue that loads the stack pointer is complete.
                Flow::Jump(_)
                    if goal != Goal::Site
                        && matches!(cpu.get(site.regs.sp), Value::Load(..))
                        && cpu.has_left_frame(decoder) =>
                {
                    return returning(cpu, cpu.link());
                }
                Flow::Jump(target) => (cpu.pc, cpu.assumed) = (target, None),
                Flow::Branch(target) => {
                    if let Some(side) = self.defer(cpu, false) {
                        (side.pc, after_branch) = (target, cpu.pc);
                    }
                }
                Flow::Fork(condition) => {
                    cpu.assumed = Some(condition);
                    self.defer(cpu, false);
                    cpu.assumed = Some(condition ^ 1);
                }
                Flow::Return(pc) => return returning(cpu, pc),
                Flow::MayReturn => {
                    if let Some(step) = returning(cpu, cpu.link()) {
                        return Some(step);
                    }
                }
                Flow::Indirect if goal != Goal::Site && cpu.has_left_frame(decoder) => {
                    return returning(cpu, cpu.link());
                }
                flow @ (Flow::Switch(_) | Flow::Indirect) => {
                    if let Some(side) =
                        self.paths.last_mut().filter(|_| cpu.pc.wrapping_sub(after_branch) <= DISPATCH_BYTES)
                    {
                        side.took_default = true;
                    }
                    // Without a frame it is a tail call, or its cases need no frame either.
                    if cpu.get(site.regs.sp) != Value::Reg(site.regs.sp, 0) {
                        self.findings.is_incomplete = true;
                        self.findings.at_switch = self.findings.at_switch.or(cpu.step_to_entry());
                    }
                    let Flow::Switch(target) = flow else { return None };
                    (cpu.pc, cpu.assumed) = (target, None);
                }
                Flow::Stop => return None,
            }
        }
    }
}

/// Whether code of the same function may follow the call that ends at `pc`.
fn may_resume(text: &mut Text, site: &Site, pc: u64) -> bool {
    site.function.as_ref().is_none_or(|function| pc & !1 != function.end)
        && site.decoder.is_some_and(|decoder| !(decoder.is_data)(text, pc))
}
