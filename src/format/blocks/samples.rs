//! Writes each sample as its difference from those before it in the block. A general compressor alone
//! leaves over twice as much, since a stack's eight-byte words recur in ever new orders.
//!
//! Any record comes back byte for byte, whatever its event's layout.

use crate::arch::{Cursor, Endian, Writer};
use crate::event::LOWEST_CONTEXT;
use crate::format::record::{kind, take_record, HEADER_SIZE, LARGEST_RECORD};
use crate::hash::Map;

/// IP, TID and time, which every sample of ours begins with. ID, CPU and period may follow.
const FEWEST_FIELDS: usize = 3;
const MOST_FIELDS: usize = 6;
/// A block of ours has far fewer.
const MOST_NODES: usize = 1 << 20;
const HAS_CHAIN: u64 = 1 << 16;

fn write_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn read_number(coded: &mut Cursor) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = coded.u8()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn write_difference(out: &mut Vec<u8>, value: u64, from: u64) {
    let difference = value.wrapping_sub(from) as i64;
    write_number(out, (difference << 1 ^ difference >> 63) as u64)
}

fn read_difference(coded: &mut Cursor, from: u64) -> Option<u64> {
    let number = read_number(coded)?;
    Some(from.wrapping_add(number >> 1 ^ (number & 1).wrapping_neg()))
}

/// Sequences of words as paths from a root. Words and nodes are numbered from 1, as they first occur.
#[derive(Default)]
struct PathWriter {
    words: Map<u64, u32>,
    /// By parent and word.
    nodes: Map<u64, u32>,
}

impl PathWriter {
    /// Writes the longest known start of the path, and then each further word. It never begins with zero.
    #[cfg_attr(board_build, optimize(speed))]
    fn write(&mut self, path: &[u64], out: &mut Vec<u8>) {
        let key = |node: u32, word: u32| u64::from(node) << 32 | u64::from(word);
        let (mut node, mut known) = (0, 0);
        while let Some(&child) =
            path.get(known).and_then(|word| self.nodes.get(&key(node, *self.words.get(word)?)))
        {
            (node, known) = (child, known + 1);
        }
        write_number(out, u64::from(node) << 1 | u64::from(known < path.len()));
        for index in known..path.len() {
            let mut word = self.words.get(&path[index]).copied().unwrap_or(0);
            write_number(out, u64::from(word) << 1 | u64::from(index + 1 < path.len()));
            if word == 0 {
                write_difference(out, path[index], index.checked_sub(1).map_or(0, |before| path[before]));
                word = self.words.len() as u32 + 1;
                self.words.insert(path[index], word);
            }
            let child = self.nodes.len() as u32 + 1;
            self.nodes.insert(key(node, word), child);
            node = child;
        }
    }
}

#[derive(Default)]
struct PathReader {
    words: Vec<u64>,
    /// Each node's parent and then its word.
    nodes: Vec<u64>,
    /// The last that was read, from its end to the root.
    path: Vec<u64>,
}

impl PathReader {
    fn word_of(&self, node: u64) -> Option<u64> {
        self.nodes.get(usize::try_from(node.checked_sub(1)? << 1 | 1).ok()?).copied()
    }

    fn read(&mut self, coded: &mut Cursor) -> Option<()> {
        let mut number = read_number(coded)?;
        let mut node = Some(number >> 1).filter(|&node| node <= self.nodes.len() as u64 / 2)?;
        while number & 1 != 0 {
            number = read_number(coded).filter(|_| self.nodes.len() < 2 * MOST_NODES)?;
            let word = match usize::try_from(number >> 1).ok()? {
                0 => read_difference(coded, self.word_of(node).unwrap_or(0))
                    .inspect(|&word| self.words.push(word))?,
                known => *self.words.get(known - 1)?,
            };
            self.nodes.extend_from_slice(&[node, word]);
            node = self.nodes.len() as u64 / 2;
        }
        self.path.clear();
        while let Some(word) = self.word_of(node) {
            self.path.push(Some(word).filter(|_| self.path.len() < LARGEST_RECORD / 8)?);
            node = self.nodes[2 * node as usize - 2];
        }
        Some(())
    }
}

