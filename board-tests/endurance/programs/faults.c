/* faults COUNT: takes that many page faults, the cheapest event to emulate that has plain samples. */
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, PAGES = 250 };

int main(int argc, char **argv)
{
	char *pages = mmap(0, PAGES * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc != 2 || pages == MAP_FAILED)
		return 2;
	for (long left = atol(argv[1]); left > 0; left -= PAGES) {
		for (int i = 0; i < PAGES; i++)
			(void)*(volatile char *)(pages + i * PAGE);
		if (madvise(pages, PAGES * PAGE, MADV_DONTNEED))
			return 1;
	}
	return 0;
}
