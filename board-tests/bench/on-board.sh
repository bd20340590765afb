# shellcheck shell=sh
# Runs on the board. Prints one line for each measurement: a name, then what `measure` says.

# run NAME SECONDS PATTERN COMMAND...
run() {
	name=$1
	shift
	result=$(measure "$@" 2>log)
	echo "$name $result lost=$(sed -n 's/.* samples, \([0-9]*\) lost.*/\1/p' log)"
}

split &
dd if=/dev/zero of=/dev/null bs=1 &
run floor 0 '' floor 4000 10
run perf-top 10 vfs_ perf top --stdio -F 4000
run eprof-top 10 vfs_ eprof top --stdio -F 4000
run perf-record 10 '' perf record -a -F 4000 -o -
run eprof-record 10 '' eprof record -a -F 4000 -o -
run eprof-bare 10 '' eprof record -a -F 4000 --no-symbols -o -
# 35,000 samples each. At 4,000 a second the unwinding would take more than eprof's share of the CPU.
perf record -ag -F 4000 -o perf.data sleep 8.75 2>/dev/null
run eprof-stacks 0 '' eprof record -ag -F 1000 -m 1024 -o eprof.data --duration 35
eprof top --stdio -F 4000 --duration 10 2>/dev/null | sed -n 's/.* lost \([0-9]*\)$/eprof-screens status=0 lost=\1/p' | tail -n 1
# shellcheck disable=SC2046 # a list
kill $(pidof split dd)

run perf-start 0 '' perf record -a -o - true
run eprof-start 0 '' eprof record -a --no-symbols -o - true
run perf-report 0 '' perf report --stdio --no-children -g none -i perf.data
run eprof-report 0 '' eprof report --no-children -g none -i eprof.data
run perf-trees 0 '' perf report --stdio -i eprof.data
run eprof-trees 0 '' eprof report -i eprof.data
run alone 0 '' split 5000
run with-stacks 0 '' eprof record -g -o - split 5000
