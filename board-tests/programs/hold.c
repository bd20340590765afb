/* hold KIB: takes memory until no more than KIB is available, says so, and sleeps. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static long available_kib(void)
{
	char line[128];
	long kib = 0;
	FILE *info = fopen("/proc/meminfo", "r");
	while (fgets(line, sizeof line, info) && sscanf(line, "MemAvailable: %ld", &kib) != 1)
		;
	fclose(info);
	return kib;
}

int main(int argc, char **argv)
{
	while (argc > 1 && available_kib() > atol(argv[1]))
		mmap(0, 64 << 10, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	printf("holding, with %ld KiB left\n", available_kib());
	fflush(stdout);
	return pause();
}
