//! The sink that resolves samples one by one, for a view that shows each.

use super::profile::Thread;
use super::{Filter, Run};
use crate::event::{Body, FrameId, Mode, NameId, Record, Sample, Sink};
use crate::message::Result;
use crate::resolve::{Resolver, Stack};
use crate::symbols::demangle;

/// One level of a sample's stack.
pub struct Location<'a> {
    /// In a stack the file offset, and else the address, as perf has it.
    pub address: u64,
    /// Safe to print, and the distance from its start.
    pub symbol: Option<(&'a str, u64)>,
    pub path: &'a [u8],
    pub is_inlined: bool,
}

/// A sample whose names are looked up when they are asked for.
pub struct SampleView<'a> {
    pub sample: &'a Sample<'a>,
    resolver: &'a mut Resolver,
    stack: &'a mut Stack,
    /// Demangled names, by frame.
    symbols: &'a mut Vec<String>,
}

impl SampleView<'_> {
    pub fn run(&self) -> &Run {
        &self.resolver.machine.run
    }

    pub fn comm(&mut self) -> &[u8] {
        let tasks = &mut self.resolver.machine.tasks;
        let comm = tasks.context(self.sample).comm;
        tasks.comm(comm)
    }

    pub fn leaf(&mut self) -> Location<'_> {
        let Sample { mode, ip, .. } = *self.sample;
        let frame = self.resolver.frame_at(self.sample, mode, ip);
        let offset = self.offset(mode, ip);
        Location { address: ip, ..self.location(frame, offset) }
    }

    /// Gives each level from the leaf out, and returns whether the stack is cut.
    pub fn for_each_level(&mut self, each: &mut dyn FnMut(Location)) -> bool {
        self.resolver.stack(self.sample, self.stack);
        for index in 0..self.stack.frames.len() {
            let (address, looked_up) = (self.stack.addresses[index], self.stack.lookup_address(index));
            let offset = self.offset(self.stack.mode(index, self.sample), looked_up);
            let mut next = Some(self.stack.frames[index]);
            while let Some(frame) = next {
                next = self.resolver.machine.frames[frame].outer;
                each(self.location(frame, offset.wrapping_add(address.wrapping_sub(looked_up))));
            }
        }
        self.stack.cut.is_some()
    }

    /// Of the stack that was given last.
    #[cfg(feature = "tracing")]
    pub fn cut_reason(&self) -> Option<&'static str> {
        self.stack.cut.map(|cut| cut.reason())
    }

    fn offset(&mut self, mode: Mode, address: u64) -> u64 {
        self.resolver.machine.locate(self.sample.pid, mode, address).offset
    }

    fn location(&mut self, id: FrameId, offset: u64) -> Location<'_> {
        let machine = &self.resolver.machine;
        let frame = &machine.frames[id];
        self.symbols.resize(machine.frames.count(), String::new());
        let symbol = &mut self.symbols[id];
        if symbol.is_empty() && frame.name != NameId::NONE {
            *symbol = demangle(machine.names.get(frame.name));
        }
        Location {
            address: offset,
            symbol: (frame.name != NameId::NONE).then_some((symbol, offset.wrapping_sub(frame.start))),
            path: machine.names.get(machine.dso_of(id).path),
            is_inlined: frame.outer.is_some(),
        }
    }
}

pub trait SamplePrinter {
    fn print(&mut self, sample: SampleView) -> Result<()>;
    /// An event was added or renamed.
    fn events_changed(&mut self);
}

pub struct Listing<Printer> {
    pub printer: Printer,
    pub(super) resolver: Resolver,
    filter: Filter,
    #[cfg(feature = "explore")]
    pub selection: super::Selection,
    stack: Stack,
    symbols: Vec<String>,
}

impl<Printer> Listing<Printer> {
    pub fn new(resolver: Resolver, filter: Filter, printer: Printer) -> Self {
        Listing {
            printer,
            resolver,
            filter,
            #[cfg(feature = "explore")]
            selection: super::Selection::default(),
            stack: Stack::default(),
            symbols: Vec::new(),
        }
    }

    fn takes(&mut self, sample: &Sample) -> bool {
        let machine = &mut self.resolver.machine;
        // Such a wait is told only for the sake of a timeline, or of the time on the CPU.
        if sample.period == 0 && machine.run.has_waits(sample.event) {
            return false;
        }
        let (context, dso) =
            (machine.tasks.context(sample), machine.locate(sample.pid, sample.mode, sample.ip).dso);
        let (comm, process_comm) = (context.comm, context.process_comm);
        let thread = Thread {
            event: sample.event,
            comm,
            pid: sample.pid,
            process_comm,
            tid: sample.tid,
            cpu: sample.cpu,
            ..Thread::default()
        };
        #[cfg(feature = "explore")]
        if !self.selection.covers(sample, &machine.run) {
            return false;
        }
        if !self.filter.takes_place(machine, &thread, dso) {
            return false;
        }
        #[cfg(feature = "explore")]
        if !self.filter.symbols.is_empty() || self.selection.needs_stacks() {
            let leaf = self.resolver.frame_at(sample, sample.mode, sample.ip);
            self.resolver.stack(sample, &mut self.stack);
            let machine = &self.resolver.machine;
            return self.filter.takes(machine, &thread, leaf)
                && self.selection.part_of(machine, &self.stack.frames).is_some();
        }
        true
    }

    /// See [`super::Selection::check`].
    #[cfg(feature = "explore")]
    pub fn check_selection(&self) -> Result<()> {
        self.selection.check(&self.resolver.machine.run)
    }
}

impl<Printer: SamplePrinter> Sink for Listing<Printer> {
    fn record(&mut self, record: &Record) -> Result<()> {
        let is_taken = matches!(record.body, Body::Sample(sample) if self.takes(sample));
        #[cfg(feature = "explore")]
        self.selection.see_time(record.time);
        let Listing { printer, resolver, stack, symbols, .. } = self;
        match record.body {
            Body::Sample(sample) if is_taken => {
                return printer.print(SampleView { sample, resolver, stack, symbols })
            }
            Body::Sample(_) => return Ok(()),
            Body::Attr { .. } | Body::EventName { .. } | Body::TracingData(_) => printer.events_changed(),
            _ => {}
        }
        resolver.apply(record);
        if resolver.machine.tasks.has_stale_comms() {
            resolver.machine.tasks.renumber_comms(&mut []);
        }
        if resolver.has_garbage() {
            resolver.collect_garbage(Vec::new());
            symbols.clear();
            #[cfg(feature = "explore")]
            for named in
                [&mut self.filter.symbols, &mut self.selection.callers_of, &mut self.selection.callees_of]
            {
                named.forget_frames();
            }
        }
        resolver.machine.tasks.check_limits()
    }
}
