# shellcheck shell=sh
# Runs on the board, before each part. A part prints one line for each measurement: a name, then what `measure` says.

# run NAME SECONDS PATTERN COMMAND...
run() {
	name=$1
	shift
	result=$(measure "$@" 2>log)
	counts=$(sed -n -e 's/.*wrote \([0-9]*\) samples, \([0-9]*\) lost.*/samples=\1 lost=\2/p' \
		-e 's/.*samples \([0-9]*\)  lost \([0-9]*\)$/samples=\1 lost=\2/p' log ${MEASURE_COPY:+"$MEASURE_COPY"} | tail -n 1)
	echo "$name $result $counts"
}
