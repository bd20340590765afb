# With a PMU, cycles give true shares in every view while the period varies, and counters take turns.
# boards: aarch64
# boot: slow
# timeout: 300
cc_gcc split split.c
profile rows '-g ./split 3000' --no-children -g none
match rows "^# Samples: .* of event 'cycles"
splits_60_30_10 rows
in_range "the number of distinct periods" "$(eprof script -i rows.data -F period | sort -u | wc -l)" 5 100000
eprof report -i rows.data --format folded |
	awk '{ all += $NF } /;sixty [0-9]+$/ { own += $NF } END { printf "%.2f%% sixty\n", 100 * own / all }' >summed
share_in_range summed sixty 57 63
board -n 'eprof top -d 60 ./split 3000' >top
splits_60_30_10 top

board -n 'eprof doctor; eprof test' >checks
match checks '^PMU +yes'
no_match checks 'FAIL|Skip'

board -n 'eprof list pmu' >events
pmu=$(sed -n 's|^  \([^/]*\)/inst_retired/ .*\[Kernel PMU event\]$|\1|p' events)
profile named "-e $pmu/inst_retired/u ./split 3000"
match named "^# Samples: .* of event '$pmu/inst_retired/u'"
splits_60_30_10 named
perf script -F event -i - <named.data >by-perf
match by-perf "inst_retired"

# The PMU has six counters for these. The clock counts instructions, so each run has as many.
board -n "eprof stat -x ';' -e instructions:u,inst_retired:u,$pmu/event=8,long=0/u ./split 1000" 2>alone
no_match alone 'not (supported|counted)'
match alone ";$pmu/event=8,long=0/u;[0-9]+;100\.00;"
exact=$(sed -n '1s/;.*//p' alone)
board -n "eprof stat -x ';' -e $(yes instructions:u | head -n 12 | paste -sd,) ./split 1000" 2>turns
cat alone turns
while IFS=';' read -r count _ _ _ percent _; do
	in_range "a scaled count" "$count" $((exact * 95 / 100)) $((exact * 105 / 100))
	in_range "its share of the time" "$percent" 30 70
done <turns

limit=/proc/sys/kernel/perf_event_max_sample_rate
cc_gcc first hot.c
cc_gcc second hot.c -DHOT=later
set_on_board $limit 100000
profile rows "-c 250000 sh -c './first 1000; echo 500 >$limit; ./second 1000'" --sort comm
cat rows
match rows '^# The kernel throttled sampling for '
in_range "the second's part of both" \
	"$(echo "$(share rows ' first$') $(share rows ' second$')" | awk '{ print 100 * $2 / ($1 + $2) }')" 47 53
