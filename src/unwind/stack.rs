//! Unwinds a copy of the stack.

use super::isa::{self, Backend};
use super::rule::{PcKind, Rule, Step, Value, BACK_CHAIN, CALLER_SP};
use super::{AddressSpace, Cut, Snapshot, Unwinder, MOST_FRAMES};
use crate::arch::registers::Registers;

/// Where a frame's registers are, other than its stack pointer.
#[derive(Clone, Copy)]
enum Source {
    Sample,
    /// Saved by the kernel at this address.
    Signal(u64),
    /// Only the frame registers are known, and those only where they could be recovered.
    Unwound([Result<u64, Cut>; 2]),
}

pub struct Frame<'a> {
    snapshot: &'a Snapshot<'a>,
    regs: &'static Registers,
    backend: &'static Backend,
    /// The address of the copy.
    base: u64,
    pub(super) sp: u64,
    source: Source,
    /// A signal handler's own stack has been left for the one that it interrupted.
    is_on_other_stack: bool,
}

impl<'a> Frame<'a> {
    /// The frame that the sample interrupted.
    pub fn sampled(snapshot: &'a Snapshot) -> Option<Frame<'a>> {
        let (regs, backend) = (snapshot.arch.registers()?, isa::backend(snapshot.arch)?);
        let sp = snapshot.register(regs.sp)?;
        Some(Frame {
            snapshot,
            regs,
            backend,
            base: sp,
            sp,
            source: Source::Sample,
            is_on_other_stack: false,
        })
    }

    /// That of a caller, of which only these are known.
    #[cfg(feature = "tracing")]
    pub(super) fn guessed(&self, sp: u64, frame_pointer: u64) -> Frame<'a> {
        Frame { sp, source: Source::Unwound([Ok(frame_pointer); 2]), ..*self }
    }

    #[cfg_attr(roomy, inline(always))]
    pub(super) fn read(&self, address: u64) -> Result<u64, Cut> {
        let Snapshot { arch, endian, stack, .. } = *self.snapshot;
        let word =
            usize::try_from(address.wrapping_sub(self.base)).ok().and_then(|at| match arch.word_size() {
                4 => endian.u32(stack, at).map(u64::from),
                _ => endian.u64(stack, at),
            });
        word.ok_or_else(|| self.why_not_copied(address))
    }

    /// The kernel takes no fault for the copy, which so ends at an absent page, or a block before it.
    /// One that ends there with all the bytes that were asked for is only too small.
    #[inline(never)]
    fn why_not_copied(&self, address: u64) -> Cut {
        const PAGE: usize = 4096;
        const BLOCK: usize = 64;
        // What is further away fits in no sample.
        const REACH: u64 = 62 << 10;
        let to_next_page = (self.base as usize).wrapping_add(self.snapshot.stack.len()).wrapping_neg() % PAGE;
        match address.checked_sub(self.base) {
            _ if self.is_on_other_stack => Cut::SignalStack,
            None => Cut::BadReturnAddress,
            Some(REACH..) => Cut::BeyondAnyCopy,
            Some(_) if to_next_page < BLOCK => Cut::AbsentPage,
            Some(_) => Cut::StackCopyTooSmall,
        }
    }

    #[cfg_attr(roomy, inline(always))]
    fn register(&self, number: u8) -> Result<u64, Cut> {
        match self.source {
            _ if number == self.regs.sp => Ok(self.sp),
            _ if number == BACK_CHAIN => self.read(self.sp),
            Source::Unwound([first, _]) if number == self.regs.frame[0] => first,
            Source::Unwound([_, second]) if number == self.regs.frame[1] => second,
            Source::Unwound(_) => Err(Cut::Undecodable),
            Source::Sample if number == self.regs.pc => {
                self.snapshot.pc.or(self.snapshot.register(number)).ok_or(Cut::NoRegisters)
            }
            Source::Sample if self.regs.unreliable.contains(&number) => Err(Cut::NoRegisters),
            Source::Sample => self.snapshot.register(number).ok_or(Cut::NoRegisters),
            Source::Signal(saved) => self.saved_by_kernel(saved, number),
        }
    }

