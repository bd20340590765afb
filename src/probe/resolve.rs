//! From a spec to the places in a file's code, each with its arguments.

use super::definition::{Argument, Base, Kind};
use super::dwarf::{Dwarf, Scope, Sections, Site};
use super::image::{Image, Symbol};
use super::name::{split_copy, Fit, Name, Spelling};
use super::spec::{ArgumentSpec, Spec, RESULT};
use crate::arch::pt_regs::PtRegs;
use crate::message::{Error, Result};
use crate::text::{find, parse_number};
use std::fmt::Write;

pub struct ProbePoint<'a> {
    /// The function whose code holds it.
    pub function: Symbol<'a>,
    /// The function whose source it came from, which may have been inlined.
    pub source_function: String,
    pub address: u64,
    pub arguments: Vec<Argument>,
}

pub struct Resolver<'a> {
    pub image: &'a Image,
    pub dwarf: Option<Dwarf<'a>>,
    regs: &'static PtRegs,
    pub is_kernel: bool,
}

pub fn needs_vmlinux() -> Error {
    failure!("variables and lines need debug information: give -k VMLINUX or -m FILE.ko, or name registers")
}

/// Whether this is a piece that was split off a function, and so is not entered once per call.
pub fn is_fragment(name: &[u8]) -> bool {
    let suffix = split_copy(name).1;
    find(suffix, b".cold").or(find(suffix, b".part.")).is_some()
}

/// Names for a message, each on a line.
#[derive(Default)]
pub struct Names {
    lines: String,
    pub count: usize,
}

impl Names {
    const MOST_SHOWN: usize = 12;

    /// A name that lacks only the parameters of an earlier one is that one.
    pub fn add(&mut self, name: &str) {
        let has = |end| find(self.lines.as_bytes(), ["\n  ", name, end].concat().as_bytes()).is_some();
        if !has("\n") && !has("(") {
            self.count += 1;
            self.lines.pop();
            self.lines.push_str(&["\n  ", name, "\n"].concat());
        }
    }

    pub fn text(&self) -> String {
        let mut ends = self.lines.bytes().enumerate().filter(|(_, byte)| *byte == b'\n');
        let end = ends.nth(Names::MOST_SHOWN).map_or(self.lines.len(), |(at, _)| at + 1);
        [
            self.lines[..end].trim_ascii_end(),
            if end < self.lines.len() { "\n  and more, which -F lists" } else { "" },
        ]
        .concat()
    }
}

/// What the user may have meant by a name that no function has.
#[derive(Default)]
pub struct Offers {
    /// The compiler made these from the function, as with `.isra.0`.
    variants: String,
    similar: Names,
}

impl Offers {
    pub fn consider(&mut self, name: &Name, symbol: &[u8]) {
        let (function, copy) = split_copy(symbol);
        if is_fragment(symbol) || self.similar.count > Names::MOST_SHOWN {
        } else if !copy.is_empty() && name.fit_of_symbol(function) != Fit::No {
            let _ = write!(self.variants, " {}", Spelling::of(symbol).full);
        } else if name.resembles(symbol) {
            self.similar.add(&Spelling::of(symbol).full);
        }
    }

    /// `cause` is empty, or ends in `; `.
    pub fn refusal(&self, place: &str, spec: &Spec, cause: &str) -> Error {
        let (what, names) = match (&self.variants[..], self.similar.count) {
            ("", 0) => (": ", [cause, "-F lists the functions"].concat()),
            ("", _) => (", but it has:", self.similar.text()),
            (variants, _) => (", only variants whose arguments may differ:", variants.into()),
        };
        let at = if spec.at.is_some() || !spec.file.is_empty() { " in that place" } else { "" };
        failure!("{place} has no function {}{at}{what}{names}", spec.function)
    }
}

pub fn ambiguous(spec: &Spec, candidates: &str) -> Error {
    failure!("several functions are called {}; probe one by its address:{candidates}", spec.function)
}

fn raw_argument(wanted: &ArgumentSpec, spec: &Spec, regs: &PtRegs) -> Result<Argument> {
    // ARM kernels and uprobes have no `$argN`.
    let position = wanted.text.strip_prefix("$arg").and_then(|digits| parse_number(digits.as_bytes(), 10));
    let at_entry = !spec.is_return && spec.offset == 0 && spec.line.is_none();
    let register =
        position.filter(|_| at_entry).and_then(|n| regs.arguments.get((n as usize).checked_sub(1)?));
    let text = register.map_or(wanted.text.into(), |&register| format!("%{}", regs.name(register)));
    let word = regs.abi.word_size();
    match wanted.cast.map(Kind::parse) {
        Some(kind @ Kind::Integer { size, .. }) if text == RESULT && usize::from(size) > word => {
            Ok(super::dwarf::result_pair(wanted.name.clone(), kind, regs))
        }
        _ => {
            let mut argument = Argument::raw(wanted.name.clone(), &text, wanted.cast, regs)?;
            // The kernel wants `+0(%r3):string` for the string that a register points to.
            let is_string = matches!(wanted.cast, Some("string" | "ustring"));
            if is_string
                && matches!(argument.fetch.base, Base::Register(_))
                && argument.fetch.offsets.is_empty()
            {
                argument.fetch.offsets.push(0);
            }
            Ok(argument)
        }
    }
}

