# top wakes only to draw and to drain, and a steady screen costs a serial line little.
start_board slow
cc_clang refreshes "$HERE/programs/refreshes.c"
cc_clang split split.c
SKIPPED=4 COUNT=6
# One to draw, and one of each thread for each of the four drains in 2 s. A tenth is for a stray one.
MOST_WAKES=10

# refresh_row TITLE PATTERN
refresh_row() {
	board -n "TERM=vt100 refreshes $SKIPPED $COUNT eprof top 2>drawn" >measured
	get drawn
	match drawn '\[2J'
	match drawn "$2"
	wakes=$(figure measured voluntary) forced=$(figure measured forced)
	bytes=$(figure measured bytes) most=$(figure measured most_bytes)
	row "$1" "$(per_refresh "$wakes")" "$(per_refresh "$forced")" $((bytes / COUNT)) "$most" \
		"$(verdict "$wakes <= $MOST_WAKES * $COUNT")" "$(verdict "$most < 1000")"
}
per_refresh() { echo "$(($1 / COUNT)).$(($1 * 10 / COUNT % 10))"; }

table "\`top\` at its defaults on an 80x24 terminal: each of $COUNT refreshes, with all threads summed." \
	Load Wake-ups Preemptions 'Bytes, mean' 'Bytes, most' "At most $MOST_WAKES wake-ups" 'Under 1 KB'
refresh_row None 'samples [0-9]+'
background split
refresh_row "\`split\`" sixty
background 'dd if=/dev/zero of=/dev/null bs=1'
refresh_row "\`split\` and \`dd bs=1\`" vfs_
