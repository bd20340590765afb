# A polled program sees no difference, nothing stays stopped, and what cannot be polled says why.
# boards: any
cc_gcc undisturbed undisturbed.c -pthread
board -n 'eprof record -e poll -F 100 -g -o run.data ./undisturbed 18' >checks 2>log
stops=$(board -n 'eprof report -i run.data' | sed -n 's/^# Threads were stopped \([0-9]*\) .*/\1/p')
echo "$stops stops"
in_range "the stops" "$stops" 200 5000
match checks '^done$'
case $KERNEL_ARCH/$(linux_from 5.15 || echo old) in
arm64/* | riscv/* | arm/old)
	# These kernels do not show what a restart needs.
	no_match checks '^wrong: ([^Ea]|a [^s]|a s[^h])'
	! grep -q ^wrong checks || match log 'a stop cut short a system call'
	;;
*) no_match checks '^wrong' ;;
esac
exits 7 board -n 'eprof record -e poll -o run.data sh -c "i=0; while [ \$i -lt 9000 ]; do i=\$((i + 1)); done; exit 7"'

cc_gcc split split.c
background ./split
state() { board -n "sed -n 's/^State:.\(.\).*/\1/p; s/^TracerPid:.//p' /proc/$PID/status" | xargs; }
board -n "for turn in 1 2 3 4 5 6 7 8 9 10; do
	eprof record -e poll -F 100 -g -p $PID -o run.data & sleep 0.3\$turn; kill -9 \$!; wait
done" 2>/dev/null
equal "the state after kill -9" "$(state)" 'R 0'
board -n "eprof record -e poll -F 100 -p $PID -o run.data --duration 3 & sleep 1; kill -STOP $PID; sleep 1; kill -CONT $PID; sleep 0.3; kill -STOP $PID; wait"
equal "the state after SIGSTOP" "$(state)" 'T 0'
board -n "kill -CONT $PID"
case $BOARD in
*-bare)
	exits 1 board -n "eprof top -p $PID 2>&1" >refusal
	match refusal 'CONFIG_PERF_EVENTS'
	match refusal 'add `-e poll`'
	;;
esac
exits 1 as_user "eprof top -e poll -p $PID 2>&1" </dev/null >refusal
match refusal "cannot stop process $PID: it is another user's"
board -n "kill $PID"

cat >special.c <<'END'
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <stdio.h>
#include <unistd.h>
#include "spin.h"
int main(int argc, char **argv) {
	if (argc > 1) {
		syscall(SYS_sched_setscheduler, 0, SCHED_FIFO, &(int){ 5 });
		for (int turn = 0; turn < 30; turn++) { SPIN_MS(40); usleep(10000); }
	} else if (fork() || (ptrace(PTRACE_TRACEME, 0, 0, 0), printf("%d\n", getpid()), fflush(stdout), 1)) {
		sleep(60);
	}
}
END
cc_gcc special special.c -I"$ROOT/board-tests/programs"
background './special >traced'
eventually 10 board -n 'test -s traced'
exits 1 board -n 'eprof top -e poll -p $(cat traced) 2>&1' >refusal
match refusal "special \(thread $PID\) is tracing it"
profile realtime '-e poll ./special realtime'
match realtime.log 'has real-time threads, which are not stopped'
mostly realtime '\[user space\]$|\[kernel\]$' 90
profile above '-e poll -r 6 ./special realtime'
mostly above '\[\.\] main$' 50

if board -n 'test -e /proc/sys/kernel/yama/ptrace_scope'; then
	set_on_board /proc/sys/kernel/yama/ptrace_scope 1
	exits 1 as_user 'sleep 5 & eprof top -e poll -p $! 2>&1; exit $?' </dev/null >refusal
	match refusal 'kernel.yama.ptrace_scope is 1'
fi