fn needs_types(wanted: &ArgumentSpec) -> bool {
    !wanted.variable.is_empty() && wanted.text != RESULT
}

pub fn needs_debug_information(spec: &Spec) -> bool {
    spec.line.is_some() || !spec.file.is_empty() || spec.arguments.iter().any(needs_types)
}

pub fn without_debug_information(spec: &Spec, regs: &PtRegs) -> Result<Vec<Argument>> {
    if needs_debug_information(spec) {
        return Err(needs_vmlinux());
    }
    let mut arguments = Vec::new();
    for wanted in &spec.arguments {
        raw_argument(wanted, spec, regs)?.push_to(&mut arguments);
    }
    Ok(arguments)
}

impl<'a> Resolver<'a> {
    pub fn new(image: &'a Image, sections: &'a Sections, regs: &'static PtRegs, is_kernel: bool) -> Self {
        Resolver { image, dwarf: Dwarf::parse(image, sections, regs, is_kernel), regs, is_kernel }
    }

    pub fn dwarf(&self) -> Result<&Dwarf<'a>> {
        let name = &self.image.name;
        self.dwarf.as_ref().ok_or_else(|| match self.image.elf.section(".debug_info") {
            Some(_) if cfg!(feature = "pc") => {
                failure!("the debug information of {name} is damaged: build it again")
            }
            Some(_) => failure!("the debug information of {name} is compressed or damaged: use -D on the PC"),
            None => failure!(
                "{name} has no debug information: build it with -g, or use -D on the PC with the unstripped \
                 file and --load on the board"
            ),
        })
    }

    /// Refuses a site whose split DWARF could not be read.
    fn check_read(&self, function: &Symbol, site: &Site) -> Result<()> {
        match self.dwarf()?.unread_at(site.address) {
            Some(error) => Err(failure!("the variables of {} are not known: {error}", function.text())),
            None => Ok(()),
        }
    }

    /// At least one.
    pub fn places(&self, spec: &Spec) -> Result<Vec<ProbePoint<'a>>> {
        let mut places: Vec<ProbePoint> = Vec::new();
        for (function, mut site) in self.sites(spec)? {
            let mut arguments = self.arguments(spec, &function, &site);
            if let Some(later) = self.after_prologue(&site).filter(|_| arguments.is_err() && !spec.is_return)
            {
                arguments = self.arguments(spec, &function, &later);
                site = later;
            }
            let named = self.dwarf.as_ref().and_then(|dwarf| dwarf.function_name(&site));
            let source_function = named.unwrap_or_else(|| function.text());
            places.push(ProbePoint {
                function,
                source_function,
                address: site.address,
                arguments: arguments?,
            });
        }
        // The kernel wants the same argument types at every place of an event.
        for index in 0..places[0].arguments.len() {
            if places.iter().any(|place| place.arguments.get(index).is_some_and(|a| a.low.is_some())) {
                for argument in places.iter_mut().filter_map(|place| place.arguments.get_mut(index)) {
                    super::dwarf::split_in_halves(argument, self.regs);
                }
            }
        }
        Ok(places)
    }

    fn after_prologue(&self, site: &Site) -> Option<Site> {
        self.dwarf.as_ref()?.after_prologue(site)
    }

    fn arguments(&self, spec: &Spec, function: &Symbol<'a>, site: &Site) -> Result<Vec<Argument>> {
        let mut arguments = Vec::new();
        for wanted in &spec.arguments {
            let has_type = needs_types(wanted) || (wanted.variable == RESULT && !site.scopes.is_empty());
            let argument = if has_type {
                self.check_read(function, site)?;
                let scope = Scope { dwarf: self.dwarf()?, site, function, is_return: spec.is_return };
                scope.argument(wanted).map_err(|why| {
                    let offset = site.address - function.start;
                    failure!("cannot fetch {} at {}+{offset}: {why}", wanted.text, function.text())
                })
            } else {
                raw_argument(wanted, spec, self.regs)
            };
            argument?.push_to(&mut arguments);
        }
        Ok(arguments)
    }

    pub fn variables(&self, spec: &Spec) -> Result<String> {
        let mut text = String::new();
        for (function, site) in self.sites(spec)? {
            self.check_read(&function, &site)?;
            let dwarf = self.dwarf()?;
            let _ = writeln!(text, "@<{}+{}>", function.text(), site.address - function.start);
            let later = self.after_prologue(&site);
            let scope = |site| Scope { dwarf, site, function: &function, is_return: spec.is_return };
            for (name, variable) in scope(&site).variables() {
                let problem = scope(&site).problem(variable);
                let problem = problem
                    .filter(|_| later.as_ref().is_none_or(|later| scope(later).problem(variable).is_some()));
                let _ = write!(text, "\t{}\t{name}", dwarf.type_name(variable));
                let _ = match problem {
                    Some(problem) => writeln!(text, "\t({problem})"),
                    None => writeln!(text),
                };
            }
        }
        Ok(text)
    }
}
