//! Each architecture's facts, one file each. Only `built` depends on the machine that eprof runs on.

mod aarch64;
mod abi;
mod arm;
#[cfg(feature = "pc")]
mod builds;
mod built;
mod bytes;
mod facts;
mod i386;
mod mips;
mod other;
mod ppc32;
pub mod pt_regs;
pub mod registers;
mod riscv64;
mod s390x;
#[cfg(feature = "poll")]
pub mod stopped;
pub mod syscalls;
#[cfg(test)]
mod tests;
mod x86_64;

pub use abi::Abi;
#[cfg(feature = "pc")]
pub use builds::{build_for, needs_features};
pub use built::IS_FOR_ARM;
pub use bytes::{Cursor, Endian, Writer};
pub use facts::*;

macro_rules! instruction_sets {
    ($($isa:ident in $module:ident,)*) => {
        /// Only `arch/`, `sys/` and the `isa/` folders may name a variant. Other code asks for a fact.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Isa {
            $($isa,)*
        }

        impl Isa {
            const ALL: &[Isa] = &[$(Isa::$isa,)*];

            #[inline(never)]
            const fn facts(self) -> &'static Facts {
                match self {
                    $(Isa::$isa => &$module::FACTS,)*
                }
            }

            /// Inlined, so that a constant `self` leaves the other architectures' out of the binary.
            #[inline(always)]
            fn native(self) -> Native {
                match self {
                    $(Isa::$isa => $module::NATIVE,)*
                }
            }
        }
    };
}

// The first whose `uname` patterns match is taken, so `arm64` must be tried before `arm*`.
instruction_sets! {
    Ppc32 in ppc32,
    Aarch64 in aarch64,
    Arm in arm,
    S390x in s390x,
    X86_64 in x86_64,
    I386 in i386,
    Riscv64 in riscv64,
    Mips in mips,
    Other in other,
}

impl Isa {
    /// With its usual byte order.
    pub const fn abi(self) -> Abi {
        self.facts().abi
    }
}
