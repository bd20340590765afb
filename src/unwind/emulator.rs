//! Symbolic execution: each register in terms of those at a starting point.
//!
//! It follows only what moves the stack pointer, frame pointers and the return address. Whatever else
//! a function does to those registers, it must undo by such instructions before it returns.

use super::isa::Decoder;
use super::rule::{Step, Value, BACK_CHAIN, CALLER_SP};
use crate::arch::registers::Registers;

const REGISTERS: usize = BACK_CHAIN as usize + 1;

/// Where an instruction leads. The emulator's `pc` is already past it.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Call,
    Jump(u64),
    /// To there, or on.
    Branch(u64),
    /// It is conditional, and must be decoded again with each outcome assumed.
    Fork(u8),
    /// Also a jump that is known to be a tail call.
    Return(Value),
    /// Returns by the link register, or goes on.
    MayReturn,
    /// A `switch`, with one of its targets.
    Switch(u64),
    /// To a computed address: a `switch` or a tail call.
    Indirect,
    Stop,
}

#[derive(Clone)]
pub struct Emulator {
    pub regs: &'static Registers,
    /// With the mode bit.
    pub pc: u64,
    /// What the decoder carries from one instruction to the next.
    pub decoder_state: u8,
    /// The condition code taken to hold, until an instruction without a condition.
    pub assumed: Option<u8>,
    /// It saved a stale link register, so it ran off the end of a call that never returns.
    pub is_lost: bool,
    pub has_moved_stack: bool,
    /// How far the stack pointer has risen at most. Below that, a function that was jumped to has a frame.
    pub highest_stack: i32,
    /// It has taken the default of a `switch`. Where that cannot happen, Clang lets it lead to the next function.
    pub took_default: bool,
    values: [Value; REGISTERS],
    /// Addresses and values.
    stores: heapless::Vec<(Value, Value), 10>,
}

impl Emulator {
    pub fn new(regs: &'static Registers, pc: u64) -> Emulator {
        let values = std::array::from_fn(|number| Value::Reg(number as u8, 0));
        Emulator {
            regs,
            pc,
            decoder_state: 0,
            assumed: None,
            is_lost: false,
            has_moved_stack: false,
            highest_stack: 0,
            took_default: false,
            values,
            stores: heapless::Vec::new(),
        }
    }

    #[cfg_attr(roomy, inline(always))]
    pub fn get(&self, register: impl Into<u32>) -> Value {
        self.values.get(register.into() as usize).copied().unwrap_or(Value::Unknown)
    }

    #[cfg_attr(roomy, inline(always))]
    pub fn set(&mut self, register: impl Into<u32>, value: Value) {
        if let Some(slot) = self.values.get_mut(register.into() as usize) {
            *slot = value;
        }
    }

    #[cfg_attr(roomy, inline(always))]
    pub fn forget(&mut self, register: u32) {
        self.set(register, Value::Unknown);
    }

    /// `to = from + addend`.
    #[inline(never)]
    #[cfg_attr(roomy, optimize(speed))]
    pub fn add(&mut self, to: u32, from: u32, addend: i32) {
        self.set(to, self.get(from).plus(addend));
    }

    #[cfg_attr(roomy, inline(always))]
    pub fn link(&self) -> Value {
        self.get(self.regs.link)
    }

    /// The address `distance` bytes from `from`.
    #[cfg_attr(roomy, inline(always))]
    pub fn target(from: u64, distance: i32) -> u64 {
        from.wrapping_add(i64::from(distance) as u64)
    }

    #[inline(never)]
    #[cfg_attr(roomy, optimize(speed))]
    pub fn load(&mut self, register: u32, address: Value) {
        let value = match (self.stores.iter().find(|store| store.0 == address), address) {
            (Some(store), _) => store.1,
            (None, Value::Reg(base, offset)) => Value::Load(base, offset),
            _ => Value::Unknown,
        };
        self.set(register, value);
    }

    /// Remembers a store only if it may save something that a caller's frame is found by.
    #[inline(never)]
    #[cfg_attr(roomy, optimize(speed))]
    pub fn store(&mut self, register: u32, address: Value) {
        let (value, regs) = (self.get(register), self.regs);
        self.is_lost |= value == Value::Stale;
        let matters = |number| [regs.sp, regs.link, regs.frame[0], regs.frame[1]].contains(&number);
        let carries = register == u32::from(regs.scratch);
        if let Some(store) = self.stores.iter_mut().find(|store| store.0 == address) {
            store.1 = value;
        } else if matches!(address, Value::Reg(..))
            && (carries || matters(register as u8) || matches!(value, Value::Reg(from, 0) if matters(from)))
        {
            // Prologues come first, so what does not fit is a spill.
            let _ = self.stores.push((address, value));
        }
    }

