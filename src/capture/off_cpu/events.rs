//! The events from which waits are worked out. No sink gets their records.

use super::pace::PERIODS;
use crate::capture::brake::STACKS_PER_WAKE;
use crate::capture::event::{Event, Events, Rate, Sampling, Stacks};
use crate::capture::syscalls::sees_real_ids;
use crate::event::attr::{flag, kind};
use crate::event::event_names::CONTEXT_SWITCHES;
use crate::sys;

/// Since then a switch record tells whether the thread was preempted.
pub const MARKS_PREEMPTION_SINCE: sys::machine::Version = (4, 17);

impl Events {
    /// Adds one event for each of the [`PERIODS`], and then that of wake-ups if the kernel has it.
    #[inline(never)]
    pub fn add_off_cpu(&mut self, stacks: Option<Stacks>) {
        for period in PERIODS {
            let sampling = Sampling { rate: Rate::Period(period.into()), stacks };
            let mut event = Event { sampling, ..Event::generic(kind::SOFTWARE, CONTEXT_SWITCHES) };
            event.attr.wakeup = STACKS_PER_WAKE;
            self.helpers.push(event);
        }
        // The coarsest runs whenever any does.
        self.helpers[PERIODS.len() - 1].attr.flags |= flag::CONTEXT_SWITCH;
        if sys::machine::version() < MARKS_PREEMPTION_SINCE {
            note!("counting every wait as blocked: kernels before Linux 4.17 do not tell which threads were preempted");
        }
        match self.tracefs().and_then(|tracefs| tracefs.format("sched", "sched_waking")) {
            Ok(format) if sees_real_ids() => {
                self.helpers.push(Event { is_on_cpus: true, ..Event::tracepoint(format) })
            }
            Ok(_) => {
                verbose!("waits will not say who ended them: tracepoints do not know this PID namespace")
            }
            Err(error) => verbose!("waits will not say who ended them: {error}"),
        }
    }
}
