# shellcheck shell=sh
# Sampling beside perf, waits and the flight recorder.

# hot_rows TOOL: the samples of the load's hottest functions in eprof's recording.
hot_rows() {
	rows=$($1 report --stdio -n --no-children -g none --sort sym -i eprof.data 2>/dev/null |
		sed -n -E 's/^ *[0-9.]+% +([0-9]+) +\[.\] (sixty|thirty|ten|vfs_read|vfs_write)( .*)?$/\2:\1/p' | sort | tr '\n' ,)
	echo "$1-rows status=0 rows=$rows"
}

split &
dd if=/dev/zero of=/dev/null bs=1 &
run floor 0 '' floor 4000 10
run perf-record 10 '' perf record -a -F 4000 -o -
run eprof-record 10 '' eprof record -a -F 4000 -o -
run eprof-bare 10 '' eprof record -a -F 4000 --no-symbols -o -
# 35,000 samples each. On armv7 each of eprof's needs 16 KiB of the ring, hence its rate and size.
perf record -ag -F 4000 -o perf.data sleep 8.75 2>/dev/null
run eprof-stacks 0 '' eprof record -ag -F 1000 -m 1024 -o eprof.data --duration 35
# shellcheck disable=SC2046 # a list
kill $(pidof split dd)

run perf-start 0 '' perf record -a -o - true
run eprof-start 0 '' eprof record -a --no-symbols -o - true
run perf-report 0 '' perf report --stdio --no-children -g none -i perf.data
run eprof-report 0 '' eprof report --no-children -g none -i eprof.data
run perf-trees 0 '' perf report --stdio -i eprof.data
run eprof-trees 0 '' eprof report -i eprof.data
hot_rows perf
hot_rows eprof
run paced 0 '' blocked paced 15000
run with-waits 0 '' eprof record --off-cpu -g -o - blocked paced 15000
# kept NAME COMMAND...: a minute of the flight recorder beside that command.
kept() {
	title=$1
	shift
	"$@" >/dev/null &
	echo "$(run "$title" 60 '' eprof record -ag -F 99 --keep 2M -o "$title.ring") ring_bytes=$(wc -c <"$title.ring")"
	kill $!
}
kept eprof-keep split
[ ! -e work.sql ] || kept eprof-keep-sqlite sh -c 'while :; do sqlite3 :memory: ".read work.sql"; done'
while pidof sqlite3 >/dev/null; do sleep 1; done
export NO_SLEEP=1
run flood 0 '' blocked flood 300000
run with-flood 0 '' eprof record --off-cpu -g -o - blocked flood 300000
