//! The event through which BPF tells a trace what arguments point to.

use super::event::Event;
use super::syscalls::sees_real_ids;
use super::target::{present_cpus, Scope};
use crate::arch::syscalls::{Pointee, Table};
use crate::bpf::augmenter::{Augmenter, Rule};
use crate::event::attr::kind;
use crate::event::event_names::BPF_OUTPUT;
use crate::message::Result;
use crate::probe::tracefs::Tracefs;
use crate::sys::perf::{EventFd, Slot};

/// For the calls with these `numbers`, or all if there are none. `None` if they point to nothing.
///
/// A path from a kprobe replaces one from here: it is the kernel's own copy, at its full length.
pub fn event(tracefs: &Tracefs, table: &Table, numbers: &[u32], with_paths: bool) -> Result<Option<Event>> {
    let mut rules = Vec::new();
    let socket_calls = table.socket_calls.iter().zip(1..).map(|(call, index)| (call, Some(index)));
    let own_calls = table.calls.iter().filter(|call| call.abi == table.arch);
    for (call, socket_call) in own_calls.map(|call| (call, None)).chain(socket_calls) {
        let mut rule = Rule::of(call);
        for (register, pointee) in call.pointees() {
            if with_paths || pointee != Pointee::Path {
                rule.add(register, pointee);
            }
        }
        if rule != Rule::default() && (numbers.is_empty() || numbers.contains(&call.number)) {
            rules.push((call.number, socket_call, rule));
        }
    }
    if rules.is_empty() {
        return Ok(None);
    }
    if !sees_real_ids() {
        return Err(failure!("BPF does not know the IDs of this PID namespace; run eprof on the host"));
    }
    let augmenter = Augmenter::load(tracefs, present_cpus().into_iter().max().unwrap_or(0))?;
    for (number, socket_call, rule) in &rules {
        augmenter.set_rule(*number, *socket_call, rule)?;
    }
    let mut event = Event::generic(kind::SOFTWARE, BPF_OUTPUT);
    event.augmenter = Some(augmenter.into());
    Ok(Some(event))
}

/// `outputs` are the event's descriptors.
#[inline(never)]
pub fn connect(augmenter: &Augmenter, scope: &Scope, outputs: &[(Slot, EventFd)]) -> Result<()> {
    for (slot, output) in outputs {
        augmenter.set_output(slot.cpu, output)?;
    }
    if scope.is_whole_cpus() {
        return augmenter.watch_all();
    }
    if let Err(error) =
        scope.threads.iter().try_for_each(|thread| augmenter.watch(thread.tid, thread.inherits))
    {
        note!("showing contents for only some threads: {error}");
    }
    Ok(())
}
