# A CPU that comes online in mid-run is sampled, also if it was there before.
# boards: armv7
needs_linux 3.11 "turning off a CPU of QEMU's virt"
emulated_only
cc_gcc first hot.c
cc_gcc second hot.c -DHOT=later
cpu=/sys/devices/system/cpu/cpu1/online
undo "echo 1 >$cpu"
# halves NAME: both programs have the same weight, within a fifth.
halves() {
	cat "$1" "$1.log"
	in_range "the second's part of both in $1" \
		"$(echo "$(share "$1" ' first$') $(share "$1" ' second$')" | awk '{ print 100 * $2 / ($1 + $2) }')" 40 60
}

# At this rate, a busy PC makes the board miss few timers.
for flags in '' --per-task '-a -e cpu-clock,cs'; do
	board -n "echo 0 >$cpu"
	# perf reads the last one, and does not name a program that starts before its CPU's events are open.
	case $flags in -a*) pause='sleep 1;' ;; *) pause='' ;; esac
	profile online "-F 49 $flags sh -c 'taskset 1 ./first 1000; echo 1 >$cpu; $pause taskset 2 ./second 1000'" --sort comm
	sed -i "/of event 'context-switches'/,\$d; /of event 'cs'/,\$d" online
	halves online
done
perf report -i - --stdio --sort comm <online.data >by-perf
match by-perf '% +second'

profile again "-F 49 -a sh -c 'taskset 2 ./first 1000; echo 0 >$cpu; echo 1 >$cpu; taskset 2 ./second 1000'" --sort comm
halves again
match again '^# Times that a CPU went offline or came online: [12]\.$'
match again.log 'CPU 1 came online'

board -n "eprof stat -a sh -c 'echo 0 >$cpu; echo 1 >$cpu; sleep 0.5'" 2>log
match log 'is not counted from then on'
