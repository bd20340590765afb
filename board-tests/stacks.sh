# shellcheck shell=sh
# For the tests that run programs/stacks.c.

# build_stacks COMPILER FLAG...: stripped on the board, and unstripped in the folder `build`.
build_stacks() {
	compiler=$1
	shift
	mkdir -p build
	"cc_$compiler" libstacks.so stacks-library.c -shared -funwind-tables -fomit-frame-pointer "$@"
	"cc_$compiler" stacks stacks.c -pie -lstacks -funwind-tables -fomit-frame-pointer -fno-optimize-sibling-calls "$@"
	cp libc.so build
	for file in stacks libstacks.so; do
		mv $file build
		"$GNU-strip" -o $file build/$file
		put $file
	done
}

# stacks_are_true 'RECORD FLAGS': at least 99% are whole, none is wrong, and every kind is there.
stacks_are_true() {
	profile lines "$1 ./stacks 2000" --sysroot build --format folded
	awk -f "$ROOT/board-tests/programs/stacks.awk" lines >verdict
	read -r whole wrong kinds <verdict
	echo "$compiler $1: $whole% true, $wrong wrong"
	in_range "the percentage of true stacks" "$whole" 99 100
	equal "the number of wrong stacks" "$wrong" 0
	equal "the kinds of stack seen" "$kinds" 5
}
