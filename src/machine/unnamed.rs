//! Why an address has no name.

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
}

const SYSROOT: &str = "give --sysroot DIR, a tree that holds the unstripped file";

const REASONS: [(Unnamed, &str, &str); 12] = [
    (Unnamed::Unread, "the recording has no names for it", SYSROOT),
    (Unnamed::Stripped, "stripped", SYSROOT),
    (Unnamed::Replaced, "deleted or replaced before it could be read", SYSROOT),
    (Unnamed::Unreadable, "not readable as an ELF file where it ran", SYSROOT),
    (
        Unnamed::Restricted,
        "kptr_restrict hides the kernel's addresses",
        "record as root, after `sysctl kernel.kptr_restrict=1`",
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
        "its record was lost, or the process ended before /proc was read",
    ),
    (
        Unnamed::NoKernelBase,
        "the kernel may have moved (KASLR), and its base was hidden",
        "give --kallsyms with a copy of /proc/kallsyms from the same boot",
    ),
    (Unnamed::TooLarge, "its symbols would not fit the memory that was available", SYSROOT),
];

impl Unnamed {
    pub fn from_code(code: u32) -> Unnamed {
        REASONS.get(code as usize).map_or(Unnamed::Unread, |reason| reason.0)
    }

    pub fn reason(self) -> &'static str {
        REASONS[self as usize].1
    }

    pub fn remedy(self, is_kernel_image: bool) -> &'static str {
        match REASONS[self as usize].2 {
            SYSROOT if is_kernel_image => "give -k VMLINUX, --kallsyms FILE or --sysroot DIR",
            _ if is_kernel_image && self == Unnamed::BetweenSymbols => {
                "they are generated code, or the list of symbols is incomplete"
            }
            remedy => remedy,
        }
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
