# A reader at the speed of a serial line costs samples at worst, never the workload's time or the names.
start_board slow
cc_clang throttle "$HERE/programs/throttle.c"
cc_clang split split.c
cc_clang later hot.c -DHOT=started_meanwhile
BYTES_A_SECOND=11520
# Long enough for a full queue to cross the link, so that samples from the second half arrive too.
LONG_SECONDS=60
SHORT_SECONDS=10
# Thinning begins once 1,152 KiB wait, which takes 10.1 s: 128,000 bytes a second come, and 11,520 go.
# Only a run that is already thinned is thinned to end soon. One that has lost nothing writes
# all that waits, for up to 100 s, so PROMPT_MS does not hold for a signal before then.
SIGNAL_SECONDS=14
PROMPT_MS=10000
# The queue's bound for one CPU. The batch that is being written can be as large again.
QUEUE_KIB=1536

# start_recorder NAME BYTES_A_SECOND SIGINT_AFTER 'FLAGS': records into NAME.data through a throttle.
start_recorder() {
	board -n "mkfifo $1.pipe"
	background "throttle $2 <$1.pipe >$1.data && touch $1.arrived"
	background "measure $3 '' sh -c 'echo \$\$ >$1.pid; exec eprof record -a $4 -o $1.pipe' >$1.measured 2>$1.log"
}

# collect NAME SECONDS: waits for it, reports it into NAME, and sets samples, lost, overrun and whole.
collect() {
	board -n "until test -s $1.measured; do sleep 1; done"
	eventually 20 board -n "test -e $1.arrived"
	for part in data measured log; do get "$1.$part"; done
	cat "$1.log" "$1.measured" >&2
	equal "the status of $1" "$(figure "$1.measured" status)" 0
	read_counts "$1.log"
	eprof report -i "$1.data" >"$1"
	overrun=$(($(figure "$1.measured" wall_ms) - $2 * 1000)) whole=$(whether is_whole "$1.data" "$samples")
}

# time_workload: prints the milliseconds that a fixed amount of work takes.
time_workload() {
	board -n "measure 0 '' split 2500" >workload
	equal 'the status of split' "$(figure workload status)" 0
	figure workload wall_ms
}

