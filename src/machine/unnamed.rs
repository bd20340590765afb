//! Why an address has no name.

use super::DsoKind;

/// The numbers travel in recordings, and never change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Unnamed {
    /// No reason is known, as in perf's recordings.
    #[default]
    Unread = 0,
    Stripped = 1,
    Replaced = 2,
    Unreadable = 3,
    Restricted = 4,
    NoKallsyms = 5,
    NoJitMap = 6,
    LeftOut = 7,
    BetweenSymbols = 8,
    Unmapped = 9,
    NoKernelBase = 10,
    TooLarge = 11,
    NotFound = 12,
    Unmounted = 13,
    Unloaded = 14,
    Reused = 15,
    Generated = 16,
}

const SYSROOT: &str = "give --sysroot DIR, a tree that holds the unstripped file";

const REASONS: [(Unnamed, &str, &str); 17] = [
    (Unnamed::Unread, "the recording has no names for it", SYSROOT),
    (Unnamed::Stripped, "stripped", SYSROOT),
    (Unnamed::Replaced, "deleted or replaced before it could be read", SYSROOT),
    (Unnamed::Unreadable, "not readable as an ELF file where it ran", SYSROOT),
    (
        Unnamed::Restricted,
        "kptr_restrict hides the kernel's addresses",
        "record as root, with `sysctl kernel.kptr_restrict=1` if that is 2",
    ),
    (
        Unnamed::NoKallsyms,
        "no /proc/kallsyms: the kernel lacks CONFIG_KALLSYMS",
        "give -k VMLINUX or --kallsyms System.map",
    ),
    (Unnamed::NoJitMap, "JIT code without a map", "have the runtime write /tmp/perf-PID.map"),
    (Unnamed::LeftOut, "recorded with --no-symbols", SYSROOT),
    (
        Unnamed::BetweenSymbols,
        "no symbol covers these addresses",
        "they are stubs, generated code, or assembly without .size",
    ),
    (
        Unnamed::Unmapped,
        "no mapping is known here",
        "its record was lost, the process ended before /proc was read, or only root may read its maps",
    ),
    (
        Unnamed::NoKernelBase,
        "the kernel may have moved (KASLR), and its base was hidden",
        "give --kallsyms with a copy of /proc/kallsyms from the same boot",
    ),
    (Unnamed::TooLarge, "its symbols would not fit the memory that was available", SYSROOT),
    (
        Unnamed::NotFound,
        "not found after its process ended: it was deleted or moved, or lies in another root",
        SYSROOT,
    ),
    (
        Unnamed::Unmounted,
        "its process ended, and it lay in a memfd or a file system that is not mounted for eprof",
        SYSROOT,
    ),
    (Unnamed::Unloaded, "unloaded before its symbols were read", SYSROOT),
    (
        Unnamed::Reused,
        "kernel code was replaced here, and it is not known when",
        "leave a second between removing one module or BPF program and loading the next",
    ),
    (
        Unnamed::Generated,
        "the kernel generated it, and its names were not recorded",
        "that takes Linux 4.20 and the full eprof, as root and without --no-symbols",
    ),
];

impl Unnamed {
    pub fn from_code(code: u32) -> Unnamed {
        REASONS.get(code as usize).map_or(Unnamed::Unread, |reason| reason.0)
    }

    pub fn reason(self) -> &'static str {
        REASONS[self as usize].1
    }

    pub fn remedy(self, kind: DsoKind) -> &'static str {
        match (self, kind) {
            (Unnamed::BetweenSymbols, DsoKind::Kernel) => {
                "they are generated code or a module that came and went, or the list of symbols is incomplete"
            }
            (Unnamed::BetweenSymbols, DsoKind::Jit(_)) => "have the runtime list all of its code in that map",
            (Unnamed::LeftOut, DsoKind::Jit(_)) => "record without it",
            (Unnamed::NoKallsyms, DsoKind::Module) => SYSROOT,
            _ => match REASONS[self as usize].2 {
                SYSROOT if kind == DsoKind::Kernel => "give -k VMLINUX, --kallsyms FILE or --sysroot DIR",
                remedy => remedy,
            },
        }
    }

    /// Whether the board did not find the file that ran.
    pub fn is_lost(self) -> bool {
        matches!(self, Unnamed::Replaced | Unnamed::NotFound | Unnamed::Unmounted)
    }

    /// What holds for a recording that leaves out the names that the board could have given.
    pub fn without_names(self) -> Unnamed {
        match self {
            Unnamed::Unread | Unnamed::BetweenSymbols | Unnamed::Stripped => Unnamed::LeftOut,
            other => other,
        }
    }

    /// Whether a file from a sysroot would help.
    pub fn wants_file(self) -> bool {
        REASONS[self as usize].2 == SYSROOT || self == Unnamed::NoKallsyms
    }
}
