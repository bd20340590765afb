//! Turns records into items. It remembers the events, since a record's layout depends on its own.

use super::attr::{field, flag, Attr, SMALLEST_ATTR};
use super::features::feature;
use super::record::{decode_side_band, kind, Header, Item, HEADER_SIZE};
use super::{Mmap, Note, Sample, Sink};
use crate::arch::{Cursor, Endian};
use crate::hash::Map;
use crate::text::until_nul;
use std::cell::Cell;

pub const MOST_EVENTS: usize = 1 << 14;
const MOST_IDS: usize = 1 << 22;

/// The fields of `sample_id_all`, in order.
const TRAILER: [u64; 6] =
    [field::TID, field::TIME, field::ID, field::STREAM_ID, field::CPU, field::IDENTIFIER];

/// What is wrong with a record.
pub type Fault = &'static str;
const TOO_SHORT: Fault = "a record is shorter than its fields";

pub struct Decoder {
    pub endian: Endian,
    attrs: Vec<Attr>,
    event_of_id: Map<u64, u32>,
    /// The last sample's ID and event.
    last_id: Cell<(u64, usize)>,
}

impl Decoder {
    pub fn new(endian: Endian) -> Decoder {
        Decoder { endian, attrs: Vec::new(), event_of_id: Map::default(), last_id: Cell::default() }
    }

    /// `ids` holds 64-bit values.
    pub fn add_event(&mut self, attr: Attr, ids: &[u8]) -> Result<Item<'static>, Fault> {
        if self.attrs.len() == MOST_EVENTS || self.event_of_id.len() > MOST_IDS {
            return Err("it has more than the 16,384 events or 4 million event IDs that eprof reads");
        }
        for id in ids.chunks_exact(8) {
            self.event_of_id.insert(self.endian.uint(id), self.attrs.len() as u32);
        }
        self.last_id.take();
        self.attrs.push(attr);
        Ok(Item::Event(attr))
    }

    /// That of a sample's event, and for any other record the first.
    pub fn attr_of(&self, header: Header, record: &[u8]) -> Option<&Attr> {
        let is_ambiguous = header.kind == kind::SAMPLE && self.attrs.len() > 1;
        self.attrs.get(if is_ambiguous { self.event_of_sample(record)? } else { 0 })
    }

    pub fn has_events(&self) -> bool {
        !self.attrs.is_empty()
    }

    /// Hands on what the record says. False if it makes no sense.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn deliver(
        &mut self,
        header: Header,
        record: &[u8],
        sink: &mut dyn Sink,
    ) -> crate::message::Result<bool> {
        if header.kind != kind::SAMPLE {
            return self
                .decode(header, record)
                .map_or(Ok(false), |item| sink.other(record, &item).map(|()| true));
        }
        let mut sample = Sample::default();
        match self.decode_sample(header.misc, record, &mut sample) {
            Ok(()) => sink.sample(record, &sample).map(|()| true),
            Err(_) => Ok(false),
        }
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub fn decode_sample<'a>(
        &self,
        misc: u16,
        record: &'a [u8],
        sample: &mut Sample<'a>,
    ) -> Result<(), Fault> {
        sample.misc = misc;
        if self.attrs.len() > 1 {
            sample.event = self.event_of_sample(record).ok_or("a sample belongs to no event")?;
        }
        let attr = self.attrs.get(sample.event).ok_or("a sample comes before any event")?;
        sample.parse(record, attr, self.endian).ok_or(TOO_SHORT)
    }

    /// A sample is [`Item::Other`] here.
    pub fn decode<'a>(&mut self, header: Header, record: &'a [u8]) -> Result<Item<'a>, Fault> {
        let mut body = Cursor::new(&record[HEADER_SIZE..], self.endian);
        match header.kind {
            kind::ATTR => {
                let size = self.endian.u32(body.rest, 4).map_or(0, |size| (size as usize).max(SMALLEST_ATTR));
                let attr = body.take(size as u64).and_then(|attr| Attr::parse(attr, self.endian));
                return self.add_event(attr.ok_or(TOO_SHORT)?, body.rest);
            }
            kind::NOTE => return Note::parse(body).map(|note| note.map_or(Item::Other, Item::Note)),
            kind::BUILD_ID => Some(Item::Feature(feature::BUILD_IDS, record)),
            kind::FEATURE => body.u64().map(|number| Item::Feature(number, body.rest)),
            kind::EVENT_UPDATE => self.event_update(body),
            _ => match decode_side_band(header, &mut body) {
                Some(Item::Mmap(map)) => Some(Item::Mmap(Mmap { time: self.time_of(header, record), ..map })),
                other => other,
            },
        }
        .ok_or(TOO_SHORT)
    }

    fn event_update<'a>(&self, mut body: Cursor<'a>) -> Option<Item<'a>> {
        const NAME: u64 = 2;
        Some(match (body.u64()?, self.event_of_id.get(&body.u64()?)) {
            (NAME, Some(&event)) => Item::EventName { event: event as usize, name: until_nul(body.rest) },
            _ => Item::Other,
        })
    }

    /// All events of one recording keep their ID at the same place.
    #[cfg_attr(board_build, optimize(speed))]
    fn event_of_sample(&self, record: &[u8]) -> Option<usize> {
        let first = &self.attrs[0];
        let before = match (first.samples(field::IDENTIFIER), first.samples(field::ID)) {
            (true, _) => 0,
            (_, true) => {
                (first.sample_type & (field::IP | field::TID | field::TIME | field::ADDR)).count_ones()
            }
            _ => return Some(0),
        };
        match self.endian.u64(record, HEADER_SIZE + 8 * before as usize)? {
            0 => Some(0),
            id if id == self.last_id.get().0 => Some(self.last_id.get().1),
            id => {
                let event = *self.event_of_id.get(&id)? as usize;
                self.last_id.set((id, event));
                Some(event)
            }
        }
    }

    /// When the kernel wrote a record. Zero for one that has no time, or that a tool made up.
    pub fn time_of(&self, header: Header, record: &[u8]) -> u64 {
        let time = || {
            let attr = self.attr_of(header, record).filter(|_| header.kind < kind::ATTR)?;
            if header.kind == kind::SAMPLE {
                let before = (attr.sample_type & (field::IDENTIFIER | field::IP | field::TID)).count_ones();
                return self
                    .endian
                    .u64(record, HEADER_SIZE + 8 * before as usize)
                    .filter(|_| attr.samples(field::TIME));
            }
            let id = self.endian.u64(record, record.len() - 8).filter(|_| attr.samples(field::IDENTIFIER));
            let attr = id
                .and_then(|id| self.event_of_id.get(&id))
                .map_or(attr, |&event| &self.attrs[event as usize]);
            let from_end = 8 * TRAILER[1..].iter().filter(|&&field| attr.samples(field)).count();
            let at = record
                .len()
                .checked_sub(from_end)
                .filter(|_| attr.has(flag::SAMPLE_ID_ALL) && attr.samples(field::TIME));
            self.endian.u64(record, at?)
        };
        time().filter(|&time| time != u64::MAX).unwrap_or(0)
    }
}

impl Attr {
    /// The trailer for a record that we make up. perf applies one with time zero at once, and
    /// counts ID zero to the first event.
    pub fn trailer(&self) -> &'static [u8] {
        &[0; 8 * TRAILER.len()][..8 * TRAILER.iter().filter(|&&field| self.samples(field)).count()]
    }
}
