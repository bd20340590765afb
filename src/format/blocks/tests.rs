//! Whatever becomes of a ring's bytes, each sample that is read is one that was recorded, with its names.

use super::samples::{SampleReader, SampleWriter};
use super::*;
use crate::arch::{Cursor, Endian};
use crate::event::{Body, End, Record, Sink};
use crate::format::reader::Reader;
use crate::format::record::{kind, take_record};
use crate::message::Result;
use crate::resolve::{Resolver, Stack};
use crate::testing::{fixture, recordings, resolver, Random};
use std::collections::HashSet;

#[test]
fn samples_of_any_layout_come_back_byte_for_byte() {
    let mut random = Random(5);
    let mut odd = Vec::new();
    for _ in 0..3000 {
        let mut out = crate::arch::Writer::new(&mut odd, Endian::Big);
        let start = out.begin_record(kind::SAMPLE, random.below(3) as u16);
        for _ in 0..random.below(12) {
            out.u64([0, 2, 3, 5, crate::event::CONTEXT_USER, u64::MAX, 1 << 63][random.below(7) as usize]);
        }
        out.end_record(start, &[]);
    }
    let real = recordings().map(|(board, bytes)| {
        (bytes[16..].to_vec(), if board == "armv7" { Endian::Little } else { Endian::Big })
    });
    for (records, endian) in real.chain([(odd, Endian::Big)]) {
        let (mut coded, mut decoded, mut reader) = (Vec::new(), Vec::new(), SampleReader::default());
        assert!(SampleWriter::default().write(&records, endian, &mut coded) >= 35);
        let mut rest = Cursor::new(&coded, endian);
        while !rest.rest.is_empty() {
            reader.read(&mut rest, &mut decoded).unwrap();
        }
        assert!(decoded == records && take_record(&mut &decoded[..], endian).is_some());
    }
}

/// A line for each sample, with its time, thread and stack.
pub struct Lines(Resolver, Vec<String>);

impl Sink for Lines {
    fn record(&mut self, record: &Record) -> Result<()> {
        let Body::Sample(sample) = record.body else {
            self.0.apply(record);
            return Ok(());
        };
        let mut stack = Stack::default();
        self.0.stack(sample, &mut stack);
        let machine = &mut self.0.machine;
        let comm = machine.tasks.context(sample).comm;
        let mut line = format!("{} {}", sample.time, machine.tasks.comm(comm).escape_ascii());
        for &frame in &stack.frames {
            line += &format!(
                " {}:{}",
                machine.names.get(machine.dso_of(frame).label).escape_ascii(),
                machine.symbol(frame)
            );
        }
        self.1.push(line);
        Ok(())
    }
}

/// The samples, and the warning if there is one.
pub fn read(bytes: &[u8]) -> Result<(Vec<String>, String)> {
    let mut reader = Reader::open(Box::new(std::io::Cursor::new(bytes.to_vec())), None, "it".into())?;
    let mut lines = Lines(resolver(reader.endian()), Vec::new());
    match reader.read_all(&mut lines)? {
        End::Whole => Ok((lines.1, String::new())),
        End::Cut(warning) => Ok((lines.1, warning)),
        end => panic!("{end:?}"),
    }
}

fn rings() -> impl Iterator<Item = Vec<u8>> {
    ["e300", "armv7", "s390x"].into_iter().map(|board| fixture(&format!("recordings/{board}-ring-v1.data")))
}

/// Where each chunk lies, and its header.
fn chunks(ring: &[u8]) -> Vec<(usize, chunk::Header)> {
    (0..ring.len()).filter_map(|at| Some((at, chunk::Header::parse(&ring[at..])?.0))).collect()
}

