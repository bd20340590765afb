//! Reads a recording in either form, and hands on its records in time order.

#[cfg(feature = "flight")]
mod container;
mod file_form;
mod input;
#[cfg(test)]
mod tests;
#[cfg(feature = "pc")]
mod zstd;

pub use file_form::ReadAt;
pub use input::Input;

use super::decoder::Fault;
use super::features::feature;
use super::record::{kind, Header, HEADER_SIZE};
use super::{features, Decoder, Sorter};
use crate::arch::{Cursor, Endian};
use crate::event::{Body, End, Note, Record, Sample, Sink};
use crate::message::{Error, Result};

/// Why reading cannot go on.
enum Halt {
    Cut,
    Damaged(Fault),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

pub struct Reader {
    input: Input,
    read_at: Option<ReadAt>,
    /// `None` once the header is read.
    is_file_form: Option<bool>,
    layout: Option<file_form::Layout>,
    records: Records,
    #[cfg(feature = "pc")]
    unpacker: Option<zstd::Unpacker>,
}

/// The part that sees whole records, whether they were compressed or not.
struct Records {
    decoder: Decoder,
    sorter: Sorter,
    /// Each kind of record but samples, and how many there were.
    counts: Vec<(u32, u64)>,
    has_ended: bool,
    samples: u64,
}

impl Reader {
    #[cfg(test)]
    pub fn open(source: Box<dyn std::io::Read>, read_at: Option<ReadAt>, name: String) -> Result<Reader> {
        Reader::of(Input::new(source, name), read_at)
    }

    /// Waits for the recording's first bytes.
    pub fn of(mut input: Input, read_at: Option<ReadAt>) -> Result<Reader> {
        let endian = input.find_magic()?.unwrap_or(Endian::Little);
        // Our first record has several lines of text by then.
        input.fill(256);
        input.check_line_ends()?;
        let decoder = Decoder::new(endian);
        Ok(Reader {
            is_file_form: Some(endian.u64(input.available(), 8).is_some_and(|header_size| header_size != 16)),
            input,
            read_at,
            layout: None,
            records: Records {
                decoder,
                sorter: Sorter::default(),
                counts: Vec::new(),

                has_ended: false,
                samples: 0,
            },
            #[cfg(feature = "pc")]
            unpacker: None,
        })
    }

    pub fn endian(&self) -> Endian {
        self.records.decoder.endian
    }

    /// Whether eprof recorded it, as far as it has been read.
    pub fn is_ours(&self) -> bool {
        self.records.decoder.is_ours
    }

    /// The total, and then the name of each kind of record and how many there were, in the order of their
    /// numbers. Samples are always among them.
    pub fn counts(&self) -> Vec<(String, u64)> {
        let counts = [&self.records.counts[..], &[(kind::SAMPLE, self.records.samples)]].concat();
        let mut order = counts.iter().map(|&(kind, count)| (kind.into(), count)).collect();
        crate::sort::sort_pairs(&mut order);
        let name = |kind| kind::name(kind).map_or_else(|| format!("TYPE_{kind}"), str::to_owned);
        let mut named = vec![("TOTAL".to_owned(), counts.iter().map(|count| count.1).sum())];
        order.iter().for_each(|&(kind, count)| named.push((name(kind as u32), count)));
        named
    }

    #[cfg(test)]
    pub fn read_all(&mut self, sink: &mut dyn Sink) -> Result<End> {
        loop {
            if let Some(ending) = self.read_some(sink)? {
                return Ok(ending);
            }
        }
    }

    /// Delivers what one read brings, so it does not block on a source that is ready. The first call
    /// reads nothing more.
    pub fn read_some(&mut self, sink: &mut dyn Sink) -> Result<Option<End>> {
        let halt = match self.advance(sink) {
            Ok(true) => return Ok(None),
            Ok(false) => None,
            Err(Halt::Failed(error)) => return Err(error),
            Err(halt) => Some(halt),
        };
        #[cfg(feature = "pc")]
        let halt = match self.unpacker.as_mut().map(zstd::Unpacker::end) {
            Some(was_whole) => match self.unpack(sink) {
                Err(Halt::Failed(error)) => return Err(error),
                unpacked => halt.or(unpacked.err()).or((!was_whole).then_some(Halt::Cut)),
            },
            None => halt,
        };
        self.records.release(Sorter::finish, sink)?;

        let offset = self.input.offset;
        let halt = match halt {
            Some(Halt::Damaged(_)) => {
                self.input.check_line_ends()?;
                if self.input.ends_in_zeros() {
                    Some(Halt::Cut)
                } else {
                    halt
                }
            }
            _ => halt,
        };
        let name = &self.input.name;
        let damaged = |fault: &str| End::Damaged(format!("cannot read {name} beyond byte {offset}: {fault}"));
        Ok(Some(match (halt, &self.input.failure) {
            (_, Some(failure)) => damaged(failure),
            (Some(Halt::Damaged(fault)), _) => damaged(fault),
            (Some(_), _) => End::Cut(format!("{name} is cut short: its writer was stopped, or the copy is incomplete; all complete samples are used")),
            (None, _) => self.input.end(),
        }))
    }

