/* hot [MS]: spins in one function, whose name -DHOT=name changes. With -DPAD, all code moves.
   With -DFIRST=MS, it spins in another function first. */
#include "spin.h"
#include <stdlib.h>

#ifndef HOT
#define HOT hot
#endif

#ifdef PAD
KEEP void padding(int ms) { SPIN_MS(2 * ms); }
#endif

#ifdef FIRST
KEEP __attribute__((aligned(4096))) void first(void) { SPIN_MS(FIRST); }
__attribute__((aligned(4096)))
#endif
KEEP void HOT(int ms) { SPIN_MS(ms); }

int main(int argc, char **argv)
{
#ifdef FIRST
	first();
#endif
	HOT(argc > 1 ? atoi(argv[1]) : 400);
	return 0;
}
