//! The samples that a trace of system calls is made of.

use super::attr::field;
use super::sample::UserState;
use super::tracepoint::{Field, Format};
use super::{Attr, Sample};
use crate::arch::{Abi, Endian, Writer};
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

/// What a sample can hold of such a thread. Only two registers are known, so its stack is cut where a frame
/// needs another.
pub struct SleepingStack {
    pub program_counter: u64,
    is_32_bit: bool,
    registers: Vec<u8>,
    memory: Vec<u8>,
}

impl SleepingStack {
    /// As much as the kernel could copy for a sample.
    pub const MOST_BYTES: u32 = 65528;

    /// The numbers of the stack pointer and the program counter. A kernel that is wider than the process has its
    /// own number for the second.
    fn registers(kernel: Abi, is_32_bit: bool) -> Option<[u8; 2]> {
        Some([kernel.of_process(is_32_bit).registers()?.sp, kernel.registers()?.pc])
    }

    fn register_mask(kernel: Abi) -> u64 {
        let numbers = [false, true].into_iter().filter_map(|is_32_bit| Self::registers(kernel, is_32_bit));
        numbers.flatten().fold(0, |mask, number| mask | 1 << number)
    }

    /// For the event of such samples.
    pub fn attr(like: Attr, kernel: Abi) -> Attr {
        Attr {
            sample_type: like.sample_type | field::CALLCHAIN | field::REGS_USER | field::STACK_USER,
            user_registers: Self::register_mask(kernel),
            user_stack_bytes: Self::MOST_BYTES,
            ..like
        }
    }

    /// `memory` is that from the stack pointer up.
    pub fn new(call: &Waiting, kernel: Abi, memory: Vec<u8>) -> Option<SleepingStack> {
        let (is_32_bit, mask, mut registers) = (call.word_size == 4, Self::register_mask(kernel), Vec::new());
        let [sp, pc] = Self::registers(kernel, is_32_bit)?;
        for number in (0..64).filter(|number| mask >> number & 1 != 0) {
            // The mask may have the other word size's stack pointer too, and nothing is known of that register.
            let value = if number == sp {
                call.stack_pointer
            } else if number == pc {
                call.program_counter
            } else {
                0
            };
            Writer::new(&mut registers, kernel.endian()).u64(value);
        }
        Some(SleepingStack { program_counter: call.program_counter, is_32_bit, registers, memory })
    }

    pub fn user_state(&self) -> UserState<'_> {
        UserState { is_32_bit: self.is_32_bit, registers: &self.registers, stack: &self.memory }
    }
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
