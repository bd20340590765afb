//! From a sample's chain, registers and stack copy to its frames.

use super::loader::Loader;
use super::Resolver;
use crate::event::attr::{field, kind, Attr};
use crate::event::{FrameId, Mode, NameId, Sample, CONTEXT_KERNEL, CONTEXT_USER, LOWEST_CONTEXT};
use crate::machine::{Machine, Place};
use crate::unwind::{self, AddressSpace, Code, Cut, Snapshot};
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

    /// Fills in all but the frames, with at least the leaf.
    #[inline(always)]
    pub(super) fn unwind(&mut self, resolver: &mut Resolver, sample: &Sample) {
        self.addresses.clear();
        self.frames.clear();
        (self.kernel_depth, self.cut) = (0, None);
        if resolver.machine.run.has_stacks(sample.event) && sample.mode != Mode::Other {
            find_callers(resolver, sample, self);
            if self.kernel_depth > 1 && self.addresses[0] == self.addresses[1] {
                self.drop_repeated_leaf(&resolver.machine.run.events[sample.event].attr);
            }
        }
        if sample.mode == Mode::Kernel && self.kernel_depth == 0 {
            self.addresses.insert(0, sample.ip);
            self.kernel_depth = 1;
        } else if self.addresses.is_empty() {
            self.addresses.push(sample.ip);
        }
    }

    /// An event that the kernel's code raises has the return address of its handler as its own. Some
    /// kernels begin the chain with that, and then find it again as the handler's caller.
    #[inline(never)]
    fn drop_repeated_leaf(&mut self, attr: &Attr) {
        if matches!(attr.kind, kind::TRACEPOINT | kind::SOFTWARE) && !attr.is_clock() {
            self.addresses.remove(0);
            self.kernel_depth -= 1;
        }
    }
}

#[cfg_attr(board_build, optimize(speed))]
fn find_callers(resolver: &mut Resolver, sample: &Sample, stack: &mut Stack) {
    let run = &resolver.machine.run;
    let (abi, endian, is_unwound) = (run.abi, run.endian, run.is_unwound());
    let ([kernel, user], mut mode) = (&mut stack.chains, sample.mode);
    kernel.clear();
    user.clear();
    let mut rest = sample.chain;
    while let Some(entry) = endian.u64(rest, 0) {
        rest = &rest[8..];
        if entry >= LOWEST_CONTEXT {
            mode = match entry {
                CONTEXT_KERNEL => Mode::Kernel,
                CONTEXT_USER => Mode::User,
                _ => Mode::Other,
            };
            // The unwinders want the markers too: on PowerPC one stands at each signal frame.
            if is_unwound {
                continue;
            }
        }
        match mode {
            Mode::Kernel => kernel.push(entry),
            Mode::User => user.push(entry),
            Mode::Other => {}
        }
    }
    if is_unwound {
        stack.addresses.extend_from_slice(kernel);
        stack.addresses.extend_from_slice(user);
        (stack.kernel_depth, stack.cut) = (kernel.len(), Cut::from_code(sample.cut_code));
        return;
    }

    let mut function = |address| {
        let frame = resolver.frame_at(sample, Mode::Kernel, address);
        Some(&resolver.machine.frames[frame])
            .filter(|frame| frame.name != NameId::NONE)
            .map(|frame| frame.start..frame.end)
    };
    unwind::clean_kernel_chain(abi, kernel, &mut function, &mut stack.addresses);
    stack.kernel_depth = stack.addresses.len();

    // A kernel thread has no user side.
    if sample.user.registers.is_empty() && user.iter().all(|&entry| entry >= LOWEST_CONTEXT) {
        return;
    }
    let Resolver { machine, loader, unwinder, .. } = resolver;
    loader.has_raw_stacks |= !machine.is_live() && !sample.user.stack.is_empty();
    let mut snapshot = Snapshot {
        arch: abi.of_process(sample.user.is_32_bit),
        endian,
        register_mask: if sample.user.registers.is_empty() {
            0
        } else {
            machine.run.events[sample.event].attr.user_registers
        },
        registers: sample.user.registers,
        stack: sample.user.stack,
        chain: user,
        pc: None,
    };
    if unwind::is_left_out(abi) {
        note_once!("this build of eprof cannot unwind {} code; the PC's can", abi.name());
    }
    if snapshot.arch != abi {
        // Older 64-bit kernels give a 32-bit process's PC only by their own number for that register.
        let by_register = abi.registers().and_then(|registers| snapshot.register(registers.pc));
        snapshot.pc = by_register.or((sample.mode == Mode::User).then_some(sample.ip));
    }
    let mut space = Space { machine, loader, pid: sample.pid };
    stack.cut =
        unwinder.get_or_insert_with(Box::default).unwind(&snapshot, &mut space, &mut stack.addresses).err();
    let (attr, user) = (&machine.run.events[sample.event].attr, &sample.user);
    if user.stack.is_empty() && attr.samples(field::STACK_USER) {
        let was_in_user_space = sample.mode == Mode::User && !user.registers.is_empty();
        stack.cut = stack.cut.map(|_| if was_in_user_space { Cut::AbsentPage } else { Cut::NoCopy });
    } else if stack.cut == Some(Cut::AbsentPage) && user.stack.len() >= attr.user_stack_bytes as usize {
        stack.cut = Some(Cut::StackCopyTooSmall);
    }
}

