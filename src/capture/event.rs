//! From what follows `-e` to events.

use crate::event::attr::{flag, kind};
use crate::event::tracepoint::Format;
use crate::event::{event_names, Attr};
use crate::message::Result;
use crate::probe::tracefs::Tracefs;
use crate::text::Escaped;
use std::ffi::CString;
use std::path::PathBuf;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Rate {
    #[default]
    Default,
    /// The same, but low enough for a recording that runs for ever.
    Low,
    Frequency(u64),
    Period(u64),
}

/// What each sample must hold for its stack.
#[derive(Clone, Copy)]
pub struct Stacks {
    pub register_mask: u64,
    pub stack_bytes: u32,
    /// Whether the kernel should follow the user's frames too.
    pub user_chain: bool,
    pub default_frequency: u64,
}

/// How one event is sampled.
#[derive(Clone, Copy, Default)]
pub struct Sampling {
    pub rate: Rate,
    pub stacks: Option<Stacks>,
}

#[derive(Clone)]
pub struct Event {
    pub sampling: Sampling,
    /// Only the kind, the number, the excluded modes, the precision and any extra fields to sample or read are set.
    pub attr: Attr,
    /// Whether a lower precision will do.
    pub precision_may_drop: bool,
    /// It watches whole CPUs, whatever the targets.
    #[cfg(feature = "waits")]
    pub is_on_cpus: bool,
    pub format: Option<Format>,
    /// The kernel's filter, for a tracepoint.
    pub filter: Option<CString>,
    #[cfg(feature = "pmu")]
    pub named: Option<super::pmu::Named>,
    /// Reports what its probe has missed, when the last copy is dropped.
    #[cfg(feature = "tracing")]
    pub _misses: Option<std::rc::Rc<crate::probe::misses::Misses>>,
    /// Keeps the probe of `-e filter.o` in the kernel. The last copy must outlive the event's descriptors.
    #[cfg(feature = "bpf")]
    pub program: Option<std::rc::Rc<crate::bpf::Filter>>,
    /// Writes this event's samples.
    #[cfg(feature = "bpf")]
    pub augmenter: Option<std::sync::Arc<crate::bpf::augmenter::Augmenter>>,
}

impl Event {
    pub fn generic(kind: u32, config: u64) -> Event {
        Event {
            attr: Attr { kind, config, ..Attr::default() },
            sampling: Sampling::default(),
            precision_may_drop: false,
            #[cfg(feature = "waits")]
            is_on_cpus: false,
            format: None,
            filter: None,
            #[cfg(feature = "pmu")]
            named: None,
            #[cfg(feature = "tracing")]
            _misses: None,
            #[cfg(feature = "bpf")]
            program: None,
            #[cfg(feature = "bpf")]
            augmenter: None,
        }
    }

    pub fn tracepoint(format: Format) -> Event {
        let config = format.id;
        Event { format: Some(format), ..Event::generic(kind::TRACEPOINT, config) }
    }

    #[cfg(feature = "bpf")]
    pub fn filtered(filter: crate::bpf::Filter) -> Event {
        let mut event = Event::tracepoint(filter.format.clone());
        event.program = Some(filter.into());
        event
    }

    /// A program can write only to one event for each CPU, so that one covers all threads.
    pub fn is_bpf_output(&self) -> bool {
        #[cfg(feature = "bpf")]
        return self.augmenter.is_some();
        #[cfg(not(feature = "bpf"))]
        false
    }

    pub fn ignores_targets(&self) -> bool {
        #[cfg(feature = "waits")]
        if self.is_on_cpus {
            return true;
        }
        self.is_bpf_output()
    }

    /// Whether each hit carries data, and so is sampled unless the user sets a rate.
    pub fn has_data(&self) -> bool {
        self.format.is_some() || self.is_bpf_output()
    }

    /// The CPUs that have its PMU; empty for all.
    pub fn cpus(&self) -> &[i32] {
        #[cfg(feature = "pmu")]
        return self.named.as_ref().map_or(&[], |named| &named.cpus);
        #[cfg(not(feature = "pmu"))]
        &[]
    }