    fn saved_by_kernel(&self, sigcontext: u64, number: u8) -> Result<u64, Cut> {
        let offset = (self.regs.sigcontext_offset)(number).ok_or(Cut::Undecodable)?;
        self.read(sigcontext.wrapping_add(offset.into()))
    }

    #[inline(never)]
    #[cfg_attr(roomy, optimize(speed))]
    pub fn evaluate(&self, value: Value, caller_sp: u64) -> Result<u64, Cut> {
        let (Value::Reg(base, offset) | Value::Load(base, offset)) = value else {
            return Err(Cut::Undecodable);
        };
        let base = if base == CALLER_SP { caller_sp } else { self.register(base)? };
        let sum = base.wrapping_add(i64::from(offset) as u64) & self.snapshot.arch.address_mask();
        match value {
            Value::Load(..) => self.read(sum),
            _ => Ok(sum),
        }
    }

    /// Whether the stack pointer is where the kernel left it for a new program: at the count of its
    /// arguments, which pointers to those and to the environment follow. The strings lie further up.
    pub fn is_at_arguments(&self) -> bool {
        let word =
            |index: u64| self.read(self.sp.wrapping_add(index * self.snapshot.arch.word_size() as u64)).ok();
        let Some(count @ 1..1024) = word(0) else { return false };
        let string = |index| word(index).filter(|to| (256..8 << 20).contains(&to.wrapping_sub(self.sp)));
        // Without an environment, the first key of the auxiliary vector comes next.
        let has_environment = string(count + 2) > string(1);
        string(1).is_some()
            && word(count + 1) == Some(0)
            && (has_environment || word(count + 2) == Some(0) && matches!(word(count + 3), Some(1..64)))
    }

    /// Becomes the caller's frame, and gives its address.
    #[cfg_attr(roomy, optimize(speed))]
    fn step(&mut self, step: &Step) -> Result<u64, Cut> {
        let sp = self.evaluate(step.sp, 0)?;
        // Stacks grow down, and a function that calls has a frame.
        if sp < self.sp || sp == self.sp && matches!(self.source, Source::Unwound(_)) {
            return Err(Cut::BadReturnAddress);
        }
        let pc = self.evaluate(step.pc, sp)?;
        let recover = |index: usize| match (self.evaluate(step.frame[index], sp), step.frame[index]) {
            (Err(Cut::BadReturnAddress), Value::Load(CALLER_SP, _))
                if self.backend.tables.name_popped_slots =>
            {
                self.register(self.regs.frame[index])
            }
            (value, _) => value,
        };
        (self.source, self.sp) = (Source::Unwound([recover(0), recover(1)]), sp);
        Ok(pc)
    }

    /// Becomes the frame that a signal interrupted, and gives its address.
    fn leave_handler(&mut self, offset: u16, indirect: bool) -> Result<u64, Cut> {
        // With the widest vector registers.
        const LARGEST_SIGNAL_FRAME: u64 = 16 << 10;
        let at = self.sp.wrapping_add(offset.into());
        let saved = if indirect { self.read(at)? } else { at };
        (self.source, self.sp) = (Source::Signal(saved), self.saved_by_kernel(saved, self.regs.sp)?);
        let pc = self.register(self.regs.pc);
        self.is_on_other_stack |= self.sp.wrapping_sub(saved) > LARGEST_SIGNAL_FRAME;
        pc
    }
}

