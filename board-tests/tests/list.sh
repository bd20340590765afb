# list shows what opens, and says why the rest is missing.
# boards: all

board 'eprof list' >all 2>err
match all '^  context-switches OR cs +\[Software event\]$'
events=$(awk '!/Tracepoint/ { printf "%s%s", comma, $1; comma = "," }' all)
board "eprof stat -x, -e $events true" 2>counts
no_match counts 'not supported'
if ! grep -q '^  cycles ' all; then
	board 'eprof stat -x, -e cycles true' 2>counts
	match counts '^<not supported>,,cycles,'
fi

if [ "$BOARD" = e300-min ]; then
	match err 'leaving out tracepoints: .*CONFIG_FTRACE'
	exits 1 board 'eprof list tracepoint' 2>err
	match err CONFIG_FTRACE
else
	match all '^  sched:sched_switch +\[Tracepoint event\]$'
	board "eprof list 'raw_syscalls:*'" >some
	equal "the matches" "$(awk '{ print $1 }' some | xargs)" 'raw_syscalls:sys_enter raw_syscalls:sys_exit'
	exits 1 board 'eprof list no-such-event' 2>err
	match err 'no event matches'
fi
