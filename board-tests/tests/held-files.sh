# A program that was sampled can be deleted and its file system unmounted, and one that still runs
# keeps its stacks.
emulated_only
cc_gcc hot hot.c
cc_gcc last hot.c -DHOT=in_last
pages=$((($(wc -c <hot) + 4095) / 4096))
size=$((4 * pages))
board -n "mkdir small && mount -t tmpfs -o size=$((3 * size))k small small"
undo "! grep -q $BOARD_DIR/small /proc/mounts || umount $BOARD_DIR/small"

# copies KIB OUTPUT: only three copies fit. eprof opens a file for a moment, so each step gets a second try.
# The last file stays until eprof's output shows that it was read, however far behind a slow board is.
# The brackets keep the name out of the command lines that are recorded.
cat >copies <<'END'
twice() { "$@" || { sleep 1; "$@"; } || exit; }
for copy in 1 2 3 4 5 6 7; do
	twice cp hot small/app$copy
	small/app$copy 300
	sleep 0.2
	rm small/app$copy
done
twice cp last small/app8
until grep -q "in_las[t]" $2; do small/app8 300; sleep 0.5; done
sleep 1
twice umount small
mount -t tmpfs -o size=$1k small small
END
put copies
board -n "eprof record -o copies.data -ag sh copies $((3 * size)) copies.data"
get copies.data
eprof report -i copies.data --no-children -g none >rows
named rows app8 in_last
board -n "eprof top -g --stdio sh copies $((3 * size)) screens >screens"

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
