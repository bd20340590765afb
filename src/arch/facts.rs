//! What each architecture must state. Nothing has a default, so the compiler lists what is missing.

use super::abi::matches_any;
use super::pt_regs::PtRegs;
use super::registers::Registers;
use super::syscalls::constants::Row;
use super::{Abi, Endian, Isa};
use std::ops::Range;

/// Every build holds these for every architecture, since any build reads any recording.
pub struct Facts {
    /// With the usual byte order.
    pub abi: Abi,
    pub name: &'static str,
    /// What `uname -m` and perf call it. `?` stands for any byte, and a last `*` for any ending.
    pub uname: &'static [&'static str],
    /// What its kernel runs as 32-bit processes.
    pub compat: Option<Isa>,
    pub instructions: Instructions,
    pub elf: ElfFacts,
    pub kernel: KernelFacts,
    /// `None` if stacks cannot be unwound.
    pub registers: Option<&'static Registers>,
    /// `None` where this build can only take the kernel's call chain.
    pub call_graph: Option<&'static CallGraph>,
    pub remedies: &'static Remedies,
    /// `None` if its code cannot be probed, and in a build without `probe` and `trace`.
    pub tracing: Option<&'static Tracing>,
}

/// What only an eprof that runs on the architecture needs. A build holds its own alone.
pub struct Native {
    /// As `scripts/syscall-numbers` writes them. Empty if there is no table.
    pub syscall_numbers: &'static str,
    /// The instruction set whose processes run beside this one's on a 64-bit kernel, and its numbers.
    pub other_width: Option<(Isa, &'static str)>,
    /// The processor's name, from the text of `/proc/cpuinfo`.
    pub cpu_model: fn(&[u8]) -> Option<Vec<u8>>,
    /// Those of the processes that it can poll. No two have the same size.
    #[cfg(feature = "poll")]
    pub register_sets: &'static [&'static super::stopped::RegisterSet],
}

pub struct Instructions {
    /// `None` if it is that of data.
    pub endian: Option<Endian>,
    /// In bytes, outside the compressed mode.
    pub alignment: u8,
    /// Bit 0 of a function's symbol or a return address selects a compressed mode, such as Thumb.
    pub has_mode_bit: bool,
}

impl Instructions {
    /// Without the mode bit.
    #[inline(always)]
    pub fn address(&self, pc: u64) -> u64 {
        pc & !u64::from(self.has_mode_bit)
    }
}

pub struct ElfFacts {
    /// `EM_*`.
    pub machine: u16,
    /// The entries of `DT_HASH` take 64 bits, not 32.
    pub has_wide_hash: bool,
    /// The bit of `st_other` that marks a function of the compressed mode, where its address may not.
    pub mode_flag: u8,
    pub plt: Plt,
    /// The function that a symbol's name, which may run on past its NUL, marks a PLT stub of.
    pub stub_target: Option<StubTarget>,
}

pub type StubTarget = fn(&[u8]) -> Option<&[u8]>;

/// Takes a PLT stub's address, its size, and the address of the GOT slot that it jumps through.
pub type EachStub<'a> = &'a mut dyn FnMut(u64, u64, u64);

/// From code, its address and its section's name: the bytes to step over, and the GOT slot if they are
/// a stub.
pub type DecodeStub = fn(&[u8], u64, &str) -> (u64, Option<u64>);

/// How PLT stubs are found.
pub enum Plt {
    Unknown,
    /// They fill the PLT's sections.
    InSections(DecodeStub),
    /// They have no section, and are reached from `PT_DYNAMIC`.
    ByDynamicTags(fn(&dyn DynamicFile, EachStub) -> Option<()>),
}

pub trait DynamicFile {
    /// The value of a tag in `PT_DYNAMIC`.
    fn tag(&self, tag: u32) -> Option<u64>;
    /// The bytes at a link-time address.
    fn bytes(&self, address: u64, size: u64) -> Option<Vec<u8>>;
}

pub struct KernelFacts {
    /// It may run at another address than its vmlinux says, as with KASLR.
    pub moves_at_boot: bool,
    /// It is linked below 4 GiB, even if it runs above.
    pub is_linked_low: bool,
    /// It has 32 bits, and its `System.map` extends their sign to 64.
    pub has_signed_map: bool,
    /// A module's `.text` starts its memory. Otherwise only sysfs tells where it is.
    pub module_starts_with_text: bool,
    /// The loader takes a module's section for init code if `.init` is anywhere in its name, and not
    /// only at the start.
    pub module_init_is_infix: bool,
    pub vectors: Option<&'static VectorsPage>,
    /// The first Linux version that samples user registers.
    pub user_registers_since: (u8, u8),
    /// Code whose first address is set as a return address, with no call before it. As in [`Facts::uname`].
    pub return_points: &'static [&'static str],
    /// In a call chain, the address after one of these was interrupted, and is no return address.
    pub exception_entries: &'static [&'static str],
}

