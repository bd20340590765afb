//! Each architecture's facts, as data. Nothing here depends on the machine that eprof runs on.

mod bytes;
#[cfg(feature = "tracing")]
pub mod pt_regs;
pub mod registers;
#[cfg(feature = "tracing")]
pub mod syscalls;

pub use bytes::{Cursor, Endian, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    Ppc32,
    Arm,
    S390x,
    X86_64,
    Aarch64,
    I386,
    /// Recordings from it open and get names; nothing that decodes instructions applies.
    Other,
}

impl Arch {
    /// From the machine name of `uname`.
    pub fn from_name(name: &[u8]) -> Arch {
        match name {
            b"ppc" | b"powerpc" => Arch::Ppc32,
            b"s390x" => Arch::S390x,
            b"x86_64" => Arch::X86_64,
            b"aarch64" | b"arm64" => Arch::Aarch64,
            [b'a', b'r', b'm', ..] => Arch::Arm,
            [b'i', _, b'8', b'6'] => Arch::I386,
            _ => Arch::Other,
        }
    }

    pub fn from_elf(machine: u16, is_64: bool) -> Arch {
        use object::elf;
        match (machine, is_64) {
            (elf::EM_PPC, false) => Arch::Ppc32,
            (elf::EM_ARM, false) => Arch::Arm,
            (elf::EM_S390, true) => Arch::S390x,
            (elf::EM_X86_64, true) => Arch::X86_64,
            (elf::EM_AARCH64, true) => Arch::Aarch64,
            (elf::EM_386, false) => Arch::I386,
            _ => Arch::Other,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Arch::Ppc32 => "ppc",
            Arch::Arm => "arm",
            Arch::S390x => "s390x",
            Arch::X86_64 => "x86_64",
            Arch::Aarch64 => "aarch64",
            Arch::I386 => "i386",
            Arch::Other => "unknown",
        }
    }

    /// Bytes in a `long` and in a pointer.
    pub fn word_size(self) -> usize {
        match self {
            Arch::Ppc32 | Arch::Arm | Arch::I386 => 4,
            Arch::S390x | Arch::X86_64 | Arch::Aarch64 | Arch::Other => 8,
        }
    }

    pub fn endian(self) -> Endian {
        match self {
            Arch::Ppc32 | Arch::S390x => Endian::Big,
            _ => Endian::Little,
        }
    }

    /// Whether a kernel of this architecture can run programs of `program`'s.
    pub fn runs(self, program: Arch) -> bool {
        self == program
            || matches!(
                (self, program),
                (Arch::Other, _) | (Arch::X86_64, Arch::I386) | (Arch::Aarch64, Arch::Arm)
            )
    }
}
