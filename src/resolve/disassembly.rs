//! A function's instructions, with their source lines.

use super::loader::code::CodeFile;
use super::Resolver;
use crate::event::FrameId;
use crate::files::{Objdump, SourceFinder, SourceText};
use crate::machine::{DsoKind, Frame};
use crate::symbols::demangle;
use crate::symbols::elf::{Content, Excerpt};
use crate::text::{base_name, escape, parse_number, Escaped};
use std::collections::HashMap;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const MOST_FUNCTION_BYTES: u64 = 4 << 20;
/// A checkout's files are written within moments of each other, in any order.
const NEWER_BY_SECONDS: i64 = 2;

/// Its texts are safe to print.
#[derive(Clone, PartialEq)]
pub struct SourceLine {
    /// Without its folder.
    pub file: String,
    pub number: u32,
    /// Empty if the file cannot be read.
    pub text: String,
}

pub struct Instruction {
    /// The offset in the DSO, as a frame has it.
    pub offset: u64,
    /// At link time, if the file is at hand.
    pub address: u64,
    /// Safe to print.
    pub text: String,
    pub source: Option<SourceLine>,
}

#[derive(Default)]
pub struct Disassembly {
    /// In rising order. Without a disassembler, only those that were sampled, and with no text.
    pub instructions: Vec<Instruction>,
    pub is_whole: bool,
    /// What is missing or doubtful, with the remedies.
    pub remarks: Vec<String>,
}

#[derive(Default)]
pub struct Disassembler {
    objdump: Objdump,
    finder: SourceFinder,
    /// By the number of their DSO, which is never given out again.
    files: HashMap<u32, Result<CodeFile, String>>,
    sources: HashMap<String, Result<SourceText, String>>,
}

/// Replaces objdump's `<f+0x10>` after an address, which it took from the excerpt, with the true name.
fn with_labels(text: &str, label: &dyn Fn(u64) -> Option<String>) -> String {
    let mut pieces = text.split(" <");
    let mut labelled = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let digits = labelled.bytes().rev().take_while(u8::is_ascii_hexdigit).count();
        let address = parse_number(&labelled.as_bytes()[labelled.len() - digits..], 16);
        match address.zip(piece.split_once('>').filter(|_| piece.starts_with(['f', '$', '.']))) {
            Some((address, (_, rest))) => {
                labelled.extend(label(address).map(|label| format!(" <{label}>")));
                labelled += rest;
            }
            None => labelled = labelled + " <" + piece,
        }
    }
    labelled
}

/// Of the constants, in words where they are aligned.
fn data_lines(file: &CodeFile, excerpt: &Excerpt, mut addresses: Range<u64>, lines: &mut Vec<(u64, String)>) {
    while !addresses.is_empty() {
        let fits =
            |&(size, _): &(u64, &str)| addresses.start % size == 0 && addresses.end - addresses.start >= size;
        let (size, name) = [(4, ".word"), (2, ".short")].into_iter().find(fits).unwrap_or((1, ".byte"));
        let value = file.elf.endian.uint(excerpt.bytes_in(&(addresses.start..addresses.start + size)));
        lines.push((addresses.start, format!("{name:7} {value:#0width$x}", width = 2 + 2 * size as usize)));
        addresses.start += size;
    }
}

fn instructions_of(
    objdump: &mut Objdump,
    file: &CodeFile,
    addresses: Range<u64>,
    sampled: &[u64],
) -> Result<Vec<(u64, String)>, String> {
    if addresses.end - addresses.start > MOST_FUNCTION_BYTES {
        return Err(format!(
            "the function is larger than the {} MiB that eprof disassembles",
            MOST_FUNCTION_BYTES >> 20
        ));
    }
    let excerpt = Excerpt::of(&file.elf, file.symtab.as_ref(), addresses.clone(), sampled)
        .ok_or_else(|| format!("{} holds no code for these addresses", file.origin))?;
    let (mut lines, program) =
        objdump.disassemble(&excerpt.to_elf(&file.elf), file.elf.arch.name(), excerpt.needs_gnu_objdump)?;
    verbose!("disassembled by {}", Escaped::path(&program));
    let label = |address: u64| {
        // Until a module is loaded, its calls lead nowhere or to themselves.
        (file.elf.kind != object::elf::ET_REL).then_some(())?;
        let address = file.elf.arch.facts().instructions.address(address);
        let function = file.functions.find(address)?;
        Some(match address - function.start {
            0 => demangle(function.name),
            offset if addresses.contains(&address) => format!("+{offset:#x}"),
            offset => format!("{}+{offset:#x}", demangle(function.name)),
        })
    };
    let data: Vec<Range<u64>> =
        excerpt.spans().filter(|span| span.1 == Content::Data).map(|span| span.0).collect();
    let is_data = |address| {
        data.get(data.partition_point(|span| span.end <= address)).is_some_and(|span| span.contains(&address))
    };
    lines.retain(|line| addresses.contains(&line.0) && !is_data(line.0));
    lines.iter_mut().for_each(|line| line.1 = with_labels(&line.1, &label));
    data.into_iter().for_each(|span| data_lines(file, &excerpt, span, &mut lines));
    lines.sort_by_key(|line| line.0);
    Ok(lines)
}

impl Disassembler {
    pub fn new(
        objdump: Option<PathBuf>,
        prefixes: Vec<(PathBuf, PathBuf)>,
        sysroots: Vec<PathBuf>,
    ) -> Disassembler {
        let (objdump, finder) =
            (Objdump::new(objdump, sysroots.clone()), SourceFinder { prefixes, sysroots });
        Disassembler { objdump, finder, ..Disassembler::default() }
    }

