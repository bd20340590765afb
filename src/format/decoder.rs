//! Turns bytes into records. It remembers the events, since a record's layout depends on its own.

use super::record::{decode_side_band, kind, misc, Header, HEADER_SIZE};
use super::throttling::{Change, Throttling};
use super::SMALLEST_ATTR;
use crate::arch::{Cursor, Endian};
use crate::event::attr::{field, flag, Attr};
use crate::event::{Body, Mode, Note, PackedLayout, Record, Sample};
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
    /// For each sample that comes, how many more were thinned out.
    pub thinned_out: u32,
    /// The first event's period, before any [`Note::Slowdown`].
    first_period: u64,
    /// That of the last record that had one.
    pub time: u64,
    /// Only eprof's samples weigh for throttled time. Those of perf keep the shares that perf gives them.
    pub is_ours: bool,
    throttling: Throttling,
}

impl Decoder {
    pub fn new(endian: Endian) -> Decoder {
        Decoder {
            endian,
            attrs: Vec::new(),
            event_of_id: Map::default(),
            last_id: Cell::default(),
            thinned_out: 0,
            first_period: 0,
            time: 0,
            is_ours: false,
            throttling: Throttling::default(),
        }
    }

    /// `ids` holds 64-bit values.
    pub fn add_event(&mut self, attr: Attr, ids: &[u8]) -> Result<Body<'static>, Fault> {
        if self.attrs.len() == MOST_EVENTS || self.event_of_id.len() > MOST_IDS {
            return Err("it has more than the 16,384 events or 4 million event IDs that eprof reads");
        }
        for id in ids.chunks_exact(8) {
            self.event_of_id.insert(self.endian.uint(id), self.attrs.len() as u32);
        }
        if attr.samples(field::READ) {
            note_once!("the counters that are read in each sample are not shown: samples weigh by their own event's period");
        }
        if self.attrs.is_empty() {
            self.first_period = attr.period;
        }
        self.last_id.take();
        self.attrs.push(attr);
        Ok(Body::Attr { attr, ids: &[] })
    }

    /// That of a sample's event, and for any other record the first.
    pub fn attr_of(&self, header: Header, record: &[u8]) -> Option<&Attr> {
        let is_ambiguous = header.kind == kind::SAMPLE && self.attrs.len() > 1;
        self.attrs.get(if is_ambiguous { self.event_of_sample(record)? } else { 0 })
    }

    /// Whether the next sample may weigh more than its period.
    pub fn adds_weight(&self) -> bool {
        self.thinned_out != 0 || self.time < self.throttling.until
    }

    pub fn has_events(&self) -> bool {
        !self.attrs.is_empty()
    }

    pub fn packed_layout(&self) -> Option<PackedLayout> {
        match &self.attrs[..] {
            [only] => PackedLayout::of(only),
            _ => None,
        }
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub fn decode_sample<'a>(
        &mut self,
        header: Header,
        record: &'a [u8],
        sample: &mut Sample<'a>,
    ) -> Result<(), Fault> {
        sample.mode = Mode::of(header.misc);
        sample.cut_code = ((header.misc & misc::CUT_MASK) >> misc::CUT_SHIFT) as u8;
        if self.attrs.len() > 1 {
            sample.event = self.event_of_sample(record).ok_or("a sample belongs to no event")?;
        }
        let attr = self.attrs.get(sample.event).ok_or("a sample comes before any event")?;
        sample.parse(record, attr, self.endian).ok_or(TOO_SHORT)?;
        (sample.weight, sample.thinned_out) = (sample.period, self.thinned_out);
        if self.thinned_out != 0 {
            sample.weight = sample.period.wrapping_mul(u64::from(self.thinned_out) + 1);
        }
        if sample.time < self.throttling.until {
            let slot = (sample.cpu as usize).wrapping_mul(self.attrs.len()).wrapping_add(sample.event);
            let added = self.throttling.added_weight(slot, sample, attr);
            sample.weight = sample.weight.wrapping_add(added.wrapping_mul(u64::from(self.thinned_out) + 1));
        }
        self.time = sample.time;
        Ok(())
    }

    /// A sample is [`Body::Other`] here, and so is a record that [`super::features`] reads.
    pub fn decode<'a>(&mut self, header: Header, record: &'a [u8]) -> Result<Record<'a>, Fault> {
        let mut fields = Cursor::new(&record[HEADER_SIZE..], self.endian);
        let body = match header.kind {
            kind::ATTR => {
                let size =
                    self.endian.u32(fields.rest, 4).map_or(0, |size| (size as usize).max(SMALLEST_ATTR));
                let attr = fields.take(size as u64).and_then(|attr| Attr::parse(attr, self.endian));
                Some(self.add_event(attr.ok_or(TOO_SHORT)?, fields.rest)?)
            }
            kind::NOTE => Some(Note::parse(fields)?.map_or(Body::Other, Body::Note)),
            kind::FEATURE => fields.u64().map(|_| Body::Other),
            kind::EVENT_UPDATE => self.event_update(fields),
            kind::THROTTLE | kind::UNTHROTTLE if self.is_ours => self.throttle(header, fields),
            #[cfg(feature = "waits")]
            kind::SWITCH | kind::SWITCH_CPU_WIDE => Some(self.switch(header, record).unwrap_or(Body::Other)),
            _ => decode_side_band(header, &mut fields),
        };
        match body {
            Some(Body::Note(Note::Thinning { one_in, .. })) => self.thinned_out = one_in.saturating_sub(1),
            Some(Body::Note(Note::Slowdown(times))) => {
                if let [attr] = &mut self.attrs[..] {
                    attr.period = Attr { period: self.first_period, ..*attr }.slowed_period(times);
                }
            }
            Some(Body::Note(Note::Facts(_))) => self.is_ours = true,
            _ => {}
        }
        match self.time_of(header, record) {
            0 => {}
            time => self.time = time,
        }
        Ok(Record::new(self.time, body.ok_or(TOO_SHORT)?))
    }

    /// Our trailers hold the thread and the time, and then the ID and the CPU if samples do.
    #[inline(never)]
    fn throttle(&mut self, header: Header, mut body: Cursor) -> Option<Body<'static>> {
        let (time, _, stream, _, tid, _) =
            (body.u64()?, body.u64()?, body.u64()?, body.u32()?, body.u32()?, body.u64()?);
        let id = if self.attrs.len() > 1 { body.u64()? } else { 0 };
        let event = self.event_of_id.get(&id).map_or(0, |&event| event as usize);
        let slot = (body.u32().unwrap_or(0) as usize).wrapping_mul(self.attrs.len()).wrapping_add(event);
        let change = Change { is_throttle: header.kind == kind::THROTTLE, time, stream, tid };
        Some(Body::Throttled(self.throttling.see(slot, change)))
    }

    /// Only the trailer tells whose it is.
    #[cfg(feature = "waits")]
    #[inline(never)]
    fn switch(&self, header: Header, record: &[u8]) -> Option<Body<'static>> {
        let attr = self.attr_of_trailer(record).filter(|attr| attr.has(flag::SAMPLE_ID_ALL))?;
        let at = |wanted: u64| {
            let from_there = TRAILER.iter().skip_while(|&&field| field != wanted);
            let size = 8 * from_there.filter(|&&field| attr.samples(field)).count();
            record.len().checked_sub(size).filter(|_| attr.samples(wanted))
        };
        Some(Body::Switch {
            tid: self.endian.u32(record, at(field::TID)? + 4)?,
            cpu: at(field::CPU).and_then(|at| self.endian.u32(record, at)).unwrap_or(0),
            is_out: header.misc & misc::SWITCH_OUT != 0,
            is_preempted: header.misc & misc::SWITCH_OUT_PREEMPT != 0,
        })
    }

    #[inline(always)]
    fn attr_of_trailer(&self, record: &[u8]) -> Option<&Attr> {
        let first = self.attrs.first()?;
        let id = self.endian.u64(record, record.len() - 8).filter(|_| first.samples(field::IDENTIFIER));
        Some(id.and_then(|id| self.event_of_id.get(&id)).map_or(first, |&event| &self.attrs[event as usize]))
    }

    #[inline(never)]
    fn event_update<'a>(&self, mut body: Cursor<'a>) -> Option<Body<'a>> {
        Some(
            match (body.u64()?, self.event_of_id.get(&body.u64()?).or((self.attrs.len() == 1).then_some(&0)))
            {
                (super::record::UPDATE_OF_NAME, Some(&event)) => {
                    Body::EventName { event: event as usize, name: until_nul(body.rest) }
                }
                _ => Body::Other,
            },
        )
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
            let attr = self.attr_of_trailer(record)?;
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
