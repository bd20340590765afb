# shellcheck shell=sh
# Runs on the PC, in an empty folder, with $PERF and with eprof, measure and split in PATH. Prints lines
# as sampling.sh does. Only the load that it starts is sampled.

# run NAME COMMAND...: the median of three.
run() {
	name=$1
	shift
	for _ in 1 2 3; do
		echo "$name $(measure 0 '' "$@" 2>/dev/null)"
	done | sort -t= -k3,3n | sed -n 2p
}

# record SECONDS: and sets samples.
record() {
	"$PERF" record -q -N -g -e cpu-clock -F 20000 -o stacks.data -- \
		sh -c "timeout $1 split & timeout $1 dd if=/dev/zero of=/dev/null bs=1; wait" >&2 || :
	samples=$(eprof report --stats -i stacks.data | sed -n 's/^ *SAMPLE events: //p')
	[ "${samples:-0}" -gt 0 ] || die "$PERF recorded no samples: see kernel.perf_event_paranoid"
}

# The kernel may allow a lower rate, and other work may take a CPU.
record 3
record $((3200000 / samples + 1))
echo "recording samples=$samples"
run perf-pc "$PERF" report --stdio --no-children -g none -i stacks.data
run eprof-pc eprof report --no-children -g none -i stacks.data
run perf-pc-trees "$PERF" report --stdio -i stacks.data
run eprof-pc-trees eprof report -i stacks.data
run perf-pc-script "$PERF" script -i stacks.data
run eprof-pc-script eprof script -i stacks.data
shapes stacks 200000 >distinct.data
run eprof-distinct-trees eprof report -i distinct.data
run eprof-distinct-svg eprof report --format svg -i distinct.data
