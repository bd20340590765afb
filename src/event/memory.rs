//! What a recording says of memory. All of it is little-endian, whatever the recording is.
//!
//! A block of memory that has stayed for a while is a sample, whose period is its bytes. Later notes say what is
//! left of it.

use crate::arch::{Cursor, Endian, Writer};

/// The events of such samples.
pub const USER_MEMORY: &str = "memory/user/";
pub const KERNEL_MEMORY: &str = "memory/kernel/";

/// A sample's raw data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    /// Each is larger than the last.
    pub id: u32,
    /// Seconds since the start, in tenths.
    pub time: u32,
    /// It is from the kernel's page allocator, and not from a slab.
    pub is_pages: bool,
}

impl Block {
    pub fn parse(raw: &[u8]) -> Option<Block> {
        let mut fields = Cursor::new(raw, Endian::Little);
        Some(Block { id: fields.u32()?, time: fields.u32()?, is_pages: fields.u32()? & 1 != 0 })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut raw = Vec::new();
        Writer::new(&mut raw, Endian::Little).u32(self.id).u32(self.time).u32(self.is_pages.into());
        raw
    }
}

/// The machine's memory against that at the start. Sizes are in KiB, and leave eprof's own out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accounts<'a> {
    /// As in [`Block`].
    pub time: u32,
    pub available: i32,
    /// Of all that is neither free nor a cache that can be dropped.
    pub growth: i32,
    /// Each [`Part`] that has changed.
    pub parts: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part<'a> {
    /// Zero unless it is a process's own memory.
    pub pid: u32,
    pub at_start: i32,
    pub now: i32,
    pub name: &'a [u8],
}

impl<'a> Part<'a> {
    pub fn take(parts: &mut Cursor<'a>) -> Option<Part<'a>> {
        Some(Part {
            pid: parts.u32()?,
            at_start: parts.u32()? as i32,
            now: parts.u32()? as i32,
            name: parts.c_string()?,
        })
    }

    pub fn append_to(&self, parts: &mut Vec<u8>) {
        Writer::new(parts, Endian::Little)
            .u32(self.pid)
            .u32(self.at_start as u32)
            .u32(self.now as u32)
            .c_string(self.name);
    }
}
