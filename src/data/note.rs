//! What eprof adds to perf.data. `docs/recording-format.md` has the layouts.
//!
//! A reader skips kinds that it does not know, and bytes after the fields that it knows. Both can
//! therefore be added without a new version.

use super::decoder::Fault;
use super::record::kind;
use crate::arch::{Cursor, Endian, Writer};
use crate::text::{lines, until_nul};

const MAGIC: &[u8; 4] = b"EPRF";
pub const FORMAT_VERSION: u16 = 1;

const FACTS: u16 = 1;
const FILE: u16 = 2;
const SYMBOL: u16 = 3;
const STATUS: u16 = 4;
const END: u16 = 5;
const IMAGE: u16 = 6;
const THINNING: u16 = 7;
const FORGET: u16 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Note<'a> {
    /// The machine and the run, as lines of `key=value`.
    Facts(&'a [u8]),
    /// What the board found out about a file. `jit_pid` is nonzero for a process's anonymous code.
    File {
        file: u32,
        jit_pid: u32,
        gap: u32,
        identity: &'a [u8],
    },
    /// A function, by file offset or kernel address. Without a name, only its bounds are known.
    Symbol {
        file: u32,
        start: u64,
        size: u32,
        name: &'a [u8],
    },
    Status(Status),
    End {
        samples: u64,
        lost: u64,
    },
    /// From here on one sample in this many is kept, and stands for them all.
    Thinning(u32),
    /// Nothing that follows refers to the file with this number.
    Forget(u32),
    /// Code that has no file, such as the vDSO.
    Image {
        file: u32,
        bytes: &'a [u8],
    },
}

/// The board's counters, of which only differences mean anything. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Status {
    /// How long sampling has run, up to the last sample before this note.
    pub elapsed: u64,
    /// When the counters below were read, on the monotonic clock.
    pub clock: u64,
    pub own_cpu: u64,
    pub own_kib: u32,
    pub forks: u32,
    /// Clock ticks spent in user space, the kernel, interrupts and idle.
    pub ticks: [u32; 4],
}

impl<'a> Note<'a> {
    /// `None` for a kind that is newer than we are, and for perf 3.x's own use of this record.
    pub fn parse(mut body: Cursor<'a>) -> Result<Option<Note<'a>>, Fault> {
        if body.take(4) != Some(MAGIC) {
            return Ok(None);
        }
        if body.u16().is_some_and(|version| version > FORMAT_VERSION) {
            return Err(
                "its format is newer than this eprof; use the eprof that recorded it, or a later one",
            );
        }
        let mut fields = || {
            Some(Some(match body.u16()? {
                FACTS => Note::Facts(until_nul(body.rest)),
                FILE => Note::File {
                    file: body.u32()?,
                    jit_pid: body.u32()?,
                    gap: body.u32()?,
                    identity: sized(&mut body)?,
                },
                SYMBOL => Note::Symbol {
                    start: body.u64()?,
                    size: body.u32()?,
                    file: body.u32()?,
                    name: body.c_string()?,
                },
                STATUS => Note::Status(Status {
                    elapsed: body.u64()?,
                    clock: body.u64()?,
                    own_cpu: body.u64()?,
                    own_kib: body.u32()?,
                    forks: body.u32()?,
                    ticks: [body.u32()?, body.u32()?, body.u32()?, body.u32()?],
                }),
                END => Note::End { samples: body.u64()?, lost: body.u64()? },
                IMAGE => Note::Image { file: body.u32()?, bytes: sized(&mut body)? },
                THINNING => Note::Thinning(body.u32()?),
                FORGET => Note::Forget(body.u32()?),
                _ => return Some(None),
            }))
        };
        fields().ok_or("one of eprof's notes is shorter than its fields")
    }
}

pub fn ends_with_end_note(bytes: &[u8], endian: Endian) -> bool {
    let body = bytes.last_chunk::<24>().map(|body| Note::parse(Cursor::new(body, endian)));
    matches!(body, Some(Ok(Some(Note::End { .. }))))
}

fn sized<'a>(body: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let size = body.u32()?;
    body.take(size.into())
}

impl Writer<'_> {
    pub fn note(&mut self, note: &Note) {
        let record = self.begin_record(kind::NOTE, 0);
        self.bytes(MAGIC).u16(FORMAT_VERSION);
        match *note {
            Note::Facts(text) => self.u16(FACTS).c_string(text),
            Note::File { file, jit_pid, gap, identity } => {
                self.u16(FILE).u32(file).u32(jit_pid).u32(gap).u32(identity.len() as u32).bytes(identity)
            }
            Note::Symbol { file, start, size, name } => {
                self.u16(SYMBOL).u64(start).u32(size).u32(file).c_string(name)
            }
            Note::Status(status) => {
                self.u16(STATUS)
                    .u64(status.elapsed)
                    .u64(status.clock)
                    .u64(status.own_cpu)
                    .u32(status.own_kib)
                    .u32(status.forks);
                status.ticks.iter().fold(self, |out, &ticks| out.u32(ticks))
            }
            Note::Forget(file) => self.u16(FORGET).u32(file),
            Note::Thinning(every) => self.u16(THINNING).u32(every),
            Note::End { samples, lost } => self.u16(END).u64(samples).u64(lost),
            Note::Image { file, bytes } => self.u16(IMAGE).u32(file).u32(bytes.len() as u32).bytes(bytes),
        }
        .end_record(record, &[]);
    }
}

/// Descriptions of the machine and the run, by the names in [`fact`]. Values are escaped text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts(Vec<(String, String)>);

pub mod fact {
    pub const TOOL: &str = "tool";
    pub const HOSTNAME: &str = "hostname";
    pub const RELEASE: &str = "os release";
    pub const ARCH: &str = "arch";
    pub const CPU_MODEL: &str = "cpu model";
    pub const CPUS: &str = "cpus online";
    pub const MEMORY: &str = "memory kib";
    pub const STARTED: &str = "started";
    pub const COMMAND: &str = "cmdline";
    pub const TARGET: &str = "target";
    /// Present only when whole CPUs are sampled: how many.
    pub const WHOLE_CPUS: &str = "whole cpus";
    /// Why the event is not the default.
    pub const FALLBACK: &str = "fallback";
    /// How stacks were taken.
    pub const STACKS: &str = "stacks";
    /// Present when the recorder unwound them, so that a chain holds nothing but true frames.
    pub const UNWOUND: &str = "unwound";
}

impl Facts {
    /// Replaces an earlier value.
    pub fn set(&mut self, key: &str, value: &[u8]) {
        const MOST_FACTS: usize = 256;
        const LONGEST_VALUE: usize = 2048;
        let value = crate::text::escape(&value[..value.len().min(LONGEST_VALUE)]);
        let count = self.0.len();
        match self.0.iter_mut().find(|(known, _)| known == key) {
            Some(fact) => fact.1 = value,
            None if count < MOST_FACTS => self.0.push((key.to_owned(), value)),
            None => {}
        }
    }

    /// Empty if it is not known.
    pub fn get(&self, key: &str) -> &str {
        self.0.iter().find(|(known, _)| known == key).map_or("", |(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter()
    }

    pub fn read(&mut self, text: &[u8]) {
        for line in lines(text) {
            if let Some(equals) = memchr::memchr(b'=', line) {
                self.set(&crate::text::escape(&line[..equals]), &line[equals + 1..]);
            }
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        self.0.iter().fold(String::new(), |text, (key, value)| text + key + "=" + value + "\n").into_bytes()
    }
}