/// The next sample is expected as long after the last as that came after the one before.
#[derive(Default)]
struct Pace {
    last: u64,
    expected: u64,
}

impl Pace {
    fn see(&mut self, time: u64) {
        (self.expected, self.last) = (time.wrapping_add(time.wrapping_sub(self.last)), time);
    }
}

#[derive(Default)]
pub struct SampleWriter {
    fields: PathWriter,
    chains: PathWriter,
    pace: Pace,
    words: Vec<u64>,
}

impl SampleWriter {
    /// Returns how many of the records were samples.
    pub fn write(&mut self, mut records: &[u8], endian: Endian, out: &mut Vec<u8>) -> u32 {
        let mut samples = 0;
        while let Some((header, record)) = take_record(&mut records, endian) {
            let body = &record[HEADER_SIZE..];
            samples += u32::from(header.kind == kind::SAMPLE);
            if header.kind == kind::SAMPLE && body.len() >= 8 * FEWEST_FIELDS && body.len() % 8 == 0 {
                self.write_sample(header.misc, body, endian, out);
            } else {
                out.push(0);
                out.extend_from_slice(record);
            }
        }
        samples
    }

    #[cfg_attr(board_build, optimize(speed))]
    fn write_sample(&mut self, misc: u16, body: &[u8], endian: Endian, out: &mut Vec<u8>) {
        let (word, count) = (|index: usize| endian.u64(body, 8 * index).unwrap_or(0), body.len() / 8);
        // A chain is its length, a context marker and at least one address.
        let chain = (FEWEST_FIELDS..=MOST_FIELDS)
            .find(|&at| word(at + 1) >= LOWEST_CONTEXT && (2..(count - at) as u64).contains(&word(at)));
        let fields = chain.unwrap_or(if count <= MOST_FIELDS { count } else { FEWEST_FIELDS });
        let end = chain.map_or(fields, |at| at + 1 + word(at) as usize);
        let (ip, time, tail) = (word(0), word(2), &body[8 * end..]);

        // What changes least comes first, and an IP is nearly always its chain's first address.
        let shape = u64::from(misc) | chain.map_or(0, |_| HAS_CHAIN) | (tail.len() as u64) << 32;
        self.words.clear();
        self.words.extend_from_slice(&[shape, word(1), chain.map_or(0, |at| ip ^ word(at + 2))]);
        (FEWEST_FIELDS..fields).for_each(|index| self.words.push(word(index)));
        self.fields.write(&self.words, out);
        self.words.clear();
        chain.map_or(0..1, |at| at + 1..end).rev().for_each(|index| self.words.push(word(index)));
        self.chains.write(&self.words, out);
        write_difference(out, time, self.pace.expected);
        self.pace.see(time);
        out.extend_from_slice(tail);
    }
}

#[derive(Default)]
pub struct SampleReader {
    fields: PathReader,
    chains: PathReader,
    pace: Pace,
}

impl SampleReader {
    /// Adds the next record to `out`, and returns its kind. After `None`, `out` may end in a part of one.
    pub fn read(&mut self, coded: &mut Cursor, out: &mut Vec<u8>) -> Option<u32> {
        if let [0, rest @ ..] = coded.rest {
            coded.rest = rest;
            let (header, record) = take_record(&mut coded.rest, coded.endian)?;
            out.extend_from_slice(record);
            return Some(header.kind);
        }
        self.fields.read(coded)?;
        self.chains.read(coded)?;
        let time = read_difference(coded, self.pace.expected)?;
        self.pace.see(time);
        let ([more @ .., ip_difference, task, shape], chain) = (&self.fields.path[..], &self.chains.path)
        else {
            return None;
        };
        let has_chain = shape & HAS_CHAIN != 0;
        let mut out = Writer::new(out, coded.endian);
        let start = out.begin_record(kind::SAMPLE, *shape as u16);
        out.u64(chain.get(usize::from(has_chain))? ^ ip_difference).u64(*task).u64(time);
        more.iter().rev().for_each(|&field| _ = out.u64(field));
        if has_chain {
            chain.iter().fold(out.u64(chain.len() as u64), |out, &address| out.u64(address));
        }
        out.bytes(coded.take(shape >> 32)?).end_record(start, &[]);
        Some(kind::SAMPLE)
    }
}
