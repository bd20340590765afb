# Without perf events, or with -e poll, a stripped program gets true shares and whole stacks.
# boards: any
# timeout: 180
cc_gcc full split.c -fno-asynchronous-unwind-tables -fno-unwind-tables -Wl,--build-id
mkdir root
cp full root/split
"$GNU-strip" -o split full
put split
case $BOARD in
*-bare) flags='' seconds=40 ;;
*) flags='-e poll -F 100' seconds=30 ;;
esac
[ "$MACHINE" != x86_64 ] || { cc_gcc split split.c && cp split root; }
profile rows "$flags -g --duration $seconds ./split" --sysroot root --no-children
match rows '^# Polled with ptrace'
match rows '^# Threads were stopped [0-9]{3,} times, for [0-9.]+ ms in all and [0-9.]+ ms at most'
in_range "the samples" "$(samples_in rows.data)" 1000 6000
# Of user space: an emulated CPU that waits for the other one to wake takes its ticks in the kernel.
for function in sixty:60 thirty:30 ten:10; do
	in_range "the share of ${function%:*}" "$(awk -v part="$(share rows "\[\.\] ${function%:*}\$")" \
		-v all="$(total_share rows '\[\.\]')" 'BEGIN { print 100 * part / all }')" $((${function#*:} - 4)) $((${function#*:} + 4))
done
in_range "the share of cut stacks" "$(sed -n 's/^# Cut stacks: \(.*\)% of samples/\1/p' rows)" 0 3
eprof report -i rows.data --sysroot root --format folded >stacks
in_range "the part under main and round_of_work" \
	"$(awk '{ all += $NF } /;main;round_of_work;(sixty|thirty|ten)[ ;]/ { true += $NF } END { print 100 * true / all }' stacks)" 97 100
equal "the samples that perf reads" "$(perf script -G -i - <rows.data | grep -c cpu-clock)" "$(samples_in rows.data)"

# The weights are the kernel's accounts, and its own time lies under the call.
cat >writer.c <<'END'
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>
#include "spin.h"
static char bytes[60000];
KEEP void fetch(int file) { for (long end = cpu_ms() + 20; cpu_ms() < end;) for (int turn = 0; turn < 30; turn++) pread(file, bytes, sizeof bytes, 0); }
KEEP void think(void) { SPIN_MS(20); }
int main(void) {
	struct rusage use;
	int file = open("writer", O_RDONLY);
	for (int turn = 0; turn < 100; turn++) { fetch(file); think(); }
	getrusage(RUSAGE_SELF, &use);
	fprintf(stderr, "used %ld %ld\n", cpu_ms(), (long)use.ru_stime.tv_sec * 1000 + (long)use.ru_stime.tv_usec / 1000);
}
END
cc_gcc writer writer.c -I"$ROOT/board-tests/programs" -w
profile calls '-e poll -g --no-symbols ./writer' --sysroot . --no-children -g none
used=$(awk '$1 == "used" { print $2 }' calls.log) in_kernel=$(awk '$1 == "used" { print int(100 * $3 / $2) }' calls.log)
# The program's figure leaves out its own printing and exit, and eprof's the time after the last sample.
in_range "the sum of the weights" $(($(sed -n 's/^# Event count (approx.): //p' calls) / 1000000)) $((used - 150)) $((used + 150))
in_range "the kernel's share" "$(total_share calls '\[k\]')" $((in_kernel - 3)) $((in_kernel + 3))
eprof report -i calls.data --sysroot . --format folded >stacks
in_range "the time in calls that is pread's, in percent" \
	"$(awk '/;(sys_[a-z0-9_]*|.system call.)(_.k.)? [0-9]*$/ { all += $NF } /;main;fetch;.*sys_pread64/ { true += $NF } END { print 100 * true / all }' stacks)" 75 100

# Waits come from /proc. They last side by side, since a slow board is looked at seldom.
# They outlast the recording, since a thread that ends during a look has no stack.
cat >naps.c <<'END'
#include <poll.h>
#include <pthread.h>
#include <unistd.h>
#include "spin.h"
KEEP void *listen_up(void *unused) { for (;;) poll(0, 0, -1); }
int main(void) { pthread_create(&(pthread_t){ 0 }, 0, listen_up, 0); return sleep(100); }
END
cc_gcc naps naps.c -I"$ROOT/board-tests/programs" -pthread
profile waits '-e poll --off-cpu --duration 12 ./naps' -e offcpu-time --no-children -g none
in_range "main's wait" "$(total_share waits ' main -> ')" 42 58
in_range "the other thread's" "$(total_share waits ' listen_up -> ')" 42 58
in_range "the seconds of both" "$(sed -n 's/^# Time of all threads together: \(.*\) s/\1/p' waits)" 9 25
