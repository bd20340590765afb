# After a power cut, the last boot's ring names the culprit. keep-power-cuts does the same twenty times.
# boards: mipsel
# timeout: 300
. "$ROOT/board-tests/power-cuts.sh"
cut_power 2

# A torn label costs no more than its ring's place in the order.
board -n 'printf X | dd of=/dev/raw bs=1 seek=100 conv=notrunc 2>/dev/null; eprof report -i /dev/raw.old --stats' 2>log
match log 'has lost its label'
board -n 'eprof record -a --keep 64K -o /dev/raw --duration 1'
exits 1 board -n 'eprof record -a --keep 64K -o /dev/pmem7' 2>log
match log 'there is no device'

# A device that holds a file system is refused, mounted or not.
disk=$(board -n 'cat /proc/mounts' | awk '$2 == "/data" { print $1 }')
exits 1 board -n "eprof record -a --keep 1M -o $disk" 2>log
match log 'it is mounted'
exits 1 board -n "kill $PID; sleep 2; umount /data && eprof record -a --keep 1M -o $disk" 2>log
match log 'something other than a ring'
board -n "mount -t ext4 $disk /data && eprof report -i /data/ring --stats"
