# Polling a whole board stops nothing, and accounts for threads, short processes, interrupts and idle time.
# boards: e300-bare armv7-bare mips-bare armv7
flags='-e poll' CPUS=$(board -n 'grep -c ^cpu[0-9] /proc/stat')
if [ "$BOARD" != armv7 ]; then
	flags=''
	exits 1 board -n 'eprof doctor' >table
	match table '^sampling +no '
	match table '^polling +yes'
	match table 'each sample stops'
	exits 1 board -n 'eprof stat true 2>&1' >refusal
	match refusal CONFIG_PERF_EVENTS
fi
cc_gcc split split.c
background ./split
profile busy "$flags -a --duration 4" --sort comm,sym
sed '/poll.interrupts/,$d' busy >cpu
match cpu "^# For the functions of the busiest program: eprof top -e poll -p $PID\$"
share_in_range cpu ' split +\[\.\] \[user space\]$' $((80 / CPUS)) $((100 / CPUS + 1))
in_range "the weights, in percent of the elapsed time" \
	$(($(sed -n 's/^# Event count (approx.): //p' cpu) / 40000000 / CPUS)) 90 110
match busy '\[interrupts\] +\[k\] \[irq [^]]+\]$'
match busy '\[interrupts\] +\[k\] \[softirq [A-Z_]+\]$'

board -n "eprof top $flags --stdio --duration 3" >screens
match screens 'split .*\[user space\]'
match screens '^Polled from /proc'
# In eight seconds, chance moves a share by three points. An emulator's time in the kernel varies more, and is left out.
sixty_of() { awk -v sixty="$(share "$1" 'sixty$')" -v thirty="$(share "$1" 'thirty$')" -v ten="$(share "$1" ' ten$')" 'BEGIN { print 100 * sixty / (sixty + thirty + ten) }'; }
eprof top --ssh-command board-ssh --ssh "$BOARD_HOST" -e poll -p "$PID" --stdio -d 60 --duration 8 >screens
in_range "sixty's part on the last screen" "$(sixty_of screens)" 45 75
board -n "eprof record -e poll -g -p $PID --keep 1M -o flight.ring --duration 8 2>&1"
get flight.ring
eprof report -i flight.ring --no-children -g none >kept
in_range "sixty's part in the ring" "$(sixty_of kept)" 45 75
board -n "kill $PID"

profile idle "$flags -a --duration 2" --sort sym
sed '/poll.interrupts/,$d' idle >cpu
share_in_range cpu '\[idle\]$' 80 100

# The same script, by the machine's accounts and as a command.
for target in -a ''; do
	profile short "$flags $target sh -c 'for turn in \$(seq 300); do ./split 3; done'" --sort sym
	sed '/poll.interrupts/,$d' short >cpu
	in_range "the short processes' part of the busy time" "$(awk -v short="$(total_share cpu 'short-lived processes')" \
		-v idle="$(total_share cpu '\[idle\]')" 'BEGIN { print 100 * short / (100 - idle) }')" 55 100
done
