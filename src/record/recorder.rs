//! Passes records to the output, with each name before the first sample that needs it.

use super::Output;
use crate::arch::{Endian, Writer};
use crate::data::attr::{field, flag, read_format, ATTR_SIZE};
use crate::data::features::feature;
use crate::data::record::{kind, misc, take_record, HEADER_SIZE, LARGEST_RECORD};
use crate::data::{
    to_little_endian, Attr, Decoder, Item, Mmap, Mode, Note, PlainSamples, Sample, Sink, CONTEXT_KERNEL,
    CONTEXT_USER,
};
use crate::message::Result;
use crate::model::{Context, Kind, Model, News, Stack};
use crate::symbols::MOST_NAME_BYTES;
use crate::sys::ENDIAN;
use std::ops::Range;

const FLUSH_BYTES: usize = 16 << 10;
/// From this size on, one more write costs less than a copy.
const UNBUFFERED_BYTES: usize = 8 << 10;
const END_NOTE_BYTES: u64 = 32;
const IDENTIFIED_SPACES: usize = 8;

#[derive(Clone, Copy)]
pub struct Content {
    pub names: bool,
    /// Turn registers and stack copies into plain call chains.
    pub unwinds: bool,
    /// See [`to_little_endian`].
    pub swaps: bool,
}

pub struct Recorder {
    pub model: Model,
    pub output: Output,
    /// In the output or on the way there.
    pub samples: u64,
    /// The size limit is reached, and nothing more is taken.
    pub is_full: bool,
    content: Content,
    most_bytes: u64,
    buffer: Vec<u8>,
    /// The buffer is looked at when it grows beyond this.
    mark: usize,
    has_failed: bool,
    swapper: Option<Decoder>,
    stack: Stack,
    /// Without names: the addresses around recent samples whose file is recorded, and their address
    /// space. The first is the kernel's, and processes share the rest by their spaces' low bits.
    identified: [(Range<u64>, u32); 1 + IDENTIFIED_SPACES],
}

impl Recorder {
    pub fn new(mut model: Model, output: Output, content: Content, most_bytes: u64) -> Recorder {
        model.news = Some(Vec::new());
        let mut buffer = Vec::new();
        Writer::new(&mut buffer, ENDIAN).stream_header();
        let (stack, identified) = Default::default();
        Recorder {
            model,
            output,
            samples: 0,
            is_full: false,
            content,
            most_bytes,
            buffer,
            mark: 0,
            has_failed: false,
            swapper: content.swaps.then(|| Decoder::new(ENDIAN)),
            stack,
            identified,
        }
    }

