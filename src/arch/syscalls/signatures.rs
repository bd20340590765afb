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
//! | any other | one of the sets in `constants.rs` |
//!
//! A last `#` makes the result an address and `%` a mode. With `!` the call does not return, and with
//! `^` it returns to wherever a signal interrupted the thread.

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
:dp fstat oldfstat fstatfs getgroups setgroups getitimer getrusage sched_getparam sched_setparam timer_gettime \
timerfd_gettime sched_rr_get_interval ustat \
:pp gettimeofday settimeofday nanosleep sigaltstack capget capset :ppp getresuid getresgid getcpu \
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
:Pp stat lstat oldstat oldlstat statfs utime utimes :Pzp statfs64 :dzp fstatfs64 sched_getaffinity sched_setaffinity \
:aPpT newfstatat fstatat64 utimensat :aPp futimesat :aPTxp statx :Ppz readlink listxattr llistxattr :aPpz readlinkat \
:PP rename link symlink pivot_root :aPaP renameat :aPaPx renameat2 move_mount :aPaPT linkat :PaP symlinkat \
:aPU unlinkat :sPsxp mount :Px umount2 swapon :aPx open_tree fspick :aPxpz mount_setattr :aPppT name_to_handle_at \
:apO open_by_handle_at :dPx inotify_add_watch :dxqaP fanotify_mark :xO fanotify_init \
:Psbzx setxattr lsetxattr :dsbzx fsetxattr :Pspz getxattr lgetxattr :dspz fgetxattr \
:Ps removexattr lremovexattr :ds fremovexattr :Pvp execve :aPvpT execveat \
:sx memfd_create delete_module fsopen :pzs init_module :dsx finit_module :sOcp mq_open \
:Cpppp clone :pz clone3 :dpJp wait4 :dpJ waitpid :ddpxp waitid :Lp socketcall :udxxpx ipc \
:dS kill tkill :ddS tgkill :dSp rt_sigqueueinfo :ddSp rt_tgsigqueueinfo :dSpx pidfd_send_signal :dx pidfd_open \
:ddx pidfd_getfd :Sp signal :Spp sigaction :Sppz rt_sigaction :Bpp sigprocmask :Bppz rt_sigprocmask \
:pppz rt_sigtimedwait :dpzE signalfd4 :dpz signalfd :ppp^ swapcontext \
:DYd socket :DYdp socketpair :dnu bind connect :dpp accept getsockname getpeername setitimer get_robust_list \
:dppZ accept4 :dbzG send :dbzGnu sendto :dpzG recv :dpzGpp recvfrom :dpG sendmsg recvmsg :dpuG sendmmsg \
:dpuGp recvmmsg :dddpu setsockopt :dddpp getsockopt \
:pud poll :puppz ppoll :dpppp select _newselect :dppppp pselect6 :dNdp epoll_ctl :dpdd epoll_wait \
:dpddpz epoll_pwait :dpdppz epoll_pwait2 :pfdppx futex \
:kp clock_gettime clock_settime clock_getres clock_adjtime :kxpp clock_nanosleep :kpp timer_create :kE timerfd_create \
:dxpp timer_settime timerfd_settime :rp getrlimit ugetrlimit setrlimit :drpp prlimit64 \
:ddp sched_setscheduler msgctl shmctl :dpx sched_setattr :dpux sched_getattr :dxxxx prctl keyctl :ldxx ptrace \
:xp arch_prctl :pdddx perf_event_open :dpu bpf semop :uxp seccomp :dxd membarrier :xxxp reboot \
:dpzpzx process_vm_readv process_vm_writev :dbzup mq_timedsend :dpzpp mq_timedreceive \
:xx msgget :xdx semget :xzx shmget :dddx semctl :dpup semtimedop :dpzx msgsnd :dpzlx msgrcv \
:up io_setup io_uring_setup :duuxpz io_uring_enter :dupu io_uring_register :xlp io_submit :xllpp io_getevents";
