# Arguments and results are right however the program was built, resolved on the board or on the PC.
# needs: loader
# timeout: 300
# shellcheck disable=SC2016 # $retval is eprof's
. "$ROOT/board-tests/probe-lib.sh"
needs_uprobes

for call in 2:1 3:1 4:0 5:1 6:0 7:1 13:1 17:1 19:1; do
	printf 'isprime a=%s\nisprime__return arg1=%s\n' "${call%:*}" "${call#*:}"
done >expected

for build in 'gcc -O0' 'gcc -O2' 'clang -O0' 'clang -O2' 'gcc -O0 -pie' 'clang -O2 -pie' 'gcc -O2 -dynamic'; do
	# shellcheck disable=SC2086 # the compiler and its flags
	cc_${build%% *} dummy ${build#* } -g "$PROBEABLE" dummy.c
	board -n "eprof probe -x ./dummy --add 'isprime a' --add 'isprime%return \$retval'" >added
	match added 'probe_dummy:isprime '
	match added 'probe_dummy:isprime__return '
	hits ./dummy
	hits_are "$build" <expected
	match output '^7 primes$'

	"$GNU-strip" -o stripped dummy
	put stripped dummy
	eprof probe -x dummy --target-path "$BOARD_DIR/dummy" -D 'isprime a' -D 'isprime%return $retval' |
		board 'eprof probe --load' >added
	hits ./dummy
	hits_are "$build, stripped" <expected
done

cc_gcc libdummy.so -shared -g "$PROBEABLE" -Dmain=entry dummy.c
echo 'int entry(void); int main(void) { return entry(); }' >user.c
cc_gcc user -pie user.c -ldummy
board -n "eprof probe -x libdummy.so 'isprime a' && eprof probe -x libdummy.so 'isprime%return \$retval'" >added
match added 'probe_libdummy:isprime '
hits ./user
hits_are 'a library' <expected
