# A port that is held, a login prompt and a boot loader each get their message, and no more than a blank line.
# boards: e300
. "$ROOT/board-tests/serial.sh"
plug_in 115200

# With no program at the console, only its terminal's echo answers.
board -n "stty sane -echo </dev/$CONSOLE"
exits 1 eprof top --serial line 2>log
match log 'nothing answers at line'
board -n "stty echo </dev/$CONSOLE"
exits 1 eprof top --serial line 2>log
match log "line shows no shell's prompt"

# shellcheck disable=SC2217 # it holds the port
sleep 60 <line &
eventually 5 grep -qx sleep /proc/$!/comm
exits 1 eprof top --serial line 2>log
match log "line is held by .*process $!"
kill $!

# refused PROMPT PATTERN
refused() {
	at_console "sh -c 'while read -r line; do printf \"$1\"; done'"
	sleep 1
	: >line.typed
	exits 1 eprof record --serial line -o none.data true 2>log
	match log "$2"
	equal "what was typed" "$(tr -d ' \r\021\025' <line.typed)" ''
	board -n "kill $PID"
}
refused 'board login: ' 'eprof types no name or password'
refused '=> ' "boot loader's prompt"
[ ! -e none.data ] || fail "a recording was made"
