//! Passes records to the output, with each name before the first sample that needs it.

use super::{Spool, Totals};
use crate::event::attr::{field, flag};
use crate::event::{fact, Attr, Body, FileNumber, Mmap, Mode, Note, PackedSamples, Record, Sample, Sink};
use crate::machine::{Context, Machine, Unnamed};
use crate::message::Result;
use crate::resolve::{Detail, Resolver, Sources, Stack};
use std::ops::Range;

const IDENTIFIED_SPACES: usize = 8;

#[derive(Clone, Copy)]
pub struct Content {
    pub names: bool,
    /// Turn registers and stack copies into plain call chains.
    pub unwinds: bool,
    /// In a polled run, the file of the made-up kernel frames. Nothing else could give their names.
    pub labels: Option<FileNumber>,
}

impl Content {
    /// What the recording holds of something that the machine has learnt.
    pub(super) fn filter(self, mut body: Body, needs_images: bool) -> Option<Body> {
        match &mut body {
            Body::Note(Note::Symbol { file, .. }) if !self.names && self.labels != Some(*file) => {
                return None
            }
            Body::Note(Note::Image { .. }) if !needs_images => return None,
            Body::Note(Note::File { unnamed_code, .. }) if !self.names => {
                *unnamed_code = Unnamed::from_code(*unnamed_code).without_names() as u32
            }
            _ => {}
        }
        Some(body)
    }
}

pub struct Recorder<'a> {
    pub(super) resolver: Resolver,
    pub(super) spool: Spool<'a>,
    pub(super) content: Content,
    pub(super) stack: Stack,
    #[cfg(feature = "flight")]
    pub(super) blocks: Option<super::blocks::Blocks>,
    /// Without names: the addresses around recent samples whose file is recorded, and their address
    /// space. The first is the kernel's, and processes share the rest by their spaces' low bits.
    identified: [(Range<u64>, u32); 1 + IDENTIFIED_SPACES],
}

