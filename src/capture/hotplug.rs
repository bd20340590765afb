//! Opens the events of a whole CPU again when that comes online. They end for good when it goes offline.
//!
//! It has a thread of its own, because the main one may be busy with names or a slow link for seconds.

use super::procfs::{self, Stat};
use super::queue::Queue;
use super::{negotiate, snapshot};
use crate::arch::Writer;
use crate::event::attr::flag;
use crate::event::{Attr, Body};
use crate::message::{Cause, Result};
use crate::sys::perf::{Control, Kernel, Slot};
use crate::sys::{signals, Uevents, ENDIAN};
use crate::text::{find, parse_number, until_nul};
use std::ffi::CString;
use std::sync::{Arc, Mutex, PoisonError};

/// An event that is open on each of the CPUs.
pub struct CpuEvent {
    pub attr: Attr,
    pub filter: Option<CString>,
    /// Those that have its PMU; empty for all.
    #[cfg(feature = "pmu")]
    pub cpus: Vec<i32>,
    /// One that the recording knows it by; zero for a lone event.
    pub id: u64,
    #[cfg(feature = "bpf")]
    pub augmenter: Option<Arc<crate::bpf::augmenter::Augmenter>>,
}

/// A CPU, and if it came online, whether its events opened.
pub type Change = (i32, Option<Result<()>>);

pub struct Hotplug {
    pub kernel: &'static dyn Kernel,
    pub events: Vec<CpuEvent>,
    /// Online or not.
    pub cpus: Vec<i32>,
    pub queue: Queue,
    pub changes: Mutex<Vec<Change>>,
}

impl Hotplug {
    /// Without netlink it does nothing, and changes are found by looking.
    pub fn follow(self: Arc<Hotplug>) {
        let Ok(uevents) = Uevents::open() else { return };
        let _ = signals::spawn_thread(Box::new(move || {
            let mut buffer = [0; 64];
            while let Some(message) = uevents.receive(&mut buffer) {
                self.see(until_nul(message));
            }
        }));
    }

    pub fn see(&self, message: &[u8]) {
        const MIDDLE: &[u8] = b"line@/devices/system/cpu/cpu";
        let number = find(message, MIDDLE).and_then(|at| parse_number(&message[at + MIDDLE.len()..], 10));
        if let Some(cpu) = number.map(|cpu| cpu as i32).filter(|cpu| self.cpus.contains(cpu)) {
            let change = (cpu, message.starts_with(b"on").then(|| self.reopen(cpu)));
            self.changes.lock().unwrap_or_else(PoisonError::into_inner).push(change);
            signals::wake();
        }
    }

    pub fn take_changes(&self) -> Vec<Change> {
        std::mem::take(&mut self.changes.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn reopen(&self, cpu: i32) -> Result<()> {
        let mut fds = Vec::new();
        for event in &self.events {
            let attr = &event.attr;
            #[cfg(feature = "pmu")]
            let attr = &match event.cpus.is_empty() || event.cpus.contains(&cpu) {
                true => *attr,
                false => negotiate::stand_in(*attr),
            };
            let open = || {
                let fd = negotiate::attempt(self.kernel, attr, Slot { tid: -1, cpu }, 0)?;
                event
                    .filter
                    .as_ref()
                    .map_or(Ok(()), |filter| fd.control(&Control::Filter(filter)))
                    .map(|()| fd)
            };
            let fd = open().map_err(|error| failure!("cannot open its event: {}", Cause(&error)))?;
            #[cfg(feature = "bpf")]
            event.augmenter.as_ref().map_or(Ok(()), |augmenter| augmenter.set_output(cpu, &fd))?;
            fds.push((fd, event.id));
        }
        self.queue.replace_events(cpu, fds)?;
        if self.events[0].attr.has(flag::TRACKING) {
            self.describe_processes(cpu)?;
        }
        Ok(())
    }

    /// A program that was executed there before the events opened would go by its parent's names.
    fn describe_processes(&self, cpu: i32) -> Result<()> {
        let (mut records, trailer) = (Vec::new(), self.events[0].attr.trailer());
        let mut out = Writer::new(&mut records, ENDIAN);
        for pid in procfs::processes() {
            if Stat::read(pid, pid).is_some_and(|stat| stat.cpu == cpu) {
                snapshot::process(pid, true, &mut |body| {
                    match body {
                        Body::Comm { pid, tid, name, is_exec } => out.comm(pid, tid, name, is_exec, trailer),
                        Body::Mmap(map) => out.mmap(&map, trailer),
                        _ => {}
                    }
                    Ok(())
                })?;
            }
        }
        self.queue.insert(&records);
        Ok(())
    }
}
