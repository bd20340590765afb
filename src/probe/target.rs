//! What is probed: a program or library, the kernel or a module. It names the places that `resolve` finds.

use super::definition::{is_name_byte, Definition, Point};
use super::dwarf::Sections;
use super::image::{Image, Symbol};
use super::kernel::{self, Closed};
use super::listing::Listing;
use super::name::{event_name, event_stem, is_sibling};
use super::resolve::{self, Resolver};
use super::spec::{checked_words, Spec};
use super::{build, safety};
use crate::arch::pt_regs::PtRegs;
use crate::arch::Abi;
use crate::message::{Cause, Result};
use crate::sys;
use crate::text::{base_name, escape, Escaped};
use object::elf;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub struct Target {
    /// `None` for the running kernel, known only through kallsyms.
    image: Option<Image>,
    /// Where the kernel will find a program or library. Empty for the kernel and modules.
    path: String,
    module: String,
    group: String,
    regs: &'static PtRegs,
}

pub(super) fn regs_of(abi: Abi) -> Result<&'static PtRegs> {
    PtRegs::of(abi).ok_or_else(|| failure!("eprof cannot probe code for this architecture ({})", abi.name()))
}

/// The running kernel's, whose names for registers a probe must use. It may be wider than eprof's own.
pub fn kernel_abi() -> Abi {
    let stated = Abi::from_uname(&sys::machine::names().arch, sys::ENDIAN);
    if PtRegs::of(stated).is_some() {
        stated
    } else {
        sys::ARCH
    }
}

/// Refuses a file that the running kernel cannot probe.
pub fn check_machine(name: &str, file: Abi, kernel: Abi) -> Result<()> {
    let (arch, own) = (file.name(), kernel.name());
    match kernel.runs(file) {
        _ if file.isa() == kernel.isa() => Ok(()),
        true => Err(failure!(
            "{name} is for {arch}, and a kernel for {own} cannot probe such code: build it for {own}, or boot a \
             kernel for {arch}"
        )),
        false => Err(failure!(
            "{name} is for {arch}, and this machine runs {own}: to probe it on a machine that runs it, use -D \
             here and --load there"
        )),
    }
}

/// The start of `text`, as far as it can be part of an event's name.
fn name_part(text: &[u8]) -> String {
    escape(&text[..text.iter().take_while(|&&byte| is_name_byte(byte)).count()])
}

impl Target {
    /// A program or library. `target_path` is its path on the machine that will load the probe.
    pub fn file(file: &Path, target_path: Option<&Path>, sysroots: &[PathBuf]) -> Result<Target> {
        let image = Image::open(file, sysroots)?;
        if image.elf.section(".modinfo").is_some() && image.elf.kind == elf::ET_REL {
            return Err(failure!("{} is a kernel module: give it to -m", image.name));
        }
        if image.elf.kind == elf::ET_REL || !image.elf.has_code() {
            return Err(failure!("{} is no program or library: name the unstripped file itself", image.name));
        }
        let path = match target_path {
            Some(path) => path.to_owned(),
            None => file.canonicalize().map_err(|error| failure!("{}: {}", image.name, Cause(&error)))?,
        };
        let Some(text) =
            path.to_str().filter(|text| path.is_absolute() && checked_words(text) == Ok(vec![text]))
        else {
            return Err(failure!(
                "the kernel cannot take the path `{}`: it must be absolute, without spaces or `#`; a hard \
                 link under such a path will do",
                Escaped::path(&path)
            ));
        };
        let group =
            format!("probe_{}", name_part(base_name(target_path.unwrap_or(file).as_os_str().as_bytes())));
        let group = event_name(&group, "");
        Ok(Target {
            regs: regs_of(image.elf.arch)?,
            image: Some(image),
            path: text.into(),
            module: String::new(),
            group,
        })
    }

