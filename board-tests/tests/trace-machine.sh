# trace attaches to a process or the whole machine, never feeds on its own output, counts what it
# loses, and leaves no probe.
cc_gcc loop syscall-loop.c

probes() {
	board -n "mkdir -p t && mount -t $TRACEFS_TYPE none t && cat t${TRACEFS#"$TRACEFS_POINT"}/kprobe_events; umount t" | grep -c :eprof_ || true
}
is_tracing() { [ "$(probes)" = "$1" ]; }

# An idle board makes few calls, wherever the lines go.
for how in 'eprof trace -a sleep 2' 'eprof trace -a sleep 2 2>&1 | cat | cat'; do
	for terminal in -n -tt; do
		board $terminal "$how" >lines 2>&1 </dev/null
		match lines 'sleep/[0-9]+ exit_group\(0\)'
		in_range "the writes seen by '$how' $terminal" "$(grep -c ' write(' lines || true)" 0 5
		# The command bears eprof's name until its exec.
		grep -v " eprof/$(sed -nE 's|.* sleep/([0-9]+) exit_group.*|\1|p' lines) " lines >others
		no_match others ' eprof/'
	done
done

background 'while :; do read -r line </etc/passwd; sleep 0.3; done'
board "eprof trace -p $PID --duration 2" 2>lines
match lines "sh/$PID open(at)?\(.*\"/etc/passwd\", O_RDONLY"
# The loop may be between two calls at the end; this command is not.
board "eprof trace --duration 3 sleep 30" 2>lines
match lines "nanosleep.*<unfinished \.\.\.>$"

# Before Linux 6.0, a loss is known only from the next record in its buffer.
if linux_from 6.0; then pinned='' more=''; else pinned='taskset 1' more='sleep 1; ./loop 1'; fi
board "eprof trace -m 1 -e getppid $pinned sh -c 'kill -STOP \$PPID; ./loop 500; kill -CONT \$PPID; $more'" >/dev/null 2>lines
match lines '^--- [0-9]+ events lost ---$'
match lines '^eprof: lost [0-9]+ events'
equal "probes after an exit" "$(probes)" 0

has_kernel_return_probes || exit 0
# From Linux 7.0 on, a path takes two.
per_trace=$(printf '%s\n' 7.0 "$LINUX" | sort -CV && echo 2 || echo 1)
background 'exec eprof trace -a -o /dev/null'
eventually 20 is_tracing "$per_trace"
board "kill -9 $PID; while [ -e /proc/$PID ]; do sleep 0.1; done"
equal "probes of a killed eprof" "$(probes)" "$per_trace"
board 'eprof trace -e getppid true'
equal "probes after the next start" "$(probes)" 0

# Where no kprobe can be added, trace goes on without paths.
emulated_only
board "unshare -m sh -c 'mount -t $TRACEFS_TYPE none $TRACEFS_POINT
	touch empty; mount -o bind empty $TRACEFS/kprobe_events; eprof trace --bpf off -e chdir sh -c \"cd /; cd /\"'" 2>lines
equal "notes about paths" "$(grep -c '^eprof: showing pointers, not paths' lines)" 1
match lines ' chdir\(0x[0-9a-f]+\) = 0$'
