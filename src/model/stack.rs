//! From a sample's chain, registers and stack copy to its frames.

use super::frames::Place;
use super::{FrameId, Kind, Model};
use crate::event::attr::field;
use crate::event::{Mode, Sample, CONTEXT_KERNEL, CONTEXT_USER, LOWEST_CONTEXT};
use crate::unwind::{self, AddressSpace, Code, Cut, Snapshot, Unwinder};
use std::ops::Range;

/// A sample's callers, leaf first. It is reused from sample to sample.
#[derive(Default)]
pub struct Stack {
    /// The first of the kernel's and the first of the user's are exact; the rest are return addresses.
    pub addresses: Vec<u64>,
    pub frames: Vec<FrameId>,
    /// How many at the start are the kernel's.
    pub kernel_depth: usize,
    pub cut: Option<Cut>,
    /// The kernel's and the user's part of the sample's chain.
    chains: [Vec<u64>; 2],
}

impl Stack {
    #[inline(always)]
    pub fn mode(&self, index: usize, sample: &Sample) -> Mode {
        match sample.mode {
            _ if index < self.kernel_depth => Mode::Kernel,
            Mode::Other => Mode::Other,
            _ => Mode::User,
        }
    }

    /// The address that tells the function: a return address may be the first of the next one.
    #[inline(always)]
    pub fn lookup_address(&self, index: usize) -> u64 {
        self.addresses[index].wrapping_sub(u64::from(index != 0 && index != self.kernel_depth))
    }
}

#[derive(Default)]
pub struct Unwinding {
    unwinder: Option<Box<Unwinder>>,
    /// Stacks are unwound at report time, for which `.debug_frame` is worth looking for.
    pub has_raw_stacks: bool,
}

impl Unwinding {
    pub fn forget_code(&mut self) {
        self.unwinder = None;
    }
}

impl Model {
    /// Whether an event's samples have more than their leaf.
    #[inline(always)]
    pub fn has_stacks(&self, event: usize) -> bool {
        self.events.get(event).is_some_and(|event| event.attr.samples(field::CALLCHAIN | field::STACK_USER))
    }

