//! The names of flags, commands, signals and errors, in the form that [`numbered`] reads.

use super::{numbered, Names};
use crate::arch::Abi;

/// How to name one kind of argument.
pub struct Set {
    /// Stands for it in a signature.
    pub letter: u8,
    pub prefix: &'static str,
    /// The bits that hold one of `values`. The others are flags.
    pub mask: u32,
    pub values: Names,
    /// By the number of the bit.
    pub flags: Names,
}

/// In strace's order. The arguments are the bits that differ between architectures.
macro_rules! open_flags {
    ($middle:literal, $directory:literal) => {{
        let flags = concat!(
            "=6 CREAT EXCL NOCTTY TRUNC APPEND NONBLOCK =20 SYNC =12 DSYNC ",
            $middle,
            " =18 NOATIME CLOEXEC =21 PATH TMPFILE ",
            $directory,
            " DIRECTORY =13 .FASYNC"
        );
        (b'O', "O_", 3, "RDONLY WRONLY RDWR", flags)
    }};
}

macro_rules! map_flags {
    ($own:literal) => {{
        let flags = concat!(
            "=4 FIXED ANONYMOUS ",
            $own,
            " =15 POPULATE NONBLOCK =8 GROWSDOWN =11 DENYWRITE EXECUTABLE =17 STACK HUGETLB =20 FIXED_NOREPLACE"
        );
        (b'M', "MAP_", 0xf, "=1 SHARED PRIVATE SHARED_VALIDATE", flags)
    }};
}

pub(in crate::arch) use {map_flags, open_flags};

pub const ALL: u32 = u32::MAX;

