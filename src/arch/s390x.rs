//! z/Architecture.

use super::abi::cpuinfo_value;
use super::pt_regs::PtRegs;
use super::registers::{Registers, NO_REGISTER};
#[cfg(feature = "poll")]
use super::stopped::{Query, RegisterSet, UNKNOWN_CALL};
use super::*;
use crate::text::find;
use object::elf;

const ABI: Abi = Abi::new(Isa::S390x, 8, Endian::Big);

pub const NATIVE: Native = Native {
    syscall_numbers: include_str!("syscalls/s390x.numbers"),
    other_width: None,
    cpu_model,
    #[cfg(feature = "poll")]
    register_sets: &[&STOPPED],
};

pub const FACTS: Facts = Facts {
    abi: ABI,
    name: "s390x",
    uname: &["s390x"],
    compat: None,
    instructions: Instructions { endian: None, alignment: 2, has_mode_bit: false },
    elf: ElfFacts {
        machine: elf::EM_S390,
        has_wide_hash: true,
        mode_flag: 0,
        plt: Plt::InSections(|code, address, _| (32, plt_stub(code, address))),
        stub_target: None,
    },
    kernel: KernelFacts {
        moves_at_boot: true,
        is_linked_low: true,
        // A PLT comes first.
        has_signed_map: false,
        module_starts_with_text: false,
        module_init_is_infix: false,
        vectors: None,
        user_registers_since: (4, 15),
        return_points: &[],
        exception_entries: &["ext_int_handler", "io_int_handler", "pgm_check_handler"],
    },
    registers: Some(&REGISTERS),
    call_graph: if_dwarf(&CallGraph::by_eh_frame(&REGISTERS)),
    remedies: &Remedies {
        chain: Chain::Needs("build with -mbackchain, for Linux 6.7 or later"),
        ..Remedies::EH_FRAME
    },
    tracing: if_tracing(&Tracing {
        pt_regs: &[PtRegs {
            abi: ABI,
            count: 16,
            prefix: "r",
            first_numbered: 0,
            first_named: 0,
            names: &[],
            first_offset: 24,
            order: None,
            stack_pointer: 15,
            arguments: &[2, 3, 4, 5, 6],
            stack_arguments: 160,
            result: 2,
        }],
        probes_since: [(3, 10), (3, 18)],
        places_events: true,
        ftrace_bytes: 0,
        has_bpf: true,
        absolute_relocations: &[(elf::R_390_32, 4), (elf::R_390_64, 8)],
        instruction_length: InstructionLength::ByFirstByte(|byte| [2, 4, 4, 6][usize::from(byte >> 6)]),
        clang_swaps_register_pairs: false,
        // `mmap` takes its arguments from a block in memory, and `clone` has the stack first.
        syscall_signatures: ":*pzRMdx# mmap :pCppp clone",
        syscall_constants: &[],
        later_errors: None,
        keeps_last_call_since: None,
    }),
};

#[cfg(feature = "poll")]
pub const STOPPED: RegisterSet = RegisterSet {
    isa: Isa::S390x,
    words: 27,
    word_of: |register| match register {
        0..16 => 2 + register,
        32.. => register - 32,
        _ => u8::MAX,
    },
    call: |words, ask| {
        Some((ask(Query::CallNumber) as u32, words[4] as i64)).filter(|call| call.0 != UNKNOWN_CALL)
    },
    // Only a plain `svc` is known to take two bytes.
    rewind: |words, _, ask| {
        (words[4], words[1]) = (words[26], words[1].wrapping_sub(2));
        ask(Query::Code(words[1])) >> 24 == 0x0a
    },
};

const REGISTERS: Registers = Registers {
    sp: 15,
    pc: 33,
    link: 14,
    frame: [11, NO_REGISTER],
    scratch: 12,
    volatile: 0xff_003f,
    all: (1 << 34) - 1,
    // GCC parks general registers in the floating-point ones, for which a sample may hold stale values.
    unreliable: 16..32,
    #[cfg(feature = "dwarf")]
    from_dwarf: |register| match register {
        0..=15 => Some(register as u8),
        // Even floating-point registers come first.
        _ => [16, 18, 20, 22, 17, 19, 21, 23].get(usize::from(register) - 16).copied(),
    },
    sigcontext_offset: |register| match u16::from(register) {
        general @ 0..=15 => Some(16 + 8 * general),
        float @ 16..=31 => Some(216 + 8 * (float - 16)),
        _ => Some(8),
    },
};

fn cpu_model(cpuinfo: &[u8]) -> Option<Vec<u8>> {
    let line = cpuinfo_value(cpuinfo, "processor 0")?;
    Some([b"IBM ", &line[find(line, b"machine = ")? + 10..]].concat())
}

/// `larl %r1, slot`
fn plt_stub(code: &[u8], address: u64) -> Option<u64> {
    let halfwords = Endian::Big.u32(code.strip_prefix(b"\xc0\x10")?, 0)? as i32;
    Some(address.wrapping_add((i64::from(halfwords) * 2) as u64))
}
