# A module's leak is named with its function, and lost events are no leak.
load_module
LEAK=/sys/module/eprof_test/parameters/leak
held() { awk -v name="$2" '$1 ~ /%$/ && $NF == name { sum += $2 } END { print sum + 0 }' "$1"; }
board -n "eprof memory -a --kernel sh -c 'for turn in \$(seq 40); do echo 25 >$LEAK; sleep 0.1; done; sleep 2'" >table
match table '\[eprof_test\] +\[k\] eprof_test_leak$'
in_range "the KiB of the leak" "$(held table eprof_test_leak)" 950 1000
no_match table eprof_test_churn
if board -n 'test -e /proc/slabinfo'; then match table '^ +\+[0-9]{3,4} .* slab kmalloc-1k$'; else match table '^ +\+[0-9]{3,4} .* slab$'; fi

# While eprof is stopped, its ring takes allocations and loses their frees.
cat >files.c <<'END'
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>
int main(void) {
	int pairs[300][2];
	for (int index = 0; index < 300; index++) { socketpair(AF_UNIX, SOCK_STREAM, 0, pairs[index]); usleep(1000); }
	sleep(2);
	kill(getppid(), SIGSTOP);
	for (int turn = 0; turn < 2000; turn++) close(socket(AF_UNIX, SOCK_STREAM, 0));
	for (int index = 0; index < 300; index++) { close(pairs[index][0]); close(pairs[index][1]); }
	usleep(300000);
	kill(getppid(), SIGCONT);
	sleep(2);
}
END
cc_gcc files files.c
board -n 'eprof record -a --memory --kernel -m 128K -o lost.data ./files' 2>log
get lost.data
eprof memory -i lost.data >lost
match lost '^# Events were lost'
no_match lost '% .* files '
