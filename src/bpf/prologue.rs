//! Turns `filter(context, error, a, b, c)` into a program that the kernel can call with a context alone.

use super::code::{op, Code, FRAME, READ_BUFFER, READ_KERNEL, READ_USER};
use crate::arch::pt_regs::PtRegs;
use crate::message::Result;
use crate::probe::definition::{Argument, Base, Definition, Fetch, Kind, Point};

const MOST_ARGUMENTS: u8 = 3;
/// Registers from 6 on outlast a helper's call.
const CONTEXT: u8 = 6;
const FIRST_VALUE: u8 = 7;
/// From the frame pointer.
const ERROR_FLAG: i16 = -16;

struct Prologue {
    code: Code,
    regs: &'static PtRegs,
    helper: i32,
    /// The places of the jumps that the current argument takes when a read fails.
    failures: Vec<usize>,
}

/// An argument that cannot be read is 0 and sets the error flag. One that the probe lacks is 0 too.
pub fn wrap(probe: &Definition, body: &Code) -> Result<Code> {
    if probe.arguments.len() > MOST_ARGUMENTS.into() {
        return Err(failure!("a filter takes at most three arguments"));
    }
    let helper = if matches!(probe.point, Point::File { .. }) { READ_USER } else { READ_KERNEL };
    let mut prologue =
        Prologue { code: Code::new(body.endian), regs: probe.regs, helper, failures: Vec::new() };
    prologue.code.with_register(op::MOVE_REGISTER, CONTEXT, 1);
    prologue.code.push(op::STORE, FRAME, 0, ERROR_FLAG, 0);
    for position in 0..MOST_ARGUMENTS {
        prologue.code.with_value(op::MOVE, FIRST_VALUE + position, 0);
        if let Some(argument) = probe.arguments.get(usize::from(position)) {
            prologue.argument(argument, FIRST_VALUE + position).ok_or_else(|| {
                failure!(
                    "a filter cannot take `{}`: only whole integers and pointers that are reached from a register",
                    argument.name
                )
            })?;
        }
    }
    let mut code = prologue.code;
    code.with_register(op::MOVE_REGISTER, 1, CONTEXT);
    for position in 0..MOST_ARGUMENTS {
        code.with_register(op::MOVE_REGISTER, 3 + position, FIRST_VALUE + position);
    }
    // PowerPC's 32-bit JIT folds a move into the arithmetic after it, and loses it if that is `w0 = w0`.
    // So a load comes before the body, and a jump after it.
    code.push(op::load(8), 2, FRAME, ERROR_FLAG, 0);

    // The kernel looks only at bit 0 of the result, and would drop a hit for which a filter returns 2.
    let start = code.len();
    code.bytes.extend_from_slice(&body.bytes);
    for index in start..code.len() {
        if code.operation(index) == op::EXIT {
            code.jump_here_from(index, op::JUMP);
        }
    }
    code.push(op::JUMP_IF_LOW_HALF_EQUAL, 0, 0, 1, 0);
    code.with_value(op::MOVE, 0, 1);
    code.with_value(op::EXIT, 0, 0);
    Ok(code)
}

impl Prologue {
    fn argument(&mut self, argument: &Argument, target: u8) -> Option<()> {
        let Kind::Integer { style, size } = argument.kind else { return None };
        self.fetch(&argument.fetch, if argument.low.is_some() { 4 } else { size }, style == 's')?;
        self.code.with_register(op::MOVE_REGISTER, target, 3);
        if let Some(low) = &argument.low {
            self.code.with_value(op::SHIFT_LEFT, target, 32);
            self.fetch(low, 4, false)?;
            self.code.with_register(op::OR_REGISTER, target, 3);
        }
        // The verifier refuses code that nothing leads to.
        if !self.failures.is_empty() {
            self.code.push(op::JUMP, 0, 0, 2, 0);
            while let Some(failure) = self.failures.pop() {
                self.code.jump_here_from(failure, op::JUMP_UNLESS_EQUAL);
            }
            self.code.with_value(op::MOVE, target, 0);
            self.code.push(op::STORE, FRAME, 0, ERROR_FLAG, 1);
        }
        Some(())
    }

    /// Leaves a value of `size` bytes in r3, widened to 64 bits.
    ///
    /// On a big-endian machine a load of the wrong width gives other bytes, not just more or fewer. So a
    /// register is loaded whole and then narrowed, and memory is loaded at the width that was read.
    fn fetch(&mut self, fetch: &Fetch, size: u8, is_signed: bool) -> Option<()> {
        let (code, word) = (&mut self.code, self.regs.abi.word_size() as u8);
        match fetch.base {
            Base::Register(register) => {
                code.push(op::load(word), 3, CONTEXT, self.regs.offset(register)? as i16, 0)
            }
            Base::Constant(value) => {
                code.with_value(op::MOVE_WIDE, 3, value as i32);
                code.with_value(0, 0, (value >> 32) as i32);
            }
            _ => return None,
        }
        for (index, &offset) in fetch.offsets.iter().enumerate() {
            let width = if index + 1 == fetch.offsets.len() { size } else { word };
            code.with_value(op::ADD, 3, offset.try_into().ok()?);
            code.read(self.helper, width);
            self.failures.push(code.len());
            code.with_value(op::JUMP_UNLESS_EQUAL, 0, 0);
            code.push(op::load(width), 3, FRAME, READ_BUFFER, 0);
        }
        let spare_bits = 64 - 8 * i32::from(size);
        if spare_bits != 0 {
            code.with_value(op::SHIFT_LEFT, 3, spare_bits);
            code.with_value(if is_signed { op::SHIFT_RIGHT_SIGNED } else { op::SHIFT_RIGHT }, 3, spare_bits);
        }
        Some(())
    }
}
