//! `-e filter.o`: probes whose hits a BPF program keeps or drops.

use super::load::{attach, Loaded};
use super::object::Object;
use super::prologue;
use crate::event::tracepoint::Format;
use crate::files::open_elf;
use crate::message::Result;
use crate::probe::events::Temporary;
use crate::probe::{build, split, Definition, Target};
use crate::sys;
use crate::sys::bpf::ProgramKind;
use crate::sys::perf::EventFd;
use crate::text::Escaped;
use std::path::Path;

/// One place of a probe, with its program. Close every event on `format` before dropping this.
pub struct Filter {
    pub format: Format,
    /// Before the probe, which cannot be removed while this is open.
    _attachment: EventFd,
    _probe: Temporary,
}

impl Filter {
    /// Sets up each program of an object. `vmlinux` is for probes that name the kernel's variables.
    pub fn open(path: &Path, vmlinux: Option<&Path>) -> Result<Vec<Filter>> {
        let object = Object::parse(&Escaped::path(path).to_string(), &open_elf(path)?, sys::ENDIAN)?;
        Filter::install(object, vmlinux, &|_| Ok(()))
    }

    pub(super) fn install(
        object: Object,
        vmlinux: Option<&Path>,
        fill_maps: &dyn Fn(&Loaded) -> Result<()>,
    ) -> Result<Vec<Filter>> {
        // A kernel without BPF often lacks what resolving needs too, but that is not the cause.
        super::available()?;
        let loaded = Loaded::new(object)?;
        fill_maps(&loaded)?;
        let mut filters = Vec::new();
        for program in &loaded.object.programs {
            let in_section =
                |error| failure!("{}, section `{}`: {error}", loaded.object.name, program.section);
            // Each place keeps the arguments elsewhere, and so needs its own prologue and event.
            for place in resolve(&program.section, vmlinux).map_err(in_section)? {
                let code = prologue::wrap(&place, &loaded.linked(program)).map_err(in_section)?;
                let verified = loaded.load(program, ProgramKind::Kprobe, &code)?;
                let probe = Temporary::add(vec![place])?;
                let format = probe.format()?;
                filters.push(Filter { _attachment: attach(&verified, &format)?, format, _probe: probe });
            }
        }
        Ok(filters)
    }
}

/// A section's name is `[exec=FILE;|module=MODULE;]PROBE`, or a line of `eprof probe -D`.
pub fn resolve(section: &str, vmlinux: Option<&Path>) -> Result<Vec<Definition>> {
    if matches!(section.as_bytes(), [b'p' | b'r', b':', ..]) && split(section, b'#').is_some() {
        return Ok(vec![build::load(section)?]);
    }
    let (setting, probe) = split(section, b';').unwrap_or(("", section));
    let target = match split(setting, b'=') {
        Some(("exec", file)) => Target::file(file.as_ref(), None, &[]),
        Some(("module", module)) => Target::kernel(None, Some(module.as_ref()), &[]),
        _ if setting.is_empty() => Target::kernel(vmlinux, None, &[]),
        _ => Err(failure!("only exec=FILE or module=MODULE can come before `;`")),
    };
    target?.resolve_here(probe)
}
