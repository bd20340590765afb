# Through a console that is slow, not 8-bit clean, damaged and full of kernel messages, names stay right.
# boards: e300 armv7
# timeout: 400
. "$ROOT/board-tests/serial.sh"
cc_gcc split split.c
at_console 'sh -i'
shell=$PID
settings=$(board -n "stty -g </dev/$CONSOLE")

# The first use sends eprof, with printf alone.
plug_in 4000000
echo '100000 100000' >line.damage
exits 7 eprof stat --serial line sh -c 'printf "%s\n" "$0"; exit 7' "it's \$(a word)" >printed 2>log
match log 'sending [0-9]+ KiB through line'
match log 'task-clock'
equal "the word" "$(cat printed)" "it's \$(a word)"
board -n 'cat /tmp/.eprof-0/eprof' | cmp - "$ROOT/dist/$MACHINE/eprof"

plug_in 115200
echo '0 3000' >line.damage
eprof record --serial line,115200 -g -F 299 -o clean.data --duration 8 ./split 2>log
no_match log 'sending|damaged'
match log '^console: \[   12.345678\] line: message 5$'
eprof report -i clean.data --no-children -g none >clean
match clean 'Total Lost Samples: 0$'
splits_60_30_10 clean

# Damage in the middle of a stream costs its block, and is counted.
background ./split
(sleep 5 && echo '300 0' >line.damage && sleep 2 && echo '0 0' >line.damage) &
eprof record --serial line -g -p "$PID" -o damaged.data --duration 14 2>log
match log 'warning: [0-9]+ bytes of output were damaged'
eprof report -i damaged.data --no-children -g none >damaged
match damaged 'Total Lost Samples: [1-9]'
named damaged split sixty 50
eprof report -i damaged.data --dsos split --format folded >folded
match folded ';main;round_of_work;sixty '
no_match folded ';(sixty|thirty|ten);[^ ]*(main|round_of_work)'
board -n "kill $PID"

# Ctrl-C ends the command on the board, and the recording is whole.
timeout --preserve-status -s INT 8 eprof record --serial line -o stopped.data ./split
eprof report -i stopped.data >stopped 2>warnings
no_match warnings .
named stopped split sixty 50
board -n '! pidof split eprof'

# The console is as it was, with the user's shell at it.
equal "the console's settings" "$(board -n "stty -g </dev/$CONSOLE")" "$settings"
printf 'echo $$ >%s/back\r' "$BOARD_DIR" >line
eventually 10 board -n "grep -qx $shell back"