    fn out(&mut self) -> Writer<'_> {
        Writer::new(&mut self.buffer, ENDIAN)
    }

    /// Sends all that is buffered.
    pub fn end_round(&mut self) -> Result<()> {
        let start = self.buffer.len();
        self.out().finished_round();
        self.commit(start)?;
        self.flush()?;
        self.output.sync().map_err(|error| self.output.explain(&error, self.samples))
    }

    pub fn finish(&mut self) -> Result<()> {
        let end = Note::End { samples: self.samples, lost: self.model.lost() };
        self.out().note(&end);
        self.flush()?;
        self.output.sync().map_err(|error| self.output.explain(&error, self.samples))
    }

    /// Takes back what was added from `start` on, if it passes the size limit.
    #[inline(never)]
    fn commit(&mut self, start: usize) -> Result<()> {
        self.is_full |= self.buffer.len() as u64 > self.room();
        if self.is_full {
            self.samples -= count_samples(&self.buffer[start..]);
            self.buffer.truncate(start);
        }
        if self.buffer.len() >= FLUSH_BYTES {
            self.flush()?;
        }
        self.mark = if self.is_full { 0 } else { self.room().min(FLUSH_BYTES as u64) as usize };
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.buffer);
        let result = self.send(&buffer);
        buffer.clear();
        (self.buffer, self.mark) = (buffer, 0);
        result
    }

    /// Writes the last of the records that `samples` counts.
    fn send(&mut self, records: &[u8]) -> Result<()> {
        if self.has_failed {
            return Ok(());
        }
        let before = self.output.written;
        // The board's own order is known when it is built, and most boards need none of this.
        let swapper = self.swapper.as_mut().filter(|_| ENDIAN == Endian::Big);
        let swapped = swapper.map(|decoder| to_little_endian(records, decoder));
        self.output.write(swapped.as_deref().unwrap_or(records)).map_err(|error| {
            self.has_failed = true;
            let saved = count_samples(&records[..(self.output.written - before) as usize]);
            self.output.explain(&error, self.samples - count_samples(records) + saved)
        })
    }

    fn room(&self) -> u64 {
        self.most_bytes.saturating_sub(self.output.written + END_NOTE_BYTES)
    }

    #[inline(never)]
    fn write_news(&mut self) {
        let mut out = Writer::new(&mut self.buffer, ENDIAN);
        let mut all = self.model.news.take().unwrap_or_default();
        for news in all.drain(..) {
            match news {
                News::File(file) => {
                    let dso = self.model.dso(file);
                    let jit_pid = if let Kind::Jit(pid) = dso.kind { pid } else { 0 };
                    let gap = if self.content.names { dso.gap } else { dso.gap.without_names() };
                    out.note(&Note::File {
                        file,
                        jit_pid,
                        gap: gap as u32,
                        identity: &dso.identity.encode(),
                    });
                    out.build_id(dso.is_kernel(), self.model.names.get(dso.path), &dso.identity.build_id);
                    // No sysroot has the kernel's code for user space, and a raw stack may pass through it.
                    if !dso.image.is_empty() && !self.content.unwinds && self.model.has_stacks(0) {
                        out.note(&Note::Image { file, bytes: &dso.image });
                    }
                }
                News::Function(_) if !self.content.names => {}
                News::Function(frame) => {
                    let frame = self.model.frame(frame);
                    let name = self.model.names.get(frame.name);
                    let (name, size) = (
                        &name[..name.len().min(MOST_NAME_BYTES)],
                        (frame.end - frame.start).min(u32::MAX.into()),
                    );
                    out.note(&Note::Symbol { file: frame.dso, start: frame.start, size: size as u32, name });
                }
                News::Module { start, end, dso } => {
                    let module = self.model.dso(dso);
                    let (offset, path) = (start.wrapping_sub(module.base), self.model.names.get(module.path));
                    let map = Mmap {
                        mode: Mode::Kernel,
                        pid: u32::MAX,
                        start,
                        length: end - start,
                        offset,
                        path,
                        ..Mmap::default()
                    };
                    out.mmap(&Mmap { generation: dso.into(), ..map }, self.model.events[0].attr.trailer());
                }
            }
        }
        self.model.news = Some(all);
    }

    #[inline(always)]
    fn has_news(&self) -> bool {
        matches!(&self.model.news, Some(news) if !news.is_empty())
    }

    /// Makes the model learn what a reader will need for the sample's own address.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn look_up(&mut self, sample: &Sample, context: &Context) {
        let (mode, address) = (sample.mode(), sample.ip);
        if self.content.names {
            self.model.frame_in(sample.pid, context, mode, address);
        } else if !self.identified(context, mode).contains(&address) {
            let (slot, space) = identified_slot(context, mode);
            self.identified[slot] = (self.model.identify_only(sample.pid, mode, address), space);
        }
    }

    /// Takes as many samples of `size` bytes as the limit allows.
    #[inline(never)]
    fn copy_samples(&mut self, mut records: &[u8], size: usize) -> Result<()> {
        let fits = !self.is_full && (self.buffer.len() + records.len()) as u64 <= self.room();
        if fits && records.len() >= UNBUFFERED_BYTES {
            self.flush()?;
            self.samples += (records.len() / size) as u64;
            return self.send(records);
        }
        while !records.is_empty() && !self.is_full {
            let (start, room) = (self.buffer.len(), self.mark.saturating_sub(self.buffer.len()));
            let (piece, rest) = records.split_at(records.len().min((room / size).max(1) * size));
            self.buffer.extend_from_slice(piece);
            (self.samples, records) = (self.samples + (piece.len() / size) as u64, rest);
            self.commit(start)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn copy_samples_and_news(&mut self, records: &[u8], size: usize) -> Result<()> {
        self.copy_samples(records, size)?;
        let start = self.buffer.len();
        self.write_news();
        self.commit(start)
    }

    /// Writes the sample with a chain of true frames in place of all that led to them.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn write_unwound(&mut self, record: &[u8], sample: &Sample) {
        self.model.stack(sample, &mut self.stack);
        self.write_news();
        let room = (LARGEST_RECORD - sample.chain_offset - sample.raw.len()).saturating_sub(32) / 8;
        let addresses = &self.stack.addresses[..self.stack.addresses.len().min(room)];
        let (kernel, user) = addresses.split_at(self.stack.kernel_depth.min(addresses.len()));
        let cut = self.stack.cut.map_or(0, |cut| u16::from(cut.code()) << misc::CUT_SHIFT);
        let mut out = Writer::new(&mut self.buffer, ENDIAN);
        let start = out.begin_record(kind::SAMPLE, sample.misc & !misc::CUT_MASK | cut);
        out.bytes(&record[HEADER_SIZE..sample.chain_offset]);
        out.u64((addresses.len() + usize::from(!kernel.is_empty()) + usize::from(!user.is_empty())) as u64);
        for (context, addresses) in [(CONTEXT_KERNEL, kernel), (CONTEXT_USER, user)] {
            if !addresses.is_empty() {
                out.u64(context);
            }
            for address in addresses {
                out.out.extend_from_slice(&address.to_ne_bytes());
            }
        }
        if self.model.events[sample.event].attr.samples(field::RAW) {
            out.u32(sample.raw.len() as u32).bytes(sample.raw);
        }
        out.end_record(start, &[]);
    }

    /// For a sample that is written as it is, and unwound when it is read.
    #[inline(never)]
    fn look_up_raw_stack(&mut self, sample: &Sample) {
        self.model.identify_all(sample.pid);
        if self.content.names {
            // The board's names serve wherever the report has no better file.
            self.model.stack(sample, &mut self.stack);
        }
    }

    /// Addresses whose file is known to be recorded.
    #[inline(always)]
    fn identified(&self, context: &Context, mode: Mode) -> Range<u64> {
        let (slot, space) = identified_slot(context, mode);
        match &self.identified[slot] {
            (known, known_space) if *known_space == space => known.clone(),
            _ => 0..0,
        }
    }
}

