# What cannot be right is refused with its cause, and other tools' probes are left alone.
# needs: loader
# shellcheck disable=SC2016 # $retval is eprof's
. "$ROOT/board-tests/probe-lib.sh"
needs_uprobes

board -n "test -e $TRACEFS/events || mount -t $TRACEFS_TYPE none $TRACEFS_POINT"
if has_kernel_return_probes; then entry=null_lseek; else entry=null_lseek+8; fi
board -n "echo 'p:other/tool $entry' >>$TRACEFS/kprobe_events"
undo "echo '-:other/tool' >>$TRACEFS/kprobe_events"

cc_gcc dummy -O0 -g "$PROBEABLE" dummy.c
refused 'no variable b here' -x dummy 'isprime b'
refused 'gone when the function returns' -x dummy 'isprime%return a'
refused 'not known to start an instruction' -x dummy 'isprime+1'
refused 'bytes long' -x dummy 'isprime+9000'
refused 'null_lseek is only [0-9]+ bytes long' 'null_lseek+400'
refused 'has no code for dummy.c:1' -x dummy 'dummy.c:1'
refused 'other:tool exists already' -x dummy 'other:tool=isprime'
# The first is added before the kernel refuses the second.
refused 'the kernel refused .*%nothing' -x dummy --add 'isprime a' --add 'main %nothing'
if linux_from 5.2; then
	match refusal 'error_log'
	match refusal 'error: Invalid register name'
fi

board -n "eprof probe -x dummy -V isprime && eprof probe -x dummy -F 'is*'" >listed
match listed '^	int	a$'
match listed '^isprime$'
no_match listed '^main$'

# A killed eprof's temporary probe goes at the next start. No process has this ID.
board -n "echo 'p:eprof_99999999/left $entry' >>$TRACEFS/kprobe_events"
board -n "eprof probe -x dummy 'isprime a' && eprof probe --list" >listed
match listed "probe_dummy:isprime +\(on $BOARD_DIR/dummy:0x[0-9a-f]+ a="
no_match listed eprof_99999999
board -n "eprof probe --del '*' && eprof probe --list" >listed
match listed '^Removed event: probe_dummy:isprime$'
equal 'what is left' "$(awk '/\(on / { print $1 }' listed)" other:tool
exits 1 as_user 'eprof probe --list' 2>denied
match denied 'root'

# Another build is refused, with a build ID or without one.
for strip in '' --remove-section=.note.gnu.build-id; do
	cc_gcc other -O1 -g "$PROBEABLE" dummy.c
	for file in dummy other; do "$GNU-objcopy" ${strip:+"$strip"} $file; done
	eprof probe -x dummy --target-path "$BOARD_DIR/dummy" -D 'isprime a' >definition
	put other dummy
	refused 'made for another build' --load <definition
	"$GNU-strip" -o stripped dummy
	put stripped dummy
	board "eprof probe --load && eprof probe --del isprime" <definition >added
done
match definition '# build fnv-'
sed 's/ #.*//' definition | refused 'names no build' --load
refused 'no function isprime' -x dummy isprime
refused 'no debug information.* -D on the PC' -x dummy 'isprime a'

if [ "$MACHINE" = e300 ]; then
	cat >pair.c <<-'END'
		struct pair { int a, b; };
		struct pair make(int a, int b) { struct pair both = { a, b }; return both; }
		int main(void) { __asm__(".globl sets\n.type sets, @function\nsets: mr 30, 30\n.size sets, 4"); return make(1, 2).b; }
	END
	cc_clang pair -O0 -g pair.c
	refused 'prologue has not stored it' -x pair 'make a'
	refused 'sets one of r13 to r31' -x pair sets
fi

# The MIPS toolchain has no IFUNCs.
if [ "$KERNEL_ARCH" != mips ]; then
	cat >ifunc.c <<'END'
static int plain(void) { return 0; }
static void *pick(void) { return plain; }
int chosen(void) __attribute__((ifunc("pick")));
END
	cc_gcc libifunc.so -shared "$PROBEABLE" ifunc.c
	refused 'chosen is an IFUNC: the symbol is the resolver' -x libifunc.so chosen
fi
