//! Sets up `bpf-prebuilt/augmenter.c`, which sends what the arguments of system calls point to.

use super::load::{attach, Loaded};
use super::object::Object;
use crate::arch::syscalls::{beyond, Pointee, Syscall, When, ADDRESS_BYTES, BUFFER_BYTES};
use crate::message::Result;
use crate::probe::split;
use crate::probe::tracefs::Tracefs;
use crate::sys::bpf::ProgramKind;
use crate::sys::perf::EventFd;

const CALLS: u32 = 512;
const SLOTS: usize = 3;
/// As a slot's length, it leaves the size to the slot's own limit.
const LONGEST: u8 = 15;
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
pub struct Rule {
    /// Each has an argument, the argument that holds its length, and the most bytes to read.
    slots: [[u8; 3]; SLOTS],
    list: u8,
    results: u8,
    address_length: u8,
    is_message: bool,
    block: u8,
    block_words: u8,
}

impl Rule {
    /// With nothing to read yet but the call's block of arguments, if it has one.
    pub fn of(call: &Syscall) -> Rule {
        let (block, block_words) = call.block().map_or((0, 0), |(register, words)| (register + 1, words));
        Rule { block: block as u8, block_words: block_words as u8, ..Rule::default() }
    }

    /// What does not fit is left out, and so stays a pointer.
    pub fn add(&mut self, register: usize, pointee: Pointee) {
        let argument = |register: usize| register as u8 + 1;
        let (own, length) = (argument(register), argument(beyond::LENGTH_BEFORE));
        let (slot, is_result) = match pointee {
            Pointee::StringArray => return self.list = own,
            Pointee::AddressLength => return self.address_length = own,
            Pointee::Path | Pointee::String => ([own, 0, 0], false),
            Pointee::Buffer { length } => ([own, argument(length), BUFFER_BYTES], false),
            Pointee::SocketAddress { length } => ([own, argument(length), ADDRESS_BYTES], false),
            Pointee::ReturnedAddress => ([own, length, ADDRESS_BYTES], true),
            Pointee::Message { is_received } => {
                (self.address_length, self.is_message) = (own, true);
                ([argument(beyond::MESSAGE_ADDRESS), length, ADDRESS_BYTES], is_received)
            }
            Pointee::Time(time) => {
                ([own, LONGEST, time.size()], matches!(time.when, When::Returned | When::Interrupted))
            }
        };
        if let Some(free) = self.slots.iter().position(|slot| slot[0] == 0) {
            self.slots[free] = slot;
            self.results |= u8::from(is_result) << free;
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

    /// `socket_call` tells one of the calls that `socketcall` stands for.
    pub fn set_rule(&self, number: u32, socket_call: Option<u32>, rule: &Rule) -> Result<()> {
        let &Rule { slots, list, results, address_length, is_message, block, block_words } = rule;
        let rest = [list, results, address_length, is_message.into(), block, block_words, 1];
        let key = socket_call.map_or(number, |call| CALLS + call);
        match number < CALLS {
            true => self.loaded.set("rules", key, &[slots.as_flattened(), &rest].concat()),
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
