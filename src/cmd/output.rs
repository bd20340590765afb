//! Where a view goes, and in which format.

use super::args::Word;
use super::recording::Recording;
use crate::message::{Error, Result};
use crate::text::Escaped;
use crate::transport::{Destination, Existing, Output};
use std::io::{self, BufWriter, IsTerminal, Write};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Folded,
    Svg,
    Pprof,
    Json,
    Firefox,
    Timeline,
}

/// Each format's name, and the endings of file names that imply it.
const FORMATS: [(Format, &str, &[&str]); 7] = [
    (Format::Text, "text", &[]),
    (Format::Folded, "folded", &[".folded", ".collapsed"]),
    (Format::Svg, "svg", &[".svg"]),
    (Format::Pprof, "pprof", &[".pprof", ".pb.gz", ".pprof.gz"]),
    (Format::Json, "json", &[]),
    (Format::Firefox, "firefox", &[".json", ".json.gz"]),
    (Format::Timeline, "timeline", &[]),
];

/// A file of text under such a name would not open.
const FOREIGN_ENDINGS: &str =
    ".png .jpg .jpeg .gif .webp .bmp .pdf .ps .eps .svgz .html .htm .xml .csv .xlsx .dot .pb .gz .xz .zst .zip";

impl Format {
    /// From `--format` and `-o`. Without `has_timeline`, a name that ends in `.json` can only mean a table.
    pub fn choose(name: Option<&str>, output: Option<&Word>, has_timeline: bool) -> Result<Format> {
        let given = output.map_or(&b""[..], |output| &output.0);
        let path = given.to_ascii_lowercase();
        let ends = |ending: &str| path.ends_with(ending.as_bytes());
        let known = FORMATS.iter().find(|format| match name {
            Some(name) => format.1 == name,
            None if ends(".json") && !has_timeline => format.0 == Format::Json,
            None => format.2.iter().any(|ending| ends(ending)),
        });
        let format = match known {
            Some(format) => format.0,
            None if name.is_some() => return Err(usage!("--format is text, json, folded, svg, pprof, firefox or timeline")),
            None if FOREIGN_ENDINGS.split(' ').any(ends) => {
                return Err(usage!(
                    "eprof writes no file of the kind that the name {} implies\nEnd it in .svg for a flame graph, .json for the Firefox Profiler, .txt, .folded or .pprof; or give --format.",
                    Escaped(given)
                ))
            }
            None => Format::Text,
        };
        match format {
            Format::Svg | Format::Pprof | Format::Firefox | Format::Timeline if !cfg!(feature = "pc") => {
                Err(failure!("only the PC's build of eprof writes {}", format.name()))
            }
            Format::Json if !cfg!(feature = "explore") => Err(super::not_in_min(b"json")),
            Format::Pprof if matches!(given, b"" | b"-") && io::stdout().is_terminal() => {
                Err(usage!("pprof is binary, and standard output is a terminal; use -o FILE"))
            }
            _ => Ok(format),
        }
    }

    pub fn name(self) -> &'static str {
        FORMATS[self as usize].1
    }
}

/// Call it before a recording is read: a stream cannot be read a second time.
pub fn destination(output: Option<&Word>) -> Result<Destination> {
    let destination = output.map_or(Destination::StandardOutput, |name| Destination::from_path(&name.path()));
    destination.check(Existing::Overwrite)?;
    Ok(destination)
}

pub fn check_is_not(destination: &Destination, recording: &Recording) -> Result<()> {
    match destination {
        Destination::File(path) if recording.is_same_file(path) => {
            Err(usage!("-o {} would overwrite the recording; -o names the output", Escaped::path(path)))
        }
        _ => Ok(()),
    }
}

pub fn write(
    destination: &Destination,
    view: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut out = BufWriter::new(Output::open(destination, Existing::Overwrite, false)?);
    out.get_mut().truncate()?;
    view(&mut out).and_then(|()| out.flush()).and_then(|()| out.get_mut().close()).map_err(Error::writing)
}
