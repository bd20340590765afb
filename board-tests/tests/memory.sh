# The function that leaks is named with its bytes, beside one that takes and frees a hundred times as much.
# boards: e300 e300-min armv7 s390x aarch64 armv5 riscv64 mipsel mips armv7-5.10
# timeout: 180
needs_stack_copies
# held FILE FUNCTION: the KiB of its row.
held() { awk -v name="$2" '$1 ~ /%$/ && $NF == name { print $2 }' "$1"; }
first_row() { awk '$1 ~ /%$/ { print $NF; exit }' "$1"; }

cc_gcc leak leak.c -fno-builtin
board -n 'eprof record --memory -o - ./leak 10 150' >musl.data
eprof memory -i musl.data >musl
equal "the first row" "$(first_row musl)" keep
in_range "the KiB that keep holds" "$(held musl keep)" 1275 1725
no_match musl 'churn'
match musl 'first touched it'

eprof memory -i musl.data --format folded >stacks
in_range "the folded bytes" "$(sed -n 's/.*;main;keep //p' stacks)" $((1275 * 1024)) $((1725 * 1024))
eprof memory -i musl.data --format svg -o flame.svg
match flame.svg '<title>keep \([0-9,]+ bytes'
eprof memory -i musl.data -o growth.svg
match growth.svg '<polyline.*<title>leak \(process [0-9]+\)</title>'
eprof memory -i musl.data --format pprof | gunzip >unpacked
match unpacked inuse_space

board -n 'eprof record --memory -o - ./leak 0 50' >none.data
eprof memory -i none.data >none
match none '^# No function holds 64 KiB'
exits 3 eprof diff none.data musl.data --fail-above 100 >changes
match changes '^ +\+1[0-9]{6} .* keep$'

# It attaches to a running program. On 64 bits, glibc would keep churn's block and carve keep's out of it.
if [ -n "$DEBIAN_ARCH" ]; then
	cc_glibc leak leak.c -fno-builtin -static
	case $MACHINE in arm* | mips*) ;; *) tuning='MALLOC_MMAP_THRESHOLD_=131072' ;; esac
fi
background "exec env ${tuning-} ./leak 10 200"
board -n "eprof memory -g -p $PID" >live
equal "the first row" "$(first_row live)" keep
in_range "the KiB that keep holds" "$(held live keep)" 1700 2300
match live '^ +main$|-main$'
no_match live 'churn'

# A fork neither hides a leak nor makes one, and the first thread may have ended.
cat >forks.c <<'END'
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
char table[1 << 20];
__attribute__((noinline)) void update(int turn) { memset(table, turn, sizeof table); table[turn]++; }
__attribute__((noinline)) void keep(void) { *(volatile char *)memset(malloc(40 << 10), 1, 40 << 10) = 2; }
void *work(void *unused) {
	for (int turn = 0; turn < 300; turn++) {
		update(turn);
		keep();
		if (!fork()) _exit(usleep(150000));
		wait(0);
		usleep(50000);
	}
	return 0;
}
int main(void) { pthread_create(&(pthread_t){ 0 }, 0, work, 0); pthread_exit(0); }
END
cc_gcc forks forks.c -fno-builtin -pthread
background ./forks
board -n "sleep 1; eprof memory -p $PID --duration 8" >forked
equal "the first row" "$(first_row forked)" keep
in_range "keep's KiB, in percent of the process's growth" \
	$((100 * $(held forked keep) / $(awk "/ forks .process $PID.\$/ { print \$1 + 0 }" forked))) 65 110
no_match forked '\] update$'
board -n "kill $PID"
