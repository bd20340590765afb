# Sampling ends with the command, although eprof is then in the middle of a batch that takes
# several seconds to cross the link.
# boards: armv7
# boot: slow
# timeout: 240
cc_clang throttle "$ROOT/board-tests/endurance/programs/throttle.c"

for seconds in 14 17; do
	board -n "eprof record -a -F 4000 -o - sleep $seconds | throttle 20000 >slow" 2>log
	match log ' [1-9][0-9]+ lost'
	get slow
	span=$(eprof script -i slow -F time | awk 'NR == 1 { first = $1 + 0 } END { printf "%d\n", 1000 * ($1 - first) }')
	# eprof looks at the command only between two writes, each of which takes most of a second.
	in_range "the ms that a recording of $seconds s covers" "$span" $((seconds * 1000 - 500)) $((seconds * 1000 + 2000))
done
