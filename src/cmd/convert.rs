//! `eprof convert`.

use super::args::{flags, Args, Word};
use super::recording::Recording;
use super::{conclude, Command, Operands};
use crate::message::Result;
use crate::transport::{Destination, Existing, Output};
use argh::{ArgsInfo, FromArgs};

pub const COMMAND: Command = Command {
    name: "convert",
    summary: "Turn a ring or a compressed recording into a plain one, which perf opens",
    operands: Operands::None,
    flags: &[flags::<Flags>],
    examples: &[("A flight recorder's ring, for perf", "eprof convert -i flight.ring -o perf.data")],
    run,
};

/// What to read and write.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// what `record --keep` or `-z` wrote: a file, a block device, or - for standard input
    #[argh(option, short = 'i', arg_name = "FILE")]
    input: Option<Word>,
    /// a file (perf.data by default; an existing one is kept as .old), or - for standard output
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<Word>,
}

fn run(args: &Args) -> Result<u8> {
    let flags = args.group::<Flags>()?;
    let input = flags.input.ok_or_else(|| usage!("name the ring with -i"))?;
    let path = flags.output.map_or(crate::format::DEFAULT_FILE.into(), |output| output.path());
    let (destination, mut recording) = (Destination::from_path(&path), Recording::at(&input.path(), "")?);
    super::output::check_is_not(&destination, &recording)?;
    if !recording.is_in_blocks() {
        return Err(failure!("{} is a plain recording already", crate::text::Escaped(&input.0)));
    }
    let mut output = Output::open(&destination, Existing::KeepAsOld, false)?;
    if output.is_terminal() {
        return Err(usage!("a recording is binary, and {} is a terminal; redirect it", output.name));
    }
    let end = recording.copy_plain(&mut output)?;
    output.close().map_err(crate::message::Error::writing)?;
    conclude(end)
}
