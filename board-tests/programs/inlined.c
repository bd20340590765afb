/* Spins on line 7, in a function that is inlined into `outer`. */
#include "spin.h"

static inline __attribute__((always_inline)) void inner(void)
{
	volatile unsigned i = 0;
	while (i < 200000) i++;
}

KEEP void outer(void)
{
	inner();
}

int main(void)
{
	for (long end = cpu_ms() + 400; cpu_ms() < end;)
		outer();
	return 0;
}