# The peak, since the queue fills and is handed on every few seconds: the present size depends on
# the moment in that cycle. A full queue is spent as fast as the next fills, in about 9 s, so the peak
# says nothing until the queue has filled and one such cycle has passed.
memory_of() { number "the memory of $1" "$(board -n "cat /proc/\$(cat $1.pid)/status" | awk '$1 == "VmHWM:" { print $2 }')"; }
ending_rows() {
	row "$1: ms from $2 to the end" $overrun "At most $PROMPT_MS" "$(verdict "$overrun <= $PROMPT_MS")"
	row "$1: samples in a finished recording" "$samples" 'All that it wrote' "$whole"
}
gap_row() {
	gap=$(number 'the longest gap' "$(eprof script -i "$2.data" | awk '
		match($0, / [0-9]+\.[0-9]+: /) { now = substr($0, RSTART, RLENGTH) + 0; if (last && now - last > most) most = now - last; last = now }
		END { if (last) printf "%d\n", most * 1000 }')")
	row "$1: longest time without a sample, ms" "$gap" "At most $PROMPT_MS" "$(verdict "$gap <= $PROMPT_MS")"
}

table "\`record -a\` into a reader of $BYTES_A_SECOND bytes a second." What Figure Goal Met

start_recorder fast 1000000000 0 '-F 4000'
# Its start is no part of the comparison.
board -n 'sleep 2'
fast_ms=$(time_workload)
fast_kib=$(memory_of fast)
board -n 'kill $(cat fast.pid)'
collect fast 0
equal 'the loss with a fast reader' "$lost" 0

background 'exec split'
start_recorder gentle $BYTES_A_SECOND 0 "-F 99 --duration $SHORT_SECONDS"
collect gentle $SHORT_SECONDS
row '`-F 99`: samples lost' "$lost" "0 of $((99 * SHORT_SECONDS))" "$(verdict "$lost == 0 && $samples >= 97 * $SHORT_SECONDS")"
# The queue could hide a link that is too slow for minutes.
rate=$(($(wc -c <gentle.data) / SHORT_SECONDS))
row '`-F 99`: bytes a second' $rate "Under $BYTES_A_SECOND" "$(verdict "$rate < $BYTES_A_SECOND")"
ending_rows '`-F 99`' '`--duration`'

# These two overlap. The first stops sampling before the timed work.
start_recorder stopped $BYTES_A_SECOND $SIGNAL_SECONDS '-F 4000'
start_recorder long $BYTES_A_SECOND 0 "-F 4000 --duration $LONG_SECONDS"
board -n "sleep $((SHORT_SECONDS + 10)); kill \$(pidof split)"
slow_ms=$(time_workload)
early=$(memory_of long)
background 'exec later 600000'
board -n "sleep $((LONG_SECONDS - SHORT_SECONDS - 15 - slow_ms / 1000))"
late=$(memory_of long)
board -n "sleep 6; kill $PID"

collect long $LONG_SECONDS
row '`-F 4000`: ms of a workload' "$slow_ms" "Within 2% of $fast_ms, with a fast reader" "$(verdict "$slow_ms * 100 <= $fast_ms * 102")"
row '`-F 4000`: peak KiB after 55 s' "$late" "Within 256 of $early, after 26 s" "$(verdict "$late <= $early + 256")"
row '`-F 4000`: peak KiB beyond that with a fast reader' $((late - fast_kib)) "At most $((2 * QUEUE_KIB))" \
	"$(verdict "$late <= $fast_kib + 2 * $QUEUE_KIB")"
due=$((4000 * LONG_SECONDS))
reported=$(number 'the loss in the report' "$(sed -n 's/^# Total Lost Samples: //p' long)")
row '`-F 4000`: samples, and those that the report calls lost' "$samples + $reported" "Within 3% of $due" \
	"$(verdict "$reported == $lost && ($samples + $lost) * 100 >= $due * 97 && ($samples + $lost) * 100 <= $due * 103")"
# Other programs on the board, eprof among them, are stripped.
unnamed=$(total_share long '%  :[0-9]+ |\[unknown\]| (split|later|\[kernel\]) +\[.\] (0x|\[unnamed\])')
match long '%  split +split +\[\.\] sixty$'
row '`-F 4000`: samples that lack a process or function name, %' "$unnamed" 0 "$(whether test "$unnamed" = 0.00)"
gap_row '`-F 4000`' long
# It ran alone from its start to the end.
ran=$(eprof script -i long.data -F comm,time | awk '{ now = $NF + 0 } NR == 1 { start = now } $1 == "later" && !from { from = now }
	END { printf "%d\n", 100 * (now - from) / (now - start) }')
share=$(total_share long '%  later +later +\[\.\] started_meanwhile$')
row '`-F 4000`: share of a process that started meanwhile, %' "$share" "Within 3 of $ran, its part of the time" \
	"$(verdict "${share%.*} >= $ran - 3 && ${share%.*} <= $ran + 3 && $ran > 0")"
ending_rows '`-F 4000`' '`--duration`'
collect stopped $SIGNAL_SECONDS
ending_rows '`-F 4000`' SIGINT

# Several rings go through the sorter. Only a board on the PC's clock has two CPUs.
[ "$BOARD" = armv7 ] || exit 0
start_board
put throttle
put split
background 'exec split'
start_recorder both $BYTES_A_SECOND 0 "-F 4000 --duration $LONG_SECONDS"
board -n 'sleep 30'
early=$(memory_of both)
board -n 'sleep 25'
late=$(memory_of both)
collect both $LONG_SECONDS
row 'Two CPUs: peak KiB after 55 s' "$late" "Within 256 of $early, after 30 s" "$(verdict "$late <= $early + 256")"
gap_row 'Two CPUs' both
ending_rows 'Two CPUs' '`--duration`'
