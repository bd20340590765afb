# shellcheck shell=sh
# shellcheck disable=SC2154 # read_counts sets samples and lost
# For the cases that compare the memory of several running profilers, early and late.

# Functions that are hit for the first time take some. This is under 3 bytes for each process.
FLAT_KIB=256

# start_profiler NAME 'COMMAND': `eprof COMMAND`, in the background on the board.
start_profiler() {
	case $2 in top*) kept=$1.screens ;; *) kept=/dev/null ;; esac
	background "eprof $2 >$kept 2>$1.log & echo \$! >$1.pid; wait \$!; echo status=\$? >$1.status"
	echo "$2" >"$1.command"
	eventually 60 board -n "test -s $1.pid"
}

# note_memory early|middle|late NAME...: code that is paged in is no growth, so this leaves files out.
note_memory() {
	when=$1
	shift
	for name; do
		kib=$(board -n "cat /proc/\$(cat $name.pid)/status" | awk '$1 == "RssAnon:" { print $2 }')
		echo "$when=$(number "the memory of $name" "$kib")" >>"$name.memory"
	done
}

flatness_table() { table "$1" Command 'Early, KiB' 'Middle, KiB' 'Late, KiB' Samples Lost Flat; }

# flatness_rows FEWEST_SAMPLES NAME...: ends them, and prints a row for each.
flatness_rows() {
	fewest=$1
	shift
	for name; do board -n "kill \$(cat $name.pid)"; done
	for name; do
		eventually 60 board -n "test -s $name.status"
		board -n "cat $name.log $name.status; tail -n 100 $name.screens 2>/dev/null; rm $name.*" >"$name.end"
		equal "the status of $name" "$(figure "$name.end" status)" 0
		read_counts "$name.end"
		[ "$samples" -ge "$fewest" ] || fail "$name took $samples samples and lost $lost; the case needs $fewest"
		early=$(figure "$name.memory" early) middle=$(figure "$name.memory" middle) late=$(figure "$name.memory" late)
		row "\`$(cat "$name.command")\`" "$early" "$middle" "$late" "$samples" "$lost" "$(verdict "$late <= $early + $FLAT_KIB && $late <= $middle + $FLAT_KIB / 2")"
	done
}
