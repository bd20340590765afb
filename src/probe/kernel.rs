//! The running kernel's functions, and those that no kernel lets a probe into.

use super::definition::Point;
use super::name::{is_sibling, split_copy, Fit, Name};
use super::resolve::{self, Offers};
use super::spec::Spec;
use super::tracefs::Tracefs;
use crate::files::for_each_line;
use crate::message::{Cause, Result};
use crate::symbols::kallsyms::Line;
use crate::text::{escape, find, lines, parse_number, words};
use std::fmt::Write;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

/// Between `__NAME_text_start` and `__NAME_text_end` lies code that runs while a probe is handled.
const CLOSED_SECTIONS: [&[u8]; 7] =
    [b"kprobes", b"entry", b"irqentry", b"noinstr", b"cpuidle", b"idmap", b"exception"];

/// All of them if `module` is empty.
pub fn each_function(module: &str, each: &mut dyn FnMut(&Line)) -> Result<()> {
    let mut visit = |line: &Line| {
        if module.is_empty() || line.module == module.as_bytes() {
            each(line);
        }
        true
    };
    super::address::each_function(&mut visit).map_err(|error| {
        let option = super::dialect::option_name("CONFIG_KPROBE_EVENTS", crate::sys::machine::version());
        let remedy = match Path::new("/proc/self").exists() {
            true => &format!("probes need CONFIG_KALLSYMS and {option}"),
            false => "run `mount -t proc proc /proc`",
        };
        failure!("cannot read /proc/kallsyms: {}; {remedy}", Cause(&error))
    })
}

/// The point, and whether the kernel has other copies or pieces of its function.
pub fn running_point(module: &str, spec: &Spec) -> Result<(Point, bool)> {
    let at = |address: u64| Point::Kernel {
        module: String::new(),
        symbol: format!("{:#x}", address.wrapping_add(spec.offset)),
        offset: 0,
    };
    if let Some(address) = spec.address() {
        return Ok((at(address), false));
    }
    let (name, mut offers) = (Name::new(spec.function), Offers::default());
    let (mut best, mut count, mut candidates, mut has_any) = (Fit::Tail, 0, String::new(), false);
    let (mut start, mut symbol, mut holder) = (0, String::new(), String::new());
    let mut has_siblings = false;
    each_function(module, &mut |line| {
        let fit = name.fit_of_symbol(line.name);
        if fit >= best && spec.at.is_none_or(|address| address == line.address) {
            if std::mem::replace(&mut best, fit) < fit {
                (count, candidates) = (0, String::new());
            }
            (count, start, symbol, holder) =
                (count + 1, line.address, escape(line.name), escape(line.module));
            let _ = write!(candidates, "\n  {start:#x} {holder}");
        }
        has_any = true;
        has_siblings |= is_sibling(spec.function, line.name);
        offers.consider(&name, line.name);
    })?;
    if count == 1 && spec.offset != 0 {
        let mut size = u64::MAX;
        each_function(module, &mut |line| size = size.min(line.address.wrapping_sub(start).wrapping_sub(1)))?;
        if spec.offset > size {
            return Err(failure!("{} is only {} bytes long", spec.function, size + 1));
        }
    }
    let inlined = "if it is inlined, give its ELF file with -k or -m; ";
    match count {
        0 if !has_any => {
            Err(failure!("the module {module} is not loaded: load it, or give its .ko file and -D"))
        }
        0 => Err(offers.refusal(if module.is_empty() { "the kernel" } else { module }, spec, inlined)),
        1 if spec.at.is_some() && start != 0 => Ok((at(start), has_siblings)),
        1 => Ok((Point::Kernel { module: holder, symbol, offset: spec.offset }, has_siblings)),
        _ if start == 0 => Err(failure!(
            "several functions are called {}, and their addresses are hidden: as root, \
             `sysctl kernel.kptr_restrict=1` shows them",
            spec.function
        )),
        _ => Err(resolve::ambiguous(spec, &candidates)),
    }
}

/// Where the kernel takes no probe.
#[derive(Default)]
pub struct Closed {
    /// By [`CLOSED_SECTIONS`], and then the code that is freed after the boot.
    sections: [Range<u64>; CLOSED_SECTIONS.len() + 1],
    blacklist: Vec<Range<u64>>,
    /// Sorted. A kernel that has this list refuses the rest, which tracing itself may run.
    traceable: Vec<Vec<u8>>,
}

impl Closed {
    /// What only the running kernel tells. It tells root alone.
    pub fn of_running() -> Closed {
        let mut closed = Closed::default();
        for line in lines(&Tracefs::kprobe_blacklist()) {
            let mut ends = line.split(|byte| b"-\t".contains(byte));
            let mut next = || parse_number(ends.next()?.strip_prefix(b"0x")?, 16);
            closed.blacklist.extend(next().zip(next()).map(|(start, end)| start..end));
        }
        if let Ok(Ok(mut file)) =
            Tracefs::find().map(|tracefs| File::open(tracefs.path("available_filter_functions")))
        {
            let _ = for_each_line(&mut file, &mut |line| {
                closed.traceable.extend(words(line).next().map(<[u8]>::to_vec));
                true
            });
            closed.traceable.sort_unstable();
        }
        closed
    }

    /// Call it for every symbol before [`Closed::holds`].
    pub fn notice(&mut self, name: &[u8], address: u64) {
        let (section, is_start) = match name {
            b"_sinittext" | b"_einittext" => (Some(CLOSED_SECTIONS.len()), name[1] == b's'),
            [b'_', b'_', rest @ ..] => {
                let start = rest.strip_suffix(b"_text_start");
                let section = start.or(rest.strip_suffix(b"_text_end"));
                (CLOSED_SECTIONS.iter().position(|&known| Some(known) == section), start.is_some())
            }
            _ => return,
        };
        if let Some(range) = section.map(|index| &mut self.sections[index]) {
            *(if is_start { &mut range.start } else { &mut range.end }) = address;
        }
    }

    pub fn holds(&self, name: &[u8], address: u64) -> bool {
        let is_traceable = |name: &[u8]| self.traceable.binary_search_by(|known| known[..].cmp(name)).is_ok();
        let is_inside = |range: &Range<u64>| range.start != 0 && range.contains(&address);
        self.sections.iter().chain(&self.blacklist).any(is_inside)
            || !self.traceable.is_empty() && !is_traceable(name) && !is_traceable(split_copy(name).0)
    }
}

/// kallsyms lists as code the bounds of sections, the padding before functions, and generated code.
pub fn is_function(line: &Line) -> bool {
    let is_bound = [&b"_text_start"[..], b"_text_end"].iter().any(|end| line.name.ends_with(end))
        || [&b"_text"[..], b"_stext", b"_etext", b"_sinittext", b"_einittext"].contains(&line.name);
    let is_padding = find(line.name, b"__pfx_").or(find(line.name, b"__cfi_")) == Some(0);
    !is_bound && !is_padding && line.module != b"bpf" && !line.module.starts_with(b"__builtin__")
}
