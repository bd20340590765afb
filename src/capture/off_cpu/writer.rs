//! Hands a wait to the sink as a sample.

use super::asleep::Reader;
use super::thread::{Stack, Thread, Told};
use crate::event::attr::{field, flag};
use crate::event::syscall::SleepingStack;
use crate::event::wait::{Wait, OFF_CPU_TIME};
use crate::event::{Attr, Body, Mode, Record, Sample, Sink};
use crate::format::record::Header;
use crate::format::Decoder;
use crate::message::Result;
use crate::sys::ENDIAN;

pub struct Writer {
    pub sleepers: Reader,
    /// Times are stretched, as [`super::windows`] says.
    pub is_estimate: bool,
    /// The sink's event for waits. The next is for those whose stack comes from `/proc`, with other registers.
    event: usize,
    attr: Attr,
    raw: Vec<u8>,
}

impl Writer {
    /// `sampled` is the attribute with which switches are sampled.
    pub fn new(event: usize, sampled: Attr) -> Writer {
        let attr = Attr {
            sample_type: sampled.sample_type | field::PERIOD | field::RAW,
            flags: sampled.flags | flag::CONTEXT_SWITCH,
            ..sampled
        };
        Writer { sleepers: Reader::new(), is_estimate: false, event, attr, raw: Vec::new() }
    }

    pub fn announce(&self, ids: &[u64], sink: &mut dyn Sink) -> Result<()> {
        let mut tell = |body| sink.record(&Record::new(0, body));
        // No event of the kernel has the last ID.
        tell(Body::Attr { attr: self.attr, ids })?;
        tell(Body::Attr {
            attr: SleepingStack::attr(self.attr, self.sleepers.kernel),
            ids: &[u32::MAX as u64],
        })?;
        (self.event..self.event + 2)
            .try_for_each(|event| tell(Body::EventName { event, name: OFF_CPU_TIME.as_bytes() }))
    }

    /// Does nothing once `outcome` is a failure.
    #[inline(never)]
    pub fn write(
        &mut self,
        thread: &Thread,
        told: Told,
        decoder: &mut Decoder,
        sink: &mut dyn Sink,
        outcome: &mut Result<()>,
    ) {
        if outcome.is_err() {
            return;
        }
        let (mut sample, mut event) =
            (Sample { mode: Mode::User, cpu: thread.cpu, ..Sample::default() }, self.event);
        match &thread.stack {
            Stack::Sampled if told.wait.has_stack => {
                let time = decoder.time;
                let decoded = Header::parse(&thread.sample, ENDIAN)
                    .map(|header| decoder.decode_sample(header, &thread.sample, &mut sample));
                debug_assert_eq!(decoded, Some(Ok(())));
                decoder.time = time;
            }
            Stack::Read(asleep) if told.wait.has_stack => {
                if let Some(stack) = &asleep.stack {
                    (sample.ip, sample.user, event) = (stack.program_counter, stack.user_state(), event + 1);
                }
            }
            _ => {}
        }
        let is_made_up = self.is_estimate && told.wait.length < super::windows::SHORTEST_MEASURED;
        Wait {
            length: if is_made_up { 0 } else { told.wait.length },
            is_estimate: self.is_estimate,
            // A thread of the kernel has none in `/proc`.
            has_stack: told.wait.has_stack && (event != self.event || matches!(thread.stack, Stack::Sampled)),
            ..told.wait
        }
        .encode(&mut self.raw);
        // A stretched time may lie ahead.
        let (time, weight) = (if self.is_estimate { decoder.time } else { told.time }, told.weight);
        let (pid, tid, raw) = (thread.pid, thread.tid, &self.raw[..]);
        let sample = Sample { event, pid, tid, time, period: weight, weight, raw, ..sample };
        *outcome = sink.record(&Record::new(time, Body::Sample(&sample)));
    }
}
