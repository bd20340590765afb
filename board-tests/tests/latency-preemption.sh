# Without tracepoints, latency says so and still finds who took the CPU from a running thread.
# boards: e300-min
cc_gcc split split.c
board -n "eprof latency --duration 2 sh -c './split & ./split'" >shown 2>log
match log 'seeing only preemption'
match shown '^# Delays after a preemption'
match shown '^split/[0-9]+ waited [0-9.]+ ms'
match shown ' ms  split/[0-9]+ in (sixty|thirty|ten) '
