//! 64-bit ARM.

use super::pt_regs::PtRegs;
use super::registers::{Registers, NO_REGISTER};
#[cfg(feature = "poll")]
use super::stopped::RegisterSet;
use super::*;
use object::elf;

const ABI: Abi = Abi::new(Isa::Aarch64, 8, Endian::Little);

pub const NATIVE: Native = Native {
    syscall_numbers: SYSCALL_NUMBERS,
    other_width: Some((Isa::Arm, arm::SYSCALL_NUMBERS)),
    cpu_model: arm::cpu_model,
    #[cfg(feature = "poll")]
    register_sets: &[&STOPPED, &arm::STOPPED],
};
pub const SYSCALL_NUMBERS: &str = include_str!("syscalls/aarch64.numbers");

pub const FACTS: Facts = Facts {
    abi: ABI,
    name: "aarch64",
    uname: &["aarch64", "arm64"],
    compat: Some(Isa::Arm),
    instructions: Instructions { endian: Some(Endian::Little), alignment: 4, has_mode_bit: false },
    elf: ElfFacts {
        machine: elf::EM_AARCH64,
        has_wide_hash: false,
        mode_flag: 0,
        plt: Plt::InSections(|code, address, _| {
            plt_stub(code, address).map_or((4, None), |slot| (16, Some(slot)))
        }),
        stub_target: None,
    },
    kernel: KernelFacts {
        moves_at_boot: true,
        is_linked_low: false,
        has_signed_map: false,
        module_starts_with_text: true,
        module_init_is_infix: false,
        // For its 32-bit processes.
        vectors: Some(&arm::VECTORS),
        user_registers_since: (3, 15),
        return_points: &[],
        exception_entries: &["el1h_64_irq", "el1h_64_fiq", "el1h_64_sync", "el1_irq", "el1_sync"],
    },
    registers: Some(&REGISTERS),
    call_graph: match IS_FOR_ARM {
        true => Some(&const { CallGraph::with_frame_records(&REGISTERS) }),
        false => if_dwarf(&const { CallGraph::by_eh_frame(&REGISTERS) }),
    },
    remedies: &Remedies::EH_FRAME,
    tracing: if_tracing(&Tracing {
        pt_regs: &[PtRegs {
            abi: ABI,
            count: 32,
            prefix: "x",
            first_numbered: 0,
            first_named: 31,
            names: &["sp"],
            first_offset: 0,
            order: None,
            stack_pointer: 31,
            arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
            stack_arguments: 0,
            result: 0,
        }],
        probes_since: [(4, 8), (4, 10)],
        places_events: true,
        ftrace_bytes: 0,
        has_bpf: true,
        absolute_relocations: &[(elf::R_AARCH64_ABS32, 4), (elf::R_AARCH64_ABS64, 8)],
        instruction_length: InstructionLength::Fixed,
        clang_swaps_register_pairs: false,
        syscall_signatures: "",
        syscall_constants: arm::SYSCALL_CONSTANTS,
        later_errors: None,
        keeps_last_call_since: None,
    }),
};

#[cfg(feature = "poll")]
pub const STOPPED: RegisterSet = RegisterSet {
    isa: Isa::Aarch64,
    words: 34,
    word_of: |register| register,
    call: |words, ask| super::stopped::call_at(words[32], 0xd400_0001, [words[8], words[0]], ask),
    // The result has replaced the first argument, whose copy the kernel does not show.
    rewind: |_, _, _| false,
};

const REGISTERS: Registers = Registers {
    sp: 31,
    pc: 32,
    link: 30,
    frame: [29, NO_REGISTER],
    scratch: NO_REGISTER,
    volatile: 0x7_ffff,
    all: (1 << 33) - 1,
    unreliable: 0..0,
    #[cfg(feature = "dwarf")]
    from_dwarf: |register| (register < 32).then_some(register as u8),
    sigcontext_offset: |register| Some(8 * u16::from(register)),
};

/// `adrp x16, page; ldr x17, [x16, #offset]`
fn plt_stub(code: &[u8], address: u64) -> Option<u64> {
    let adrp = Endian::Little.u32(code, 0).filter(|word| word & 0x9f00_001f == 0x9000_0010)?;
    let load = Endian::Little.u32(code, 4).filter(|word| word & 0xffc0_03ff == 0xf940_0211)?;
    let pages = ((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) as i32 >> 11;
    let page = (address & !0xfff).wrapping_add((i64::from(pages) << 12) as u64);
    Some(page.wrapping_add(u64::from(load >> 10 & 0xfff) * 8))
}
