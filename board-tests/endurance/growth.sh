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
# and judges it against the last two rows of that command. The output is left in the file `output`.
growth_row() {
	board -n "MEASURE_COPY=output measure 0 '$3' eprof $1 ${4-} -F $GROWTH_HZ --duration $GROWTH_SECONDS 2>log" >measured
	get output
	get log
	cat log measured >&2
	equal "the status of $1" "$(figure measured status)" 0
	case $1 in top*) read_counts output ;; *) read_counts log ;; esac
	first=$(figure measured first_ms) cpu=$(figure measured cpu_ms) peak=$(figure measured rss_kib)

	is_linear=-
	echo "$2 $cpu $peak" >>"sizes $1"
	[ "$(wc -l <"sizes $1")" -lt 3 ] || is_linear=$(whether grows_linearly "sizes $1")

	# The time that eprof itself runs gives no samples with -p, nor before the first screen of top.
	case $1 in 'record -a'*) unsampled_ms=0 ;; *) unsampled_ms=$cpu ;; esac
	due=$(((GROWTH_SECONDS * 1000 - unsampled_ms) * GROWTH_HZ / 1000))
	# With -p each thread has its own timer, which is left within a period.
	case $1 in *' -p') due=$((due - $2)) ;; esac
	row "\`$1\`" "$2" "$first" "$cpu" "$peak" "$samples" "$lost" "$is_linear" \
		"$(verdict "$lost == 0 && $samples >= $due * 97 / 100")"
}

# grows_linearly FILE: of its three lines of size, CPU and memory, the second step costs no more for
# each item than the first. A quarter more, and 256 KiB, are for tables that double.
grows_linearly() {
	awk '{ size[NR] = $1; cost[NR, 0] = $2; cost[NR, 1] = $3 }
		END {
			scale = 1.25 * (size[3] - size[2]) / (size[2] - size[1])
			for (k = 0; k < 2; k++) if (cost[3, k] - cost[2, k] > scale * (cost[2, k] - cost[1, k]) + 256 * k) exit 1
		}' "$1"
}
