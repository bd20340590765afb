# One signal ends every command, and its workload, while its output takes nothing.
cc_gcc hot hot.c
board -n 'mkfifo full unread'
background 'exec sleep 100 <full'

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
echo 'echo >>started; while sleep 0.5; do :; done' >busy
put busy
put commands
board -n 'while read -r command; do
		eprof $command sh busy >full 2>&1 </dev/null & echo $! >>pids
	done <commands'
# The two that wait for a FIFO's reader never start theirs.
eventually 60 board -n '[ "$(cat started | wc -l)" = 5 ]' 2>/dev/null
background 'exec cat /dev/zero >full'
board -n 'sleep 3; kill $(cat pids)'
have_ended() { ! board -n 'pgrep -f "sh bus[y]$"' >left; }
eventually 20 have_ended
equal "the probes that are left" "$(board -n "grep -s eprof_ $TRACEFS/kprobe_events || :")" ''

# With a standard error that works, it says what happened.
exits 1 board -n 'eprof top --stdio -d 0.1 ./hot 60000 >full & sleep 2; kill $!; wait $!' 2>log
match log 'asked to stop, and the other end takes no more'
exits 1 board -n 'eprof record -o unread true & sleep 2; kill $!; wait $!' 2>log
match log 'cannot create unread: asked to stop before it had a reader'
exits 1 board -n 'pidof hot'
