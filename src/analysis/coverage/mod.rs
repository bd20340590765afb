//! Holds the samples against the kernel's own accounting, and says what the time without samples was.
//!
//! Such time is idle only as far as the kernel calls it idle. On a tickless idle CPU the kernel throttles
//! `cpu-clock`, so there is much of that.

mod late_timer;
#[cfg(test)]
mod tests;

use super::Run;
use crate::event::attr::{flag, kind};
use crate::event::{event_names, fact, Attr, Body, Note, Sample, Status, CLOCK_TICK};
use crate::text::mul_div;
use late_timer::{is_idle, LateTimer, Streak};

/// With fewer exits than this, the samples that ending tasks miss cannot be told from noise.
const FEW_EXITS: u64 = 8;
/// A task that ends misses less than a period on each CPU. An event for user space also misses the kernel's
/// work to start and end it, for which this many periods are allowed.
const MOST_PERIODS_PER_EXIT: u64 = 20;

/// The rows for what gave no samples.
pub const UNMEASURED_LABELS: [&str; 3] = ["[idle]", "[lost]", "[unsampled]"];

/// Why there is an `[unsampled]` row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unsampled {
    /// The event was throttled or not open, or its timer was late.
    Paused,
    /// It leaves out the kernel or user space.
    ExcludedMode,
    /// Each new task starts a fresh period.
    ShortTasks,
}

/// What has been seen in some stretch of time.
#[derive(Clone, Copy, Default)]
struct Span {
    /// The weight of all samples, and of the idle task's.
    measured: u64,
    idle: u64,
    samples: u64,
    /// Without those that were thinned out, which others stand for. It dips below zero until they are reported.
    lost: i64,
    exits: u64,
}

#[derive(Default)]
pub struct Coverage {
    /// The event that is held against the accounting, if any is.
    pub event: Option<usize>,
    attr: Attr,
    /// Nonzero if that is `cpu-clock` on so many whole CPUs.
    whole_cpus: u64,
    /// The tasks are sampled by events on whole CPUs, so that short ones are not missed.
    sees_short_tasks: bool,
    timer: LateTimer,
    /// Since the last status, and from `first` up to that.
    pending: Span,
    settled: Span,
    first: Option<Status>,
    last: Status,
    has_lost: bool,
}

impl Coverage {
    pub fn is_of_elapsed_time(&self, event: usize) -> bool {
        self.event == Some(event) && self.whole_cpus != 0
    }

