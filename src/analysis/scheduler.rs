//! What the scheduler's and the interrupts' tracepoints say.

use super::Run;
use crate::arch::Endian;
use crate::event::attr::kind;
use crate::event::tracepoint::Field;
use crate::event::Sample;

/// By their numbers.
const SOFTIRQS: [&str; 10] =
    ["HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"];

#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub tid: u32,
    pub name: &'a [u8],
    /// The kernel's: below 100 is real time, and less is more.
    pub priority: Option<i16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Task,
    Softirq,
    Hardirq,
}

pub enum Step<'a> {
    Switch {
        from: Task<'a>,
        is_preempted: bool,
        to: Task<'a>,
    },
    /// `cpu` is where it ran last, unless it is new.
    Wake {
        task: Task<'a>,
        cpu: u32,
        by: Level,
    },
    Migrate {
        tid: u32,
        cpu: u32,
    },
    Enter {
        level: Level,
        number: u32,
        name: &'a [u8],
    },
    Exit(Level),
}

#[derive(Clone, Copy)]
enum Kind {
    Switch,
    Wake,
    Migrate,
    Enter(Level),
    Exit(Level),
}

const WAKE_FIELDS: &str = "pid comm prio target_cpu common_flags";
const TRACEPOINTS: [(&str, Kind, &str); 9] = [
    (
        "sched:sched_switch",
        Kind::Switch,
        "prev_pid prev_comm prev_prio next_pid next_comm next_prio prev_state",
    ),
    ("sched:sched_waking", Kind::Wake, WAKE_FIELDS),
    ("sched:sched_wakeup", Kind::Wake, WAKE_FIELDS),
    ("sched:sched_wakeup_new", Kind::Wake, WAKE_FIELDS),
    ("sched:sched_migrate_task", Kind::Migrate, "pid dest_cpu"),
    ("irq:irq_handler_entry", Kind::Enter(Level::Hardirq), "irq name"),
    ("irq:irq_handler_exit", Kind::Exit(Level::Hardirq), "irq"),
    ("irq:softirq_entry", Kind::Enter(Level::Softirq), "vec"),
    ("irq:softirq_exit", Kind::Exit(Level::Softirq), "vec"),
];

/// By event, where its fields lie.
#[derive(Default)]
pub struct Tracepoints(Vec<Option<(Kind, Vec<Field>)>>);

/// Whether a thread that leaves in this state can run on. The bit for "preempted" has moved up with each new state,
/// and 0x200 was once that for "parked".
fn is_runnable(state: u64) -> bool {
    state == 0 || state >= 0x100 && state != 0x200 && state.is_power_of_two()
}

impl Tracepoints {
    pub fn of(run: &Run) -> Tracepoints {
        // The second comes later, and may fire on another CPU than the waker's.
        let has_waking = run.events.iter().any(|event| event.name == "sched:sched_waking");
        let layouts = run.events.iter().map(|event| {
            let format = run
                .tracing
                .as_ref()?
                .format(event.attr.config)
                .filter(|_| event.attr.kind == kind::TRACEPOINT)?;
            let &(name, kind, fields) = TRACEPOINTS.iter().find(|known| known.0 == format.full_name())?;
            let fields: Option<Vec<Field>> =
                fields.split(' ').map(|name| format.field(name).cloned()).collect();
            Some((kind, fields?)).filter(|_| !has_waking || name != "sched:sched_wakeup")
        });
        Tracepoints(layouts.collect())
    }

    pub fn has_switches(&self) -> bool {
        self.0.iter().flatten().any(|layout| matches!(layout.0, Kind::Switch))
    }

    pub fn has_wakeups(&self) -> bool {
        self.0.iter().flatten().any(|layout| matches!(layout.0, Kind::Wake))
    }

    /// `endian` is the kernel's.
    pub fn decode<'a>(&self, sample: &Sample<'a>, endian: Endian) -> Option<Step<'a>> {
        let (kind, fields) = self.0.get(sample.event)?.as_ref()?;
        let number = |index: usize| fields[index].integer(sample.raw, endian);
        let task = |first: usize| {
            let name = fields[first + 1].string(sample.raw, endian)?;
            Some(Task { tid: number(first)? as u32, name, priority: Some(number(first + 2)? as i16) })
        };
        Some(match *kind {
            Kind::Switch => {
                Step::Switch { from: task(0)?, is_preempted: is_runnable(number(6)?), to: task(3)? }
            }
            Kind::Wake => {
                let by = match number(4)? {
                    flags if flags & 0x08 != 0 => Level::Hardirq,
                    flags if flags & 0x10 != 0 => Level::Softirq,
                    _ => Level::Task,
                };
                Step::Wake { task: task(0)?, cpu: number(3)? as u32, by }
            }
            Kind::Migrate => Step::Migrate { tid: number(0)? as u32, cpu: number(1)? as u32 },
            Kind::Enter(level) => {
                let name = match level {
                    Level::Hardirq => fields[1].string(sample.raw, endian)?,
                    _ => SOFTIRQS.get(number(0)? as usize).map_or(&b""[..], |name| name.as_bytes()),
                };
                Step::Enter { level, number: number(0)? as u32, name }
            }
            Kind::Exit(level) => Step::Exit(level),
        })
    }
}
