//! How to get from a frame to its caller's, and a cache of that by address.

use super::Cut;

/// Stands for the word that the stack pointer points to, where that is a back chain.
pub const BACK_CHAIN: u8 = 37;
/// Stands for the caller's stack pointer.
pub const CALLER_SP: u8 = 62;

/// A value in terms of the registers at some instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Unknown,
    /// What a finished call left in the link register.
    Stale,
    Const(i32),
    /// A register plus an offset.
    Reg(u8, i32),
    /// The word at a register plus an offset.
    Load(u8, i32),
}

impl Value {
    #[cfg_attr(roomy, inline(always))]
    pub fn plus(self, addend: i32) -> Value {
        match self {
            _ if addend == 0 => self,
            Value::Const(value) => Value::Const(value.wrapping_add(addend)),
            Value::Reg(register, offset) => Value::Reg(register, offset.wrapping_add(addend)),
            _ => Value::Unknown,
        }
    }

    #[cfg_attr(roomy, inline(always))]
    pub fn sum(self, other: Value) -> Value {
        match (self, other) {
            (value, Value::Const(addend)) | (Value::Const(addend), value) => value.plus(addend),
            _ => Value::Unknown,
        }
    }

    #[cfg_attr(roomy, inline(always))]
    pub fn negated(self) -> Value {
        match self {
            Value::Const(value) => Value::Const(value.wrapping_neg()),
            _ => Value::Unknown,
        }
    }
}

/// The caller's registers, as in a row of DWARF's call frame information.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub sp: Value,
    pub pc: Value,
    /// In the order of `Registers::frame`.
    pub frame: [Value; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Step(Step),
    /// A function that has put `own_frames` on the back chain. `fallback_pc` is another place of
    /// the return address, for samples without registers.
    BackChain {
        sp: Value,
        pc: Value,
        fallback_pc: Value,
        own_frames: u8,
    },
    /// A signal trampoline. The interrupted registers are at this offset from the stack pointer, or
    /// where the word there points.
    Signal {
        offset: u16,
        indirect: bool,
    },
    /// Start-up code that cannot be unwound. The entry point's return address lies just above it.
    Startup,
    Outermost,
    /// The same for an address that was set as a coroutine's return address. No call lies before it.
    CoroutineExit,
    /// No call returns to this address, so it is no frame.
    NoCall,
    Cut(Cut),
}

impl Rule {
    /// Whether a return address with this rule belongs to its own code, and not to a call before it.
    #[cfg_attr(roomy, inline(always))]
    pub fn is_returned_to(&self) -> bool {
        matches!(self, Rule::Signal { .. } | Rule::CoroutineExit)
    }
}

/// What a frame's address is.
#[derive(Clone, Copy, PartialEq)]
pub enum PcKind {
    /// Any instruction, at which a sample or a signal came.
    Interrupted,
    ReturnAddress,
}

/// File, then offset and what else decides the rule.
pub type Key = (u32, u64);

const SETS: usize = 1024;

/// Two ways to a set, the latest used first.
#[derive(Default)]
pub struct Cache(Vec<[(Key, Rule); 2]>);

impl Cache {
    #[inline]
    fn set(&mut self, key: Key) -> &mut [(Key, Rule); 2] {
        if self.0.is_empty() {
            self.0.resize(SETS, [((u32::MAX, u64::MAX), Rule::NoCall); 2]);
        }
        let hash = (key.1 as u32 ^ key.0 << 20).wrapping_mul(0x9e37_79b1);
        &mut self.0[(hash >> (32 - SETS.ilog2())) as usize]
    }

    #[inline]
    pub fn get(&mut self, key: Key) -> Option<Rule> {
        let set = self.set(key);
        if set[1].0 == key {
            set.swap(0, 1);
        }
        (set[0].0 == key).then_some(set[0].1)
    }

    pub fn put(&mut self, key: Key, rule: Rule) {
        let set = self.set(key);
        *set = [(key, rule), set[0]];
    }
}
