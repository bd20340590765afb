# The same where a sample can land on any instruction, inside prologues too.
# boot: slow
# needs: loader
# timeout: 300
needs_stack_copies
. "$ROOT/board-tests/stacks.sh"
other=-fno-asynchronous-unwind-tables\ -fno-unwind-tables
[ "$KERNEL_ARCH" != arm ] || other=-marm
for build in gcc clang "gcc $other"; do
	# shellcheck disable=SC2086 # a compiler and its flags
	build_stacks $build
	stacks_are_true '-g -F 997'
done
