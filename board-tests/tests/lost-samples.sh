# What the kernel or a blocked link loses is counted, and what arrives keeps its names.
emulated_only
cc_gcc hot hot.c
cc_gcc later hot.c -DHOT=started_meanwhile
background ./hot\ 60000
board -n 'eprof record -a -m 2 -o stopped --duration 3 2>log & sleep 0.5; kill -STOP $!
sleep 0.7; ./later 60000 >/dev/null 2>&1 & sleep 0.3; kill -CONT $(pidof eprof); wait %1; cat log' >log
match log ' [1-9][0-9]+ lost'
get stopped
eprof report -i stopped >report
match report '^# Total Lost Samples: [1-9][0-9]+$'
match report '%  later +later +\[\.\] started_meanwhile$'
board -n 'kill $(pidof later)'

board -n 'eprof record -a --call-graph dwarf -F 997 -o - sh -c "sleep 2; ./later 2000" 2>log | (sleep 3; cat); cat log >&2' >blocked 2>log
match log ' [1-9][0-9]+ lost'
eprof report -i blocked --no-children -g none >report
match report '%  later +later +\[\.\] started_meanwhile$'
board -n "kill $PID"

board -n 'taskset 1 eprof top -C 0 -d 0.2 --duration 2 2>&1 >/dev/null & sleep 0.5; taskset 1 chrt -f 30 ./hot 4000; wait' >log
match log 'hot \(thread [0-9]+\) runs at real-time priority 30 and starves eprof; use -r 31'
