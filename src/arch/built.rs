//! Which architectures' code a build can unwind. Every build names any architecture's samples.

use super::Isa;

const HAS_ALL: bool = cfg!(any(feature = "pc", test));
const IS_ARM: bool = cfg!(any(target_arch = "arm", target_arch = "aarch64"));
/// The builds for e300, armv7 and s390x have always held each other's unwinders, and keep them.
const HAS_ONLY_ITS_OWN: bool = cfg!(any(
    target_arch = "aarch64",
    target_arch = "mips",
    target_arch = "riscv64",
    all(board_build, any(target_arch = "x86_64", all(target_arch = "arm", target_abi = "eabi")))
));

impl Isa {
    pub const fn is_unwound(self) -> bool {
        HAS_ALL
            || match self {
                Isa::Arm | Isa::Aarch64 => IS_ARM || !HAS_ONLY_ITS_OWN,
                Isa::Mips => cfg!(target_arch = "mips"),
                Isa::Riscv64 => cfg!(target_arch = "riscv64"),
                Isa::X86_64 => cfg!(target_arch = "x86_64") || !HAS_ONLY_ITS_OWN,
                Isa::Ppc32 | Isa::S390x => !HAS_ONLY_ITS_OWN,
                // No build has more of these than any other.
                Isa::I386 | Isa::Other => true,
            }
    }

    /// A build that cannot unwind an architecture cannot probe or trace it either.
    pub(super) const fn if_traced(self, facts: &'static super::Tracing) -> Option<&'static super::Tracing> {
        match self.is_unwound() {
            true => super::if_tracing(facts),
            false => None,
        }
    }

    /// Leaves out of the binary what only unwinding needs.
    pub const fn if_unwound<T>(self, facts: &'static T) -> Option<&'static T> {
        match self.is_unwound() {
            true => Some(facts),
            false => None,
        }
    }
}

/// Other builds unwind aarch64 by `.eh_frame` alone, and search Thumb code more slowly.
pub const IS_FOR_ARM: bool = HAS_ALL || IS_ARM;
