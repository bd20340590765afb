//! The bytes of the records in a ring or a recording.

use crate::arch::{Cursor, Endian, Writer};
use crate::event::{Attr, Body, FileNumber, Inode, Mmap, Mode, Task};
use crate::text::until_nul;

pub const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
pub const STREAM_HEADER_SIZE: usize = 16;
pub const HEADER_SIZE: usize = 8;
/// The size field has 16 bits, and ours are multiples of 8.
pub const LARGEST_RECORD: usize = 0xfff8;

/// The kind of `EVENT_UPDATE` that names an event.
pub const UPDATE_OF_NAME: u64 = 2;

pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const THROTTLE: u32 = 5;
    pub const UNTHROTTLE: u32 = 6;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const LOST_SAMPLES: u32 = 13;
    #[cfg(feature = "waits")]
    pub const SWITCH: u32 = 14;
    #[cfg(feature = "waits")]
    pub const SWITCH_CPU_WIDE: u32 = 15;
    pub const KSYMBOL: u32 = 17;
    /// From here on, records come from the tool and not the kernel, and have no time.
    pub const ATTR: u32 = 64;
    /// The retired `HEADER_EVENT_TYPE`, which perf skips. Our notes travel in it.
    pub const NOTE: u32 = 65;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE: u32 = 71;
    pub const EVENT_UPDATE: u32 = 78;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED2: u32 = 83;
    /// simpleperf's own, whose `misc` holds the size's high half.
    pub const SIMPLEPERF: u32 = 32768;

    /// As `perf report --stats` spells it.
    pub fn name(kind: u32) -> Option<&'static str> {
        const KERNEL: &str = "MMAP LOST COMM EXIT THROTTLE UNTHROTTLE FORK READ SAMPLE MMAP2 AUX ITRACE_START \
            LOST_SAMPLES SWITCH SWITCH_CPU_WIDE NAMESPACES KSYMBOL BPF_EVENT CGROUP TEXT_POKE AUX_OUTPUT_HW_ID";
        const TOOL: &str =
            "ATTR EVENT_TYPE TRACING_DATA BUILD_ID FINISHED_ROUND ID_INDEX AUXTRACE_INFO AUXTRACE \
            AUXTRACE_ERROR THREAD_MAP CPU_MAP STAT_CONFIG STAT STAT_ROUND EVENT_UPDATE TIME_CONV FEATURE \
            COMPRESSED FINISHED_INIT COMPRESSED2";
        let (names, first) = if kind < ATTR { (KERNEL, MMAP) } else { (TOOL, ATTR) };
        names.split(' ').nth(kind.checked_sub(first)? as usize)
    }
}

pub mod misc {

    pub const KERNEL: u16 = 1;
    pub const USER: u16 = 2;
    /// On a sample, ours: why its stack is cut, in bits that the kernel leaves unused.
    pub const CUT_SHIFT: u16 = 8;
    pub const CUT_MASK: u16 = 15 << CUT_SHIFT;
    /// On `COMM`, an exec. On `FORK`, one made up from `/proc`. On `MMAP`, data and not code.
    pub const EXEC_OR_DATA: u16 = 1 << 13;
    #[cfg(feature = "waits")]
    pub const SWITCH_OUT: u16 = 1 << 13;
    #[cfg(feature = "waits")]
    pub const SWITCH_OUT_PREEMPT: u16 = 1 << 14;
    pub const MMAP_BUILD_ID: u16 = 1 << 14;
    pub const BUILD_ID_SIZE: u16 = 1 << 15;
}

#[derive(Clone, Copy)]
pub struct Header {
    pub kind: u32,
    pub misc: u16,
    pub size: usize,
}

impl Header {
    #[inline(always)]
    pub fn parse(bytes: &[u8], endian: Endian) -> Option<Header> {
        let bytes = bytes.first_chunk::<HEADER_SIZE>()?;
        Some(Header {
            kind: endian.u32(bytes, 0)?,
            misc: endian.u16(bytes, 4)?,
            size: endian.u16(bytes, 6)?.into(),
        })
    }
}

/// Takes the first whole record off `bytes`.
#[inline(always)]
pub fn take_record<'a>(bytes: &mut &'a [u8], endian: Endian) -> Option<(Header, &'a [u8])> {
    let header = Header::parse(bytes, endian).filter(|header| header.size >= HEADER_SIZE)?;
    let (record, rest) = bytes.split_at_checked(header.size)?;
    *bytes = rest;
    Some((header, record))
}

pub fn mode_bits(mode: Mode) -> u16 {
    match mode {
        Mode::Other => 0,
        mode => mode as u16,
    }
}

