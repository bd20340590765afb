//! Turns records into perf.data in its pipe form, in this machine's byte order.

use super::record::{
    kind, misc, mode_bits, take_record, HEADER_SIZE, LARGEST_RECORD, MAGIC, STREAM_HEADER_SIZE,
};
use super::{to_little_endian, Decoder};
use crate::arch::{Endian, Writer};
use crate::event::attr::{field, flag, read_format};
use crate::event::{Attr, Body, Facts, Note, Record, Sample, CONTEXT_KERNEL, CONTEXT_USER};

/// The fields of a sample that come before its call chain, each of eight bytes.
const HEAD: u64 = field::IDENTIFIER
    | field::IP
    | field::TID
    | field::TIME
    | field::ADDR
    | field::ID
    | field::STREAM_ID
    | field::CPU
    | field::PERIOD;

pub struct Encoder {
    /// Whole records that have not been taken yet.
    pub buffer: Vec<u8>,
    endian: Endian,
    /// Each event, and the ID for those of its samples that come without one.
    events: Vec<(Attr, u64)>,
    /// perf wants them after the events.
    unwritten_features: Option<Facts>,
    swapper: Option<Decoder>,
}

impl Encoder {
    pub const END_NOTE_BYTES: u64 = super::note::SMALLEST_NOTE as u64;

    /// For `is_little_endian`, see [`to_little_endian`].
    pub fn new(endian: Endian, is_little_endian: bool) -> Encoder {
        let mut buffer = Vec::new();
        Writer::new(&mut buffer, endian).stream_header();
        let swapper = (is_little_endian && endian == Endian::Big).then(|| Decoder::new(endian));
        Encoder { buffer, endian, events: Vec::new(), unwritten_features: None, swapper }
    }

    /// An `MMAP` is written from its body, so that the recorder can number its file. Anything else that
    /// has the kernel's bytes is copied.
    #[inline(never)]
    pub fn record(&mut self, record: &Record) {
        let mut out = Writer::new(&mut self.buffer, self.endian);
        if !matches!(record.body, Body::Attr { .. }) {
            self.unwritten_features.take().inspect(|facts| out.features(facts));
        }
        let trailer = self.events.first().map_or(&[][..], |(attr, _)| attr.trailer());
        match record.body {
            Body::Mmap(ref map) => {
                let own = record.encoded.len().checked_sub(trailer.len()).map(|at| &record.encoded[at..]);
                out.mmap(map, own.unwrap_or(trailer))
            }
            // The recorder writes the mapping and the name that this leads to.
            Body::KernelCode { .. } => {}
            _ if !record.encoded.is_empty() => _ = out.bytes(record.encoded),
            Body::Sample(sample) => self.sample(sample),
            Body::Comm { pid, tid, name, is_exec } => out.comm(pid, tid, name, is_exec, trailer),
            Body::Fork { task, copies_maps } => {
                out.task(kind::FORK, if copies_maps { 0 } else { misc::EXEC_OR_DATA }, task, trailer)
            }
            Body::Exit(task) => out.task(kind::EXIT, 0, task, trailer),
            Body::Lost(count) | Body::LostSamples(count) => out.lost(count, trailer),
            Body::Attr { attr, ids } => {
                let own_id = [self.events.len() as u64 + 1];
                let ids = if ids.is_empty() && attr.samples(field::ID) { &own_id } else { ids };
                out.event(&as_perf_expects(attr), ids);
                self.events.push((attr, ids.first().copied().unwrap_or(0)));
            }
            Body::BuildId { is_kernel, path, build_id } => out.build_id(is_kernel, path, build_id),
            Body::TracingData(payload) => out.tracing_data(payload),
            Body::Note(ref note) => {
                out.note(note);
                if let Note::Facts(text) = note {
                    self.unwritten_features.insert(Facts::default()).read(text);
                }
            }
            #[cfg(feature = "pmu")]
            Body::EventName { event, name } if name.contains(&b'/') || name == b"offcpu-time" => {
                let start = out.begin_record(kind::EVENT_UPDATE, 0);
                out.u64(super::record::UPDATE_OF_NAME).u64(self.events.get(event).map_or(0, |event| event.1));
                out.c_string(name).end_record(start, &[]);
            }
            #[cfg(feature = "waits")]
            Body::Switch { .. } => {}
            // Other names follow from the attribute or the tracing data. Only perf's own recordings have
            // single facts, and only the kernel's bytes have the others.
            Body::EventName { .. } | Body::Fact { .. } | Body::Throttled(_) | Body::Other => {}
        }
    }

    /// The same for a record that the next sample needs. perf sorts by time, and would put one without a
    /// time before the `FORK` or exec that it must follow.
    #[cfg(feature = "flight")]
    pub fn record_at(&mut self, time: u64, body: Body) {
        self.record(&Record::new(time, body));
        if matches!(body, Body::Mmap(_) | Body::Comm { .. } | Body::Fork { .. } | Body::Exit(_)) {
            self.set_time(time);
        }
    }

    /// Sets that in the last record's trailer.
    #[cfg(feature = "flight")]
    fn set_time(&mut self, time: u64) {
        let (end, trailer) =
            (self.buffer.len(), self.events.first().map_or(0, |(attr, _)| attr.trailer().len()));
        if trailer >= 16 {
            self.buffer.truncate(end - trailer + 8);
            Writer::new(&mut self.buffer, self.endian).u64(time);
            self.buffer.resize(end, 0);
        }
    }

    /// Writes the record with which the kernel names code that it has generated.
    #[cfg(feature = "poll")]
    pub fn kernel_code(&mut self, time: u64, start: u64, length: u32, name: &[u8]) {
        let mut out = Writer::new(&mut self.buffer, self.endian);
        let record = out.begin_record(kind::KSYMBOL, 0);
        out.u64(start).u32(length).u32(0).c_string(name).end_record(record, self.events[0].0.trailer());
        self.set_time(time);
    }

