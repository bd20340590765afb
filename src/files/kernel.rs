//! The running kernel's symbols, modules, build IDs and memory.

use super::open::for_each_run_of_lines;
use super::{for_each_line, read_small};
use crate::symbols::elf::build_id_in_notes;
use crate::symbols::kallsyms::{Kallsyms, Landmarks, Line, Unusable};
use crate::sys::{memory, ARCH, ENDIAN};
use crate::text::{lines, parse_number, words, Escaped};
use std::fs::File;
use std::io::{self, Read};

/// On average, with its name packed.
const BYTES_PER_FUNCTION: usize = 18;

pub enum KallsymsError {
    Unreadable(io::Error),
    Unusable(Unusable),
    OverBudget,
}

/// The part of a list that is still to be read.
pub struct UnreadKallsyms {
    /// The start of its first line.
    held: Vec<u8>,
    file: Box<dyn Read>,
}

impl UnreadKallsyms {
    pub fn new(file: Box<dyn Read>) -> UnreadKallsyms {
        UnreadKallsyms { held: Vec::new(), file }
    }

    /// With `stops_after_text`, returns what follows the kernel's own code. Writing the list costs the
    /// kernel more than all that eprof does, and that part, often half of it, may never be needed.
    pub fn read_into(
        mut self,
        list: &mut Kallsyms,
        stops_after_text: bool,
    ) -> Result<Option<Self>, KallsymsError> {
        // Samples that wait must not cost the kernel its names, so half of the budget is certain.
        let (mut has_room, guaranteed) = (true, memory::budget() / 2 / BYTES_PER_FUNCTION);
        let mut add = |lines: &[u8]| {
            has_room = list.functions < guaranteed || memory::has_room(0);
            has_room && list.add_lines(lines) && !(stops_after_text && list.has_all_text)
        };
        let held = for_each_run_of_lines(&mut self.held.chain(&mut self.file), &mut add);
        let held = held.map_err(KallsymsError::Unreadable)?;
        if !has_room {
            return Err(KallsymsError::OverBudget);
        }
        list.settle().map_err(KallsymsError::Unusable)?;
        Ok(held.map(|held| UnreadKallsyms { held, file: self.file }))
    }
}

/// The kernel writes as many lines as a read has room for.
struct ShortReads(File);

impl Read for ShortReads {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = buffer.len().min(256);
        self.0.read(&mut buffer[..size])
    }
}

/// `_text` or `_stext` and its address, from the first lines of kallsyms only.
pub fn first_landmark() -> Option<(&'static str, u64)> {
    let (mut landmarks, mut lines_left) = (Landmarks::default(), 4000);
    let mut look = |line: &[u8]| {
        Line::parse(line).inspect(|line| landmarks.see(line));
        // perf goes by `_text`, which may follow `_stext` or be missing.
        lines_left = (lines_left - 1).min(if landmarks.stext.is_some() { 32 } else { lines_left });
        landmarks.text.is_none() && lines_left > 0
    };
    for_each_line(&mut ShortReads(File::open("/proc/kallsyms").ok()?), &mut look).ok()?;
    landmarks.text.map(|address| ("_text", address)).or(landmarks.stext.map(|address| ("_stext", address)))
}

#[derive(Clone, Default, PartialEq)]
pub struct LoadedModule {
    pub name: Vec<u8>,
    /// Where its memory begins; zero if that is hidden.
    pub base: u64,
    /// Of code and data together.
    pub size: u64,
    /// Its init code is still running, and counts in its size.
    pub is_loading: bool,
    pub is_out_of_tree: bool,
    /// Only of one that is out of tree, which may be rebuilt at any time. Empty if it is not known.
    pub build_id: Vec<u8>,
}

impl LoadedModule {
    /// Whether one that is seen `later` is the same.
    pub fn is_still(&self, later: &LoadedModule) -> bool {
        (&self.name, self.base) == (&later.name, later.base)
            && (self.size == later.size || self.is_loading)
            && (self.build_id == later.build_id || self.build_id.is_empty() || later.build_id.is_empty())
    }

    /// Where its `.text` lies, which its file's symbols count from; zero if that is not known. s390
    /// puts a PLT before it.
    pub fn text_address(&self) -> u64 {
        let stated = read_small(&format!("/sys/module/{}/sections/.text", Escaped(&self.name)));
        let stated = stated.trim_ascii().strip_prefix(b"0x").and_then(|digits| parse_number(digits, 16));
        stated.unwrap_or(if ARCH.facts().kernel.module_starts_with_text { self.base } else { 0 })
    }
}

/// In rising order. A kernel without `CONFIG_MODULES` has no list, and so none.
pub fn loaded_modules() -> Vec<LoadedModule> {
    let mut modules: Vec<LoadedModule> = Vec::new();
    for line in lines(&read_small("/proc/modules")) {
        let mut fields = words(line);
        let (Some(name), Some(size)) = (fields.next(), fields.next().and_then(|size| parse_number(size, 10)))
        else {
            continue;
        };
        let base = fields.find_map(|field| parse_number(field.strip_prefix(b"0x")?, 16)).unwrap_or(0);
        // Its taints and its state follow, as in `(O+)`.
        let marks = fields.next().unwrap_or(b"");
        let (is_loading, is_out_of_tree) = (marks.contains(&b'+'), marks.contains(&b'O'));
        let build_id = if is_out_of_tree { kernel_build_id(name) } else { Vec::new() };
        modules.insert(
            modules.partition_point(|module| module.base < base),
            LoadedModule { name: name.to_vec(), base, size, is_loading, is_out_of_tree, build_id },
        );
    }
    modules
}

/// Of a module, or of the kernel itself for the empty name. Empty if there is none.
pub fn kernel_build_id(module: &[u8]) -> Vec<u8> {
    let notes = match module {
        b"" => read_small("/sys/kernel/notes"),
        _ => read_small(&format!("/sys/module/{}/notes/.note.gnu.build-id", Escaped(module))),
    };
    build_id_in_notes(&notes, ENDIAN).unwrap_or_default().to_vec()
}

/// One function of a BPF program that the kernel has compiled.
#[cfg(feature = "bpf")]
#[derive(Clone, PartialEq)]
pub struct BpfFunction {
    pub program: u32,
    pub addresses: std::ops::Range<u64>,
    /// How its name in kallsyms begins: `bpf_prog_` and its tag.
    pub prefix: String,
    /// What follows that, as far as the kernel tells it here.
    pub short_name: Vec<u8>,
}

/// `None` without the privilege, and before Linux 4.13. Programs that are `known` are not asked about.
#[cfg(feature = "bpf")]
pub fn bpf_functions(known: &[BpfFunction]) -> Option<Vec<BpfFunction>> {
    let (mut functions, mut program) = (Vec::new(), 0);
    while let Some(next) = crate::sys::bpf::next_program(program).ok()? {
        program = next;
        let before = functions.len();
        functions.extend(known.iter().filter(|function| function.program == program).cloned());
        let Some(info) = (functions.len() == before).then(|| crate::sys::bpf::compiled(program)).flatten()
        else {
            continue;
        };
        for (index, (start, length, tag)) in info.functions.into_iter().enumerate() {
            let name = if index == 0 { crate::text::until_nul(&info.name) } else { b"F" };
            functions.push(BpfFunction {
                program,
                addresses: start..start.saturating_add(length.into()),
                prefix: format!("bpf_prog_{}", crate::text::hex(&tag)),
                short_name: if name.is_empty() { Vec::new() } else { [b"_", name].concat() },
            });
        }
    }
    Some(functions)
}
