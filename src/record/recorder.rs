//! Passes records to the output, with each name before the first sample that needs it.

use super::{Spool, Totals};
use crate::event::attr::{field, flag};
use crate::event::{fact, Attr, Body, FileNumber, Mmap, Mode, Note, PackedSamples, Record, Sample, Sink};
use crate::message::Result;
use crate::model::{Context, Kind, Model, News, Stack};
use crate::symbols::MOST_NAME_BYTES;
use std::ops::Range;

const IDENTIFIED_SPACES: usize = 8;

#[derive(Clone, Copy)]
pub struct Content {
    pub names: bool,
    /// Turn registers and stack copies into plain call chains.
    pub unwinds: bool,
}

pub struct Recorder<'a> {
    model: Model,
    spool: Spool<'a>,
    content: Content,
    stack: Stack,
    /// Without names: the addresses around recent samples whose file is recorded, and their address
    /// space. The first is the kernel's, and processes share the rest by their spaces' low bits.
    identified: [(Range<u64>, u32); 1 + IDENTIFIED_SPACES],
}

impl<'a> Recorder<'a> {
    pub fn new(mut model: Model, spool: Spool<'a>, content: Content) -> Recorder<'a> {
        model.news = Some(Vec::new());
        let (stack, identified) = Default::default();
        Recorder { model, spool, content, stack, identified }
    }

    pub fn totals(&self) -> Totals {
        self.spool.totals()
    }

    pub fn lost(&self) -> u64 {
        self.model.lost()
    }

    /// Sends all that is buffered.
    pub fn end_round(&mut self) -> Result<()> {
        self.spool.end_round()
    }

    pub fn finish(&mut self) -> Result<()> {
        self.spool.end_round()?;
        self.spool.finish(self.lost())
    }

    #[inline(never)]
    fn write_news(&mut self) {
        let mut write = |body: Body| self.spool.encoder.record(&Record::new(0, body));
        let mut all = self.model.news.take().unwrap_or_default();
        for news in all.drain(..) {
            match news {
                News::File(file) => {
                    let dso = self.model.dso(file);
                    let jit_pid = if let Kind::Jit(pid) = dso.kind { pid } else { 0 };
                    let gap = if self.content.names { dso.gap } else { dso.gap.without_names() };
                    let file = FileNumber(dso.number);
                    write(Body::Note(Note::File {
                        file,
                        jit_pid,
                        unnamed_code: gap as u32,
                        identity: &dso.identity.encode(),
                    }));
                    write(Body::BuildId {
                        is_kernel: dso.is_kernel(),
                        path: self.model.names.get(dso.path),
                        build_id: &dso.identity.build_id,
                    });
                    // No sysroot has the kernel's code for user space, and a raw stack may pass through it.
                    if !dso.image.is_empty() && !self.content.unwinds && self.model.has_stacks(0) {
                        write(Body::Note(Note::Image { file, bytes: &dso.image }));
                    }
                }
                News::Forgotten(file) => write(Body::Note(Note::Forget(FileNumber(file)))),
                News::Function(_) if !self.content.names => {}
                News::Function(frame) => {
                    let frame = self.model.frame(frame);
                    let name = self.model.names.get(frame.name);
                    let (name, size) = (
                        &name[..name.len().min(MOST_NAME_BYTES)],
                        (frame.end - frame.start).min(u32::MAX.into()),
                    );
                    write(Body::Note(Note::Symbol {
                        file: FileNumber(self.model.dso(frame.dso).number),
                        start: frame.start,
                        size: size as u32,
                        name,
                    }));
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
                    write(Body::Mmap(Mmap { file: FileNumber(module.number), ..map }));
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
        let (mode, address) = (sample.mode, sample.ip);
        if self.content.names {
            self.model.frame_in(sample.pid, context, mode, address);
        } else if !self.identified(context, mode).contains(&address) {
            let (slot, space) = identified_slot(context, mode);
            self.identified[slot] = (self.model.identify_only(sample.pid, mode, address), space);
        }
    }

    #[inline(never)]
    fn copy_samples_and_news(&mut self, samples: PackedSamples) -> Result<()> {
        self.spool.copy_samples(samples)?;
        let start = self.spool.position();
        self.write_news();
        self.spool.commit(start)
    }

    #[cfg_attr(board_build, optimize(speed))]
    fn sample(&mut self, record: &Record, sample: &Sample) -> Result<()> {
        let (start, has_stack) = (self.spool.position(), self.model.has_stacks(sample.event));
        if has_stack && self.content.unwinds {
            self.model.stack(sample, &mut self.stack);
            self.write_news();
            let Stack { addresses, kernel_depth, cut, .. } = &self.stack;
            self.spool.encoder.unwound_sample(
                sample,
                record.encoded,
                (addresses, *kernel_depth),
                cut.map_or(0, |cut| cut.code()),
            );
        } else {
            if has_stack {
                self.look_up_raw_stack(sample);
            }
            // A flat report goes by this address, which with a precise event is not the stack's leaf.
            let context = self.model.context(sample);
            self.look_up(sample, &context);
            if self.has_news() {
                self.write_news();
            }
            self.spool.encoder.record(record);
        }
        self.spool.commit_sample(start)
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

fn with_plain_chain(attr: Attr) -> Attr {
    Attr {
        sample_type: attr.sample_type & !(field::REGS_USER | field::STACK_USER),
        flags: attr.flags & !flag::EXCLUDE_CALLCHAIN_USER,
        user_registers: 0,
        user_stack_bytes: 0,
        ..attr
    }
}

#[inline(always)]
fn identified_slot(context: &Context, mode: Mode) -> (usize, u32) {
    match mode {
        Mode::User => (1 + context.space as usize % IDENTIFIED_SPACES, context.space),
        _ => (0, 0),
    }
}

impl Sink for Recorder<'_> {
    #[cfg_attr(board_build, optimize(speed))]
    fn samples(&mut self, mut samples: PackedSamples) -> Result<()> {
        let (all, layout, mut sample) = (samples.records, samples.layout, Sample::default());
        let mut copied = 0;
        while samples.next_into(&mut sample).is_some() {
            let context = self.model.context(&sample);
            self.look_up(&sample, &context);
            if self.has_news() {
                let before_sample = all.len() - samples.records.len() - layout.size;
                self.copy_samples_and_news(PackedSamples { records: &all[copied..before_sample], layout })?;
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
        self.spool.copy_samples(PackedSamples { records: &all[copied..], layout })
    }

    fn record(&mut self, record: &Record) -> Result<()> {
        if let Body::Sample(sample) = record.body {
            return self.sample(record, sample);
        }
        let start = self.spool.position();
        self.identified = Default::default();
        if !self.has_news() && self.model.has_garbage() {
            self.model.collect_garbage(Vec::new());
            self.write_news();
        }
        if !matches!(record.body, Body::Mmap(_)) && !self.totals().is_full {
            self.model.apply(record);
        }
        let facts;
        // The unwound chains are only in the output; the model gets what the kernel gave.
        let body = match record.body {
            Body::Mmap(map) => {
                let dso = self.model.map(&map, record.time);
                Body::Mmap(Mmap { file: FileNumber(self.model.dso(dso).number), ..map })
            }
            Body::Attr { attr, ids } if self.content.unwinds => {
                Body::Attr { attr: with_plain_chain(attr), ids }
            }
            Body::Note(Note::Facts(text)) if self.content.unwinds => {
                facts = [text, fact::UNWOUND.as_bytes(), b"=on the board\n"].concat();
                Body::Note(Note::Facts(&facts))
            }
            body => body,
        };
        self.spool.encoder.record(&Record { body, ..*record });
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