#[test]
fn a_damaged_chunk_costs_at_most_its_block_and_is_reported() {
    let mut random = Random(7);
    for ring in rings() {
        let (whole, mut chunks) = (read(&ring).unwrap().0, chunks(&ring));
        chunks.sort_by_key(|(_, header)| header.position);
        let first_head = chunks.iter().position(|(_, header)| header.is_head).unwrap();
        assert!(chunks[0].1.position != 0 && chunks.iter().filter(|(_, header)| header.is_head).count() >= 4);
        let known: HashSet<&String> = whole.iter().collect();
        for (index, &(at, header)) in chunks.iter().enumerate().skip(first_head + 1) {
            let mut damaged = ring.clone();
            damaged[at + chunk::HEADER_BYTES + random.below(header.stored_bytes.into()) as usize] ^=
                1 << random.below(8);
            let (lines, warning) = read(&damaged).unwrap();
            let first_sample = chunks[first_head].1.samples;
            let next_block = chunks[index + 1..].iter().find(|(_, header)| header.is_head);
            let block_end =
                next_block.map_or(whole.len(), |(_, head)| (head.samples - first_sample) as usize);
            let kept = [&whole[..(header.samples - first_sample) as usize], &whole[block_end..]].concat();
            assert!(lines == kept && warning.contains("damaged in 1 place"), "chunk {index}: {warning}");

            damaged = ring.clone();
            damaged[at + random.below(chunk::HEADER_BYTES as u64) as usize] ^= 1 << random.below(8);
            let lines = read(&damaged).unwrap().0;
            assert!(
                lines.len() >= kept.len() && lines.iter().all(|line| known.contains(line)),
                "header {index}"
            );
        }
    }
}

#[test]
fn every_prefix_gives_only_true_samples() {
    for ring in rings() {
        let (whole, chunks) = (read(&ring).unwrap().0, chunks(&ring));
        let known: HashSet<&String> = whole.iter().collect();
        // Between these, a prefix differs only in how much of one torn part it has.
        let edges = chunks
            .iter()
            .flat_map(|&(at, _)| [at, at + 3, at + chunk::HEADER_BYTES, at + chunk::HEADER_BYTES + 9]);
        for length in [0, 5, 8, 100, 4095].into_iter().chain(edges) {
            match read(&ring[..length]) {
                Ok((lines, _)) => assert!(lines.iter().all(|line| known.contains(line)), "{length}"),
                Err(error) => assert!(length < ring.len() / 2, "{length}: {error}"),
            }
        }
    }
}

#[test]
fn a_ring_is_read_without_its_label() {
    for mut ring in rings() {
        let whole = read(&ring).unwrap().0;
        for erased in [0, 0xff] {
            ring[..LABEL_BYTES as usize].fill(erased);
            let (lines, warning) = read(&ring).unwrap();
            assert!(lines == whole && warning.contains("damaged"), "{warning}");
        }
    }
}

#[test]
fn a_chunk_of_an_earlier_pass_or_another_run_is_not_read() {
    for ring in rings() {
        let (whole, chunks) = (read(&ring).unwrap().0, chunks(&ring));
        let (at, header) = chunks[chunks.len() / 3];
        let earlier = chunk::Header { position: header.position.saturating_sub(ring.len() as u64), ..header };
        for stale in [earlier, chunk::Header { run: !header.run, ..header }] {
            let (mut bytes, mut changed) = (Vec::new(), ring.clone());
            stale.write(&mut bytes);
            changed[at..][..bytes.len()].copy_from_slice(&bytes);
            let (lines, warning) = read(&changed).unwrap();
            assert!(lines.len() < whole.len() && lines.iter().all(|line| whole.contains(line)));
            assert!(warning.contains("damaged"), "{warning}");
        }
    }
}

#[test]
fn any_payload_with_a_right_checksum_gives_no_panic() {
    let mut random = Random(11);
    for (_, recording) in recordings() {
        let mut coded = Vec::new();
        SampleWriter::default().write(&recording[16..], Endian::Big, &mut coded);
        SampleWriter::default().write(&recording[16..], Endian::Little, &mut coded);
        for _ in 0..300 {
            let (mut damaged, mut reader, mut out) = (coded.clone(), SampleReader::default(), Vec::new());
            (0..8).for_each(|_| damaged[random.below(coded.len() as u64) as usize] = random.below(256) as u8);
            let mut rest = Cursor::new(&damaged, Endian::Big);
            while reader.read(&mut rest, &mut out).is_some() {
                assert!(out.len() <= 2 << 16);
                out.clear();
            }
        }
    }
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let mut label = Label::default().encode();
    label[8] += 1;
    let checksum = crate::hash::crc32(0, &label[..4092]).to_le_bytes();
    label[4092..].copy_from_slice(&checksum);
    assert!(read(&label).unwrap_err().to_string().contains("newer than this eprof"));
}
