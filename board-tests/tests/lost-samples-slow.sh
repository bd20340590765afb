# A process that starts behind a blocked link has a name in every sample that arrives. The clock
# counts instructions, so the ring is always drained in time. Only eprof's queue overflows, and
# that keeps mappings.
# boards: armv7
# boot: slow
needs_stack_copies
cc_gcc hot hot.c
cc_gcc later hot.c -DHOT=started_meanwhile

# Each sample fills a copy this small, so the queue is always full after about 3 s.
# The reader begins half a second after `later`.
board -n 'mkfifo go; eprof record -a --call-graph dwarf,1024 -F 997 -o - sh -c "./hot 3500; (sleep 0.5; echo >go) & ./later 1500" |
	(read -r _ <go; cat >blocked)' 2>log
match log ' [1-9][0-9]+ lost'
get blocked
eprof report -i blocked --no-children -g none >rows
named rows later started_meanwhile 99
no_match rows '%  :[0-9]+ |%  (hot|later) +\[unknown\]| (hot|later) +\[\.\] (0x|\[unnamed\])'

# No sample of its start arrived, so the queue was full when its mapping came.
gap=$(eprof script -i blocked -F comm,time | awk '$1 == "hot" { last = $2 } $1 == "later" && !first { first = $2 }
	END { printf "%d\n", 1000 * (first - last) }')
echo "no sample for $gap ms"
in_range 'the ms without a sample around its start' "$gap" 400 3000
