/* jit [map]: runs a copy of a function in anonymous memory. With `map` it names the copy, twice. */
#include "spin.h"
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

KEEP static void count(unsigned turns)
{
	for (volatile unsigned i = 0; i < turns; i++)
		;
}

int main(int argc, char **argv)
{
	uintptr_t thumb = 0;
#ifdef __arm__
	thumb = (uintptr_t)count & 1;
#endif
	char name[64], *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code, (char *)count - thumb, 256);
	if (argc > 1) {
		snprintf(name, sizeof name, "/tmp/perf-%d.map", getpid());
		FILE *map = fopen(name, "w");
		fprintf(map, "%lx 1000 stale\n%lx 100 compiled <again>\n", (long)code, (long)code);
		fclose(map);
	}
	for (long end = cpu_ms() + 1200; cpu_ms() < end;)
		((void (*)(unsigned))(code + thumb))(200000);
	/* The map must outlive the samples. */
	sleep(1);
	if (argc > 1)
		unlink(name);
	return argv[0][0] == 0;
}
