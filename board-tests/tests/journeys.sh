# The README's three journeys, through dropbear: look, keep, and watch with the PC's symbols.
cc_gcc split split.c -funwind-tables
mkdir -p output/target output/build/split-1.0
mv split output/build/split-1.0
"$GNU-strip" -o output/target/split output/build/split-1.0/split
put output/target/split
board_scp "$ROOT/dist/$MACHINE/eprof" "$BOARD_HOST:$BOARD_DIR"
background ./split
background 'dd if=/dev/zero of=/dev/null bs=1'

in_terminal "board -tt './eprof top'; echo left top
board -n './eprof record -a -o - 2>/dev/null' | eprof top -i - -d 1 --sysroot output/"
on_screen '%  dd +\[kernel\] +\[k\] [a-z_]+'
match screen '%  split +split +\[\.\] (0x|\[unnamed\])'
press q

on_screen '%  split +split +\[\.\] sixty$'
match screen 'kernel symbols: recorded on the board'
press s
on_screen '^Overhead  Shared Object +Symbol'
board -n "kill -INT \$(pidof eprof)"
on_screen 'The stream has ended'
match screen '\[\.\] sixty$'
press q
on_screen '^ended with 0'

needs_stack_copies
board -n './eprof record -ag -o - sleep 2' >run.data
eprof report -i run.data --sysroot output/ -g callee --no-children >rows
grep -A4 '\[\.\] sixty$' rows | tr -d ' \n|-' >tree
match tree 'sixtyround_of_workmain'
