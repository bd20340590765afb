# What the kernel or a blocked link loses is counted, and what arrives keeps its names.
emulated_only
cc_gcc hot hot.c
cc_gcc later hot.c -DHOT=started_meanwhile
background ./hot\ 60000
background 'exec eprof record -a -m 2 -F 3000 -o stopped 2>log'
eventually 20 board -n "eprof report -i stopped 2>&1 | grep -q ' hot$'"
board -n "kill -STOP $PID; sleep 1; ./later 60000 >/dev/null 2>&1 & sleep 0.5; kill -CONT $PID"
eventually 20 board -n "eprof report -i stopped 2>&1 | grep -q started_meanwhile"
board -n "kill $PID; while kill -0 $PID; do sleep 0.1; done 2>/dev/null; cat log" >log
match log ' [1-9][0-9]+ lost'
get stopped
eprof report -i stopped >rows
match rows '^# Total Lost Samples: [1-9][0-9]+$'
match rows '%  later +later +\[\.\] started_meanwhile$'
board -n 'kill $(pidof later)'

# Only copies of stacks fill the queue that soon.
needs_stack_copies
# Its frame fills a copy, so 3,000 samples are three times what the queue holds.
cat >tall.c <<'END'
#include "spin.h"
#include <stdlib.h>
int main(int argc, char **argv)
{
	volatile char frame[8192];
	for (unsigned i = 0; i < sizeof frame; i++)
		frame[i] = argc;
	SPIN_MS(atoi(argv[1]));
	return 0;
}
END
cc_gcc tall tall.c -I"$ROOT/board-tests/programs"
# It starts twice, since a ring overflows when the PC stalls one CPU, and then the kernel drops a mapping.
# With these flags half a ring lasts 31 ms. eprof reads /proc again after such a loss, but only once
# the link has taken the backlog, and the process may have ended by then. lost-samples-slow, where
# the PC cannot stall a CPU, allows one start and no sample without a name.
cat >overflow <<'END'
./tall 3000
./later 2500 &
sleep 0.4
(sleep 0.6; echo >go) &
./later 2500
wait
END
put overflow
board -n 'mkfifo go; eprof record -a --call-graph dwarf -F 997 -o - sh overflow 2>log | (read -r _ <go; cat); cat log >&2' >blocked 2>log
match log ' [1-9][0-9]+ lost'
eprof report -i blocked --no-children -g none >rows
match rows '%  later +later +\[\.\] started_meanwhile$'
board -n 'kill $(pidof hot)'

# eprof can name only a thread that still runs when it looks. Starved, it gets a twentieth of the CPU,
# so the thread runs until it has been named, for half a minute at most.
cat >starve <<'END'
taskset 1 chrt -f 30 ./hot 30000 &
while kill -0 $! && ! grep -q starves said; do sleep 0.5; done
kill $!
END
put starve
# Where the script has a CPU of its own it needs no priority, with which eprof might find it running and name it.
board -n 'taskset 1 eprof top -C 0 -d 0.2 2>said >screens & until test -s screens; do sleep 0.1; done
	if grep -q ^cpu1 /proc/stat; then sh starve; else chrt -f 40 sh starve; fi; kill $!; wait; cat said' >log
match log 'hot \(thread [0-9]+\) runs at real-time priority 30 and starves eprof; use -r 31'
