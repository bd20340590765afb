//! A timeline in the Firefox Profiler's processed format.

use crate::analysis::timeline::{Lane, Lanes, State};
use crate::analysis::{Profiler, CUT_LABEL};
use crate::event::{fact, EntryId, MILLISECOND};
use crate::hash::Map;
use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, MarkerFieldFlags,
    MarkerFieldFormat, MarkerTiming, Profile, ReferenceTimestamp, SamplingInterval, StackHandle,
    StaticSchemaMarker, StaticSchemaMarkerField, StringHandle, ThreadHandle, Timestamp,
};
use std::io::{self, Write};

struct Text {
    name: StringHandle,
    category: CategoryHandle,
    text: StringHandle,
}

impl StaticSchemaMarker for Text {
    const UNIQUE_MARKER_TYPE_NAME: &'static str = "eprof";
    const CHART_LABEL: Option<&'static str> = Some("{marker.data.text}");
    const TABLE_LABEL: Option<&'static str> = Some("{marker.data.text}");
    const FIELDS: &'static [StaticSchemaMarkerField] = &[StaticSchemaMarkerField {
        key: "text",
        label: "Details",
        format: MarkerFieldFormat::String,
        flags: MarkerFieldFlags::SEARCHABLE,
    }];

    fn name(&self, _: &mut Profile) -> StringHandle {
        self.name
    }

    fn category(&self, _: &mut Profile) -> CategoryHandle {
        self.category
    }

    fn string_field_value(&self, _: u32) -> StringHandle {
        self.text
    }

    fn number_field_value(&self, _: u32) -> f64 {
        0.0
    }
}

struct Builder<'a> {
    profiler: &'a Profiler,
    document: Profile,
    origin: u64,
    /// What a sample of weight one stands for.
    interval: u64,
    user: CategoryHandle,
    kernel: CategoryHandle,
    blocked: CategoryHandle,
    runnable: CategoryHandle,
    /// Those of the thread in hand, by entry.
    stacks: Map<u32, Option<StackHandle>>,
}

impl Builder<'_> {
    fn time(&self, time: u64) -> Timestamp {
        Timestamp::from_nanos_since_reference(time.saturating_sub(self.origin))
    }

    /// The viewer colours a sample by its leaf, which for a wait is of the category `of_leaf`.
    fn stack(
        &mut self,
        thread: ThreadHandle,
        entry: EntryId,
        of_leaf: Option<CategoryHandle>,
    ) -> Option<StackHandle> {
        if let Some(&stack) = self.stacks.get(&entry.0) {
            return stack;
        }
        let mut frames = Vec::new();
        for (depth, frame) in self.profiler.frames_of(entry).into_iter().enumerate() {
            let name = self
                .document
                .intern_string(&frame.map_or(CUT_LABEL.to_owned(), |frame| self.profiler.label(frame)));
            let is_kernel = frame.is_some_and(|frame| self.profiler.function(frame).is_kernel);
            let category =
                of_leaf.filter(|_| depth == 0).unwrap_or(if is_kernel { self.kernel } else { self.user });
            frames.push(FrameInfo {
                frame: Frame::Label(name),
                category_pair: category.into(),
                flags: FrameFlags::empty(),
            });
        }
        let stack = self.document.intern_stack_frames(thread, frames.into_iter().rev());
        self.stacks.insert(entry.0, stack);
        stack
    }

    fn marker(
        &mut self,
        thread: ThreadHandle,
        timing: MarkerTiming,
        category: CategoryHandle,
        [name, text]: [&str; 2],
    ) {
        let (name, text) = (self.document.intern_string(name), self.document.intern_string(text));
        self.document.add_marker(thread, timing, Text { name, category, text });
    }

    fn samples(&mut self, thread: ThreadHandle, lane: &Lane) {
        self.stacks.clear();
        // The time, the stack, the time on the CPU, and the weight.
        // The viewer shows nothing before the first sample or after the last, so there is an empty one at each end.
        let mut samples = vec![(lane.life.start, None, 0, 0), (lane.life.end, None, 0, 0)];
        for &(time, length, entry) in &lane.samples {
            let weight = ((length + self.interval / 2) / self.interval).max(1);
            samples.push((time, self.stack(thread, entry, None), length, weight));
        }
        // A wait weighs as many samples as would have fallen into it, and is drawn between its first and its last.
        for wait in &lane.waits {
            let Some(entry) = wait.entry else { continue };
            let category = if wait.state == State::Blocked { self.blocked } else { self.runnable };
            let (first, end) =
                (wait.times.start.div_ceil(self.interval), wait.times.end.div_ceil(self.interval));
            let stack = self.stack(thread, entry, Some(category));
            samples.extend((end > first).then_some((first * self.interval, stack, 0, 1)));
            samples.extend((end > first + 1).then(|| ((end - 1) * self.interval, stack, 0, end - first - 1)));
        }
        samples.sort_by_key(|sample| sample.0);
        for (time, stack, on_cpu, weight) in samples {
            let weight = weight.try_into().unwrap_or(i32::MAX);
            self.document.add_sample(thread, self.time(time), stack, CpuDelta::from_nanos(on_cpu), weight);
        }
    }

    fn markers(&mut self, thread: ThreadHandle, lane: &Lane) {
        for stretch in &lane.stretches {
            let timing = MarkerTiming::Interval(self.time(stretch.times.start), self.time(stretch.times.end));
            let wait = lane.wait_at(stretch.times.start + (stretch.times.end - stretch.times.start) / 2);
            let leaf = wait.and_then(|wait| self.profiler.frames_of(wait.entry?)[0]);
            let mut text = leaf.map_or(String::new(), |leaf| self.profiler.label(leaf));
            if !stretch.detail.is_empty() {
                text =
                    format!("{text}{}woken by {}", if text.is_empty() { "" } else { ", " }, stretch.detail);
            }
            match stretch.state {
                State::Blocked => self.marker(thread, timing, self.blocked, ["Blocked", &text]),
                State::Runnable => self.marker(thread, timing, self.runnable, ["Waiting for a CPU", &text]),
                _ if lane.tid.is_none() => {
                    self.marker(thread, timing, self.kernel, ["Interrupt", &stretch.detail])
                }
                State::Running | State::Switching(_) => {}
            }
        }
        for marker in &lane.markers {
            let name = &self.profiler.run().events[marker.event].name;
            self.marker(
                thread,
                MarkerTiming::Instant(self.time(marker.time)),
                self.kernel,
                [name, &marker.text],
            );
        }
    }
}

