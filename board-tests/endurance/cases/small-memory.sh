# top and record work in the smallest memory that the board boots in, and in 32 MiB.
boots_in() { timeout --foreground -k 1 30 "$HERE/boots" "$BOARD" "$1" >&2; }

too_small=8 smallest=32
until boots_in $smallest; do
	too_small=$smallest smallest=$((smallest + 16))
	[ $smallest -le 96 ] || fail "the board does not boot in $too_small MiB"
done
# A boot that hangs is slow to give up on, and on e300 every smaller size fails.
boots_in $((smallest - 1)) || too_small=$((smallest - 1))
while [ $((smallest - too_small)) -gt 1 ]; do
	middle=$(((smallest + too_small) / 2))
	if boots_in $middle; then smallest=$middle; else too_small=$middle; fi
done

has_names() { grep -qE ' split +split +\[\.\] sixty$' "$1" && grep -qE '\[k\] vfs_(read|write)$' "$1"; }

# memory_row MIB 'COMMAND': a fresh boot for each, since a kill may take the rig's own processes.
memory_row() {
	start_board slow "memory=$1"
	cc_clang split split.c
	background split
	background 'dd if=/dev/zero of=/dev/null bs=1'
	available=$(number 'the available memory' "$(board -n 'cat /proc/meminfo' | awk '$1 == "MemAvailable:" { print $2 }')")
	# The output goes to the PC, since a file on the board would be memory too.
	board -n "MEASURE_COPY=/proc/self/fd/3 measure 0 '' eprof $2 --duration 3 3>&1 >&2" >output 2>measured || :
	cat measured >&2
	kills=$(grep -c 'Out of memory\|Kernel panic' "$RIG/console") || :
	if [ "$kills" -gt 0 ] || [ "$(figure measured status)" != 0 ]; then
		grep -a 'Out of memory\|Kernel panic' "$RIG/console" >&2 || :
		row "$1" "$available" "\`$2\`" - - - "$kills" no no
		return
	fi
	case $2 in
	top*) read_counts output && cp output rows ;;
	*) read_counts measured && eprof report -i output --no-children -g none >rows ;;
	esac
	named=$(whether has_names rows)
	row "$1" "$available" "\`$2\`" "$(figure measured rss_kib)" "$samples" "$lost" "$kills" "$named" \
		"$(whether test "$named $lost" = 'yes 0')"
}

table "The board boots in $smallest MiB, and not in $too_small. 3 s of \`split\` and \`dd bs=1\`, at the default rates." \
	MiB 'Available, KiB' Command 'Peak, KiB' Samples Lost Killed Names Met
for size in $smallest $([ $smallest -ge 32 ] || echo 32); do
	for command in 'top -E 50' 'top -g -E 50' 'record -a -o -' 'record -ag -o -'; do memory_row "$size" "$command"; done
done
