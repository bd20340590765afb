# Processes that end within one period get their samples. Without the right for that, their time is a row.
# boards: e300 armv7
# boot: slow
needs_linux 4.11 "CPU times finer than a tick, to compare with"
cc_gcc hot hot.c
cat >script <<'END'
for turn in $(seq "$1"); do echo "$turn" | sed s/1/2/ | cut -c1 >/dev/null; done
times
END
put script
# cpu_ms FILE: the sum of what `times` printed there.
cpu_ms() { tr 'ms' '  ' <"$1" | awk 'NF == 4 { sum += 60 * ($1 + $3) + $2 + $4 } END { printf "%d\n", 1000 * sum }'; }
# weighs_as_it_ran NAME LEAST_PERCENT
weighs_as_it_ran() {
	cat "$1"
	ms=$(awk '/^# Event count/ { printf "%d\n", $NF / 1000000 }' "$1")
	in_range "the ms in $1" "$ms" $(($(cpu_ms "$1.log") * $2 / 100)) $(($(cpu_ms "$1.log") * 110 / 100))
}

background './hot 60000'
profile whole '-g sh script 200' --sort comm --no-children -g none
weighs_as_it_ran whole 90
mostly whole ' (sh|seq|sed|cut)$' 99.9
board -n "kill $PID"

set_on_board /proc/sys/kernel/perf_event_paranoid 2
as_user 'eprof record -g -o - sh script 200' >own.data 2>own.log
eprof report -i own.data --sort comm --no-children -g none >own
# A task's own event ends before the task does, and here the rest is a sixth of the work.
weighs_as_it_ran own 75
mostly own ' \[unsampled\]$' 70
match own '^# To sample it, .* as root'

background 'exec sh script 9000'
# Until it has had a child.
eventually 20 board -n "cut -d' ' -f11 /proc/$PID/stat | grep -qv '^0'"
profile attached "-F 99 -p $PID --duration 2" --sort comm
# eprof's own start and the link take up to a quarter of the one CPU.
in_range 'the samples of a running script in 2 s' "$(samples_in attached.data)" 140 200
mostly attached ' (sh|sed|cut)$' 99.9