    /// False at a proper end.
    fn advance(&mut self, sink: &mut dyn Sink) -> std::result::Result<bool, Halt> {
        let has_more = match self.is_file_form.take() {
            Some(true) => {
                let decoder = &mut self.records.decoder;
                self.layout =
                    Some(file_form::read_head(&mut self.input, self.read_at.as_ref(), decoder, sink)?);
                true
            }
            Some(false) => self.input.skip(16),
            None => self.input.read_more(),
        };
        let data_end = self.layout.as_ref().and_then(|layout| layout.data_end);
        // What follows our last note, such as a logout message, is not ours.
        while !self.records.has_ended && data_end.is_none_or(|end| self.input.offset < end) {
            if !self.next_record(data_end, sink)? {
                if has_more {
                    return Ok(true);
                }
                return self.check_end().map(|()| false);
            }
        }
        match self.layout.as_ref().is_some_and(|layout| layout.lacks_features) {
            true => Err(Halt::Cut),
            false => Ok(false),
        }
    }

    /// Judges an input that has run out.
    fn check_end(&self) -> std::result::Result<(), Halt> {
        let (records, rest) = (&self.records, self.input.available());
        if records.decoder.is_ours && super::ends_with_end_note(rest, self.endian()) {
            return Err(Halt::Damaged("a record claims to reach beyond the recording's end"));
        }
        let is_whole = rest.is_empty()
            && self.layout.is_none()
            && records.decoder.has_events()
            && !records.decoder.is_ours;
        is_whole.then_some(()).ok_or(Halt::Cut)
    }

    /// False if the next record has not all arrived.
    fn next_record(&mut self, data_end: Option<u64>, sink: &mut dyn Sink) -> std::result::Result<bool, Halt> {
        let endian = self.endian();
        let Some(header) = Header::parse(self.input.available(), endian) else { return Ok(false) };
        let size = self.records.check(header)?;
        if data_end.is_some_and(|end| size as u64 > end - self.input.offset) {
            return Err(Halt::Damaged("a record reaches beyond the end of the data"));
        }
        let Some(record) = self.input.available().get(..size) else { return Ok(false) };
        let payload = match header.kind {
            kind::TRACING_DATA => {
                endian.u32(record, HEADER_SIZE).map_or(0, |size| u64::from(size).next_multiple_of(8))
            }
            kind::AUXTRACE => endian.u64(record, HEADER_SIZE).unwrap_or(0),
            _ => 0,
        };
        match header.kind {
            kind::COMPRESSED | kind::COMPRESSED2 => {
                self.records.count(header.kind);
                self.compressed(header, sink)?;
            }
            // Compressed records come out later than the marks between them.
            #[cfg(feature = "pc")]
            kind::FINISHED_ROUND if self.unpacker.is_some() => self.records.count(header.kind),
            _ => self.records.accept(header, record, sink)?,
        }
        self.input.consume(size);
        if header.kind == kind::TRACING_DATA && self.input.fill(payload) {
            sink.record(&Record::new(
                self.records.decoder.time,
                Body::TracingData(&self.input.available()[..payload as usize]),
            ))?;
        }
        if payload != 0 && !self.input.skip(payload) {
            return Err(Halt::Cut);
        }
        Ok(true)
    }

    #[cfg(feature = "pc")]
    fn compressed(&mut self, header: Header, sink: &mut dyn Sink) -> std::result::Result<(), Halt> {
        let mut body = Cursor::new(&self.input.available()[HEADER_SIZE..header.size], self.endian());
        let packed = if header.kind == kind::COMPRESSED {
            Some(body.rest)
        } else {
            body.u64().and_then(|size| body.take(size))
        };
        let packed = packed.ok_or(Halt::Damaged("a compressed record is shorter than its data"))?;
        self.unpacker.get_or_insert_with(Default::default).feed(packed);
        self.unpack(sink)
    }

    #[cfg(not(feature = "pc"))]
    fn compressed(&mut self, _: Header, _: &mut dyn Sink) -> std::result::Result<(), Halt> {
        Err(failure!(
            "{} was made by `perf record -z`; only the PC's build of eprof unpacks zstd",
            self.input.name
        )
        .into())
    }

