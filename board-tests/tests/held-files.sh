# A program that was sampled can be deleted and its file system unmounted, and one that still runs
# keeps its stacks.
emulated_only
cc_gcc hot hot.c
pages=$((($(wc -c <hot) + 4095) / 4096))
size=$((4 * pages))
board -n "mkdir small && mount -t tmpfs -o size=$((3 * size))k small small"
undo "! grep -q $BOARD_DIR/small /proc/mounts || umount $BOARD_DIR/small"

# Only three copies fit. eprof opens a file for a moment, so a copy gets a second try.
cat >copies <<'END'
for copy in 1 2 3 4 5 6 7 8; do
	cp hot small/app$copy || { sleep 1; cp hot small/app$copy; } || exit
	small/app$copy 300
	sleep 0.2
	[ $copy = 8 ] || rm small/app$copy
done
sleep 2
umount small && mount -t tmpfs -o size=$1k small small
END
put copies
profile copies "-ag sh copies $((3 * size))" --no-children -g none
named copies app8 hot
board -n "eprof top -g --stdio sh copies $((3 * size))" >screens

# Nor is anything held while the output is stalled.
board -n 'mkfifo stalled; cp hot small/app'
background 'exec sleep 60 <stalled'
background 'exec eprof record -a --call-graph dwarf -F 999 -o stalled'
board -n 'small/app 2000; sleep 1'
# On a busy PC, eprof takes seconds to come to its first write. It then waits there for good.
eventually 20 board -n 'umount small'

needs_stack_copies
# The files are opened again through the process, for code that is reached only later.
cc_gcc late hot.c -DHOT=reached_later -DFIRST=2500
# Only user code is sampled: in a context switch the s390x kernel cannot copy the stack.
profile deleted "-g -e cpu-clock:u sh -c './late 1000 & sleep 1.5; rm late; wait'" --format folded
match deleted ';main;reached_later'
no_match deleted '\[cut\].*reached_later'
