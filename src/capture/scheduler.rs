//! The events that tell why a thread was late.

use super::event::{Event, Events, Sampling};
use super::off_cpu::MARKS_PREEMPTION_SINCE;
use super::syscalls::sees_real_ids;
use crate::event::attr::flag;
use crate::message::Result;

/// Beside `sched_switch` and that of wake-ups. A kernel for one CPU may lack some.
const OPTIONAL: [(&str, &str); 6] = [
    ("sched", "sched_wakeup_new"),
    ("sched", "sched_migrate_task"),
    ("irq", "irq_handler_entry"),
    ("irq", "irq_handler_exit"),
    ("irq", "softirq_entry"),
    ("irq", "softirq_exit"),
];

impl Events {
    /// Adds the scheduler's tracepoints, or else sees to switch records. Call it after [`Events::add_off_cpu`].
    #[inline(never)]
    pub fn add_scheduler(&mut self) -> Result<()> {
        if self.list.is_empty() {
            self.add("cpu-clock")?;
            self.list[0].sampling = self.default_sampling;
        }
        let found = self.tracefs().and_then(|tracefs| {
            if !sees_real_ids() {
                return Err(failure!("tracepoints do not know the IDs of this PID namespace"));
            }
            // The first came with Linux 4.3. Unlike the second, it always fires in the waker.
            let waking =
                tracefs.format("sched", "sched_waking").or_else(|_| tracefs.format("sched", "sched_wakeup"));
            let mut formats = vec![tracefs.format("sched", "sched_switch")?, waking?];
            formats.extend(OPTIONAL.iter().filter_map(|(system, name)| tracefs.format(system, name).ok()));
            Ok(formats)
        });
        match found {
            Ok(formats) => {
                for format in formats {
                    let event = Event { sampling: Sampling::default(), ..Event::tracepoint(format) };
                    if self.list.iter().all(|known| known.name() != event.name()) {
                        self.list.push(event);
                    }
                }
            }
            Err(error) if crate::sys::machine::version() < MARKS_PREEMPTION_SINCE => {
                return Err(failure!(
                    "before Linux 4.17, only the scheduler's tracepoints tell of delays: {error}"
                ))
            }
            Err(error) => {
                note!("seeing only preemption, and no wake-ups or interrupts: {error}");
                if self.helpers.is_empty() {
                    self.list[0].attr.flags |= flag::CONTEXT_SWITCH;
                }
            }
        }
        Ok(())
    }
}
