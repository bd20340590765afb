//! What tells one build of a file from another, with or without a build ID.

use crate::arch::{Cursor, Endian, Writer};
use crate::hash::crc32;
use crate::symbols::elf::{Elf, Segment};
use object::elf::PT_LOAD;
use smallvec::SmallVec;

/// Code is summed in this many pieces, spread evenly, so that a large file costs no more.
const PIECES: u64 = 32;
const PIECE_BYTES: u64 = 2048;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub build_id: Vec<u8>,
    /// The loaded code, which turns a file offset into an address for a separate debug file too.
    pub segments: SmallVec<[Segment; 1]>,
    /// Only without a build ID.
    pub code: Option<CodeSum>,
    pub debug_link: Option<(Vec<u8>, u32)>,
}

/// A checksum over `.text`, which neither `strip` nor a changed run path alters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CodeSum {
    pub address: u64,
    pub size: u64,
    sum: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Same,
    Differs,
    /// Nothing is known that could tell.
    Unknown,
}

impl Identity {
    pub fn of(file: &Elf) -> Identity {
        let build_id = file.build_id();
        let segments: SmallVec<[Segment; 1]> =
            file.segments.iter().copied().filter(Segment::is_code).take(16).collect();
        // Without section headers, the middle of the code segment lies clear of the tables before it.
        let middle = || {
            segments.first().map(|s| (s.address.wrapping_add(s.file_size / 2), s.file_size - s.file_size / 2))
        };
        let range = file.section(".text").map(|text| (text.address, text.size)).or_else(middle);
        let code = range
            .filter(|_| build_id.is_empty())
            .and_then(|(address, size)| CodeSum::of(file, address, size));
        Identity {
            build_id,
            segments,
            code,
            debug_link: file.debug_link().filter(|(name, _)| name.len() < 256),
        }
    }

    pub fn from_build_id(build_id: &[u8]) -> Identity {
        Identity { build_id: build_id.to_vec(), ..Identity::default() }
    }

    /// perf pads a short ID with zeros, and cuts a long one at 20 bytes.
    pub fn has_build_id(&self, other: &[u8]) -> bool {
        let ours = &self.build_id[..];
        let is_padded = |rest: &[u8]| ours.len() == 20 && rest.iter().all(|&byte| byte == 0);
        !other.is_empty()
            && (ours == other
                || ours.strip_prefix(other).is_some_and(is_padded)
                || other.get(..20) == Some(ours))
    }

    pub fn judge(&self, candidate: &Elf) -> Verdict {
        let is_same = match (self.code, &self.debug_link) {
            _ if !self.build_id.is_empty() => self.has_build_id(&candidate.build_id()),
            (Some(code), _) if candidate.has_code() => {
                CodeSum::of(candidate, code.address, code.size) == Some(code)
            }
            (_, Some(_)) if !candidate.has_code() => self.is_linked_to(candidate),
            // A debug file keeps the place and size of the code, though not the code.
            (Some(code), _)
                if candidate
                    .section(".text")
                    .is_some_and(|text| (text.address, text.size) != (code.address, code.size)) =>
            {
                false
            }
            _ => return Verdict::Unknown,
        };
        if is_same {
            Verdict::Same
        } else {
            Verdict::Differs
        }
    }

    /// Whether the whole of `debug` has the checksum that `.gnu_debuglink` states.
    pub fn is_linked_to(&self, debug: &Elf) -> bool {
        let mut sum = Some(0);
        for offset in (0..debug.size()).step_by(1 << 16) {
            sum = sum
                .and_then(|sum| Some(crc32(sum, &debug.read(offset, (debug.size() - offset).min(1 << 16))?)));
        }
        self.debug_link.as_ref().is_some_and(|link| Some(link.1) == sum)
    }

    /// Little-endian on every board.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut out = Writer::new(&mut bytes, Endian::Little);
        out.u16(self.build_id.len() as u16).bytes(&self.build_id).u16(self.segments.len() as u16);
        for segment in &self.segments {
            out.u64(segment.offset).u64(segment.address).u64(segment.file_size);
        }
        let code = self.code.unwrap_or(CodeSum { address: 0, size: 0, sum: 0 });
        let (link, link_sum) = self.debug_link.as_ref().map_or((&[][..], 0), |(name, sum)| (name, *sum));
        out.u64(code.address).u64(code.size).u32(code.sum).u32(link_sum).c_string(link);
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Identity> {
        let mut bytes = Cursor::new(bytes, Endian::Little);
        let size = bytes.u16()?;
        let mut identity = Identity::from_build_id(bytes.take(size.into())?);
        for _ in 0..bytes.u16()? {
            let (offset, address, file_size) = (bytes.u64()?, bytes.u64()?, bytes.u64()?);
            identity.segments.push(Segment { kind: PT_LOAD, flags: 0, offset, address, file_size });
        }
        identity.code = Some(CodeSum { address: bytes.u64()?, size: bytes.u64()?, sum: bytes.u32()? })
            .filter(|code| code.size != 0);
        let (sum, link) = (bytes.u32()?, bytes.c_string()?);
        identity.debug_link = (!link.is_empty()).then(|| (link.to_vec(), sum));
        Some(identity)
    }
}

impl CodeSum {
    fn of(file: &Elf, address: u64, size: u64) -> Option<CodeSum> {
        let (start, step) = (file.offset_of(address)?, size.div_ceil(PIECES).max(PIECE_BYTES));
        let (mut sum, mut buffer) = (0, [0; PIECE_BYTES as usize]);
        for at in (0..PIECES).map(|piece| piece * step).take_while(|&at| at < size) {
            let piece = &mut buffer[..(size - at).min(PIECE_BYTES) as usize];
            file.read_into(start.checked_add(at)?, piece).then_some(())?;
            sum = crc32(sum, piece);
        }
        (size != 0).then_some(CodeSum { address, size, sum })
    }
}