    pub fn is_absent_from(&self, cpu: i32) -> bool {
        cpu >= 0 && !self.cpus().is_empty() && !self.cpus().contains(&cpu)
    }

    pub fn is_named_by_pmu(&self) -> bool {
        #[cfg(feature = "pmu")]
        return self.named.is_some();
        #[cfg(not(feature = "pmu"))]
        false
    }

    pub fn name(&self) -> String {
        #[cfg(feature = "pmu")]
        if let Some(named) = &self.named {
            return crate::text::escape(named.name.as_bytes());
        }
        self.format.as_ref().map_or_else(|| self.attr.name(), Format::full_name)
    }
}

/// The events of a command line, and what a recording needs to print their tracepoints.
#[derive(Default)]
pub struct Events {
    pub list: Vec<Event>,
    /// For the default event, which is taken if the list is empty.
    pub default_sampling: Sampling,
    /// Opened beside those, for the session's own use.
    #[cfg(feature = "waits")]
    pub helpers: Vec<Event>,
    /// `-e poll` was given.
    #[cfg(feature = "poll")]
    pub polls: bool,
    /// Those of the list from here on follow memory. If the list is empty, nothing is sampled, unless the next is set.
    #[cfg(feature = "memory")]
    pub memory_from: Option<usize>,
    #[cfg(feature = "memory")]
    pub keeps_default: bool,
    /// For BPF filters that name the kernel's variables.
    pub vmlinux: Option<PathBuf>,
    tracefs: Option<Tracefs>,
}

impl Events {
    /// Adds a list such as `cycles:u,sched:*`.
    pub fn add(&mut self, names: &str) -> Result<()> {
        for name in split_names(names) {
            if name.ends_with(".o") {
                self.add_object(name)?;
                continue;
            }
            #[cfg(feature = "pmu")]
            if name.starts_with('{') {
                return Err(usage!("eprof has no groups of events: leave out the braces"));
            }
            let mut parts = name.splitn(2, ':');
            let (base, modifiers) = (parts.next().unwrap_or(name), parts.next());
            let generic = event_names::lookup(base);
            #[cfg(feature = "pmu")]
            if generic.is_none() && self.add_pmu_events(name, base, modifiers.unwrap_or(""))? {
                continue;
            }
            match (generic, modifiers) {
                (Some((kind, config)), _) => {
                    self.list.push(modified(Event::generic(kind, config), modifiers.unwrap_or(""))?)
                }
                (None, Some(tracepoint))
                    if !matches!(tracepoint, "u" | "k" | "uk" | "p" | "pp" | "ppp" | "P") =>
                {
                    let formats = self.tracefs()?.events(name)?;
                    #[cfg(feature = "tracing")]
                    let misses = crate::probe::misses::Misses::watch(&formats).map(std::rc::Rc::new);
                    self.list.extend(formats.into_iter().map(|format| Event {
                        #[cfg(feature = "tracing")]
                        _misses: misses.clone(),
                        ..Event::tracepoint(format)
                    }));
                }
                _ if base == "poll" => {
                    return Err(usage!(
                        "`-e poll` stands alone, and only for `top` and `record` of the full eprof"
                    ))
                }
                _ => {
                    return Err(usage!(
                        "`{}` is not an event; `eprof list` shows those of this machine{}",
                        Escaped(name.as_bytes()),
                        if cfg!(feature = "pmu") { "" } else { ", and only the full eprof has a PMU's own" }
                    ))
                }
            }
        }
        Ok(())
    }

    /// Returns whether a PMU has it.
    #[cfg(feature = "pmu")]
    fn add_pmu_events(&mut self, name: &str, base: &str, modifiers: &str) -> Result<bool> {
        let (folder, before) = (crate::sys::perf::PMU_FOLDER.as_ref(), self.list.len());
        if base.contains('/') {
            self.list.push(super::pmu::event(folder, name)?);
        } else if modifiers.bytes().all(|letter| MODIFIERS.contains(&letter)) {
            self.list.append(&mut super::pmu::events_called(folder, base, modifiers)?);
        }
        Ok(self.list.len() > before)
    }

