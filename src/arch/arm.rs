//! 32-bit ARM, with Thumb.

use super::abi::{cpuinfo_value, stated_cpu_model};
use super::pt_regs::PtRegs;
use super::registers::Registers;
#[cfg(feature = "poll")]
use super::stopped::{Query, RegisterSet};
use super::syscalls::constants::{open_flags, Row};
use super::*;
use object::elf;

const ABI: Abi = Abi::new(Isa::Arm, 4, Endian::Little);
const ALL_REGISTERS: u64 = 0xffff;

pub const NATIVE: Native = Native {
    syscall_numbers: SYSCALL_NUMBERS,
    other_width: Some((Isa::Aarch64, aarch64::SYSCALL_NUMBERS)),
    cpu_model,
    #[cfg(feature = "poll")]
    register_sets: &[&STOPPED, &aarch64::STOPPED],
};
pub const SYSCALL_NUMBERS: &str = include_str!("syscalls/arm.numbers");

pub const FACTS: Facts = Facts {
    abi: ABI,
    name: "arm",
    uname: &["arm*"],
    compat: None,
    instructions: Instructions { endian: Some(Endian::Little), alignment: 4, has_mode_bit: true },
    elf: ElfFacts {
        machine: elf::EM_ARM,
        has_wide_hash: false,
        mode_flag: 0,
        plt: Plt::InSections(|code, address, _| {
            plt_stub(code, address).map_or((4, None), |(size, slot)| (size, Some(slot)))
        }),
        stub_target: None,
    },
    kernel: KernelFacts {
        moves_at_boot: false,
        is_linked_low: false,
        has_signed_map: false,
        module_starts_with_text: true,
        module_init_is_infix: true,
        vectors: Some(&VECTORS),
        user_registers_since: (3, 13),
        return_points: &["ret_*", "__ret_fast_syscall", "__sys_trace_return", "__und_usr_fault_*"],
        exception_entries: &["__irq_svc", "__?abt_svc", "__und_svc*", "__fiq_svc"],
    },
    registers: Some(&Registers {
        sp: 13,
        pc: 15,
        link: 14,
        frame: [7, 11],
        scratch: 12,
        volatile: 0x100f,
        all: ALL_REGISTERS,
        unreliable: 0..0,
        #[cfg(feature = "dwarf")]
        from_dwarf: |register| (register < 16).then_some(register as u8),
        sigcontext_offset: |register| Some(4 * u16::from(register)),
    }),
    call_graph: Some(&CallGraph {
        register_mask: ALL_REGISTERS,
        stack_bytes: 16 << 10,
        user_chain: false,
        chain_register_mask: 0,
        frequency: 199,
        name: ".ARM.exidx and the code, over a copy of the stack",
    }),
    remedies: &Remedies {
        no_tables: "build it with -funwind-tables",
        chain: Chain::Needs("build with -marm -mapcs-frame"),
    },
    tracing: if_tracing(&Tracing {
        pt_regs: &[PtRegs {
            abi: ABI,
            count: 16,
            prefix: "r",
            first_numbered: 0,
            first_named: 11,
            names: &["fp", "ip", "sp", "lr", "pc"],
            first_offset: 0,
            order: None,
            stack_pointer: 13,
            arguments: &[0, 1, 2, 3],
            stack_arguments: 0,
            result: 0,
        }],
        probes_since: [(3, 10), (3, 15)],
        places_events: true,
        ftrace_bytes: 0,
        has_bpf: true,
        absolute_relocations: &[(elf::R_ARM_ABS32, 4)],
        instruction_length: InstructionLength::Fixed,
        clang_swaps_register_pairs: false,
        syscall_signatures: "",
        syscall_constants: SYSCALL_CONSTANTS,
        later_errors: None,
        keeps_last_call_since: Some((5, 15)),
    }),
};