    /// Returns where the record starts.
    #[inline(always)]
    fn begin_sample(&mut self, sample: &Sample, encoded: &[u8], cut_code: u8) -> usize {
        let (attr, id) = &self.events[sample.event];
        let mut out = Writer::new(&mut self.buffer, self.endian);
        let flags = self.endian.u16(encoded, 4).unwrap_or(mode_bits(sample.mode)) & !misc::CUT_MASK;
        let start = out.begin_record(kind::SAMPLE, flags | u16::from(cut_code) << misc::CUT_SHIFT);
        let head_size = 8 * (attr.sample_type as u32 & HEAD as u32).count_ones() as usize;
        match encoded.get(HEADER_SIZE..HEADER_SIZE + head_size) {
            Some(head) => _ = out.bytes(head),
            None => write_head(&mut out, attr, *id, sample),
        }
        start
    }

    fn sample(&mut self, sample: &Sample) {
        let start = self.begin_sample(sample, &[], sample.cut_code);
        let (attr, user) = (&self.events[sample.event].0, &sample.user);
        let mut out = Writer::new(&mut self.buffer, self.endian);
        if attr.samples(field::CALLCHAIN) {
            out.u64(sample.chain.len() as u64 / 8).bytes(sample.chain);
        }
        if attr.samples(field::RAW) {
            out.u32(sample.raw.len() as u32).bytes(sample.raw);
        }
        if attr.samples(field::REGS_USER) {
            out.u64(if user.registers.is_empty() { 0 } else { 2 - u64::from(user.is_32_bit) })
                .bytes(user.registers);
        }
        if attr.samples(field::STACK_USER) {
            let size = user.stack.len().next_multiple_of(8);
            out.u64(size as u64).bytes(user.stack).bytes(&[0; 8][..size - user.stack.len()]);
            if size != 0 {
                out.u64(user.stack.len() as u64);
            }
        }
        out.end_record(start, &[]);
    }

    /// Writes the sample with a chain of true frames, of which the first `kernel_depth` are the kernel's,
    /// in place of all that led to them.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub fn unwound_sample(
        &mut self,
        sample: &Sample,
        encoded: &[u8],
        (addresses, kernel_depth): (&[u64], usize),
        cut_code: u8,
    ) {
        let start = self.begin_sample(sample, encoded, cut_code);
        let room = (LARGEST_RECORD - (self.buffer.len() - start) - sample.raw.len()).saturating_sub(32) / 8;
        let addresses = &addresses[..addresses.len().min(room)];
        let (kernel, user) = addresses.split_at(kernel_depth.min(addresses.len()));
        let mut out = Writer::new(&mut self.buffer, self.endian);
        out.u64((addresses.len() + usize::from(!kernel.is_empty()) + usize::from(!user.is_empty())) as u64);
        for (context, addresses) in [(CONTEXT_KERNEL, kernel), (CONTEXT_USER, user)] {
            if !addresses.is_empty() {
                out.u64(context);
            }
            for address in addresses {
                out.out.extend_from_slice(&address.to_ne_bytes());
            }
        }
        if self.events[sample.event].0.samples(field::RAW) {
            out.u32(sample.raw.len() as u32).bytes(sample.raw);
        }
        out.end_record(start, &[]);
    }

    /// Tells perf that all before it is in order.
    pub fn end_round(&mut self) {
        Writer::new(&mut self.buffer, self.endian).finished_round();
    }

    /// `records` as the output must get them, if that is not as they are. They come in order.
    #[inline(always)]
    pub fn swapped(&mut self, records: &[u8]) -> Option<Vec<u8>> {
        // The board's own order is known when it is built, and most boards need none of this.
        let swapper = self.swapper.as_mut().filter(|_| cfg!(target_endian = "big"));
        swapper.map(|decoder| to_little_endian(records, decoder))
    }

    /// How many whole samples lie in these bytes, which begin with a record or with the stream.
    pub fn count_samples(&self, mut records: &[u8]) -> u64 {
        if self.endian.u64(records, 0) == Some(MAGIC) {
            records = records.get(STREAM_HEADER_SIZE..).unwrap_or(&[]);
        }
        let mut count = 0;
        while let Some((header, record)) = take_record(&mut records, self.endian) {
            count += u64::from(header.kind == kind::SAMPLE);
            if header.kind == kind::TRACING_DATA {
                let payload = self.endian.u32(record, HEADER_SIZE).unwrap_or(0) as usize;
                records = records.get(payload..).unwrap_or(&[]);
            }
        }
        count
    }
}

#[inline(never)]
fn write_head(out: &mut Writer, attr: &Attr, id: u64, sample: &Sample) {
    use field::*;
    for present in [IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU, PERIOD] {
        match attr.sample_type & present {
            0 => continue,
            IP => out.u64(sample.ip),
            TID => out.u32(sample.pid).u32(sample.tid),
            TIME => out.u64(sample.time),
            ADDR => out.u64(0),
            CPU => out.u32(sample.cpu).u32(0),
            PERIOD => out.u64(sample.period),
            _ => out.u64(id),
        };
    }
}

fn as_perf_expects(mut attr: Attr) -> Attr {
    // perf 6.1 may not know how the counter was read.
    attr.read_format &= read_format::ID;
    // Every mapping is written as `MMAP2`, whatever the kernel gave.
    attr.flags |= if attr.has(flag::MMAP) { flag::MMAP2 } else { 0 };
    // Without it, perf would call a plain event `cpu-clock:HG`.
    if !attr.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER) && attr.precise == 0 {
        attr.flags |= flag::EXCLUDE_GUEST;
    }
    attr
}
