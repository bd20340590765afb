/* leak KIB ROUNDS [TURNS]: in each round, `keep` leaks KIB and `churn` takes 1 MiB, fills it and frees it.
 * A round lasts a tenth of a second, or with TURNS for as long as that much work takes. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

void *volatile last;

KEEP void keep(int kib)
{
	while (kib--)
		last = memset(malloc(1000), 1, 1000);
}

KEEP void churn(void)
{
	last = memset(malloc(1 << 20), 2, 1 << 20);
	free(last);
	last = 0;
}

int main(int argc, char **argv)
{
	struct timespec next;
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (int rounds = atoi(argv[2]); rounds--;) {
		keep(atoi(argv[1]));
		churn();
		if (argc > 3) {
			for (volatile int turns = atoi(argv[3]); turns--;);
			continue;
		}
		next.tv_sec += (next.tv_nsec + 100000000) / 1000000000;
		next.tv_nsec = (next.tv_nsec + 100000000) % 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, 0);
	}
	return 0;
}
