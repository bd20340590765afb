# Equal work has equal shares, although the kernel throttles sampling half-way.
# boards: e300 armv7
# boot: slow
cc_gcc first hot.c
cc_gcc second hot.c -DHOT=later
limit=/proc/sys/kernel/perf_event_max_sample_rate
for flags in '' --per-task -a; do
	set_on_board $limit 100000
	profile rows "-F 4000 $flags sh -c './first 1000; echo 500 >$limit; ./second 1000'" --sort comm -n
	cat rows
	in_range "the second's part of both with '$flags'" \
		"$(echo "$(share rows ' first$') $(share rows ' second$')" | awk '{ print 100 * $2 / ($1 + $2) }')" 47 53
	match rows '^# The kernel throttled sampling for (0\.[789]|1\.0) s'
done