    #[cfg(feature = "bpf")]
    fn add_object(&mut self, path: &str) -> Result<()> {
        for filter in crate::bpf::Filter::open(path.as_ref(), self.vmlinux.as_deref())? {
            self.list.push(Event::filtered(filter));
        }
        Ok(())
    }

    #[cfg(not(feature = "bpf"))]
    fn add_object(&mut self, _: &str) -> Result<()> {
        Err(no_bpf())
    }

    pub fn helpers(&self) -> &[Event] {
        #[cfg(feature = "waits")]
        return &self.helpers;
        #[cfg(not(feature = "waits"))]
        &[]
    }

    pub fn sample_all(&mut self, sampling: Sampling) {
        self.default_sampling = sampling;
        self.list.iter_mut().for_each(|event| event.sampling = sampling);
    }

    /// Sets the filter of the tracepoints from index `first` on, which are those of the last `-e`.
    pub fn set_filter(&mut self, first: usize, filter: &[u8]) -> Result<()> {
        let events = &mut self.list[first..];
        if events.is_empty() || events.iter().any(|event| event.format.is_none()) {
            return Err(usage!("--filter must follow the -e that names its tracepoint"));
        }
        for event in events {
            let both = event
                .filter
                .take()
                .map(|earlier| [b"(", earlier.as_bytes(), b") && (", filter, b")"].concat());
            event.filter = CString::new(both.unwrap_or_else(|| filter.to_vec())).ok();
        }
        Ok(())
    }

    pub fn tracefs(&mut self) -> Result<&Tracefs> {
        let tracefs = self.tracefs.take().map_or_else(Tracefs::find, Ok)?;
        Ok(self.tracefs.insert(tracefs))
    }

    /// Empty without tracepoints.
    pub fn tracing_data(&mut self) -> Result<Vec<u8>> {
        let formats: Vec<Format> = self.list.iter().filter_map(|event| event.format.clone()).collect();
        if formats.is_empty() {
            return Ok(Vec::new());
        }
        self.tracefs()?.tracing_data(&formats)
    }
}

#[cfg(feature = "tracing")]
pub(super) fn needs_kernels_build() -> crate::message::Error {
    failure!("BPF on this kernel needs the eprof for {}", crate::probe::kernel_abi().name())
}

#[cfg(not(feature = "bpf"))]
pub(super) fn no_bpf() -> crate::message::Error {
    failure!("this build of eprof has no BPF; the full one has")
}

/// Splits a list at its commas, but for those between the slashes of `pmu/term,term/`.
pub fn split_names(list: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(list);
    std::iter::from_fn(move || {
        let text = rest?;
        let comma_from = |from: usize| {
            text.bytes().skip(from).position(|byte| byte == b',').map_or(text.len(), |at| from + at)
        };
        let mut end = comma_from(0);
        if cfg!(feature = "pmu") && text[..end].matches('/').count() == 1 && !text[..end].ends_with(".o") {
            end = text[end..].find('/').map_or(end, |at| comma_from(end + at));
        }
        rest = text.get(end + 1..);
        text.get(..end)
    })
}

const MODIFIERS: &[u8] = b"ukpP";

pub(super) fn modified(mut event: Event, modifiers: &str) -> Result<Event> {
    let letters = modifiers.as_bytes();
    if !letters.iter().all(|letter| MODIFIERS.contains(letter)) {
        return Err(usage!(
            "`:{}` is not a modifier; use u (user), k (kernel), p or P (precise)",
            Escaped(letters)
        ));
    }
    event.attr.flags = match (letters.contains(&b'u'), letters.contains(&b'k')) {
        (true, false) => flag::USER_ONLY,
        (false, true) => flag::EXCLUDE_USER | flag::EXCLUDE_HV,
        _ => 0,
    };
    event.precision_may_drop = letters.contains(&b'P');
    let precision = letters.iter().filter(|&&letter| letter == b'p').count();
    event.attr.precise = if event.precision_may_drop { 3 } else { precision.min(3) as u8 };
    Ok(event)
}
