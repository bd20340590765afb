//! The architecture that this eprof was built for.

use super::ENDIAN;
use crate::arch::{Abi, Isa};

/// With the program that `eprof test` profiles, which is empty if there is none.
const NATIVE: (Isa, &[u8]) = if cfg!(target_arch = "powerpc") {
    (Isa::Ppc32, include_bytes!("../checks/subject/powerpc.elf"))
} else if cfg!(target_arch = "arm") {
    (Isa::Arm, include_bytes!("../checks/subject/arm.elf"))
} else if cfg!(target_arch = "s390x") {
    (Isa::S390x, include_bytes!("../checks/subject/s390x.elf"))
} else if cfg!(target_arch = "x86_64") {
    (Isa::X86_64, include_bytes!("../checks/subject/x86_64.elf"))
} else if cfg!(target_arch = "aarch64") {
    (Isa::Aarch64, include_bytes!("../checks/subject/aarch64.elf"))
} else if cfg!(target_arch = "riscv64") {
    (Isa::Riscv64, include_bytes!("../checks/subject/riscv64.elf"))
} else if cfg!(all(target_arch = "mips", target_endian = "big")) {
    (Isa::Mips, include_bytes!("../checks/subject/mips.elf"))
} else if cfg!(target_arch = "mips") {
    (Isa::Mips, include_bytes!("../checks/subject/mipsel.elf"))
} else if cfg!(target_arch = "x86") {
    (Isa::I386, &[])
} else {
    (Isa::Other, &[])
};

/// eprof's own ABI, which may not be the kernel's.
pub const ARCH: Abi = NATIVE.0.abi().with_endian(ENDIAN);

pub const TEST_PROGRAM: &[u8] = NATIVE.1;

/// Whether a machine of this architecture can have big and little cores.
pub const MAY_MIX_CORES: bool = !matches!(NATIVE.0, Isa::Ppc32 | Isa::S390x | Isa::Mips);
