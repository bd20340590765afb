/* syscall-loop COUNT: calls getppid that often, and prints the nanoseconds that each call took. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? atol(argv[1]) : 1;
	long long start = now();

	for (long i = 0; i < count; i++)
		syscall(SYS_getppid);
	printf("%lld\n", (now() - start) / count);
	return 0;
}
