//! Why a stack stops before its outermost frame.

use crate::arch::Arch;

/// The numbers are in recordings, and never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Cut {
    NoTables = 1,
    StackCopyTooSmall = 2,
    Undecodable = 3,
    TooDeep = 4,
    NoCode = 5,
    NoRegisters = 6,
    BadReturnAddress = 7,
    BrokenChain = 8,
    NoCopy = 9,
    AbsentPage = 10,
    /// Stands for every number that a later version gives out.
    Unknown = 15,
}

impl Cut {
    pub const ALL: [Cut; 10] = [
        Cut::NoTables,
        Cut::StackCopyTooSmall,
        Cut::Undecodable,
        Cut::TooDeep,
        Cut::NoCode,
        Cut::NoRegisters,
        Cut::BadReturnAddress,
        Cut::BrokenChain,
        Cut::NoCopy,
        Cut::AbsentPage,
    ];

    /// Never zero.
    pub fn code(self) -> u8 {
        self as u8
    }

    pub fn from_code(code: u8) -> Option<Cut> {
        Some(*Cut::ALL.get(usize::from(code).checked_sub(1)?).unwrap_or(&Cut::Unknown))
    }

    pub fn reason(self) -> &'static str {
        match self {
            Cut::NoTables => "the code has no unwind tables",
            Cut::StackCopyTooSmall => "the stack goes on beyond its copy",
            Cut::Undecodable => "the function's frame could not be worked out",
            Cut::TooDeep => "the stack is too deep",
            Cut::NoCopy => "the kernel could not copy the stack, as during exec or a context switch",
            Cut::AbsentPage => {
                "the copy stops at a page of the stack that was never written, or is swapped out"
            }
            Cut::Unknown => "this eprof does not know the cause",
            Cut::NoCode => "the code could not be read",
            Cut::NoRegisters => "the sample lacks a register that leads to the caller",
            Cut::BadReturnAddress => "the stack holds no return address where one should be",
            Cut::BrokenChain => "the kernel's chain of frames ends early",
        }
    }

    pub fn remedy(self, arch: Arch) -> &'static str {
        match (self, arch) {
            (Cut::NoTables, Arch::Arm) => "build it with -funwind-tables",
            (Cut::NoTables, _) if !cfg!(feature = "dwarf") => "use the full eprof, which reads .eh_frame",
            (Cut::NoTables, _) => "build it with -fasynchronous-unwind-tables",
            (Cut::StackCopyTooSmall, _) => "copy more with --call-graph dwarf,65528",
            (Cut::Undecodable, _) => {
                "keep its symbols, or record with --call-graph dwarf and report with --sysroot"
            }
            (Cut::TooDeep, Arch::Ppc32) => "raise the sysctl kernel.perf_event_max_stack",
            (Cut::TooDeep, _) => "only its innermost frames are kept",
            (Cut::NoCopy, _) => "sample only user space, with :u",
            (Cut::AbsentPage, _) => "have the program call mlockall, or write to its stack at the start",
            (Cut::Unknown, _) => "use a newer one",
            (Cut::NoCode, _) => "give the board's files with --sysroot",
            (Cut::BadReturnAddress, _) => "give hand-written assembly unwind directives",
            (Cut::BrokenChain, Arch::Arm) => "record with -g, or build with -marm -mapcs-frame",
            (Cut::BrokenChain, Arch::S390x) => "record with -g, or build with -mbackchain",
            (Cut::BrokenChain | Cut::NoRegisters, Arch::Ppc32) => "record with --call-graph dwarf",
            (Cut::BrokenChain, _) => "record with -g, or build with -fno-omit-frame-pointer",
            (Cut::NoRegisters, _) => "record with -g",
        }
    }
}
