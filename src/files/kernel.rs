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

/// `_text` or `_stext` and its address, from the first lines of kallsyms only.
pub fn first_landmark() -> Option<(&'static str, u64)> {
    let (mut landmarks, mut lines_left) = (Landmarks::default(), 4000);
    let mut look = |line: &[u8]| {
        Line::parse(line).inspect(|line| landmarks.see(line));
        // perf goes by `_text`, which may follow `_stext` or be missing.
        lines_left = (lines_left - 1).min(if landmarks.stext.is_some() { 32 } else { lines_left });
        landmarks.text.is_none() && lines_left > 0
    };
    for_each_line(&mut File::open("/proc/kallsyms").ok()?, &mut look).ok()?;
    landmarks.text.map(|address| ("_text", address)).or(landmarks.stext.map(|address| ("_stext", address)))
}

#[derive(PartialEq)]
pub struct LoadedModule {
    pub name: Vec<u8>,
    /// Where its memory begins; zero if that is hidden.
    pub base: u64,
    /// Of code and data together.
    pub size: u64,
}

impl LoadedModule {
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
        modules.insert(
            modules.partition_point(|module| module.base < base),
            LoadedModule { name: name.to_vec(), base, size },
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