    pub fn why_unsampled(&self) -> Unsampled {
        match () {
            () if self.whole_cpus == 0 && !self.sees_short_tasks => Unsampled::ShortTasks,
            () if self.attr.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER) => Unsampled::ExcludedMode,
            () => Unsampled::Paused,
        }
    }

    /// Takes every record but samples, before `run` does.
    pub fn see(&mut self, body: &Body, run: &Run) {
        match *body {
            Body::Attr { attr, .. } if self.whole_cpus == 0 => self.offer(attr, run),
            Body::Exit(_) => self.pending.exits += 1,
            Body::Lost(count) | Body::LostSamples(count) => {
                self.pending.lost = self.pending.lost.wrapping_add(count as i64);
                self.interrupt();
            }
            // A stretch may hold several rates, and the lowest leaves the most slack.
            Body::Note(Note::Slowdown(times)) => {
                let slowed = run.events.first().map_or(0, |event| event.attr.slowed_period(times));
                self.attr.period = self.attr.period.max(slowed);
            }
            Body::Note(Note::Status(status)) => {
                if status.hotplugs != self.last.hotplugs {
                    self.interrupt();
                }
                // A stream that is joined late does not begin at zero.
                self.first.get_or_insert(if self.pending.samples == 0 { status } else { Status::default() });
                let (pending, settled) = (std::mem::take(&mut self.pending), self.settled);
                self.last = status;
                self.settled = Span {
                    measured: settled.measured.wrapping_add(pending.measured),
                    idle: settled.idle.wrapping_add(pending.idle),
                    samples: settled.samples + pending.samples,
                    lost: settled.lost.wrapping_add(pending.lost),
                    exits: settled.exits + pending.exits,
                };
            }
            _ => {}
        }
    }

    fn offer(&mut self, attr: Attr, run: &Run) {
        let event = run.events.len();
        if (attr.kind, attr.config) == (kind::SOFTWARE, event_names::CPU_CLOCK) && !attr.has(flag::FREQ) {
            self.whole_cpus = run.facts.get(fact::WHOLE_CPUS).parse().unwrap_or(0);
        }
        if self.whole_cpus != 0 || event == 0 && attr.counts_cpu_work() {
            (self.event, self.attr) = (Some(event), attr);
            self.sees_short_tasks =
                [fact::WHOLE_CPUS, fact::SAMPLED_BY].iter().any(|key| !run.facts.get(key).is_empty());
            // With `:u` or `:k`, a pause between two samples may be anything.
            self.timer.event =
                self.event.filter(|_| self.whole_cpus != 0 && self.why_unsampled() == Unsampled::Paused);
        }
    }

    fn interrupt(&mut self) {
        self.pending.measured = self.pending.measured.wrapping_sub(self.timer.interrupt());
    }

    /// Returns the sample's weight. Its time counts as measured, whether it is shown or not.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub fn weigh(&mut self, sample: &Sample) -> u64 {
        let (pending, (weight, measured)) = (&mut self.pending, self.timer.weigh(sample));
        pending.lost = pending.lost.wrapping_sub(sample.thinned_out.into());
        if self.event == Some(sample.event) {
            pending.measured = pending.measured.wrapping_add(measured);
            pending.idle = pending.idle.wrapping_add(if is_idle(sample) { weight } else { 0 });
            pending.samples += 1 + u64::from(sample.thinned_out);
        }
        weight
    }

    #[inline(always)]
    pub fn begin_streak(&self, first: &Sample) -> Option<Streak> {
        self.timer.begin_streak(first)
    }

    /// Only a lone event's samples come in streaks.
    #[inline(always)]
    pub fn end_streak(&mut self, first: &Sample, streak: Streak, samples: u64) {
        self.pending.measured = self.pending.measured.wrapping_add(self.timer.end_streak(first, streak));
        self.pending.samples += samples;
    }

    /// The weights of the [`UNMEASURED_LABELS`], from the last call up to the last status. `None` if nothing
    /// new is known.
    pub fn take_unmeasured(&mut self) -> Option<[u64; 3]> {
        let (first, last, span) = (self.first?, self.last, self.settled);
        // A recorder reads the count only once it can matter.
        if first == last || self.whole_cpus == 0 && first.counted == last.counted {
            return None;
        }
        (self.first, self.settled) = (Some(last), Span::default());
        let lost = span.lost.max(0) as u64;
        // The kernel tells of a loss only with the next sample, which may come after the status.
        self.has_lost |= lost != 0;
        Some(match self.whole_cpus {
            0 => self.of_count(&first, &span, lost),
            _ => self.of_elapsed_time(&first, &span, lost),
        })
    }

    fn of_elapsed_time(&self, first: &Status, span: &Span, lost: u64) -> [u64; 3] {
        let (last, period) = (&self.last, self.attr.period);
        let (mut all, mut idle) =
            (last.cpu_time.saturating_sub(first.cpu_time), last.idle_time.saturating_sub(first.idle_time));
        if last.cpu_time == 0 {
            // The first release had only the ticks, which are those of all CPUs, sampled or not.
            all = last.elapsed.saturating_sub(first.elapsed).saturating_mul(self.whole_cpus);
            let ticks = u64::from(last.ticks[3].wrapping_sub(first.ticks[3]));
            let known = span.measured.wrapping_sub(span.idle).saturating_add(lost.saturating_mul(period));
            idle = (ticks * CLOCK_TICK).min(all.saturating_sub(known));
        }
        let missing = all.saturating_sub(span.measured);
        // At either end, each CPU is somewhere within a period and within a tick.
        let slack = |unit: u64| unit.saturating_mul(self.whole_cpus).saturating_mul(2);
        let unsampled_idle = idle.saturating_sub(span.idle).min(missing);
        match missing - unsampled_idle {
            _ if missing <= slack(period) => [0; 3],
            // Nor does the kernel count an idle CPU's interrupts as idle.
            rest if rest <= slack(period.saturating_add(CLOCK_TICK)).max(all / 200) => {
                [if idle == 0 { 0 } else { missing }, 0, 0]
            }
            rest if self.why_unsampled() == Unsampled::ExcludedMode => {
                let lost = lost.saturating_mul(period).min(rest);
                [unsampled_idle, lost, rest - lost]
            }
            rest if self.has_lost => [unsampled_idle, rest, 0],
            rest => [unsampled_idle, 0, rest],
        }
    }

    fn of_count(&self, first: &Status, span: &Span, lost: u64) -> [u64; 3] {
        let all = self.last.counted.saturating_sub(first.counted);
        let missing = all.saturating_sub(span.measured);
        let lost = match span.samples {
            0 if lost != 0 => missing,
            samples => mul_div(span.measured, lost, samples).min(missing),
        };
        let rest = missing - lost;
        let unsampled = match () {
            () if self.sees_short_tasks && first.hotplugs != self.last.hotplugs && rest > all / 10 => rest,
            () if self.sees_short_tasks || span.exits < FEW_EXITS || rest <= all / 50 => 0,
            () if !self.attr.is_clock() => rest,
            () => rest.min(self.attr.period.saturating_mul(span.exits * MOST_PERIODS_PER_EXIT)),
        };
        [0, lost, unsampled]
    }
}
