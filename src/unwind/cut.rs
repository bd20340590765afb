//! Why a stack stops before its outermost frame.

use crate::arch::Abi;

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

    pub fn remedy(self, abi: Abi) -> &'static str {
        let own = abi.facts().remedies;
        match self {
            Cut::NoTables => own.no_tables,
            Cut::StackCopyTooSmall => "copy more with --call-graph dwarf,65528",
            Cut::Undecodable => {
                "keep its symbols, or record with --call-graph dwarf and report with --sysroot"
            }
            Cut::TooDeep => own.too_deep,
            Cut::NoCopy => "sample only user space, with :u",
            Cut::AbsentPage => "have the program call mlockall, or write to its stack at the start",
            Cut::Unknown => "use a newer one",
            Cut::NoCode => "give the board's files with --sysroot",
            Cut::BadReturnAddress => "give hand-written assembly unwind directives",
            Cut::BrokenChain => own.broken_chain,
            Cut::NoRegisters => own.no_registers,
        }
    }
}
