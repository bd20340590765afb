# The flight recorder goes on while a real-time task of the top priority spins on every CPU, and nothing is throttled.
# boards: e300 armv7 s390x
emulated_only
cc_gcc culprit culprit.c
set_on_board /proc/sys/kernel/sched_rt_runtime_us -1
# Only a task of the same priority that is already queued can end them, so each ends by its limit of CPU time.
# The recorder must be gone before the setting is put back, or the kernel miscounts its reservation for good.
board -n 'eprof record -ag --keep 1M --trigger cpu:2s -o ring 2>log & recorder=$!
	until grep -q "^VmLck:[^1-9]*[1-9]" /proc/$recorder/status; do sleep 0.3; done
	sleep 1
	hogs=
	for cpu in $(seq 0 $(($(nproc) - 1))); do (ulimit -t 7; sleep 0.5; exec taskset $((1 << cpu)) ./culprit 99 >>spun) & hogs="$hogs $!"; done
	wait $hogs
	kill -KILL $recorder; wait; sleep 0.5; cat log' >log
match log 'writing ring.snapshot-1 for CPU [0-9] being busy for [23]\.[0-9] s'
get ring.snapshot-1
get spun
eprof report -i ring.snapshot-1 --last 1s --no-children -g none >last
mostly last 'culprit +culprit +\[\.\] wait_for_ready$' 60
end=$(eprof script -i ring.snapshot-1 -F time | awk 'NF { time = $1 + 0 } END { print time }')
in_range "how long the task spun on after the snapshot" "$(awk -v end="$end" '{ last = $3 } END { print last - end }' spun)" 1 60
