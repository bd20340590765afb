# `probe --del X --add Y` does both, or neither.
. "$ROOT/board-tests/probe-lib.sh"
emulated_only
board -n "eprof probe --add old=vfs_read --add other=vfs_write && eprof probe --list" >listed
match listed 'probe:old '

# Only the kernel knows that the code which handles probes cannot have one.
refused 'No probe was removed' --del old --add new=get_kprobe
refused 'exists already' --del old --add other=vfs_read
refused 'no probe matches absent' --del old --del absent --add new=vfs_read
background 'exec eprof stat -e probe:other -a'
eventually 20 board -n "ls -l /proc/$PID/fd | grep -q perf_event"
exits 1 board -n 'eprof probe --del old --del other --add new=vfs_read' 2>log
match log 'stop what is recording it first'
board -n "kill $PID; while kill -0 $PID; do sleep 0.1; done 2>/dev/null; eprof probe --list" >listed
equal "the probes" "$(awk '{ sub(/\+8\)/, ")"); print $1, $3 }' listed | sort | xargs)" 'probe:old vfs_read) probe:other vfs_write)'

board -n 'eprof probe --del old --add old=vfs_write && eprof probe --list' >listed
match listed '^Removed event: probe:old$'
match listed 'probe:old +\(on vfs_write\)'
