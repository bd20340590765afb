//! Hands maps and programs to the kernel, and attaches programs to tracepoints.

use super::code::{op, Code, READ_KERNEL};
use super::object::{Object, Program};
use super::refusal::Environment;
use crate::event::attr::{flag, kind};
use crate::event::tracepoint::Format;
use crate::event::Attr;
use crate::message::{verbosity, Cause, Error, Result};
use crate::sys::bpf::{self, Map, ProgramKind, Refusal};
use crate::sys::perf::{Control, EventFd, Linux, Slot, CLOSE_ON_EXEC};
use crate::sys::{machine, process, ENDIAN};
use crate::text::{lines, until_nul, Escaped};
use std::ffi::CStr;
use std::os::fd::{AsRawFd, OwnedFd};

/// Levels of the verifier's log: its verdict and totals, or every step.
const LOG_VERDICT: u32 = 4;
const LOG_STEPS: u32 = 1;
const SHORT_LOG: usize = 256 << 10;
/// The most that Linux 5.1 takes. Pages that the verifier does not fill cost nothing.
const LONG_LOG: usize = (16 << 20) - 1;

pub(super) fn explain(what: &str, refusal: &Refusal, log: Option<&[u8]>) -> Error {
    Environment { is_root: process::user_id() == 0, release: &machine::names().release }
        .explain(what, refusal, log)
}

pub fn is_supported() -> bool {
    crate::sys::ARCH.facts().tracing.is_some_and(|tracing| tracing.has_bpf)
}

/// Whether this kernel lets us load tracing programs; if not, why.
pub fn available() -> Result<()> {
    if !is_supported() {
        return Err(failure!(
            "eprof has no BPF on {}; --filter and probes work without it",
            crate::sys::ARCH.name()
        ));
    }
    let kernel = crate::probe::kernel_abi();
    if kernel != crate::sys::ARCH {
        return Err(failure!(
            "BPF reads the kernel's registers, so it needs the eprof for {}",
            kernel.name()
        ));
    }
    let mut code = Code::new(ENDIAN);
    code.with_value(op::MOVE, 3, 0);
    code.read(READ_KERNEL, 1);
    code.with_value(op::EXIT, 0, 0);
    load("a BPF program", ProgramKind::Tracepoint, &code, bpf::LICENSE).map(drop)
}

fn load(what: &str, kind: ProgramKind, code: &Code, license: &CStr) -> Result<OwnedFd> {
    let mut log = vec![0; SHORT_LOG];
    let refusal = match bpf::load(kind, &code.bytes, license, LOG_VERDICT, &mut log) {
        Ok(program) => {
            verbose!("{what}: {}", Escaped(lines(until_nul(&log).trim_ascii()).last().unwrap_or_default()));
            return Ok(program);
        }
        Err(refusal) => refusal,
    };
    // Only the first answer is the cause: a log that overflows turns any into ENOSPC. Writing down
    // a million steps takes a small board long, so that is done only on request.
    if log[0] != 0 && (verbosity() > 0 || refusal.error.raw_os_error() != Some(libc::E2BIG)) {
        let mut steps = vec![0; if verbosity() > 0 { LONG_LOG } else { SHORT_LOG }];
        let _ = bpf::load(kind, &code.bytes, license, LOG_STEPS, &mut steps);
        let text = until_nul(&steps);
        if verbosity() > 0 {
            lines(text.trim_ascii()).for_each(|line| verbose!("{}", Escaped(line)));
        }
        // Before Linux 6.4 it is the end that overflows.
        if text.len() + 1 < steps.len() {
            log = steps;
        } else {
            verbose!("the verifier's log was cut at 16 MiB");
        }
    }
    Err(explain(what, &refusal, Some(until_nul(&log))))
}

/// An object whose maps exist.
pub(super) struct Loaded {
    pub object: Object,
    /// In the order of the object's.
    maps: Vec<Map>,
}

impl Loaded {
    pub fn new(object: Object) -> Result<Loaded> {
        let mut maps = Vec::new();
        for map in &object.maps {
            let refused =
                |refusal| explain(&format!("map `{}` of {}", map.name, object.name), &refusal, None);
            maps.push(Map::create(map.shape).map_err(refused)?);
        }
        Ok(Loaded { object, maps })
    }

    pub fn set(&self, map: &str, key: u32, value: &[u8]) -> Result<()> {
        let what = || format!("map `{map}` of {}", self.object.name);
        let index = self.object.maps.iter().position(|known| known.name == map);
        let index = index.ok_or_else(|| failure!("there is no {}", what()))?;
        self.maps[index].set(key, value).map_err(|refusal| explain(&what(), &refusal, None))
    }

    /// A program's code, with these maps in it.
    pub fn linked(&self, program: &Program) -> Code {
        let mut code = program.code.clone();
        for &(instruction, map) in &program.map_uses {
            code.refer_to_map(instruction, self.maps[map].fd());
        }
        code
    }

    pub fn load(&self, program: &Program, kind: ProgramKind, code: &Code) -> Result<OwnedFd> {
        load(&format!("program `{}` of {}", program.name, self.object.name), kind, code, &self.object.license)
    }
}

/// The program runs at each hit, whichever event counts it, until the result is dropped. The kernel keeps
/// programs by tracepoint, so one idle event of our own does for every thread and CPU.
pub(super) fn attach(program: &OwnedFd, tracepoint: &Format) -> Result<EventFd> {
    let attr =
        Attr { kind: kind::TRACEPOINT, config: tracepoint.id, flags: flag::DISABLED, ..Attr::default() };
    EventFd::open(&Linux, &attr.encode(ENDIAN), Slot { tid: 0, cpu: -1 }, CLOSE_ON_EXEC)
        .and_then(|event| event.control(&Control::Program(program.as_raw_fd())).map(|()| event))
        .map_err(|error| {
            failure!("cannot attach a BPF program to {}: {}", tracepoint.full_name(), Cause(&error))
        })
}
