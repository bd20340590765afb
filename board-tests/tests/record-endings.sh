# Signals and a closed link end a recording, and its workload with all that it started.
cc_gcc hot hot.c
is_running() { board -n "pidof $1" >/dev/null; }
is_gone() { ! is_running "$1"; }

for signal in INT TERM HUP; do
	background "exec eprof record -o $signal sh -c './hot 60000; :'"
	eventually 20 board -n "eprof report -i $signal 2>&1 | grep -q ' hot$'"
	board -n "kill -$signal $PID"
	eventually 10 is_gone eprof
	is_gone hot || fail "SIG$signal left the workload running"
	get $signal
	eprof report -i $signal >rows 2>log
	match rows ' hot$'
	no_match log .
done

# Ctrl-C on the PC's ssh only closes the pipe.
board -n 'eprof record -o piped ./hot 60000 2>log | sleep 1; cat log' >log
match log 'standard output was closed'
match log 'wrote [0-9]+ samples'
board -n 'eprof record -o - ./hot 60000 2>log | head -c 3000 >/dev/null; cat log' >log
match log 'the other end closed the link; [0-9]+ samples in [0-9]+ bytes'
is_gone hot || fail "a closed link left the workload running"

# What was flushed survives a kill.
background 'exec eprof record -o killed ./hot 60000'
eventually 20 board -n "eprof report -i killed 2>&1 | grep -q ' hot$'"
board -n "kill -KILL $PID"
get killed
eprof report -i killed >rows 2>log
match rows ' hot$'
equal "warnings" "$(grep -c 'cut short' log)" 1
