# With -a, a task that is busy for a third of the time reads so, though idle CPUs give few samples.
emulated_only
cc_gcc third third.c
# Three seconds hold one busy second, wherever they start. Here eprof starts while the task sleeps.
sample() { board -n "taskset 1 ./third & $1 --duration 3 2>/dev/null; kill \$!"; }
sample 'eprof record -C 0 --no-symbols -o -' >idle.data
eprof report -i idle.data --sort comm >rows
share_in_range rows ' third$' 30 36

cpus=$(board -n nproc)
# An emulated CPU would spend much of the three seconds on the names of a distribution's kernel.
[ -z "$STOCK_KERNEL" ] || set_on_board /proc/sys/kernel/kptr_restrict 2
sample 'eprof top -a --sort comm -d 9' >top
share_in_range top ' third$' $((30 / cpus)) $((36 / cpus + 2))
