# What distributions' kernels do differently works, or gets its remedy.
# boards: aarch64 riscv64 mipsel armv7-5.10 x86_64
cc_gcc split split.c
set_on_board /proc/sys/kernel/perf_event_paranoid 3
exits 1 as_user 'eprof record -e cpu-clock -o - ./split 100' >/dev/null 2>log </dev/null
match log 'sysctl kernel.perf_event_paranoid=2'
as_user 'eprof record -o - ./split 100' >/dev/null 2>log </dev/null
match log 'polling, .*: perf events are forbidden'
match log 'perf_event_paranoid is 3'
match log 'sysctl kernel.perf_event_paranoid=2'
profile rows './split 300'
match rows '\[\.\] sixty$'

# The kernel may lie at a random address, which its vmlinux does not tell.
needs_vmlinux
load=$(kernel_load 4)
profile rows "--no-symbols $load" -k "$KERNEL_DIR/vmlinux"
match rows "\[k\] $KERNEL_LOAD_NAMES\$"
set_on_board /proc/sys/kernel/kptr_restrict 2
profile rows "$load"
match rows 'kptr_restrict'
no_match rows '\[k\] [a-z_]'
