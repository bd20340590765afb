//! Rewrites eprof's own records in the other byte order.
//!
//! perf cannot read a tracepoint's data from a stream in a byte order other than its own, so a
//! big-endian board writes such a recording little-endian. The data itself stays as the kernel laid
//! it out: the formats that travel with it state its byte order.

use super::record::{kind, take_record};
use super::{Decoder, ATTR_SIZE};
use crate::arch::{Endian, Writer};
use crate::event::attr::{field, Attr};
use crate::event::Body;

/// The same `records`, at the same offsets. `decoder` is big-endian, and learns their events.
#[inline(never)]
pub fn to_little_endian(mut records: &[u8], decoder: &mut Decoder) -> Vec<u8> {
    let mut swapped = Vec::new();
    let mut out = Writer::new(&mut swapped, Endian::Little);
    if let Some(rest) = records.strip_prefix(b"2ELIFREP\0\0\0\0\0\0\0\x10") {
        out.stream_header();
        records = rest;
    }
    while let Some((header, record)) = take_record(&mut records, Endian::Big) {
        let attr = match decoder.decode(header, record).map(|decoded| decoded.body) {
            Ok(Body::Note(note)) => {
                out.note(&note);
                continue;
            }
            Ok(Body::Attr { attr, .. }) => attr,
            _ => decoder.attr_of(header, record).copied().unwrap_or_default(),
        };
        let start = out.out.len();
        out.bytes(record);
        let mut fields = Fields(&mut out.out[start..]);
        fields.swap(b"422");
        match header.kind {
            kind::SAMPLE => fields.swap_sample(&attr),
            kind::ATTR => {
                fields.0[..ATTR_SIZE].copy_from_slice(&attr.encode(Endian::Little));
                fields.0[ATTR_SIZE..].chunks_mut(8).for_each(<[u8]>::reverse);
            }
            kind::TRACING_DATA => {
                let (payload, rest) = records.split_at((fields.swap(b"4") as usize).min(records.len()));
                out.bytes(payload);
                records = rest;
            }
            #[cfg(feature = "pmu")]
            kind::EVENT_UPDATE => _ = fields.swap(b"88"),
            kind::FINISHED_ROUND | kind::BUILD_ID => {}
            _ => {
                fields.swap(match header.kind {
                    kind::MMAP2 => b"44888448844",
                    kind::COMM => b"44",
                    #[cfg(feature = "waits")]
                    kind::SWITCH => b"",
                    #[cfg(feature = "waits")]
                    kind::SWITCH_CPU_WIDE => b"44",
                    kind::FORK | kind::EXIT => b"44448",
                    kind::LOST => b"88",
                    kind::LOST_SAMPLES => b"8",
                    // Throttling.
                    _ => b"888",
                });
                let trailer = fields.0.len().saturating_sub(attr.trailer().len());
                Fields(&mut fields.0[trailer..])
                    .swap_present(&attr, &[field::TID, field::TIME, field::ID, field::CPU]);
            }
        }
    }
    swapped
}

struct Fields<'a>(&'a mut [u8]);

impl Fields<'_> {
    /// Each digit is a field's size. Returns the value of the last.
    fn swap(&mut self, sizes: &[u8]) -> u64 {
        sizes.iter().fold(0, |_, size| {
            let size = usize::from(size - b'0').min(self.0.len());
            let (field, rest) = std::mem::take(&mut self.0).split_at_mut(size);
            self.0 = rest;
            field.reverse();
            Endian::Little.uint(field)
        })
    }

    fn swap_present(&mut self, attr: &Attr, fields: &[u64]) {
        for &present in fields.iter().filter(|&&field| attr.samples(field)) {
            self.swap(if matches!(present, field::TID | field::CPU) { b"44" } else { b"8" });
        }
    }

    fn swap_sample(&mut self, attr: &Attr) {
        self.swap_present(attr, &[field::IP, field::TID, field::TIME, field::ID, field::CPU, field::PERIOD]);
        if attr.samples(field::CALLCHAIN) {
            (0..self.swap(b"8")).for_each(|_| _ = self.swap(b"8"));
        }
        if attr.samples(field::RAW) {
            self.swap(b"4");
        }
    }
}
