# Through a console that is slow, not 8-bit clean, damaged and full of kernel messages, names stay right.
# boards: e300
# timeout: 300
. "$ROOT/board-tests/serial.sh"
cc_gcc split split.c
at_console 'sh -i'
shell=$PID
# The shell's line editor changes the settings when it shows its prompt.
eventually 20 board -n "stty -a </dev/$CONSOLE | grep -q -e -icanon"
settings=$(board -n "stty -g </dev/$CONSOLE")

# The first use sends eprof. A whole one would take minutes, so this build is a script with 30 KiB of ballast.
{
	printf '#!/bin/sh\nexec %s/eprof "$@"\n' "$BOARD_BIN"
	head -c 330000 "$ROOT/dist/$MACHINE/eprof" | tail -c 30000
} >small-build
there() {
	command=$1
	shift
	eprof "$command" --builds small-build --serial line,115200 "$@"
}
plug_in 115200
echo '8000 8000' >line.damage
exits 7 there stat sh -c 'printf "%s\n" "$0" >"$1"; exit 7' "it's \$(a word)" "$BOARD_DIR/printed" 2>log
match log 'sending [0-9]+ KiB through line'
equal "the word" "$(board -n 'cat printed')" "it's \$(a word)"
board -n 'cat /tmp/.eprof-0/eprof' | cmp - small-build

echo '0 3000' >line.damage
there record -g -F 299 -o clean.data --duration 8 ./split 2>log
no_match log 'sending|damaged'
match log '^console: \[   12.345678\] line: message [0-9]+$'
eprof report -i clean.data --no-children -g none >clean
match clean 'Total Lost Samples: 0$'
named clean split sixty 55
named clean split thirty 25

# Damage in the middle of a stream costs its block, and is counted.
background ./split
(eventually 60 test -s damaged.data && sleep 2 && echo '300 0' >line.damage && sleep 2 && echo '0 0' >line.damage) &
there record -g -p "$PID" -o damaged.data --duration 14 2>log
match log 'warning: [0-9]+ bytes of output were damaged'
eprof report -i damaged.data --no-children -g none >damaged
match damaged 'Total Lost Samples: [1-9]'
named damaged split sixty 50
eprof report -i damaged.data --dsos split --format folded >stacks
match stacks ';main;round_of_work;sixty '
no_match stacks ';(sixty|thirty|ten);[^ ]*(main|round_of_work)'
board -n "kill $PID"

# Ctrl-C ends the command on the board, and the recording is whole.
interrupt_when stopped.data eprof record --builds small-build --serial line -o stopped.data ./split
eprof report -i stopped.data >stopped 2>warnings
no_match warnings .
named stopped split sixty 50
board -n '! pidof split eprof'

# Nor does it wait for a backlog that would take the line minutes.
interrupt_when calls eprof trace -o calls --builds small-build --serial line dd if=/dev/zero of=/dev/null bs=1 2>log || :
no_match log 'has not confirmed'
board -n '! pidof dd eprof'

# After a panic, nothing more is typed, since a key would stop the boot loader.
: >line.typed
(eventually 60 test -s reset.data && sleep 4 && board -n "echo '[   20.000000] Kernel panic - not syncing: a test' >/dev/$CONSOLE") &
exits 1 there record -o reset.data ./split 2>log
match log 'has crashed or was reset'
no_match line.typed ' exit.$'
eprof report -i reset.data >reset
named reset split sixty 50
# The next eprof ends what this one had to leave.
there list sw 2>log | match /dev/stdin cpu-clock
match log 'ending what an earlier eprof left'

# The console is as it was, with the user's shell at it.
equal "the console's settings" "$(board -n "stty -g </dev/$CONSOLE")" "$settings"
printf 'echo $$ >%s/back\r' "$BOARD_DIR" >line
eventually 10 board -n "grep -qx $shell back"
