# Time and memory grow no faster than the number of threads.
. "$ROOT/board-tests/endurance/growth.sh"
start_board slow
cc_clang crowd "$HERE/programs/crowd.c"

growth_table 'One process whose threads take turns, each under its own name.' Threads
for count in 200 1000 2000; do
	background "exec crowd $count >ready-$count"
	eventually 60 board -n "test -s ready-$count"
	growth_row 'top -a' $count take_turns
	growth_row 'top -p' $count take_turns "$PID"
	growth_row 'record -o - -p' $count take_turns "$PID"
	eprof report -i output >rows
	mostly rows ' crowd-[0-9]+ +crowd +\[\.\] take_turns$' 70
	board -n "kill $PID"
done
