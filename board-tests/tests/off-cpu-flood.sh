# In a flood of switches nothing is lost, the totals stay true, and rare long waits keep their time and callers.
# boot: slow
# timeout: 300
cc_gcc blocked blocked.c -funwind-tables -fno-ipa-sra -fno-ipa-cp
time_of() { grep -E "^$1" stacks | awk '{ sum += $NF } END { print sum + 0 }'; }

# flood ROUNDS ERROR: the error is that of the three sleeps together, in microseconds.
flood() {
	board -n "eprof record --off-cpu ./blocked flood $1" >truth 2>log
	match log 'only some waits get a stack'
	match log ' 0 lost'
	get perf.data
	in_range "the recording's size" "$(wc -c <perf.data)" 1 1000000
	eprof report -e wall-time --format folded >stacks 2>remarks
	life=$(sed -n 's/^life //p' truth)
	in_range "the part of its life that the first thread's rows have" "$((100 * $(time_of 'blocked;') / life))" 97 103
	in_range "the error of the sleeps" "$(($(time_of 'blocked;.*;flood;rare_sleep;') - $(sed -n 's/^rare_sleep //p' truth)))" "-$2" "$2"
	in_range "the part of both lives without a stack" "$((50 * $(time_of '.*\[unsampled\]') / life))" 0 10
}

flood 2400 20000
no_match remarks estimated

# Each sleep begins in a gap between windows, which puts its start up to 30 ms off.
flood 90000 90000
match log 'watched a tenth of the time'
match remarks 'estimated from a tenth'