    /// Always yields at least the leaf.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn stack(&mut self, sample: &Sample, stack: &mut Stack) {
        stack.addresses.clear();
        stack.frames.clear();
        (stack.kernel_depth, stack.cut) = (0, None);
        if self.has_stacks(sample.event) && sample.mode != Mode::Other {
            self.unwind(sample, stack);
        }
        if sample.mode == Mode::Kernel && stack.kernel_depth == 0 {
            stack.addresses.insert(0, sample.ip);
            stack.kernel_depth = 1;
        } else if stack.addresses.is_empty() {
            stack.addresses.push(sample.ip);
        }
        let context = self.context(sample);
        for index in 0..stack.addresses.len() {
            let (mode, address) = (stack.mode(index, sample), stack.lookup_address(index));
            stack.frames.push(self.frame_in(sample.pid, &context, mode, address));
        }
    }

    #[cfg_attr(board_build, optimize(speed))]
    fn unwind(&mut self, sample: &Sample, stack: &mut Stack) {
        let ([kernel, user], mut mode) = (&mut stack.chains, sample.mode);
        kernel.clear();
        user.clear();
        let mut rest = sample.chain;
        while let Some(entry) = self.endian.u64(rest, 0) {
            rest = &rest[8..];
            if entry >= LOWEST_CONTEXT {
                mode = match entry {
                    CONTEXT_KERNEL => Mode::Kernel,
                    CONTEXT_USER => Mode::User,
                    _ => Mode::Other,
                };
                // The unwinders want the markers too: on PowerPC one stands at each signal frame.
                if self.is_unwound {
                    continue;
                }
            }
            match mode {
                Mode::Kernel => kernel.push(entry),
                Mode::User => user.push(entry),
                Mode::Other => {}
            }
        }
        if self.is_unwound {
            stack.addresses.extend_from_slice(kernel);
            stack.addresses.extend_from_slice(user);
            (stack.kernel_depth, stack.cut) = (kernel.len(), Cut::from_code(sample.cut_code));
            return;
        }

        let arch = self.arch;
        let mut function = |address| {
            let frame = self.frame_at(sample, Mode::Kernel, address);
            Some(self.frame(frame))
                .filter(|frame| frame.name != super::NO_NAME)
                .map(|frame| frame.start..frame.end)
        };
        unwind::clean_kernel_chain(arch, kernel, &mut function, &mut stack.addresses);
        stack.kernel_depth = stack.addresses.len();

        // A kernel thread has no user side.
        if sample.user.registers.is_empty() && user.iter().all(|&entry| entry >= LOWEST_CONTEXT) {
            return;
        }
        self.unwinding.has_raw_stacks |= !self.is_live && !sample.user.stack.is_empty();
        let snapshot = Snapshot {
            arch: self.arch.of_process(sample.user.is_32_bit),
            endian: self.endian,
            register_mask: if sample.user.registers.is_empty() {
                0
            } else {
                self.events[sample.event].attr.user_registers
            },
            registers: sample.user.registers,
            stack: sample.user.stack,
            chain: user,
        };
        let mut unwinder = self.unwinding.unwinder.take().unwrap_or_default();
        stack.cut = unwinder
            .unwind(&snapshot, &mut Space { model: self, pid: sample.pid }, &mut stack.addresses)
            .err();
        self.unwinding.unwinder = Some(unwinder);
        let (attr, user) = (&self.events[sample.event].attr, &sample.user);
        if user.stack.is_empty() && attr.samples(field::STACK_USER) {
            let was_in_user_space = sample.mode == Mode::User && !user.registers.is_empty();
            stack.cut = stack.cut.map(|_| if was_in_user_space { Cut::AbsentPage } else { Cut::NoCopy });
        } else if stack.cut == Some(Cut::AbsentPage) && user.stack.len() >= attr.user_stack_bytes as usize {
            stack.cut = Some(Cut::StackCopyTooSmall);
        }
    }
}

/// One process, as the unwinder sees it.
struct Space<'a> {
    model: &'a mut Model,
    pid: u32,
}

impl Space<'_> {
    fn place(&mut self, address: u64) -> Option<Place> {
        Some(self.model.locate(self.pid, Mode::User, address)).filter(|place| !place.mapped.is_empty())
    }
}

impl AddressSpace for Space<'_> {
    fn is_code(&mut self, address: u64) -> bool {
        self.place(address).is_some()
    }

    fn code(&mut self, address: u64) -> Option<Code<'_>> {
        let place = self.place(address)?;
        self.model.load(&place);
        let address = self.model.link_address(&place)?;
        Some(Code { address, tables: self.model.tables(&place)? })
    }

    fn read_code(&mut self, address: u64, buffer: &mut [u8]) -> bool {
        use crate::symbols::elf::Source;
        let Some(place) = self.place(address) else { return false };
        match self.model.tables(&place) {
            Some(tables) => {
                // A mapping ends in zeros where the file ends inside its last page.
                let (file, wanted) = (tables.elf(), buffer.len() as u64);
                let (present, beyond) =
                    buffer.split_at_mut(file.size().saturating_sub(place.offset).min(wanted) as usize);
                beyond.fill(0);
                !present.is_empty() && file.read_into(place.offset, present)
            }
            None => self.model.dso(place.dso).image.read_at(place.offset, buffer),
        }
    }

    fn function(&mut self, address: u64) -> Option<Range<u64>> {
        let place = self.place(address)?;
        let frame = self.model.named_function(&place)?;
        let (frame, bias) = (self.model.frame(frame), address.wrapping_sub(place.offset));
        Some(frame.start.wrapping_add(bias)..frame.end.wrapping_add(bias))
    }

    fn key(&mut self, address: u64) -> Option<(u32, u64)> {
        let place = self.place(address)?;
        (!matches!(self.model.dso(place.dso).kind, Kind::Jit(_))).then_some((place.dso, place.offset))
    }
}
