//! The arguments of each call. A word that starts with `:` is the signature of the names after it.
//!
//! | Letter | Argument |
//! |---|---|
//! | `d`, `u`, `l`, `z` | `int`, `unsigned`, `long`, `unsigned long` |
//! | `x`, `p`, `o` | a word in hexadecimal, a pointer, a mode in octal |
//! | `q` | 64 bits; on a 32-bit machine, a pair of registers that starts at an even one |
//! | `h`, `w` | 64 bits in two words on any machine: the high one first, the low one first |
//! | `c` | a mode that counts only if the flags before it create a file |
//! | `g` | an offset in units of 4096 bytes |
//! | `P`, `s`, `v` | a path, another string, an array of strings |
//! | `b`, `n` | a buffer that is written, a socket address; the next argument is the length |
//! | `A`, `y` | a socket address that the call returns, and the pointer to its length |
//! | `m`, `Q` | a `msghdr` that is sent, and one that is received |
//! | `1`, `2`, `3` | a `timespec` that is given, that is returned, that is left of an interrupted sleep |
//! | `4`, `5` | a `timeval` that is given, that is returned |
//! | `6`, `7`; `8`, `9` | the same for an `itimerspec`, and for an `itimerval` |
//! | `e`, `i` | two `timespec`, two `timeval` |
//! | `j` | a `timespec` if the futex's operation waits |
//! | any other | one of the sets in `constants.rs` |
//!
//! A last `#` makes the result an address and `%` a mode. With `!` the call does not return, and with
//! `^` it returns to wherever a signal interrupted the thread. After a first `*`, the arguments lie in memory,
//! and the one register points to them.

/// What `socketcall` does, by its first argument, from 1.
pub const SOCKET_CALLS: &str =
    "socket bind connect listen accept getsockname getpeername socketpair send recv \
sendto recvfrom shutdown setsockopt getsockopt sendmsg recvmsg accept4 recvmmsg sendmmsg";

