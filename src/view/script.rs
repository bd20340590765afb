//! One line for each sample, laid out as `perf script` does, so that its tools take ours.

use super::rows::Filter;
use super::tree::CUT_LABEL;
use crate::event::attr::{field, kind};
use crate::event::{Body, Mode, Record, Sample, Sink};
use crate::message::{Error, Result};
use crate::model::{FrameId, Model, Stack, NO_NAME};
use crate::sys::SECOND;
use crate::text::{escape, Escaped};
use std::fmt::Write as _;
use std::io::Write;

const NAMES: [&str; 12] =
    ["comm", "pid", "tid", "cpu", "time", "period", "event", "trace", "ip", "sym", "symoff", "dso"];
const COMM: u16 = 1 << 0;
const PID: u16 = 1 << 1;
const TID: u16 = 1 << 2;
const CPU: u16 = 1 << 3;
const TIME: u16 = 1 << 4;
const PERIOD: u16 = 1 << 5;
const EVENT: u16 = 1 << 6;
const TRACE: u16 = 1 << 7;
const IP: u16 = 1 << 8;
const SYMBOL: u16 = 1 << 9;
const OFFSET: u16 = 1 << 10;
const DSO: u16 = 1 << 11;

/// What `-F` adds to and takes from each event's default.
#[derive(Clone, Copy, Default)]
pub struct Fields {
    added: u16,
    removed: u16,
}

impl std::str::FromStr for Fields {
    type Err = String;

    fn from_str(list: &str) -> std::result::Result<Fields, String> {
        let mut fields = Fields::default();
        for word in list.split(',') {
            let name = word.strip_prefix(['+', '-']).unwrap_or(word);
            let known = NAMES.iter().position(|known| *known == name);
            let bit = 1
                << known.ok_or_else(|| {
                    NAMES.iter().fold("the fields are".to_owned(), |text, name| text + " " + name)
                })?;
            match word.as_bytes()[0] {
                b'-' => fields.removed |= bit,
                b'+' => fields.added |= bit,
                _ => (fields.added, fields.removed) = (fields.added | bit, u16::MAX),
            }
        }
        Ok(fields)
    }
}

pub struct Script<'a> {
    pub model: Model,
    pub fields: Fields,
    pub filter: Filter,
    pub out: &'a mut dyn Write,
    line: String,
    stack: Stack,
    /// Demangled names, by frame.
    symbols: Vec<String>,
    /// That of the longest event name, once a line has needed it.
    event_width: Option<usize>,
}

