# The static binary, copied with scp -O, starts on the board and is the PC's version.
# boards: all

board_scp "$ROOT/dist/$MACHINE/eprof" "$BOARD_HOST:$BOARD_DIR/copied"
board './copied --version' >version
match version '^eprof [0-9]+\.[0-9]+\.[0-9]+'
equal "the board's version" "$(awk '{ print $2; exit }' version)" "$(eprof --version | awk '{ print $2; exit }')"

exits 2 board 'eprof no-such-command' >out 2>err
match err no-such-command
equal "standard output after wrong usage" "$(cat out)" ""
