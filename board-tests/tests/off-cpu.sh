# --off-cpu gives each wait its true time, callers and waker, and wall-time adds up to the thread's life.
# boards: all
needs_stack_copies
needs_linux 4.17 "telling preemption from blocking"
# On x86 only unwind tables lead out of the C library, and musl has none.
[ "$MACHINE" = x86_64 ] && compile=cc_glibc || compile=cc_gcc
$compile blocked blocked.c -static -funwind-tables -fno-ipa-sra -fno-ipa-cp
board -n 'eprof record --off-cpu ./blocked shares 30' >truth
get perf.data
measured() { sed -n "s/^$1 //p" truth; }

eprof report -e wall-time --format folded >stacks
time_of() { grep -E "^worker;$1" stacks | awk '{ sum += $NF } END { print sum + 0 }'; }
life=$(measured life)
in_range "the part of the worker's life that its rows have" "$((100 * $(time_of '') / life))" 97 103
for wait in 'take_lock pthread_mutex_(timed)?lock' 'read_pipe read' 'nap (usleep|(clock_)?nanosleep)'; do
	function=${wait% *}
	found=$(time_of ".*;worker;$function;.*;$function( -> ${wait#* }| \[waiting for a CPU\]) ")
	in_range "the error of $function, in points" "$((100 * (found - $(measured "$function")) / life))" -3 3
done

board -n 'eprof report -e offcpu-time -g none --comms worker' >rows
match rows '^# Overhead +Seconds +Command'
no_match rows schedule
if [ "$BOARD" != e300-min ]; then
	match rows '% +1\.[0-9]+  worker +blocked +blocked +\[\.\] take_lock -> '
	match rows '% +0\.[0-9]+  worker +\[interrupt\] +blocked +\[\.\] nap -> '
fi
eprof report >rows
match rows '^# The recording has waits too'
no_match rows "of event 'offcpu-time'"
perf report -i - --stdio --no-children -g none --sort comm <perf.data >by-perf
match by-perf "of event 'offcpu-time'"

board -n 'eprof top --stdio --off-cpu -d 1 ./blocked shares 15' >screens
match screens '%  worker +blocked +\[\.\] take_lock -> '

# Threads that were stuck before the recording began, and still are at its end.
background './blocked deadlock'
eventually 10 board -n "[ \$(grep -l '^State:.S' /proc/$PID/task/*/status | wc -l) = 2 ]"
profile stuck "--off-cpu -p $PID --duration 1.5" -e wall-time -g none
eprof report -i stuck.data -e offcpu-time --format folded >stacks
for thread in blocked other; do
	in_range "the time for which $thread is stuck" "$(awk "/^$thread;/ { sum += \$NF } END { print sum }" stacks)" 1450000 1550000
done
no_match stuck 'unsampled|lost\]'
match stacks '^blocked;.*;first_then_second;take_lock;.*;take_lock -> '
match stacks '^other;.*;second_then_first;take_lock;.*;take_lock -> '