impl<'a> Script<'a> {
    pub fn new(model: Model, fields: Fields, filter: Filter, out: &'a mut dyn Write) -> Script<'a> {
        Script {
            model,
            fields,
            filter,
            out,
            line: String::new(),
            stack: Stack::default(),
            symbols: Vec::new(),
            event_width: None,
        }
    }

    fn fields_of(&self, event: usize) -> u16 {
        let attr = &self.model.events[event].attr;
        let place = IP | SYMBOL | OFFSET | DSO;
        let usual = match attr.kind {
            kind::TRACEPOINT if self.model.has_stacks(event) => TRACE | place,
            kind::TRACEPOINT => TRACE,
            _ => PERIOD | place,
        };
        let usual = usual | COMM | TID | TIME | EVENT | if attr.samples(field::CPU) { CPU } else { 0 };
        let unknown = if self.model.knows_cpu(event) { 0 } else { CPU }
            | if attr.samples(field::TIME) { 0 } else { TIME };
        (usual & !self.fields.removed | self.fields.added) & !unknown
    }

    fn write_head(&mut self, sample: &Sample, fields: u16, has_stack: bool) -> std::fmt::Result {
        let comm = self.model.context(sample).comm;
        let (model, line) = (&self.model, &mut self.line);
        if fields & COMM != 0 {
            write!(line, "{:>1$} ", Escaped(model.processes.comm(comm)), if has_stack { 0 } else { 16 })?;
        }
        match (fields & PID != 0, fields & TID != 0) {
            (true, true) => write!(line, "{:5}/{:<5} ", sample.pid as i32, sample.tid as i32)?,
            (true, false) => write!(line, "{:5} ", sample.pid as i32)?,
            (false, true) => write!(line, "{:5} ", sample.tid as i32)?,
            (false, false) => {}
        }
        if fields & CPU != 0 {
            write!(line, "[{:03}] ", sample.cpu)?;
        }
        if fields & TIME != 0 {
            write!(line, "{:5}.{:06}: ", sample.time / SECOND, sample.time % SECOND / 1000)?;
        }
        if fields & PERIOD != 0 {
            write!(line, "{:10} ", sample.weight)?;
        }
        let event = &model.events[sample.event];
        if fields & EVENT != 0 {
            let longest = || model.events.iter().map(|event| event.name.len()).max().unwrap_or(0).min(100);
            write!(line, "{:>1$}: ", event.name, *self.event_width.get_or_insert_with(longest))?;
        }
        if let Some(tracing) =
            model.tracing.as_ref().filter(|_| fields & TRACE != 0 && event.attr.kind == kind::TRACEPOINT)
        {
            tracing
                .format(event.attr.config)
                .inspect(|format| format.print(sample.raw, tracing.endian, tracing.long_size, line));
        }
        Ok(())
    }

    /// `offset` is the address's in its file.
    fn write_place(&mut self, fields: u16, shown: u64, offset: u64, id: FrameId) -> std::fmt::Result {
        let frame = self.model.frame(id);
        write!(self.line, "{shown:16x}")?;
        if fields & SYMBOL != 0 && frame.name == NO_NAME {
            self.line.push_str(" [unknown]");
        } else if fields & SYMBOL != 0 {
            self.symbols.resize(self.model.frames.len(), String::new());
            let symbol = &mut self.symbols[id as usize];
            if symbol.is_empty() {
                *symbol = crate::symbols::demangle(self.model.names.get(frame.name));
            }
            write!(self.line, " {symbol}")?;
            if fields & OFFSET != 0 {
                write!(self.line, "+{:#x}", offset.wrapping_sub(frame.start))?;
            }
        }
        match frame.outer {
            Some(_) => self.line.push_str(" (inlined)"),
            None if fields & DSO != 0 => {
                write!(self.line, " ({})", escape(self.model.names.get(self.model.dso(frame.dso).path)))?
            }
            None => {}
        }
        Ok(())
    }

    fn write_sample(&mut self, sample: &Sample) -> std::fmt::Result {
        let fields = self.fields_of(sample.event);
        let has_stack = fields & IP != 0 && self.model.has_stacks(sample.event);
        self.write_head(sample, fields, has_stack)?;
        if has_stack {
            let mut stack = std::mem::take(&mut self.stack);
            self.model.stack(sample, &mut stack);
            for (index, (&address, &frame)) in stack.addresses.iter().zip(&stack.frames).enumerate() {
                let looked_up = stack.lookup_address(index);
                let offset = self
                    .offset(sample, stack.mode(index, sample), looked_up)
                    .wrapping_add(address.wrapping_sub(looked_up));
                let mut next = Some(frame);
                while let Some(frame) = next {
                    self.line.push_str("\n\t");
                    self.write_place(fields, offset, offset, frame)?;
                    next = self.model.frame(frame).outer;
                }
            }
            if stack.cut.is_some() && fields & SYMBOL != 0 {
                write!(
                    self.line,
                    "\n\t{:16x} {CUT_LABEL}{}",
                    0,
                    if fields & DSO != 0 { " ([unknown])" } else { "" }
                )?;
            }
            self.stack = stack;
            self.line.push('\n');
        } else if fields & IP != 0 {
            let (frame, offset) = (
                self.model.frame_at(sample, sample.mode, sample.ip),
                self.offset(sample, sample.mode, sample.ip),
            );
            self.line.push(' ');
            self.write_place(fields, sample.ip, offset, frame)?;
        }
        self.line.write_char('\n')
    }

    fn offset(&mut self, sample: &Sample, mode: Mode, address: u64) -> u64 {
        self.model.locate(sample.pid, mode, address).offset
    }
}

impl Script<'_> {
    fn sample(&mut self, sample: &Sample) -> Result<()> {
        let (comm, dso) =
            (self.model.context(sample).comm, self.model.locate(sample.pid, sample.mode, sample.ip).dso);
        if !self.filter.takes(&self.model, comm, dso) {
            return Ok(());
        }
        self.line.clear();
        // Writing to a string cannot fail.
        let _ = self.write_sample(sample);
        self.out.write_all(self.line.as_bytes()).map_err(Error::writing)
    }
}

impl Sink for Script<'_> {
    fn record(&mut self, record: &Record) -> Result<()> {
        if let Body::Sample(sample) = record.body {
            return self.sample(sample);
        }
        if matches!(record.body, Body::Attr { .. } | Body::EventName { .. } | Body::TracingData(_)) {
            self.event_width = None;
        }
        self.model.apply(record);
        if self.model.processes.has_stale_comms() {
            self.model.processes.renumber_comms(&mut []);
        }
        if self.model.has_garbage() {
            self.model.collect_garbage(Vec::new());
            self.symbols.clear();
        }
        self.model.processes.check_limits()
    }
}