/// A name that is missing is tried again without `_time64`, `64` or `32`.
pub const COMMON: &str = "\
: fork vfork getpid getppid gettid getuid geteuid getgid getegid getpgrp setsid sync pause sched_yield \
munlockall vhangup inotify_init restart_syscall sgetmask get_tls \
:^ sigreturn rt_sigreturn :d! exit exit_group :o% umask :p# brk \
:d close dup fsync fdatasync syncfs fchdir getpgid getsid nice setuid setgid setfsuid setfsgid epoll_create \
sched_getscheduler sched_get_priority_max sched_get_priority_min timer_delete timer_getoverrun pkey_free iopl \
:u alarm eventfd :x personality mlockall io_destroy userfaultfd memfd_secret ssetmask :C unshare :dC setns \
:p time stime times pipe uname olduname oldolduname sysinfo set_tid_address adjtimex sigpending shmdt set_tls \
:P unlink chdir rmdir chroot acct swapoff uselib umount :s mq_unlink :E epoll_create1 inotify_init1 \
:dd dup2 listen setpgid setreuid setregid getpriority inotify_rm_watch ioprio_get \
:ddd setresuid setresgid fchown setpriority ioprio_set :ddE dup3 :pE pipe2 :uE eventfd2 :dH shutdown :dK flock \
:dp fstat oldfstat fstatfs getgroups setgroups getrusage sched_getparam sched_setparam ustat \
:d9 getitimer :d89 setitimer :d7 timer_gettime timerfd_gettime :d2 sched_rr_get_interval \
:5p gettimeofday :4p settimeofday :13 nanosleep :pp sigaltstack capget capset :ppp getresuid getresgid getcpu \
:pz munmap mlock munlock getcwd set_robust_list rt_sigpending rt_sigsuspend \
:pzx msync mlock2 mseal getrandom :pzp mincore :pzR mprotect :pzRd pkey_mprotect :pzV madvise :pzzxp# mremap \
:pzRMdx# mmap :pzRMdg# mmap2 :dpx# shmat :ppx cacheflush :puxx rseq :bz sethostname setdomainname \
:dpz read getdents flistxattr readdir :dbz write :dpzq pread64 :dbzq pwrite64 :dpd readv writev syslog \
:dpdw preadv pwritev :dpdwx preadv2 pwritev2 :dlW lseek :dhpW _llseek :dl ftruncate :Pl truncate \
:dq ftruncate64 :Pq truncate64 :dqz readahead :dqzd fadvise64 :ddqq fadvise64_64 arm_fadvise64_64 \
:dxqq fallocate sync_file_range2 arm_sync_file_range :dqqx sync_file_range :ddpz sendfile \
:dpdpzx splice copy_file_range :ddzx tee :dpzx vmsplice :dIx ioctl :dFx fcntl :uux close_range \
:POc open :aPOc openat :aPpz openat2 :Po creat mkdir chmod :aPo mkdirat fchmodat :aPoT fchmodat2 :do fchmod \
:Pox mknod :aPox mknodat :PX access :aPX faccessat :aPXt faccessat2 :Pdd chown lchown :aPddT fchownat \
:Pp stat lstat oldstat oldlstat statfs utime :Pi utimes :Pzp statfs64 :dzp fstatfs64 sched_getaffinity sched_setaffinity \
:aPpT newfstatat fstatat64 :aPeT utimensat :aPi futimesat :aPTxp statx :Ppz readlink listxattr llistxattr :aPpz readlinkat \
:PP rename link symlink pivot_root :aPaP renameat :aPaPx renameat2 move_mount :aPaPT linkat :PaP symlinkat \
:aPU unlinkat :sPsxp mount :Px umount2 swapon :aPx open_tree fspick :aPxpz mount_setattr :aPppT name_to_handle_at \
:apO open_by_handle_at :dPx inotify_add_watch :dxqaP fanotify_mark :xO fanotify_init \
:Psbzx setxattr lsetxattr :dsbzx fsetxattr :Pspz getxattr lgetxattr :dspz fgetxattr \
:Ps removexattr lremovexattr :ds fremovexattr :Pvp execve :aPvpT execveat \
:sx memfd_create delete_module fsopen :pzs init_module :dsx finit_module :sOcp mq_open \
:Cpppp clone :pz clone3 :dpJp wait4 :dpJ waitpid :ddpxp waitid :Lp socketcall :udxxpx ipc \
:dS kill tkill :ddS tgkill :dSp rt_sigqueueinfo :ddSp rt_tgsigqueueinfo :dSpx pidfd_send_signal :dx pidfd_open \
:ddx pidfd_getfd :Sp signal :Spp sigaction :Sppz rt_sigaction :Bpp sigprocmask :Bppz rt_sigprocmask \
:pp1z rt_sigtimedwait :dpzE signalfd4 :dpz signalfd :ppp^ swapcontext \
:DYd socket :DYdp socketpair :dnu bind connect :dAy accept getsockname getpeername :dpp get_robust_list \
:dAyZ accept4 :dbzG send :dbzGnu sendto :dpzG recv :dpzGAy recvfrom :dmG sendmsg :dQG recvmsg :dpuG sendmmsg \
:dpuG1 recvmmsg :dddpu setsockopt :dddpp getsockopt \
:pud poll :pu1pz ppoll :dppp4 select _newselect :dppp1p pselect6 :dNdp epoll_ctl :dpdd epoll_wait \
:dpddpz epoll_pwait :dpd1pz epoll_pwait2 :pfdjpx futex \
:k2 clock_gettime clock_getres :k1 clock_settime :kp clock_adjtime :kx13 clock_nanosleep \
:kpp timer_create :kE timerfd_create \
:dx67 timer_settime timerfd_settime :rp getrlimit ugetrlimit setrlimit :drpp prlimit64 \
:ddp sched_setscheduler msgctl shmctl :dpx sched_setattr :dpux sched_getattr :dxxxx prctl keyctl :ldxx ptrace \
:xp arch_prctl :pdddx perf_event_open :dpu bpf semop :uxp seccomp :dxd membarrier :xxxp reboot \
:dpzpzx process_vm_readv process_vm_writev :dbzu1 mq_timedsend :dpzp1 mq_timedreceive \
:xx msgget :xdx semget :xzx shmget :dddx semctl :dpu1 semtimedop :dpzx msgsnd :dpzlx msgrcv \
:up io_setup io_uring_setup :duuxpz io_uring_enter :dupu io_uring_register :xlp io_submit :xllp1 io_getevents";
