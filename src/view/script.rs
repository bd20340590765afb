//! One line for each sample, laid out as `perf script` does, so that its tools take ours.

use crate::analysis::{Location, Run, SamplePrinter, SampleView, CUT_LABEL};
use crate::event::attr::{field, kind};
use crate::event::SECOND;
use crate::message::{Error, Result};
use crate::text::Escaped;
use std::fmt::Write as _;
use std::io::Write;

const NAMES: &[&str] = &[
    "comm",
    "pid",
    "tid",
    "cpu",
    "time",
    "period",
    "event",
    "trace",
    "ip",
    "sym",
    "symoff",
    "dso",
    #[cfg(feature = "flight")]
    "tod",
    #[cfg(feature = "flight")]
    "klog",
];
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
#[cfg(feature = "flight")]
const TIME_OF_DAY: u16 = 1 << 12;
#[cfg(feature = "flight")]
const LOG_TIME: u16 = 1 << 13;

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
    pub out: &'a mut dyn Write,
    fields: Fields,
    line: String,
    /// That of the longest event name, once a line has needed it.
    event_width: Option<usize>,
}

impl<'a> Script<'a> {
    pub fn new(fields: Fields, out: &'a mut dyn Write) -> Script<'a> {
        Script { out, fields, line: String::new(), event_width: None }
    }

    fn fields_of(&self, run: &Run, event: usize) -> u16 {
        let attr = &run.events[event].attr;
        let place = IP | SYMBOL | OFFSET | DSO;
        let usual = match attr.kind {
            kind::TRACEPOINT if run.has_stacks(event) => TRACE | place,
            kind::TRACEPOINT => TRACE,
            _ => PERIOD | place,
        };
        let usual = usual | COMM | TID | TIME | EVENT | if attr.samples(field::CPU) { CPU } else { 0 };
        let unknown =
            if run.knows_cpu(event) { 0 } else { CPU } | if attr.samples(field::TIME) { 0 } else { TIME };
        (usual & !self.fields.removed | self.fields.added) & !unknown
    }

    fn write_head(&mut self, view: &mut SampleView, fields: u16, has_stack: bool) -> std::fmt::Result {
        let (sample, line) = (view.sample, &mut self.line);
        if fields & COMM != 0 {
            write!(line, "{:>1$} ", Escaped(view.comm()), if has_stack { 0 } else { 16 })?;
        }
        let run = view.run();
        match (fields & PID != 0, fields & TID != 0) {
            (true, true) => write!(line, "{:5}/{:<5} ", sample.pid as i32, sample.tid as i32)?,
            (true, false) => write!(line, "{:5} ", sample.pid as i32)?,
            (false, true) => write!(line, "{:5} ", sample.tid as i32)?,
            (false, false) => {}
        }
        if fields & CPU != 0 {
            write!(line, "[{:03}] ", sample.cpu)?;
        }
        #[cfg(feature = "flight")]
        if fields & (TIME_OF_DAY | LOG_TIME) != 0 {
            match run.on_clocks(sample.time) {
                Some(clocks) => {
                    if fields & TIME_OF_DAY != 0 {
                        write!(line, "{} ", super::clocks::time_of_day(clocks.wall))?;
                    }
                    if fields & LOG_TIME != 0 && clocks.log != 0 {
                        write!(line, "{} ", super::clocks::log_time(clocks.log))?;
                    }
                }
                None => {
                    note_once!("tod and klog are left out: only `record --keep` and `-z` record those clocks")
                }
            }
        }
        if fields & TIME != 0 {
            push_number(line, 10, sample.time / SECOND, "     ");
            line.push('.');
            push_number(line, 10, sample.time % SECOND / 1000, "000000");
            line.push_str(": ");
        }
        if fields & PERIOD != 0 {
            push_number(line, 10, sample.weight, "          ");
            line.push(' ');
        }
        let event = &run.events[sample.event];
        if fields & EVENT != 0 {
            let longest = || run.events.iter().map(|event| event.name.len()).max().unwrap_or(0).min(100);
            write!(line, "{:>1$}: ", event.name, *self.event_width.get_or_insert_with(longest))?;
        }
        if let Some(tracing) =
            run.tracing.as_ref().filter(|_| fields & TRACE != 0 && event.attr.kind == kind::TRACEPOINT)
        {
            tracing
                .format(event.attr.config)
                .inspect(|format| format.print(sample.raw, tracing.endian, tracing.long_size, line));
        }
        Ok(())
    }

    fn write_sample(&mut self, mut view: SampleView) -> std::fmt::Result {
        let (run, event) = (view.run(), view.sample.event);
        let fields = self.fields_of(run, event);
        let has_stack = fields & IP != 0 && run.has_stacks(event);
        self.write_head(&mut view, fields, has_stack)?;
        let line = &mut self.line;
        if has_stack {
            let is_cut = view.for_each_level(&mut |location| {
                line.push_str("\n\t");
                write_location(line, fields, location);
            });
            if is_cut && fields & SYMBOL != 0 {
                write!(
                    line,
                    "\n\t{:16x} {CUT_LABEL}{}",
                    0,
                    if fields & DSO != 0 { " ([unknown])" } else { "" }
                )?;
            }
            line.push('\n');
        } else if fields & IP != 0 {
            line.push(' ');
            write_location(line, fields, view.leaf());
        }
        line.write_char('\n')
    }
}

/// Right-aligned in as much as `padding` is long. A recording has millions of numbers, and the standard formatter
/// takes several times as long for each.
#[cfg_attr(feature = "pc", inline(always))]
fn push_number(line: &mut String, radix: u64, mut value: u64, padding: &str) {
    let (mut digits, mut count) = ([0; 20], 0);
    while count == 0 || value != 0 {
        (digits[count], value, count) =
            (b"0123456789abcdef"[(value % radix) as usize], value / radix, count + 1);
    }
    line.push_str(padding.get(count..).unwrap_or(""));
    digits[..count].iter().rev().for_each(|&digit| line.push(char::from(digit & 127)));
}

fn write_location(line: &mut String, fields: u16, location: Location) {
    push_number(line, 16, location.address, "                ");
    if fields & SYMBOL != 0 {
        line.push(' ');
        line.push_str(location.symbol.map_or("[unknown]", |symbol| symbol.0));
        if let Some((_, offset)) = location.symbol.filter(|_| fields & OFFSET != 0) {
            line.push_str("+0x");
            push_number(line, 16, offset, "");
        }
    }
    if location.is_inlined || fields & DSO != 0 {
        line.push_str(" (");
        Escaped(if location.is_inlined { b"inlined" } else { location.path }).push_to(line);
        line.push(')');
    }
}

impl SamplePrinter for Script<'_> {
    fn print(&mut self, sample: SampleView) -> Result<()> {
        self.line.clear();
        // Writing to a string cannot fail.
        let _ = self.write_sample(sample);
        self.out.write_all(self.line.as_bytes()).map_err(Error::writing)
    }

    fn events_changed(&mut self) {
        self.event_width = None;
    }
}
