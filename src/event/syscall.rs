//! The samples that a trace of system calls is made of.

use super::tracepoint::{Field, Format};
use super::Sample;
use crate::arch::Endian;
use crate::text::until_nul;

/// The order of a trace's events. The augmenter's follows the last of those that are there.
pub const ENTER: usize = 0;
#[cfg(test)]
pub const EXIT: usize = 1;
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
    /// The kernel is about to copy a file's name from this pointer.
    Copying(u64),
    /// It has copied one. Without a `pointer`, that came in the step before.
    Path {
        pointer: Option<u64>,
        path: &'a [u8],
    },
    Piece(Piece<'a>),
}

/// A call that a thread was found asleep in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Waiting {
    pub pid: u32,
    pub tid: u32,
    pub number: u32,
    pub registers: [u64; 6],
    pub word_size: usize,
    pub stack_pointer: u64,
    pub program_counter: u64,
}

/// Gives up to that many bytes from an address of a process.
pub type Memory<'a> = &'a dyn Fn(u64, usize) -> Vec<u8>;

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

/// Two fields of each event. A path probe may lack either.
pub struct Layout {
    fields: Vec<[Option<Field>; 2]>,
    endian: Endian,
}

impl Layout {
    /// `formats` are those of `raw_syscalls:sys_enter` and `sys_exit`, and of the path probes.
    pub fn new(formats: &[Format], endian: Endian) -> Option<Layout> {
        let mut fields = Vec::new();
        for (event, format) in formats.iter().enumerate() {
            let names = [["id", "args"], ["id", "ret"], ["pointer", "path"]][event.min(PATH)];
            fields.push(names.map(|name| format.field(name).cloned()));
        }
        fields.iter().take(PATH).flatten().all(Option::is_some).then_some(Layout { fields, endian })
    }

    pub fn has_paths(&self) -> bool {
        self.fields.len() > PATH
    }

    pub fn decode<'a>(&self, sample: &Sample<'a>) -> Option<Step<'a>> {
        if sample.event == self.fields.len() {
            return Piece::decode(sample.raw, self.endian).map(Step::Piece);
        }
        let [first, second] = self.fields.get(sample.event)?;
        let (raw, endian) = (sample.raw, self.endian);
        if sample.event >= PATH {
            let pointer = first.as_ref().and_then(|field| field.integer(raw, endian));
            let Some(path) = second else { return pointer.map(Step::Copying) };
            // A fetch that faulted leaves not even a NUL.
            let path = until_nul(path.bytes(raw, endian).filter(|bytes| !bytes.is_empty())?);
            return Some(Step::Path { pointer, path });
        }
        let (first, second) = (first.as_ref()?, second.as_ref()?);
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
            _ => {
                // A 64-bit kernel may leave a 32-bit process's result without its sign.
                let spare = 64 - 8 * word_size;
                Step::Exit {
                    number,
                    result: (second.integer(raw, endian)? << spare) as i64 >> spare,
                    word_size,
                }
            }
        })
    }
}