pub fn firefox(profiler: &Profiler, lanes: &Lanes, out: &mut dyn Write) -> io::Result<()> {
    let facts = &profiler.run().facts;
    let interval = lanes.lanes.iter().flat_map(|lane| &lane.samples).map(|sample| sample.1).min();
    let interval = interval.filter(|&interval| interval != 0).unwrap_or(MILLISECOND);
    let started = facts.get(fact::STARTED).parse::<u32>().map_or(0.0, |seconds| f64::from(seconds) * 1000.0);
    let mut document = Profile::new(
        Some(facts.get(fact::HOSTNAME)).filter(|host| !host.is_empty()).unwrap_or("eprof"),
        ReferenceTimestamp::from_millis_since_unix_epoch(started),
        SamplingInterval::from_nanos(interval),
    );
    document.set_os_name(&format!("Linux {} {}", facts.get(fact::RELEASE), facts.get(fact::ARCH)));
    // Or the viewer would ask a server for names.
    document.set_symbolicated(true);
    let [user, kernel, blocked, runnable] = [
        ("User", CategoryColor::Blue),
        ("Kernel", CategoryColor::Orange),
        ("Blocked", CategoryColor::Gray),
        ("Waiting for a CPU", CategoryColor::Red),
    ]
    .map(|(name, colour)| document.add_category(name, colour));
    let (origin, stacks) = (lanes.window.start, Map::default());
    let mut builder =
        Builder { profiler, document, origin, interval, user, kernel, blocked, runnable, stacks };
    for threads in lanes.lanes.chunk_by(|a, b| a.pid == b.pid && b.tid != Some(b.pid)) {
        let first = &threads[0];
        let name = if first.tid.is_none() { "Interrupts" } else { &first.process };
        let process = builder.document.add_process(name, first.pid, builder.time(first.life.start));
        for lane in threads {
            let (start, is_main) = (builder.time(lane.life.start), lane.tid == Some(lane.pid));
            let thread = builder.document.add_thread(process, lane.tid.unwrap_or(0), start, is_main);
            builder.document.set_thread_name(thread, &lane.name);
            builder.document.set_thread_end_time(thread, builder.time(lane.life.end));
            builder.samples(thread, lane);
            builder.markers(thread, lane);
        }
    }
    let mut out = io::BufWriter::new(out);
    serde_json::to_writer(&mut out, &builder.document)?;
    out.flush()
}