impl Unwinder {
    pub(super) fn follow_stack(
        &mut self,
        snapshot: &Snapshot,
        space: &mut dyn AddressSpace,
        frames: &mut Vec<u64>,
    ) -> Result<(), Cut> {
        let before = frames.len();
        let frame = Frame::sampled(snapshot).ok_or(Cut::NoRegisters)?;
        let pc = frame.register(frame.regs.pc)?;
        #[cfg(feature = "tracing")]
        let is_asleep = snapshot.register(frame.regs.link).is_none();
        let outcome = self.apply_rules(frame, pc, PcKind::Interrupted, space, frames);
        #[cfg(feature = "tracing")]
        let outcome = match outcome {
            Err(Cut::NoRegisters) if is_asleep && frames.len() == before + 1 => {
                self.pass_unknown_caller(snapshot, space, frames).unwrap_or(outcome)
            }
            _ => outcome,
        };
        outcome.map_err(|cut| match frames[before..] {
            // Without tables, the frame was worked out from the instructions, and wrongly.
            [ref callees @ .., last] if cut == Cut::BadReturnAddress => {
                let code = space.code(last.wrapping_sub((!callees.is_empty()).into()));
                match code.is_some_and(|code| !code.tables.covers(code.address)) {
                    true => Cut::NoTables,
                    false => cut,
                }
            }
            _ => cut,
        })
    }

    #[cfg_attr(roomy, optimize(speed))]
    pub(super) fn apply_rules(
        &mut self,
        mut frame: Frame,
        mut pc: u64,
        mut pc_kind: PcKind,
        space: &mut dyn AddressSpace,
        frames: &mut Vec<u64>,
    ) -> Result<(), Cut> {
        let (abi, instructions) = (frame.snapshot.arch, &frame.snapshot.arch.facts().instructions);
        for depth in usize::from(pc_kind == PcKind::ReturnAddress)..MOST_FRAMES {
            let rule = self.rule(abi, space, pc, pc_kind);
            let has_returned = pc_kind == PcKind::ReturnAddress && !matches!(rule, Rule::Outermost);
            if frame.backend.is_first_frame.is_some_and(|is_first| has_returned && is_first(&frame)) {
                return Ok(());
            }
            let is_exact = pc_kind == PcKind::Interrupted || rule.is_returned_to()
                // A return probe's trampoline begins a mapping.
                || matches!(rule, Rule::Cut(_)) && !space.is_code(pc.wrapping_sub(1));
            if matches!(rule, Rule::NoCall) || depth > 0 && matches!(rule, Rule::Cut(_)) && !space.is_code(pc)
            {
                let is_outermost = pc == 0 && frame.backend.entry_has_null_link;
                return if is_outermost { Ok(()) } else { Err(Cut::BadReturnAddress) };
            }
            let address = instructions.address(pc);
            frames.push(address.wrapping_add((depth > 0 && is_exact).into()));
            pc_kind = PcKind::ReturnAddress;
            pc = match rule {
                Rule::Step(step) => {
                    let saved = frame.step(&step)?;
                    frame.backend.strip_signature.map_or(saved, |strip| strip(space, saved))
                }
                Rule::BackChain { sp, pc, .. } => frame.step(&Step { sp, pc, frame: [Value::Unknown; 2] })?,
                Rule::Signal { offset, indirect } => {
                    pc_kind = PcKind::Interrupted;
                    frame.leave_handler(offset, indirect)?
                }
                Rule::Startup => {
                    let mut words = (0..64)
                        .step_by(abi.word_size())
                        .map_while(|at| frame.read(frame.sp.wrapping_add(at)).ok());
                    // Most stacks end here, and most of these words are no code: that is quicker to tell.
                    words
                        .find(|&word| {
                            space.is_code(word.wrapping_sub(1))
                                && matches!(self.rule(abi, space, word, pc_kind), Rule::Outermost)
                        })
                        .ok_or(Cut::NoTables)?
                }
                Rule::Cut(cut) => return Err(cut),
                Rule::Outermost | Rule::CoroutineExit | Rule::NoCall => return Ok(()),
            };
        }
        Err(Cut::TooDeep)
    }
}
