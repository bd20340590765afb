//! The samples that a trace of system calls is made of.

use super::tracepoint::{Field, Format};
use super::Sample;
use crate::arch::Endian;
use crate::text::until_nul;

/// The order of a trace's events. The augmenter's follows the last of those that are there.
pub const ENTER: usize = 0;
pub const EXIT: usize = 1;
#[cfg(test)]
pub const PATH: usize = 2;

/// `word_size` is that of the calling process, whose numbers depend on it.
pub enum Step<'a> {
    Enter {
        number: u32,
        registers: [u64; 6],
        word_size: usize,
    },
    Exit {
        number: u32,
        result: i64,
        word_size: usize,
    },
    /// The kernel has copied a file's name from `pointer`.
    Path {
        pointer: u64,
        path: &'a [u8],
    },
    Piece(Piece<'a>),
}

/// Bytes that an argument points to, from `bpf-prebuilt/augmenter.c`. A piece comes just before the
/// entry, or the exit, of its call.
pub struct Piece<'a> {
    pub number: u32,
    pub register: usize,
    pub state: PieceState,
    /// In a list of strings, counted from 1; else 0.
    pub position: usize,
    pub is_at_exit: bool,
    pub bytes: &'a [u8],
}

#[derive(Clone, Copy, PartialEq)]
pub enum PieceState {
    Whole,
    Cut,
    /// A list goes on, but no more of it is sent.
    BrokenOff,
    EndOfList,
}

impl Piece<'_> {
    fn decode(raw: &[u8], endian: Endian) -> Option<Piece<'_>> {
        use PieceState::*;
        let (&[.., argument, state, position, at_exit], bytes) = raw.split_first_chunk::<8>()?;
        Some(Piece {
            number: endian.u16(raw, 0)?.into(),
            register: argument.checked_sub(1)?.into(),
            state: *[Whole, Cut, BrokenOff, EndOfList].get(usize::from(state))?,
            position: position.into(),
            is_at_exit: at_exit != 0,
            bytes: bytes.get(..endian.u16(raw, 2)?.into())?,
        })
    }
}

/// Two fields of each event.
pub struct Layout {
    fields: Vec<Field>,
    endian: Endian,
}

impl Layout {
    /// `formats` are those of `raw_syscalls:sys_enter` and `sys_exit`, and perhaps of the path probe.
    pub fn new(formats: &[Format], endian: Endian) -> Option<Layout> {
        let mut fields = Vec::new();
        for (format, names) in formats.iter().zip([["id", "args"], ["id", "ret"], ["pointer", "path"]]) {
            for name in names {
                fields.push(format.field(name)?.clone());
            }
        }
        Some(Layout { fields, endian })
    }

    pub fn decode<'a>(&self, sample: &Sample<'a>) -> Option<Step<'a>> {
        if 2 * sample.event == self.fields.len() {
            return Piece::decode(sample.raw, self.endian).map(Step::Piece);
        }
        let [first, second] = self.fields.get(2 * sample.event..)?.first_chunk()?;
        let (raw, endian) = (sample.raw, self.endian);
        let (value, long_size) = (first.integer(raw, endian)?, first.size);
        let (number, word_size) = (value as u32, if sample.user.is_32_bit { 4 } else { long_size });
        Some(match sample.event {
            ENTER => {
                let mut registers = [0; 6];
                for (register, bytes) in
                    registers.iter_mut().zip(second.bytes(raw, endian)?.chunks(long_size))
                {
                    *register = endian.uint(bytes) & u64::MAX >> (64 - 8 * word_size);
                }
                Step::Enter { number, registers, word_size }
            }
            EXIT => Step::Exit { number, result: second.integer(raw, endian)? as i64, word_size },
            // A fetch that faulted leaves not even a NUL.
            _ => Step::Path {
                pointer: value,
                path: until_nul(second.bytes(raw, endian).filter(|bytes| !bytes.is_empty())?),
            },
        })
    }
}
