# A return probe sees the calls of many sleeping threads, and every command tells what one has missed.
. "$ROOT/board-tests/probe-lib.sh"
emulated_only
needs_kernel_return_probes
needs_linux 4.12 'asking for slots'

board -n "eprof probe 'hrtimer_nanosleep%return'" >added
board -n "eprof stat -x , -e 'probe:*' sh -c 'for each in \$(seq 30); do sleep 2 & done; wait'" 2>counts
match counts '^30,,probe:hrtimer_nanosleep__return,'
no_match counts missed

needs_linux 5.17 'counting the calls that found no slot'
# ARM's kernel leaves the mode of such a hit to chance, and older ones its address too.
profile rows '-e probe:hrtimer_nanosleep__return sleep 0.1'
match rows '\[kernel\] +\[k\] [a-z_]+'

board -n "echo 'r1:probe/few hrtimer_nanosleep' >>$TRACEFS/kprobe_events"
for command in stat 'record -o /dev/null' 'top --stdio'; do
	board -n "eprof $command -e probe:few sh -c 'sleep 30 & sleep 0.3; sleep 0.1; kill \$!'" >out 2>log
	match log '^eprof: probe:few missed [12] hits'
done
board -n 'eprof probe --list' >listed
match listed 'probe:few +\(on hrtimer_nanosleep\) missed [3-6] hits$'
match listed '__return +\(on hrtimer_nanosleep\)$'
