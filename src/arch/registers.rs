//! Registers, numbered as the kernel numbers them in a sample (`asm/perf_regs.h`).

use super::Arch;

/// Stands where an architecture has no such register.
pub const NO_REGISTER: u8 = 63;

pub struct Registers {
    pub sp: u8,
    pub pc: u8,
    /// Where a call leaves its return address.
    pub link: u8,
    /// Those that callees preserve and that compilers address a frame by.
    pub frame: [u8; 2],
    /// Those that a call may change.
    pub volatile: u64,
    /// What `perf record --call-graph dwarf` samples.
    pub all: u64,
}

pub const fn of(arch: Arch) -> Option<&'static Registers> {
    const NONE: u8 = NO_REGISTER;
    Some(match arch {
        // Without SIER and MMCRA, which older kernels refuse.
        Arch::Ppc32 => {
            &Registers { sp: 1, pc: 32, link: 36, frame: [31, NONE], volatile: 0x1ff9, all: (1 << 43) - 1 }
        }
        Arch::Arm => &Registers { sp: 13, pc: 15, link: 14, frame: [7, 11], volatile: 0x100f, all: 0xffff },
        Arch::S390x => &Registers {
            sp: 15,
            pc: 33,
            link: 14,
            frame: [11, NONE],
            volatile: 0xff_003f,
            all: (1 << 34) - 1,
        },
        // The kernel refuses DS, ES, FS and GS.
        Arch::X86_64 => {
            &Registers { sp: 7, pc: 8, link: NONE, frame: [6, 1], volatile: 0xf_003d, all: 0xff_0fff }
        }
        Arch::Aarch64 => {
            &Registers { sp: 31, pc: 32, link: 30, frame: [29, NONE], volatile: 0x7_ffff, all: (1 << 33) - 1 }
        }
        Arch::I386 | Arch::Other => return None,
    })
}

/// The kernel's number for a register of DWARF's call frame information.
pub fn from_dwarf(arch: Arch, register: u16) -> Option<u8> {
    let index = usize::from(register);
    match (arch, register) {
        (Arch::X86_64, _) => [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8].get(index).copied(),
        // Even floating-point registers come first.
        (Arch::S390x, 16..=23) => Some([16, 18, 20, 22, 17, 19, 21, 23][index - 16]),
        (Arch::Arm | Arch::S390x, 0..=15) | (Arch::Ppc32 | Arch::Aarch64, 0..=31) => Some(register as u8),
        (Arch::Ppc32, 65) => Some(36),
        _ => None,
    }
}
