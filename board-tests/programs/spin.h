/* Keeps the CPU busy inside the function that uses it. */
#include <time.h>

#define KEEP __attribute__((noinline))

static inline __attribute__((always_inline)) long cpu_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define SPIN_MS(ms) \
	for (long end_ = cpu_ms() + (ms); cpu_ms() < end_;) \
		for (volatile unsigned i_ = 0; i_ < 200000; i_++)
