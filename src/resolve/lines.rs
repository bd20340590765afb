//! Source lines and inlined functions, from DWARF.

use super::Detail;
use crate::event::{FrameId, NameId};
use crate::files::dwarf::{load_dwarf, Bytes};
use crate::files::split_dwarf::{Skeleton, SplitDwarf};
use crate::files::Files;
use crate::hash::Map;
use crate::machine::{Frame, Machine};
use crate::symbols::elf::Elf;
use crate::text::{base_name, Escaped};
use addr2line::{LookupContinuation, LookupResult, SplitDwarfLoad};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

#[derive(Default)]
pub struct Lines {
    context: Option<addr2line::Context<Bytes<'static>>>,
    split: Split,
    /// By offset: the function's frame, and the detailed one made from it.
    frames: Map<u64, (FrameId, FrameId)>,
}

#[derive(Default)]
struct Split {
    units: SplitDwarf,
    /// The program's, for the one message about a unit that cannot be read.
    name: Option<String>,
}

impl Split {
    fn load(
        &mut self,
        files: &mut dyn Files,
        load: SplitDwarfLoad<Bytes<'static>>,
    ) -> Option<gimli::Dwarf<Bytes<'static>>> {
        let [folder, name] =
            [load.comp_dir, load.path].map(|text| text.map_or(&b""[..], |text| text.slice()));
        match files.split_unit(&mut self.units, &Skeleton { id: load.dwo_id, folder, name }) {
            Ok(unit) => Some(Box::leak(Box::new(unit)).dwarf(&load.parent)),
            Err(error) => {
                match self.name.take() {
                    Some(name) => note!("inlined functions of {name} are not shown: {error}"),
                    None => verbose!("more inlined functions are not shown: {error}"),
                }
                None
            }
        }
    }
}

/// A module's DWARF is not used: its addresses mean nothing until they are relocated.
pub fn line_tables(file: &Elf) -> Option<addr2line::Context<Bytes<'static>>> {
    // Each file is loaded once, and needed until eprof exits.
    let section = |id: gimli::SectionId| {
        let is_used = !matches!(id, gimli::SectionId::DebugLoc | gimli::SectionId::DebugLocLists);
        &*is_used.then(|| file.data_of(id.name())).flatten().unwrap_or_default().leak()
    };
    (file.kind != object::elf::ET_REL)
        .then(|| addr2line::Context::from_dwarf(load_dwarf(&section, file.endian)).ok())?
}

impl Lines {
    /// `path` is the device's, and `origin` says where `file` was found.
    pub fn load(&mut self, file: &Elf, path: &[u8], origin: &str) {
        self.context = line_tables(file);
        if self.context.is_some() {
            let units = SplitDwarf::of(&[origin.as_ref(), OsStr::from_bytes(path).as_ref()]);
            self.split = Split { units, name: Some(Escaped(path).to_string()) };
        }
    }

    /// The function and line of each level of inlining, innermost first. Lines alone need no split DWARF.
    fn levels(
        &mut self,
        files: &mut dyn Files,
        detail: Detail,
        address: u64,
    ) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
        let context = self.context.as_ref()?;
        // This reads the unit's lines. Left to `find_frames`, it would seek their file names in the split unit.
        context.find_location(address).ok()?;
        let mut lookup = context.find_frames(address);
        let mut frames = loop {
            lookup = match lookup {
                LookupResult::Output(frames) => break frames.ok()?,
                LookupResult::Load { load, continuation } => continuation
                    .resume(detail.inlines.then(|| self.split.load(files, load)).flatten().map(Arc::new)),
            };
        };
        let mut levels = Vec::new();
        while let Some(frame) = frames.next().ok()? {
            let line = frame.location.and_then(|place| {
                Some([base_name(place.file?.as_bytes()), format!(":{}", place.line?).as_bytes()].concat())
            });
            levels.push((
                frame.function.map_or(Vec::new(), |function| function.name.to_vec()),
                line.unwrap_or_default(),
            ));
        }
        Some(levels)
    }

    /// A frame like `function`, with the line and the inlined functions at a file offset and its link-time address.
    pub fn frame(
        &mut self,
        machine: &mut Machine,
        files: &mut dyn Files,
        detail: Detail,
        function: FrameId,
        offset: u64,
        address: Option<u64>,
    ) -> FrameId {
        if let Some(&(_, frame)) = self.frames.get(&offset).filter(|known| known.0 == function) {
            return frame;
        }
        let mut levels = address.and_then(|address| self.levels(files, detail, address)).unwrap_or_default();
        if !detail.inlines || levels.iter().rev().skip(1).any(|(name, _)| name.is_empty()) {
            levels.truncate(1);
        }
        let (mut outer, whole) = (None, machine.frames[function]);
        for (name, line) in levels.iter().rev() {
            let line = if detail.lines { machine.names.intern(line) } else { NameId::NONE };
            // The outermost keeps its symbol's name.
            let name = if outer.is_none() { whole.name } else { machine.names.intern(name) };
            outer = Some(machine.frames.add(Frame { name, line, outer, ..whole }));
        }
        let frame = outer.unwrap_or(function);
        self.frames.insert(offset, (function, frame));
        frame
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::files::{open_elf, Host};
    use crate::testing::Scratch;

    const SOURCE: &str = "volatile int sink;\nstatic inline void inner(int n) {\nsink = n; }\n\
        void outer(int n) {\ninner(n); }\nint main(void) {}";

    #[test]
    fn split_dwarf_tells_what_is_inlined() {
        for (compiler, then, is_found) in [
            ("gcc -gdwarf-4", "", true),
            ("gcc -gdwarf-5", "mv app.dwo root/far", true),
            ("clang -gdwarf-4", "mv app.dwo bin", true),
            ("gcc -gdwarf-4", "dwp app.dwo -o bin/app.dwp; rm app.dwo", true),
            ("clang -gdwarf-5", "llvm-dwp app.dwo -o root/far/app.dwp; rm app.dwo", true),
            ("gcc", "rm app.dwo", false),
            ("gcc", "gcc -O2 -g -gsplit-dwarf -Dinner=other -c app.c", false),
        ] {
            let scratch = Scratch::new();
            scratch.write("app.c", SOURCE);
            let script = format!("mkdir -p bin root/far; {compiler} -O2 -g -gsplit-dwarf -c app.c; cc app.o -o bin/app; {then}");
            let mut shell = std::process::Command::new("sh");
            assert!(shell.args(["-ec", &script]).current_dir(scratch.path()).status().unwrap().success());
            let path = scratch.path().join("bin/app");
            let (file, mut lines) = (open_elf(&path).unwrap(), Lines::default());
            lines.load(&file, b"/usr/bin/app", path.to_str().unwrap());
            let address = file.symtab().unwrap().find(b"outer").unwrap().value;
            let detail = Detail { inlines: true, ..Detail::default() };
            crate::message::hold();
            let levels = lines
                .levels(&mut Host::new(vec![scratch.path().join("root")]), detail, address)
                .expect(&script);
            let text: Vec<_> = levels
                .into_iter()
                .map(|(name, line)| String::from_utf8([name, line].join(&b' ')).unwrap())
                .collect();
            let expected = if is_found { "inner app.c:3, outer app.c:5" } else { " app.c:3" };
            assert_eq!(text.join(", "), expected, "{script}");
            assert_eq!(crate::message::take_held().contains("app.dwo"), !is_found, "{script}");
        }
    }
}
