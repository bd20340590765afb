//! A line for each system call, and their table, as strace has them.

mod call;
mod contents;
mod summary;
#[cfg(test)]
mod tests;

use crate::analysis::syscalls::{CallPrinter, Finished, Level, Summary};
use crate::analysis::CUT_LABEL;
use crate::arch::syscalls::Table;
use crate::message::{Error, Result};
use call::{push_fixed, Speller};
use std::fmt::Write as _;
use std::io::Write;

const FLUSH_BYTES: usize = 16 << 10;

pub struct TraceLines<'a> {
    speller: Speller,
    text: String,
    output: Box<dyn Write + 'a>,
    /// Once this is zero, no more lines are written.
    bytes_left: u64,
}

impl<'a> TraceLines<'a> {
    pub fn new(table: &'a Table, output: Box<dyn Write + 'a>, most_bytes: u64) -> TraceLines<'a> {
        TraceLines { speller: Speller::new(table.arch), text: String::new(), output, bytes_left: most_bytes }
    }

    pub fn is_full(&self) -> bool {
        self.bytes_left == 0
    }

    pub fn flush(&mut self) -> Result<()> {
        let (mut text, room) = (self.text.as_bytes(), self.bytes_left);
        self.bytes_left = room.saturating_sub(text.len() as u64);
        if text.len() as u64 > room {
            text = &text[..memchr::memrchr(b'\n', &text[..room as usize]).map_or(0, |end| end + 1)];
        }
        let written = self.output.write_all(text);
        self.text.clear();
        written.map_err(Error::writing)
    }

    /// The table is written whatever the size.
    pub fn finish(&mut self, summary: Option<&Summary>) -> Result<()> {
        self.flush()?;
        summary.inspect(|summary| summary::push_table(&mut self.text, summary));
        self.output.write_all(self.text.as_bytes()).map_err(Error::writing)
    }
}

impl CallPrinter for TraceLines<'_> {
    fn call(&mut self, &Finished { tid, thread_name, call, outcome, began, duration }: &Finished) {
        let out = &mut self.text;
        push_fixed(out, began / 1000, 3, 10);
        out.push_str(" (");
        match duration {
            Some(duration) => push_fixed(out, duration / 1000, 3, 6),
            None => out.push_str("     ?"),
        }
        out.push_str(" ms): ");
        out.push_str(if thread_name.is_empty() { "?" } else { thread_name });
        out.push('/');
        push_fixed(out, tid.into(), 0, 0);
        out.push(' ');
        self.speller.push_call(out, call, outcome);
        out.push('\n');
        for Level { function, offset, path } in &call.stack.levels {
            let _ = writeln!(
                out,
                "\t{function}{}{offset:#x} ({path})",
                if function.is_empty() { "" } else { "+" }
            );
        }
        if let Some(reason) = call.stack.cut {
            let _ = writeln!(out, "\t{CUT_LABEL} {reason}");
        }
    }

    fn lost(&mut self, events: u64) {
        let _ = writeln!(self.text, "--- {events} events lost ---");
    }

    fn flush_if_due(&mut self) -> Result<()> {
        match self.text.len() >= FLUSH_BYTES {
            true => self.flush(),
            false => Ok(()),
        }
    }
}
