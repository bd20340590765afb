# Low memory and a long delay each write a snapshot, the second with the waits. A full disk gives one message.
# boards: e300 armv7 s390x
emulated_only
cc_gcc hold hold.c
cc_gcc blocked blocked.c
available=$(board -n 'cat /proc/meminfo' | awk '/^MemAvailable/ { print $2 }')
background "exec eprof record -a --keep 256K --trigger memory:$((available - 20000))K -o ring 2>log"
recorder=$PID
board -n 'sleep 2; ! test -e ring.snapshot-1'
background "./hold $((available - 30000))"
eventually 30 board -n 'grep -q "writing ring.snapshot-1 for only [0-9]* KiB being available" log'
board -n "kill $recorder $PID"

board -n 'eprof record --off-cpu --keep 1M --trigger delay:15ms -o waits sh -c "./blocked late; until [ -e waits.snapshot-1 ]; do sleep 1; done"' 2>log
match log 'writing waits.snapshot-1 for a delay of 0\.[0-9]+ s'
get waits.snapshot-1
eprof report -i waits.snapshot-1 -e offcpu-time -g none >waits
match waits '^ +[0-9.]+% .* loop .* (late|sleep_until|main)'

board -n 'mkdir small && mount -t tmpfs -o size=128k none small'
undo 'umount small'
exits 1 board -n 'eprof record -a --keep 1M -o small/ring' 2>log
match log 'no room for 1024 KiB'
# Under a limit on file sizes, it is a write that fails.
exits 1 board -n './blocked paced 10000000 & ulimit -f 32; eprof record -ag -F 999 --keep 1M -o limited' 2>log
match log '^eprof: cannot (write to|keep a ring in) limited: '
equal "the number of complaints" "$(grep -c limited log)" 1
