//! Why a stack stops before its outermost frame.

use crate::arch::{Abi, Chain};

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
    SignalStack = 11,
    BeyondAnyCopy = 12,
    /// Stands for every number that a later version gives out.
    Unknown = 15,
}

/// What decides which remedy works.
#[derive(Clone, Copy)]
pub struct Circumstances {
    /// The kernel's.
    pub abi: Abi,
    /// Neither `-g` nor `--call-graph dwarf` would get user registers where this was recorded.
    pub lacks_registers: bool,
    /// The stacks were unwound on the board, so that no file given now can lengthen them.
    pub is_unwound: bool,
    /// The outermost frame is in anonymous memory, or in none that is known.
    pub has_no_file: bool,
}

impl Cut {
    pub const ALL: [Cut; 12] = [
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
        Cut::SignalStack,
        Cut::BeyondAnyCopy,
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
            Cut::SignalStack => {
                "a signal handler runs on its own stack (sigaltstack), and only that is copied"
            }
            Cut::BeyondAnyCopy => "the stack is larger than the 64 KiB that a sample can hold",
            Cut::Unknown => "this eprof does not know the cause",
            Cut::NoCode => "the code could not be read",
            Cut::NoRegisters => "the sample lacks a register that leads to the caller",
            Cut::BadReturnAddress => "the stack holds no return address where one should be",
            Cut::BrokenChain => "the kernel's chain of frames ends early",
        }
    }

    pub fn remedy(
        self,
        Circumstances { abi, lacks_registers, is_unwound, has_no_file }: Circumstances,
    ) -> String {
        const RAW_STACK: &str = "record with --call-graph dwarf, and report with --sysroot";
        let own = abi.facts().remedies;
        let (needs_no_flags, needs) = match own.chain {
            Chain::Needs(flags) => (false, flags),
            _ => (true, ""),
        };
        let by_chain = match own.chain {
            Chain::InAbi => ["record with -g, which follows the back chain", ""],
            Chain::Needs(flags) => [flags, ", and record with --call-graph fp"],
            Chain::Absent => ["keep large buffers off the stack", ""],
        };
        match self {
            Cut::NoTables => [own.no_tables, ""],
            Cut::StackCopyTooSmall => ["copy more with --call-graph dwarf,65528, and report with --sysroot", ""],
            Cut::TooDeep => ["eprof keeps 512 frames, and the kernel's chain kernel.perf_event_max_stack", ""],
            Cut::NoCopy => ["sample only user space, with :u", ""],
            Cut::AbsentPage => ["have the program call mlockall, or write to its stack at the start; leave the top 64 bytes of a coroutine's stack unused", ""],
            Cut::SignalStack => ["install the handler without SA_ONSTACK", ""],
            Cut::BeyondAnyCopy => by_chain,
            Cut::Unknown => ["use a newer one", ""],
            Cut::BadReturnAddress => ["if a coroutine starts there, nothing is missing; else its frame breaks the ABI or its tables", ""],
            Cut::NoCode if has_no_file && matches!(own.chain, Chain::Absent) => ["it is in no file", ""],
            Cut::NoCode if has_no_file => ["it is in no file; --call-graph fp passes generated code that keeps frame pointers", ""],
            Cut::NoCode if !is_unwound => ["give the board's files with --sysroot", ""],
            Cut::BrokenChain if !needs_no_flags => [if lacks_registers { "" } else { "record with -g, or " }, needs],
            _ if lacks_registers => ["it takes user registers, which the kernel or the eprof that recorded cannot sample", ""],
            Cut::NoRegisters if !needs_no_flags => by_chain,
            Cut::Undecodable => ["compile it with -g, ", RAW_STACK],
            Cut::NoCode | Cut::BrokenChain | Cut::NoRegisters => [RAW_STACK, ""],
        }
        .concat()
    }
}

#[test]
fn no_remedy_asks_for_what_the_board_cannot_do_or_has_done() {
    use crate::arch::Isa;
    for abi in
        [Isa::Arm, Isa::Ppc32, Isa::S390x, Isa::X86_64, Isa::Aarch64, Isa::Riscv64, Isa::Mips].map(Isa::abi)
    {
        let usual = Circumstances { abi, lacks_registers: false, is_unwound: true, has_no_file: false };
        for cut in [Cut::BrokenChain, Cut::NoRegisters, Cut::NoCode, Cut::Undecodable] {
            let remedy = cut.remedy(Circumstances { lacks_registers: true, ..usual });
            assert!(!remedy.contains("record with"), "{remedy}");
        }
        assert!(Cut::BrokenChain.remedy(usual).starts_with("record with"));
        assert!(!Cut::NoRegisters.remedy(usual).contains("record with -g"));
        assert!(Cut::NoCode.remedy(usual).contains("--call-graph dwarf"));
        assert!(!Cut::NoCode.remedy(Circumstances { has_no_file: true, ..usual }).contains("--sysroot"));
    }
}
