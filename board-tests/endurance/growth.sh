# shellcheck shell=sh
# shellcheck disable=SC2154 # read_counts sets samples and lost
# For the cases that run the same command on ever larger inputs.

GROWTH_HZ=4000 GROWTH_SECONDS=4

# growth_table TITLE INPUT
growth_table() {
	table "$1 $GROWTH_SECONDS s at \`-F $GROWTH_HZ\`." Command "$2" 'First name, ms' 'CPU, ms' 'Peak, KiB' \
		Samples Lost 'Grows no faster' 'Keeps sampling'
}

# growth_row 'COMMAND' SIZE NAME [FLAGS]: measures `eprof COMMAND FLAGS`, whose output must hold NAME,
# and judges it against the last row of that command. The output is left in the file `output`.
growth_row() {
	board -n "MEASURE_COPY=output measure 0 '$3' eprof $1 ${4-} -F $GROWTH_HZ --duration $GROWTH_SECONDS 2>log" >measured
	get output
	get log
	cat log measured >&2
	equal "the status of $1" "$(figure measured status)" 0
	case $1 in top*) read_counts output ;; *) read_counts log ;; esac
	first=$(figure measured first_ms) cpu=$(figure measured cpu_ms) peak=$(figure measured rss_kib)

	is_linear=-
	if [ -e "last $1" ]; then
		read -r last_size last_first last_cpu last_peak <"last $1"
		# A tenth more, since sorting is not quite linear.
		bound="$2 * 11 / (10 * $last_size)"
		is_linear=$(verdict "$first <= $last_first * $bound && $cpu <= $last_cpu * $bound && $peak <= $last_peak * $bound")
	fi
	echo "$2 $first $cpu $peak" >"last $1"

	# The time that eprof itself runs gives no samples with -p, nor before the first screen of top.
	sampled_ms=$((GROWTH_SECONDS * 1000 - (cpu < GROWTH_SECONDS * 500 ? cpu : GROWTH_SECONDS * 500)))
	row "\`$1\`" "$2" "$first" "$cpu" "$peak" "$samples" "$lost" "$is_linear" \
		"$(verdict "$lost == 0 && $samples >= $sampled_ms * $GROWTH_HZ / 1000 * 9 / 10")"
}
