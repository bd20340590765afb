# The name is that of the code that ran, whatever happened to its file or its addresses.
emulated_only
cc_gcc first hot.c -DHOT=in_first
cc_gcc second hot.c -DHOT=in_second -DPAD

board -n 'cp first program; cp second next'
background 'exec ./program 60000'
eventually 10 board -n "grep -q program /proc/$PID/maps"
board -n 'mv next program'
profile replaced "-p $PID --duration 0.5"
named replaced program in_first
board -n "kill $PID"

# Copying over a program keeps its inode. eprof opens a file when it handles the first sample in it,
# up to 0.9 s later, so the first build must last longer than that. A CPU that the PC stalls is
# charged time but gives no samples, so the two shares are open here; names-overwritten holds them.
profile overwritten "sh -c 'cp first again; ./again 2500; cp second again; ./again 1500'"
named overwritten again in_first 5
named overwritten again in_second 5
# The first build is gone before it can be read. It may stay unnamed, but its addresses must not be
# looked up in the second, where they lie in `padding`. It runs for several ticks, since the change
# is noticed by the time of the file, which moves only once a tick.
profile hurried "sh -c 'cp first again; ./again 50; cp second again; ./again 50'"
no_match hurried padding

board -n "mkdir -p jail$BOARD_DIR && cp second jail$BOARD_DIR/first"
profile jailed "chroot jail $BOARD_DIR/first 1500"
named jailed first in_second
background "exec chroot jail $BOARD_DIR/first 60000"
eventually 10 board -n "grep -q jail /proc/$PID/maps"
profile jailed "-p $PID --duration 0.5"
named jailed first in_second
board -n "kill $PID"

cc_gcc jit jit.c
profile mapped 'unshare -pf ./jit map'
named mapped '\[JIT\] tid [0-9]+' 'compiled <again>' 100
no_match mapped stale
profile unmapped ./jit
match unmapped 'perf-[0-9]+.map: JIT code without a map'

cc_gcc kernel-pages kernel-pages.c
profile vdso './kernel-pages vdso'
match vdso '\[vdso\] +\[\.\] '
no_match vdso '\[unknown\]'
