/* kernel-pages vdso|vectors: loops over code that the kernel maps into the process. */
#include "spin.h"

int main(int argc, char **argv)
{
	struct timespec now;
	for (long end = cpu_ms() + 500; cpu_ms() < end;)
		for (int i = 0; i < 2000; i++)
			if (argc > 1 && argv[1][1] == 'e')
				((void (*)(void))0xffff0fa0)();
			else
				clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return 0;
}
