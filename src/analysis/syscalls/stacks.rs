//! The stack of each call, by the unwinders that a profile uses.

use crate::analysis::{Filter, Listing, SamplePrinter, SampleView};
use crate::event::syscall::{Memory, SleepingStack, Waiting};
use crate::event::{Attr, Body, Mode, Record, Sample, Sink};
use crate::message::Result;
use crate::resolve::Resolver;
use crate::text::escape;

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

    pub(super) fn of_waiting(&mut self, call: &Waiting, memory: Memory) -> Result<CallStack> {
        let run = &self.0.resolver.machine.run;
        let (attr, bytes) =
            (SleepingStack::attr(Attr::default(), run.abi), SleepingStack::MOST_BYTES as usize);
        let Some(stack) = SleepingStack::new(call, run.abi, memory(call.stack_pointer, bytes)) else {
            return Ok(CallStack::default());
        };
        let event = run.events.iter().position(|event| event.attr == attr).unwrap_or(run.events.len());
        if event == run.events.len() {
            self.follow(&Record::new(0, Body::Attr { attr, ids: &[] }))?;
        }
        self.of(&Sample {
            event,
            pid: call.pid,
            tid: call.tid,
            user: stack.user_state(),
            ..Sample::default()
        })
    }
}
