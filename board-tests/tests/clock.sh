# Any date, and a date that is set in mid-run, change nothing but the date in the header.
emulated_only
cc_gcc hot hot.c
cc_gcc other hot.c -DHOT=of_another_build -DPAD
# The kernel refuses a date that lies before its boot, and a board without a clock boots at 0.
undo "date -s @$(($(board -n 'date +%s') + 86400)) >/dev/null && test \$(date +%Y) -lt 2038"

# Before Linux 5.1 a 32-bit board cannot have a date after 2038.
if linux_from 5.1; then late=2040; else late=2030; fi
for year in 1970 $late; do
	board -n "date -s '$year-01-01 12:00:00'" >/dev/null
	profile "in-$year" '-ag ./hot' --header --no-children -g none
	match "in-$year" "^# started : $year-01-01 12:0"
	named "in-$year" hot hot
	board -n 'eprof top --stdio -d 0.3 ./hot 1000' >screens
	match screens '%  hot +hot +\[\.\] hot$'
	board -n "eprof trace -e 'open*' cat /dev/null; cat $TRACEFS/kprobe_events >probes" 2>calls
	match calls 'open(at)?\(.*"/dev/null"'
	equal "the probes that are left" "$(board -n 'cat probes')" ''
done

# eprof is stopped while a program runs and is overwritten, so only the file's time can tell that.
for date in $late-01-02 1999-01-01 $((late + 1))-01-01; do
	profile jump "sh -c 'cp hot app; ./hot 50; sleep 1; kill -STOP \$PPID; ./app; cp other app; date -s $date >/dev/null; ./other; kill -CONT \$PPID'"
	no_match jump ' app +\[\.\] [a-z]'
	match jump '/app: deleted or replaced'
	named jump other of_another_build
done
