# --ssh with a /tmp that is of no use, a changed copy, a missing build and a link that drops.
# boards: e300 armv7
# timeout: 300
emulated_only
undo 'rm -rf /tmp/.eprof-0'
cc_gcc dummy dummy.c -g
# wrapper sh: a shell that has the file system `small` as /tmp, and the test's folder as its home.
board -n 'mkdir -p /home'
undo 'rm -rf /home'
printf '#!/bin/sh\nexec board-ssh %s "unshare -m sh -c \\"mount -t tmpfs -o $MOUNT none /tmp && HOME=/home exec sh\\""\n' "$BOARD_HOST" >wrapper
chmod +x wrapper
for trouble in 'size=64k:is too full' 'ro:is read-only' 'noexec:is mounted noexec'; do
	MOUNT=${trouble%:*} eprof list --ssh-command ./wrapper sw >listed 2>log
	match listed cpu-clock
	match log "copying eprof to .HOME .* since /tmp ${trouble#*:}"
	board -n 'rm -r /home/.eprof-0'
done

there() {
	command=$1
	shift
	eprof "$command" --ssh-command board-ssh --ssh "$BOARD_HOST" "$@"
}
exits 1 there list --builds . 2>log
match log "make dist BOARD=$MACHINE"
there list sw >/dev/null
board -n 'sleep 1; printf x | dd of=/tmp/.eprof-0/eprof bs=1 seek=500000 conv=notrunc 2>/dev/null'
there list sw >/dev/null
board -n 'cat /tmp/.eprof-0/eprof' | cmp - "$ROOT/dist/$MACHINE/eprof"

# A probe is resolved here, and added there.
undo "eprof probe --del '*' || :"
there probe -k "$KERNEL_DIR/vmlinux" 'null_lseek offset' | match /dev/stdin 'Added new event: probe:null_lseek'
there probe --del '*' | match /dev/stdin 'Removed event'

# trace's lines and its command's output stay apart.
there trace -e write -o calls echo hello 2>log
match calls 'write\(1'
no_match calls '^hello'
match log '^hello$'

# When the link drops, eprof and its command end on the board, with no probe left, and the recording opens.
printf '#!/bin/sh\necho $$ >link.pid\nexec board-ssh %s sh\n' "$BOARD_HOST" >wrapper
drop_link() {
	exits 1 eprof "$@" --ssh-command ./wrapper sh -c 'while :; do cat /proc/uptime >/dev/null; done' 2>log &
	eventually 30 test -s kept
	sleep 2
	kill -KILL "$(cat link.pid)"
	wait $!
	match log 'link to the board has closed'
	eventually 20 board -n "! pidof eprof && ! ps | grep -q '[u]ptime'"
	board -n "cat $TRACEFS/kprobe_events" | no_match /dev/stdin .
}
drop_link trace --bpf off -e 'open*' -o kept
rm kept
drop_link record -o kept
eprof report -i kept --stats 2>log | match /dev/stdin 'SAMPLE events: [1-9]'
