/* Does little but pass through one PLT stub. */
#include "spin.h"

void nothing(void);

/* QEMU seldom interrupts a jump within a page, so main gets one to itself. */
#define ON_NEW_PAGE __attribute__((aligned(4096)))

ON_NEW_PAGE int main(void)
{
	for (long end = cpu_ms() + 500; cpu_ms() < end;)
		for (int i = 0; i < 20000; i++)
			nothing();
	return 0;
}

ON_NEW_PAGE void after_main(void) {}
