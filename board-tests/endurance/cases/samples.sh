# Memory stays flat through ten million samples.
. "$ROOT/board-tests/endurance/flatness.sh"
start_board slow
cc_clang faults "$HERE/programs/faults.c"

flatness_table 'Anonymous memory after 1, 5 and 10 million samples.'
start_profiler top 'top -a -e page-faults -c 1'
start_profiler record 'record -a -e page-faults -c 1 -o -'
board -n 'sleep 2 && faults 1000000'
note_memory early top record
board -n 'faults 4000000'
note_memory middle top record
board -n 'faults 5000000'
note_memory late top record
flatness_rows 10000000 top record
