//! 32-bit MIPS with the o32 ABI, in either byte order, with MIPS16.

use super::abi::cpuinfo_value;
use super::pt_regs::PtRegs;
use super::registers::Registers;
#[cfg(feature = "poll")]
use super::stopped::{Query, RegisterSet, UNKNOWN_CALL};
use super::syscalls::constants::{Row, ALL, CLONE_FLAGS};
use super::*;
use object::elf;

const ABI: Abi = Abi::new(Isa::Mips, 4, Endian::Big);

pub const NATIVE: Native = Native {
    syscall_numbers: include_str!("syscalls/mips.numbers"),
    other_width: None,
    cpu_model: |cpuinfo| cpuinfo_value(cpuinfo, "cpu model").map(<[u8]>::to_vec),
    #[cfg(feature = "poll")]
    register_sets: &[&STOPPED],
};

pub const FACTS: Facts = Facts {
    abi: ABI,
    name: "mips",
    uname: &["mips"],
    compat: None,
    instructions: Instructions { endian: None, alignment: 4, has_mode_bit: true },
    elf: ElfFacts {
        machine: elf::EM_MIPS,
        has_wide_hash: false,
        mode_flag: 0x80,
        plt: match Isa::Mips.is_unwound() {
            true => Plt::InSections(|code, _, _| {
                [Endian::Big, Endian::Little]
                    .into_iter()
                    .find_map(|endian| plt_stub(code, endian))
                    .map_or((4, None), |slot| (16, Some(slot)))
            }),
            false => Plt::Unknown,
        },
        stub_target: None,
    },
    kernel: KernelFacts {
        moves_at_boot: true,
        is_linked_low: false,
        has_signed_map: true,
        module_starts_with_text: true,
        module_init_is_infix: false,
        vectors: None,
        user_registers_since: (5, 13),
        return_points: &["ret_from_*"],
        exception_entries: &[],
    },
    registers: Isa::Mips.if_unwound(&REGISTERS),
    call_graph: Isa::Mips.if_unwound(
        &const { CallGraph { stack_bytes: 16 << 10, ..CallGraph::by_eh_frame_and_code(&REGISTERS) } },
    ),
    remedies: &Remedies { chain: Chain::Absent, ..Remedies::EH_FRAME },
    tracing: Isa::Mips.if_traced(&Tracing {
        pt_regs: &const { [PT_REGS, PtRegs { abi: ABI.with_endian(Endian::Little), ..PT_REGS }] },
        probes_since: [(4, 3), (4, 3)],
        places_events: false,
        ftrace_bytes: 0,
        has_bpf: false,
        absolute_relocations: &[(elf::R_MIPS_32, 4)],
        instruction_length: InstructionLength::Fixed,
        clang_swaps_register_pairs: false,
        // The kernel traces six arguments, and the last of these two calls is the seventh.
        syscall_signatures: ":dqq fadvise64 sync_file_range : pipe :p set_thread_area :pzx cacheflush",
        syscall_constants: SYSCALL_CONSTANTS,
        later_errors: Some(ERRORS),
        keeps_last_call_since: None,
    }),
};

#[cfg(feature = "poll")]
pub const STOPPED: RegisterSet = RegisterSet {
    isa: Isa::Mips,
    words: 45,
    word_of: |register| if register == 0 { 40 } else { 6 + register },
    // The cause is 8 for a call. The kernel keeps its number in place of r0, but only if it has failed.
    call: |words, ask| {
        (words[43] >> 2 & 31 == 8).then(|| match ask(Query::Hidden(0)) {
            0 => (number_of_call(words, ask), if words[13] == 0 { words[8] as i64 } else { 0 }),
            number => (number as u32, -(words[8] as i64)),
        })
    },
    // The mark of an error has replaced the fourth argument, which the kernel keeps in place of r26.
    rewind: |words, number, ask| {
        (words[8], words[13], words[40]) = (number.into(), ask(Query::Hidden(26)), words[40].wrapping_sub(4));
        true
    },
};

const PT_REGS: PtRegs = PtRegs {
    abi: ABI,
    count: 32,
    prefix: "r",
    first_numbered: 0,
    first_named: 0,
    names: &[],
    first_offset: 32,
    order: None,
    stack_pointer: 29,
    arguments: &[4, 5, 6, 7],
    stack_arguments: 16,
    result: 2,
};

/// The program counter takes the place of r0. MIPS16 code has its frame pointer in r17.
/// The ABI has the instruction before `syscall` load it. Older kernels know it only for a traced call.
#[cfg(feature = "poll")]
fn number_of_call(words: &[u64], ask: super::stopped::Ask) -> u32 {
    let code = ask(Query::Code(words[40].wrapping_sub(8)));
    let register = |shift: u32| words[6 + (code >> shift & 31) as usize];
    let number = match code >> 16 {
        // li; lw from the stack; addu or move, unless from v0 itself, which holds the result by now
        0x2402 => code & 0xffff,
        0x8fa2 => ask(Query::Code(register(21) + (code & 0xffff))),
        _ if code & 0xfc00_fffb == 0x1021 && code >> 16 & 31 != 2 && code >> 21 != 2 => {
            register(21) + register(16)
        }
        _ => ask(Query::CallNumber),
    };
    if (4000..5000).contains(&number) {
        number as u32
    } else {
        UNKNOWN_CALL
    }
}

