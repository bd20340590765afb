# Where a recording goes, and what eprof says when it cannot go there.
emulated_only
cc_gcc hot hot.c
board -n 'echo earlier >perf.data; eprof record ./hot 50 && stat -c %a perf.data && cat perf.data.old' >kept
equal "the mode, and the old file" "$(xargs <kept)" '600 earlier'
exits 127 board -n 'eprof record ./missing' 2>log
match log 'cannot run ./missing: not found'
equal "the old file, after a command that is missing" "$(board -n 'cat perf.data.old')" earlier
exits 7 board -n 'eprof record --sync sh -c "exit 7"'

profile stream 'echo said by the workload'
match stream.log '^said by the workload$'
equal "the stream's first bytes" "$(head -c 8 stream.data | tr -d '2ELIFRP')" ''
exits 2 board -n -tt 'eprof record -o - true' >log
match log 'standard output is a terminal'

board -n 'mkdir small readonly && mount -t tmpfs -o size=16k small small && mount -t tmpfs -o ro readonly readonly'
undo "umount $BOARD_DIR/small $BOARD_DIR/readonly"
exits 1 board -n 'cd readonly; eprof record touch ../ran' 2>log
match log 'Read-only file system'
match log '-o /tmp/.*-o -'
board -n 'test ! -e ran'

exits 1 board -n 'eprof record -F 4000 -o small/full ./hot 20000' 2>log
get small/full
match log "No space left on device; $(samples_in full) samples in 16384 bytes"
exits 1 board -n 'pidof hot'

board -n 'eprof record -v -F 4000 --max-size 20K ./hot 20000 && eprof record -v -o other true' 2>log
match log 'stopped at --max-size'
match log 'other is in memory, so it ends at [0-9]+ KiB'
get perf.data
in_range "the size" "$(wc -c <perf.data)" 19000 20480
eprof report >rows 2>log
named rows hot hot
no_match log .

port=$(free_port)
eprof report -i "tcp://:$port" >by-tcp 2>log &
eventually 10 grep -q "waiting for a stream on tcp://127.0.0.1:$port" log
reach_pc "$port"
board -n "eprof record -o tcp://127.0.0.1:$port ./hot"
wait $!
named by-tcp hot hot