/// One process, as the unwinder sees it.
struct Space<'a> {
    machine: &'a mut Machine,
    loader: &'a mut Loader,
    pid: u32,
}

impl Space<'_> {
    fn place(&mut self, address: u64) -> Option<Place> {
        Some(self.machine.locate(self.pid, Mode::User, address)).filter(|place| !place.mapped.is_empty())
    }
}

impl AddressSpace for Space<'_> {
    fn is_code(&mut self, address: u64) -> bool {
        self.machine.is_mapped(self.pid, address)
    }

    fn code(&mut self, address: u64) -> Option<Code<'_>> {
        let place = self.place(address)?;

        let address = self.loader.link_address(self.machine, &place)?;
        Some(Code { address, tables: self.loader.tables(self.machine, &place)? })
    }

    fn read_code(&mut self, address: u64, buffer: &mut [u8]) -> bool {
        use crate::symbols::elf::Source;
        let Some(place) = self.place(address) else { return false };
        match self.loader.tables(self.machine, &place) {
            Some(tables) => {
                // A mapping ends in zeros where the file ends inside its last page.
                let (file, wanted) = (tables.elf(), buffer.len() as u64);
                let (present, beyond) =
                    buffer.split_at_mut(file.size().saturating_sub(place.offset).min(wanted) as usize);
                beyond.fill(0);
                !present.is_empty() && file.read_into(place.offset, present)
            }
            None => self.machine.dsos[place.dso].image.read_at(place.offset, buffer),
        }
    }

    fn function(&mut self, address: u64) -> Option<Range<u64>> {
        let place = self.place(address)?;
        let frame = self.loader.named_function(self.machine, &place)?;
        let (frame, bias) = (&self.machine.frames[frame], address.wrapping_sub(place.offset));
        Some(frame.start.wrapping_add(bias)..frame.end.wrapping_add(bias))
    }

    #[cfg_attr(roomy, optimize(speed))]
    fn key(&mut self, address: u64) -> Option<(u32, u64)> {
        if let Some((dso, offset)) =
            cfg!(any(feature = "pc", roomy)).then(|| self.machine.file_offset(self.pid, address)).flatten()
        {
            return Some((dso.0, offset));
        }
        let place = self.place(address)?;
        (!self.machine.dsos[place.dso].kind.is_jit()).then_some((place.dso.0, place.offset))
    }
}
