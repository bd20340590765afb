# At ten times the size of a recording, every viewer takes about ten times the time and memory, and
# pictures and trees stay small. It measures the PC's build, and boots no board.
cc -O2 -o shapes "$HERE/programs/shapes.c"
cc -O2 -o measure "$ROOT/board-tests/bench/measure.c"

# Tables that double, and caches that no longer hold the work, may cost this many times as much.
MOST_FACTOR=25
# Below this, CPU time is mostly noise.
LEAST_MS=20
MOST_SVG_KIB=16384 MOST_TREES_KIB=16384

# view FILE 'COMMAND': sets status, cpu, peak and kib. Of the output it keeps only the size.
view() {
	# shellcheck disable=SC2086 # several words
	./measure 0 '' eprof $2 -i "$1" >measured 2>complaints
	cat complaints measured >&2
	status=$(($(figure measured status) >> 8 | $(figure measured status) & 127))
	cpu=$(figure measured cpu_ms) peak=$(figure measured rss_kib) kib=$(($(figure measured bytes) / 1024))
}

table 'Each viewer on a recording of size N, and of ten times that.' Shape N Command 'CPU, ms' 'Peak, KiB' \
	'Output, KiB' 'Grows no faster' 'Stays small'
./shapes >sizes
while read -r shape size; do
	./shapes "$shape" "$size" >small.data
	./shapes "$shape" $((10 * size)) >large.data
	for command in 'report -g none' 'report -g caller' 'report -g callee' 'report --format folded' \
		'report --format svg' 'report --format pprof' script 'top --stdio'; do
		view small.data "$command"
		equal "the status of $command on $shape $size" "$status" 0
		small_cpu=$cpu small_peak=$peak small_kib=$kib
		view large.data "$command"
		equal "the status of $command on ten times $shape $size" "$status" 0
		case $command in
		*none) rows_kib=$kib is_small=- ;;
		# A row whose tree is left out still gets a line that says so.
		*calle?) is_small=$(verdict "$kib <= 2 * $rows_kib + $MOST_TREES_KIB") ;;
		*svg) is_small=$(verdict "$kib <= $MOST_SVG_KIB") ;;
		*) is_small=- ;;
		esac
		row "$shape" "$size" "\`$command\`" "$small_cpu, $cpu" "$small_peak, $peak" "$small_kib, $kib" \
			"$(verdict "$cpu <= $MOST_FACTOR * ($small_cpu + $LEAST_MS) && $peak <= $MOST_FACTOR * $small_peak")" \
			"$is_small"
	done
done <sizes

table 'Past a limit.' Shape N Command 'CPU, ms' 'Peak, KiB' 'Refused, with the limit'
for shape in maps-down threads; do
	./shapes $shape 1100000 >large.data
	for command in report script 'top --stdio'; do
		view large.data "$command"
		names_limit=$(grep -c 'more than the 1048576 ' complaints || :)
		row $shape 1100000 "\`$command\`" "$cpu" "$peak" "$(verdict "$status == 1 && $names_limit == 1")"
	done
done
rm small.data large.data
