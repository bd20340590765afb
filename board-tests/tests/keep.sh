# The flight recorder keeps the newest part in a fixed room, with the names of a process that started long before.
# timeout: 300
cc_gcc split split.c
cc_gcc culprit culprit.c
stacks=-g
has_stack_copies || stacks=
background ./split
split=$PID
background "exec eprof record -a $stacks -F \$((199 / \$(nproc))) --keep 64K --sync -o ring 2>log"
recorder=$PID
# The chunk behind the label has a position once the ring has gone round.
eventually 100 board -n 'od -An -tx1 -j 4104 -N 8 ring | grep -q "[1-9a-f]"'
equal "the recorder's oom_score_adj" "$(board -n "cat /proc/$recorder/oom_score_adj")" "$(board -n 'cat /proc/self/oom_score_adj')"
board -n "cat /proc/$recorder/status" >status
match status '^Name:.eprof$'
match status '^VmLck:[^1-9]*[1-9]'

board -n "kill -USR2 $recorder"
eventually 20 board -n 'test -e ring.snapshot-1'
board -n "kill $split"
board -n "echo 'before the culprit' >/dev/kmsg"
background ./culprit
moment=$(board -n "sleep 1; date -u '+%Y-%m-%d %H:%M' >date; sleep 1; cut -d' ' -f1 /proc/uptime")
eventually 30 board -n "sleep 1; eprof script -i ring -F time --time $moment, 2>/dev/null | grep -q ."
board -n "kill -KILL $recorder $PID; echo 'after the culprit' >/dev/kmsg; dmesg >dmesg"
for file in ring ring.snapshot-1 date dmesg; do get $file; done
in_range "the ring's size" "$(wc -c <ring)" 50000 65536

eprof report -i ring.snapshot-1 --no-children -g none --comms split >snapshot 2>warnings
no_match warnings .
named snapshot split '(sixty|thirty|ten)' 95
eprof report -i ring --last 1s --no-children -g none >last 2>warnings
match warnings 'ring was not closed'
no_match warnings damaged
named last culprit wait_for_ready
no_match last ' split '
board -n 'eprof report -i ring --last 1s --no-children -g none' | diff - last
if [ -n "$stacks" ]; then
	eprof report -i ring --format folded >stacks
	match stacks '^culprit;.*;main;poll_the_device;wait_for_ready [0-9]+$'
fi

# By the kernel's log, the culprit's samples lie between its two marks.
match last "^# In the kernel's log: from "
eprof script -i ring -F comm,tod,klog >timed
logged() { sed -n "s/.*\[ *\([0-9.]*\)\]$1/\1/p"; }
if grep -q '\] before the culprit' dmesg; then
	for time in $(grep '^ *culprit' timed | logged ' $' | sed -n '1p;$p'); do
		in_range "a sample's time" "$time" "$(logged ' before the culprit' <dmesg)" "$(logged ' after the culprit' <dmesg)"
	done
fi
match timed "^ *culprit $(cat date):[0-9.]{9} \[ *[0-9]+\.[0-9]{6}\] $"

# perf reads what convert writes, and finds the samples in the same files.
eprof convert -i ring -o plain.data
eprof report -i plain.data -n --no-children -g none --sort comm,dso --dsos culprit >ours 2>warnings
no_match warnings .
perf report -i - -n --stdio --no-children -g none --sort comm,dso <plain.data >by-perf 2>/dev/null
match by-perf "% +$(awk '$3 == "culprit" { print $2 }' ours) +culprit +culprit *$"

# A new start keeps the evidence. A ring that is given a time shows little more than that.
board -n 'eprof record -a --no-symbols --keep 2s -o ring --duration 6'
get ring.old
cmp ring ring.old
board -n 'eprof report -i ring --header' >closed 2>warnings
no_match warnings .
in_range "the time that is kept" "$(sed -n 's/^# duration : \(.*\) s$/\1/p' closed)" 2 4
