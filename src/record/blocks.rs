//! What the recorder does so that each block stands alone. Mappings and names are not passed on as they
//! come, but written in each block before the first sample that needs them.

use super::Recorder;
use crate::event::wait::Wait;
use crate::event::{Body, Mode, Note, Sample};
use crate::machine::{Introductions, Machine};
use crate::message::Result;
use crate::record::Spool;

#[derive(Default)]
pub struct Blocks {
    introductions: Introductions,
    /// The longest time for which a thread was ready to run and did not, since it was last taken.
    longest_delay: u64,
}

impl Blocks {
    pub(super) fn forget_introductions(&mut self) {
        self.introductions = Introductions::default();
    }
}

impl Recorder<'_> {
    pub fn read_kernel_names(&mut self) {
        if self.content.names {
            self.resolver.read_kernel_names();
        }
    }

    pub fn take_longest_delay(&mut self) -> u64 {
        self.blocks.as_mut().map_or(0, |blocks| std::mem::take(&mut blocks.longest_delay))
    }

    /// Call it before each record. A block begins with a status if it can, since time without samples is
    /// accounted for from the first of those on.
    #[inline(never)]
    pub(super) fn turn_block(&mut self, body: &Body) -> Result<()> {
        let is_in_head = match body {
            Body::Mmap(map) => map.path.starts_with(b"[kernel.kallsyms]"),
            Body::Note(Note::Facts(_))
            | Body::Attr { .. }
            | Body::EventName { .. }
            | Body::TracingData(_) => true,
            _ => false,
        };
        if is_in_head || !self.spool.turn_block(matches!(body, Body::Note(Note::Status(_))))? {
            return Ok(());
        }
        self.blocks.iter_mut().for_each(Blocks::forget_introductions);
        let start = self.spool.position();
        self.resolver.machine.run.restate(&mut |body| self.spool.encoder.record_at(0, body));
        self.spool.commit(start)
    }

    /// A new task has its parent's name.
    pub(super) fn introduce_parent(&mut self, body: &Body, time: u64) {
        if let (Some(blocks), Body::Fork { task, .. }) = (&mut self.blocks, body) {
            let emit = &mut |body: Body| self.spool.encoder.record_at(time, body);
            blocks.introductions.thread(&self.resolver.machine, task.parent_pid, task.parent_tid, emit);
        }
    }

    /// Call it once the sample, and its stack if it has one, are looked up.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub(super) fn introduce(&mut self, sample: &Sample, has_stack: bool) {
        let Recorder { blocks: Some(blocks), resolver, spool, content, stack, .. } = self else { return };
        let (context, content) = (resolver.machine.tasks.context(sample), *content);
        let is_raw = has_stack && !content.unwinds;
        let has_name = content.names || content.labels.is_some() && sample.mode == Mode::Kernel;
        let leaf = (has_name && (is_raw || !has_stack))
            .then(|| resolver.frame_in(sample.pid, &context, sample.mode, sample.ip));
        let (machine, introductions) = (&mut resolver.machine, &mut blocks.introductions);
        let emit = &mut |body: Body| write(spool, content, is_raw, sample.time, body);
        introductions.thread(machine, sample.pid, sample.tid, emit);
        let mut address = |machine: &mut Machine, mode: Mode, address: u64, frame| {
            introductions.address(machine, (sample.pid, context.space_of(mode)), mode, address, emit);
            Option::inspect(frame, |&frame| introductions.function(machine, frame, emit));
        };
        address(machine, sample.mode, sample.ip, leaf);
        if is_raw {
            for span in machine.tasks.mappings(sample.pid).spans() {
                address(machine, Mode::User, span.start, None);
            }
        }
        if has_stack && (content.unwinds || content.names) {
            for (index, &frame) in stack.frames.iter().enumerate() {
                address(machine, stack.mode(index, sample), stack.lookup_address(index), Some(frame));
            }
        }
        machine.keep_replacing_changes();
        if machine.run.has_waits(sample.event) {
            blocks.longest_delay =
                blocks.longest_delay.max(Wait::parse(sample.raw).map_or(0, |wait| wait.runnable));
        }
    }
}

fn write(spool: &mut Spool, content: super::Content, needs_images: bool, time: u64, body: Body) {
    content.filter(body, needs_images).inspect(|&body| spool.encoder.record_at(time, body));
}
