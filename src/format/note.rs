//! The bytes of eprof's notes. `docs/recording-format.md` has the layouts.
//!
//! A reader skips kinds that it does not know, and bytes after the fields that it knows. Both can
//! therefore be added without a new version.

use super::decoder::Fault;
use super::record::{kind, HEADER_SIZE};
use crate::arch::{Cursor, Endian, Writer};
use crate::event::{FileNumber, Note, Status};
use crate::text::until_nul;

const MAGIC: &[u8; 4] = b"EPRF";
pub const FORMAT_VERSION: u16 = 1;

/// Newer perf warns of each record of this type that is smaller than its own structure for it.
pub const SMALLEST_NOTE: usize = 80;

const FACTS: u16 = 1;
const FILE: u16 = 2;
const SYMBOL: u16 = 3;
const STATUS: u16 = 4;
const END: u16 = 5;
const IMAGE: u16 = 6;
const THINNING: u16 = 7;
const FORGET: u16 = 8;
#[cfg(feature = "explore")]
const PROCESS: u16 = 9;
#[cfg(feature = "flight")]
const CLOCKS: u16 = 10;
#[cfg(feature = "flight")]
const GAP: u16 = 11;
#[cfg(feature = "poll")]
const POLLING: u16 = 12;
#[cfg(feature = "memory")]
const MEMORY: u16 = 13;
#[cfg(feature = "memory")]
const RELEASED: u16 = 14;
const SLOWDOWN: u16 = 15;

impl<'a> Note<'a> {
    /// `None` for a kind that is newer than we are, and for perf 3.x's own use of this record.
    #[inline(never)]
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
                    file: FileNumber(body.u32()?),
                    jit_pid: body.u32()?,
                    unnamed_code: body.u32()?,
                    identity: sized(&mut body)?,
                },
                SYMBOL => Note::Symbol {
                    start: body.u64()?,
                    size: body.u32()?,
                    file: FileNumber(body.u32()?),
                    name: body.c_string()?,
                },
                STATUS => Note::Status(Status {
                    elapsed: body.u64()?,
                    clock: body.u64()?,
                    own_cpu: body.u64()?,
                    own_kib: body.u32()?,
                    forks: body.u32()?,
                    ticks: [body.u32()?, body.u32()?, body.u32()?, body.u32()?],
                    // The first release wrote none of these.
                    cpu_time: body.u64().unwrap_or(0),
                    idle_time: body.u64().unwrap_or(0),
                    counted: body.u64().unwrap_or(0),
                    hotplugs: body.u32().unwrap_or(0),
                }),
                END => Note::End { samples: body.u64()?, lost: body.u64()? },
                IMAGE => Note::Image { file: FileNumber(body.u32()?), bytes: sized(&mut body)? },
                THINNING => Note::Thinning { one_in: body.u32()?, is_link_slow: body.u32() == Some(1) },
                SLOWDOWN => Note::Slowdown(body.u32()?.max(1)),
                FORGET => Note::Forget(FileNumber(body.u32()?)),
                #[cfg(feature = "explore")]
                PROCESS => {
                    Note::Process { pid: body.u32()?, parent_pid: body.u32()?, command: sized(&mut body)? }
                }
                #[cfg(feature = "flight")]
                CLOCKS => Note::Clocks(crate::event::Clocks {
                    monotonic: body.u64()?,
                    wall: body.u64()?,
                    log: body.u64()?,
                }),
                #[cfg(feature = "flight")]
                GAP => Note::Gap { samples: body.u64()? },
                #[cfg(feature = "poll")]
                POLLING => Note::Polling(crate::event::Polling {
                    stops: body.u64()?,
                    stopped: body.u64()?,
                    longest_stop: body.u64()?,
                    busiest_pid: body.u32()?,
                }),
                #[cfg(feature = "memory")]
                MEMORY => Note::Memory(crate::event::memory::Accounts {
                    time: body.u32()?,
                    available: body.u32()? as i32,
                    growth: body.u32()? as i32,
                    parts: sized(&mut body)?,
                }),
                #[cfg(feature = "memory")]
                RELEASED => Note::Released { time: body.u32()?, blocks: sized(&mut body)? },
                _ => return Some(None),
            }))
        };
        fields().ok_or("one of eprof's notes is shorter than its fields")
    }
}

/// The first release did not pad it.
pub fn ends_with_end_note(bytes: &[u8], endian: Endian) -> bool {
    [SMALLEST_NOTE, 32].iter().any(|size| {
        let body = &bytes[bytes.len().saturating_sub(size - HEADER_SIZE)..];
        matches!(Note::parse(Cursor::new(body, endian)), Ok(Some(Note::End { .. })))
    })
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
            Note::File { file, jit_pid, unnamed_code, identity } => self
                .u16(FILE)
                .u32(file.0)
                .u32(jit_pid)
                .u32(unnamed_code)
                .u32(identity.len() as u32)
                .bytes(identity),
            Note::Symbol { file, start, size, name } => {
                self.u16(SYMBOL).u64(start).u32(size).u32(file.0).c_string(name)
            }
            Note::Status(status) => {
                self.u16(STATUS)
                    .u64(status.elapsed)
                    .u64(status.clock)
                    .u64(status.own_cpu)
                    .u32(status.own_kib)
                    .u32(status.forks);
                let out = status.ticks.iter().fold(&mut *self, |out, &ticks| out.u32(ticks));
                out.u64(status.cpu_time).u64(status.idle_time).u64(status.counted).u32(status.hotplugs)
            }
            #[cfg(feature = "explore")]
            Note::Process { pid, parent_pid, command } => {
                self.u16(PROCESS).u32(pid).u32(parent_pid).u32(command.len() as u32).bytes(command)
            }
            #[cfg(feature = "flight")]
            Note::Clocks(clocks) => self.u16(CLOCKS).u64(clocks.monotonic).u64(clocks.wall).u64(clocks.log),
            #[cfg(feature = "flight")]
            Note::Gap { samples } => self.u16(GAP).u64(samples),
            #[cfg(feature = "poll")]
            Note::Polling(totals) => self
                .u16(POLLING)
                .u64(totals.stops)
                .u64(totals.stopped)
                .u64(totals.longest_stop)
                .u32(totals.busiest_pid),
            #[cfg(feature = "memory")]
            Note::Memory(accounts) => self
                .u16(MEMORY)
                .u32(accounts.time)
                .u32(accounts.available as u32)
                .u32(accounts.growth as u32)
                .u32(accounts.parts.len() as u32)
                .bytes(accounts.parts),
            #[cfg(feature = "memory")]
            Note::Released { time, blocks } => {
                self.u16(RELEASED).u32(time).u32(blocks.len() as u32).bytes(blocks)
            }
            Note::Slowdown(times) => self.u16(SLOWDOWN).u32(times),
            Note::Forget(file) => self.u16(FORGET).u32(file.0),
            Note::Thinning { one_in, is_link_slow } => {
                self.u16(THINNING).u32(one_in).u32(is_link_slow.into())
            }
            Note::End { samples, lost } => self.u16(END).u64(samples).u64(lost),
            Note::Image { file, bytes } => self.u16(IMAGE).u32(file.0).u32(bytes.len() as u32).bytes(bytes),
        };
        self.out.resize(self.out.len().max(record + SMALLEST_NOTE), 0);
        self.end_record(record, &[]);
    }
}