const REGISTERS: Registers = Registers {
    sp: 29,
    pc: 0,
    link: 31,
    frame: [30, 17],
    // Lazy binding keeps the return address there.
    scratch: 15,
    volatile: 0x0300_fffe,
    // The kernel accepts its own r26 and r27, and then warns in its log.
    all: 0xf3ff_ffff,
    unreliable: 0..0,
    #[cfg(feature = "dwarf")]
    from_dwarf: |register| (1..32).contains(&register).then_some(register as u8),
    // Each takes 64 bits.
    sigcontext_offset: |register| Some(if register == 0 { 8 } else { 16 + 8 * u16::from(register) }),
};

const SOCKET_FLAGS: &str = "=19 CLOEXEC =7 NONBLOCK";

const SYSCALL_CONSTANTS: &[Row] = &[
    (b'B', "SIG_", ALL, "=1 BLOCK UNBLOCK SETMASK", ""),
    (b'C', "CLONE_", 0xff, "=18 .SIGCHLD", CLONE_FLAGS),
    (b'E', "O_", 0, "", "=7 NONBLOCK =19 CLOEXEC"),
    (
        b'F',
        "F_",
        ALL,
        "DUPFD GETFD SETFD GETFL SETFL =6 SETLK SETLKW =10 SETSIG GETSIG =14 GETLK =23 GETOWN SETOWN =33 GETLK64 \
         SETLK64 SETLKW64 OFD_GETLK OFD_SETLK OFD_SETLKW =1030 DUPFD_CLOEXEC SETPIPE_SZ GETPIPE_SZ",
        "",
    ),
    (
        b'I',
        "",
        ALL,
        "=0x540d TCGETS TCSETS TCSETSW TCSETSF =0x5480 TIOCSCTTY =0x40047477 TIOCGPGRP =0x80047476 TIOCSPGRP \
         =0x40087468 TIOCGWINSZ =0x80087467 TIOCSWINSZ =0x467f FIONREAD =0x667e FIONBIO",
        "",
    ),
    (
        b'M',
        "MAP_",
        0xf,
        "=1 SHARED PRIVATE SHARED_VALIDATE",
        "=4 FIXED =11 ANONYMOUS =10 NORESERVE =16 POPULATE NONBLOCK =12 GROWSDOWN DENYWRITE EXECUTABLE LOCKED \
         =18 STACK HUGETLB FIXED_NOREPLACE",
    ),
    (
        b'O',
        "O_",
        3,
        "RDONLY WRONLY RDWR",
        "=8 CREAT =10 EXCL NOCTTY =9 TRUNC =3 APPEND =7 NONBLOCK =14 SYNC =4 DSYNC =15 DIRECT =13 LARGEFILE \
         =17 NOFOLLOW NOATIME CLOEXEC =21 PATH TMPFILE =16 DIRECTORY =12 .FASYNC",
    ),
    (b'r', "RLIMIT_", ALL, "CPU FSIZE DATA STACK CORE NOFILE AS RSS NPROC MEMLOCK", ""),
    (
        b'S',
        "SIG",
        ALL,
        "=1 HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM USR1 USR2 CHLD PWR WINCH URG IO \
         STOP TSTP CONT TTIN TTOU VTALRM PROF XCPU XFSZ RTMIN",
        "",
    ),
    (b'Y', "SOCK_", 0xf, "=1 DGRAM STREAM RAW RDM SEQPACKET", SOCKET_FLAGS),
    (b'Z', "SOCK_", 0, "", SOCKET_FLAGS),
];

const ERRORS: &str = "=35 NOMSG IDRM CHRNG L2NSYNC L3HLT L3RST LNRNG UNATCH NOCSI L2HLT DEADLK NOLCK =50 BADE BADR \
    XFULL NOANO BADRQC BADSLT DEADLOCK =59 BFONT NOSTR NODATA TIME NOSR NONET NOPKG REMOTE NOLINK ADV SRMNT COMM PROTO \
    =73 DOTDOT MULTIHOP =77 BADMSG NAMETOOLONG OVERFLOW NOTUNIQ BADFD REMCHG LIBACC LIBBAD LIBSCN LIBMAX LIBEXEC ILSEQ \
    NOSYS LOOP RESTART STRPIPE NOTEMPTY USERS NOTSOCK DESTADDRREQ MSGSIZE PROTOTYPE NOPROTOOPT =120 PROTONOSUPPORT \
    SOCKTNOSUPPORT OPNOTSUPP PFNOSUPPORT AFNOSUPPORT ADDRINUSE ADDRNOTAVAIL NETDOWN NETUNREACH NETRESET CONNABORTED \
    CONNRESET NOBUFS ISCONN NOTCONN UCLEAN =137 NOTNAM NAVAIL ISNAM REMOTEIO =143 SHUTDOWN TOOMANYREFS TIMEDOUT \
    CONNREFUSED HOSTDOWN HOSTUNREACH ALREADY INPROGRESS STALE =158 CANCELED NOMEDIUM MEDIUMTYPE NOKEY KEYEXPIRED \
    KEYREVOKED KEYREJECTED OWNERDEAD NOTRECOVERABLE RFKILL HWPOISON =1133 DQUOT";

/// Only programs at a fixed address have a PLT. Other code calls through its GOT.
fn plt_stub(code: &[u8], endian: Endian) -> Option<u64> {
    let half = |at| endian.u16(code, at);
    match (endian.u32(code, 0)?, endian.u32(code, 4)?) {
        // lui t7, high; lw t9, low(t7)
        (high @ 0x3c0f_0000..=0x3c0f_ffff, low @ 0x8df9_0000..=0x8df9_ffff) => {
            Some((high << 16).wrapping_add(low as i16 as u32).into())
        }
        // MIPS16: lw v0, 12(pc); lw v1, 0(v0)
        _ if (half(0)?, half(2)?) == (0xb203, 0x9a60) => endian.u32(code, 12).map(u64::from),
        _ => None,
    }
}