/// Letter, prefix, mask, values and flags. A name that starts with `.` takes no prefix.
pub type Row = (u8, &'static str, u32, &'static str, &'static str);

const SETS: &[Row] = &[
    (b'a', "AT_", ALL, "=0xffffff9c FDCWD", ""),
    (b'B', "SIG_", ALL, "BLOCK UNBLOCK SETMASK", ""),
    (
        b'C',
        "CLONE_",
        0xff,
        "=17 .SIGCHLD",
        CLONE_FLAGS),
    (b'D', "AF_", ALL, "UNSPEC UNIX INET =10 INET6 =16 NETLINK PACKET =29 CAN =31 BLUETOOTH", ""),
    (b'E', "O_", 0, "", "=11 NONBLOCK =19 CLOEXEC"),
    (
        b'f',
        "FUTEX_",
        0x7f,
        "WAIT WAKE FD REQUEUE CMP_REQUEUE WAKE_OP LOCK_PI UNLOCK_PI TRYLOCK_PI WAIT_BITSET WAKE_BITSET",
        "=7 PRIVATE_FLAG CLOCK_REALTIME",
    ),
    (
        b'F',
        "F_",
        ALL,
        "DUPFD GETFD SETFD GETFL SETFL GETLK SETLK SETLKW SETOWN GETOWN SETSIG GETSIG GETLK64 SETLK64 \
         SETLKW64 =36 OFD_GETLK OFD_SETLK OFD_SETLKW =1030 DUPFD_CLOEXEC SETPIPE_SZ GETPIPE_SZ",
        "",
    ),
    (b'G', "MSG_", 0, "", "OOB PEEK DONTROUTE =5 TRUNC DONTWAIT EOR WAITALL =13 ERRQUEUE NOSIGNAL MORE"),
    (b'H', "SHUT_", ALL, "RD WR RDWR", ""),
    (
        b'I',
        "",
        ALL,
        "=0x5401 TCGETS TCSETS TCSETSW TCSETSF =0x540e TIOCSCTTY TIOCGPGRP TIOCSPGRP =0x5413 TIOCGWINSZ \
         TIOCSWINSZ =0x541b FIONREAD =0x5421 FIONBIO",
        "",
    ),
    (b'J', "W", 0, "", "NOHANG STOPPED EXITED CONTINUED =30 .__WALL"),
    (
        b'k',
        "CLOCK_",
        ALL,
        "REALTIME MONOTONIC PROCESS_CPUTIME_ID THREAD_CPUTIME_ID MONOTONIC_RAW REALTIME_COARSE \
         MONOTONIC_COARSE BOOTTIME",
        "",
    ),
    (b'K', "LOCK_", 0, "", "SH EX NB UN"),
    (
        b'L',
        "SYS_",
        ALL,
        "=1 SOCKET BIND CONNECT LISTEN ACCEPT GETSOCKNAME GETPEERNAME SOCKETPAIR SEND RECV SENDTO RECVFROM \
         SHUTDOWN SETSOCKOPT GETSOCKOPT SENDMSG RECVMSG ACCEPT4 RECVMMSG SENDMMSG",
        "",
    ),
    map_flags!("=14 NORESERVE =13 LOCKED"),
    (b'N', "EPOLL_CTL_", ALL, "=1 ADD DEL MOD", ""),
    open_flags!("=14 DIRECT LARGEFILE =17 NOFOLLOW", "=16"),
    (b'r', "RLIMIT_", ALL, "CPU FSIZE DATA STACK CORE RSS NPROC NOFILE MEMLOCK AS", ""),
    (b'R', "PROT_", 0, "NONE", "READ WRITE EXEC"),
    (
        b'S',
        "SIG",
        ALL,
        "=1 HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP \
         TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS RTMIN",
        "",
    ),
    (b't', "AT_", 0, "", "=8 SYMLINK_NOFOLLOW EACCESS =12 EMPTY_PATH"),
    (b'T', "AT_", 0, "", "=8 SYMLINK_NOFOLLOW =10 SYMLINK_FOLLOW NO_AUTOMOUNT EMPTY_PATH"),
    (b'U', "AT_", 0, "", "=9 REMOVEDIR"),
    (b'V', "MADV_", ALL, "NORMAL RANDOM SEQUENTIAL WILLNEED DONTNEED =8 FREE", ""),
    (b'W', "SEEK_", ALL, "SET CUR END DATA HOLE", ""),
    (b'X', "", 0, "F_OK", "=2 R_OK =1 W_OK =0 X_OK"),
    (b'Y', "SOCK_", 0xf, "=1 STREAM DGRAM RAW RDM SEQPACKET", SOCKET_FLAGS),
    (b'Z', "SOCK_", 0, "", SOCKET_FLAGS),
];

pub const CLONE_FLAGS: &str =
    "=8 VM FS FILES SIGHAND PIDFD PTRACE VFORK PARENT THREAD NEWNS SYSVSEM SETTLS PARENT_SETTID \
         CHILD_CLEARTID DETACHED UNTRACED CHILD_SETTID NEWCGROUP NEWUTS NEWIPC NEWUSER NEWPID NEWNET IO";
const SOCKET_FLAGS: &str = "=19 CLOEXEC =11 NONBLOCK";

/// An architecture's own sets come before the common ones that they replace.
pub fn sets(abi: Abi) -> Vec<Set> {
    let own = abi.facts().tracing.map_or(&[][..], |facts| facts.syscall_constants);
    let mut sets = Vec::new();
    for &(letter, prefix, mask, values, flags) in own.iter().chain(SETS) {
        sets.push(Set { letter, prefix, mask, values: numbered(values), flags: numbered(flags) });
    }
    sets
}

/// Without their `E`. Only PowerPC uses 58. From 512 on they are the kernel's own, which tracers see.
pub fn errors(abi: Abi) -> Names {
    const EVERYWHERE: &str =
        "=1 PERM NOENT SRCH INTR IO NXIO 2BIG NOEXEC BADF CHILD AGAIN NOMEM ACCES FAULT NOTBLK BUSY EXIST \
         XDEV NODEV NOTDIR ISDIR INVAL NFILE MFILE NOTTY TXTBSY FBIG NOSPC SPIPE ROFS MLINK PIPE DOM RANGE \
         =512 RESTARTSYS RESTARTNOINTR RESTARTNOHAND NOIOCTLCMD \
         RESTART_RESTARTBLOCK =524 NOTSUPP";
    const LATER: &str = "=35 DEADLK NAMETOOLONG NOLCK NOSYS NOTEMPTY LOOP =42 NOMSG IDRM CHRNG L2NSYNC L3HLT L3RST LNRNG UNATCH \
         NOCSI L2HLT BADE BADR XFULL NOANO BADRQC BADSLT DEADLOCK BFONT NOSTR NODATA TIME NOSR NONET NOPKG \
         REMOTE NOLINK ADV SRMNT COMM PROTO MULTIHOP DOTDOT BADMSG OVERFLOW NOTUNIQ BADFD REMCHG LIBACC \
         LIBBAD LIBSCN LIBMAX LIBEXEC ILSEQ RESTART STRPIPE USERS NOTSOCK DESTADDRREQ MSGSIZE PROTOTYPE \
         NOPROTOOPT PROTONOSUPPORT SOCKTNOSUPPORT OPNOTSUPP PFNOSUPPORT AFNOSUPPORT ADDRINUSE ADDRNOTAVAIL \
         NETDOWN NETUNREACH NETRESET CONNABORTED CONNRESET NOBUFS ISCONN NOTCONN SHUTDOWN TOOMANYREFS \
         TIMEDOUT CONNREFUSED HOSTDOWN HOSTUNREACH ALREADY INPROGRESS STALE UCLEAN NOTNAM NAVAIL ISNAM \
         REMOTEIO DQUOT NOMEDIUM MEDIUMTYPE CANCELED NOKEY KEYEXPIRED KEYREVOKED KEYREJECTED OWNERDEAD \
         NOTRECOVERABLE RFKILL HWPOISON";
    let later = abi.facts().tracing.and_then(|facts| facts.later_errors).unwrap_or(LATER);
    [numbered(EVERYWHERE), numbered(later)].concat()
}
