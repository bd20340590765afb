//! Passes records to the output, with each name before the first sample that needs it.

use super::Spool;
use crate::arch::Writer;
use crate::data::attr::{field, flag, read_format, ATTR_SIZE};
use crate::data::features::feature;
use crate::data::record::{kind, misc, HEADER_SIZE, LARGEST_RECORD};
use crate::data::{Attr, Item, Mmap, Mode, Note, PlainSamples, Sample, Sink, CONTEXT_KERNEL, CONTEXT_USER};
use crate::message::Result;
use crate::model::{Context, Kind, Model, News, Stack};
use crate::symbols::MOST_NAME_BYTES;
use crate::sys::ENDIAN;
use crate::transport::Output;
use std::ops::Range;

const IDENTIFIED_SPACES: usize = 8;

#[derive(Clone, Copy)]
pub struct Content {
    pub names: bool,
    /// Turn registers and stack copies into plain call chains.
    pub unwinds: bool,
    /// See [`crate::data::to_little_endian`].
    pub swaps: bool,
}

pub struct Recorder {
    pub model: Model,
    pub spool: Spool,
    content: Content,
    stack: Stack,
    /// Without names: the addresses around recent samples whose file is recorded, and their address
    /// space. The first is the kernel's, and processes share the rest by their spaces' low bits.
    identified: [(Range<u64>, u32); 1 + IDENTIFIED_SPACES],
}

impl Recorder {
    pub fn new(mut model: Model, output: Output, content: Content, most_bytes: u64) -> Recorder {
        model.news = Some(Vec::new());
        let (stack, identified) = Default::default();
        Recorder { model, spool: Spool::new(output, most_bytes, content.swaps), content, stack, identified }
    }

    pub fn finish(&mut self) -> Result<()> {
        self.spool.finish(self.model.lost())
    }

    #[inline(never)]
    fn write_news(&mut self) {
        let mut out = Writer::new(&mut self.spool.buffer, ENDIAN);
        let mut all = self.model.news.take().unwrap_or_default();
        for news in all.drain(..) {
            match news {
                News::File(file) => {
                    let dso = self.model.dso(file);
                    let jit_pid = if let Kind::Jit(pid) = dso.kind { pid } else { 0 };
                    let gap = if self.content.names { dso.gap } else { dso.gap.without_names() };
                    let file = dso.number;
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
                News::Forgotten(file) => out.note(&Note::Forget(file)),
                News::Function(_) if !self.content.names => {}
                News::Function(frame) => {
                    let frame = self.model.frame(frame);
                    let name = self.model.names.get(frame.name);
                    let (name, size) = (
                        &name[..name.len().min(MOST_NAME_BYTES)],
                        (frame.end - frame.start).min(u32::MAX.into()),
                    );
                    out.note(&Note::Symbol {
                        file: self.model.dso(frame.dso).number,
                        start: frame.start,
                        size: size as u32,
                        name,
                    });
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
                    out.mmap(
                        &Mmap { generation: module.number.into(), ..map },
                        self.model.events[0].attr.trailer(),
                    );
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

    #[inline(never)]
    fn copy_samples_and_news(&mut self, records: &[u8], size: usize) -> Result<()> {
        self.spool.copy_samples(records, size)?;
        let start = self.spool.buffer.len();
        self.write_news();
        self.spool.commit(start)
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
        let mut out = Writer::new(&mut self.spool.buffer, ENDIAN);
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
        let start = self.spool.buffer.len();
        if self.content.unwinds {
            self.write_unwound(record, sample);
        } else {
            if record.len() > sample.chain_offset && self.model.has_stacks(sample.event) {
                self.look_up_raw_stack(sample);
            }
            // A flat report goes by this address, which with a precise event is not the stack's leaf.
            let context = self.model.context(sample);
            self.look_up(sample, &context);
            if self.has_news() {
                self.write_news();
            }
            self.spool.buffer.extend_from_slice(record);
        }
        self.spool.commit_sample(start)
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
        self.spool.copy_samples(&all[copied..], size)
    }

    fn other(&mut self, record: &[u8], item: &Item) -> Result<()> {
        let start = self.spool.buffer.len();
        self.identified = Default::default();
        if !self.has_news() && self.model.has_garbage() {
            self.model.collect_garbage(Vec::new());
            self.write_news();
        }
        match *item {
            Item::Mmap(map) => {
                let dso = self.model.map(&map);
                let generation = self.model.dso(dso).number.into();
                let trailer_size = self.model.events[0].attr.trailer().len();
                let trailer = &record[record.len().saturating_sub(trailer_size)..];
                self.spool.out().mmap(&Mmap { generation, ..map }, trailer);
                return self.spool.commit(start);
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
                self.spool
                    .out()
                    .bytes(&record[..HEADER_SIZE])
                    .bytes(&written.encode(ENDIAN))
                    .bytes(&record[HEADER_SIZE + ATTR_SIZE..]);
            }
            Item::Feature(feature::TRACING_DATA, payload) => {
                self.spool.out().tracing_data(payload);
                self.spool.commit(start)?;
                // `count_samples` cannot step over a payload, so no sample may share the buffer with it.
                return self.spool.flush();
            }
            // The unwound chains are only in the output; this model gets what the kernel gave.
            Item::Note(Note::Facts(text)) if self.content.unwinds => {
                self.spool.out().note(&Note::Facts(
                    &[text, crate::data::fact::UNWOUND.as_bytes(), b"=on the board\n"].concat(),
                ));
            }
            _ => self.spool.buffer.extend_from_slice(record),
        }
        if !self.spool.is_full {
            self.model.apply(item);
        }
        if self.model.processes.has_stale_comms() {
            self.model.processes.renumber_comms(&mut []);
        }
        self.spool.commit(start)
    }

    fn begin_batch(&mut self) {
        self.model.refresh();
        self.identified = Default::default();
    }
}
