/* culprit [PRIORITY]: spins for ever in main -> poll_the_device -> wait_for_ready, at that real-time
 * priority if one is given. It prints the monotonic clock ten times a second. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline))

volatile int ready;

KEEP void wait_for_ready(void)
{
	for (volatile unsigned turn = 0; turn < 200000 && !ready; turn++) {}
}

KEEP void poll_the_device(void)
{
	for (long told = 0;;) {
		struct timespec now;
		wait_for_ready();
		clock_gettime(CLOCK_MONOTONIC, &now);
		if (now.tv_sec * 10 + now.tv_nsec / 100000000 != told) {
			told = now.tv_sec * 10 + now.tv_nsec / 100000000;
			printf("spinning at %ld.%ld\n", told / 10, told % 10);
			fflush(stdout);
		}
		if (ready)
			return;
	}
}

int main(int count, char **words)
{
	struct sched_param priority = {.sched_priority = count > 1 ? atoi(words[1]) : 0};
	if (count > 1 && pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority))
		return 1;
	poll_the_device();
	return 2;
}
