//! 32-bit PowerPC.

use super::abi::stated_cpu_model;
use super::pt_regs::PtRegs;
use super::registers::{Registers, NO_REGISTER};
#[cfg(feature = "poll")]
use super::stopped::RegisterSet;
use super::syscalls::constants::{map_flags, open_flags, Row, ALL};
use super::*;
use crate::text::{find, until_nul};
use object::elf;

const ABI: Abi = Abi::new(Isa::Ppc32, 4, Endian::Big);

pub const NATIVE: Native = Native {
    syscall_numbers: include_str!("syscalls/ppc32.numbers"),
    other_width: None,
    cpu_model: stated_cpu_model,
    #[cfg(feature = "poll")]
    register_sets: &[&STOPPED],
};

pub const FACTS: Facts = Facts {
    abi: ABI,
    name: "ppc",
    uname: &["ppc", "powerpc"],
    compat: None,
    instructions: Instructions { endian: None, alignment: 4, has_mode_bit: false },
    elf: ElfFacts {
        machine: elf::EM_PPC,
        has_wide_hash: false,
        mode_flag: 0,
        plt: Plt::ByDynamicTags(plt_stubs),
        stub_target: Some(stub_target),
    },
    kernel: KernelFacts {
        moves_at_boot: false,
        is_linked_low: false,
        has_signed_map: false,
        module_starts_with_text: true,
        module_init_is_infix: false,
        vectors: None,
        user_registers_since: (4, 7),
        return_points: &[],
        exception_entries: &[],
    },
    registers: Some(&Registers {
        sp: 1,
        pc: 32,
        link: 36,
        frame: [31, NO_REGISTER],
        scratch: 0,
        volatile: 0x1ff9,
        // Without SIER and MMCRA, which older kernels refuse.
        all: (1 << 43) - 1,
        unreliable: 0..0,
        #[cfg(feature = "dwarf")]
        from_dwarf: |register| match register {
            0..=31 => Some(register as u8),
            65 => Some(36),
            _ => None,
        },
        sigcontext_offset: |register| Some(4 * u16::from(register)),
    }),
    call_graph: Some(&CallGraph {
        // A return address passes through r0, or r12 in the vDSO. The eight bytes hold the one
        // slot for it that the kernel's chain leaves out.
        register_mask: 1 << 0 | 1 << 1 | 1 << 12 | 1 << 32 | 1 << 36,
        stack_bytes: 8,
        user_chain: true,
        chain_register_mask: 0,
        frequency: 293,
        name: "the back chain, checked against the code",
    }),
    remedies: &Remedies { chain: Chain::InAbi, ..Remedies::EH_FRAME },
    tracing: if_tracing(&Tracing {
        pt_regs: &[PtRegs {
            abi: ABI,
            count: 32,
            prefix: "gpr",
            first_numbered: 0,
            first_named: 0,
            names: &[],
            first_offset: 0,
            order: None,
            stack_pointer: 1,
            arguments: &[3, 4, 5, 6, 7, 8, 9, 10],
            stack_arguments: 8,
            result: 3,
        }],
        probes_since: [(3, 10), (3, 10)],
        places_events: true,
        ftrace_bytes: 0,
        has_bpf: true,
        absolute_relocations: &[(elf::R_PPC_ADDR32, 4), (elf::R_PPC_UADDR32, 4)],
        instruction_length: InstructionLength::Fixed,
        clang_swaps_register_pairs: true,
        // The old `select`, with its arguments in memory.
        syscall_signatures: ":*dppp4 select",
        syscall_constants: SYSCALL_CONSTANTS,
        later_errors: None,
        keeps_last_call_since: None,
    }),
};

#[cfg(feature = "poll")]
pub const STOPPED: RegisterSet = RegisterSet {
    isa: Isa::Ppc32,
    words: 48,
    word_of: |register| register,
    // The kernel marks a `sigreturn` in the trap's number, and an error in the condition register.
    call: |words, _| {
        let result = words[3] as i32 as i64;
        (words[40] == 0xc00)
            .then_some((words[0] as u32, if words[38] >> 28 & 1 == 0 { result } else { -result }))
    },
    rewind: |words, _, _| {
        (words[3], words[32], words[38]) = (words[34], words[32].wrapping_sub(4), words[38] & !(1 << 28));
        true
    },
};

const SYSCALL_CONSTANTS: &[Row] = &[
    open_flags!("=17 DIRECT =16 LARGEFILE =15 NOFOLLOW", "=14"),
    map_flags!("=6 NORESERVE LOCKED"),
    (
        b'I',
        "",
        ALL,
        "=0x402c7413 TCGETS =0x802c7414 TCSETS TCSETSW TCSETSF =0x540e TIOCSCTTY =0x40047477 TIOCGPGRP \
         =0x80047476 TIOCSPGRP =0x40087468 TIOCGWINSZ =0x80087467 TIOCSWINSZ =0x4004667f FIONREAD \
         =0x8004667e FIONBIO",
        "",
    ),
];

/// Linkers name a call stub like `00008000.got2.plt_pic32.memcpy@@GLIBC_2.0`.
fn stub_target(name: &[u8]) -> Option<&[u8]> {
    if !name.first()?.is_ascii_digit() {
        return None;
    }
    let name = until_nul(name);
    let kind = &name[find(name, b".plt_")? + 1..];
    kind[memchr::memchr(b'.', kind)? + 1..].split(|&byte| byte == b'@').next()
}

/// The secure PLT is data. GNU ld puts its stubs just below the code that the first slot points to.
fn plt_stubs(file: &dyn DynamicFile, found: EachStub) -> Option<()> {
    const JUMP: &[u8] = b"\x7d\x69\x03\xa6\x4e\x80\x04\x20"; // mtctr r11; bctr
    let first_slot = file.tag(elf::DT_PLTGOT)?;
    let count = file.tag(elf::DT_PLTRELSZ)? / 12;
    let end = u64::from(Endian::Big.u32(&file.bytes(first_slot, 4)?, 0)?);
    let start = end.checked_sub(count.checked_mul(16)?)?;
    let code = file.bytes(start.checked_sub(16)?, 16 * (count + 1))?;
    let is_stub = |code: &[u8]| code[4..].starts_with(JUMP) || code[8..].starts_with(JUMP);
    // Position-independent stubs go by the caller's r30, which cannot be known. They are in the
    // slots' order, though, so that tells them unless some slot has several.
    let is_one_each = !is_stub(&code[..16]) && code[16..].chunks_exact(16).all(is_stub);
    for (stub, index) in code[16..].chunks_exact(16).zip(0..) {
        let half = |at| Endian::Big.u16(stub, at).map(|half| i64::from(half as i16));
        let slot = match stub {
            // lis r11, high; lwz r11, low(r11)
            [0x3d, 0x60, _, _, 0x81, 0x6b, ..] if is_stub(stub) => {
                u64::from(((half(2)? << 16) + half(6)?) as u32)
            }
            _ if is_one_each => first_slot.wrapping_add(4 * index),
            _ => continue,
        };
        found(start + 16 * index, 16, slot);
    }
    Some(())
}
