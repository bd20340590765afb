# shellcheck shell=sh
# Five profilers watch 100,000 processes pass through 700 process IDs.
. "$ROOT/board-tests/endurance/flatness.sh"

# churn_through TITLE [EVERY]: programs/churn.c explains EVERY.
churn_through() {
	start_board slow
	cc_clang churn "$HERE/programs/churn.c"
	board -n 'echo 1000 >/proc/sys/kernel/pid_max'
	flatness_table "$1 Anonymous memory after 30,000, and 50,000 and 100,000 later."
	start_profiler top 'top -a'
	start_profiler top-g 'top -ag'
	start_profiler record 'record -a -o -'
	start_profiler record-g 'record -ag -o -'
	start_profiler keep 'record -ag --keep 2M -o ring'
	# top keeps a row for five refreshes, 10 s, so until then it grows with each name that is sampled.
	# These take about that long. A leak would go on through the 100,000 that are judged.
	board -n "sleep 2 && ./churn 0 30000 ${2-}"
	note_memory early top top-g record record-g keep
	board -n "./churn 30000 80000 ${2-}"
	note_memory middle top top-g record record-g keep
	board -n "./churn 80000 130000 ${2-}"
	note_memory late top top-g record record-g keep
	flatness_rows 1000 top top-g record record-g keep
}
