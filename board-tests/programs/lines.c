/* lines [ROUNDS]: `loops` spends three quarters of its time in one line, and a quarter in another.
 * `steady` takes as long as `loops`, unless -DFACTOR=2 doubles the work of `loops`. */
#include <stdlib.h>

#ifndef FACTOR
#define FACTOR 1
#endif
#define KEEP __attribute__((noinline))

volatile unsigned left, right;

KEEP void steady(void)
{
	for (volatile unsigned i = 0; i < 80000; i++) right += 0x12345679;
}

KEEP void loops(void)
{
	for (volatile unsigned i = 0; i < 60000 * FACTOR; i++) left += 0x12345679; /* three quarters */
	steady();
	for (volatile unsigned i = 0; i < 20000 * FACTOR; i++) right += 0x12345679; /* one quarter */
}

int main(int argc, char **argv)
{
	for (int round = 0; argc < 2 || round < atoi(argv[1]); round++)
		loops();
	return 0;
}
