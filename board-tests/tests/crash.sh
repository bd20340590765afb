# A panic is a trap instruction. eprof then says where it was, and leaves no probe behind.
emulated_only
case $MACHINE in
e300) trap_code='\177\340\000\010' ;;
armv7 | armv5) trap_code='\376\336\377\347' ;;
aarch64) trap_code='\040\000\040\324' ;;
mips) trap_code='\000\000\000\015' ;;
mipsel) trap_code='\015\000\000\000' ;;
s390x | riscv64) trap_code='\000\000' ;;
x86_64) trap_code='\017\013' ;;
esac
debug=$ROOT/dist/$MACHINE/eprof.debug
build_id=$(readelf -n "$debug" | sed -n 's/.*Build ID: //p')
# Both threads pass through it.
address=$(($(nm "$debug" | sed -n 's/^\([0-9a-f]*\) [tT] poll$/0x\1/p')))
# The lowest bit of an ARM symbol marks Thumb code.
[ "$KERNEL_ARCH" != arm ] || address=$((address & ~1))
has_probe() { board -n "grep -q eprof_ $TRACEFS/kprobe_events"; }

# end_trace COMMAND: runs it beside a trace whose ID is in $pid, and leaves what that said in `log`.
end_trace() {
	board -n 'rm -f pid status'
	background 'eprof trace -o /dev/null sleep 60 2>log & echo $! >pid; wait $!; echo $? >status'
	eventually 30 board -n 'pidof sleep | grep -q " "'
	has_probe || ! has_kernel_return_probes || fail "the trace has no probe to leave"
	board -n "pid=\$(cat pid); $1"
	eventually 20 board -n 'test -s status'
	! has_probe || fail "a probe is left after '$1'"
	board -n 'cat log; echo status $(cat status)' >log
	eventually 10 board -n '! pgrep -f "^sleep 60"'
}

# It is stopped meanwhile, or it could run half of the trap.
end_trace "kill -STOP \$pid; sleep 1; printf '$trap_code' | dd of=/proc/\$pid/mem bs=1 seek=$address conv=notrunc 2>/dev/null; kill -CONT \$pid"
match log "^eprof: crashed with signal [45] at 0x[0-9a-f]+, build ID $build_id\$"
match log '^status 13[23]$'
# s390x reports the instruction that follows.
in_range "the address" "$(($(sed -n 's/.* at \(0x[0-9a-f]*\),.*/\1/p' log)))" $address $((address + 2))

end_trace 'kill -USR1 $pid'
linux_from 5.5 || sed -i /BPF/d log
equal "what SIGUSR1 leaves" "$(grep -v 'User defined' log)" "status $((128 + $(board -n 'kill -l USR1')))"

end_trace 'kill -PWR $pid'
match log "^status $((128 + $(board -n 'kill -l PWR')))\$"
