//! 32-bit x86. Its samples get names, and stacks only from frame pointers.

use super::abi::stated_cpu_model;
use super::*;

pub const NATIVE: Native = Native {
    syscall_numbers: "",
    other_width: None,
    cpu_model: stated_cpu_model,
    #[cfg(feature = "poll")]
    register_sets: &[],
};

pub const FACTS: Facts = Facts {
    abi: Abi::new(Isa::I386, 4, Endian::Little),
    name: "i386",
    uname: &["i?86"],
    compat: None,
    instructions: Instructions { endian: None, alignment: 1, has_mode_bit: false },
    elf: ElfFacts {
        machine: object::elf::EM_386,
        has_wide_hash: false,
        mode_flag: 0,
        plt: Plt::Unknown,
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
        exception_entries: &[],
    },
    registers: None,
    call_graph: None,
    remedies: &Remedies::EH_FRAME,
    tracing: None,
};