#[inline(always)]
fn identified_slot(context: &Context, mode: Mode) -> (usize, u32) {
    match mode {
        Mode::User => (1 + context.space as usize % IDENTIFIED_SPACES, context.space),
        _ => (0, 0),
    }
}

impl Sink for Recorder {
    fn sample(&mut self, record: &[u8], sample: &Sample) -> Result<()> {
        let start = self.buffer.len();
        if self.content.unwinds {
            self.write_unwound(record, sample);
        } else {
            if record.len() > sample.chain_offset && self.model.has_stacks(sample.event) {
                self.look_up_raw_stack(sample);
            }
            let context = self.model.context(sample);
            self.look_up(sample, &context);
            if self.has_news() {
                self.write_news();
            }
            self.buffer.extend_from_slice(record);
        }
        self.samples += 1;
        if self.buffer.len() > self.mark {
            return self.commit(start);
        }
        Ok(())
    }

    #[cfg_attr(board_build, optimize(speed))]
    fn plain_samples(&mut self, mut samples: PlainSamples) -> Result<()> {
        let (all, size, mut sample) = (samples.records, samples.record_size(), Sample::default());
        let mut copied = 0;
        while samples.next_into(&mut sample).is_some() {
            let context = self.model.context(&sample);
            self.look_up(&sample, &context);
            if self.has_news() {
                let before_sample = all.len() - samples.records.len() - size;
                self.copy_samples_and_news(&all[copied..before_sample], size)?;
                copied = before_sample;
            }
            if self.content.names {
                samples.take_while_like(&sample, |hit| {
                    self.model.cached_frame(&context, hit.mode, hit.ip).is_some()
                });
            } else {
                let (kernel, user) =
                    (self.identified(&context, Mode::Kernel), self.identified(&context, Mode::User));
                samples.take_while_like(&sample, |hit| match hit.mode {
                    Mode::User => user.contains(&hit.ip),
                    _ => kernel.contains(&hit.ip),
                });
            }
        }
        self.copy_samples(&all[copied..], size)
    }

    fn other(&mut self, record: &[u8], item: &Item) -> Result<()> {
        let start = self.buffer.len();
        self.identified = Default::default();
        match *item {
            Item::Mmap(map) => {
                let generation = self.model.map(&map).into();
                let trailer_size = self.model.events[0].attr.trailer().len();
                let trailer = &record[record.len().saturating_sub(trailer_size)..];
                self.out().mmap(&Mmap { generation, ..map }, trailer);
                return self.commit(start);
            }
            Item::Event(attr) => {
                // perf 6.1 may not know how the counter was read.
                let attr = Attr { read_format: attr.read_format & read_format::ID, ..attr };
                let mut written =
                    Attr { flags: attr.flags | if attr.has(flag::MMAP) { flag::MMAP2 } else { 0 }, ..attr };
                // Without it, perf would call a plain event `cpu-clock:HG`.
                if !attr.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER) && attr.precise == 0 {
                    written.flags |= flag::EXCLUDE_GUEST;
                }
                if self.content.unwinds {
                    written.sample_type &= !(field::REGS_USER | field::STACK_USER);
                    written.flags &= !flag::EXCLUDE_CALLCHAIN_USER;
                    (written.user_registers, written.user_stack_bytes) = (0, 0);
                }
                self.out()
                    .bytes(&record[..HEADER_SIZE])
                    .bytes(&written.encode(ENDIAN))
                    .bytes(&record[HEADER_SIZE + ATTR_SIZE..]);
            }
            Item::Feature(feature::TRACING_DATA, payload) => {
                self.out().tracing_data(payload);
                self.commit(start)?;
                // `count_samples` cannot step over a payload, so no sample may share the buffer with it.
                return self.flush();
            }
            // The unwound chains are only in the output; this model gets what the kernel gave.
            Item::Note(Note::Facts(text)) if self.content.unwinds => {
                self.out().note(&Note::Facts(
                    &[text, crate::data::fact::UNWOUND.as_bytes(), b"=on the board\n"].concat(),
                ));
            }
            _ => self.buffer.extend_from_slice(record),
        }
        if !self.is_full {
            self.model.apply(item);
        }
        if self.model.processes.has_stale_comms() {
            self.model.processes.renumber_comms(&mut []);
        }
        self.commit(start)
    }

    fn begin_batch(&mut self) {
        self.model.refresh();
        self.identified = Default::default();
    }
}

fn count_samples(mut records: &[u8]) -> u64 {
    std::iter::from_fn(|| take_record(&mut records, ENDIAN))
        .filter(|(header, _)| header.kind == kind::SAMPLE)
        .count() as u64
}
