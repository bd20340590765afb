//! Every raw system call and every `unsafe`. Only this folder knows what eprof runs on.

use crate::arch::{Arch, Endian};

pub const ENDIAN: Endian = if cfg!(target_endian = "big") { Endian::Big } else { Endian::Little };

/// The architecture that this eprof was built for.
pub const ARCH: Arch = if cfg!(target_arch = "powerpc") {
    Arch::Ppc32
} else if cfg!(target_arch = "arm") {
    Arch::Arm
} else if cfg!(target_arch = "s390x") {
    Arch::S390x
} else if cfg!(target_arch = "x86_64") {
    Arch::X86_64
} else if cfg!(target_arch = "aarch64") {
    Arch::Aarch64
} else if cfg!(target_arch = "x86") {
    Arch::I386
} else {
    Arch::Other
};
