# In a flood of switches nothing is lost, the totals stay true, and rare long waits keep their time and callers.
# boot: slow
cc_gcc blocked blocked.c -funwind-tables -fno-ipa-sra -fno-ipa-cp
board -n 'eprof record --off-cpu ./blocked flood 21000' >truth 2>log
match log 'only some waits get a stack'
match log ' 0 lost'
get perf.data
in_range "the recording's size" "$(wc -c <perf.data)" 1 1000000
eprof report -e wall-time --format folded >stacks
time_of() { grep -E "^$1" stacks | awk '{ sum += $NF } END { print sum + 0 }'; }
in_range "the part of its life that the first thread's rows have" "$((100 * $(time_of 'blocked;') / $(sed 's/life //' truth)))" 97 103
in_range "the time of the three sleeps" "$(time_of 'blocked;.*;flood;rare_sleep;')" 880000 930000
in_range "the time without a stack" "$(time_of '.*\[unsampled\]')" 0 100000
