//! x86-64.

use super::abi::stated_cpu_model;
use super::pt_regs::PtRegs;
use super::registers::{Registers, NO_REGISTER};
#[cfg(feature = "poll")]
use super::stopped::RegisterSet;
use super::*;
use object::elf;

const ABI: Abi = Abi::new(Isa::X86_64, 8, Endian::Little);

pub const NATIVE: Native = Native {
    syscall_numbers: include_str!("syscalls/x86_64.numbers"),
    other_width: None,
    cpu_model: stated_cpu_model,
    #[cfg(feature = "poll")]
    register_sets: &[&STOPPED],
};

pub const FACTS: Facts = Facts {
    abi: ABI,
    name: "x86_64",
    uname: &["x86_64"],
    compat: Some(Isa::I386),
    instructions: Instructions { endian: None, alignment: 1, has_mode_bit: false },
    elf: ElfFacts {
        machine: elf::EM_X86_64,
        has_wide_hash: false,
        mode_flag: 0,
        plt: Plt::InSections(|code, address, section| plt_stub(code, address, section == ".plt.got")),
        stub_target: None,
    },
    kernel: KernelFacts {
        moves_at_boot: true,
        is_linked_low: false,
        has_signed_map: false,
        module_starts_with_text: true,
        module_init_is_infix: false,
        vectors: None,
        user_registers_since: (3, 7),
        return_points: &["ret_from_fork*"],
        exception_entries: &["asm_sysvec_*", "asm_exc_*", "asm_common_interrupt"],
    },
    registers: Some(&REGISTERS),
    call_graph: if_dwarf(&CallGraph::by_eh_frame(&REGISTERS)),
    remedies: &Remedies::EH_FRAME,
    tracing: if_tracing(&Tracing {
        pt_regs: &[PtRegs {
            abi: ABI,
            count: 16,
            prefix: "r",
            first_numbered: 8,
            first_named: 0,
            names: &["ax", "dx", "cx", "bx", "si", "di", "bp", "sp"],
            first_offset: 0,
            order: Some(&[10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0]),
            stack_pointer: 7,
            arguments: &[5, 4, 1, 2, 8, 9],
            stack_arguments: 8,
            result: 0,
        }],
        probes_since: [(3, 10), (3, 10)],
        places_events: true,
        ftrace_bytes: 0,
        has_bpf: true,
        absolute_relocations: &[(elf::R_X86_64_32, 4), (elf::R_X86_64_64, 8)],
        instruction_length: InstructionLength::Unknown,
        clang_swaps_register_pairs: false,
        syscall_signatures: "",
        syscall_constants: &[],
        later_errors: None,
        keeps_last_call_since: None,
    }),
};

#[cfg(feature = "poll")]
pub const STOPPED: RegisterSet = RegisterSet {
    isa: Isa::X86_64,
    words: 27,
    word_of: |register| {
        const WORDS: [u8; 24] =
            [10, 5, 11, 12, 13, 14, 4, 19, 16, 18, 17, 20, 23, 24, 25, 26, 9, 8, 7, 6, 3, 2, 1, 0];
        WORDS.get(usize::from(register)).copied().unwrap_or(u8::MAX)
    },
    call: |words, _| (words[15] as i64 >= 0).then_some((words[15] as u32, words[10] as i64)),
    rewind: |words, _, _| {
        (words[10], words[16]) = (words[15], words[16].wrapping_sub(2));
        true
    },
};

const REGISTERS: Registers = Registers {
    sp: 7,
    pc: 8,
    link: NO_REGISTER,
    frame: [6, 1],
    scratch: NO_REGISTER,
    volatile: 0xf_003d,
    // The kernel refuses DS, ES, FS and GS.
    all: 0xff_0fff,
    unreliable: 0..0,
    #[cfg(feature = "dwarf")]
    from_dwarf: |register| {
        [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8].get(usize::from(register)).copied()
    },
    sigcontext_offset: |register| {
        let word = match register {
            16.. => register - 16,
            _ => *[13, 11, 14, 12, 9, 8, 10, 15, 16].get(usize::from(register))?,
        };
        Some(8 * u16::from(word))
    },
};

/// `[endbr64] [bnd] jmp *slot(%rip)`
fn plt_stub(code: &[u8], address: u64, may_be_short: bool) -> (u64, Option<u64>) {
    let unmarked = code.strip_prefix(b"\xf3\x0f\x1e\xfa");
    let size = if may_be_short && unmarked.is_none() { 8 } else { 16 };
    let jump = unmarked.unwrap_or(code);
    let operand = jump.strip_prefix(b"\xf2").unwrap_or(jump).strip_prefix(b"\xff\x25");
    let slot = operand.and_then(|operand| {
        let next = address.wrapping_add((code.len() - operand.len() + 4) as u64);
        Some(next.wrapping_add(Endian::Little.u32(operand, 0)? as i32 as u64))
    });
    (size, slot)
}
