# trace shows the true names, arguments and results of known calls.
cc_gcc calls calls.c -pthread

exits 7 board 'eprof trace ./calls' 2>all
linux_from 5.5 || sed -i '/^eprof: going on without BPF/d' all
no_match all '^eprof:'
match all '^ +[0-9]+\.[0-9]{3} \( *[0-9]+\.[0-9]{3} ms\): calls/[0-9]+ (dup2\([0-9], 9|dup3\([0-9], 9, 0)\) = 9$'
match all ' openat\(AT_FDCWD, "/no/such\\nfile", O_RDONLY(\|O_LARGEFILE)?\|O_NOFOLLOW\|O_DIRECTORY\) = -1 ENOENT \(No such file or directory\)$'
match all ' openat\(AT_FDCWD, "old", O_RDWR\|O_CREAT(\|O_LARGEFILE)?\|O_CLOEXEC, 0640\) = [0-9]$'
match all ' pread64\(9, 0x[0-9a-f]+, 1, 4294967298\) = 0$'
match all ' ftruncate(64)?\(9, 4294967298\) = 0$'
match all ' (_llseek\(9, 4294967298, 0x[0-9a-f]+, SEEK_SET\) = 0|lseek\(9, 4294967298, SEEK_SET\) = 4294967298)$'
match all ' ioctl\(9, TCGETS, 0x[0-9a-f]+\) = -1 ENOTTY '
match all ' mmap2?\(NULL, 8192, PROT_READ, MAP_PRIVATE\|MAP_NORESERVE, 9, 0x3000\) = 0x[0-9a-f]+000$'
[ "$KERNEL_ARCH" != arm ] || match all ' set_tls\(0x[0-9a-f]+\) = 0$'
match all " $(rename_call old new) = 0\$"
match all ' kill\([0-9]+, SIGCONT\) = 0$'
case $KERNEL_ARCH in mips) unassigned=0x113f ;; *) unassigned=0x19f ;; esac
match all " syscall_$unassigned"'\(0x1, 0x2, 0x3, 0x4, 0x5, 0x6\) = -1 ENOSYS '
match all ' read\([0-9], 0x[0-9a-f]+, 1\) = \? ERESTARTSYS '
match all ' (rt_)?sigreturn\(\) = \?$'
if has_bpf; then arguments='\["./calls", "again"\]'; else arguments='0x[0-9a-f]+'; fi
match all " execve\(\"./calls\", $arguments, 0x[0-9a-f]+\) = 0\$"
match all ' exit_group\(7\) = \?$'
equal "calls without an entry" "$(sed -n 's/.*<\.\.\. //p' all)" 'execve resumed>) = 0'

names() { sed -E 's/.* ms\): [^ ]+ ([a-z0-9_]+).*/\1/' "$1" | xargs; }
exits 7 board "eprof trace -e 'openat*,$RENAME' -o some ./calls"
get some
equal "the calls of -e" "$(names some)" "openat openat $RENAME"
exits 7 board "eprof trace -e openat,$RENAME --failure -o - ./calls" >some
equal "the calls of --failure" "$(names some)" openat
exits 7 board "eprof trace --min-duration 290 ./calls" 2>some
if has_bpf; then time='\{tv_sec=0, tv_nsec=300000000\}'; else time='0x[0-9a-f]+'; fi
match some " clock_nanosleep(_time64)?\(CLOCK_MONOTONIC, 0, $time, NULL\) = 0\$"
in_range "the calls of --min-duration" "$(wc -l <some)" 1 5
exits 7 board "eprof trace -s ./calls" 2>table
match table '^openat +2 +1( +[0-9]+\.[0-9]{3}){4}$'
no_match table ' = '

exits 2 board 'eprof trace -e opne true' 2>err
match err 'no system call .opne.'