    /// `sampled` holds offsets in the function, in rising order. With `are_exact`, instructions begin there.
    pub fn disassemble(
        &mut self,
        resolver: &mut Resolver,
        function: FrameId,
        sampled: &[u64],
        are_exact: bool,
    ) -> Disassembly {
        let machine = &resolver.machine;
        let (Frame { dso, start, end, .. }, mut disassembly) =
            (machine.frames[function], Disassembly::default());
        let file = self
            .files
            .entry(machine.dsos[dso].number.0)
            .or_insert_with(|| resolver.loader.code_file(machine, dso));
        let bare = |offset: u64, address| Instruction { offset, address, text: String::new(), source: None };
        let file = match file {
            Ok(file) => &*file,
            Err(cause) => {
                disassembly.remarks.push(format!("No instructions and no source: {cause}."));
                disassembly.instructions = sampled.iter().map(|&offset| bare(offset, offset)).collect();
                return disassembly;
            }
        };
        if file.is_by_name_alone {
            disassembly.remarks.push(format!(
                "{} is taken by name alone: the recording has nothing to check it against.",
                file.origin
            ));
        }
        let address = |offset| file.address(offset).unwrap_or(offset);
        let starts: Vec<u64> = sampled.iter().filter(|_| are_exact).map(|&offset| address(offset)).collect();
        let lines = match file
            .address(start)
            .and_then(|first| Some(first..first.checked_add(end.checked_sub(start)?)?))
        {
            Some(addresses) if end != 0 => instructions_of(&mut self.objdump, file, addresses, &starts),
            _ => {
                Err("the function's bounds are not known; give an unstripped copy with --sysroot".to_owned())
            }
        };
        match lines {
            Ok(lines) => {
                let instruction = |(at, text): (u64, String)| Instruction {
                    text,
                    ..bare(start + (at - address(start)), at)
                };
                (disassembly.instructions, disassembly.is_whole) =
                    (lines.into_iter().map(instruction).collect(), true);
            }
            Err(cause) => {
                disassembly.remarks.push(format!("No instructions: {cause}."));
                let code = &file.elf.arch.facts().instructions;
                disassembly.instructions =
                    sampled.iter().map(|&offset| bare(offset, code.address(address(offset)))).collect();
            }
        }
        if machine.dsos[dso].kind == DsoKind::Module {
            disassembly.remarks.push("A module is shown as it is before loading: its calls have no targets yet, and it has no source lines.".to_owned());
        } else {
            add_sources(file, &self.finder, &mut self.sources, &mut disassembly);
        }
        disassembly
    }
}

fn add_sources(
    file: &CodeFile,
    finder: &SourceFinder,
    sources: &mut HashMap<String, Result<SourceText, String>>,
    disassembly: &mut Disassembly,
) {
    let built = (!file.is_fetched)
        .then(|| std::fs::metadata(&file.origin).ok())
        .flatten()
        .map_or(i64::MAX, |metadata| metadata.mtime().saturating_add(NEWER_BY_SECONDS));
    let (mut paths, mut too_short) = (Vec::new(), None);
    for instruction in
        disassembly.instructions.iter_mut().filter(|instruction| !instruction.text.starts_with('.'))
    {
        let place = file.lines.as_ref().and_then(|lines| lines.find_location(instruction.address).ok()?);
        let Some((path, number @ 1..)) = place.and_then(|place| place.file.zip(place.line)) else { continue };
        let source =
            sources.entry(path.to_owned()).or_insert_with(|| finder.read(Path::new(path), !file.is_fetched));
        let text = source
            .as_ref()
            .ok()
            .and_then(|source| source.lines.get(number as usize - 1))
            .cloned()
            .unwrap_or_default();
        if source.as_ref().is_ok_and(|source| source.lines.len() < number as usize) {
            too_short = Some((path, number));
        }
        instruction.source = Some(SourceLine { file: escape(base_name(path.as_bytes())), number, text });
        if !paths.contains(&path) {
            paths.push(path);
        }
    }
    if let Some((path, number)) = too_short {
        let path = Escaped(path.as_bytes());
        disassembly
            .remarks
            .push(format!("{path} has no line {number}, so it is not the source that was built."));
    }
    if paths.is_empty() {
        disassembly.remarks.push("No source: there is no debug information for it; build with -g, or give its debug file with --sysroot.".to_owned());
    }
    let mut causes = paths.iter().filter_map(|&path| sources[path].as_ref().err());
    if let Some(cause) = causes.next() {
        let more = Some(causes.count())
            .filter(|&more| more != 0)
            .map_or(String::new(), |more| format!(" Further files that are missing: {more}."));
        disassembly.remarks.push(format!("No source: {cause}.{more}"));
    }
    if let Some(path) =
        paths.iter().find(|&&path| sources[path].as_ref().is_ok_and(|source| source.modified > built))
    {
        disassembly.remarks.push(format!(
            "{} is newer than {}. If it was edited since, its lines do not match.",
            Escaped(path.as_bytes()),
            file.origin
        ));
    }
}

#[test]
fn only_true_names_follow_an_address() {
    let labelled = |text| with_labels(text, &|address| (address == 0x1a0).then(|| "g<a>".to_owned()));
    assert_eq!(labelled("bl      1a0 <f-0x20>"), "bl      1a0 <g<a>>");
    assert_eq!(labelled("ldr     r0, [pc, #4] @ (0x1b0 <$t+0x8>)"), "ldr     r0, [pc, #4] @ (0x1b0)");
    assert_eq!(labelled("vadd    d0 <illegal reg>"), "vadd    d0 <illegal reg>");
}
