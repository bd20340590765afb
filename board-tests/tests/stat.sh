# stat counts exactly, in perf's layout, for a command, a process and the machine.
cc_gcc loop syscall-loop.c

exits 3 board "eprof stat sh -c 'echo hello; exit 3'" >out 2>table
equal "the command's output" "$(cat out)" hello
match table "^ Performance counter stats for 'sh -c echo hello; exit 3':"
match table '^ +[0-9]+\.[0-9]{2} msec task-clock +# +[01]\.[0-9]{3} CPUs utilized$'
match table '^ +[1-9][0-9]+ +page-faults +# +[0-9.]+ K?/sec$'
match table '^ +(<not supported>|<not counted>|[0-9]+) +cycles'
match table '^ +[0-9]\.[0-9]{9} seconds user$'

board "eprof stat -x, -e syscalls:sys_enter_getppid,cs ./loop 1234" 2>columns
match columns '^1234,,syscalls:sys_enter_getppid,[0-9]+,100\.00,,$'
match columns '^[0-9]+,,cs,'
board "eprof stat -x, -e syscalls:sys_enter_write --filter 'count == 7' dd if=/dev/zero of=/dev/null bs=7 count=55" 2>columns
match columns '^55,,syscalls:sys_enter_write,'
board "eprof stat -r 3 -x, -e syscalls:sys_enter_getppid ./loop 50" >out 2>columns
equal "the number of runs" "$(wc -l <out)" 3
match columns '^50,,syscalls:sys_enter_getppid,0\.00%,'

board "eprof stat -a -I 300 -x, -e cpu-clock sleep 1" 2>intervals
in_range "the number of intervals" "$(wc -l <intervals)" 2 20
in_range "CPUs in the first interval" "$(awk -F, -v n="$(board nproc)" '{ print $7 / n; exit }' intervals)" 0.7 1.3

background "until [ -e go ]; do sleep 0.1; done; exec ./loop 77"
board "eprof stat -I 100 -x, -e syscalls:sys_enter_getppid -p $PID 2>&1 | tee attached | { read -r _; touch go; cat; }" >attached
equal "calls of the process" "$(awk -F, '{ sum += $2 } END { print sum }' attached)" 77

set_on_board /proc/sys/kernel/perf_event_paranoid 2
as_user 'eprof stat -e faults true' 2>table
match table ' faults:u'
exits 1 as_user 'eprof stat -a true' 2>err
match err perf_event_paranoid
exits 2 board 'eprof stat -r 2' 2>err
exits 127 board 'eprof stat no-such-program' 2>err
