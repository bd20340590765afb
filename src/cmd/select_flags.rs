//! The flags with which `report`, `script`, `annotate` and `diff` choose samples.

use super::args::Word;
use super::view_flags::InputFlags;
use crate::analysis::{Filter, Selection, TimeRange};
use crate::capture::target::parse_list;
use crate::message::Result;
use crate::text::{words, Escaped};
use argh::{ArgsInfo, FromArgs};

/// What to look at.
#[derive(FromArgs, ArgsInfo)]
pub struct SelectFlags {
    /// only these times, in the seconds that script prints, or from the start as in +1,+2.5; either end may be empty
    #[argh(option, arg_name = "START,END")]
    pub time: Option<String>,
    /// only the end of the recording, such as 5s
    #[cfg(feature = "flight")]
    #[argh(option, arg_name = "TIME", from_str_fn(super::capture_flags::time))]
    last: Option<u64>,
    /// only these CPUs, such as 0,2-3
    #[argh(option, short = 'C', arg_name = "CPUS")]
    cpu: Vec<Word>,
    /// only these processes
    #[argh(option, arg_name = "PIDS")]
    pid: Vec<Word>,
    /// only these threads
    #[argh(option, arg_name = "TIDS")]
    tid: Vec<Word>,
    /// only these functions; * and ? make a pattern, also in the other lists of names
    #[argh(option, short = 'S', arg_name = "NAMES")]
    symbols: Vec<Word>,
    /// only stacks through this function, from it out to its callers
    #[argh(option, arg_name = "NAME")]
    callers_of: Vec<Word>,
    /// only stacks through this function, from it down to its callees
    #[argh(option, arg_name = "NAME")]
    callees_of: Vec<Word>,
}

fn numbers(flag: &str, lists: &[Word]) -> Result<Vec<i32>> {
    let mut numbers = Vec::new();
    for Word(list) in lists {
        let wrong = || usage!("{flag} takes numbers such as 1,4-6, not `{}`", Escaped(list));
        numbers.extend_from_slice(&parse_list(list).ok_or_else(wrong)?);
    }
    Ok(numbers)
}

impl SelectFlags {
    /// Adds to `filter` what goes by rows, and returns what goes by samples.
    #[cfg_attr(not(feature = "flight"), allow(unused_variables))]
    pub fn select(&self, input: &InputFlags, filter: &mut Filter) -> Result<Selection> {
        let mut selection = Selection::default();
        (filter.pids, filter.tids) = (numbers("--pid", &self.pid)?, numbers("--tid", &self.tid)?);
        selection.cpus = numbers("--cpu", &self.cpu)?;
        self.symbols.iter().for_each(|list| filter.symbols.add(&list.0));
        self.callers_of.iter().for_each(|list| selection.callers_of.add(&list.0));
        self.callees_of.iter().for_each(|list| selection.callees_of.add(&list.0));
        // As in perf, spaces stand between several ranges.
        for range in words(self.time.as_deref().unwrap_or("").as_bytes()) {
            selection.times.push(std::str::from_utf8(range).ok().and_then(TimeRange::parse).ok_or_else(|| {
                usage!(
                    "--time takes a start and a later end in seconds, not `{}`\nWrite them as script prints them, as in 812.5,814, or from the start, as in +1,+2.5.",
                    Escaped(range)
                )
            })?);
        }
        #[cfg(feature = "flight")]
        if let Some(length) = self.last {
            if self.time.is_some() {
                return Err(usage!("--last and --time both choose times; give one"));
            }
            selection.times.push(TimeRange::since(input.last_time()?.saturating_sub(length)));
        }
        Ok(selection)
    }
}
