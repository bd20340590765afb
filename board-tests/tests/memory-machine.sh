# The parts of the growth add up, a file in tmpfs is tmpfs's, and a ring keeps that through a kill.
# boards: any
# change FILE PATTERN: the KiB of that row.
change() { grep -E -e "$2" "$1" | awk '{ print $1 + 0 }'; }
board -n 'mkdir store && mount -t tmpfs -o size=20m none store'
undo "umount -l $BOARD_DIR/store"
cat >grow.c <<'END'
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
char block[20 << 10];
int main(void) {
	for (int file = creat("store/log", 0644), turn = 0; turn < 600 && write(file, block, sizeof block) > 0; turn++) {
		memset(malloc(10 << 10), 1, 10 << 10);
		usleep(100000);
	}
}
END
cc_gcc grow grow.c -fno-builtin
background ./grow
board -n 'eprof memory --duration 8' >table
in_range "the growth of tmpfs" "$(change table ' tmpfs /.*/store$')" 1100 1700
in_range "the growth of the program" "$(change table " grow \(process $PID\)")" 500 1000
in_range "the rest" "$(change table 'the rest$')" -500 500
equal "the sum of the parts" "$(awk '/^ +[-+]/ && !/total/ { sum += $1 } END { print sum }' table)" "$(change table total)"
match table '^ +\+[0-9]+ +\+1?[0-9]{4}\.[0-9] +[0-9]+ +[0-9]+ (min|h) +tmpfs'
no_match table 'eprof \(process'

board -n "eprof record -a --memory --keep 1M -o flight.ring & sleep 6; kill -9 $PID; rm store/log; sleep 2; kill -9 \$!; wait" 2>log
get flight.ring
eprof memory -i flight.ring >kept 2>log
match kept " grow \(process $PID\)"