#[cfg(feature = "poll")]
pub const STOPPED: RegisterSet = RegisterSet {
    isa: Isa::Arm,
    words: 18,
    // A 64-bit kernel has its own number for the program counter.
    word_of: |register| if register == 32 { 15 } else { register },
    // The kernel has already stepped back to a call that it will restart.
    call: |words, ask| {
        let (size, mask, svc) = if is_thumb(words) { (2, 0xffff, 0xdf00) } else { (4, !0, 0xef00_0000) };
        let is_call = |address| ask(Query::Code(address)) & mask == svc;
        let result = if is_call(words[15].wrapping_sub(size)) {
            words[0] as i32
        } else {
            is_call(words[15]).then_some(0)?
        };
        // After an exception, the first argument's copy is -1.
        (words[17] as i32 != -1).then_some((words[7] as u32, result.into()))
    },
    // Only since Linux 5.15 does anything tell that these are not the registers that `sigreturn` has restored.
    rewind: |words, number, ask| {
        (words[0], words[15]) = (words[17], words[15].wrapping_sub(if is_thumb(words) { 2 } else { 4 }));
        ask(Query::CallNumber) == u64::from(number)
    },
};

#[cfg(feature = "poll")]
fn is_thumb(words: &[u64]) -> bool {
    words[16] & 0x20 != 0
}

pub const SYSCALL_CONSTANTS: &[Row] = &[open_flags!("=16 DIRECT LARGEFILE =15 NOFOLLOW", "=14")];

/// The helpers' offsets are part of the kernel's ABI.
pub const VECTORS: VectorsPage = VectorsPage {
    addresses: 0xffff_0000..0xffff_1000,
    helpers: &[
        (0xf60..0xfa0, "__kuser_cmpxchg64"),
        (0xfa0..0xfc0, "__kuser_memory_barrier"),
        (0xfc0..0xfe0, "__kuser_cmpxchg"),
        (0xfe0..0xffc, "__kuser_get_tls"),
    ],
};

/// `model name` tells only the architecture's version, so the part number comes first.
pub fn cpu_model(cpuinfo: &[u8]) -> Option<Vec<u8>> {
    let Some(part) = cpuinfo_value(cpuinfo, "CPU part") else { return stated_cpu_model(cpuinfo) };
    Some(match (cpuinfo_value(cpuinfo, "CPU implementer"), part) {
        (Some(b"0x41"), [b'0', b'x', b'c', b'0', digit @ b'5'..=b'9']) => {
            [b"Cortex-A", &[*digit][..]].concat()
        }
        (Some(b"0x41"), b"0xc0f") => b"Cortex-A15".to_vec(),
        (Some(b"0x41"), b"0xd03") => b"Cortex-A53".to_vec(),
        (Some(b"0x41"), b"0xd05") => b"Cortex-A55".to_vec(),
        (Some(b"0x41"), b"0xd08") => b"Cortex-A72".to_vec(),
        (Some(b"0x41"), b"0xd0b") => b"Cortex-A76".to_vec(),
        (maker, _) => [b"ARM ", maker.unwrap_or(b""), b" part ", part].concat(),
    })
}

/// `[bx pc; nop] add ip, pc, #a; add ip, ip, #b…; ldr pc, [ip, #c]!`
fn plt_stub(code: &[u8], address: u64) -> Option<(u64, u64)> {
    let rotated = |word: u32| (word & 0xff).rotate_right((word >> 8 & 15) * 2);
    let thumb_entry = if code.starts_with(b"\x78\x47") { 4 } else { 0 };
    let mut words = Cursor::new(code.get(thumb_entry..)?, Endian::Little);
    let first = words.u32().filter(|word| word >> 12 == 0xe28fc)?;
    let mut slot = (address as u32).wrapping_add(thumb_entry as u32 + 8).wrapping_add(rotated(first));
    for _ in 0..3 {
        let word = words.u32()?;
        match word >> 12 {
            0xe28cc => slot = slot.wrapping_add(rotated(word)),
            0xe5bcf => {
                return Some(((code.len() - words.rest.len()) as u64, slot.wrapping_add(word & 0xfff).into()))
            }
            _ => break,
        }
    }
    None
}
