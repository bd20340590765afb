//! The stack of each call, by the unwinders that a profile uses.

use crate::analysis::{Filter, Listing, SamplePrinter, SampleView};
use crate::arch::{Abi, Writer};
use crate::event::attr::field;
use crate::event::syscall::{Memory, Waiting};
use crate::event::{Attr, Body, Mode, Record, Sample, Sink};
use crate::message::Result;
use crate::resolve::Resolver;
use crate::text::escape;

/// As much as the kernel could copy for a sample.
const WAITING_STACK_BYTES: u32 = 65528;

/// The user's frames, from the innermost out. They are named at the call's entry, since a call may
/// change what is mapped.
#[derive(Default)]
pub struct CallStack {
    pub levels: Vec<Level>,
    /// Why it stops early.
    pub cut: Option<&'static str>,
}

/// The texts are safe to print.
pub struct Level {
    /// Empty if it is not known.
    pub function: String,
    /// From the function's start, or else in the file.
    pub offset: u64,
    pub path: String,
}

impl SamplePrinter for CallStack {
    fn print(&mut self, mut sample: SampleView) -> Result<()> {
        sample.for_each_level(&mut |level| {
            let (function, offset) = level.symbol.unwrap_or(("", level.address));
            self.levels.push(Level { function: function.into(), offset, path: escape(level.path) });
        });
        self.cut = sample.cut_reason();
        Ok(())
    }

    fn events_changed(&mut self) {}
}

pub struct Stacks(Listing<CallStack>);

impl Stacks {
    pub fn new(resolver: Resolver) -> Stacks {
        Stacks(Listing::new(resolver, Filter::default(), CallStack::default()))
    }

    pub(super) fn begin_batch(&mut self) {
        self.0.resolver.begin_batch();
    }

    /// Takes every record but the samples.
    pub(super) fn follow(&mut self, record: &Record) -> Result<()> {
        self.0.record(record)
    }

    pub(super) fn of(&mut self, sample: &Sample) -> Result<CallStack> {
        // The kernel's part is the same for every call.
        let sample = Sample { mode: Mode::User, ip: 0, ..*sample };
        self.0.record(&Record::new(sample.time, Body::Sample(&sample)))?;
        Ok(std::mem::take(&mut self.0.printer))
    }

    /// Of such a thread only two registers are known, so its stack is cut where a frame needs another.
    pub(super) fn of_waiting(&mut self, call: &Waiting, abi: Abi, memory: Memory) -> Result<CallStack> {
        let Some(known) = abi.registers() else { return Ok(CallStack::default()) };
        // A kernel that is wider than the process has its own number for the program counter.
        let pc = self.0.resolver.machine.run.abi.registers().map_or(known.pc, |kernel| kernel.pc);
        let attr = Attr {
            sample_type: field::CALLCHAIN | field::REGS_USER | field::STACK_USER,
            user_registers: 1 << known.sp | 1 << pc,
            user_stack_bytes: WAITING_STACK_BYTES,
            ..Attr::default()
        };
        let is_added = |stacks: &Stacks| {
            stacks
                .0
                .resolver
                .machine
                .run
                .events
                .iter()
                .position(|event| event.attr.user_registers == attr.user_registers)
        };
        if is_added(self).is_none() {
            self.follow(&Record::new(0, Body::Attr { attr, ids: &[] }))?;
        }
        let (mut values, mut registers) = ([call.stack_pointer, call.program_counter], Vec::new());
        values.rotate_left(usize::from(pc < known.sp));
        Writer::new(&mut registers, abi.endian()).u64(values[0]).u64(values[1]);
        let stack = memory(call.stack_pointer, WAITING_STACK_BYTES as usize);
        let mut sample =
            Sample { event: is_added(self).unwrap_or(0), pid: call.pid, tid: call.tid, ..Sample::default() };
        (sample.user.is_32_bit, sample.user.registers, sample.user.stack) =
            (call.word_size == 4, &registers, &stack);
        self.of(&sample)
    }
}