impl KernelFacts {
    pub fn is_returned_to(&self, function: &[u8]) -> bool {
        // Return probes and the function graph tracer put theirs in place of the true one.
        const TRACERS: &[&str] = &[
            "kretprobe_trampoline",
            "__kretprobe_trampoline",
            "arch_rethook_trampoline",
            "return_to_handler",
        ];
        matches_any(TRACERS, function) || matches_any(self.return_points, function)
    }

    pub fn is_exception_entry(&self, function: &[u8]) -> bool {
        matches_any(self.exception_entries, function)
    }
}

/// Kernel code at a fixed address of every process, for which there is no `MMAP` record or ELF file.
pub struct VectorsPage {
    pub addresses: Range<u64>,
    /// By their offsets in the page.
    pub helpers: &'static [(Range<u64>, &'static str)],
}

/// What `-g` asks of the kernel.
#[derive(Clone, Copy)]
pub struct CallGraph {
    pub register_mask: u64,
    pub stack_bytes: u32,
    pub user_chain: bool,
    /// What `--call-graph fp` needs beside the kernel's chain.
    pub chain_register_mask: u64,
    /// Samples a second, unless `-F` is given.
    pub frequency: u64,
    /// The method, as `record` tells it.
    pub name: &'static str,
}

impl CallGraph {
    pub(super) const fn by_eh_frame(registers: &Registers) -> CallGraph {
        CallGraph {
            register_mask: registers.all,
            stack_bytes: 24 << 10,
            user_chain: false,
            chain_register_mask: 0,
            frequency: 199,
            name: ".eh_frame over a copy of the stack",
        }
    }

    pub(super) const fn by_eh_frame_and_code(registers: &Registers) -> CallGraph {
        let name = match cfg!(feature = "dwarf") {
            true => ".eh_frame and the code, over a copy of the stack",
            false => "the code, over a copy of the stack",
        };
        CallGraph { name, ..CallGraph::by_eh_frame(registers) }
    }

    pub(super) const fn with_frame_records(registers: &Registers) -> CallGraph {
        let chain_register_mask = 1 << registers.link | 1 << registers.frame[0] | 1 << registers.sp;
        CallGraph { chain_register_mask, ..CallGraph::by_eh_frame_and_code(registers) }
    }
}

/// What to tell a user whose stacks are cut, where that depends on the architecture.
pub struct Remedies {
    pub no_tables: &'static str,
    pub chain: Chain,
}

/// The kernel's own chain of a process's frames.
#[derive(Clone, Copy)]
pub enum Chain {
    /// The ABI makes it whole, and `-g` goes by it.
    InAbi,
    /// What makes it whole.
    Needs(&'static str),
    Absent,
}

impl Remedies {
    /// Where `-g` reads `.eh_frame` and the kernel follows frame pointers.
    pub(super) const EH_FRAME: Remedies = Remedies {
        no_tables: match cfg!(feature = "dwarf") {
            true => "build it with -fasynchronous-unwind-tables",
            false => "use the full eprof, which reads .eh_frame",
        },
        chain: Chain::Needs("build with -fno-omit-frame-pointer"),
    };
}

pub struct Tracing {
    /// For each byte order that it runs in.
    pub pt_regs: &'static [PtRegs],
    /// The first Linux with kprobe events here, and the first with uprobe events; 3.10 if that has them.
    pub probes_since: [(u16, u16); 2],
    /// Whether the sample of a tracepoint or a context switch can have an address.
    pub places_events: bool,
    /// The bytes at the start of a kernel function that ftrace may keep from kprobes.
    pub ftrace_bytes: u8,
    /// Whether eprof's BPF programs give right values there.
    pub has_bpf: bool,
    /// The type and size in bytes of each absolute relocation, which a module's DWARF needs.
    pub absolute_relocations: &'static [(u32, u8)],
    pub instruction_length: InstructionLength,
    /// Clang's DWARF may list the two registers of a 64-bit value in the wrong order.
    pub clang_swaps_register_pairs: bool,
    /// Those that differ from the common ones, in the form of `syscalls/signatures.rs`.
    pub syscall_signatures: &'static str,
    /// Those that differ from the common ones of `syscalls/constants.rs`.
    pub syscall_constants: &'static [Row],
    /// The names of the errors from 35 on, if they are not the common ones.
    pub later_errors: Option<&'static str>,
    /// Where `/proc/PID/syscall` has the number of a thread's last call even if that is over: the version
    /// of Linux from which it does. Before, it has that of the last call that was traced.
    pub keeps_last_call_since: Option<(u16, u16)>,
}

/// How to tell that a uprobe is at the start of an instruction.
pub enum InstructionLength {
    /// It is [`Instructions::alignment`].
    Fixed,
    ByFirstByte(fn(u8) -> usize),
    /// Only a symbol or the line table can tell.
    Unknown,
}

/// Leaves the facts out of a build that cannot use them.
pub(super) const fn if_tracing(facts: &'static Tracing) -> Option<&'static Tracing> {
    match cfg!(feature = "tracing") {
        true => Some(facts),
        false => None,
    }
}

pub(super) const fn if_dwarf(method: &'static CallGraph) -> Option<&'static CallGraph> {
    match cfg!(feature = "dwarf") {
        true => Some(method),
        false => None,
    }
}
