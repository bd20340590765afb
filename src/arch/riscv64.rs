//! 64-bit RISC-V.

use super::abi::cpuinfo_value;
use super::pt_regs::PtRegs;
use super::registers::{Registers, NO_REGISTER};
#[cfg(feature = "poll")]
use super::stopped::RegisterSet;
use super::*;
use object::elf;

const ABI: Abi = Abi::new(Isa::Riscv64, 8, Endian::Little);

pub const NATIVE: Native = Native {
    syscall_numbers: include_str!("syscalls/riscv64.numbers"),
    other_width: None,
    cpu_model: |cpuinfo| {
        cpuinfo_value(cpuinfo, "uarch")
            .or_else(|| cpuinfo_value(cpuinfo, "isa")?.split(|&byte| byte == b'_').next())
            .map(<[u8]>::to_vec)
    },
    #[cfg(feature = "poll")]
    register_sets: &[&STOPPED],
};

pub const FACTS: Facts = Facts {
    abi: ABI,
    name: "riscv64",
    uname: &["riscv64"],
    compat: None,
    instructions: Instructions { endian: Some(Endian::Little), alignment: 2, has_mode_bit: false },
    elf: ElfFacts {
        machine: elf::EM_RISCV,
        has_wide_hash: false,
        mode_flag: 0,
        plt: match Isa::Riscv64.is_unwound() {
            true => Plt::InSections(|code, address, _| (16, plt_stub(code, address))),
            false => Plt::Unknown,
        },
        stub_target: None,
    },
    kernel: KernelFacts {
        moves_at_boot: true,
        is_linked_low: false,
        has_signed_map: false,
        module_starts_with_text: true,
        module_init_is_infix: false,
        vectors: None,
        user_registers_since: (5, 4),
        return_points: &["ret_from_exception"],
        exception_entries: &["ret_from_exception"],
    },
    registers: Isa::Riscv64.if_unwound(&REGISTERS),
    call_graph: Isa::Riscv64.if_unwound(&const { CallGraph::with_frame_records(&REGISTERS) }),
    remedies: &Remedies::EH_FRAME,
    tracing: Isa::Riscv64.if_traced(&Tracing {
        pt_regs: &[PtRegs {
            abi: ABI,
            count: 32,
            prefix: "x",
            first_numbered: 1,
            first_named: 1,
            names: &[
                "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5",
                "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5",
                "t6",
            ],
            first_offset: 0,
            order: None,
            stack_pointer: 2,
            arguments: &[10, 11, 12, 13, 14, 15, 16, 17],
            stack_arguments: 0,
            result: 10,
        }],
        probes_since: [(5, 12), (5, 12)],
        places_events: true,
        ftrace_bytes: 8,
        has_bpf: true,
        absolute_relocations: &[(elf::R_RISCV_32, 4), (elf::R_RISCV_64, 8)],
        instruction_length: InstructionLength::ByFirstByte(|byte| if byte & 3 == 3 { 4 } else { 2 }),
        clang_swaps_register_pairs: false,
        syscall_signatures: "",
        syscall_constants: &[],
        later_errors: None,
        keeps_last_call_since: None,
    }),
};

#[cfg(feature = "poll")]
pub const STOPPED: RegisterSet = RegisterSet {
    isa: Isa::Riscv64,
    words: 32,
    word_of: |register| register,
    call: |words, ask| super::stopped::call_at(words[0], 0x73, [words[17], words[10]], ask),
    // The result has replaced the first argument, whose copy the kernel does not show.
    rewind: |_, _, _| false,
};

/// The program counter takes the place of x0.
const REGISTERS: Registers = Registers {
    sp: 2,
    pc: 0,
    link: 1,
    frame: [8, NO_REGISTER],
    scratch: NO_REGISTER,
    volatile: 0xf003_fce0,
    all: u32::MAX as u64,
    unreliable: 0..0,
    #[cfg(feature = "dwarf")]
    from_dwarf: |register| (1..32).contains(&register).then_some(register as u8),
    sigcontext_offset: |register| Some(8 * u16::from(register)),
};

/// `auipc t3, high; ld t3, low(t3); jalr t1, t3`
fn plt_stub(code: &[u8], address: u64) -> Option<u64> {
    let high = Endian::Little.u32(code, 0).filter(|word| word & 0xfff == 0xe17)?;
    let load = Endian::Little.u32(code, 4).filter(|word| word & 0xf_ffff == 0xe_3e03)?;
    Some(address.wrapping_add((i64::from(high as i32 & !0xfff) + i64::from(load as i32 >> 20)) as u64))
}
