# A kernel without BPF is named as the cause.
# boards: e300-min
. "$ROOT/board-tests/bpf-lib.sh"
emulated_only

filter null_lseek 1
exits 1 board -n 'eprof record -e filter.o true 2>&1' >refusal
match refusal 'CONFIG_BPF_SYSCALL=y'
