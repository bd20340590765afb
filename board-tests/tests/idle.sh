# With -a, a task that is busy for a third of the time reads so, though idle CPUs give few samples.
emulated_only
cc_gcc third third.c
profile report '-C 0 --no-symbols taskset 1 ./third' --sort comm
share_in_range report ' third$' 30 36
share_in_range report ' swapper' 60 70

cpus=$(board -n nproc)
board -n 'eprof top -a --sort comm -d 9 ./third' >top
share_in_range top ' third$' $((29 / cpus)) $((38 / cpus))
