//! Sets up `bpf-prebuilt/augmenter.c`, which sends what the arguments of system calls point to.

use super::load::{attach, Loaded};
use super::object::Object;
use crate::arch::syscalls::Pointee;
use crate::message::Result;
use crate::probe::split;
use crate::probe::tracefs::Tracefs;
use crate::sys::bpf::ProgramKind;
use crate::sys::perf::EventFd;

const CALLS: u32 = 512;
const SLOTS: usize = 3;
/// As much of a buffer as strace shows, and the size of `struct sockaddr_storage`.
const BUFFER_BYTES: u8 = 32;
const ADDRESS_BYTES: u8 = 128;
/// The key, and the values, in the map `threads`.
const EVERYONE: u32 = 0;
const ALONE: u32 = 1;
const INHERITS: u32 = 2;

/// Where the programs expect the fields of their tracepoints.
const FIELD_OFFSETS: [(&str, &str, usize); 4] = [
    ("sys_enter", "args", 8 + size_of::<usize>()),
    ("sys_exit", "ret", 8 + size_of::<usize>()),
    ("task_newtask", "pid", 8),
    ("sched_process_exec", "old_pid", 16),
];

/// A `struct rule`: what to read for one call.
#[derive(Default, PartialEq)]
pub struct Rule([u8; 3 * SLOTS + 3]);

impl Rule {
    /// What does not fit is left out, and so stays a pointer.
    pub fn add(&mut self, register: usize, pointee: Pointee) {
        let argument = register as u8 + 1;
        let (slots, list) = self.0.split_at_mut(3 * SLOTS);
        let slot = match pointee {
            Pointee::StringArray => return list[0] = argument,
            Pointee::Path | Pointee::String => [argument, 0, 0],
            Pointee::Buffer { length } => [argument, length as u8 + 1, BUFFER_BYTES],
            Pointee::SocketAddress { length } => [argument, length as u8 + 1, ADDRESS_BYTES],
        };
        if let Some(free) = slots.chunks_exact_mut(3).find(|slot| slot[0] == 0) {
            free.copy_from_slice(&slot);
        }
    }
}

/// It runs until it is dropped, but sends nothing before it has rules, threads and outputs.
pub struct Augmenter {
    loaded: Loaded,
    _attachments: Vec<EventFd>,
}

impl Augmenter {
    pub fn load(tracefs: &Tracefs, highest_cpu: i32) -> Result<Augmenter> {
        super::available()?;
        let mut object = Object::from_bytes("augmenter.o", prebuilt!("augmenter.o"))?;
        for output in object.maps.iter_mut().filter(|map| map.name == "output") {
            output.shape.entries = highest_cpu as u32 + 1;
        }
        let (loaded, mut attachments) = (Loaded::new(object)?, Vec::new());
        for program in &loaded.object.programs {
            let (system, name) = split(&program.section, b':').unwrap_or_default();
            let format = tracefs.format(system, name)?;
            for (tracepoint, field, offset) in FIELD_OFFSETS {
                if tracepoint == name && format.field(field).map(|field| field.offset) != Some(offset) {
                    return Err(failure!(
                        "this kernel's {name} is not laid out as eprof's BPF program expects"
                    ));
                }
            }
            let verified = loaded.load(program, ProgramKind::Tracepoint, &loaded.linked(program))?;
            attachments.push(attach(&verified, &format)?);
        }
        Ok(Augmenter { loaded, _attachments: attachments })
    }

    pub fn set_rule(&self, number: u32, rule: &Rule) -> Result<()> {
        match number < CALLS {
            true => self.loaded.set("rules", number, &rule.0),
            false => Ok(()),
        }
    }

    /// `event` is a `bpf-output` event for the whole of that CPU.
    pub fn set_output(&self, cpu: i32, event: &EventFd) -> Result<()> {
        self.loaded.set("output", cpu as u32, &event.fd.to_ne_bytes())
    }

    /// With `inherits`, what the thread starts is watched too.
    pub fn watch(&self, tid: i32, inherits: bool) -> Result<()> {
        self.loaded.set("threads", tid as u32, &if inherits { INHERITS } else { ALONE }.to_ne_bytes())
    }

    /// Every process but this one.
    pub fn watch_all(&self) -> Result<()> {
        self.loaded.set("threads", EVERYONE, &std::process::id().to_ne_bytes())
    }
}