impl<'a> Recorder<'a> {
    pub fn new(mut machine: Machine, sources: Sources, spool: Spool<'a>, content: Content) -> Recorder<'a> {
        machine.log_changes();
        let resolver =
            Resolver::new(machine, sources, Detail { skips_bounds: !content.names, ..Detail::default() });
        let (stack, identified) = Default::default();
        Recorder {
            #[cfg(feature = "flight")]
            blocks: spool.packer.as_ref().map(|_| Default::default()),
            resolver,
            spool,
            content,
            stack,
            identified,
        }
    }

    pub fn totals(&self) -> Totals {
        self.spool.totals
    }

    #[cfg(test)]
    pub fn machine(&self) -> &Machine {
        &self.resolver.machine
    }

    pub fn lost(&self) -> u64 {
        self.resolver.machine.run.lost()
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
    fn write_changes(&mut self) {
        let (content, machine) = (self.content, &mut self.resolver.machine);
        // No sysroot has the kernel's code for user space, and a raw stack may pass through it.
        let needs_images =
            !content.unwinds && (0..machine.run.events.len()).any(|event| machine.run.has_stacks(event));
        machine.write_changes(&mut |body| {
            if let Some(body) = content.filter(body, needs_images) {
                self.spool.encoder.record(&Record::new(0, body))
            }
        });
    }

    #[inline(always)]
    fn has_changes(&self) -> bool {
        self.resolver.machine.has_changes()
    }

    /// Makes the machine learn what a reader will need for the sample's own address.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn look_up(&mut self, sample: &Sample, context: &Context) {
        let (mode, address) = (sample.mode, sample.ip);
        if self.content.names {
            self.resolver.frame_in(sample.pid, context, mode, address);
        } else if !self.identified(context, mode).contains(&address) {
            let (slot, space) = identified_slot(context, mode);
            self.identified[slot] = (self.resolver.identify(sample.pid, mode, address), space);
        }
    }

    #[inline(never)]
    fn copy_samples_and_changes(&mut self, samples: PackedSamples) -> Result<()> {
        self.spool.copy_samples(samples)?;
        let start = self.spool.position();
        self.write_changes();
        self.spool.commit(start)
    }

    #[cfg_attr(board_build, optimize(speed))]
    fn sample(&mut self, record: &Record, sample: &Sample) -> Result<()> {
        let (start, has_stack) = (self.spool.position(), self.resolver.machine.run.has_stacks(sample.event));
        if has_stack && self.content.unwinds {
            self.resolver.stack(sample, &mut self.stack);
            #[cfg(feature = "flight")]
            if self.blocks.is_some() {
                self.introduce(sample, true);
            }
            self.write_changes();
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
            let context = self.resolver.machine.tasks.context(sample);
            self.look_up(sample, &context);
            #[cfg(feature = "flight")]
            if self.blocks.is_some() {
                self.introduce(sample, has_stack);
            }
            if self.has_changes() {
                self.write_changes();
            }
            self.spool.encoder.record(record);
        }
        self.spool.commit_sample(start)
    }

    /// For a sample that is written as it is, and unwound when it is read.
    #[inline(never)]
    fn look_up_raw_stack(&mut self, sample: &Sample) {
        self.resolver.identify_all(sample.pid);
        if self.content.names {
            // The board's names serve wherever the report has no better file.
            self.resolver.stack(sample, &mut self.stack);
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
        #[cfg(feature = "flight")]
        if self.blocks.is_some() {
            return crate::event::one_by_one(samples, self);
        }
        let mut copied = 0;
        while samples.next_into(&mut sample).is_some() {
            let context = self.resolver.machine.tasks.context(&sample);
            self.look_up(&sample, &context);
            if self.has_changes() {
                let before_sample = all.len() - samples.records.len() - layout.size;
                self.copy_samples_and_changes(PackedSamples {
                    records: &all[copied..before_sample],
                    layout,
                })?;
                copied = before_sample;
            }
            if self.content.names {
                samples.take_while_like(&sample, |hit| {
                    self.resolver.cached_frame(&context, hit.mode, hit.ip).is_some()
                });
            } else {
                let known = [self.identified(&context, Mode::Kernel), self.identified(&context, Mode::User)];
                samples.skip_within(&sample, &known);
            }
        }
        self.spool.copy_samples(PackedSamples { records: &all[copied..], layout })
    }

    fn record(&mut self, record: &Record) -> Result<()> {
        #[cfg(feature = "flight")]
        if self.blocks.is_some() {
            self.turn_block(&record.body)?;
        }
        if let Body::Sample(sample) = record.body {
            return self.sample(record, sample);
        }
        let start = self.spool.position();
        self.identified = Default::default();
        if !self.has_changes() && self.resolver.has_garbage() {
            self.resolver.collect_garbage(Vec::new());
            self.write_changes();
            #[cfg(feature = "flight")]
            self.blocks.iter_mut().for_each(super::blocks::Blocks::forget_introductions);
        }
        #[cfg(feature = "flight")]
        self.introduce_parent(&record.body, record.time);
        // What comes after the size limit is in no total.
        let mapped = if self.totals().is_full { None } else { self.resolver.apply(record) };
        match record.body {
            Body::Note(Note::Status(_)) => self.spool.begin_stretch(),
            Body::KernelCode { start, .. } if self.resolver.machine.run.is_polled() => {
                let machine = &mut self.resolver.machine;
                let dso = machine.locate(0, Mode::Kernel, start).dso;
                self.content.labels = Some(machine.dsos[dso].number);
            }
            Body::Lost(_) => self.spool.totals.has_lost_to_link |= self.spool.is_link_slow(),
            _ => {}
        }
        #[cfg(feature = "flight")]
        if self.blocks.is_some() && matches!(record.body, Body::Mmap(map) if map.mode == Mode::User) {
            return self.spool.commit(start);
        }
        let facts;
        // The unwound chains are only in the output; the machine gets what the kernel gave.
        let body = match record.body {
            Body::Mmap(map) => Body::Mmap(Mmap {
                file: mapped.map_or(map.file, |dso| self.resolver.machine.dsos[dso].number),
                ..map
            }),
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
        if self.resolver.machine.tasks.has_stale_comms() {
            self.resolver.machine.tasks.renumber_comms(&mut []);
        }
        self.spool.commit(start)
    }

    fn begin_batch(&mut self) {
        self.resolver.begin_batch();
        self.identified = Default::default();
    }

    fn is_link_slow(&self) -> bool {
        self.spool.is_link_slow()
    }
}
