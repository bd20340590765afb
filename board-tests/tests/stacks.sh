# -g gives the true stacks of stripped -O2 code, as small plain chains that perf reads too.
# needs: loader
needs_stack_copies
. "$ROOT/board-tests/stacks.sh"
for compiler in gcc clang; do
	build_stacks $compiler
	stacks_are_true '-g -e cpu-clock:u -F 499'
done
perf script -i - <lines.data >by-perf
equal "the samples that perf reads" "$(grep -c cpu-clock by-perf)" "$(samples_in lines.data)"
eprof script -i lines.data >ours
equal "the user frames that perf reads" "$(grep -c '/stacks)$' by-perf)" "$(grep -c '/stacks)$' ours)"
in_range "the bytes in a sample" $(($(wc -c <lines.data) / $(samples_in lines.data))) 40 199

stacks_are_true '--call-graph dwarf,16384 -e cpu-clock:u -F 499'
