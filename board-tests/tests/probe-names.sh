# probe takes C++ names, reads split DWARF, adds whatever -F lists, and names an import's library.
# needs: loader
# shellcheck disable=SC2016 # $retval is eprof's
. "$ROOT/board-tests/probe-lib.sh"
needs_uprobes

# Clang cannot split the DWARF of code that RISC-V's linker may shorten.
[ "$KERNEL_ARCH" != riscv ] || PROBEABLE=-mno-relax
cc_clang names.o -c -g -gsplit-dwarf "$PROBEABLE" -fno-rtti -fno-exceptions -fno-threadsafe-statics names.cc
cc_clang names names.o
eprof probe -x names --target-path "$BOARD_DIR/names" -D 'radio::Link::send(int) bytes this->sent' -D 'Link::operator<< value' \
	-D 'Link::send(const char *, unsigned) text:string' -D 'radio::twice<short> value' \
	-D 'radio::Ring<int, 4>::push value' -D 'hidden value' | board 'eprof probe --load'
hits ./names
hits_are 'C++ names' <<'END'
radio_Link_send_int bytes=1 sent=100
Link_send_char_const_ptr_unsigned text="text"
Link_operator_lt_lt value=5
radio_Ring_int_4_push value=6
radio_twice_short value=9
hidden value=11
END

board -n 'eprof probe -x names -F "*::*" >listed && set -- && while read -r name; do set -- "$@" --add "$name"; done <listed &&
	eprof probe -x names "$@" && eprof probe --del "*" >/dev/null' >added 2>notes
get listed
match listed '^radio::Log::send$'
equal 'events from -F' "$(grep -c '^Added' added)" "$(wc -l <listed)"

refused 'split DWARF: use -D there' -x names 'radio::Log::send bytes'

# Copies, pieces and functions that share a name are the hard ones.
board -n 'eprof probe -F' >listed
no_match listed '^(start_kernel|_stext|get_kprobe)$'
names=$( (grep -m 3 @ listed; grep -m 3 '\.' listed; awk 'NR % 2000 == 0' listed) | sort -u | sed 's/^/--add /' | xargs)
match listed '@0x'
board -n "eprof probe $names" >added

echo 'int puts(const char *); int main(void) { return puts("") < 0; }' >hello.c
cc_gcc hello -pie "$PROBEABLE" hello.c
refused "takes puts from a library: probe it there, with -x $BOARD_DIR/libc.so" -x hello puts
