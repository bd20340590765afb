//! Writes what polling finds as the kernel would have.

use crate::arch::Writer;
use crate::capture::queue::Queue;
use crate::capture::sampler::Sampled;
use crate::event::{Body, Mode, Record, Sample, CONTEXT_KERNEL};
use crate::format::Encoder;
use crate::hash::Interner;
use crate::sys::ENDIAN;

/// Time in the kernel outside any call that was seen.
pub const KERNEL: &[u8] = b"[kernel]";

/// Each label gets so many addresses, far below any kernel's own.
const LABEL_BYTES: u32 = 4;
/// Above every ID that Linux gives out.
const FIRST_PSEUDO_PID: u32 = 1 << 22;

pub struct Records {
    /// That of what is written next.
    pub time: u64,
    encoder: Encoder,
    labels: Interner<u8>,
}

impl Records {
    pub fn new(events: &[Sampled]) -> Records {
        let mut encoder = Encoder::new(ENDIAN, false);
        for Sampled { attr, ids, .. } in events {
            encoder.record(&Record::new(0, Body::Attr { attr: *attr, ids }));
        }
        encoder.buffer.clear();
        Records { time: 0, encoder, labels: Interner::default() }
    }

    pub fn write(&mut self, body: Body) {
        self.encoder.record_at(self.time, body);
    }

    /// Its weight is its period. One without any is left out.
    pub fn sample(&mut self, sample: &Sample) {
        if sample.period != 0 {
            self.write(Body::Sample(&Sample { time: self.time, ..*sample }));
        }
    }

    /// The same, with a frame of the kernel on top. No address of the kernel can be seen, so one is made up
    /// for each `label`, and named as generated code is.
    pub fn kernel_sample(&mut self, label: &[u8], sample: &Sample) {
        if sample.period == 0 {
            return;
        }
        let (number, is_new) = self.number_of(label);
        let ip = u64::from((number + 1) * LABEL_BYTES);
        if is_new {
            self.encoder.kernel_code(self.time, ip, LABEL_BYTES, label);
        }
        let mut chain = Vec::new();
        Writer::new(&mut chain, ENDIAN).u64(CONTEXT_KERNEL).u64(ip);
        self.sample(&Sample { mode: Mode::Kernel, ip, chain: &chain, ..*sample });
    }

    /// A sample of a made-up process, for time that belongs to none that was seen.
    pub fn of_pseudo_process(&mut self, name: &[u8], period: u64) -> Sample<'static> {
        let (number, is_new) = self.number_of(name);
        let pid = FIRST_PSEUDO_PID + number;
        if is_new {
            self.write(Body::Comm { pid, tid: pid, name, is_exec: false });
        }
        Sample { pid, tid: pid, period, ..Sample::default() }
    }

    fn number_of(&mut self, label: &[u8]) -> (u32, bool) {
        let count = self.labels.count();
        let number = self.labels.intern(label);
        (number, number as usize == count)
    }

    /// Returns how many bytes that was.
    pub fn flush(&mut self, queue: &Queue) -> usize {
        let bytes = self.encoder.buffer.len();
        queue.insert(&self.encoder.buffer);
        self.encoder.buffer.clear();
        bytes
    }
}