    #[cfg_attr(roomy, optimize(speed))]
    pub fn finish_call(&mut self) {
        let mut volatile = self.regs.volatile as u32;
        while volatile != 0 {
            self.forget(volatile.trailing_zeros());
            volatile &= volatile - 1;
        }
        self.set(self.regs.link, Value::Stale);
        self.assumed = None;
    }

    /// The step from the starting point, if returning to `pc` now is a sound end of the function.
    pub fn step_by_returning(&self, pc: Value) -> Option<Step> {
        let (regs, sp) = (self.regs, self.get(self.regs.sp));
        let base = match sp {
            Value::Reg(base, offset) if base != regs.sp || offset >= 0 => base,
            Value::Load(base, _) => base,
            _ => return None,
        };
        let is_sound = match pc {
            Value::Reg(_, offset) => offset == 0,
            Value::Load(from, offset) if from == regs.sp => offset >= 0,
            Value::Load(from, _) => from == base || regs.frame.contains(&from),
            _ => false,
        };
        is_sound.then(|| Step { sp, pc, frame: regs.frame.map(|register| self.get(register)) })
    }

    /// Whether an epilogue has run, so that a computed jump is a tail call and no `switch`.
    pub fn has_left_frame(&self, decoder: &Decoder) -> bool {
        match (self.get(self.regs.sp), self.link()) {
            (Value::Reg(base, offset), _) if base == self.regs.sp => {
                offset > 0 && offset >= self.highest_stack
            }
            (Value::Reg(base, top), Value::Load(from, slot)) => {
                base == from && Some(slot.wrapping_sub(top)) == decoder.link_slot_in_epilogue
            }
            (Value::Load(base, _), Value::Load(from, _)) => base == from,
            _ => false,
        }
    }

    /// Whether the link register's first value has gone where a prologue puts it. In a function's body
    /// it is a scratch register, which may be spilled.
    pub fn has_saved_link(&self, decoder: &Decoder) -> bool {
        self.stores.iter().any(|&store| match store {
            (Value::Reg(_, slot), Value::Reg(register, 0)) => {
                register == self.regs.link && decoder.link_slots.contains(&slot)
            }
            _ => false,
        })
    }

    /// Whether the first value of the link register or of a frame register has been stored.
    pub fn has_saved_a_register(&self) -> bool {
        let is_saved = |register| self.stored().any(|value| value == Value::Reg(register, 0));
        is_saved(self.regs.link) || self.regs.frame.into_iter().any(is_saved)
    }

    /// Whether the last instruction lowered the stack pointer after a call, with no frame pointer set. It is
    /// then the next function's, and the call never returns.
    pub fn has_opened_second_frame(&self, sp_before: Value) -> bool {
        let is_in_stack =
            |register| matches!(self.get(register), Value::Reg(base, _) if base == self.regs.sp);
        matches!((sp_before, self.get(self.regs.sp)), (Value::Reg(_, before), Value::Reg(_, now)) if now < before)
            && self.link() == Value::Stale
            && !self.regs.frame.into_iter().any(is_in_stack)
    }

    /// Whether the way here held no part of a prologue or an epilogue.
    pub fn is_in_body(&self, decoder: &Decoder) -> bool {
        !self.has_moved_stack && !(decoder.is_saving_link)(self)
    }

    /// The values of the stores that were remembered.
    pub fn stored(&self) -> impl Iterator<Item = Value> + '_ {
        self.stores.iter().map(|store| store.1)
    }

    /// The step from here, for an emulator that started at the function's entry.
    pub fn step_to_entry(&self) -> Option<Step> {
        let regs = self.regs;
        let depth = |register: u8| match self.get(register) {
            Value::Reg(base, offset) if base == regs.sp => Some(offset),
            _ => None,
        };
        let bases = [regs.sp, BACK_CHAIN, regs.frame[0], regs.frame[1]];
        let sp = bases.iter().find_map(|&base| Some(Value::Reg(base, depth(base)?.wrapping_neg())))?;
        let place = |register: u8| {
            let original = Value::Reg(register, 0);
            let slot = self.stores.iter().find_map(|&store| match store {
                (Value::Reg(base, slot), value) if base == regs.sp && value == original => {
                    (slot >= depth(base).unwrap_or(slot)).then_some(Value::Load(CALLER_SP, slot))
                }
                _ => None,
            });
            let holder = || (0..BACK_CHAIN).rev().find(|&holder| self.get(holder) == original);
            match slot {
                Some(slot) => slot,
                None if self.get(register) == original => original,
                None => holder().map_or(Value::Unknown, |holder| Value::Reg(holder, 0)),
            }
        };
        let pc = place(regs.link);
        (pc != Value::Unknown).then(|| Step { sp, pc, frame: regs.frame.map(place) })
    }
}
