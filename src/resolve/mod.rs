//! A sample becomes named frames. What the machine does not know yet is looked up through
//! [`crate::files::Files`], and added to it.

#[cfg(feature = "pc")]
mod disassembly;
mod jit;
mod kernel;
#[cfg(feature = "pc")]
mod lines;
mod loader;
mod stack;
#[cfg(test)]
mod tests;

pub use crate::unwind::{Circumstances, Cut};
#[cfg(feature = "pc")]
pub use disassembly::{Disassembler, Disassembly, SourceLine};
pub use stack::Stack;

#[cfg(feature = "poll")]
use crate::event::Unseen;
use crate::event::{Body, DsoId, FrameId, Mode, Note, Record, Sample};
use crate::files::{Files, Host};
use crate::machine::{Context, Fate, Machine, Place, KERNEL};
use crate::sys::memory;
use crate::unwind::Unwinder;
use loader::Loader;
use std::ops::Range;
use std::path::PathBuf;

/// Collecting garbage is worth it after this much growth, or a tenth of it when memory is short.
const WORTHWHILE_GARBAGE: usize = 1 << 20;

/// Where names may come from, beyond the recording.
pub struct Sources {
    pub files: Box<dyn Files>,
    pub vmlinux: Option<PathBuf>,
    pub kallsyms: Option<PathBuf>,
    /// The running kernel's names at these addresses are the reader's to add.
    #[cfg(feature = "flight")]
    pub named_elsewhere: Range<u64>,
    #[cfg(feature = "pc")]
    pub fetch: Option<Fetch>,
}

/// Brings the board's file at a path here, and returns where the copy lies.
#[cfg(feature = "pc")]
pub type Fetch = Box<dyn FnMut(&[u8]) -> crate::message::Result<PathBuf>>;

impl Default for Sources {
    fn default() -> Sources {
        Sources::of(Box::new(Host::new(Vec::new())))
    }
}

impl Sources {
    #[inline(always)]
    pub fn of(files: Box<dyn Files>) -> Sources {
        Sources {
            files,
            vmlinux: None,
            kallsyms: None,
            #[cfg(feature = "flight")]
            named_elsewhere: 0..0,
            #[cfg(feature = "pc")]
            fetch: None,
        }
    }
}

/// How finely addresses are told apart, beyond their functions.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    pub lines: bool,
    pub inlines: bool,
    /// Each address is a frame of its own.
    pub addresses: bool,
    /// Nothing will show the functions that have no name, so they are not told apart.
    pub skips_bounds: bool,
}

impl Detail {
    pub fn needs_dwarf(self) -> bool {
        cfg!(feature = "pc") && (self.lines || self.inlines)
    }
}

pub struct Resolver {
    pub machine: Machine,
    loader: Loader,
    unwinder: Option<Box<Unwinder>>,
    /// The frames of [`Unseen::LABELS`].
    #[cfg(feature = "poll")]
    unseen: [Option<FrameId>; 2],
}

impl Resolver {
    pub fn new(machine: Machine, sources: Sources, detail: Detail) -> Resolver {
        Resolver {
            machine,
            loader: Loader::new(sources, detail),
            unwinder: None,
            #[cfg(feature = "poll")]
            unseen: [None; 2],
        }
    }

    pub fn detail(&self) -> Detail {
        self.loader.detail
    }

    /// Takes in everything but samples. For a mapping, returns what it maps.
    pub fn apply(&mut self, record: &Record) -> Option<DsoId> {
        let is_live = self.machine.is_live();
        // The first status comes before the command starts, which may remove a module at once.
        if is_live && matches!(record.body, Body::Note(Note::Status(_))) && self.machine.run.status.is_none()
        {
            self.loader.follow_kernel(&mut self.machine);
        }
        #[cfg(feature = "bpf")]
        if let Body::KernelCode { start, name: b"", .. } = record.body {
            self.loader.end_bpf_program(start);
        }
        self.machine.apply(record, &|dso, map| is_live && self.loader.is_overwritten(dso, map))
    }

    /// On the running machine, catches up with what changes without a record: modules and JIT maps.
    pub fn begin_batch(&mut self) {
        // The unwinder remembers what it could not read.
        if self.loader.begin_batch(&mut self.machine) {
            self.unwinder = None;
        }
    }

    /// Reads all of the running kernel's list now, and not when a sample needs it.
    #[cfg(feature = "flight")]
    pub fn read_kernel_names(&mut self) {
        self.loader.read_running_kernel(&mut self.machine, u64::MAX);
    }

