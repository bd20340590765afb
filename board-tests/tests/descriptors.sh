# Whatever the limit on open files, eprof either gives names or names that limit.
# boards: armv7 e300-min
emulated_only
cc_gcc hot hot.c
set_on_board /proc/sys/kernel/perf_event_paranoid 1
as_user './hot 100000 >/dev/null 2>&1 & echo $! >pid' </dev/null
outcomes=''
for limit in 6 12 18 20 21 22 23 24 26; do
	if as_user "ulimit -n $limit; eprof record -g -o - -p \$(cat pid) --duration 0.5" </dev/null >run.data 2>log; then
		eprof report -i run.data --no-children -g none >rows
		named rows hot hot
		outcomes="$outcomes named"
	else
		match log 'ulimit -n'
		outcomes="$outcomes refused"
	fi
done
echo "$outcomes" >outcomes
match outcomes '^( refused)+( named)+$'
