//! Finds the places that a probe's point means, or says why there is none.

use super::dwarf::Site;
use super::image::Symbol;
use super::name::{is_mangled, split_copy, Fit, Name};
use super::resolve::{ambiguous, is_fragment, needs_debug_information, Names, Offers, Resolver};
use super::spec::Spec;
use super::{isa, safety};
use crate::message::{Error, Result};
use crate::text::escape;
use std::fmt::Write;

/// Each with the function whose code holds it.
type Sites<'a> = Vec<(Symbol<'a>, Site)>;

impl<'a> Resolver<'a> {
    /// At least one, each at its own address.
    pub fn sites(&self, spec: &Spec) -> Result<Sites<'a>> {
        let mut found = if spec.function.is_empty() { Vec::new() } else { self.entries(spec)? };
        if let Some(line) = spec.line {
            let (dwarf, entries) = (self.dwarf()?, std::mem::take(&mut found));
            let sites = match spec.function {
                "" => dwarf.line_sites(spec.file.as_bytes(), line, &|_| true),
                _ => dwarf.sites_below(&entries.into_iter().map(|entry| entry.1).collect::<Vec<_>>(), line),
            };
            // Code that the linker dropped keeps its debug information, but has no symbol.
            for mut site in sites {
                let Some(function) = self.image.function_at(site.address) else { continue };
                if let Some(hazards) = isa::hazards(self.image.elf.arch).filter(|_| !site.is_entry) {
                    site.address = (hazards.line_start)(self.image, &function, site.address);
                }
                found.push((function, site));
            }
            if found.is_empty() {
                let file = if spec.function.is_empty() { spec.file } else { spec.function };
                return Err(match dwarf.unread.first() {
                    Some((_, error)) => failure!("cannot find {file}:{line} in {}: {error}", self.image.name),
                    None => failure!("{} has no code for {file}:{line}; try a line nearby", self.image.name),
                });
            }
        }
        let (mut sites, mut skipped_inlined) = (Sites::new(), false);
        for (function, site) in found {
            if site.is_entry && site.is_inlined && spec.is_return {
                skipped_inlined = true;
            } else if !sites.iter().any(|(_, other)| other.address == site.address) {
                sites.push((function, site));
            }
        }
        if sites.is_empty() {
            return Err(failure!("{} is always inlined, so it never returns", spec.function));
        }
        if skipped_inlined {
            note!("{} is also inlined, and those copies have no return to probe", spec.function)
        }
        Ok(sites)
    }

    /// Of the functions that fit the name best: at least one entry, or the spec's offset from it.
    fn entries(&self, spec: &Spec) -> Result<Sites<'a>> {
        let (image, name) = (self.image, Name::new(spec.function));
        // After `@` comes a source file, or else a symbol's version.
        let version = if spec.file.is_empty() { None } else { image.versioned(&name, spec.file) };
        let (at, file) = if version.is_some() { (version, "") } else { (spec.at, spec.file) };
        let is_in_file = |site: &Site| {
            file.is_empty() || self.dwarf.as_ref().is_some_and(|dwarf| dwarf.is_declared_in(site, file))
        };
        let (mut best, mut found) = self.symbol_sites(spec, &name, at)?;
        found.retain(|(_, site)| is_in_file(site));
        if found.is_empty() {
            best = Fit::No;
        }
        if self.is_kernel && found.len() > 1 && file.is_empty() {
            let mut candidates = String::new();
            found.iter().for_each(|(function, _)| _ = write!(candidates, "\n  {:#x}", function.start));
            return Err(ambiguous(spec, &candidates));
        }
        let mut names = Names::default();
        found.iter().for_each(|(function, _)| names.add(&function.text()));

        // Registers and offsets mean something only in the function as its symbol has it.
        let is_exact = spec.offset != 0
            || spec.address().or(at).is_some()
            || spec.line.is_none() && spec.arguments.iter().any(|wanted| wanted.variable.is_empty());
        if let Some(dwarf) = self.dwarf.as_ref().filter(|_| !is_exact) {
            let mut known = Vec::new();
            for (function, site) in &found {
                // Neither an alias nor a copy stands for the whole function.
                let is_own =
                    is_mangled(function.name) || dwarf.function_name(site) == Some(escape(function.name));
                known.extend((is_own && split_copy(function.name).1.is_empty()).then(|| site.clone()));
            }
            for (fit, site) in dwarf.function_sites(&name, &known, best) {
                let function = image.function_at(site.address).filter(|_| fit >= best && is_in_file(&site));
                let is_entered = |function: &Symbol| {
                    site.is_inlined || site.address == function.start && !is_fragment(function.name)
                };
                let Some(function) = function.filter(is_entered) else { continue };
                if std::mem::replace(&mut best, fit) < fit {
                    (found, names) = Default::default();
                }
                if !found.iter().any(|(_, other)| dwarf.is_same_function(other, &site)) {
                    dwarf.spelling_at(&site).inspect(|spelling| names.add(&spelling.full));
                }
                found.push((function, site));
            }
            if let Some((_, error)) = dwarf.unread.first().filter(|_| !needs_debug_information(spec)) {
                note_once!("copies that are inlined in {} may be missed: {error}", image.name);
            }
        }

        match image.import(&name, best) {
            Some((fit, library)) if fit > best => {
                return Err(failure!("{} takes {} from {library}", image.name, spec.function))
            }
            Some((_, library)) => note!("other calls of {} go to {library}", spec.function),
            None if found.is_empty() => return Err(self.absence(spec, &name)),
            None => {}
        }
        if names.count > 1 {
            note!(
                "{} functions fit {}; to probe only one, write it so:{}",
                names.count,
                spec.function,
                names.text()
            );
        }
        Ok(found)
    }

    fn absence(&self, spec: &Spec, name: &Name) -> Error {
        let (image, mut offers) = (self.image, Offers::default());
        if let (true, Err(error)) = (needs_debug_information(spec), self.dwarf()) {
            if !spec.file.is_empty() || !image.elf.has_symtab() {
                return error;
            }
        }
        image
            .symbols(&|symbol| symbol.is_function())
            .iter()
            .for_each(|symbol| offers.consider(name, symbol.name));
        let cause = match &self.dwarf {
            _ if !image.elf.has_symtab() => {
                "it is stripped, so use -D on the PC with the unstripped file, and --load on the board; "
            }
            None => "it may be inlined, which only a build with -g tells; ",
            Some(dwarf) => match dwarf.unread.first() {
                Some((_, error)) => &format!("it may be inlined, but {error}; "),
                None if spec.offset != 0
                    || spec.arguments.iter().any(|wanted| wanted.variable.is_empty()) =>
                {
                    "if it is inlined, probe it without offsets and registers; "
                }
                None => "",
            },
        };
        offers.refusal(&image.name, spec, cause)
    }

    /// Those of the symbols that fit best, and how well that is.
    fn symbol_sites(&self, spec: &Spec, name: &Name, at: Option<u64>) -> Result<(Fit, Sites<'a>)> {
        let (mut best, mut functions) = (Fit::Tail, Vec::<Symbol>::new());
        match spec.address() {
            Some(address) => functions.extend(self.image.function_at(address)),
            None => {
                let is_there =
                    |symbol: &Symbol| symbol.is_function() && at.is_none_or(|at| at == symbol.start);
                for symbol in self.image.symbols(&is_there) {
                    let fit = name.fit_of_symbol(symbol.name);
                    if fit > best {
                        (best, functions) = (fit, Vec::new());
                    }
                    if fit == best && !functions.iter().any(|alias| alias.start == symbol.start) {
                        functions.push(symbol);
                    }
                }
            }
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
            // A cold piece is reached by a jump, in the middle of its function.
            let is_jumped_to = crate::text::find(split_copy(function.name).1, b".cold").is_some();
            if is_jumped_to && spec.is_return {
                return Err(failure!(
                    "{} is jumped to, not called: probe the return of its function",
                    function.text()
                ));
            }
            let mut site = Site {
                address,
                padding: 0,
                scopes: Vec::new(),
                is_entry: offset == 0 && !is_jumped_to,
                is_inlined: false,
            };
            if let Some(dwarf) = &self.dwarf {
                dwarf.find_scopes(&mut site, function.start.saturating_add(function.size).max(1));
            }
            sites.push((function, site));
        }
        Ok((best, sites))
    }
}
