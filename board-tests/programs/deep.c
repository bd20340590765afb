/* deep: spins for 3 s of CPU time in `early` and then for 6 s in `late`, under 150 calls. */
#include <time.h>

#define KEEP __attribute__((noinline))
#define SPIN_UNTIL(seconds) \
	for (struct timespec used = { 0 }; used.tv_sec < (seconds); clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used)) \
		for (volatile int turn = 0; turn < 200000; turn++)

volatile int depth;

KEEP void early(void) { SPIN_UNTIL(3); }
KEEP void late(void) { SPIN_UNTIL(9); }

KEEP void descend(void)
{
	if (++depth < 150) {
		descend();
	} else {
		early();
		late();
	}
	depth--;
}

int main(void)
{
	descend();
	return 0;
}
