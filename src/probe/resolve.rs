//! From a spec to the places in a file's code, each with its arguments.

use super::definition::{Argument, Base, Kind};
use super::dwarf::{Dwarf, Scope, Sections, Site};
use super::image::{Image, Symbol};
use super::safety;
use super::spec::{ArgumentSpec, Spec, RESULT};
use crate::arch::pt_regs::PtRegs;
use crate::message::{Error, Result};
use crate::text::{escape, find, parse_number};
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
    image: &'a Image,
    pub dwarf: Option<Dwarf<'a>>,
    regs: &'static PtRegs,
    is_kernel: bool,
}

pub fn needs_vmlinux() -> Error {
    failure!("variables and lines need debug information: give -k VMLINUX or -m FILE.ko, or name registers")
}

/// Adds `name` to `offers` if the compiler made it from `function`, as with `.isra.0`.
pub fn offer_variant(function: &str, name: &[u8], offers: &mut String) {
    if name.strip_prefix(function.as_bytes()).is_some_and(|rest| rest.starts_with(b".")) && !is_fragment(name)
    {
        let _ = write!(offers, " {}", escape(name));
    }
}

/// Whether this is a piece that was split off a function, and so is not entered once per call.
fn is_fragment(name: &[u8]) -> bool {
    find(name, b".cold").or(find(name, b".part.")).is_some()
}

pub fn no_function(place: &str, spec: &Spec, variants: &str) -> Error {
    let function = spec.function;
    match variants {
        "" => failure!(
            "{place} has no function {function}: it may be inlined or stripped; -F lists the functions"
        ),
        _ => failure!(
            "{place} has no function {function}, only variants whose arguments may differ:{variants}"
        ),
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

fn needs_debug_information(spec: &Spec) -> bool {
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

    fn dwarf(&self) -> Result<&Dwarf<'a>> {
        let name = &self.image.name;
        self.dwarf.as_ref().ok_or_else(|| match self.image.elf.section(".debug_info") {
            Some(_) => failure!("the debug information of {name} is compressed or damaged: use -D on the PC"),
            None => failure!(
                "{name} has no debug information: build it with -g, or use -D on the PC with the unstripped \
                 file and --load here"
            ),
        })
    }

    /// At least one.
    pub fn places(&self, spec: &Spec) -> Result<Vec<ProbePoint<'a>>> {
        if needs_debug_information(spec) {
            self.dwarf()?;
        }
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

    /// At least one, each at its own address.
    fn sites(&self, spec: &Spec) -> Result<Vec<(Symbol<'a>, Site)>> {
        let image = self.image;
        let mut found = Vec::new();
        if let Some(line) = spec.line {
            found = self.dwarf()?.line_sites(spec.function, spec.file, line);
        } else {
            found.extend(self.symbol_sites(spec)?);
            // Registers and offsets mean something only in the function as its symbol has it.
            let is_exact = spec.offset != 0 || spec.arguments.iter().any(|wanted| wanted.variable.is_empty());
            if let Some(dwarf) = self.dwarf.as_ref().filter(|_| !is_exact) {
                found.extend(dwarf.function_sites(spec.function));
            }
            found.retain(|site| {
                spec.file.is_empty() || self.dwarf.as_ref().is_some_and(|d| d.is_declared_in(site, spec.file))
            });
        }
        let (mut sites, mut skipped_inlined): (Vec<(Symbol, Site)>, _) = (Vec::new(), false);
        for site in found {
            // Code that the linker dropped keeps its debug information, but has no symbol.
            let Some(function) = image.function_at(site.address) else { continue };
            let is_named = spec.address().is_some() || function.name == spec.function.as_bytes();
            let is_piece = site.address != function.start || is_fragment(function.name);
            if site.is_entry && site.is_inlined && spec.is_return {
                skipped_inlined = true;
            } else if (!site.is_entry
                || site.is_inlined
                || !is_piece
                || is_named && site.address == function.start)
                && !sites.iter().any(|(_, other)| other.address == site.address)
            {
                sites.push((function, site));
            }
        }
        match (sites.is_empty(), skipped_inlined, spec.line) {
            (true, true, _) => {
                return Err(failure!("{} is always inlined, so it never returns", spec.function))
            }
            (true, _, Some(line)) => {
                let file = if spec.function.is_empty() { spec.file } else { spec.function };
                return Err(failure!("{} has no code for {file}:{line}; try a line nearby", image.name));
            }
            (true, ..) => {
                let mut variants = String::new();
                for symbol in image.symbols(&|symbol| symbol.name.starts_with(spec.function.as_bytes())) {
                    offer_variant(spec.function, symbol.name, &mut variants);
                }
                return Err(no_function(&image.name, spec, &variants));
            }
            (_, true, _) => {
                note!("{} is also inlined, and those copies have no return to probe", spec.function)
            }
            _ => {}
        }
        Ok(sites)
    }

    fn symbol_sites(&self, spec: &Spec) -> Result<Vec<Site>> {
        let functions = match spec.address() {
            Some(address) => self.image.function_at(address).into_iter().collect(),
            None => self.image.symbols(&|s| s.is_function() && s.name == spec.function.as_bytes()),
        };
        if self.is_kernel && functions.len() > 1 && spec.file.is_empty() {
            let mut candidates = String::new();
            functions.iter().for_each(|function| _ = write!(candidates, "\n  {:#x}", function.start));
            return Err(ambiguous(spec, &candidates));
        }
        let mut sites = Vec::new();
        for function in functions {
            safety::check_not_ifunc(&function)?;
            let address = spec.address().unwrap_or(function.start).wrapping_add(spec.offset);
            let offset = address.wrapping_sub(function.start);
            if offset >= function.size.max(1) {
                return Err(failure!("{} is only {} bytes long", function.text(), function.size));
            }
            if offset != 0 && spec.is_return {
                return Err(failure!("a return probe must be at the start of {}", function.text()));
            }
            let mut site = Site { address, scopes: Vec::new(), is_entry: offset == 0, is_inlined: false };
            if let Some(dwarf) = &self.dwarf {
                dwarf.find_scopes(&mut site);
            }
            sites.push(site);
        }
        Ok(sites)
    }

    pub fn variables(&self, spec: &Spec) -> Result<String> {
        let (dwarf, mut text) = (self.dwarf()?, String::new());
        for (function, site) in self.sites(spec)? {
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
