# doctor tells what works, its remedies work, and it leaves nothing behind.
emulated_only
state="cat $TRACEFS/?probe_events /proc/mounts; ls /tmp"
board -n "$state" >before
board -n 'eprof doctor 2>&1' >root
lacks=PMU
has_stack_copies || lacks="$lacks stacks"
linux_from 3.15 || [ "$KERNEL_ARCH" != arm ] || lacks="$lacks uprobes"
has_bpf || lacks="$lacks BPF"
equal "what root lacks" "$(sed -n 's/  *no  .*//p' root | xargs)" "$lacks"
equal "what root has" "$(grep -c ' yes$' root)" $((13 - $(echo "$lacks" | wc -w)))
no_match root '^eprof:'
board -n 'eprof doctor --config' >fragment
no_match fragment CONFIG_
board -n "$state" | cmp before - || fail "doctor left something behind"

set_on_board /proc/sys/kernel/perf_event_paranoid 2
as_user 'eprof doctor' </dev/null >user
has='sampling processes'
linux_from 4.15 || has="$has kernel names"
! has_stack_copies || has="$has stacks"
equal "what a user has" "$(sed -n 's/  *yes$//p' user | xargs)" "$has polling"
match user '^kprobes +no .*tracing needs root'
! has_bpf || match user '^BPF +no .*not permitted'
as_user 'eprof doctor --config' </dev/null >fragment
no_match fragment CONFIG_
match fragment '^# kprobes: not known: '

set_on_board /proc/sys/kernel/kptr_restrict 2
as_user 'eprof doctor' </dev/null >user
for ability in 'kernel samples' 'kernel names' 'whole machine'; do
	remedy=$(grep -A 1 "^$ability  *no" user | grep -o 'sysctl [a-z_.=0-9 ]*[0-9]')
	for setting in ${remedy#sysctl }; do
		board -n "echo ${setting#*=} >/proc/sys/$(echo "${setting%=*}" | tr . /)"
	done
	as_user 'eprof doctor' </dev/null >mended
	match mended "^$ability +yes"
done

board -n 'echo 2 >/proc/sys/kernel/kptr_restrict; eprof doctor' >root
match root 'sysctl kernel.kptr_restrict=1'

undo "mount -t $TRACEFS_TYPE $TRACEFS_TYPE $TRACEFS_POINT"
board -n "umount $TRACEFS_POINT; eprof doctor; cat /proc/mounts" >root
match root '^kprobes +yes'
no_match root "$TRACEFS_TYPE"
as_user 'eprof doctor' </dev/null >user
match user "^tracepoints +no .*mount -t $TRACEFS_TYPE none $TRACEFS_POINT"
