//! What the records say of the run as a whole: the board, the events, the counters and the losses.

use super::checkpoint::Emit;
use crate::arch::{Abi, Endian};
use crate::event::attr::{field, kind};
use crate::event::tracepoint::TracingData;
use crate::event::{fact, Attr, Body, Facts, Note, Status};
use crate::text::escape;

pub struct EventInfo {
    pub attr: Attr,
    pub name: String,
    #[cfg(feature = "waits")]
    pub has_waits: bool,
}

impl EventInfo {
    pub fn is_memory(&self) -> bool {
        (self.attr.kind, self.attr.config) == (kind::SOFTWARE, crate::event::event_names::DUMMY)
            && self.attr.samples(field::RAW)
    }

    /// Whether its weights are nanoseconds.
    #[cfg(feature = "pc")]
    pub fn is_time(&self) -> bool {
        self.attr.is_clock() || self.has_waits
    }
}

pub struct Run {
    pub facts: Facts,
    /// The kernel's.
    pub abi: Abi,
    /// That of the records, which with tracepoints may not be the kernel's.
    pub endian: Endian,
    pub events: Vec<EventInfo>,
    pub tracing: Option<TracingData>,
    pub first_status: Option<Status>,
    pub status: Option<Status>,
    /// If samples were thinned out, whether that was ever for a slow link.
    pub thinned_for_link: Option<bool>,
    /// See [`Note::Slowdown`]; `None` if the rate has never changed.
    pub slowdown: Option<u32>,
    /// How long the kernel held back the samples of running threads.
    pub throttled: u64,
    /// The last reading.
    #[cfg(feature = "flight")]
    clocks: Option<crate::event::Clocks>,
    /// On the monotonic clock. A recorder that is behind writes a status later than it has read it.
    #[cfg(feature = "flight")]
    began: u64,
    #[cfg(feature = "poll")]
    pub polling: Option<crate::event::Polling>,
    is_polled: bool,
    /// Blocks were left out as damaged.
    pub has_gaps: bool,
    /// One sample in this many is being kept.
    thinning: u32,
    tracing_bytes: Vec<u8>,
    is_ours: bool,
    is_unwound: bool,
    lost_records: u64,
    lost_samples: u64,
}

impl Run {
    pub(super) fn new(endian: Endian) -> Run {
        Run {
            facts: Facts::default(),
            abi: Abi::UNKNOWN,
            endian,
            events: Vec::new(),
            tracing: None,
            first_status: None,
            status: None,
            thinned_for_link: None,
            slowdown: None,
            throttled: 0,
            #[cfg(feature = "flight")]
            clocks: None,
            #[cfg(feature = "flight")]
            began: u64::MAX,
            #[cfg(feature = "poll")]
            polling: None,
            is_polled: false,
            has_gaps: false,
            thinning: 1,
            tracing_bytes: Vec::new(),
            is_ours: false,
            is_unwound: false,
            lost_records: 0,
            lost_samples: 0,
        }
    }

    /// Whether eprof took the samples, and not perf.
    pub fn is_ours(&self) -> bool {
        self.is_ours
    }

    /// Whether eprof sampled by itself. No address of the kernel is a true one then.
    #[inline(always)]
    pub fn is_polled(&self) -> bool {
        cfg!(feature = "poll") && self.is_polled
    }

    /// Whether call chains hold nothing but true frames.
    pub fn is_unwound(&self) -> bool {
        self.is_unwound
    }

    /// Newer perf states its losses a second time when it ends.
    pub fn lost(&self) -> u64 {
        match self.is_ours {
            true => self.lost_records.saturating_add(self.lost_samples),
            false => self.lost_records.max(self.lost_samples),
        }
    }

    /// eprof leaves the CPU out only where it can be no other than the first.
    pub fn knows_cpu(&self, event: usize) -> bool {
        self.is_ours || self.events[event].attr.samples(field::CPU)
    }

    /// Whether an event's samples are [`crate::event::wait::Wait`]s.
    #[inline(always)]
    #[cfg_attr(not(feature = "waits"), allow(unused_variables))]
    pub fn has_waits(&self, event: usize) -> bool {
        #[cfg(feature = "waits")]
        return self.events.get(event).is_some_and(|event| event.has_waits);
        #[cfg(not(feature = "waits"))]
        false
    }

    /// Whether they are blocks of memory, which weigh their bytes.
    pub fn has_bytes(&self, event: usize) -> bool {
        cfg!(feature = "memory") && self.is_ours && self.events.get(event).is_some_and(EventInfo::is_memory)
    }

    /// Whether an event's samples have more than their leaf.
    #[inline(always)]
    pub fn has_stacks(&self, event: usize) -> bool {
        self.events.get(event).is_some_and(|event| event.attr.samples(field::CALLCHAIN | field::STACK_USER))
    }

