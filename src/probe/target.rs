//! What is probed: a program or library, the kernel or a module. It names the places that `resolve` finds.

use super::definition::{is_name_byte, Definition, Point};
use super::dwarf::Sections;
use super::image::{Image, Symbol};
use super::resolve::{self, Resolver};
use super::spec::{checked_words, Spec};
use super::{build, safety};
use crate::arch::pt_regs::PtRegs;
use crate::arch::Abi;
use crate::files::for_each_line;
use crate::message::{Cause, Result};
use crate::symbols::kallsyms::Line;
use crate::sys;
use crate::text::{base_name, escape, Escaped};
use object::elf;
use std::fmt::Write;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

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

/// The start of `text`, as far as it can be part of an event's name.
fn name_part(text: &[u8]) -> String {
    escape(&text[..text.iter().take_while(|&&byte| is_name_byte(byte)).count()])
}

impl Target {
    /// A program or library. `target_path` is its path on the machine that will load the probe.
    pub fn file(file: &Path, target_path: Option<&Path>) -> Result<Target> {
        let image = Image::open(file)?;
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
                "the kernel cannot take the path `{}`: it must be absolute, without spaces or `#`",
                Escaped::path(&path)
            ));
        };
        let group =
            format!("probe_{}", name_part(base_name(target_path.unwrap_or(file).as_os_str().as_bytes())));
        Ok(Target {
            regs: regs_of(image.elf.arch)?,
            image: Some(image),
            path: text.into(),
            module: String::new(),
            group,
        })
    }

    /// `module` is a `.ko` file, or the name of a loaded module. Without a file there are no variables.
    pub fn kernel(vmlinux: Option<&Path>, module: Option<&Path>) -> Result<Target> {
        let module_name = module.map_or(&b""[..], |module| module.as_os_str().as_bytes());
        let is_file = module_name.ends_with(b".ko") || module_name.contains(&b'/');
        let image = if module.is_some() { module.filter(|_| is_file) } else { vmlinux };
        let image = image.map(Image::open).transpose()?;
        let mut name = module_name.to_vec();
        if let Some(image) = image.as_ref().filter(|_| is_file) {
            let info = image.elf.data_of(".modinfo").unwrap_or_default();
            let stated = info.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(b"name="));
            name = stated.ok_or_else(|| failure!("{} is not a kernel module", image.name))?.to_vec();
        }
        name.iter_mut().filter(|byte| **byte == b'-').for_each(|byte| *byte = b'_');
        let regs = regs_of(image.as_ref().map_or(sys::ARCH, |image| image.elf.arch))?;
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
        let definitions = self.resolve(spec)?;
        if let (Some(image), Some(first)) = (&self.image, definitions.first()) {
            if image.elf.arch.isa() != sys::ARCH.isa() {
                return Err(failure!(
                    "{} is for {}: use -D here and --load on the board",
                    image.name,
                    image.elf.arch.name()
                ));
            }
            build::check(&first.point, &self.build()?)?;
        }
        Ok(definitions)
    }

    /// One definition for each place, at least one. All have the same name and argument types.
    pub fn resolve(&self, spec: &str) -> Result<Vec<Definition>> {
        let spec = Spec::parse(spec)?;
        let define = |function: &str, point, arguments| {
            let (stem, suffix) =
                (name_part(function.as_bytes()), if spec.is_return { "__return" } else { "" });
            let event = match (spec.event, spec.address(), spec.line) {
                (Some(event), ..) => event.into(),
                (_, Some(address), _) => format!("abs_{address:x}{suffix}"),
                (_, _, Some(line)) if !spec.function.is_empty() => format!("{stem}_L{line}"),
                _ => format!("{stem}{suffix}"),
            };
            let group = spec.group.unwrap_or(&self.group).into();
            Definition { group, event, is_return: spec.is_return, point, arguments, regs: self.regs }
        };
        let Some(image) = &self.image else {
            let arguments = resolve::without_debug_information(&spec, self.regs)?;
            return Ok(vec![define(spec.function, self.running_point(&spec)?, arguments)]);
        };
        let sections = Sections::read(image);
        let resolver = Resolver::new(image, &sections, self.regs, self.path.is_empty());
        let places = resolver.places(&spec)?;
        let function =
            if spec.function.is_empty() { places[0].source_function.clone() } else { spec.function.into() };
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
            definitions.push(define(&function, point, place.arguments));
        }
        Ok(definitions)
    }

    /// Counts from a symbol, which holds wherever the kernel or module is loaded.
    fn kernel_point(&self, image: &Image, function: &Symbol, address: u64) -> Result<Point> {
        let mut from = *function;
        if image.symbols(&|other| other.name == function.name).len() > 1 {
            let start = image.symbols(&|s| s.name == b"_stext" && s.start <= address).pop();
            from = start
                .ok_or_else(|| failure!("{} has several functions called {}", image.name, function.text()))?;
        }
        let symbol = from.text();
        checked_words(&symbol)?;
        Ok(Point::Kernel { module: self.module.clone(), symbol, offset: address - from.start })
    }

    fn each_running_function(&self, each: &mut dyn FnMut(&Line)) -> Result<()> {
        let mut visit = |line: &[u8]| {
            let is_ours = |line: &Line| self.module.is_empty() || line.module == self.module.as_bytes();
            if let Some(line) = Line::parse(line).filter(|line| line.is_code() && is_ours(line)) {
                each(&line);
            }
            true
        };
        File::open("/proc/kallsyms").and_then(|mut file| for_each_line(&mut file, &mut visit)).map_err(
            |error| {
                failure!(
                    "cannot read /proc/kallsyms: {}; probes need CONFIG_KALLSYMS and {}",
                    Cause(&error),
                    super::dialect::option_name("CONFIG_KPROBE_EVENTS", sys::machine::version())
                )
            },
        )
    }

    fn running_point(&self, spec: &Spec) -> Result<Point> {
        if let Some(address) = spec.address() {
            let symbol = format!("{:#x}", address.wrapping_add(spec.offset));
            return Ok(Point::Kernel { module: String::new(), symbol, offset: 0 });
        }
        let (mut count, mut candidates, mut variants, mut module) =
            (0, String::new(), String::new(), String::new());
        let mut start = 0;
        self.each_running_function(&mut |line| {
            if line.name == spec.function.as_bytes() {
                (count, start) = (count + 1, line.address);
                module = escape(line.module);
                let _ = write!(candidates, "\n  {:#x} {module}", line.address);
            }
            resolve::offer_variant(spec.function, line.name, &mut variants);
        })?;
        if count == 1 && spec.offset != 0 {
            let mut size = u64::MAX;
            self.each_running_function(&mut |line| {
                size = size.min(line.address.wrapping_sub(start).wrapping_sub(1))
            })?;
            if spec.offset > size {
                return Err(failure!("{} is only {} bytes long", spec.function, size + 1));
            }
        }
        match count {
            0 if self.module.is_empty() => Err(resolve::no_function("the kernel", spec, &variants)),
            0 => {
                Err(resolve::no_function(&format!("the module {}, if loaded,", self.module), spec, &variants))
            }
            1 => Ok(Point::Kernel { module, symbol: spec.function.into(), offset: spec.offset }),
            _ => Err(resolve::ambiguous(spec, &candidates)),
        }
    }

    /// The names of the functions, sorted.
    pub fn functions(&self) -> Result<Vec<Vec<u8>>> {
        let mut names: Vec<Vec<u8>> = Vec::new();
        match &self.image {
            Some(image) => names.extend(image.symbols(&|s| s.is_function()).iter().map(|s| s.name.to_vec())),
            None => self.each_running_function(&mut |line| names.push(line.name.to_vec()))?,
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// For each place of a point, the variables that a probe can fetch there.
    pub fn variables(&self, point: &str) -> Result<String> {
        let image = self.image.as_ref().ok_or_else(resolve::needs_vmlinux)?;
        Resolver::new(image, &Sections::read(image), self.regs, self.path.is_empty())
            .variables(&Spec::parse(point)?)
    }
}