    /// `module` is a `.ko` file, or the name of a loaded module. Without a file there are no variables.
    pub fn kernel(vmlinux: Option<&Path>, module: Option<&Path>, sysroots: &[PathBuf]) -> Result<Target> {
        let module_name = module.map_or(&b""[..], |module| module.as_os_str().as_bytes());
        let is_file = module_name.ends_with(b".ko")
            || module_name.contains(&b'/')
            || crate::files::split_compressed_module(module_name).is_some();
        let image = if module.is_some() { module.filter(|_| is_file) } else { vmlinux };
        let image = image.map(|path| Image::open(path, sysroots)).transpose()?;
        let mut name = module_name.to_vec();
        if let Some(image) = image.as_ref().filter(|_| is_file) {
            // `struct module` starts with a state and two links. `.modinfo` has no name on old kernels.
            let this = image.elf.data_of(".gnu.linkonce.this_module").unwrap_or_default();
            let stated = this.get(3 * image.elf.arch.word_size()..).map(crate::text::until_nul);
            let info = image.elf.data_of(".modinfo").unwrap_or_default();
            let stated =
                info.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(b"name=")).or(stated);
            name = stated.ok_or_else(|| failure!("{} is not a kernel module", image.name))?.to_vec();
        }
        name.iter_mut().filter(|byte| **byte == b'-').for_each(|byte| *byte = b'_');
        let regs = regs_of(image.as_ref().map_or_else(kernel_abi, |image| image.elf.arch))?;
        Ok(Target { image, path: String::new(), module: name_part(&name), group: "probe".into(), regs })
    }

    /// What [`build::check`] expects.
    pub fn build(&self) -> Result<String> {
        match &self.image {
            Some(image) => Ok(build::identity(&image.elf)),
            None => build::running(&self.module),
        }
    }

    /// Like [`Target::resolve`], for use on this machine: a file of another build is refused.
    pub fn resolve_here(&self, spec: &str) -> Result<Vec<Definition>> {
        self.image
            .as_ref()
            .map_or(Ok(()), |image| check_machine(&image.name, image.elf.arch, kernel_abi()))?;
        let definitions = self.resolve(spec)?;
        if let Some(first) = definitions.first().filter(|_| self.image.is_some()) {
            build::check(&first.point, &self.build()?)?;
        }
        Ok(definitions)
    }

    /// One definition for each place, at least one. All have the same name and argument types.
    pub fn resolve(&self, spec: &str) -> Result<Vec<Definition>> {
        let spec = Spec::parse(spec)?;
        let define = |function: &str, has_siblings: bool, point, arguments| {
            let plain = name_part(function.as_bytes());
            // A lone copy, such as `f.isra.0`, stands for its function.
            let is_plain = function[plain.len()..].bytes().all(|byte| byte == b'.' || is_name_byte(byte));
            let keeps_plain = is_plain && !has_siblings || spec.function.is_empty() && plain != "operator";
            let mut stem = match plain.bytes().next() {
                Some(first) if keeps_plain && !first.is_ascii_digit() => plain,
                _ => event_stem(function),
            };
            if let Some(address) = spec.at {
                stem = format!("{stem}_{address:x}");
            }
            let suffix = if spec.is_return { "__return" } else { "" };
            let event = match (spec.event, spec.address(), spec.line) {
                (Some(event), ..) => event.into(),
                (_, Some(address), _) => format!("abs_{address:x}{suffix}"),
                (_, _, Some(line)) if !spec.function.is_empty() => event_name(&stem, &format!("_L{line}")),
                _ => event_name(&stem, suffix),
            };
            let group = spec.group.unwrap_or(&self.group).into();
            Definition { group, event, is_return: spec.is_return, point, arguments, regs: self.regs }
        };
        let Some(image) = &self.image else {
            let arguments = resolve::without_debug_information(&spec, self.regs)?;
            let (point, has_siblings) = kernel::running_point(&self.module, &spec)?;
            return Ok(vec![define(spec.function, has_siblings, point, arguments)]);
        };
        let sections = Sections::read(image);
        let resolver = Resolver::new(image, &sections, self.regs, self.path.is_empty());
        let places = resolver.places(&spec)?;
        let function =
            if spec.function.is_empty() { places[0].source_function.clone() } else { spec.function.into() };
        let has_siblings = !image.symbols(&|s| s.is_function() && is_sibling(&function, s.name)).is_empty();
        let mut definitions = Vec::new();
        for place in places {
            let point = if self.path.is_empty() {
                self.kernel_point(image, &place.function, place.address)?
            } else {
                safety::check_point(image, resolver.dwarf.as_ref(), &place.function, place.address)?;
                if spec.is_return {
                    safety::check_return(image, &place.function)?;
                }
                let offset = image.elf.offset_of(place.address);
                let offset = offset.ok_or_else(|| failure!("{function} lies outside {}", image.name))?;
                Point::File { path: self.path.clone(), offset }
            };
            definitions.push(define(&function, has_siblings, point, place.arguments));
        }
        Ok(definitions)
    }

    /// Counts from a symbol, which holds wherever the kernel or module is loaded.
    fn kernel_point(&self, image: &Image, function: &Symbol, address: u64) -> Result<Point> {
        let is_unique = |symbol: &&Symbol| image.symbols(&|other| other.name == symbol.name).len() == 1;
        let mut starts = image.symbols(&|s| s.name == b"_stext" && s.start <= address);
        if image.elf.kind == elf::ET_REL {
            // The sections of a module move apart.
            starts =
                image.symbols(&|s| s.is_function() && s.section == function.section && s.start <= address);
        }
        let from = [function].into_iter().chain(&starts).find(is_unique);
        let from =
            from.ok_or_else(|| failure!("{} has several functions called {}", image.name, function.text()))?;
        let symbol = escape(from.name);
        checked_words(&symbol)?;
        Ok(Point::Kernel { module: self.module.clone(), symbol, offset: address - from.start })
    }

    /// A line for each function that can be probed, sorted.
    pub fn functions(&self, mut listing: Listing) -> Result<String> {
        let is_kernel = self.path.is_empty();
        if let Some(image) = &self.image {
            let (symbols, mut closed) = (image.symbols(&|_| true), Closed::default());
            symbols.iter().for_each(|symbol| closed.notice(symbol.name, symbol.start));
            for function in symbols.iter().filter(|symbol| symbol.is_function()) {
                listing.add(function.name, is_kernel.then_some(function.start), &|| match is_kernel {
                    true => !closed.holds(function.name, function.start),
                    false => !safety::refuses_entry(image, function),
                });
            }
        } else {
            let mut closed = Closed::of_running();
            kernel::each_function("", &mut |line| closed.notice(line.name, line.address))?;
            kernel::each_function(&self.module, &mut |line| {
                if kernel::is_function(line) {
                    listing.add(line.name, Some(line.address), &|| !closed.holds(line.name, line.address));
                }
            })?;
        }
        let (text, left_out) = listing.finish();
        if left_out != 0 {
            let why = if is_kernel { "the kernel refuses or has freed them" } else { "--add says why" };
            note!("functions that cannot be probed are left out ({left_out}): {why}; --all lists them");
        }
        Ok(text)
    }

    /// For each place of a point, the variables that a probe can fetch there.
    pub fn variables(&self, point: &str) -> Result<String> {
        let image = self.image.as_ref().ok_or_else(resolve::needs_vmlinux)?;
        Resolver::new(image, &Sections::read(image), self.regs, self.path.is_empty())
            .variables(&Spec::parse(point)?)
    }
}
