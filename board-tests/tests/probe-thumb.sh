# On ARM no probe is placed that would corrupt Thumb code or return to it in the wrong state.
# boards: armv7
# needs: loader
. "$ROOT/board-tests/probe-lib.sh"
needs_uprobes

for link in -dynamic -pie; do
	cc_gcc callers $link -g -marm -Wl,--export-dynamic-symbol=exported callers.c
	refused 'thumb is Thumb code.*-marm' -x callers thumb
	refused 'it is called from Thumb code.*-marm' -x callers 'from_thumb%return'
	refused 'jumper, which jumps to it, is called from Thumb' -x callers 'jumped_to%return'
	refused 'address taken' -x callers 'pointed_to%return'
	refused 'another file' -x callers 'exported%return'
	refused 'another file' -x callers 'main%return'

	board -n "eprof probe -x callers --add 'from_thumb n' --add 'safe%return \$retval'" >added
	hits ./callers
	printf 'from_thumb n=1\nsafe__return arg1=2\n' | hits_are "ARM functions, $link"
	match output '^16$'
done

# The last word of a position-independent main is a literal.
size=$("$GNU-nm" -S callers | awk '$4 == "main" { print $2 }')
refused 'data among the code' -x callers "main+$((0x$size - 4))"
