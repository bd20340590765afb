# shellcheck shell=sh
# shellcheck disable=SC2016 # the board's shell expands these
# Ends QEMU at a random moment while eprof writes to a disk, boots again, and looks for the culprit in what
# the service has kept as the last boot's ring. The rings lie on the bare disk and in a file on ext4, in turn.
emulated_only
. "$ROOT/board-tests/machine.sh"
prepare_board "$BOARD"
truncate -s 8M raw.img
truncate -s 32M ext4.img
/sbin/mke2fs -q -t ext4 -O ^metadata_csum ext4.img
"$ROOT/scripts/cc" "$BOARD" gcc -O2 -o culprit "$ROOT/board-tests/programs/culprit.c"

# start RING: boots, and starts the recorder as a service would.
start() {
	boot disk="$PWD/raw.img" disk="$PWD/ext4.img"
	open_folder cuts
	board -n 'mkdir /data && mount -t ext4 "$(ls /dev/vd? | while read -r disk; do
		[ "$(cat "/sys/block/${disk#/dev/}/size")" -eq 65536 ] && echo "$disk" || ln -s "$disk" /dev/raw; done)" /data'
	background "exec eprof record -ag --keep 64K --sync -o $1"
	# It has read the kernel's names, which takes an emulated board several seconds.
	eventually 60 board -n "mark=\$(cut -d' ' -f1 /proc/uptime); sleep 2
		eprof script -i $1 -F time --time \$mark, 2>/dev/null | grep -q ."
}

# cut_power COUNT
cut_power() {
	for round in $(seq "$1"); do
		if [ $((round % 4)) -lt 2 ]; then ring=/dev/raw; else ring=/data/ring; fi
		[ "$ring" = "${last_ring-}" ] || start $ring
		last_ring=$ring
		put culprit "culprit-$round"
		board -n "./culprit-$round" >spun 2>/dev/null &
		eventually 30 grep -q spinning spun
		sleep "$(od -An -N2 -tu2 /dev/urandom | awk '{ print 2 + 3 * $1 / 65536 }')"
		halt
		wait $! || :
		start $ring
		eventually 30 board -n "eprof report -i $ring --stats >/dev/null 2>&1 && eprof script -i $ring.old -F comm,time,ip,sym" >samples
		board -n "eprof report -i $ring.old --last 1s --no-children -g none" >last
		match last "culprit-$round +culprit-$round +\[\.\] wait_for_ready$"
		no_match last "culprit-$((round - 1)) "
		missing=$(awk -v cut="$(awk 'NF == 3 { time = $3 } END { print time }' spun)" \
			'/^culprit/ { time = $2 + 0 } END { print cut - time }' samples)
		echo "cut $round on $ring: the last $missing s are missing"
		in_range "the time that is missing before cut $round" "$missing" -1 2
	done
}
