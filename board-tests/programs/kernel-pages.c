/* kernel-pages vdso|vectors: loops over code that the kernel maps into the process. */
#include "spin.h"
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

/* musl does not use the vDSO on every board, so its clock is looked up here. */
static void *vdso_clock(void)
{
	char *image = (char *)getauxval(AT_SYSINFO_EHDR);
	ElfW(Ehdr) *header = (void *)image;
	ElfW(Shdr) *sections = (void *)(image + header->e_shoff), *table = sections;
	while (table->sh_type != SHT_DYNSYM)
		table++;
	ElfW(Sym) *symbol = (void *)(image + table->sh_offset);
	while (!strstr(image + sections[table->sh_link].sh_offset + symbol->st_name, "clock_gettime"))
		symbol++;
	return image + symbol->st_value;
}

int main(int argc, char **argv)
{
	long long now[2];
	int (*call)(int, void *) = strcmp(argv[argc - 1], "vectors") ? vdso_clock() : (void *)0xffff0fa0;
	for (long end = cpu_ms() + 500; cpu_ms() < end;)
		for (int i = 0; i < 2000; i++)
			call(CLOCK_MONOTONIC_COARSE, now);
	return 0;
}
