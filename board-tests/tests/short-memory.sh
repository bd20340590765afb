# With 5 MB available, every command runs, drops and counts what does not fit, and gets nobody else killed.
# The clock counts instructions, so a busy PC does not cost the small queue its samples.
# boards: armv7
# boot: slow memory=32
# timeout: 300
cc_gcc hot hot.c
cc_gcc hold hold.c
background 'exec ./hold 5000'
bystander=$PID
eventually 20 board -n 'grep -q holding background.log'
busy='dd if=/dev/zero of=/dev/null bs=1'

board -n 'eprof top -g --stdio -d 0.5 ./hot 1500' >screens
match screens '%  hot +hot +\[\.\] hot$'
profile whole "-ag sh -c './hot 1000; $busy count=20000'" --no-children -g none
named whole hot hot
match whole '\[k\] [a-z_]+$'

# From Linux 5.0 the kernel may at any moment keep 4 of these 5 MB free, and then kills whatever needs
# the rest. So far nothing may have been killed. With a stalled reader eprof may be, and nobody else.
board -n dmesg >kernel-log
no_match kernel-log 'Out of memory|oom-kill'
for command in "trace -o - --duration 2 $busy" 'record -a --call-graph dwarf -F 999 -o - ./hot 2000'; do
	board -n "eprof $command | (sleep 2; wc -c); killall dd hot; sleep 1" >log 2>&1
done
board -n 'dmesg -c' | sed '/Killed process [0-9]* (eprof)/d' >kernel-log
no_match kernel-log 'Killed process'

# Without that reserve, nothing at all is killed. The reader stalls for the whole run.
# Setting the scale, even to what it is, takes back a reserve that stands.
needs_stack_copies
! linux_from 5.0 || board -n 'cd /proc/sys/vm && echo 0 >watermark_boost_factor && echo $(cat watermark_scale_factor) >watermark_scale_factor'
for flags in '' '-m 4096'; do
	board -n "eprof trace $flags -o - --duration 3 $busy 2>log | (sleep 3; tail -n 3); cat log" >log
	match log 'lost [0-9]+ events'
	board -n "eprof record $flags -a --call-graph dwarf -F 999 -o - ./hot 3000 2>log | (sleep 3; wc -c); cat log" >log
	match log 'wrote [1-9][0-9]* samples, [1-9][0-9]* lost'
	match log 'using buffers of [0-9]+ KiB, not [0-9]+: the board has little memory'
done

# A file in tmpfs is memory too.
board -n "eprof trace -o calls $busy; tail -n 1 calls; rm calls" >log 2>&1
match log 'stopped at a quarter of the available memory'
match log '(= 1|events lost ---)$'

board -n "kill -0 $bystander" || fail "the bystander was killed"
board -n dmesg >kernel-log
no_match kernel-log 'Out of memory|oom-kill'

for command in 'record -o /dev/null' 'stat -r 2' 'trace -o /dev/null'; do
	board -n "echo -7 >/proc/self/oom_score_adj; eprof $command sh -c 'cat /proc/\$PPID/oom_score_adj /proc/self/oom_score_adj'" >scores 2>/dev/null
	equal "oom_score_adj of $command and of its command" "$(tail -n 2 scores | xargs)" '1000 -7'
done
