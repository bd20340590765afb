//! The payload of perf's `TRACING_DATA` record and feature: the formats of a recording's tracepoints.

use super::Format;
use crate::arch::{Cursor, Endian, Writer};
use std::sync::Arc;

const MAGIC: &[u8] = b"\x17\x08\x44tracing";

#[derive(Clone)]
pub struct TracingData {
    pub endian: Endian,
    /// Bytes in the kernel's `long`.
    pub long_size: usize,
    pub formats: Vec<Format>,
}

/// Files of tracefs that travel with the formats. perf wants the first two.
#[derive(Default)]
pub struct Preamble {
    pub header_page: Vec<u8>,
    pub header_event: Vec<u8>,
    pub printk_formats: Vec<u8>,
    pub page_size: u32,
}

impl Preamble {
    /// The size of the field `commit`, which is a `long` of the kernel. The payload's own header has
    /// the writer's, and a 32-bit program may run on a 64-bit kernel.
    pub fn long_size(header_page: &[u8]) -> Option<usize> {
        let commit = &header_page[crate::text::find(header_page, b" commit;")?..];
        match commit[crate::text::find(commit, b"size:")? + 5..] {
            [size @ (b'4' | b'8'), b';', ..] => Some((size - b'0').into()),
            _ => None,
        }
    }
}

impl TracingData {
    /// A format that cannot be read is left out.
    #[inline(never)]
    pub fn parse(payload: &[u8]) -> Option<TracingData> {
        let mut cursor = Cursor::new(payload.strip_prefix(MAGIC)?, Endian::Little);
        cursor.c_string()?;
        let endian = if cursor.u8()? == 0 { Endian::Little } else { Endian::Big };
        cursor.endian = endian;
        let writers_long = usize::from(cursor.u8().filter(|size| matches!(size, 4 | 8))?);
        cursor.u32()?;
        cursor.c_string()?;
        let long_size = Preamble::long_size(sized(&mut cursor, 8)?).unwrap_or(writers_long);
        cursor.c_string()?;
        sized(&mut cursor, 8)?;

        let mut formats = Vec::new();
        read_system(&mut cursor, b"ftrace", &mut formats)?;
        for _ in 0..cursor.u32()? {
            let system = cursor.c_string().filter(|name| name.len() < 256)?;
            read_system(&mut cursor, system, &mut formats)?;
        }
        let constants = sized(&mut cursor, 4).and_then(|_kallsyms| sized(&mut cursor, 4));
        let constants = constants.map(|text| Arc::new(text.to_vec()));
        formats.iter_mut().for_each(|format| format.constants = constants.clone());
        Some(TracingData { endian, long_size, formats })
    }

    /// The format whose ID is an event's `config`.
    pub fn format(&self, id: u64) -> Option<&Format> {
        self.formats.iter().find(|format| format.id == id)
    }

    /// The payload, padded to a multiple of eight bytes as the pipe form needs.
    pub fn encode(&self, preamble: &Preamble) -> Vec<u8> {
        let mut payload = Vec::new();
        let mut out = Writer::new(&mut payload, self.endian);
        out.bytes(MAGIC).c_string(b"0.6");
        out.bytes(&[u8::from(self.endian == Endian::Big), self.long_size as u8]).u32(preamble.page_size);
        out.c_string(b"header_page").u64(preamble.header_page.len() as u64).bytes(&preamble.header_page);
        out.c_string(b"header_event").u64(preamble.header_event.len() as u64).bytes(&preamble.header_event);
        // A system may be named more than once, so each format gets its own.
        out.u32(0).u32(self.formats.len() as u32);
        for format in &self.formats {
            out.c_string(format.system.as_bytes()).u32(1).u64(format.text.len() as u64).bytes(&format.text);
        }
        let points_to_text =
            |format: &Format| format.fields.iter().any(|f| f.element_type.ends_with(b"char *"));
        let constants =
            if self.formats.iter().any(points_to_text) { &preamble.printk_formats[..] } else { b"" };
        // No kallsyms before the constants, and no saved command names after them.
        out.u32(0).u32(constants.len() as u32).bytes(constants).u64(0);
        payload.resize(payload.len().next_multiple_of(8), 0);
        payload
    }
}

fn sized<'a>(cursor: &mut Cursor<'a>, length_size: usize) -> Option<&'a [u8]> {
    let length = cursor.uint(length_size)?;
    cursor.take(length)
}

fn read_system(cursor: &mut Cursor, system: &[u8], formats: &mut Vec<Format>) -> Option<()> {
    for _ in 0..cursor.u32()? {
        formats.extend(Format::parse(system, sized(cursor, 8)?));
    }
    Some(())
}
