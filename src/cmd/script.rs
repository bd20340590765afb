//! `eprof script`.

use super::args::{flags, Args};
#[cfg(feature = "explore")]
use super::select_flags::SelectFlags;
use super::view_flags::InputFlags;
use super::{conclude, Command, Operands};
use crate::analysis::Listing;
use crate::event::{self, Consumer, Sink};
use crate::machine::{Machine, Origin};
use crate::message::{Error, Result};
use crate::resolve::{Detail, Resolver};
use crate::transport::{Destination, Existing, Output};
use crate::view::{Fields, Script};
use argh::{ArgsInfo, FromArgs};
use std::io::BufWriter;

pub const COMMAND: Command = Command {
    name: "script",
    summary: "Print every sample of a recording, as perf script does",
    operands: Operands::None,
    flags: &[
        flags::<InputFlags>,
        #[cfg(feature = "explore")]
        flags::<SelectFlags>,
        flags::<Flags>,
    ],
    examples: &[
        ("Every sample of perf.data", "eprof script"),
        ("Only some fields", "eprof script -F comm,time,ip,sym"),
    ],
    run,
};

/// What to print.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// from comm, pid, tid, cpu, time, period, event, trace, ip, sym, symoff and dso, and for a ring tod and klog; +pid adds to the default, and -dso takes from it
    #[argh(option, short = 'F', arg_name = "FIELDS")]
    fields: Option<Fields>,
}

fn run(args: &Args) -> Result<u8> {
    let (input, flags) = (args.group::<InputFlags>()?, args.group::<Flags>()?);
    let (sources, detail) = (input.sources()?, Detail { skips_bounds: true, ..input.detail(&[])? });
    #[cfg_attr(not(feature = "explore"), allow(unused_mut))]
    let mut filter = input.filter();
    #[cfg(feature = "explore")]
    let selection = args.group::<SelectFlags>()?.select(&input, &mut filter)?;
    let mut recording = input.open()?;
    let out = Output::open(&Destination::StandardOutput, Existing::Overwrite, false)?;
    let mut out = BufWriter::with_capacity(if cfg!(feature = "pc") { 64 << 10 } else { 8 << 10 }, out);
    let resolver = Resolver::new(Machine::new(recording.endian(), Origin::Recording), sources, detail);
    let mut script = Listing::new(resolver, filter, Script::new(flags.fields.unwrap_or_default(), &mut out));
    #[cfg(feature = "explore")]
    {
        script.selection = selection;
    }
    let end = event::run(&mut recording, &mut script)?;
    script.end_round()?;
    #[cfg(feature = "explore")]
    script.check_selection()?;
    conclude(end)
}

impl Consumer for Listing<Script<'_>> {
    fn sink(&mut self) -> &mut dyn Sink {
        self
    }

    /// A live stream's lines appear as they come.
    fn end_round(&mut self) -> Result<()> {
        self.printer.out.flush().map_err(Error::writing)
    }
}
