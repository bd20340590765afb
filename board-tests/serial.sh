# shellcheck shell=sh
# The board's console as the terminal ./line on the PC. programs/serial-line.c says how to damage it.
emulated_only
board_facts "$BOARD"
cc -O2 -w -o serial-line "$ROOT/board-tests/programs/serial-line.c"
undo 'rm -rf /tmp/.eprof-0'

# plug_in BAUD
plug_in() {
	[ -z "${wire-}" ] || { kill "$wire" && wait "$wire"; } || :
	rm -f line line.typed
	./serial-line "$BOARD_CONSOLE" line "$1" &
	wire=$!
	eventually 10 test -e line
}

# at_console COMMAND: runs it on the board with the console as its terminal, and sets PID.
at_console() { background "exec setsid sh -c $(quote "exec $1 <>/dev/$CONSOLE >&0 2>&0")"; }
