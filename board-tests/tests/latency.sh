# A real-time loop that is held up gets the delay, the task and its function named, live and from a recording.
# boot: slow
cc_gcc blocked blocked.c
# An idle board's clock follows the PC's, and a busy PC would make the timer itself late.
background 'while :; do :; done'
check() {
	worst=$(sed -n 's/^worst //p' "$1")
	in_range "the loop's own measure" "$worst" 18000 22000
	in_range "the error of the delay in $2" "$(awk -v own="$worst" '/^loop.* waited / { print $5 * 1000 - own; exit }' "$2")" -1000 1000
	match "$2" '^loop/[0-9]+ +rt 50 +(18|19|20|21)\.[0-9]+ +[45][0-9][0-9] '
	match "$2" '^ +(18|19|20)\.[0-9]+ ms  hog/[0-9]+ \(rt 80\) in hold_the_cpu (100|[6-9][0-9])%'
	match "$2" '^  from [0-9.]+ to [0-9.]+, (woken by (an )?interrupt|preempted)'
}
board -n 'eprof latency --comms loop ./blocked late' >live
check live live

exits 3 board -n 'eprof latency --threshold 10ms --comms loop ./blocked late' >over
match over '^# Delays over 10.000 ms: 1$'
check over over

board -n 'eprof record --sched ./blocked late' >truth
get perf.data
eprof latency -i perf.data --comms loop >on-pc
check truth on-pc
board -n 'eprof latency -i perf.data --comms loop' | diff - on-pc
eprof latency -i perf.data --threshold 1s >all
match all '^hog/[0-9]+ +rt 80 '
no_match all '^(dropbear|eprof|k)'

# The picture of the time around that delay.
times=$(sed -n 's/^  from \([0-9.]*\) to \([0-9.]*\),.*/\1,\2/p' on-pc | head -n 1)
eprof report --format timeline --time "$times" -o delay.svg
match delay.svg '<title>waiting for a CPU for (18|19|20|21)\.[0-9]+ ms from '
match delay.svg '>hold_the_cpu</text>'
