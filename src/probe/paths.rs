//! The kprobes that give a trace the kernel's copy of each path. Reading the user's memory at a
//! call's entry would fault on pages not yet touched.

use super::address::each_function;
use super::definition::{Argument, Base, Fetch, Kind, Point};
use super::events::Temporary;
use super::Definition;
use crate::arch::pt_regs::PtRegs;
use crate::arch::Abi;
use crate::message::Result;
use crate::symbols::kallsyms::Line;
use crate::sys::{self, machine};
use crate::text::{escape, find};

/// Each takes the user's pointer first, and returns a `struct filename`. One of them copies the name
/// and the others call it. Which one holds that code depends on the kernel's version, and on what its
/// compiler has inlined, split off (`.part.N`) or cloned (`.constprop.N`).
const FAMILY: [&str; 5] =
    ["getname_flags", "do_getname", "getname", "getname_uflags", "__getname_maybe_null"];
/// It came in Linux 7.0, when `struct filename` lost the user's pointer.
const SIGN_OF_NO_POINTER: &[u8] = b"delayed_getname";
/// The family is in one source file, which has far fewer symbols.
const FARTHEST_RELATIVE: usize = 2000;

/// What kallsyms tells of the family.
#[derive(Default)]
struct Search {
    /// Each one's name, address and size.
    found: Vec<(String, u64, u64)>,
    lacks_pointer: bool,
    /// Lines since the first of its true members. A driver may have a `getname` of its own.
    distance: Option<usize>,
}

impl Search {
    /// Whether to go on.
    fn see(&mut self, line: &Line) -> bool {
        if let Some((_, start, size @ 0)) = self.found.last_mut() {
            *size = line.address.saturating_sub(*start);
        }
        self.lacks_pointer |= line.name == SIGN_OF_NO_POINTER;
        let stem = line.name.split(|&byte| byte == b'.').next().unwrap_or_default();
        let is_member = FAMILY.iter().any(|name| name.as_bytes() == stem);
        if is_member && line.module.is_empty() && find(line.name, b".cold").is_none() {
            self.found.push((escape(line.name), line.address, 0));
        }
        self.distance = self.distance.map(|lines| lines + 1).or((stem == FAMILY[0].as_bytes()).then_some(0));
        self.distance < Some(FARTHEST_RELATIVE)
    }

    /// Those that are large enough to hold the copying. Where addresses are hidden, that is all.
    fn copiers(&self) -> impl Iterator<Item = &str> {
        let largest = self.found.iter().map(|(.., size)| *size).max().unwrap_or(0);
        let copiers = self.found.iter().filter(move |(.., size)| *size >= largest / 3);
        copiers.map(|(name, ..)| &name[..]).chain(self.found.is_empty().then_some(FAMILY[0]))
    }

    /// A `struct filename` starts with the kernel's copy. The user's pointer follows, or is taken at
    /// the function's entry.
    fn definitions(&self, function: &str, regs: &'static PtRegs) -> Vec<Definition> {
        let word = regs.abi.word_size();
        let argument = |name: &str, register, offsets: &[i64], kind| Argument {
            name: name.into(),
            fetch: Fetch { base: Base::Register(register), offsets: smallvec::SmallVec::from_slice(offsets) },
            low: None,
            kind,
        };
        let pointer = |register, offsets: &[i64]| {
            argument("pointer", register, offsets, Kind::Integer { style: 'x', size: word as u8 })
        };
        let path = argument("path", regs.result, &[0, 0], Kind::Other("string".into()));
        let probe = |is_return, arguments| Definition {
            group: String::new(),
            event: "path".into(),
            is_return,
            point: Point::Kernel { module: String::new(), symbol: function.into(), offset: 0 },
            arguments,
            regs,
        };
        match self.lacks_pointer {
            true => vec![probe(false, vec![pointer(regs.arguments[0], &[])]), probe(true, vec![path])],
            false => vec![probe(true, vec![pointer(regs.result, &[word as i64]), path])],
        }
    }
}

/// At least one. A function that cannot be probed is left out, and the trace tells of the paths it missed.
pub fn add() -> Result<Vec<Temporary>> {
    let regs = PtRegs::of(Abi::from_uname(&machine::names().arch, sys::ENDIAN));
    let regs = regs.ok_or_else(|| failure!("eprof cannot place probes on this architecture"))?;
    let mut search = Search { lacks_pointer: machine::version() >= (7, 0), ..Search::default() };
    // Without `/proc`, the usual function will do.
    let _ = each_function(&mut |line| search.see(line));
    let (mut probes, mut refusal) = (Vec::new(), None);
    for function in search.copiers() {
        let first = probes.len();
        for definition in search.definitions(function, regs) {
            match Temporary::add(vec![definition]) {
                Ok(probe) => probes.push(probe),
                Err(error) => {
                    probes.truncate(first);
                    refusal = Some(error);
                    break;
                }
            }
        }
    }
    match refusal {
        Some(error) if probes.is_empty() => Err(error),
        _ => Ok(probes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::Isa;

    /// `layout` has a name and a size for each function.
    fn probes(layout: &[(&str, u64)], is_hidden: bool) -> Vec<String> {
        let (mut search, mut address) = (Search::default(), 0xc000_0000);
        for (name, size) in layout.iter().chain(&[("next", 0)]) {
            let text = format!("{:08x} t {name}", if is_hidden { 0 } else { address });
            assert!(search.see(&Line::parse(text.as_bytes()).unwrap()));
            address += size;
        }
        let regs = PtRegs::of(Isa::Arm.abi()).unwrap();
        let definitions = search.copiers().flat_map(|function| search.definitions(function, regs));
        definitions.map(|definition| definition.to_string().replace(":/path", "")).collect()
    }

    #[test]
    fn the_function_that_copies_is_probed_however_it_was_compiled() {
        let functions = |layout: &[(&str, u64)], is_hidden| {
            probes(layout, is_hidden)
                .iter()
                .map(|line| line.split(' ').nth(1).unwrap().into())
                .collect::<Vec<String>>()
        };
        let plain =
            [("getname_kernel", 300), ("getname_flags", 488), ("getname", 12), ("getname_flags.cold", 400)];
        assert_eq!(probes(&plain, false), ["r getname_flags pointer=+4(%r0):x32 path=+0(+0(%r0)):string"]);
        let split = [("getname_flags.part.38", 448), ("other", 900), ("getname_flags", 80), ("getname", 80)];
        assert_eq!(functions(&split, false), ["getname_flags.part.38"]);
        assert_eq!(functions(&split, true), ["getname_flags.part.38", "getname_flags", "getname"]);
        let inlined = [("getname_flags", 488), ("getname_uflags", 20), ("getname", 400)];
        assert_eq!(functions(&inlined, false), ["getname_flags", "getname"]);
        assert_eq!(functions(&[("getname", 400), ("getname\t[driver]", 500)], false), ["getname"]);
        assert_eq!(functions(&[], false), ["getname_flags"]);
    }

    #[test]
    fn without_the_pointer_in_the_structure_it_is_taken_at_the_entry() {
        let linux_7 = [("do_getname", 400), ("getname_flags", 8), ("delayed_getname", 40)];
        assert_eq!(
            probes(&linux_7, false),
            ["p do_getname pointer=%r0:x32", "r do_getname path=+0(+0(%r0)):string"]
        );
    }
}