    /// The frame of an address of the sample's process or of the kernel.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn frame_at(&mut self, sample: &Sample, mode: Mode, address: u64) -> FrameId {
        let context = self.machine.tasks.context(sample);
        self.frame_in(sample.pid, &context, mode, address)
    }

    /// The same, for a caller that has the context at hand.
    #[inline(always)]
    pub fn frame_in(&mut self, pid: u32, context: &Context, mode: Mode, address: u64) -> FrameId {
        match self.cached_frame(context, mode, address) {
            Some(frame) => frame,
            None => self.look_up(pid, context.space_of(mode), mode, address),
        }
    }

    /// The same if it is at hand, which takes no call.
    #[inline(always)]
    pub fn cached_frame(&self, context: &Context, mode: Mode, address: u64) -> Option<FrameId> {
        self.machine.frames.cache.get(context.space_of(mode), address)
    }

    #[inline(never)]
    fn look_up(&mut self, pid: u32, space: u32, mode: Mode, address: u64) -> FrameId {
        let Resolver { machine, loader, .. } = self;
        #[cfg(feature = "poll")]
        if let (Mode::Other, 1..=2, true) = (mode, address, machine.run.is_polled()) {
            let index = address as usize - 1;
            return *self.unseen[index]
                .get_or_insert_with(|| machine.add_placeholder(Unseen::LABELS[index], None));
        }
        let mut place = machine.locate(pid, mode, address);
        // The mode alone does not tell, and the kernel's list may bring a module that holds the address.
        if (mode == Mode::Kernel || place.dso == KERNEL) && machine.is_live() {
            loader.read_running_kernel(machine, address);
            place = machine.locate(pid, mode, address);
        }
        let frame =
            loader.named_function(machine, &place).unwrap_or_else(|| unnamed_frame(loader, machine, &place));
        let frame = if loader.detail.addresses { machine.frames.place(frame, place.offset) } else { frame };
        #[cfg(feature = "pc")]
        let frame = loader.add_detail(machine, frame, &place);
        machine.frames.cache.put(space, address, frame);
        frame
    }

    /// Always yields at least the leaf.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn stack(&mut self, sample: &Sample, stack: &mut Stack) {
        stack.unwind(self, sample);
        let context = self.machine.tasks.context(sample);
        for index in 0..stack.addresses.len() {
            let (mode, address) = (stack.mode(index, sample), stack.lookup_address(index));
            let mut frame = self.frame_in(sample.pid, &context, mode, address);
            if index != 0
                && index < stack.kernel_depth
                && self.machine.frames[frame].end <= stack.addresses[index]
            {
                frame = self
                    .kernel_caller(sample, stack.frames[index - 1], stack.addresses[index])
                    .unwrap_or(frame);
            }
            stack.frames.push(frame);
        }
    }

    /// An address of a kernel chain that is the first of a function mostly follows a call that never
    /// returns. Gives that function if it is the true frame all the same. Kernel code cannot be read,
    /// so only names tell.
    #[inline(never)]
    fn kernel_caller(&mut self, sample: &Sample, callee: FrameId, address: u64) -> Option<FrameId> {
        let frame = self.frame_at(sample, Mode::Kernel, address);
        let name = |frame: FrameId| self.machine.names.get(self.machine.frames[frame].name);
        let kernel = &self.machine.run.abi.facts().kernel;
        (kernel.is_returned_to(name(frame)) || kernel.is_exception_entry(name(callee))).then_some(frame)
    }

    /// Finds out which build is at an address, and reads no names. Returns the addresses around it for
    /// which that is now known too.
    pub fn identify(&mut self, pid: u32, mode: Mode, address: u64) -> Range<u64> {
        let place = self.machine.locate(pid, mode, address);
        self.loader.identify_only(&mut self.machine, &place);
        place.mapped
    }

    /// For a raw stack, which may lead anywhere: does the same for all that a process has mapped.
    pub fn identify_all(&mut self, pid: u32) {
        for span in self.machine.tasks.mappings(pid).spans() {
            let place = Place { dso: span.value.dso, offset: 0, pid, mapped: span.start..span.end };
            self.loader.identify_only(&mut self.machine, &place);
        }
    }

    /// Why some addresses of a DSO have no name, and what to do about it.
    pub fn explain(&self, dso: DsoId) -> String {
        self.loader.explain(&self.machine, dso)
    }

    /// Where the kernel's names come from, or why there are none.
    pub fn kernel_source(&self) -> String {
        self.loader.kernel_source(&self.machine)
    }

    /// With source lines, frames refer to each other and none can go.
    pub fn has_garbage(&self) -> bool {
        let bytes = self.machine.possible_garbage(self.loader.bytes_loaded);
        let is_worthwhile = || bytes >= WORTHWHILE_GARBAGE || !memory::has_room(WORTHWHILE_GARBAGE);
        bytes >= WORTHWHILE_GARBAGE / 10 && !self.detail().needs_dwarf() && is_worthwhile()
    }

    /// See [`Machine::collect_garbage`].
    pub fn collect_garbage(&mut self, is_used: Vec<bool>) {
        #[cfg(feature = "poll")]
        let is_used = {
            let mut is_used = is_used;
            is_used.resize(self.machine.frames.count(), false);
            self.unseen.into_iter().flatten().for_each(|frame| is_used[frame] = true);
            is_used
        };
        let fates: Vec<Fate> = self.machine.collect_garbage(is_used);
        self.loader.unload(&fates);
        self.unwinder = None;
    }
}

/// One frame for the whole function where its bounds are known, and else one for the DSO.
fn unnamed_frame(loader: &mut Loader, machine: &mut Machine, place: &Place) -> FrameId {
    match machine.frames.bounds_at(place.dso, place.offset).or_else(|| loader.function_bounds(machine, place))
    {
        Some(bounds) => machine.unnamed_function(place.dso, bounds),
        None => machine.frames.any_address(place.dso),
    }
}
