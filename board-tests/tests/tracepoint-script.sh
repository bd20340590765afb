# Tracepoints recorded on the board print on the PC as Debian's perf prints them.

# same_as_perf NAME: each event's name and fields, from NAME.data into NAME.
same_as_perf() {
	fields='s/.* ([a-z_]+:[a-z_]+:) +/\1 /p'
	eprof script -i "$1.data" | sed -nE "$fields" >"$1"
	# perf drops the sign of a 32-bit board's `long`.
	perf script -i - <"$1.data" 2>complaints | sed -nE "s/= 4294967294\$/= -2/; $fields" >"$1.perf"
	no_match complaints Error
	diff "$1.perf" "$1" >difference || { show difference && fail "eprof and perf print $1.data differently"; }
}

board "eprof record -a -e 'sched:sched_process_e*,sched:sched_switch,sched:sched_stat_runtime' -o - sleep 0.2" >sched.data
same_as_perf sched
match sched '^sched:sched_process_exec: filename=/.*bin/sleep pid=[0-9]+ '
match sched '^sched:sched_process_exit: comm=sleep '
match sched '^sched:sched_switch: .*sleep.* (prev_state=)?S ==> '
grep sched_stat_runtime sched | uniq -c | sort -n | tail -n 1 >most
in_range "copies of one sched_stat_runtime" "$(awk '{ print $1 }' most)" 1 3

exits 1 board "eprof record -e raw_syscalls:sys_exit --filter 'ret == -2' -o - cat /no/such/file" >signed.data
same_as_perf signed
match signed '^raw_syscalls:sys_exit: NR [0-9]+ = -2$'
equal "events that pass the filter wrongly" "$(grep -vc '= -2$' signed)" 0
exits 1 board "eprof record -e raw_syscalls:sys_exit --filter 'nothing == 1' -o - true" >/dev/null 2>err
match err 'Its fields are:.* ret'

emulated_only
if board "grep -q ' $TRACEFS_POINT ' /proc/mounts"; then
	undo "mount -t $TRACEFS_TYPE none $TRACEFS_POINT"
	board "umount $TRACEFS_POINT"
fi
board 'cat /proc/mounts' >before
board 'eprof record -e sched:sched_process_exec -o - true' >private.data
same_as_perf private
match private 'filename=.*/true '
equal "the mounts" "$(board 'cat /proc/mounts')" "$(cat before)"
