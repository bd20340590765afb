# With the default ring, Debian's sqlite3 loses no sample and its stacks reach the entry point.
# The clock counts instructions, so eprof's drains take the same share however busy the PC is.
# boards: armv7 armv5
# boot: slow
# needs: debian
# timeout: 300
needs_stack_copies
. "$ROOT/board-tests/sqlite.sh"

# Into a file, since a link would bring the PC's pace back in.
board -n "eprof record -g -e cpu-clock -F 499 -o stacks.data $work" 2>log
match log 'wrote [0-9]+ samples, 0 lost'
get stacks.data
# Enough to go round the ring ten times.
in_range 'the number of samples' "$(samples_in stacks.data)" 310 10000
eprof report -i stacks.data --sysroot "$DEBIAN_ROOT" --format folded >stacks
whole=$(whole_stacks stacks)
echo "whole stacks of sqlite3, with the default ring: $whole%"
# The rest is for samples inside exec, where the kernel has no stack to copy.
in_range 'the percentage of whole stacks' "$whole" 99 100
