# One command on the PC copies the right build once, runs it, and brings back what it writes.
# timeout: 300
emulated_only
undo 'rm -rf /tmp/.eprof-0'
cc_gcc split split.c -g
# The user's own ssh, configured to reach the board.
mkdir bin
printf '#!/bin/sh\nexec %s -F none -o ControlPath=%s "$@"\n' "$(command -v ssh)" "$BOARD_SOCKET" >bin/ssh
chmod +x bin/ssh
# The armv5 board has an ARMv7's CPU, and would be given that build.
builds=
[ "$BOARD" != armv5 ] || builds=--builds=$ROOT/dist/armv5/eprof
there() {
	command=$1
	shift
	PATH=$PWD/bin:$PATH eprof "$command" ${builds:+"$builds"} --ssh "$BOARD_HOST" "$@"
}

word=$(printf '%s\n\377' "it's \$(exit) \`exit\`; \"a word\"")
exits 7 there stat sh -c 'printf %s "$0"; exit 7' "$word" >printed 2>log
equal "the word" "$(cat printed)" "$word"
match log 'task-clock'
board -n 'cat /tmp/.eprof-0/eprof' | cmp - "$ROOT/dist/$MACHINE/eprof"
board -n 'ls -ld /tmp/.eprof-0' | match /dev/stdin '^drwx------'

# The second time, the build is there and the kernel's names are here. They are those that the board gives.
start_kernel_load
there record -p "$PID" --duration 1 -o first.data
there record -v -p "$PID" --duration 2 -o second.data 2>log
match log 'has that build already'
match log 'names are those kept'
# A sample in a module makes the board read its list after all, and the drivers of a stock kernel are modules.
[ -n "$STOCK_KERNEL" ] || no_match log 'kernel symbols: /proc/kallsyms'
board -n 'cat /proc/kallsyms' | awk '{ sub(/^0+/, "", $1); print $1, $3 }' >listed
eprof script -i second.data --dsos '[kernel]' -F ip,sym,symoff | sort -u | while read -r address symbol; do
	case $symbol in *+0x*) printf '%s %s\n' "$address" "$symbol" ;; esac
done >named
in_range "the number of named addresses" "$(wc -l <named)" 5 100000
head -n 20 named | while read -r address symbol; do
	low=$(printf %x $((0x$(echo "$address" | tail -c 9) - ${symbol#*+})))
	match listed "$low ${symbol%+*}\$"
done
there top --stdio -p "$PID" --duration 3 >screens
match screens '% +cat +\[kernel\] +\[k\] [a-z_]+'
board -n "kill $PID"

# annotate fetches the program.
there record -o split.data --duration 2 "$BOARD_DIR/split"
there annotate -i split.data sixty >annotated
match annotated '^ *[0-9]+\.[0-9]+%? .*[0-9a-f]+:'

# Ctrl-C ends the command there, and the recording is whole.
interrupt_when stopped.data env "PATH=$PWD/bin:$PATH" eprof record ${builds:+"$builds"} --ssh "$BOARD_HOST" -o stopped.data "$BOARD_DIR/split"
eprof report -i stopped.data >stopped 2>warnings
no_match warnings .
named stopped split sixty 50
board -n '! pidof split eprof'

# A recording that lies on the board is shown here.
put stopped.data
there report -i "$BOARD_DIR/stopped.data" | diff - stopped