/// Decodes the kernel's records other than samples; `None` if one is too short.
pub(super) fn decode_side_band<'a>(header: Header, body: &mut Cursor<'a>) -> Option<Body<'a>> {
    let flagged = header.misc & misc::EXEC_OR_DATA != 0;
    Some(match header.kind {
        kind::MMAP | kind::MMAP2 => {
            let mut map =
                Mmap { mode: Mode::of(header.misc), pid: body.u32()?, tid: body.u32()?, ..Mmap::default() };
            (map.start, map.length, map.offset) = (body.u64()?, body.u64()?, body.u64()?);
            if header.kind == kind::MMAP2 {
                if header.misc & misc::MMAP_BUILD_ID != 0 {
                    let id = body.take(24)?;
                    map.build_id = id[4..].get(..id[0].into())?;
                } else {
                    map.inode = Inode { major: body.u32()?, minor: body.u32()?, number: body.u64()? };
                    map.file = FileNumber(body.u64()? as u32);
                }
                const SHARED: u32 = 1;
                map.is_shared = body.endian.u32(body.take(8)?, 4)? & SHARED != 0;
            }
            map.path = until_nul(body.rest);
            if flagged {
                return Some(Body::Other);
            }
            Body::Mmap(map)
        }
        kind::COMM => {
            Body::Comm { pid: body.u32()?, tid: body.u32()?, name: until_nul(body.rest), is_exec: flagged }
        }
        kind::FORK | kind::EXIT => {
            let task =
                Task { pid: body.u32()?, parent_pid: body.u32()?, tid: body.u32()?, parent_tid: body.u32()? };
            match header.kind {
                kind::FORK => Body::Fork { task, copies_maps: !flagged },
                _ => Body::Exit(task),
            }
        }
        kind::KSYMBOL => {
            const BPF: u16 = 1;
            const UNREGISTER: u16 = 1;
            let (start, length, is_bpf) = (body.u64()?, body.u32()?, body.u16()? == BPF);
            let name = if body.u16()? & UNREGISTER == 0 { until_nul(body.rest) } else { b"" };
            Body::KernelCode { start, length, is_bpf, name }
        }
        kind::LOST => Body::Lost(body.endian.u64(body.rest, 8)?),
        kind::LOST_SAMPLES => Body::LostSamples(body.u64()?),
        _ => Body::Other,
    })
}

/// Encoding. The kernel's kinds end in a `trailer`, the fields of `sample_id_all`.
impl Writer<'_> {
    /// Writes a header whose size [`Writer::end_record`] fills in.
    pub fn begin_record(&mut self, kind: u32, misc: u16) -> usize {
        let start = self.out.len();
        self.u32(kind).u16(misc).u16(0);
        start
    }

    /// Pads the body to 8 bytes. A body too long for a record is cut.
    pub fn end_record(&mut self, start: usize, trailer: &[u8]) {
        let size = (self.out.len() - start).next_multiple_of(8).min(LARGEST_RECORD - trailer.len());
        self.out.resize(start + size, 0);
        self.bytes(trailer).u16((size + trailer.len()) as u16);
        let size_at = self.out.len() - 2;
        self.out.copy_within(size_at.., start + 6);
        self.out.truncate(size_at);
    }

    /// The start of a recording in pipe form.
    pub fn stream_header(&mut self) {
        self.u64(MAGIC).u64(STREAM_HEADER_SIZE as u64);
    }

    /// One record holds some 8,000 IDs; the caller keeps below that.
    pub fn event(&mut self, attr: &Attr, ids: &[u64]) {
        let start = self.begin_record(kind::ATTR, 0);
        self.bytes(&attr.encode(self.endian));
        for &id in ids {
            self.u64(id);
        }
        self.end_record(start, &[]);
    }

    pub fn mmap(&mut self, map: &Mmap, trailer: &[u8]) {
        const READ_AND_EXECUTE: u32 = 5;
        const PRIVATE: u32 = 2;
        let start =
            self.begin_record(kind::MMAP2, if map.mode == Mode::Kernel { misc::KERNEL } else { misc::USER });
        self.u32(map.pid).u32(map.tid).u64(map.start).u64(map.length).u64(map.offset);
        self.u32(map.inode.major).u32(map.inode.minor).u64(map.inode.number).u64(map.file.0.into());
        self.u32(READ_AND_EXECUTE).u32(PRIVATE).c_string(map.path).end_record(start, trailer);
    }

    pub fn comm(&mut self, pid: u32, tid: u32, name: &[u8], is_exec: bool, trailer: &[u8]) {
        let start = self.begin_record(kind::COMM, if is_exec { misc::EXEC_OR_DATA } else { 0 });
        self.u32(pid).u32(tid).c_string(name).end_record(start, trailer);
    }

    /// A `FORK` or an `EXIT`.
    pub fn task(&mut self, kind: u32, misc: u16, task: Task, trailer: &[u8]) {
        let start = self.begin_record(kind, misc);
        self.u32(task.pid)
            .u32(task.parent_pid)
            .u32(task.tid)
            .u32(task.parent_tid)
            .u64(0)
            .end_record(start, trailer);
    }

    pub fn lost(&mut self, count: u64, trailer: &[u8]) {
        let start = self.begin_record(kind::LOST, 0);
        self.u64(0).u64(count).end_record(start, trailer);
    }

    pub fn finished_round(&mut self) {
        let start = self.begin_record(kind::FINISHED_ROUND, 0);
        self.end_record(start, &[]);
    }

    /// The payload follows the record, beyond its size.
    pub fn tracing_data(&mut self, payload: &[u8]) {
        let size = payload.len().next_multiple_of(8);
        let start = self.begin_record(kind::TRACING_DATA, 0);
        self.u32(size as u32).end_record(start, &[]);
        self.bytes(payload).bytes(&[0; 8][..size - payload.len()]);
    }
}
