# Threads that were running, threads that come later, single threads, odd names, and priority.
cc_gcc threads threads.c
background ./threads
eventually 10 board -n "grep -q early /proc/$PID/task/*/comm"
profile process "-p $PID sh -c 'kill -USR1 $PID; sleep 1'"
mostly process '%  early +threads +\[\.\] in_early$' 20
mostly process '%  late +threads +\[\.\] in_late$' 20

late=$(board -n "grep -l late /proc/$PID/task/*/comm" | cut -d/ -f5)
profile thread "-t $late --duration 0.5" --sort pid,tid
mostly thread " $PID:threads +$late:late$" 100
profile user "-p $PID -e cpu-clock:u,task-clock:k -c 2000000 --duration 0.5"
sed '/task-clock:k/q' user >first
match first "event 'cpu-clock:u'"
no_match first '\[k\]'
board -n "(sleep 1; kill $PID) & eprof top -p $PID" >top
match top 'The target has exited'

cc_gcc hot hot.c
odd=$(printf 'a) (\377 b')
put hot "$odd"
background "exec './$odd' 60000"
eventually 10 board -n "grep -q 'a) ' /proc/$PID/comm"
profile earlier "-a --duration 0.5"
match earlier '%  a\) \(\\xff b +a\) \(\\xff b +\[\.\] hot$'
board -n "kill $PID"
profile started "'./$odd'" --comms "$odd"
named started 'a\) \(\\xff b' hot

policy="cut -d' ' -f40,41"
board -n "eprof record -r 7 -o /dev/null sh -c 'cat /proc/\$PPID/stat /proc/self/stat' | $policy
eprof record -o /dev/null sh -c 'cat /proc/\$PPID/stat' | $policy" >policies
equal "priority and policy of eprof -r 7, its workload, and plain eprof" "$(xargs <policies)" '7 1 0 0 0 0'

exits 1 board -n 'eprof record -e cycles true' 2>log
match log 'cannot open cycles: .*PMU'
board -n 'eprof record -vv true' 2>log
match log 'perf_event_open cycles:ppp: .*precise_ip 3.*(No such file|[Nn]ot supported)'
match log 'perf_event_open cpu-clock: .*descriptor'
