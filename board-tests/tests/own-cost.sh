# Deep stacks are dear to unwind. eprof then lowers a rate of its own choice, tells the cost of a named one, and
# ends soon after its command. The clock counts instructions, so the PC's load plays no part.
# boards: armv7
# boot: slow
# timeout: 240
needs_stack_copies
cc_gcc deep deep.c

for flags in '' --per-task; do
	board -n "eprof record -g $flags -o run.data ./deep" 2>log
	match log '^eprof: sampling takes [0-9.]+% of the machine, so it samples less often'
	in_range 'the samples, of 1,800 at the full rate' "$(sed -n 's/.*wrote \([0-9]*\) samples, 0 lost.*/\1/p' log)" 400 1400
	get run.data
	eprof report -i run.data --no-children -g none >rows
	match rows '^# The rate was lowered'
	share_in_range rows ' early$' 30 36
	share_in_range rows ' late$' 63 69
done

board -n "eprof record -g -F 4000 -o run.data sh -c './deep; cat /proc/uptime >ended'; cat ended /proc/uptime" >uptimes 2>log
match log '^eprof: sampling takes [0-9.]+% of the machine at this rate'
in_range 'the seconds after its command' "$(awk '{ after = $1 - after } END { print after }' uptimes)" 0 2
