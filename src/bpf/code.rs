//! BPF instructions in either byte order.

use crate::arch::{Endian, Writer};

pub const INSTRUCTION_SIZE: usize = 8;

/// Operations on 64 bits, with the immediate value as their operand unless the name says otherwise.
pub mod op {
    pub const ADD: u8 = 0x07;
    pub const OR_REGISTER: u8 = 0x4f;
    pub const SHIFT_LEFT: u8 = 0x67;
    pub const SHIFT_RIGHT: u8 = 0x77;
    pub const SHIFT_RIGHT_SIGNED: u8 = 0xc7;
    pub const MOVE: u8 = 0xb7;
    pub const MOVE_REGISTER: u8 = 0xbf;
    /// Two instructions long: the second holds the high half.
    pub const MOVE_WIDE: u8 = 0x18;
    pub const STORE: u8 = 0x7a;
    pub const JUMP: u8 = 0x05;
    pub const JUMP_IF_LOW_HALF_EQUAL: u8 = 0x16;
    pub const JUMP_UNLESS_EQUAL: u8 = 0x55;
    pub const CALL: u8 = 0x85;
    pub const EXIT: u8 = 0x95;

    /// Loads `size` bytes and fills up with zeros.
    pub fn load(size: u8) -> u8 {
        match size {
            1 => 0x71,
            2 => 0x69,
            4 => 0x61,
            _ => 0x79,
        }
    }
}

/// Helpers of Linux 5.5. The older one for both kinds of memory cannot work on s390x.
pub const READ_USER: i32 = 112;
pub const READ_KERNEL: i32 = 113;

pub const FRAME: u8 = 10;
/// Where [`Code::read`] puts its bytes, from [`FRAME`].
pub const READ_BUFFER: i16 = -8;

#[derive(Clone)]
pub struct Code {
    pub bytes: Vec<u8>,
    pub endian: Endian,
}

impl Code {
    pub fn new(endian: Endian) -> Code {
        Code { bytes: Vec::new(), endian }
    }

    /// In instructions.
    pub fn len(&self) -> usize {
        self.bytes.len() / INSTRUCTION_SIZE
    }

    pub fn operation(&self, index: usize) -> u8 {
        self.bytes[index * INSTRUCTION_SIZE]
    }

    /// The registers are bit-fields, which big-endian machines fill from the top.
    fn registers(&self, target: u8, source: u8) -> u8 {
        match self.endian {
            Endian::Little => source << 4 | target,
            Endian::Big => target << 4 | source,
        }
    }

    #[inline(never)]
    pub fn push(&mut self, operation: u8, target: u8, source: u8, offset: i16, value: i32) {
        let registers = self.registers(target, source);
        Writer::new(&mut self.bytes, self.endian)
            .bytes(&[operation, registers])
            .u16(offset as u16)
            .u32(value as u32);
    }

    #[inline(never)]
    pub fn with_value(&mut self, operation: u8, target: u8, value: i32) {
        self.push(operation, target, 0, 0, value);
    }

    #[inline(never)]
    pub fn with_register(&mut self, operation: u8, target: u8, source: u8) {
        self.push(operation, target, source, 0, 0);
    }

    /// Copies `size` bytes from the address in r3 to [`READ_BUFFER`]. r0 is then 0 if that worked.
    pub fn read(&mut self, helper: i32, size: u8) {
        self.with_register(op::MOVE_REGISTER, 1, FRAME);
        self.with_value(op::ADD, 1, READ_BUFFER.into());
        self.with_value(op::MOVE, 2, size.into());
        self.with_value(op::CALL, 0, helper);
    }

    /// Overwrites instruction `index` with the last one, which goes.
    fn move_last_to(&mut self, index: usize) {
        let last = self.bytes.len() - INSTRUCTION_SIZE;
        self.bytes.copy_within(last.., index * INSTRUCTION_SIZE);
        self.bytes.truncate(last);
    }

    /// Makes instruction `index` a jump, on r0 against 0, to whatever is pushed next.
    pub fn jump_here_from(&mut self, index: usize, operation: u8) {
        self.push(operation, 0, 0, (self.len() - index - 1) as i16, 0);
        self.move_last_to(index);
    }

    /// Makes the wide move at `index` one of a map.
    pub fn refer_to_map(&mut self, index: usize, descriptor: i32) {
        const MAP_DESCRIPTOR: u8 = 1;
        let registers = self.bytes[index * INSTRUCTION_SIZE + 1];
        let target = if self.endian == Endian::Big { registers >> 4 } else { registers & 15 };
        self.push(op::MOVE_WIDE, target, MAP_DESCRIPTOR, 0, descriptor);
        self.move_last_to(index);
    }
}