    #[cfg(feature = "pc")]
    fn unpack(&mut self, sink: &mut dyn Sink) -> std::result::Result<(), Halt> {
        let endian = self.endian();
        let Some(unpacker) = &mut self.unpacker else { return Ok(()) };
        while unpacker.next_block().map_err(Halt::Damaged)? {
            let mut rest = &unpacker.records[..];
            while let Some(header) = Header::parse(rest, endian) {
                let Some((record, after)) = rest.split_at_checked(self.records.check(header)?) else { break };
                self.records.accept(header, record, sink)?;
                rest = after;
            }
            unpacker.records = rest.to_vec();
        }
        Ok(())
    }
}

impl Records {
    /// The record's size, if its header is believable. A newer perf's kinds are.
    fn check(&self, header: Header) -> std::result::Result<usize, Halt> {
        let size =
            header.size | if header.kind > kind::SIMPLEPERF { usize::from(header.misc) << 16 } else { 0 };
        let is_odd_for_ours = self.decoder.is_ours && (size % 8 != 0 || header.kind >= kind::SIMPLEPERF);
        if size < HEADER_SIZE || !(1..=0xffff).contains(&header.kind) || is_odd_for_ours {
            return Err(Halt::Damaged("what stands there is not a record"));
        }
        Ok(size)
    }

    fn count(&mut self, kind: u32) {
        match self.counts.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, count)) => *count += 1,
            None => self.counts.push((kind, 1)),
        }
    }

    fn accept(
        &mut self,
        header: Header,
        record: &[u8],
        sink: &mut dyn Sink,
    ) -> std::result::Result<(), Halt> {
        if header.kind == kind::SAMPLE {
            return self.accept_sample(header, record, sink);
        }
        let decoded = self.decoder.decode(header, record).map_err(Halt::Damaged)?;
        self.count(header.kind);
        match decoded.body {
            Body::Note(Note::End { samples, .. }) if samples != self.samples => {
                return Err(Halt::Damaged(
                    "it ends here with another count of samples than it holds; some were overwritten",
                ));
            }
            Body::Note(Note::End { .. }) => self.has_ended = true,
            #[cfg(feature = "flight")]
            Body::Note(Note::Gap { samples }) => {
                sink.record(&Record::new(decoded.time, Body::Lost(samples)))?
            }
            _ => {}
        }
        let endian = self.decoder.endian;
        match if self.decoder.is_ours { 0 } else { self.decoder.time_of(header, record) } {
            0 if header.kind == kind::FINISHED_ROUND && !self.decoder.is_ours => {
                self.release(Sorter::end_round, sink)?
            }
            0 if header.kind == kind::BUILD_ID => {
                features::deliver(feature::BUILD_IDS, Cursor::new(record, endian), decoded.time, sink)?
            }
            0 if header.kind == kind::FEATURE => {
                let mut section = Cursor::new(&record[HEADER_SIZE..], endian);
                features::deliver(section.u64().unwrap_or(0), section, decoded.time, sink)?
            }
            0 => sink.record(&decoded)?,
            time => {
                self.sorter.push(time, record);
                self.release(Sorter::relieve, sink)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn accept_sample(
        &mut self,
        header: Header,
        record: &[u8],
        sink: &mut dyn Sink,
    ) -> std::result::Result<(), Halt> {
        let mut sample = Sample::default();
        self.decoder.decode_sample(header, record, &mut sample).map_err(Halt::Damaged)?;
        self.samples += 1;
        // Ours are in order already.
        if self.decoder.is_ours || sample.time == 0 || sample.time == u64::MAX {
            return Ok(sink.record(&Record::new(sample.time, Body::Sample(&sample)))?);
        }
        self.sorter.push(sample.time, record);
        if self.sorter.is_full() {
            self.release(Sorter::relieve, sink)?;
        }
        Ok(())
    }

    fn release(
        &mut self,
        step: fn(&mut Sorter, Endian, super::sorter::Release) -> Result<()>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let decoder = &mut self.decoder;
        step(&mut self.sorter, decoder.endian, &mut |header, record| {
            // Each was decoded once before it was sorted, so none is faulty.
            let mut sample = Sample::default();
            match header.kind {
                kind::SAMPLE if decoder.decode_sample(header, record, &mut sample).is_ok() => {
                    sink.record(&Record::new(sample.time, Body::Sample(&sample)))
                }
                _ => decoder.decode(header, record).map_or(Ok(()), |decoded| sink.record(&decoded)),
            }
        })
    }
}
