//! Adds the kernel's names to a board's stream, as its recorder would have, from a list that the PC holds.

use crate::arch::{Endian, Writer};
use crate::event::{Body, FileNumber, Mode, Note, Sample};
use crate::format::record::{kind, take_record, HEADER_SIZE, MAGIC, STREAM_HEADER_SIZE};
use crate::format::Decoder;
use crate::machine::KERNEL;
use crate::symbols::kallsyms::Kallsyms;
use crate::symbols::MOST_NAME_BYTES;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;

const READ_BYTES: usize = 1 << 16;

/// The text of kallsyms, since its table cannot pass to another thread.
pub struct KernelNames {
    text: Vec<u8>,
    /// The board need not name these. No module lies among them.
    pub addresses: Range<u64>,
}

fn parse(text: &[u8]) -> Option<Kallsyms> {
    let mut list = Kallsyms::default();
    (list.add_lines(text) && list.settle().is_ok()).then_some(list)
}

impl KernelNames {
    /// `None` if it has no addresses.
    pub fn new(text: &[u8]) -> Option<KernelNames> {
        Some(KernelNames { addresses: parse(text)?.passed(), text: text.to_vec() })
    }

    pub fn added_to<R: Read>(&self, source: R) -> Naming<R> {
        let (decoder, unread, unwritten, told, payload_left) = Default::default();
        Naming {
            list: parse(&self.text).unwrap_or_default(),
            source,
            decoder,
            unread,
            unwritten,
            told,
            payload_left,
        }
    }
}

pub struct Naming<R> {
    list: Kallsyms,
    source: R,
    /// Known from the stream's header.
    decoder: Option<Decoder>,
    unread: Vec<u8>,
    unwritten: io::Cursor<Vec<u8>>,
    /// The start and the end of each function that has its name in the stream.
    told: BTreeMap<u64, u64>,
    /// Bytes that follow a record and belong to it.
    payload_left: usize,
}

/// The stream says where its kernel lies, unless that is hidden.
fn check_place(list: &Kallsyms, body: &Body) -> io::Result<()> {
    let places = [list.landmarks.text, list.landmarks.stext, Some(0)];
    match body {
        Body::Mmap(map)
            if map.path.starts_with(b"[kernel.kallsyms]") && !places.contains(&Some(map.offset)) =>
        {
            Err(io::Error::other(
                "its kernel is not where the kept names say; remove ~/.cache/eprof/kernel-names",
            ))
        }
        _ => Ok(()),
    }
}

impl<R> Naming<R> {
    /// Passes on all that has come whole.
    fn advance(&mut self) -> io::Result<Vec<u8>> {
        let (mut rest, mut out) = (&self.unread[..], Vec::new());
        loop {
            let (payload, after) = rest.split_at(rest.len().min(self.payload_left));
            out.extend_from_slice(payload);
            (rest, self.payload_left) = (after, self.payload_left - payload.len());
            let Some(decoder) = &mut self.decoder else {
                let Some(start) = rest.get(..STREAM_HEADER_SIZE) else { break };
                let endian =
                    if start.starts_with(&MAGIC.to_le_bytes()) { Endian::Little } else { Endian::Big };
                (self.decoder, self.payload_left) = (Some(Decoder::new(endian)), STREAM_HEADER_SIZE);
                continue;
            };
            let (endian, mut sample) = (decoder.endian, Sample::default());
            let Some((header, record)) = take_record(&mut rest, endian) else {
                if rest.len() > READ_BYTES {
                    return Err(io::Error::other("it is no recording"));
                }
                break;
            };
            match header.kind {
                kind::TRACING_DATA => {
                    self.payload_left =
                        endian.u32(record, HEADER_SIZE).unwrap_or(0).next_multiple_of(8) as usize
                }
                kind::SAMPLE => _ = decoder.decode_sample(header, record, &mut sample),
                _ => {
                    if let Ok(record) = decoder.decode(header, record) {
                        check_place(&self.list, &record.body)?;
                    }
                }
            }
            let is_told = self.told.range(..=sample.ip).next_back().is_some_and(|(_, &end)| sample.ip < end);
            let is_wanted = sample.mode == Mode::Kernel && self.list.has_passed(sample.ip) && !is_told;
            if let Some(function) = is_wanted.then(|| self.list.find(sample.ip)).flatten() {
                let Range { start, end } = function.addresses;
                self.told.insert(start, end);
                let name = &function.name[..function.name.len().min(MOST_NAME_BYTES)];
                Writer::new(&mut out, endian).note(&Note::Symbol {
                    file: FileNumber(KERNEL.0),
                    start,
                    size: (end - start) as u32,
                    name,
                });
            }
            out.extend_from_slice(record);
        }
        self.unread = rest.to_vec();
        Ok(out)
    }
}

impl<R: Read> Read for Naming<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (count, mut bytes) = (self.unwritten.read(buffer)?, [0; READ_BYTES]);
            if count != 0 || buffer.is_empty() {
                return Ok(count);
            }
            match self.source.read(&mut bytes)? {
                0 => return Ok(0),
                count => self.unread.extend_from_slice(&bytes[..count]),
            }
            self.unwritten = io::Cursor::new(self.advance()?);
        }
    }
}

#[test]
fn a_stream_gets_each_kernel_function_once_and_is_otherwise_unchanged() {
    use crate::event::{attr::field, Attr, Mmap, Record};
    use crate::format::blocks::tests::read;
    let stream = |landmark: u64| {
        let mut encoder = crate::format::Encoder::new(Endian::Big, false);
        let attr = Attr { sample_type: field::IP | field::TID | field::TIME, period: 1, ..Attr::default() };
        let kernel = Mmap {
            mode: Mode::Kernel,
            pid: u32::MAX,
            start: landmark,
            length: 1 << 20,
            offset: landmark,
            path: b"[kernel.kallsyms]_text",
            ..Mmap::default()
        };
        let mut write = |body| encoder.record(&Record::new(0, body));
        [Body::Note(Note::Facts(b"tool=eprof 0\n")), Body::Attr { attr, ids: &[] }, Body::Mmap(kernel)]
            .into_iter()
            .for_each(&mut write);
        let samples = [0x110, 0x1fe, 0x200, 0x900].map(|at| Sample {
            ip: 0xc000_0000 + at,
            mode: Mode::Kernel,
            time: at,
            ..Sample::default()
        });
        samples.iter().for_each(|sample| write(Body::Sample(sample)));
        encoder.buffer
    };
    let names =
        KernelNames::new(b"c0000000 T _text\nc0000100 T one\nc0000200 t two\nc0000300 T _etext\n").unwrap();
    let (plain, mut named) = (stream(0xc000_0000), Vec::new());
    names.added_to(plain[..21].chain(&plain[21..99]).chain(&plain[99..])).read_to_end(&mut named).unwrap();
    let functions: Vec<String> =
        read(&named).unwrap().0.iter().map(|line| line.rsplit(':').next().unwrap().into()).collect();
    assert_eq!(functions, ["one", "one", "two", "[unnamed]"]);
    assert_eq!(named.windows(3).filter(|word| word == b"one").count(), 1);
    assert!(names.added_to(&stream(0xc100_0000)[..]).read_to_end(&mut named).is_err());
}
