//! Google's `profile.proto`, gzipped, for pprof, Pyroscope and Parca.

use crate::analysis::{self, Filter, Profiler, CUT_LABEL};

use crate::event::{fact, FrameId, SECOND};
use crate::hash::{Interner, Map};
use crate::text::hex;
use prost::Message;
use std::io::{self, Write};

#[derive(Message)]
struct Document {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(uint64, tag = "9")]
    time: u64,
    #[prost(uint64, tag = "10")]
    duration: u64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period: u64,
}

/// Every text is an index into [`Document::strings`], and every ID counts from one.
#[derive(Clone, Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    text: u64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    start: u64,
    #[prost(uint64, tag = "3")]
    limit: u64,
    #[prost(uint64, tag = "4")]
    file_offset: u64,
    #[prost(uint64, tag = "5")]
    path: u64,
    #[prost(uint64, tag = "6")]
    build_id: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(uint64, tag = "3")]
    address: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "3")]
    system_name: u64,
}

struct Builder<'a> {
    profile: &'a Profiler,
    document: Document,
    strings: Interner<u8>,
    /// By DSO.
    mappings: Map<u32, usize>,
    /// By frame. `None` is the mark of a cut.
    locations: Map<Option<u32>, u64>,
}

impl Builder<'_> {
    fn text(&mut self, text: &str) -> u64 {
        let index = self.strings.intern(text.as_bytes());
        if index as usize == self.document.strings.len() {
            self.document.strings.push(text.to_owned());
        }
        index.into()
    }

    /// Each file is mapped at its own offsets, so that the processes that share it share a mapping.
    fn mapping(&mut self, function: &analysis::Function) -> u64 {
        let (id, start, end) = (function.dso.0, function.offsets.start, function.offsets.end);
        if !self.mappings.contains_key(&id) {
            let (path, build_id) = (self.text(&function.path), self.text(&hex(&function.build_id)));
            let (index, start) = (self.document.mappings.len(), if function.is_kernel { start } else { 0 });
            self.document.mappings.push(Mapping {
                id: index as u64 + 1,
                start,
                limit: end,
                file_offset: 0,
                path,
                build_id,
                has_functions: true,
            });
            self.mappings.insert(id, index);
        }
        let mapping = &mut self.document.mappings[self.mappings[&id]];
        (mapping.start, mapping.limit) = (mapping.start.min(start), mapping.limit.max(end));
        mapping.id
    }

    fn location(&mut self, frame: Option<FrameId>) -> u64 {
        let key = frame.map(|frame| frame.0);
        if let Some(&id) = self.locations.get(&key) {
            return id;
        }
        let id = self.document.locations.len() as u64 + 1;
        let name = self.text(&frame.map_or(CUT_LABEL.to_owned(), |frame| self.profile.label(frame)));
        let (mapping, address, system_name) =
            frame.map(|frame| self.profile.function(frame)).map_or((0, 0, 0), |function| {
                (self.mapping(&function), function.offsets.start, self.text(&function.mangled_name))
            });
        self.document.functions.push(Function { id, name, system_name });
        self.document.locations.push(Location { id, mapping, address, lines: vec![Line { function: id }] });
        self.locations.insert(key, id);
        id
    }
}

pub fn pprof(profile: &Profiler, event: usize, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    let run = profile.run();
    let mut builder = Builder {
        profile,
        document: Document::default(),
        strings: Interner::default(),
        mappings: Map::default(),
        locations: Map::default(),
    };
    builder.text("");
    for stack in profile.thread_stacks(event, filter) {
        let locations = stack.frames.iter().map(|&frame| builder.location(frame)).collect();
        let pid = stack.pid.to_string();
        let labels = [
            ("board", run.facts.get(fact::HOSTNAME)),
            ("arch", run.facts.get(fact::ARCH)),
            ("process", &stack.process),
            ("pid", &pid),
            ("thread", &stack.thread),
        ];
        let labels = labels
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(key, text)| Label { key: builder.text(key), text: builder.text(text) })
            .collect();
        builder.document.samples.push(Sample {
            locations,
            values: vec![stack.samples, stack.weight],
            labels,
        });
    }

    let (period, event) = (profile.nominal_period(event), &run.events[event]);
    let (name, unit) = if event.attr.is_clock() {
        ("cpu", "nanoseconds")
    } else if event.is_memory() {
        ("inuse_space", "bytes")
    } else {
        (&event.name[..], if event.has_waits { "nanoseconds" } else { "count" })
    };
    let weight = ValueType { name: builder.text(name), unit: builder.text(unit) };
    let samples = ValueType { name: builder.text("samples"), unit: builder.text("count") };
    let document = Document {
        sample_types: vec![samples, weight.clone()],
        period_type: Some(weight),
        period,
        time: run.facts.get(fact::STARTED).parse::<u64>().map_or(0, |seconds| seconds.saturating_mul(SECOND)),
        duration: run.status.map_or(0, |status| status.elapsed),
        ..builder.document
    };
    let mut packed = flate2::write::GzEncoder::new(out, flate2::Compression::default());
    packed.write_all(&document.encode_to_vec())?;
    packed.finish().map(drop)
}

/// Each sample's innermost function, and its values.
#[cfg(test)]
pub fn leaf_values(packed: &[u8]) -> Vec<(String, Vec<u64>)> {
    let mut bytes = Vec::new();
    io::copy(&mut flate2::read::GzDecoder::new(packed), &mut bytes).unwrap();
    let Document { samples, functions, strings, .. } = Document::decode(&bytes[..]).unwrap();
    let name = |location: u64| strings[functions[location as usize - 1].name as usize].clone();
    samples.into_iter().map(|sample| (name(sample.locations[0]), sample.values)).collect()
}
