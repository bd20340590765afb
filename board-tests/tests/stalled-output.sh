# One signal ends every command, and its workload, while its output takes nothing.
cc_gcc hot hot.c
board -n 'mkfifo full unread'
background 'exec sleep 100 <full'
background 'exec cat /dev/zero >full'

# All at once, since each waits three seconds for its reader.
cat >commands <<'END'
trace -o -
trace
top --stdio -d 0.1
stat -I 100
record -o -
record -o unread
trace -o unread
END
put commands
board -n 'while read -r command; do
		eprof $command sleep 61 >full 2>&1 </dev/null & echo $! >>pids
	done <commands'
# Those that wait for a FIFO's reader have not started theirs, nor has the recorder, whose first write blocks.
has_started() { [ "$(board -n 'pgrep -f "^sleep 61" | wc -l')" -ge 3 ]; }
eventually 60 has_started
board -n 'sleep 1; kill $(cat pids)'
have_ended() { ! board -n 'pgrep -f "sleep 6[1]$"' >left; }
eventually 20 have_ended
equal "the probes that are left" "$(board -n 'grep -s eprof_ /sys/kernel/tracing/kprobe_events || :')" ''

# With a standard error that works, it says what happened.
exits 1 board -n 'eprof top --stdio -d 0.1 ./hot 60000 >full & sleep 2; kill $!; wait $!' 2>log
match log 'asked to stop, and the other end takes no more'
exits 1 board -n 'eprof record -o unread true & sleep 2; kill $!; wait $!' 2>log
match log 'cannot create unread: asked to stop before it had a reader'
exits 1 board -n 'pidof hot'
