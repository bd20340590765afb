# On a kernel that can only sample, top, record and stat run, and all else names the missing option.
# boards: e300-min
emulated_only
board -n 'eprof doctor' >table
equal "what works" "$(sed -n 's/  *yes$//p' table | xargs)" 'sampling processes kernel samples whole machine stacks polling'

# The full kernel's other options serve the tests, or only speed.
grep '^CONFIG' "$ROOT/board-tests/kernel/full.config" | grep -vE 'MODULE_UNLOAD|DEBUG_FS|BPF_JIT' | sort >full
board -n 'eprof doctor --config' | sort | diff full - || fail "root's fragment is not the full kernel's"
as_user 'eprof doctor --config' </dev/null | sort | diff full - || fail "a user's fragment is not the full kernel's"

board -n 'eprof stat -x , -e faults true 2>&1' >counts
match counts '^[1-9][0-9]*,,faults,'

cc_gcc hot hot.c
while read -r option command; do
	exits 1 board -n "eprof $command 2>&1" >refusal
	match refusal "CONFIG_$option"
done <<END
FTRACE trace true
FTRACE record -e sched:sched_switch true
FTRACE stat -e sched:sched_switch true
FTRACE top -e sched:sched_switch true
FTRACE probe --list
FTRACE probe -x hot main
(FTRACE|KPROBE_EVENTS) probe vfs_write
END

board -n 'eprof test' >results
equal "the tests that pass" "$(sed -n 's/:.* : Ok$//p' results | xargs)" '1.1 2.2 3.1 4.1 5.1 7.5'
equal "skips for a missing option" "$(grep -c ' : Skip (.*CONFIG_' results)" 9
match results '^2.1: .*CONFIG_KALLSYMS'
match results '^6.1: .*CONFIG_FTRACE'
match results '^7.1: .*CONFIG_BPF_SYSCALL'
as_user 'eprof test' </dev/null >user
cmp results user || fail "a user's results differ from root's"
