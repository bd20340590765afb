/* Sleeps for two seconds and spins for one, over and over. */
#include <time.h>
#include <unistd.h>

static long long now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

int main(void)
{
	for (;;) {
		sleep(2);
		for (long long end = now_ms() + 1000; now_ms() < end;)
			for (volatile int i = 0; i < 20000; i++)
				;
	}
}