    pub(super) fn apply(&mut self, body: &Body) {
        match *body {
            Body::Lost(count) => self.lost_records = self.lost_records.saturating_add(count),
            Body::LostSamples(count) => self.lost_samples = self.lost_samples.saturating_add(count),
            Body::Attr { attr, .. } => {
                self.events.push(EventInfo {
                    name: attr.name(),
                    attr,
                    #[cfg(feature = "waits")]
                    has_waits: self.is_ours
                        && attr.kind == kind::SOFTWARE
                        && attr.has(crate::event::attr::flag::CONTEXT_SWITCH)
                        && attr.samples(field::RAW),
                });
            }
            Body::EventName { event, name } => {
                if let Some(event) = self.events.get_mut(event).filter(|_| !name.is_empty()) {
                    event.name = escape(name);
                }
            }
            Body::Fact { key, value } => {
                self.facts.set(key, value);
                self.update_abi();
            }
            Body::TracingData(bytes) => {
                (self.tracing, self.tracing_bytes) = (TracingData::parse(bytes), bytes.to_vec());
                for event in self.events.iter_mut().filter(|event| event.attr.kind == kind::TRACEPOINT) {
                    if let Some(format) =
                        self.tracing.as_ref().and_then(|tracing| tracing.format(event.attr.config))
                    {
                        event.name = format.full_name();
                    }
                }
                self.update_abi();
            }
            Body::Note(Note::Facts(text)) => {
                self.facts.read(text);
                (self.is_ours, self.is_unwound) = (true, !self.facts.get(fact::UNWOUND).is_empty());
                self.is_polled = !self.facts.get(fact::POLLED).is_empty();
                self.update_abi();
            }
            Body::Note(Note::Status(status)) => {
                #[cfg(feature = "flight")]
                {
                    self.began = self.began.min(status.clock.wrapping_sub(status.elapsed));
                }
                (self.first_status, self.status) = (self.first_status.or(Some(status)), Some(status))
            }
            Body::Note(Note::Thinning { one_in, is_link_slow }) => {
                self.thinning = one_in;
                self.thinned_for_link = self.thinned_for_link.max((one_in > 1).then_some(is_link_slow));
            }
            #[cfg(feature = "flight")]
            Body::Note(Note::Clocks(clocks)) => self.clocks = Some(clocks),
            #[cfg(feature = "flight")]
            Body::Note(Note::Gap { .. }) => self.has_gaps = true,
            #[cfg(feature = "poll")]
            Body::Note(Note::Polling(totals)) => self.polling = Some(totals),
            Body::Note(Note::Slowdown(times)) => self.slowdown = Some(times),
            Body::Throttled(time) => self.throttled = self.throttled.saturating_add(time),
            _ => {}
        }
    }

    fn update_abi(&mut self) {
        let endian = self.tracing.as_ref().map_or(self.endian, |tracing| tracing.endian);
        self.abi = Abi::from_uname(self.facts.get(fact::ARCH).as_bytes(), endian);
    }

    /// Losses are left out: they belong to the samples that came before.
    pub(super) fn checkpoint(&self, emit: Emit) {
        match self.is_ours {
            true => emit(Body::Note(Note::Facts(&self.facts.encode()))),
            false => {
                self.facts.iter().for_each(|(key, value)| emit(Body::Fact { key, value: value.as_bytes() }))
            }
        }
        self.events.iter().for_each(|event| emit(Body::Attr { attr: event.attr, ids: &[] }));
        if !self.tracing_bytes.is_empty() {
            emit(Body::TracingData(&self.tracing_bytes));
        }
        for (event, info) in self.events.iter().enumerate() {
            emit(Body::EventName { event, name: info.name.as_bytes() });
        }
        self.status.inspect(|&status| emit(Body::Note(Note::Status(status))));
        self.restate(emit);
    }

    /// What holds until a later record changes it.
    pub fn restate(&self, emit: Emit) {
        #[cfg(feature = "flight")]
        self.clocks.inspect(|&clocks| emit(Body::Note(Note::Clocks(clocks))));
        self.slowdown.inspect(|&times| emit(Body::Note(Note::Slowdown(times))));
        if self.is_ours {
            let is_link_slow = self.thinned_for_link == Some(true);
            emit(Body::Note(Note::Thinning { one_in: self.thinning, is_link_slow }));
        }
    }

    /// How long sampling had run when a ring's oldest part began.
    pub fn skipped_time(&self) -> u64 {
        #[cfg(feature = "flight")]
        if self.clocks.is_some() {
            return self.first_status.map_or(0, |status| status.elapsed);
        }
        0
    }

    /// A sample's time on the other clocks, if the recording has them.
    #[cfg(feature = "flight")]
    pub fn on_clocks(&self, time: u64) -> Option<crate::event::Clocks> {
        let clocks = self.clocks?;
        // Before Linux 4.1, samples have the log's clock.
        let is_monotonic = self.events.first()?.attr.has(crate::event::attr::flag::USE_CLOCKID);
        Some(clocks.shifted(time.wrapping_sub(if is_monotonic { clocks.monotonic } else { clocks.log })))
    }

    /// The same for the first status and the last.
    #[cfg(feature = "flight")]
    pub fn span_on_clocks(&self) -> Option<[crate::event::Clocks; 2]> {
        let (clocks, statuses) = (self.clocks?, [self.first_status?, self.status?]);
        Some(statuses.map(|status| {
            clocks.shifted(self.began.wrapping_add(status.elapsed).wrapping_sub(clocks.monotonic))
        }))
    }
}
