/* hot [MS]: spins in one function, whose name -DHOT=name changes. With -DPAD, all code moves. */
#include "spin.h"
#include <stdlib.h>

#ifndef HOT
#define HOT hot
#endif

#ifdef PAD
KEEP void padding(int ms) { SPIN_MS(2 * ms); }
#endif

KEEP void HOT(int ms) { SPIN_MS(ms); }

int main(int argc, char **argv)
{
	HOT(argc > 1 ? atoi(argv[1]) : 400);
	return 0;
}
